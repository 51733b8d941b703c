"""At λ = 0 a wide table has many solutions. We give the limit as λ → 0, however rows arrive."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import justright as jr

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:'C' was deprecated"
)
FOLDS = KFold(3)


def table(rows, columns):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 3, columns) + 5
    return X, X[:, :5].sum(axis=1) + rng.normal(size=rows)


def losses_in_memory_and_on_dask(X, y, standardize=True, task=None):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    options = {"degrees": 1, "lambdas": [0], "cv": FOLDS, "test_size": 0, "task": task}
    return [
        jr.select(each, "y", standardize=standardize, **options).cv_loss.value
        for each in (frame, dd.from_pandas(frame, npartitions=3))
    ]


@pytest.mark.parametrize(
    ("rows", "columns", "standardize", "outlier"),
    [(45, 60, True, 1), (45, 60, False, 1), (90, 300, False, 1e5)],
)
def test_regression_equals_the_pseudoinverse(rows, columns, standardize, outlier):
    X, y = table(rows, columns)
    X[0] *= outlier
    errors = []
    for train, valid in FOLDS.split(X):
        Z = StandardScaler(with_std=standardize).fit(X[train]).transform(X)
        coef = np.linalg.pinv(Z[train], rcond=1e-10) @ (y[train] - y[train].mean())
        errors.append(Z[valid] @ coef + y[train].mean() - y[valid])
    expected = np.mean(np.concatenate(errors) ** 2)
    found = losses_in_memory_and_on_dask(X, y, standardize)
    assert found == pytest.approx([expected, expected], rel=1e-4)


def test_raw_columns_of_very_different_sizes_keep_their_fit():
    X, y = table(50, 5)
    X[:, 0] *= 1e15
    doubled = np.column_stack([X, X[:, 0]])
    model = jr.PolynomialRegressor(lam=0, standardize=False).fit(doubled, y)
    design = np.column_stack([np.ones(50), X / X.std(axis=0)])
    np.testing.assert_allclose(model.predict(doubled), design @ np.linalg.lstsq(design, y)[0])
    assert model.coef_[0] == pytest.approx(model.coef_[-1], rel=1e-3, abs=0)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(45, 60, 2), (45, 60, 4), (90, 40, 2)])
def test_separated_classes_equal_a_vanishing_penalty(rows, columns, classes):
    X, signal = table(rows, columns)
    y = pd.qcut(signal, classes, labels=False)
    losses = []
    for train, valid in FOLDS.split(X):
        Z = StandardScaler().fit(X[train]).transform(X)
        exact = LogisticRegression(C=1e8 / len(train), solver="newton-cholesky", tol=1e-14)
        predicted = exact.fit(Z[train], y[train]).predict_proba(Z[valid])
        losses.append(log_loss(y[valid], np.maximum(predicted, 1e-15), labels=range(classes)))
    in_memory, on_dask = losses_in_memory_and_on_dask(X, y, task="classification")
    assert on_dask == pytest.approx(in_memory, rel=1e-6)
    assert in_memory == pytest.approx(np.mean(losses), rel=1e-3)
