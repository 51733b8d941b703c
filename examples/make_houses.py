"""Write the tutorial's simulated tables, houses.csv and new.csv, to the current folder."""

import numpy as np
import pandas as pd

rng, rows = np.random.default_rng(0), 405
area, distance = rng.uniform(45, 220, rows), rng.uniform(1, 25, rows)
built = rng.integers(1930, 2020, rows)
kind = rng.choice(["flat", "terraced", "detached"], rows)
price = 90 + 3 * area * np.exp(-distance / 15) + 0.5 * (built - 1930) + 60 * (kind == "detached")

houses = pd.DataFrame(
    {
        "id": np.arange(rows) + 1001,
        "area": area.round(),
        "distance": distance.round(1),
        "built": np.where(rng.random(rows) < 0.05, "?", built.astype(str)),
        "kind": kind,
        "price": [f"${1000 * round(each):,.2f}" for each in rng.normal(price, 20)],
    }
)
houses[:-5].to_csv("houses.csv", index=False)
houses[-5:].drop(columns="price").to_csv("new.csv", index=False)
