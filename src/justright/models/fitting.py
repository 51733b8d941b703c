"""Fit any scikit-learn-compatible estimator on some rows, and predict others."""

import inspect
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from justright.errors import InputError
from justright.models.adapter import Adapter
from justright.models.estimator_checks import has_probabilities
from justright.models.introspection import layers
from justright.models.polynomial.estimators import (
    PolynomialClassifier,
    PolynomialModel,
    PolynomialRegressor,
)
from justright.models.polynomial.solvers.objective import UNSEEN_CLASS_ROWS
from justright.table.column import is_a
from justright.table.rows import is_sparse
from justright.table.transformer import PrepareColumns, column_choices

# scikit-learn's, and the names that LightGBM and XGBoost prefer to it.
_THREAD_PARAMETERS = ("n_jobs", "num_threads", "nthread")
# These take **params, but refuse any unless scikit-learn's metadata routing is on.
_NEED_ROUTING = (
    "FixedThresholdClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "RFECV",
    "SelfTrainingClassifier",
    "TunedThresholdClassifierCV",
)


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
    """An unfitted copy that gives the same fit each time and, if asked, starts no threads."""
    if any(isinstance(layer.estimator, FrozenEstimator) for layer in layers(estimator)):
        raise InputError(
            "A FrozenEstimator cannot be fitted again on each fold. Give the model that it holds."
        )
    copy = clone(estimator)
    changes: dict[str, Any] = {}
    settings = copy.get_params()
    for name, value in settings.items():
        last = name.rpartition("__")[2]
        if last == "random_state" and value is None:
            changes[name] = seed
        elif last == "cv" and _shuffles_unseeded(value):
            value.random_state = seed  # A splitter has no `set_params`, and this one is a copy.
        elif one_thread and last in _THREAD_PARAMETERS and (value or _is_foreign(copy, name)):
            changes[name] = 1
    for part in (copy, *settings.values()):
        # CatBoost lists only what was set. Its fits would also share one folder of logs.
        if one_thread and is_a(part, "catboost", "CatBoost"):
            part.set_params(thread_count=1, allow_writing_files=False)
    return copy.set_params(**changes) if changes else copy


def _shuffles_unseeded(splitter: Any) -> bool:
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


def _is_foreign(estimator: Any, parameter: str) -> bool:
    """Outside scikit-learn, as in LightGBM and XGBoost, n_jobs=None may mean all cores."""
    path = parameter.rpartition("__")[0]
    owner = estimator.get_params()[path] if path else estimator
    return not type(owner).__module__.startswith("sklearn.")


def _requested(model: Any) -> set[str]:
    """What the model asks for through metadata routing, if the user has turned that on."""
    if not get_config()["enable_metadata_routing"]:
        return set()
    try:
        return set(get_routing_for_object(model).consumes("fit", ["sample_weight", "groups"]))
    except NotImplementedError:  # AdaBoost has no routing.
        return set()


def _weight_keyword(model: Any) -> str | None:
    """Without routing, a pipeline wants the name of a step before the keyword."""
    for layer in layers(model):
        estimator = layer.estimator
        parameters = inspect.signature(estimator.fit).parameters
        passes_on = type(estimator).__name__ not in _NEED_ROUTING and any(
            each.kind is each.VAR_KEYWORD for each in parameters.values()
        )
        # Voting and stacking hand the same keyword to each of their members.
        members = [each for _, each in getattr(estimator, "estimators", ()) if each != "drop"]
        members_take = members and all(_weight_keyword(m) == "sample_weight" for m in members)
        if "sample_weight" in parameters or (passes_on and members_take):
            return f"{layer.fit_prefix}sample_weight"
        if not passes_on:
            break
    return None


def weight_argument(model: Any) -> str | None:
    """The keyword by which `fit` takes sample weights, or None if it takes none."""
    return "sample_weight" if "sample_weight" in _requested(model) else _weight_keyword(model)


def _with_short_indices(X: Any) -> Any:
    """Trees and SVMs refuse the 64-bit indices that a sparse array keeps from its maker."""
    if not is_sparse(X) or X.indices.dtype == np.int32 or X.nnz > np.iinfo(np.int32).max:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def fit(
    model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> Any:
    """By routing where the model asks for that, and otherwise by each step's own keywords."""
    X = _with_short_indices(X)
    given = {"sample_weight": weight, "groups": groups}
    routed = {name: given[name] for name in _requested(model) if given[name] is not None}
    if routed and (weight is None or "sample_weight" in routed):
        try:
            model.fit(X, y, **routed)
            return model
        except UnsetMetadataPassedError:  # A step that a remedy added has stated no request.
            pass
    keywords = {}
    if weight is not None and (keyword := _weight_keyword(model)):
        keywords[keyword] = weight
    for layer in layers(model):
        if groups is not None and "Group" in type(getattr(layer.estimator, "cv", None)).__name__:
            keywords[f"{layer.fit_prefix}groups"] = groups
    with config_context(enable_metadata_routing=False if keywords else None):
        model.fit(X, y, **keywords)
    return model


def numbers_its_classes(model: Any) -> bool:
    """XGBoost refuses labels other than 0, 1, 2 ... without a gap."""
    return type(layers(model)[-1].estimator).__module__.startswith("xgboost.")


def _positions(classes: np.ndarray, labels: Any) -> np.ndarray:
    labels, order = np.asarray(labels).reshape(-1), np.argsort(classes)
    positions = order[np.searchsorted(classes, labels, sorter=order).clip(max=len(classes) - 1)]
    if len(strays := labels[classes[positions] != labels]):
        raise ValueError(
            f"it predicts {strays[0]}, which is not a class of the target; if it is a regression "
            'model, give task="regression"'
        )
    return positions


def predict(estimator: Any, X: Any, classes: np.ndarray | None, n_fitted: int) -> np.ndarray:
    """Numbers (m,), or a probability for each of `classes`.

    A class that was not among the `n_fitted` training rows gets a small share.
    """
    X = _with_short_indices(X)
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
    # Without probabilities the error rate reads only the largest entry. Decision scores fill in
    # the others, which rank the rows for the AUC and let fits be averaged.
    guesses = _positions(classes, estimator.predict(X))
    shares = np.eye(len(classes))[guesses]
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), dtype=float)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        if scores.shape == shares.shape:
            agrees = scores.argmax(axis=1) == guesses
            shares[agrees] = softmax(scores[agrees], axis=1)
    return shares


def ran_out_of_steps(estimator: Any) -> bool:
    """Whether an iterative fit stopped at `max_iter` rather than at its tolerance."""
    last = innermost(estimator)
    if hasattr(last, "calibrated_classifiers_"):
        return any(ran_out_of_steps(each.estimator) for each in last.calibrated_classifiers_)
    if len(layers(last)) > 1:  # A wrapper, with one fit inside it or one for each class.
        inside = getattr(last, "estimators_", [getattr(last, "estimator_", None)])
        return any(map(ran_out_of_steps, inside))
    if hasattr(last, "converged_"):
        return not last.converged_
    most, taken = getattr(last, "max_iter", None), getattr(last, "n_iter_", None)
    # For boosting, max_iter is the number of trees.
    if not isinstance(most, int) or most < 1 or taken is None or hasattr(last, "max_bins"):
        return False
    return bool(np.max(taken, initial=0) >= most)


def innermost(fitted: Any) -> Any:
    """The fitted model inside pipelines, searches and target transformers."""
    if isinstance(fitted, Pipeline):
        return innermost(fitted[-1])
    if isinstance(fitted, Adapter):
        return fitted.estimator_
    for name in ("best_estimator_", "regressor_"):
        if hasattr(fitted, name):
            return innermost(getattr(fitted, name))
    return fitted
