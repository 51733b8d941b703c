import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeRegressor

import justright as jr
from justright.analysis.plot_data import Agreement, Showcase, plot_data


def showcase(y, predictions, classes=None):
    return Showcase(None, y, classes, predictions)


def fits_of(X, y, **options):
    return jr.diagnose(X, y, n_jobs=1, cv=3, **options).showcase.fits


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def arrow(X):
    return pa.table(list(X.T), names=["a", "b"])


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, pl.DataFrame, arrow])
def test_a_plane_is_recovered_on_the_grid(table, rng):
    X = rng.normal(size=(200, 2))
    y = X @ [2, -3] + 1
    fits = fits_of(table(X), y, model=Ridge(1e-9))
    across, up = fits.grids
    # A fit is called overfit only if it does worse.
    _, best = fits.examples
    assert [each.role for each in fits.examples] == ["underfit", "best tried"]
    np.testing.assert_allclose(best.predictions, 2 * across - 3 * up[:, None] + 1, atol=1e-6)
    np.testing.assert_allclose(fits.y, fits.X @ [2, -3] + 1)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_columns_follow_the_classes(model, rng):
    X = rng.normal(size=(90, 1))
    fits = fits_of(X, np.where(X[:, 0] > 0.8, "up", "down"), model=model)
    assert fits.classes == ["down", "up"]
    assert fits.examples[1].predictions[[0, -1]].argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("levels", [list("abc"), [1, 2, 3]], ids=["text", "numbers as labels"])
def test_no_fit_is_drawn_between_labels(levels, rng):
    X, y = pd.DataFrame({"code": levels * 20}), np.tile([1.0, 5, 2], 20) + rng.normal(size=60)
    assert fits_of(X, y, model=make_pipeline(OneHotEncoder(), Ridge())) is None


def test_predictions_are_shown_where_fits_cannot_be():
    y = np.arange(30.0)
    (shown,) = plot_data(showcase(y, y + np.tile([1, -2, 3], 10)))
    assert isinstance(shown, Agreement)
    assert (shown.median_miss, shown.large_miss) == (2, 3)


def test_a_target_given_by_name_is_not_drawn_as_a_feature(rng):
    x = rng.uniform(-2, 2, 200)
    fits = fits_of(pd.DataFrame({"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.2, 200)}), "y")
    assert fits.features == ["x"]
    (best,) = [each for each in fits.examples if each.role == "just right"]
    assert np.median(np.abs(best.predictions - np.sin(2 * fits.grids[0]))) < 0.1


def test_a_polynomial_with_high_bias_is_not_drawn_as_just_right(rng):
    x = rng.uniform(-2, 2, 300)
    d = jr.diagnose(x, np.sin(12 * x) + 2 * x + rng.normal(0, 0.1, 300), n_jobs=1)
    assert d.verdict == "high_bias"
    assert "just right" not in [each.role for each in d.showcase.fits.examples]


def test_the_overfit_example_wiggles(rng):
    x = rng.uniform(-2, 2, 150)
    _, best, loose = fits_of(x, x**2 + rng.normal(0, 0.6, 150)).examples

    def turns(fit):
        return np.count_nonzero(np.diff(np.diff(fit.predictions) > 0))

    assert turns(best) <= 3 and turns(loose) >= 8


def test_random_models_are_drawn_the_same_every_time(rng):
    x = rng.uniform(-2, 2, 100)
    first, second = (fits_of(x, np.sin(2 * x), model=ExtraTreeRegressor()) for _ in range(2))
    np.testing.assert_array_equal(first.examples[0].predictions, second.examples[0].predictions)


def test_calibration_agrees_with_scikit_learn_and_scipy(rng):
    p = rng.uniform(size=500)
    y = (rng.uniform(size=500) < p**2).astype(int)
    (bins,) = plot_data(showcase(y, np.c_[1 - p, p], np.array(["no", "yes"])))
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([bins.observed, bins.predicted], [observed, predicted])
    ends = [binomtest(round(50 * share), 50).proportion_ci(0.9, "wilson") for share in observed]
    np.testing.assert_allclose(bins.band.T, ends, atol=1e-9)
    assert bins.event == "yes"


def test_many_classes_show_the_top_class_and_the_hardest(rng):
    y = rng.integers(9, size=400)
    p = rng.dirichlet(np.ones(9), 400) * 0.8 + 0.2 * np.eye(9)[y]
    bins, hardest = plot_data(showcase(y, p, np.arange(9)))
    assert bins.mean_observed == np.mean(p.argmax(axis=1) == y)
    recalls = recall_score(y, p.argmax(axis=1), average=None)
    np.testing.assert_allclose(hardest.shares, np.sort(recalls)[:6])
    assert hardest.classes[0] == str(recalls.argmin())
