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

import justright as jr
from justright.diagnosis.pictures import Agreement, pictures
from justright.diagnosis.results import Contrast, Showcase
from justright.table.rows import column_names


def showcase(X, y, model=None, predictions=None, classes=None, has_probabilities=True):
    contrasts = [] if model is None else [Contrast("just right", "", model, 0, 0)]
    predictions = y if predictions is None else predictions
    return Showcase(X, column_names(X), y, classes, predictions, has_probabilities, contrasts)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def arrow(X):
    return pa.table(list(X.T), names=["a", "b"])


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, pl.DataFrame, arrow])
def test_a_plane_is_recovered_on_the_grid(table, rng):
    X = rng.normal(size=(3000, 2))
    y = X @ [2, -3] + 1
    X[0, 0] = np.nan
    (fits,) = pictures(showcase(table(X), y, Ridge(1e-12)))
    across, up = fits.grids
    np.testing.assert_allclose(fits.predictions[0], 2 * across - 3 * up[:, None] + 1, atol=1e-8)
    np.testing.assert_allclose(fits.y, fits.X @ [2, -3] + 1)
    assert len(fits.y) < fits.rows < 3000


@pytest.mark.parametrize(
    ("model", "probable"), [(LogisticRegression(), True), (LinearSVC(), False)]
)
def test_columns_follow_the_classes_even_if_one_is_absent(model, probable, rng):
    X = rng.normal(size=(80, 1))
    y = np.where(X[:, 0] > 0, 0, 2)
    classes = np.array(["up", "absent", "down"])
    (fits,) = pictures(showcase(X, y, model, np.eye(3)[y], classes, probable))
    assert fits.predictions[0][[0, -1]].argmax(axis=1).tolist() == [2, 0]
    assert not fits.predictions[0][:, 1].any()


@pytest.mark.parametrize(
    ("X", "model"),
    [
        (np.arange(30.0)[:, None], None),
        (np.arange(90.0).reshape(30, 3), Ridge()),
        (pd.DataFrame({"letter": list("abc") * 10}), make_pipeline(OneHotEncoder(), Ridge())),
        (pd.DataFrame({"code": [1, 2, 3] * 10}), make_pipeline(OneHotEncoder(), Ridge())),
    ],
    ids=["no contrasts", "three features", "text", "numbers that are labels"],
)
def test_predictions_are_shown_where_fits_cannot_be(X, model):
    y = np.arange(30.0)
    (picture,) = pictures(showcase(X, y, model, predictions=y + np.tile([1, -2, 3], 10)))
    assert isinstance(picture, Agreement)
    assert (picture.median_miss, picture.large_miss) == (2, 3)


def test_a_target_given_by_name_is_not_drawn_as_a_feature(wave):
    X, y = wave
    (fits,) = pictures(jr.diagnose(X.assign(y=y), "y", n_jobs=1).showcase)
    assert fits.features == list(X.columns)
    best = [contrast.role for contrast in fits.contrasts].index("just right")
    assert np.median(np.abs(fits.predictions[best] - np.sin(2 * fits.grids[0]))) < 0.1


def test_a_fit_is_called_overfit_only_if_it_does_worse(underfit):
    assert [each.role for each in underfit.showcase.contrasts] == ["underfit", "best tried"]


def test_random_models_are_drawn_the_same_every_time(network):
    (first,), (second,) = pictures(network.showcase), pictures(network.showcase)
    np.testing.assert_array_equal(first.predictions, second.predictions)


def test_calibration_agrees_with_scikit_learn_and_scipy(rng):
    p = rng.uniform(size=500)
    y = (rng.uniform(size=500) < p**2).astype(int)
    (bins,) = pictures(
        showcase(np.ones((500, 3)), y, None, np.c_[1 - p, p], np.array(["no", "yes"]))
    )
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([bins.observed, bins.predicted], [observed, predicted])
    ends = [binomtest(round(50 * share), 50).proportion_ci(0.9, "wilson") for share in observed]
    np.testing.assert_allclose(bins.band.T, ends, atol=1e-9)
    assert bins.event == "yes"


def test_many_classes_show_the_top_class_and_the_hardest(rng):
    y = rng.integers(9, size=400)
    p = rng.dirichlet(np.ones(9), 400) * 0.8 + 0.2 * np.eye(9)[y]
    bins, hardest = pictures(showcase(np.ones((400, 3)), y, None, p, np.arange(9)))
    assert bins.mean_observed == np.mean(p.argmax(axis=1) == y)
    recalls = recall_score(y, p.argmax(axis=1), average=None)
    np.testing.assert_allclose(hardest.shares, np.sort(recalls)[:6])
    assert hardest.classes[0] == str(recalls.argmin())
