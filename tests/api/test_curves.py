import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import justright as jr

FOLDS = model_selection.KFold(4, shuffle=True, random_state=0)
MSE = {"scoring": "neg_mean_squared_error", "cv": FOLDS}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    return X, X[:, 0] - X[:, 1] ** 2 + rng.normal(size=200)


def ridge(alpha=2.0):
    return make_pipeline(StandardScaler(), Ridge(alpha))


@pytest.mark.parametrize("model", [ridge(), jr.PolynomialRegressor(lam=2.0)], ids=["any", "ours"])
def test_learning_curve_equals_scikit_learns(table, model):
    sizes = [7, 50, 101, 150]
    _, train, cv = model_selection.learning_curve(ridge(), *table, train_sizes=sizes, **MSE)
    curve = jr.learning_curve(*table, model=model, sizes=sizes, shuffle=False, cv=FOLDS)
    assert curve.sizes.tolist() == sizes
    np.testing.assert_allclose(curve.train_losses, -train.mean(axis=1))
    np.testing.assert_allclose(curve.cv_losses, -cv.mean(axis=1))


@pytest.mark.parametrize("sizes", [None, [0.1, 0.5, 1.0]])
def test_the_one_pass_curve_equals_refits_on_the_same_subsets(sizes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    y = X[:, 0] + rng.logistic(size=1600) > 0
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.5, tol=1e-10))
    ours = jr.learning_curve(X, y, model=jr.PolynomialClassifier(lam=2.0), sizes=sizes)
    theirs = jr.learning_curve(X, y, model=model, sizes=sizes)
    np.testing.assert_array_equal(ours.sizes, theirs.sizes)
    np.testing.assert_allclose(ours.cv_losses, theirs.cv_losses, rtol=1e-5)
    np.testing.assert_allclose(ours.train_losses, theirs.train_losses, rtol=1e-5)


def shaped(shape, rng):
    if shape == "sparse":
        return sparse.random(400, 1500, density=0.01, random_state=0, format="csr")
    X = rng.normal(size=(900, 6) if shape == "narrow" else (90, 400))
    # Mixtures of a few rows make the kernel singular.
    return rng.normal(size=(90, 8)) @ X[:8] if shape == "of low rank" else X


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("shape", "classes", "lam"),
    [
        ("wide", 0, 2.0),
        ("wide", 0, 1e-9),
        ("of low rank", 0, 2.0),
        ("wide", 2, 2.0),
        ("wide", 3, 2.0),
        ("of low rank", 2, 2.0),
        ("sparse", 0, 2.0),
        ("sparse", 2, 2.0),
        ("narrow", 9, 2.0),
    ],
)
def test_curves_of_every_shape_equal_refits(shape, classes, lam, weighted):
    rng = np.random.default_rng(0)
    X = shaped(shape, rng)
    y = X @ rng.normal(size=X.shape[1])
    y += y.std() * rng.normal(size=len(y)) / 2
    ours = (jr.PolynomialClassifier if classes else jr.PolynomialRegressor)(1, lam, "plain", False)
    theirs = Ridge(lam, tol=1e-10, solver="auto" if shape == "sparse" else "svd")
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
        theirs = LogisticRegression(C=1 / lam, tol=1e-10, solver="newton-cg")
    options = {"sizes": [0.3, 0.6, 1.0], "cv": 3}
    options["sample_weight"] = rng.uniform(0.5, 2, len(y)) if weighted else None
    ours, theirs = (jr.learning_curve(X, y, model=model, **options) for model in (ours, theirs))
    np.testing.assert_allclose(ours.cv_losses, theirs.cv_losses, rtol=3e-4)
    np.testing.assert_allclose(ours.train_losses, theirs.train_losses, rtol=1e-3, atol=1e-9)


def test_a_diagnosis_solves_its_curve_for_classes_that_are_far_apart():
    rng = np.random.default_rng(0)
    y = np.arange(140) % 7
    X = rng.normal(size=(7, 400))[y] * 2 + rng.normal(size=(140, 400))
    theirs = make_pipeline(
        StandardScaler(), LogisticRegression(C=20, tol=1e-12, solver="newton-cg")
    )
    ours = jr.PolynomialClassifier(lam=0.05)
    losses = jr.diagnose(X, y, model=ours, test_size=0, time_budget=1e-3).curve.cv_losses
    expected = jr.learning_curve(X, y, model=theirs).cv_losses
    np.testing.assert_allclose(losses[1:], expected[-5:], rtol=0.05)


@pytest.mark.parametrize(
    ("model", "param"),
    [(ridge(), "ridge__alpha"), (ridge(), "alpha"), (jr.PolynomialRegressor(), "lam")],
)
def test_validation_curve_equals_scikit_learns(table, model, param):
    values = [100.0, 0.1, 10.0]
    train, cv = model_selection.validation_curve(
        ridge(), *table, param_name="ridge__alpha", param_range=values, **MSE
    )
    curve = jr.validation_curve(*table, model=model, param=param, values=values, cv=FOLDS)
    np.testing.assert_allclose(curve.train_losses, -train.mean(axis=1))
    np.testing.assert_allclose(curve.cv_losses, -cv.mean(axis=1))
    assert curve.best == values[cv.mean(axis=1).argmax()]


def test_a_value_that_fails_is_noted(table):
    curve = jr.validation_curve(*table, model=Ridge(), param="alpha", values=[1, -1])
    assert np.isfinite(curve.cv_losses).tolist() == [True, False]
    assert any("alpha=-1 failed" in note for note in curve.notes)
    with pytest.raises(jr.InputError, match="no parameter 'depth'"):
        jr.validation_curve(*table, model=Ridge(), param="depth", values=[1])


@pytest.mark.parametrize("sizes", [None, [4, 20, 160]])
@pytest.mark.parametrize("model", [LogisticRegression(), jr.PolynomialClassifier()])
def test_sorted_labels_with_few_positives_give_a_finite_curve(model, sizes):
    y = np.arange(200) >= 190
    X = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None]
    curve = jr.learning_curve(X, y, model=model, sizes=sizes)
    assert len(curve.sizes) == (3 if sizes else 6)
    assert curve.cv_losses.max() < 1
    assert curve.notes == []


@pytest.mark.parametrize("model", [KNeighborsRegressor(1), KNeighborsClassifier(1)])
def test_one_neighbour_has_no_training_error_at_any_size(table, model):
    X, y = table
    curve = jr.learning_curve(X, y if "Regressor" in repr(model) else y > 0, model=model)
    assert len(curve.sizes) == 6
    assert not curve.train_losses.any()


def test_sizes_too_small_for_the_model_are_left_out(table):
    curve = jr.learning_curve(*table, model=KNeighborsRegressor(30))
    assert curve.sizes.min() >= 30
    assert any("too small" in note for note in curve.notes)
    with pytest.raises(jr.InputError, match="from 1 to 160"):
        jr.learning_curve(*table, model=Ridge(), sizes=[10, 500])


def test_the_forecast_follows_the_theory_of_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 60))
    curve = jr.learning_curve(
        X, X[:, 0] + rng.normal(size=300), model=jr.PolynomialRegressor(lam=0)
    )
    expected = 1 - (1200 / (1200 - 61)) / (300 / (300 - 61))
    assert curve.forecast(4).value == pytest.approx(expected, abs=0.04)
    assert not curve.rows_needed(0.3).reachable


def test_validation_curve_keeps_to_the_columns_that_the_model_chooses(table):
    X, y = table
    model = make_pipeline(jr.PrepareColumns(features=[2, 3]), jr.PolynomialRegressor())
    _, cv = model_selection.validation_curve(
        ridge(), X[:, 2:], y, param_name="ridge__alpha", param_range=[1, 50], **MSE
    )
    curve = jr.validation_curve(X, y, model=model, param="lam", values=[1, 50], cv=FOLDS)
    np.testing.assert_allclose(curve.cv_losses, -cv.mean(axis=1))


@pytest.mark.parametrize("model", [Ridge(1e-3), jr.PolynomialRegressor(lam=1e-3)])
def test_a_plain_shuffle_is_scored_at_the_size_that_was_asked_for(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    X, y = np.tile(X, (2, 1)), np.tile(X.sum(axis=1), 2)
    notes = " ".join(jr.learning_curve(X, y, model=model, sizes=[10]).notes)
    shuffled, guarded = map(float, re.findall(r"RMSE (\S+)[,.](?: |$)", notes))
    # All the rows would fit exactly, and ten explain little.
    assert shuffled == pytest.approx(guarded, rel=0.3)


def test_sizes_take_whole_groups_first(table):
    seen = []

    class Watching(Ridge):
        def fit(self, X, y):
            seen.append(sorted(X["shop"].value_counts()))
            return super().fit(X, y)

    X = pd.DataFrame({"a": table[0][:, 0], "shop": np.arange(200) // 10})
    options = {"groups": X["shop"].to_numpy(), "n_jobs": 1}
    jr.learning_curve(X, table[1], model=Watching(), sizes=[25], **options)
    assert seen == [[5, 10, 10]] * 5
