"""Notice rows that a plain shuffle would leak between, and split them honestly."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import Column
from justright.table.encoding.identifiers import holds_sentences
from justright.table.keys import date_columns
from justright.table.preparation import Preparation
from justright.table.rows import column_at, column_names, is_numeric_array, is_sparse, take_columns
from justright.table.sampling import SAMPLE_ROWS, thinned_in_runs
from justright.table.stream import Stream
from justright.table.transformer import offered_columns
from justright.validation.dataset import Dataset
from justright.validation.leakage.duplicates import find_copies, groups_of_equal
from justright.validation.leakage.exact_duplicates import FINE_LEVELS, LEAST_SHARE, row_hashes
from justright.validation.leakage.time_order import drifts

# Past this, copies are looked for in a sample, and only exact ones are then kept together.
MOST_COMPARED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that a plain shuffle would leak between, and the groups or times that prevent it."""

    reason: str  # a sentence for the notes
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def applied_to(self, data: Dataset) -> Dataset:
        return replace(data, groups=self.groups, times=self.times)


@dataclass(frozen=True)
class CheckSettings:
    n_folds: int
    seed: int
    has_own_model: bool  # which may memorize rows, and may read text


def check_series(data: Dataset, settings: CheckSettings) -> Dependence | None:
    for name, times in date_columns(data.memory.table).items():
        if name != data.target_column and drifts(times, data.y[data.memory.rows], data.n_classes):
            reason = (
                f'The target drifts along "{name}", so folds look forward in time and the latest '
                "rows are the test rows; detect_series=False (--no-detect-series) shuffles them."
            )
            return Dependence(reason, times=_all_times(data.X, name))
    return None


def check_duplicates(data: Dataset, settings: CheckSettings) -> Dependence | None:
    found = _copies(data, settings.seed, settings.has_own_model)
    if found is None or len(sizes := np.bincount(found)) < 2 * settings.n_folds:
        return None
    groups = np.zeros(len(data.y), dtype=found.dtype)
    groups[data.used] = found
    reason = (
        f"{sizes[sizes > 1].sum():,} rows are copies or near-copies of others, and stay in one "
        "fold with them; detect_copies=False (--no-detect-copies) parts them."
    )
    return Dependence(reason, groups=groups)


# In order, each with the option that turns it off. The first to find something decides.
CHECKS = [("detect_series", check_series), ("detect_copies", check_duplicates)]


def find_dependence(
    data: Dataset, options: Mapping[str, Any], settings: CheckSettings
) -> Dependence | None:
    found = (check(data, settings) for option, check in CHECKS if options.get(option, True))
    return next(filter(None, found), None)


def _all_times(table: Any, name: str) -> np.ndarray:
    dates = take_columns(table, [name])
    parts = (part.read() for part in dates.parts) if isinstance(dates, Stream) else [dates]
    times = np.concatenate(
        [date_columns(part).get(name, np.full(part.shape[0], np.nan)) for part in parts]
    )
    # A row without a date is taken to lie between its neighbours.
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < len(times):
        times = np.interp(np.arange(len(times)), known, times[known])
    return times


def _copies(data: Dataset, seed: int, own_model: bool) -> np.ndarray | None:
    """A group code for each used row, or None if they hold no copies."""
    table, used, memory, columns = data.X, data.used, data.memory, data.columns
    streamed = isinstance(table, Stream)
    is_huge = len(used) > MOST_COMPARED_ROWS and (streamed or not own_model)
    sample = memory.take(thinned_in_runs(memory.rows, SAMPLE_ROWS)) if is_huge else memory.table
    try:
        preparation = Preparation.learn(sample, **columns)
    except InputError:  # No column is usable as numbers.
        return _repeated_text(table, used, columns, []) if own_model else None
    if not is_huge:
        matrix = preparation.transform(table)
        groups = find_copies(matrix if used.all() else matrix[used], seed)
        if groups is None and own_model:
            return _repeated_text(table, used, columns, preparation.inputs)
        return groups
    if find_copies(preparation.transform(sample), seed) is None:
        return None
    parts = (part.read() for part in table.parts) if streamed else [table]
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
