"""Every check for columns and rows that were made from the target."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from justright.table.sampling import thinned_in_runs
from justright.validation.dataset import Dataset
from justright.validation.leakage.association import within_groups
from justright.validation.leakage.sample import Leak, Sample
from justright.validation.leakage.target.category_means import find_target_means
from justright.validation.leakage.target.interpolation import find_interpolated_rows
from justright.validation.leakage.target.missingness import find_telling_missingness
from justright.validation.leakage.target.proxies import find_target_proxies
from justright.validation.leakage.target.row_numbers import find_sorted_counter
from justright.validation.leakage.target.words import find_telling_words

Check = Callable[[Sample], Leak | None]
QUICK_ROWS = 1000

# In order. Each reads the columns that those before it have not found.
COLUMN_CHECKS: list[Check] = [
    find_sorted_counter,
    find_telling_missingness,
    find_target_proxies,
    find_target_means,
    find_telling_words,
]
ROW_CHECKS: list[Check] = [find_interpolated_rows]


def find_leaks(
    data: Dataset, sample: Sample, trusted: Collection[str], checks: Sequence[Check]
) -> list[Leak]:
    leaks, inputs = [], [name for name in sample.inputs if not _splits_rows(data, sample, name)]
    for check in checks:
        if leak := check(sample.reading(inputs)):
            doubted = [name for name in leak.columns if name not in trusted]
            leaks += [replace(leak, columns=doubted)] if doubted else []
            inputs = [name for name in inputs if name not in leak.columns or not leak.is_certain]
    return leaks


def find_copies(data: Dataset, read: tuple[str, ...], trusted: Collection[str]) -> list[Leak]:
    """Columns that restate the target, on few rows. All the checks cost as much as a selection."""
    few = data.take(thinned_in_runs(data.memory.rows, QUICK_ROWS))
    sample = Sample.of(few).reading(read)
    return find_leaks(few, sample, trusted, [find_target_proxies])


def _splits_rows(data: Dataset, sample: Sample, name: str) -> bool:
    """Whether the column is the time or the groups, so that new rows have new values of it."""
    column, rows = sample.columns[name], data.memory.rows
    if data.times is not None and column.kind != "label":
        return column.kind == "date" or np.array_equal(column.values, data.times[rows])
    if data.groups is None or column.kind != "label":
        return False
    return not within_groups(data.groups[None, rows], sample.codes[name]).any()
