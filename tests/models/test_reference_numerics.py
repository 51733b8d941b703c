"""The numerical routines inside the reference models."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from justright.models.column_selection import SelectColumns
from justright.models.losses import loss_for
from justright.models.reference import (
    blend_weights,
    rank_columns,
)
from justright.models.reference.covariance import Covariance, likelihood_gradient
from justright.models.reference.gaussian_process import solve_exactly, solve_on_centers
from justright.models.reference.newton import fit_linear


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def draw_classes(rng, chances):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_newton_fit_matches_scikit_learn(rng, n_classes):
    X = rng.normal(size=(300, 4))
    y = draw_classes(rng, softmax(X[:, :n_classes], axis=1))
    weights = rng.uniform(0.5, 2, 300)
    start = np.zeros((1 if n_classes == 2 else n_classes, 4))
    coef, _ = fit_linear(loss_for(n_classes), X.T, y, weights, np.full(4, 2.0), start)
    oracle = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9).fit(X, y, weights)
    np.testing.assert_allclose(coef, oracle.coef_, atol=0.01)


def written_out_kernel(logs, X):
    points = X * np.exp(logs[:-4])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    parts = [np.exp(-(distances**2) / 2), np.exp(-distances), points @ points.T]
    return np.tensordot(np.exp(logs[-4:-1]), parts, 1)


def test_likelihood_gradient_matches_finite_differences(rng):
    X, y, weights = rng.normal(size=(40, 3)), rng.normal(size=40), rng.uniform(0.5, 2, 40)
    logs = rng.normal(-0.5, 0.3, size=7)

    def likelihood(logs):
        noise = np.diag(np.exp(logs[-1]) / weights)
        return multivariate_normal(cov=written_out_kernel(logs, X) + noise).logpdf(y)

    slope = likelihood_gradient(Covariance.from_logs(logs), X.T, y[None], weights)
    np.testing.assert_allclose(slope, approx_fprime(logs, likelihood, 1e-6), atol=0.02)


def test_left_out_errors_match_real_refits(rng):
    X, y, weights = rng.normal(size=(30, 3)), rng.normal(size=30), rng.uniform(0.5, 2, 30)
    logs = rng.normal(-0.5, 0.3, size=7)
    covariance = Covariance.from_logs(logs)
    kernel = written_out_kernel(logs, X) + np.diag(covariance.noise / weights)
    refits = [
        kernel[row, rest] @ np.linalg.solve(kernel[rest][:, rest], y[rest])
        for row, rest in enumerate(~np.eye(30, dtype=bool))
    ]
    points = covariance.points(X.T)
    for _, errors in (
        solve_exactly(covariance, points, y[None], weights),
        solve_on_centers(covariance, points, points, y[None], weights),
    ):
        np.testing.assert_allclose(errors[0], y - refits, atol=1e-3)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_useful_columns_finds_lines_curves_and_products(rng, n_classes):
    X = rng.normal(size=(1500, 50))
    y = 2 * X[:, 40] + X[:, 7] ** 2 + 1.5 * X[:, 12] * X[:, 31] + rng.normal(size=1500)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    ranking, n_useful = rank_columns(X, y, n_classes)
    found = set(ranking[:n_useful])
    assert found >= {7, 12, 31, 40}
    assert len(found) <= 6
    assert ranking[0] == 40
    assert set(ranking[:4]) == {7, 12, 31, 40}


def test_useful_columns_keeps_few_of_pure_noise(rng):
    tables = rng.normal(size=(10, 300, 40))
    counts = [len(SelectColumns().fit(X, rng.normal(size=300)).kept_) for X in tables]
    assert min(counts) == 1
    assert np.mean(counts) < 2


@given(
    seed=st.integers(0, 10_000),
    n_classes=st.sampled_from([0, 3]),
    scale=st.sampled_from([1e-6, 1, 1e6]),
)
def test_blend_is_as_good_as_a_grid_search(seed, n_classes, scale):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, 400)
    truth = rng.normal(size=(400, 3))
    guesses = [truth + rng.uniform(0.2, 2) * rng.normal(size=truth.shape) for _ in range(3)]
    if n_classes:
        y, predictions = draw_classes(rng, softmax(truth, axis=1)), list(softmax(guesses, axis=2))
    else:
        y, predictions = scale * truth[:, 0], [scale * guess[:, 0] for guess in guesses]

    def loss(blend):
        average = np.tensordot(blend, predictions, 1)
        per_row = -np.log(average[np.arange(400), y]) if n_classes else (average - y) ** 2
        return np.average(per_row, weights=weights)

    blend = blend_weights(predictions, y, weights, n_classes)
    grid = [(a, b, 10 - a - b) for a, b in itertools.product(range(11), repeat=2) if a + b <= 10]
    assert blend.min() >= 0
    assert blend.sum() == pytest.approx(1)
    np.testing.assert_array_equal(blend, blend.round(2))
    assert loss(blend) <= 1.002 * min(loss(np.divide(point, 10)) for point in grid)


def test_blend_ignores_a_model_that_exploded(rng):
    y = rng.normal(size=200)
    predictions = [y + rng.normal(size=200), 1e9 * rng.normal(size=200), y + rng.normal(size=200)]
    np.testing.assert_allclose(blend_weights(predictions, y, None, 0), [0.5, 0, 0.5], atol=0.1)
