"""Take columns away from a user's model, and have it read the others as it did."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from justright.models.adapter import unfitted
from justright.models.introspection import first_step, is_positional, names_chosen, parts


def without_columns(
    model: Any, removed: Collection[str], names: list[str], offered: list[str]
) -> Any:
    """An unfitted copy. Of a table with these `names`, it gets those `offered` and not removed."""
    model = unfitted(model)
    before, after = offered, [name for name in offered if name not in removed]
    first = first_step(model)
    for part in parts(model):
        if not isinstance(part, ColumnTransformer):
            continue
        choices = [_other_names(chosen, removed) for *_, chosen in part.transformers]
        if first is not None and part is first.estimator:
            if part.remainder == "drop" and not any(map(callable, choices)):
                before = after = names  # It hides the rest itself, so it gets the whole table.
            choices = [_other_positions(chosen, removed, before, after) for chosen in choices]
        part.transformers = [
            (name, step, chosen)
            for (name, step, _), chosen in zip(part.transformers, choices, strict=True)
        ]
    return model


def _other_names(chosen: Any, removed: Collection[str]) -> Any:
    if callable(chosen) or is_positional(chosen):
        return chosen
    if isinstance(chosen, str):
        return [] if chosen in removed else chosen
    return [name for name in chosen if name not in removed]


def _other_positions(
    chosen: Any, removed: Collection[str], before: list[str], after: list[str]
) -> Any:
    if callable(chosen) or not is_positional(chosen):
        return chosen
    kept = [after.index(name) for name in names_chosen(chosen, before) if name not in removed]
    return kept[0] if kept and np.isscalar(chosen) else kept
