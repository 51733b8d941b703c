"""Logistic fits with more terms than rows, which are solved for their dual coefficients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import justright as jr

pytestmark = pytest.mark.filterwarnings("error", "ignore:'C' was deprecated")
FORMS = {"dense": np.asarray, "sparse": sparse.csr_array}


def counts(rows, columns, classes, seed=0):
    """Like words in texts: some are far commoner than others, and some rows are far longer."""
    rng = np.random.default_rng(seed)
    rate = np.outer(rng.lognormal(size=rows), 3 / np.arange(1, columns + 1) ** 0.5)
    X = rng.poisson(rate).astype(float)
    y = np.arange(rows) % classes
    X[np.arange(rows), y] += 2
    return X, y


def largest_gradient(model, X, y, weight):
    """Of the cost in the standardized coefficients and the intercepts: zero at the optimum."""
    mean = np.average(X, axis=0, weights=weight)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weight))
    Z = (X - mean) / np.where(spread > 1e-9, spread, np.inf)
    scores = Z @ model.coef_.T + model.intercept_
    n_classes = len(model.classes_)
    shares = softmax(scores if n_classes > 2 else np.hstack([0 * scores, scores]), axis=1)
    residuals = (shares - np.eye(n_classes)[y])[:, -len(model.coef_) :] * weight[:, None]
    gradient = residuals.T @ Z + model.lam * model.coef_
    return max(np.abs(gradient).max(), np.abs(residuals.sum(axis=0)).max()) / weight.sum()


@given(
    st.integers(0, 999),
    st.sampled_from(list(FORMS)),
    st.sampled_from([2, 3, 7]),
    st.sampled_from([1e-6, 1e-3, 0.1, 10, 1e4, 1e9]),
    st.sampled_from([1e-20, 1, 1e20]),
)
def test_weighted_rows_and_copies_that_disagree_reach_the_optimum(seed, form, classes, lam, unit):
    X, y = counts(70, 600, classes, seed)
    X[60:] = X[49:59]
    X[48] = 0
    weight = unit * np.append(np.ones(7), np.random.default_rng(seed).integers(0, 4, 63))
    model = jr.PolynomialClassifier(lam=lam * unit).fit(FORMS[form](X), y, weight)
    assert largest_gradient(model, X, y, weight) < 1e-6


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 4])
def test_each_size_of_a_curve_equals_a_refit(form, classes):
    # If sparse, the largest size has too few terms for each row to be solved as the others are.
    X, y = counts(600, 1100, classes)
    sizes, model = [40, 100, 450], jr.PolynomialClassifier(lam=300)
    options = {"sizes": sizes, "shuffle": False, "cv": KFold(4)}
    curve = jr.learning_curve(FORMS[form](X), y, model=model, **options)
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=1 / 300, tol=1e-10, max_iter=999))
    for size, train_loss, cv_loss in zip(sizes, curve.train_losses, curve.cv_losses, strict=True):
        losses = []
        for train, valid in KFold(4).split(X):
            peer.fit(X[train[:size]], y[train[:size]])
            losses.append(
                [log_loss(y[at], peer.predict_proba(X[at])) for at in (train[:size], valid)]
            )
        assert [train_loss, cv_loss] == pytest.approx(np.mean(losses, axis=0), rel=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_a_path_goes_on_past_the_lambdas_that_the_dual_can_serve(form):
    X, y = counts(90, 500, 2)
    X[60:] = X[:30]
    y[60:] = 1 - y[:30]
    lambdas, options = [1e-9, 1, 100], {"degrees": 1, "cv": KFold(3), "test_size": 0}
    together = jr.select(FORMS[form](X), y, lambdas=lambdas, **options).results
    assert sorted(together["lam"]) == lambdas
    for lam, loss in zip(together["lam"], together["train_loss"], strict=True):
        alone = jr.select(FORMS[form](X), y, lambdas=[lam], **options).results
        assert loss == pytest.approx(alone["train_loss"][0], rel=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_fold_that_lacks_a_class_is_fitted_as_a_narrow_table_would_be(classes):
    X, y = counts(90, 6, classes)
    y[:60][y[:60] == 1] = 0
    options = {"degrees": 1, "cv": KFold(3), "test_size": 0}
    # A hundred copies of each column share its coefficient, and so a hundredth of its penalty.
    narrow = jr.select(X, y, lambdas=[0.1, 10], **options).results
    wide = jr.select(np.tile(X, 100), y, lambdas=[10, 1000], **options).results
    for side in ("train_loss", "cv_loss"):
        np.testing.assert_allclose(wide[side], narrow[side], rtol=1e-3)


def test_far_apart_classes_converge_where_a_fold_lacks_one(monkeypatch):
    rng, y = np.random.default_rng(0), np.append(np.arange(58) % 4, [4, 4])
    X = rng.normal(size=(60, 300)) + 3 * rng.normal(size=(5, 300))[y]
    monkeypatch.delattr(
        "justright.models.polynomial.solvers.dispatch.dual_paths"
    )  # it would hide a failure
    found = jr.select(X, y, degrees=1, lambdas=[0.001], cv=KFold(3), test_size=0)
    assert not any("converged" in note for note in found.notes)


def test_threads_change_no_coefficient():
    X, y = counts(500, 6000, 3)
    one, two = (
        jr.PolynomialClassifier(lam=10, n_jobs=n).fit(sparse.csr_array(X), y) for n in (1, 2)
    )
    np.testing.assert_allclose(one.coef_, two.coef_, atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_too_few_steps_are_reported(form):
    X, y = counts(70, 600, 2)
    with pytest.warns(ConvergenceWarning):
        model = jr.PolynomialClassifier(lam=0.01, max_iter=1).fit(FORMS[form](X), y)
    assert not model.converged_
