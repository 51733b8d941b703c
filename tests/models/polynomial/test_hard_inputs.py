"""Columns and weights of extreme sizes must reach the same optimum as ordinary ones."""

import warnings

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import justright as jr

pytestmark = pytest.mark.filterwarnings("error")


def table(rows, columns, classes=0, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    X[:, 5:] *= rng.random((rows, columns - 5)) < density
    scores = X[:, :5] @ rng.normal(size=(5, max(classes, 1)))
    scores += rng.gumbel(size=scores.shape)
    return X, scores.argmax(axis=1) if classes else scores[:, 0]


def ridge_predictions(X, y, lam, new):
    """Least squares on the rows and the penalty's own, with each column scaled to length 1."""
    rows = np.vstack([X - X.mean(axis=0), np.sqrt(lam) * np.eye(X.shape[1])])
    length = np.linalg.norm(rows, axis=0)
    coef = linalg.lstsq(rows / length, np.append(y - y.mean(), np.zeros(X.shape[1])))[0] / length
    return (new - X.mean(axis=0)) @ coef + y.mean()


@pytest.mark.parametrize(
    ("columns", "degree", "size"), [(220, 1, 1e12), (21, 2, 1e4), (21, 2, 1e12)]
)
def test_a_huge_raw_column_does_not_drown_the_rest_of_a_wide_table(columns, degree, size):
    X, y = table(60, columns)
    X[:, 0] *= size
    X[40:45] = X[45:50]
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    model = jr.PolynomialRegressor(degree, 1.0, standardize=False).fit(X[10:], y[10:])
    expected = ridge_predictions(terms[10:], y[10:], 1.0, terms)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_nor_does_it_for_classes(classes):
    X, y = table(40, 220, classes)
    X[:, 0] *= 1e12
    model = jr.PolynomialClassifier(lam=1.0, standardize=False).fit(X, y)
    scores = model.decision_function(X)
    shares = softmax(scores if classes > 2 else np.column_stack([0 * scores, scores]), axis=1)
    residuals = (shares - np.eye(classes)[y])[:, -len(model.coef_) :]
    gradient = residuals.T @ X + model.coef_
    np.testing.assert_allclose(gradient / X.std(axis=0), 0, atol=1e-5)


def test_nor_in_a_sparse_table():
    X, y = table(100, 1010, density=0.05)
    X[:, 0] *= 1e12
    model = jr.PolynomialRegressor(lam=1.0, standardize=False).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(model.predict(X), ridge_predictions(X, y, 1.0, X), atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(200, 6), (50, 220)])
def test_the_default_search_reaches_small_lambdas_beside_a_huge_raw_column(rows, columns):
    X, y = table(rows, columns)
    X[:, 0] *= 1e8
    results = jr.select(X, y, degrees=1, standardize=False, cv=KFold(4), test_size=0).results
    errors = [
        ridge_predictions(X[train], y[train], 1.0, X[valid]) - y[valid]
        for train, valid in KFold(4).split(X)
    ]
    found = np.asarray(results["cv_loss"])[np.asarray(results["lam"]) == 1]
    assert found == pytest.approx([np.mean(np.concatenate(errors) ** 2)])


@pytest.mark.parametrize("classes", [2, 9])
@pytest.mark.parametrize("unit", [1e-30, 1e40])
def test_the_unit_of_the_weights_does_not_matter(classes, unit):
    X, y = table(300, 6, classes)
    weight = np.linspace(1, 2, len(y))
    model = jr.PolynomialClassifier(lam=unit).fit(X, y, unit * weight)
    scaled = StandardScaler().fit(X, sample_weight=weight).transform(X)
    exact = LogisticRegression(solver="newton-cg", tol=1e-10).fit(scaled, y, weight)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(scaled), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-30, 1e-3, 1e40])
def test_nor_does_it_in_folds_that_lack_a_class(unit):
    X, y = table(300, 6, 9)
    y[:3] = 9
    options = {"degrees": 1, "cv": KFold(4), "test_size": 0}
    plain = jr.select(X, y, lambdas=[1.0], **options)
    weighted = jr.select(X, y, lambdas=[unit], sample_weight=np.full(len(y), unit), **options)
    assert weighted.cv_loss.value == pytest.approx(plain.cv_loss.value, rel=1e-4)


def test_a_tiny_raw_column_is_held_still_without_a_warning():
    X, y = table(200, 6, 2)
    X[:, 0] *= 1e-25
    model = jr.PolynomialClassifier(lam=1.0, standardize=False).fit(X, y)
    exact = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X[:, 1:], y)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X[:, 1:]), atol=1e-6)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(60, 40, 3), (150, 400, 5)])
def test_separable_classes_converge_in_folds_at_a_small_lambda(rows, columns, classes):
    X, y = table(rows, columns, classes)
    found = jr.select(X, y, degrees=1, lambdas=[1e-4], cv=KFold(3), test_size=0)
    assert not [note for note in found.notes if "converge" in note]
    losses = []
    for train, valid in KFold(3).split(X):
        scaled = StandardScaler().fit(X[train]).transform(X)
        exact = LogisticRegression(C=1e4, solver="newton-cg", tol=1e-12)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # on C, from 1.10
            exact.fit(scaled[train], y[train])
        losses.append(log_loss(y[valid], exact.predict_proba(scaled[valid]), labels=range(classes)))
    assert found.cv_loss.value == pytest.approx(np.mean(losses), rel=5e-3)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("columns", "classes"), [(300, 0), (1200, 0), (1200, 2)])
def test_an_offset_in_a_sparse_column_changes_nothing(columns, classes, standardize, tmp_path):
    X, y = table(200, columns, classes, density=0.03)
    far = X.copy()
    far[:, 0] += 1e8
    kind = jr.PolynomialClassifier if classes else jr.PolynomialRegressor
    near, model = (kind(lam=5.0, standardize=standardize) for _ in range(2))
    X, far = sparse.csr_array(X), sparse.csr_array(far)
    np.testing.assert_allclose(model.fit(far, y).coef_, near.fit(X, y).coef_, atol=1e-6)
    moved = 0 if standardize else 1e8 * model.coef_[..., 0]
    np.testing.assert_allclose(model.intercept_ + moved, near.intercept_, atol=1e-5)
    jr.save(model, tmp_path / "model.json")
    found = jr.load(tmp_path / "model.json").predict(far)
    np.testing.assert_allclose(found, near.predict(X), atol=1e-5)
    curves = [jr.learning_curve(each, y, model=model, cv=KFold(3)) for each in (far, X)]
    np.testing.assert_allclose(curves[0].cv_losses, curves[1].cv_losses, rtol=1e-3)
