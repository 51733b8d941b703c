"""The variance that is reported, beside that of refits on fresh draws."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_poisson_deviance
from sklearn.neighbors import KNeighborsRegressor

import justright as jr

ROWS, COLUMNS = 400, 20


def draw(rng):
    """Two classes of fixed sizes, as stratified folds keep them."""
    y = np.arange(ROWS) % 2
    return rng.normal(size=(ROWS, COLUMNS)) + 0.4 * (y[:, None] - 0.5), y


@pytest.mark.parametrize("lam", [400, 4000])
@pytest.mark.parametrize("is_built_in", [True, False])
def test_variance_under_a_heavy_penalty_is_that_of_fresh_draws(lam, is_built_in):
    rng, oracle = np.random.default_rng(0), LogisticRegression(C=1 / lam)
    unseen, _ = draw(rng)
    scores = np.array([oracle.fit(*draw(rng)).decision_function(unseen) for _ in range(60)])
    truth = np.logaddexp(0, scores).mean() - np.logaddexp(0, scores.mean(axis=0)).mean()
    model = jr.PolynomialClassifier(1, lam=lam, standardize=False) if is_built_in else oracle
    parts = [jr.decompose(*draw(rng), model=model, baseline=0.4, n_jobs=1) for _ in range(3)]
    # It is a thousandth of the loss or less, and rises with the rows.
    assert np.mean([each.variance.value for each in parts]) == pytest.approx(truth, rel=0.6)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), KNeighborsRegressor(3), RandomForestRegressor(5, random_state=0)],
    ids=["linear", "neighbours", "forest"],
)
def test_the_variance_share_is_that_of_fresh_draws(model):
    def friedman(seed, rows=200):
        return make_friedman1(rows, n_features=20, noise=1, random_state=seed)

    unseen, y = friedman(100, 1000)
    predictions = np.array([model.fit(*friedman(seed)).predict(unseen) for seed in range(20)])
    truth = predictions.var(axis=0, ddof=1).mean() / np.mean((predictions - y) ** 2)
    parts = [jr.decompose(*friedman(seed), model=model, baseline=1, n_jobs=1) for seed in (0, 1)]
    assert np.mean([each.shares["variance"] for each in parts]) == pytest.approx(truth, rel=0.25)


def test_the_variance_of_rare_counts_is_that_of_fresh_draws():
    def claims(seed, rows=1500):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, 4))
        return X, rng.poisson(0.1 * np.exp(0.5 * X[:, 0]))

    model = LGBMRegressor(objective="poisson", n_estimators=60, n_jobs=1, verbose=-1)
    unseen, y = claims(100, 5000)
    rates = np.array([model.fit(*claims(seed)).predict(unseen) for seed in range(12)])
    loss = np.mean([mean_poisson_deviance(y, each) for each in rates])
    truth = 1 - mean_poisson_deviance(y, np.exp(np.log(rates).mean(axis=0))) / loss
    found = jr.decompose(*claims(0), model=model, baseline=0, n_jobs=1)
    assert found.shares["variance"] == pytest.approx(truth, rel=0.3)
