"""Small invented tables, each made to show one verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from justright.api.diagnose import diagnose
from justright.api.diagnosis import Diagnosis
from justright.cli.flags import OutputFlags
from justright.cli.outputs import write_outputs
from justright.cli.paths import check_paths
from justright.cli.process import writing_stdout
from justright.report import progress_bar


@dataclass(frozen=True)
class Demo:
    description: str
    table: Callable[[np.random.Generator], pd.DataFrame]  # the target is its last column
    options: Callable[[], dict[str, Any]]

    def diagnosis(self, seed: int = 0) -> Diagnosis:
        table = self.table(np.random.default_rng(seed))
        return diagnose(table.iloc[:, :-1], table.iloc[:, -1], **self.options())


def _dam(rng: np.random.Generator) -> pd.DataFrame:
    level = rng.uniform(0.2, 6.0, 150)
    outflow = 3.4 * level**2 + rng.normal(0, 7, len(level)) + 20
    return pd.DataFrame({"water level (m)": level, "outflow (m3/s)": outflow}).round(2)


def _houses(rng: np.random.Generator) -> pd.DataFrame:
    area, distance = rng.uniform(45, 220, 150), rng.uniform(1, 25, 150)
    price = 150 + 2.4 * area * np.exp(-distance / 30) + rng.normal(0, 25, len(area))
    columns = {"area (m2)": area, "km to centre": distance}
    return pd.DataFrame({**columns, "price (thousands)": price}).round(1)


def _microchips(rng: np.random.Generator) -> pd.DataFrame:
    voltage, clock = rng.uniform(-1, 1, (2, 600))
    strain = voltage**2 + clock**2 - 0.8 * voltage * clock
    passes = rng.random(len(strain)) < expit(9 * (0.55 - strain))
    columns = {"voltage (V)": 1.2 + 0.2 * voltage, "clock (GHz)": 3 + 0.6 * clock}
    return pd.DataFrame({**columns, "check": np.where(passes, "pass", "fail")}).round(3)


def _coffee(rng: np.random.Generator) -> pd.DataFrame:
    heat, length = rng.uniform(-1, 1, (2, 400))
    roast = heat + 0.6 * length
    good = rng.random(len(roast)) < expit(3 - 12 * roast**2 - 3 * length**2)
    columns = {"temperature (C)": 215 + 35 * heat, "minutes": 13 + 4 * length}
    return pd.DataFrame({**columns, "roast": np.where(good, "good", "spoilt")}).round(1)


def _small_network() -> dict[str, Any]:
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier((1,), activation="tanh", learning_rate_init=0.05)
    return {"model": make_pipeline(StandardScaler(), network)}


DEMOS = {
    "underfit": Demo(
        "A straight line predicts the flow over a dam from the water level.",
        _dam,
        lambda: {"degrees": 1},
    ),
    "overfit": Demo(
        "A degree 8 polynomial with no penalty predicts the prices of 150 houses.",
        _houses,
        lambda: {"degrees": 8, "lambdas": 0},
    ),
    "classification": Demo(
        "justright selects a model of which microchips pass their check.", _microchips, dict
    ),
    "network": Demo(
        "A network with one hidden unit tells good coffee roasts from spoilt ones.",
        _coffee,
        _small_network,
    ),
}


def run_demo(name: str, outputs: OutputFlags) -> None:
    check_paths([], outputs.paths)
    with writing_stdout():
        print(f"{DEMOS[name].description}\n")
    with progress_bar():
        diagnosis = DEMOS[name].diagnosis()
    diagnosis.notes.insert(0, "The rows of this example are simulated.")
    diagnosis.settings["command"] = f"justright demo {name}"
    write_outputs(diagnosis, outputs)
