"""Notice rows that a plain shuffle would leak between, and split them honestly."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import Column, to_column
from justright.table.encoding.identifiers import holds_sentences
from justright.table.keys import date_columns
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import type_column
from justright.table.preparation import Preparation
from justright.table.rows import (
    column_at,
    column_names,
    column_values,
    is_numeric_array,
    is_sparse,
    take_columns,
)
from justright.table.sampling import SAMPLE_ROWS, thinned_in_runs
from justright.table.stream import Stream
from justright.table.transformer import offered_columns
from justright.validation.candidate import changed_columns
from justright.validation.dataset import Dataset
from justright.validation.leakage.duplicates import find_duplicates, groups_of_equal
from justright.validation.leakage.exact_duplicates import FINE_LEVELS, LEAST_SHARE, row_hashes
from justright.validation.leakage.row_order import find_order
from justright.validation.leakage.sample import Sample
from justright.validation.leakage.subjects import named_subjects, unnamed_subjects
from justright.validation.leakage.time_order import drifts

# Past this, duplicates are looked for in a sample, and only exact ones are then kept together.
MOST_COMPARED_ROWS = 200_000
_FORWARD = (
    "so folds look forward in time and the latest rows are the test rows; detect_series=False "
    "(--no-detect-series) shuffles them."
)


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that a plain shuffle would leak between, and the groups or times that prevent it."""

    reason: str  # a sentence for the notes
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    unread: str | None = None  # a column of names, which say nothing of a new subject

    def applied_to(self, data: Dataset) -> Dataset:
        columns = changed_columns(data.columns, ignore=[self.unread] if self.unread else [])
        return replace(data, groups=self.groups, times=self.times, columns=columns)


@dataclass(frozen=True)
class Context:
    """What a check is given."""

    data: Dataset
    sample: Sample
    trusted: list[str]
    n_folds: int
    seed: int
    has_own_model: bool  # which may memorize rows, and may read text
    prepares_columns: bool  # no model takes X as it is, so a column can be left out

    @cached_property
    def is_huge(self) -> bool:
        is_long = len(self.data.y) > MOST_COMPARED_ROWS
        return is_long and (self.data.is_streamed or not self.has_own_model)

    @cached_property
    def compared(self) -> Any:
        memory = self.data.memory
        return (
            memory.take(thinned_in_runs(memory.rows, SAMPLE_ROWS)) if self.is_huge else memory.table
        )

    @cached_property
    def preparation(self) -> Preparation | None:
        """None if no column is usable as numbers."""
        try:
            return Preparation.learn(self.compared, **self.data.columns)
        except InputError:
            return None

    @cached_property
    def inputs(self) -> list[str]:
        if self.prepares_columns and self.preparation is not None:
            return self.preparation.inputs
        return offered_columns(self.data.memory.table, self.data.columns)


def check_subjects(find: Callable[[Sample], list[str]], context: Context) -> Dependence | None:
    sample = context.sample
    found = [name for name in find(sample) if name not in context.trusted]
    # Of recordings within people, it is the people who must stay together.
    name = min(found, key=lambda name: sample.codes[name].max(), default=None)
    if name is None or sample.codes[name].max() < context.n_folds:
        return None
    column = to_column(column_values(context.data.X, name)).as_labels()
    # Rows of an unknown subject each stand alone.
    keys = np.where(column.values < 0, -1 - np.arange(len(column.values)), column.values)
    is_name = find is named_subjects or sample.columns[name].kind == "label"
    hides = is_name and context.prepares_columns and {name} < set(context.inputs)
    reason = (
        f'Rows that share a "{name}" belong together, and stay in one fold'
        f"{'; the model does not read that column' if hides else ''}. If new rows will have the "
        "same values of it, name it in trust (--trust)."
    )
    return Dependence(
        reason, np.unique(keys, return_inverse=True)[1], unread=name if hides else None
    )


def check_dates(context: Context) -> Dependence | None:
    data = context.data
    for name, times in date_columns(data.memory.table).items():
        if name != data.target_column and drifts(times, context.sample.y, data.n_classes):
            reason = f'The target drifts along "{name}", {_FORWARD}'
            return Dependence(reason, times=_all_times(data.X, name))
    return None


def check_order(context: Context) -> Dependence | None:
    data, sample = context.data, context.sample.reading(context.inputs)
    if (order := find_order(sample)) is None:
        return None
    # Rows that are alike only because each was repeated need groups, and no order.
    if (repeats := check_duplicates(context)) and repeats.groups is not None:
        firsts = np.unique(repeats.groups[data.memory.rows], return_index=True)[1]
        if find_order(sample.take(np.sort(firsts))) is None:
            return None
    if order.column is None:
        return Dependence(
            f"Neighbouring rows are alike, {_FORWARD}", times=np.arange(len(data.y)) * 1.0
        )
    reason = f'The target drifts along "{order.column}", {_FORWARD}'
    return Dependence(reason, times=_all_times(data.X, order.column, is_date=False))


def check_duplicates(context: Context) -> Dependence | None:
    found = _duplicates(context)
    if found is None or len(sizes := np.bincount(found)) < 2 * context.n_folds:
        return None
    groups = np.zeros(len(context.data.y), dtype=found.dtype)
    groups[context.data.used] = found
    reason = (
        f"{sizes[sizes > 1].sum():,} rows are duplicates or near-duplicates of others, and stay in "
        "one fold with them; detect_copies=False (--no-detect-copies) parts them."
    )
    return Dependence(reason, groups=groups)


# In order, each with the option that turns it off. The first to find something decides.
CHECKS: list[tuple[str, Callable[[Context], Dependence | None]]] = [
    ("detect_copies", partial(check_subjects, named_subjects)),
    ("detect_series", check_dates),
    ("detect_copies", partial(check_subjects, unnamed_subjects)),
    ("detect_series", check_order),
    ("detect_copies", check_duplicates),
]


def find_dependence(context: Context, options: Mapping[str, Any]) -> Dependence | None:
    found = (check(context) for option, check in CHECKS if options.get(option, True))
    return next(filter(None, found), None)


def _all_times(table: Any, name: str, is_date: bool = True) -> np.ndarray:
    def read(part: Any) -> np.ndarray:
        if is_date:
            return date_columns(part).get(name, np.full(part.shape[0], np.nan))
        return type_column(name, column_at(part, 0), ColumnNotes())[0].floats()

    dates = take_columns(table, [name])
    parts = (part.read() for part in dates.parts) if isinstance(dates, Stream) else [dates]
    times = np.concatenate([read(part) for part in parts])
    # A row without a date is taken to lie between its neighbours.
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < len(times):
        times = np.interp(np.arange(len(times)), known, times[known])
    return times


def _duplicates(context: Context) -> np.ndarray | None:
    """A group code for each used row, or None if they hold no duplicates."""
    data, preparation, own_model = context.data, context.preparation, context.has_own_model
    table, used = data.X, data.used
    if preparation is None:
        return _repeated_text(table, used, data.columns, []) if own_model else None
    if not context.is_huge:
        matrix = preparation.transform(table)
        groups = find_duplicates(matrix if used.all() else matrix[used], context.seed)
        if groups is None and own_model:
            return _repeated_text(table, used, data.columns, preparation.inputs)
        return groups
    if find_duplicates(preparation.transform(context.compared), context.seed) is None:
        return None
    parts = (part.read() for part in table.parts) if data.is_streamed else [table]
    hashes = np.concatenate([row_hashes(preparation.transform(part)) for part in parts])
    return groups_of_equal(hashes[used])


def _repeated_text(
    table: Any, used: np.ndarray, columns: dict[str, Any], prepared: Collection[str]
) -> np.ndarray | None:
    """Group the rows that are equal in every column, if some of these are free text."""
    if is_sparse(table) or is_numeric_array(table) or isinstance(table, Stream):
        return None
    offered, prepared = set(offered_columns(table, columns)), set(prepared)
    read = {
        name: column_at(table, at) for at, name in enumerate(column_names(table)) if name in offered
    }
    if not any(_is_text(column, name in prepared) for name, column in read.items()):
        return None
    cells = np.column_stack([column.values for column in read.values()])
    groups = groups_of_equal(row_hashes(cells[used]))
    return groups if groups is not None and groups.max() < (1 - LEAST_SHARE) * len(groups) else None


def _is_text(column: Column, is_prepared: bool) -> bool:
    """Text that repeats is prepared as a category, but still has many values and many words."""
    if column.kind != "label" or len(column.levels) < max(FINE_LEVELS, len(column.values) / 10):
        return False
    return not is_prepared or holds_sentences(column)
