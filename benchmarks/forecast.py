"""Backtest `forecast(4)`: draw a curve on a few hundred rows, then fit on four times as many.

The truth is the fall in loss from a fit on the curve's own rows to a fit on four times the rows,
both scored on rows that neither saw. Rivals are a power law through the same curve, and the one
constant that, with hindsight, suits those cases best. All figures are in points of the loss.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

import justright as jr
from benchmarks.tables import REGRESSION, RealTable, add_tables_option, chosen_tables
from justright.metrics.losses import clipped

FACTOR = 4
LEAST_SCORED, MOST_SCORED = 700, 10_000

# For regression and for classification.
MODELS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "linear": (jr.PolynomialRegressor, jr.PolynomialClassifier),
    "quadratic": (
        lambda: jr.PolynomialRegressor(degree=2, lam=30, basis="bounded"),
        lambda: jr.PolynomialClassifier(degree=2, lam=30, basis="bounded"),
    ),
    "boosting": (HistGradientBoostingRegressor, HistGradientBoostingClassifier),
    "forest": (
        lambda: RandomForestRegressor(50, random_state=0),
        lambda: RandomForestClassifier(100, random_state=0),
    ),
}


def held_out_loss(model: Any, X: np.ndarray, y: np.ndarray, task: str) -> float:
    if task == REGRESSION:
        return np.mean((model.predict(X) - y) ** 2)
    of_true_class = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return -np.log(clipped(of_true_class)).mean()


def power_law_fall(curve: Any) -> float:
    """From a + b·x^−c, fitted by least squares."""

    def law(x: Any, a: float, b: float, c: float) -> Any:
        return a + b * x**-c

    x, losses = curve.sizes / curve.rows, curve.cv_losses / curve.cv_losses[-1]
    fitted = curve_fit(law, x, losses, [0.8, 0.2, 0.5], bounds=(0, [10, 10, 3]), max_nfev=5000)[0]
    return 1 - law(FACTOR, *fitted) / law(1, *fitted)


def backtest(table: RealTable, make: Callable[[], Any], rows: int, seed: int) -> dict[str, float]:
    rows = min(rows, (len(table.y) - LEAST_SCORED) // FACTOR)
    more = FACTOR * rows
    order = np.random.default_rng(seed).permutation(len(table.y))[: more + MOST_SCORED]
    X, y = table.numbers()[order], table.y[order]
    curve = jr.learning_curve(X[:rows], y[:rows], model=make(), n_jobs=1)
    now, then = (
        held_out_loss(make().fit(X[:n], y[:n]), X[more:], y[more:], table.task)
        for n in (rows, more)
    )
    forecast = curve.forecast(FACTOR)
    return {
        "truth": 1 - then / now,
        "forecast": forecast.value,
        "low": forecast.low,
        "high": forecast.high,
        "power_law": power_law_fall(curve),
    }


def summary(cases: pd.DataFrame) -> dict[str, float]:
    truth = cases.truth
    shares = {
        "error": (cases.forecast - truth).abs().mean(),
        "power law": (cases.power_law - truth).abs().mean(),
        "best constant": (truth - truth.median()).abs().mean(),
        "covered %": truth.between(cases.low, cases.high).mean(),
        "width": (cases.high - cases.low).mean(),
    }
    return {"cases": len(cases)} | {name: 100 * share for name, share in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("--rows", type=int, default=800, help="rows of the curve, at most")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    found = []
    for table in chosen_tables(options):
        # A smaller table leaves too few rows to tell the truth from.
        if len(table.y) < 3000:
            continue
        for name, makers in MODELS.items():
            if name == "quadratic" and table.numbers().shape[1] > 25:
                continue
            case = backtest(table, makers[table.task != REGRESSION], options.rows, options.seed)
            found.append({"model": name, "task": table.task, **case})
            figures = "  ".join(f"{key} {100 * value:5.1f}" for key, value in case.items())
            print(f"{table.name:<18} {name:<10} {figures}", flush=True)

    cases = pd.DataFrame(found)
    families = cases.model.replace(["linear", "quadratic"], "polynomial")
    parts = [*cases.groupby(families, sort=False), *cases.groupby("task"), ("all", cases)]
    print(pd.DataFrame([summary(part) for _, part in parts], [name for name, _ in parts]).round(1))


if __name__ == "__main__":
    main()
