"""The floor, and the model that reaches it."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import justright as jr
from justright.validation import evaluator

QUICKLY = {"n_jobs": 1, "cv": 3}


def tiles(rows, side):
    """A random height for each tile of a square, and noise of variance 0.25."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, 2))
    heights = rng.normal(size=(side, side))
    return X, heights[tuple((side * X.T).astype(int))] + 0.5 * rng.normal(size=rows)


def test_the_floor_of_a_long_table_is_what_all_its_rows_reach(monkeypatch):
    # A sample this small has under two training rows on each tile.
    monkeypatch.setattr(evaluator, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(evaluator.Evaluator.rows_in_memory, "__defaults__", (1000,))
    X, y = tiles(35_000, 20)
    booster = LGBMRegressor(n_jobs=1, verbose=-1).fit(X[5000:], y[5000:])
    parts = jr.decompose(X[5000:], y[5000:], model=Ridge(), **QUICKLY)
    assert 0.25 < parts.noise.value < np.mean((booster.predict(X[:5000]) - y[:5000]) ** 2)


def test_references_that_still_improve_widen_the_floor_downwards():
    d = jr.diagnose(*tiles(400, 6), model=KNeighborsRegressor(), **QUICKLY)
    assert d.floor.low < min(0.25, 0.7 * d.floor.value)
    assert "the floor may be" in d.summary
    avoidable = 1 - d.decomposition.shares["noise"]
    assert max(remedy.gain.value for remedy in d.remedies) <= avoidable + 1e-9
    assert d.curve.forecast(4).value <= avoidable + 1e-9


def test_a_floor_that_a_line_has_reached_is_not_said_to_be_falling():
    d = jr.diagnose(*load_diabetes(return_X_y=True), model=Ridge(0.1), n_jobs=1)
    assert d.floor.low > 0.75 * d.floor.value
    assert "the floor may be" not in d.summary


def test_a_few_huge_losses_do_not_hide_a_gain():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 400)
    y = np.minimum(x, 60) + 3 * rng.normal(size=400)
    d = jr.diagnose(x, y, model=LinearRegression(), **QUICKLY)
    assert d.next_step.helps
    assert d.next_step.gain.value > 0.3


def test_one_model_that_is_right_is_advised_alone_and_names_its_terms():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 60, 400), "dose": rng.normal(size=400)})
    y = 4 * (X["age"] > 40) + X["dose"] + 0.3 * rng.normal(size=400)
    model = jr.diagnose(X, y, model=Ridge(), **QUICKLY).best_model[-1]
    assert isinstance(model, jr.StepwiseRegressor)
    assert "dose" in model.terms_
    assert any("age" in term and "40.5" in term for term in model.terms_)
