import json
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from justright.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONWARNINGS", "")

    def run(words, *more):
        monkeypatch.setattr(sys, "argv", ["justright", *words.split(), *more])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def homes(tmp_path):
    """homes.csv, whose price is a parabola in the area plus a step for the town."""
    rng = np.random.default_rng(0)
    area, town = rng.uniform(-2, 2, 120), rng.choice(["north", "south"], 120)
    price = 3 * area**2 + 2 * (town == "south") + rng.normal(0, 0.1, 120)
    table = pd.DataFrame(
        {"price": price, "area": area, "town": town, "street": np.arange(120) % 20}
    )
    table.to_csv(tmp_path / "homes.csv", index=False)
    return table
