"""Fit a booster that stops early, on validation rows that come out of its training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from justright.models.families.registry import library_of
from justright.models.introspection import final_step, is_sampler, transformers
from justright.table.rows import as_indexable, take_rows

# One row or group in this many decides when to stop, as in a fold of five.
STOPPING_ONE_IN = 5


def stops_early(model: Any) -> bool:
    """Whether the model, or the last step of a pipeline, needs validation rows to fit."""
    last = final_step(model)
    return library_of(last).stops_early(last)


def fit_steps(steps: Sequence[Any], X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """Fit a pipeline's steps in place, and give the rows that its last step would be fitted on."""
    for step in steps:
        if is_sampler(step):
            X, y = step.fit_resample(X, y)
        elif hasattr(step, "fit_transform"):
            # Not `transform`, which for a TargetEncoder would show each row its own target.
            X = step.fit_transform(X, y)
        elif hasattr(step, "fit"):
            X = step.fit(X, y).transform(X)
    return X, y


def _stopping_rows(y: np.ndarray, groups: np.ndarray | None, classifies: bool) -> np.ndarray:
    """A mask of whole groups, or else of rows that are spread evenly over the values of y."""
    rng = np.random.default_rng(0)
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    order = rng.permutation(units.max() + 1)
    if len(order) == 1:
        return _stopping_rows(y, None, classifies)
    if groups is None:
        order = order[np.argsort(y[order], kind="stable")]
    held = np.isin(units, order[min(2, len(order) - 1) :: STOPPING_ONE_IN])
    if classifies:  # Every class must be trained on.
        held &= ~np.isin(units, units[~np.isin(y, np.unique(y[~held]))])
    return held


def fit_stopping_early(
    model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> None:
    """The stopping rows are set aside first, so that no encoder or sampler learns from them."""
    X, steps, booster = as_indexable(X), transformers(model), final_step(model)
    is_held = _stopping_rows(y.ravel(), groups, is_classifier(booster))
    train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    X_train, y_train = fit_steps(steps, take_rows(X, train), y[train])
    X_held = take_rows(X, held)
    for step in steps:
        X_held = step.transform(X_held) if hasattr(step, "transform") else X_held
    weights = (None, None) if weight is None else (weight[train], weight[held])
    stopping = library_of(booster).stopping_arguments(X_held, y[held], weights[1])
    booster.fit(X_train, y_train, sample_weight=weights[0], **stopping)
