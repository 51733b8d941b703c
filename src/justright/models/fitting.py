"""Fit any scikit-learn-compatible estimator on some rows, and predict others."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from justright.models.adapter import Adapter, has_tags, labels_to_number, unfitted
from justright.models.early_stopping import stops_early
from justright.models.estimator_checks import has_probabilities
from justright.models.families.library import Run
from justright.models.families.registry import library_of
from justright.models.introspection import layers, parts, with_parts
from justright.models.polynomial.estimators import (
    PolynomialClassifier,
    PolynomialModel,
    PolynomialRegressor,
)
from justright.models.polynomial.solvers.objective import UNSEEN_CLASS_ROWS
from justright.models.routing import fit_with_metadata
from justright.table.rows import is_sparse
from justright.table.transformer import PrepareColumns, column_choices, unseen_labels_allowed


def unwrapped(model: Any) -> tuple[Any, dict[str, Any] | None]:
    """A model that we made, such as `Selection.model`, as its last step and its column choices."""
    is_pair = isinstance(model, Pipeline) and len(model) == 2
    if is_pair and isinstance(model[0], PrepareColumns) and isinstance(model[1], PolynomialModel):
        return model[1], column_choices(model[0].get_params())
    return model, None


def is_built_in(model: Any) -> bool:
    """Whether the path solvers can stand in for its `fit`, which a subclass may have changed."""
    return type(model) in (PolynomialRegressor, PolynomialClassifier) and model.solver == "auto"


def fresh(estimator: Any, seed: int, one_thread: bool = False) -> Any:
    """An unfitted copy that is quiet, gives the same fit each time and, if asked, uses one thread.

    The estimator that predicts gets `seed`, so that it keeps it when a remedy adds a step. Each
    other part gets a seed of its own, or the members of an ensemble would all be alike.
    """
    copy = unfitted(estimator)
    predictor = layers(copy)[-1].estimator
    seeds = (each % 2**32 for each in count(seed))
    run = Run(seeds, one_thread, has_tags(predictor) and is_classifier(predictor))
    for part in sorted(parts(copy), key=lambda part: part is not predictor):
        if changes := library_of(part).settings(part, run):
            part.set_params(**changes)
        for value in part.get_params(deep=False).values():
            if _shuffles_unseeded(value):
                value.random_state = next(seeds)  # A splitter has no `set_params`.
    return copy


def _shuffles_unseeded(value: Any) -> bool:
    is_splitter = not hasattr(value, "get_params") and getattr(value, "shuffle", True)
    return bool(is_splitter) and getattr(value, "random_state", 0) is None


@contextmanager
def seeded(model: Any, seed: int) -> Iterator[None]:
    """Seed the global generator of each library in the model that has no other kind."""
    with ExitStack() as stack:
        for library in dict.fromkeys(map(library_of, parts(model))):
            stack.enter_context(library.seeded(seed))
        yield


@contextmanager
def as_in_validation(model: Any, seed: int) -> Iterator[None]:
    """The context of each fit and prediction."""
    with seeded(model, seed), unseen_labels_allowed():
        yield


@contextmanager
def in_threads(model: Any, count: int) -> Iterator[None]:
    """Lend threads to a forest or a booster that has not been told how many to use."""
    last = innermost(model)
    library = library_of(last)
    if not library.releases_gil(last) or library.value(last, "n_jobs") is not None:
        yield
        return
    last.set_params(n_jobs=count)
    yield
    last.set_params(n_jobs=None)


def with_short_indices(X: Any) -> Any:
    """Trees and SVMs refuse the 64-bit indices that a sparse array keeps from its maker."""
    is_compressed = is_sparse(X) and X.format in ("csr", "csc")
    if not is_compressed or X.indices.dtype == np.int32 or X.nnz > np.iinfo(np.int32).max:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _adapted(part: Any) -> Any | None:
    if isinstance(part, Adapter):
        return part if stops_early(part.estimator) else None
    return Adapter(part) if stops_early(part) else None


def fit(
    model: Any,
    X: Any,
    y: np.ndarray,
    weight: np.ndarray | None,
    groups: np.ndarray | None,
    seed: int = 0,
) -> Any:
    """The fitted model: the one given, a copy, or an `Adapter` if it could not take the labels."""
    X = with_short_indices(X)
    if not stops_early(model) and any(map(stops_early, parts(model))):
        model = with_parts(model, _adapted)  # inside searches, ensembles and the like
    with as_in_validation(model, seed):
        if stops_early(model) or labels_to_number(model, y) is not None:
            adapter = Adapter(model).fit(X, y, weight, groups)
            return adapter.estimator_ if adapter.labels_ is None else adapter
        fit_with_metadata(model, X, y, weight, groups)
    return model


def _positions(classes: np.ndarray, labels: Any) -> np.ndarray:
    labels, order = np.asarray(labels).reshape(-1), np.argsort(classes)
    positions = order[np.searchsorted(classes, labels, sorter=order).clip(max=len(classes) - 1)]
    if len(unknown := labels[classes[positions] != labels]):
        raise ValueError(
            f"it predicts {unknown[0]}, which is not a class of the target; if it is a regression "
            'model, give task="regression"'
        )
    return positions


def predict(
    estimator: Any, X: Any, classes: np.ndarray | None, n_fitted: int, as_decided: bool = False
) -> np.ndarray:
    """Numbers (m,), or a probability for each of `classes`.

    A class that was not among the `n_fitted` training rows gets a small share. `as_decided`
    shifts the probabilities until each row's largest is the model's own `predict`.
    """
    with as_in_validation(estimator, 0):
        X = with_short_indices(X)
        found = _predictions(estimator, X, classes, n_fitted)
        if classes is None or not as_decided:
            return found
        return _decided(found, _positions(classes, estimator.predict(X)))


def _decided(shares: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """A threshold is a shift of the log odds, which keeps the order of the rows."""
    if np.array_equal(shares.argmax(axis=1), guesses):
        return shares
    if shares.shape[1] == 2:
        second = shares[:, 1].clip(1e-12, 1 - 1e-12)
        cut = (second[guesses == 0].max(initial=0) + second[guesses == 1].min(initial=1)) / 2
        shares = np.column_stack([(1 - second) * cut, second * (1 - cut)])
        shares /= shares.sum(axis=1, keepdims=True)
    agrees = shares.argmax(axis=1) == guesses
    return np.where(agrees[:, None], shares, np.eye(shares.shape[1])[guesses])


def _predictions(estimator: Any, X: Any, classes: np.ndarray | None, n_fitted: int) -> np.ndarray:
    if classes is None:
        return np.asarray(estimator.predict(X), dtype=float).reshape(-1)
    if has_probabilities(estimator):
        found = np.asarray(estimator.predict_proba(X), dtype=float)
        seen = _positions(classes, getattr(estimator, "classes_", classes))
        if len(seen) == len(classes):
            return found[:, np.argsort(seen)]
        shares = np.full((len(found), len(classes)), UNSEEN_CLASS_ROWS / n_fitted)
        shares[:, seen] = found[:, : len(seen)]
        return shares / shares.sum(axis=1, keepdims=True)
    # Decision scores stand in for probabilities: they rank the rows, and let fits be averaged.
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), dtype=float)
        scores = np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores
        if scores.shape[1] == len(classes):
            # Large scores are drawn in, or they would all round to a share of 1.
            inner = scores.clip(-5, 5)
            return softmax(inner + np.arcsinh(scores - inner) / 2, axis=1)
    return np.eye(len(classes))[_positions(classes, estimator.predict(X))]


def ran_out_of_steps(estimator: Any) -> bool:
    """Whether an iterative fit stopped at its limit, and not at its tolerance."""
    last = innermost(estimator)
    if hasattr(last, "calibrated_classifiers_"):
        return any(ran_out_of_steps(each.estimator) for each in last.calibrated_classifiers_)
    if len(layers(last)) > 1:  # A wrapper, with one fit inside it or one for each class.
        inside = getattr(last, "estimators_", [getattr(last, "estimator_", None)])
        return any(map(ran_out_of_steps, inside))
    return library_of(last).ran_out_of_steps(last)


def innermost(fitted: Any) -> Any:
    """The fitted model inside pipelines, searches and target transformers."""
    if isinstance(fitted, Pipeline):
        return innermost(fitted[-1])
    if isinstance(fitted, Adapter) and hasattr(fitted, "estimator_"):
        return innermost(fitted.estimator_)
    for name in ("best_estimator_", "regressor_"):
        if hasattr(fitted, name):
            return innermost(getattr(fitted, name))
    return fitted
