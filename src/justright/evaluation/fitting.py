"""Fit any scikit-learn-compatible estimator on some rows, and predict others."""

import inspect
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from justright.evaluation.adapter import Adapter
from justright.evaluation.layers import layers
from justright.linear.estimators import PolynomialClassifier, PolynomialModel, PolynomialRegressor
from justright.linear.objective import UNSEEN_CLASS_ROWS
from justright.table.transformer import PrepareColumns


def unwrapped(model: Any) -> tuple[Any, dict[str, Any] | None]:
    """A model that we made, such as `Selection.model`, as its last step and its column choices."""
    is_pair = isinstance(model, Pipeline) and len(model) == 2
    if is_pair and isinstance(model[0], PrepareColumns) and isinstance(model[1], PolynomialModel):
        return model[1], {name: value for name, value in model[0].get_params().items() if value}
    return model, None


def is_built_in(model: Any) -> bool:
    """Whether the path solvers can stand in for its `fit`, which a subclass may have changed."""
    return type(model) in (PolynomialRegressor, PolynomialClassifier) and model.solver == "auto"


def fresh(estimator: Any, seed: int, one_thread: bool = False) -> Any:
    """An unfitted copy that gives the same fit each time and, if asked, starts no threads."""
    copy = clone(estimator)
    changes: dict[str, Any] = {}
    for name, value in copy.get_params().items():
        last = name.rpartition("__")[2]
        if last == "random_state" and value is None:
            changes[name] = seed
        elif last == "n_jobs" and one_thread and (value is not None or _boosts(copy, name)):
            changes[name] = 1
    return copy.set_params(**changes) if changes else copy


def _boosts(estimator: Any, parameter: str) -> bool:
    """LightGBM and XGBoost take n_jobs=None to mean all cores; scikit-learn takes it for one."""
    path = parameter.rpartition("__")[0]
    owner = estimator.get_params()[path] if path else estimator
    return not type(owner).__module__.startswith("sklearn.")


def weight_argument(model: Any) -> str | None:
    """The keyword by which `fit` takes sample weights, or None if it takes none."""
    for layer in layers(model):
        parameters = inspect.signature(layer.estimator.fit).parameters
        passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        # Voting and stacking hand the same keyword to each of their members.
        members = [each for _, each in getattr(layer.estimator, "estimators", ()) if each != "drop"]
        members_take = members and all(weight_argument(m) == "sample_weight" for m in members)
        if "sample_weight" in parameters or (passes_on and members_take):
            return f"{layer.fit_prefix}sample_weight"
        if not passes_on:
            break
    return None


def fit(
    model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> Any:
    arguments = {}
    if weight is not None and (keyword := weight_argument(model)):
        arguments[keyword] = weight
    for layer in layers(model):
        if groups is not None and "Group" in type(getattr(layer.estimator, "cv", None)).__name__:
            arguments[f"{layer.fit_prefix}groups"] = groups
    model.fit(X, y, **arguments)
    return model


def numbers_its_classes(model: Any) -> bool:
    """XGBoost refuses labels other than 0, 1, 2 ... without a gap."""
    return type(layers(model)[-1].estimator).__module__.startswith("xgboost.")


def _positions(classes: np.ndarray, labels: Any) -> np.ndarray:
    order = np.argsort(classes)
    return order[np.searchsorted(classes, np.asarray(labels).reshape(-1), sorter=order)]


def predict(estimator: Any, X: Any, classes: np.ndarray | None, n_fitted: int) -> np.ndarray:
    """Numbers (m,), or a probability for each of `classes`, also those that the fit never saw."""
    if classes is None:
        return np.asarray(estimator.predict(X), dtype=float).reshape(-1)
    if hasattr(estimator, "predict_proba"):
        found = np.asarray(estimator.predict_proba(X), dtype=float)
        seen = _positions(classes, getattr(estimator, "classes_", classes))
        if len(seen) == len(classes):
            return found[:, np.argsort(seen)]
        shares = np.full((len(found), len(classes)), UNSEEN_CLASS_ROWS / n_fitted)
        shares[:, seen] = found[:, : len(seen)]
        return shares / shares.sum(axis=1, keepdims=True)
    # Without probabilities only the largest entry is scored. The others let fits be averaged.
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
    if hasattr(last, "converged_"):
        return not last.converged_
    most, taken = getattr(last, "max_iter", None), getattr(last, "n_iter_", None)
    # For boosting, max_iter is the number of trees.
    if not isinstance(most, int) or most < 1 or taken is None or hasattr(last, "max_bins"):
        return False
    return bool(np.max(taken) >= most)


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
