"""Skewed amounts and counts."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge

import justright as jr

QUICKLY = {"n_jobs": 1, "cv": 3}


def multiplicative(rows, seed, noise=0.4):
    """Also the true mean, that of a lognormal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 10))
    median = 50 * np.exp(X @ np.tile([0.35, -0.25], 5))
    return X, median * np.exp(noise * rng.normal(size=rows)), median * np.exp(noise**2 / 2)


def test_a_log_link_is_poisson_regression():
    X, _, mean = multiplicative(300, 0)
    rng = np.random.default_rng(1)
    y, weights = rng.poisson(mean / 50), rng.uniform(0.5, 2, 300)
    expected = PoissonRegressor(alpha=0, tol=1e-10).fit(X, y, weights).predict(X)
    found = jr.LogLinkRegressor(LinearRegression()).fit(X, y, weights).predict(X)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("model", [Ridge(), ExtraTreesRegressor(20, random_state=0)])
def test_the_mean_is_corrected_also_for_a_model_that_memorizes(model):
    X, y, _ = multiplicative(2000, 0, noise=0.9)
    unseen, _, mean = multiplicative(2000, 1, noise=0.9)
    corrected, plain = (jr.LogTargetRegressor(model, flag).fit(X, y) for flag in (True, False))
    assert corrected.predict(unseen).mean() == pytest.approx(mean.mean(), rel=0.12)
    assert plain.predict(unseen).mean() < 0.8 * mean.mean()


@pytest.mark.parametrize("model", [None, Ridge()], ids=["selected", "own"])
def test_a_multiplicative_target_is_advised_to_take_logs(model, check_remedies):
    X, y, _ = multiplicative(500, 0, noise=0.1)
    unseen, _, mean = multiplicative(3000, 1, noise=0.1)
    d = jr.diagnose(X, y, model=model, **QUICKLY)
    check_remedies(d, model, X, y)
    assert d.next_step.kind == "transform_target"
    assert np.mean((d.best_model.predict(unseen) - mean) ** 2) < 0.05 * mean.var()


@pytest.mark.parametrize(
    "last_model",
    [
        lambda X, y: jr.diagnose(X, y, model=Ridge(), keep_model=True, **QUICKLY).best_model,
        lambda X, y: jr.diagnose(X, y, **QUICKLY).best_model,
        lambda X, y: jr.select(X, y, **QUICKLY).final_model,
    ],
    ids=["own", "diagnosed", "selected"],
)
def test_an_amount_is_never_predicted_below_zero(last_model, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(200, 1))
    model = last_model(X, np.maximum(10 * X[:, 0] + rng.normal(size=200), 0))
    jr.save(model, tmp_path / "model.json")
    for each in (model, jr.load(tmp_path / "model.json")):
        assert each.predict(np.linspace(-2, 1, 50)[:, None]).min() >= 0


@pytest.mark.parametrize("model", [None, Ridge()], ids=["selected", "own"])
def test_a_model_that_is_judged_by_a_deviance_never_predicts_zero(model):
    X = np.random.default_rng(0).uniform(size=(300, 1))
    claims = np.random.default_rng(1).poisson(3 * X[:, 0])
    d = jr.diagnose(X, claims, model=model, metric="poisson", task="regression", **QUICKLY)
    lowest = d.best_model.predict(np.linspace(-2, 1, 50)[:, None]).min()
    assert lowest == pytest.approx(0.01 * claims.mean())


def test_a_target_with_negative_values_keeps_its_scale_and_its_sign():
    X, y, _ = multiplicative(200, 0)
    d = jr.diagnose(X, y - 40, model=Ridge(), **QUICKLY)
    assert "transform_target" not in [remedy.kind for remedy in d.remedies]
    assert d.best_model.predict(X).min() < 0
