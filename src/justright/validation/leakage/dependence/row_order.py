"""Find an order in time where there is no date: a counter, elapsed time, or runs of like rows.

The measure is the variogram: the mean squared difference between rows so many steps apart. A
table that is merely sorted, by its target or by a column, is told from a series by its steps.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from justright.table.encoding.identifiers import name_words
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import type_column
from justright.table.rows import column_at
from justright.validation.leakage.association import (
    FEWEST_RUNS,
    count_runs,
    is_counter,
    is_sorted,
    ranks,
    within_groups,
)
from justright.validation.leakage.dependence.context import Dependence, SplitContext
from justright.validation.leakage.dependence.duplicates import check_duplicates
from justright.validation.leakage.dependence.time_order import (
    LEAST_DRIFT,
    LOOKING_FORWARD,
    drift_along,
    drifts_in_order,
    stretches,
)
from justright.validation.leakage.sample import Sample

_CLOCK = re.compile(
    r"(ts?|(unix )?time ?(step|stamp)?|step|tick|frame|cycle|epoch|period|day|week|month)"
    r"( (s|ms|min|h|id|no|nr|num|number|index|idx))?|(.* )?(elapsed|seconds?|secs?)( .*)?"
)
FEWEST_ROWS = 80
LEAST_COUNTER_DRIFT = 0.3  # most real tables drift a little along their row numbers
# Neighbouring rows are alike if they differ by this share of what rows further apart do. Of 60
# real tables, those that are listed by place or by batch reach 0.4 and 0.75.
ALIKE_TARGETS, ALIKE_FEATURES = 0.35, 0.7


@dataclass(frozen=True)
class Order:
    column: str | None  # that gives the order; None for the position of the rows


def check_order(context: SplitContext) -> Dependence | None:
    data, sample = context.data, context.sample.reading(context.inputs)
    if (order := find_order(sample)) is None:
        return None
    # Rows that are alike only because each was repeated need groups, and no order.
    if (repeats := check_duplicates(context)) and repeats.groups is not None:
        firsts = np.unique(repeats.groups[data.memory.rows], return_index=True)[1]
        if find_order(sample.take(np.sort(firsts))) is None:
            return None
    if order.column is not None:
        return drift_along(context.table, order.column, _read_numbers)
    positions = np.arange(len(data.y), dtype=float)
    return Dependence(f"Neighbouring rows are alike, {LOOKING_FORWARD}", times=positions)


def _read_numbers(part: Any, name: str) -> np.ndarray:
    return type_column(name, column_at(part, 0), ColumnNotes())[0].floats()


def find_order(sample: Sample) -> Order | None:
    if len(sample.y) < FEWEST_ROWS:
        return None
    keys = [name for name, values in sample.numbers.items() if is_sorted(values)]
    for name, times in sample.numbers.items():
        counts_up, is_named = is_counter(times), bool(_CLOCK.fullmatch(name_words(name)))
        is_fine = sample.codes[name].max() >= len(times) / 2
        if not (is_named or counts_up or (is_fine and (name in keys or _is_regular(times)))):
            continue
        ordered = sample.take(np.argsort(times, kind="stable")[stretches(len(times))])
        is_clock = is_named or (counts_up and name in sample.inputs and not sample.n_classes)
        if is_clock and _drifts_beside_others(sample, name, is_named):
            return Order(name)
        if (is_named or name in sample.inputs) and _is_random_walk(ordered):
            return Order(name)
        if counts_up and _has_runs_of_like_rows(ordered):
            return Order(name)
    return Order(None) if _has_runs_of_like_rows(sample.take(stretches(len(sample.y)))) else None


def _is_regular(times: np.ndarray) -> bool:
    """Whether most values are one step apart, as the times of a logger's readings are."""
    steps = np.diff(np.sort(times))
    return bool(steps.min() > 0 and np.median(steps) < 1.001 * steps.min())


def _fluctuates(values: np.ndarray) -> bool:
    """Whether values often go both up and down, unlike a sort key or an experiment's setting."""
    steps = np.diff(values)
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) > 0.15)


def _drifts_beside_others(sample: Sample, clock: str, is_named: bool) -> bool:
    """A table of a clock alone, or of its powers, is a curve to be fitted and not a record."""
    has_others = any(_fluctuates(sample.codes[name]) for name in sample.inputs if name != clock)
    least = LEAST_DRIFT if is_named else LEAST_COUNTER_DRIFT
    return (
        has_others
        and (is_named or _fluctuates(sample.y))
        and not (sample.n_classes and count_runs(sample.y) < FEWEST_RUNS)
        and drifts_in_order(sample.numbers[clock], sample.y, sample.n_classes, least)
    )


def _is_random_walk(sample: Sample) -> bool:
    """Whether the target's second differences grow as √lag.

    Those of a smooth curve grow as lag², and those of noise not at all.
    """
    if sample.n_classes or not _fluctuates(sample.y):
        return False
    y = sample.y
    sizes = [np.abs(y[2 * h :] - 2 * y[h:-h] + y[: -2 * h]).mean() for h in (1, 4, 16)]
    return all(1.25 * near < far < 3 * near for near, far in pairwise(sizes))


def _has_runs_of_like_rows(sample: Sample) -> bool:
    """Whether neighbouring rows are alike in the target, and also in a column that shows it."""
    y, lag = sample.y, int(np.clip(len(sample.y) // 25, 8, 50))

    def are_alike(signals: np.ndarray, share: float) -> bool:
        near, *far = (np.square(signals[:, h:] - signals[:, :-h]).mean() for h in (1, lag, 2 * lag))
        # Among independent rows their ratio has a standard error near 1.4 / √n.
        return bool(near < min(share, 1 - 5 / np.sqrt(len(y))) * min(far))

    steps = np.sign(np.diff(y))
    goes_one_way = abs(steps.sum()) > 0.6 * np.count_nonzero(steps)
    if goes_one_way or count_runs(y) < max(FEWEST_RUNS, 2 * sample.n_classes):
        return False  # sorted by the target
    if not are_alike(sample.signals, ALIKE_TARGETS):
        return False
    # A column whose values each fill one run is a sort key, and may be all that rows share.
    for name in sample.inputs:
        codes = sample.codes[name]
        is_key = is_sorted(codes) or count_runs(codes) == codes.max() + 1 <= len(y) / 2
        if not is_key or is_counter(sample.numbers.get(name, codes)):
            continue
        if not are_alike(within_groups(sample.signals, codes), ALIKE_TARGETS):
            return False
    # What a column shares with the target is honest signal, so only the rest of it counts.
    bands = y if sample.n_classes else (16 * ranks(y) / len(y)).astype(int)
    return any(
        are_alike(within_groups(ranks(values)[None], bands), ALIKE_FEATURES)
        for name, values in sample.numbers.items()
        if name in sample.inputs and _fluctuates(values)
    )
