"""From the model that the user gives, or names, to a `Candidate`."""

from typing import Any

import numpy as np

from justright.errors import InputError
from justright.models.adapter import is_pairwise, unfitted
from justright.models.constraints import columns_named, names_columns
from justright.models.fitting import is_built_in, unwrapped
from justright.models.introspection import (
    column_reader,
    columns_read,
    preparing_step,
    transformers,
)
from justright.models.presets import named_model
from justright.table.names import find_columns, listing
from justright.table.transformer import KeepColumns, column_choices, offered_columns
from justright.validation.candidate import Candidate, changed_columns
from justright.validation.dataset import Dataset
from justright.validation.evaluator import Evaluator
from justright.validation.frozen import stand_in


def make_candidate(evaluator: Evaluator, model: Any) -> Candidate:
    data = evaluator.data
    if data.predictions is not None:
        return Candidate(stand_in(data.predictions), data.columns)
    if isinstance(model, str):
        counts = np.bincount(data.y[data.used]) if data.n_classes else None
        named = named_model(model, counts, evaluator.splits.plan[0].sizes.min(), data.is_sparse)
        return evaluator.prepared(data.columns).candidate(named)
    # The caller may change the model later.
    model = unfitted(model)
    bare, own_columns = unwrapped(model)
    if is_built_in(bare) or own_columns is not None:
        columns = changed_columns(data.columns, **own_columns or {})
        return evaluator.prepared(columns).candidate(bare)
    if is_pairwise(model) and data.X.shape[0] != data.X.shape[1]:
        raise InputError(
            "A precomputed kernel or distance needs a column for each row, but X has "
            f"{data.X.shape[0]:,} rows and {data.X.shape[1]:,} columns."
        )
    return _on_its_columns(data, model)


def _with_its_choices(data: Dataset, model: Any) -> dict[str, Any]:
    """The column choices, so that other models read the table as this one does."""
    if step := preparing_step(model):
        offered = offered_columns(data.memory.table, data.columns)
        choices = column_choices(step.estimator.get_params())
        named = {key: find_columns(offered, chosen) for key, chosen in choices.items()}
        return changed_columns(data.columns, **named)
    if transformers(model) or data.is_sparse or not names_columns(model):
        return data.columns
    own = columns_named(model, offered_columns(data.memory.table, data.columns), "columns")
    return changed_columns(data.columns, categorical=[*data.columns.get("categorical", ()), *own])


def _on_its_columns(data: Dataset, model: Any) -> Candidate:
    """The user's model, behind a step that hides the columns that it must not read, if need be."""
    kept, dropped = data.columns.get("features"), data.columns.get("ignore")
    front = KeepColumns(kept, dropped) if kept or dropped else None
    as_given = Candidate(model, _with_its_choices(data, model), front)
    reader = column_reader(model)
    if reader is None:
        return as_given
    offered = offered_columns(data.memory.table, data.columns)
    try:
        read = columns_read(reader.estimator, data.memory.table, offered)
    except (ValueError, IndexError):  # The model's own fit will say what is wrong.
        return as_given
    if hidden := [name for name in read if name not in offered]:
        raise InputError(
            f"The model reads {listing(hidden, 4)}, which is left out of the features. If it is "
            "meant to, do not ignore that column, and give groups, split or weights as values."
        )
    # A transformer that names its columns hides the rest itself, and its positions must not move.
    selects = any(callable(chosen) for *_, chosen in reader.estimator.transformers)
    # The references may read only what the model does, or they would set an unfair floor.
    columns = changed_columns(data.columns, features=read) if read else data.columns
    return Candidate(model, columns, front if selects else None)
