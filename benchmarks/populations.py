"""Large real tables, treated as populations, and the truth about five models on each.

Some rows are set aside to score on. Refits on fresh samples of the rest give a model's true loss
and variance, and fits on more rows its true gains. Boosting on all the rest bounds the floor from
above. Nothing here uses justright, and every truth is kept on disk.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
from sklearn import ensemble, linear_model, neighbors, neural_network
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tables import CLASSIFICATION, REGRESSION, RealTable, from_folder, r_table

CACHE = Path.home() / ".cache" / "justright" / "truth"
SET_ASIDE = 5000
LEAST_ROWS = 12_000
SAMPLE_SIZES = (450, 700, 1000)  # tables take them in turn
REFITS = {1: 12, 2: 5, 4: 3}  # on samples of this many times the rows
QUIET = {"n_jobs": 1, "verbose": -1, "random_state": 0}  # for LightGBM

# As in `tables.R_TABLES`. Thresholds are chosen on the first half, and reported on the second.
HALVES = {
    "development": [
        ("ggplot2/diamonds", REGRESSION, "price", ""),
        ("Ecdat/HI", CLASSIFICATION, "whi", "wght"),
        ("dplyr/storms", REGRESSION, "wind", "name status category"),
        ("DAAG/nassCDS", CLASSIFICATION, "seatbelt", "weight abcat caseid"),
        ("AER/CPS1988", REGRESSION, "wage", ""),
        ("modeldata/check_times", REGRESSION, "check_time", "package status"),
        ("plyr/baseball", REGRESSION, "rbi", "id team lg"),
    ],
    "reporting": [
        ("nycflights13/weather", REGRESSION, "temp", "year dewp time_hour"),
        ("stevedata/TV16", CLASSIFICATION, "votetrump", "uid state"),
        (
            "modeldata/hotel_rates",
            REGRESSION,
            "avg_price_per_room",
            "country agent company arrival_date",
        ),
        ("Ecdat/BudgetFood", REGRESSION, "wfood", ""),
        (
            "carData/MplsStops",
            CLASSIFICATION,
            "problem",
            "idNum date citationIssued neighborhood",
        ),
        ("sampleSelection/nlswork", REGRESSION, "ln_wage", "idcode"),
        (
            "openintro/nycflights",
            REGRESSION,
            "arr_delay",
            "year flight tailnum dest carrier arr_time",
        ),
    ],
}


def models(task: str) -> dict:
    """What people fit first, sized for two cores."""
    network = {"early_stopping": True, "learning_rate_init": 0.01, "random_state": 0}
    if task == REGRESSION:
        perceptron = neural_network.MLPRegressor(hidden_layer_sizes=(32,), **network)
        return {
            "linear": make_pipeline(StandardScaler(), linear_model.Ridge()),
            "neighbours": make_pipeline(StandardScaler(), neighbors.KNeighborsRegressor()),
            "forest": ensemble.RandomForestRegressor(40, random_state=0),
            "boosting": lightgbm.LGBMRegressor(**QUIET),
            "network": TransformedTargetRegressor(
                make_pipeline(StandardScaler(), perceptron), transformer=StandardScaler()
            ),
        }
    perceptron = neural_network.MLPClassifier(hidden_layer_sizes=(32,), **network)
    return {
        "linear": make_pipeline(StandardScaler(), linear_model.LogisticRegression(max_iter=500)),
        "neighbours": make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier(15)),
        "forest": ensemble.RandomForestClassifier(60, random_state=0),
        "boosting": lightgbm.LGBMClassifier(**QUIET),
        "network": make_pipeline(StandardScaler(), perceptron),
    }


@dataclass(frozen=True)
class Population:
    name: str
    task: str
    rows: int  # in a sample
    X: np.ndarray  # shuffled; the first `SET_ASIDE` rows are never fitted
    y: np.ndarray

    @classmethod
    def of(cls, table: RealTable, rows: int) -> "Population":
        order = np.random.default_rng(0).permutation(len(table.y))
        return cls(table.name, table.task, rows, table.numbers()[order], table.y[order])

    def sample(self, number: int = 0, times: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Sample 0 is the one that is diagnosed."""
        rng = np.random.default_rng([number, times])
        rows = SET_ASIDE + rng.choice(len(self.y) - SET_ASIDE, times * self.rows, replace=False)
        return self.X[rows], self.y[rows]

    def predict(self, model) -> np.ndarray:
        """For the rows set aside. As in justright, a class with no votes counts as 0.001."""
        if self.task == REGRESSION:
            return model.predict(self.X[:SET_ASIDE])
        chances = np.zeros((SET_ASIDE, self.y.max() + 1))
        chances[:, model.classes_] = model.predict_proba(self.X[:SET_ASIDE])
        return np.where(chances == 0, 1e-3, chances.clip(1e-15))

    def loss(self, predictions: np.ndarray) -> float:
        y = self.y[:SET_ASIDE]
        if self.task == REGRESSION:
            return float(np.mean((predictions - y) ** 2))
        return float(-np.log(predictions[np.arange(SET_ASIDE), y]).mean())

    def variance(self, predictions: list[np.ndarray]) -> float:
        """The fits' mean loss less that of their centre, which for log loss is geometric."""
        if self.task == REGRESSION:
            return float(np.var(predictions, axis=0, ddof=1).mean())
        centre = np.exp(np.log(predictions).mean(axis=0))
        centre /= centre.sum(axis=1, keepdims=True)
        excess = np.mean([self.loss(each) for each in predictions]) - self.loss(centre)
        return float(excess * len(predictions) / (len(predictions) - 1))


def populations(half: str, folder: Path | None = None) -> Iterator[Population]:
    tables = from_folder(folder) if folder else (r_table(*entry) for entry in HALVES[half])
    for number, table in enumerate(each for each in tables if len(each.y) >= LEAST_ROWS):
        yield Population.of(table, SAMPLE_SIZES[number % len(SAMPLE_SIZES)])


def cached(path: Path, compute):
    """What `compute` returns, which must be plain JSON, from `path` if it is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def model_truth(population: Population, model) -> dict[str, float]:
    fits = {
        times: [
            population.predict(clone(model).fit(*population.sample(number, times)))
            for number in range(count)
        ]
        for times, count in REFITS.items()
    }
    losses = {times: np.mean([population.loss(p) for p in each]) for times, each in fits.items()}
    return {
        "loss": losses[1],
        "own_loss": population.loss(fits[1][0]),
        "variance": population.variance(fits[1]),
        "gain_2": 1 - losses[2] / losses[1],
        "gain_4": 1 - losses[4] / losses[1],
    }


def all_rows_loss(population: Population) -> float:
    """The better of a small-leaved and a large-leaved booster, stopped early, on all the rest."""
    X, y = population.X[SET_ASIDE:], population.y[SET_ASIDE:]
    held_out = len(y) // 10
    kind = lightgbm.LGBMRegressor if population.task == REGRESSION else lightgbm.LGBMClassifier
    losses = []
    for leaves in (8, 63):
        booster = kind(num_leaves=leaves, n_estimators=1000, colsample_bytree=0.8, **QUIET)
        booster.fit(
            X[held_out:],
            y[held_out:],
            eval_set=[(X[:held_out], y[:held_out])],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )
        losses.append(population.loss(population.predict(booster)))
    return min(losses)


def truth(population: Population, cache: Path = CACHE) -> dict:
    """By model, its `model_truth`; and under "all_rows", the loss that all the rows reach."""

    def compute() -> dict:
        each = {name: model_truth(population, m) for name, m in models(population.task).items()}
        return {"models": each, "all_rows": all_rows_loss(population)}

    return cached(cache / f"{population.name}-{population.rows}.json", compute)
