"""Find an order in time where there is no date: a counter, elapsed time, or runs of like rows.

The measure is the variogram: the mean squared difference between rows so many steps apart. A
table that is merely sorted, by its target or by a column, is told from a series by its steps.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from justright.table.encoding.identifiers import name_words
from justright.validation.leakage.association import is_sorted, ranks, within_groups
from justright.validation.leakage.sample import Leak, Sample
from justright.validation.leakage.time_order import LEAST_DRIFT, drifts_in_order, stretches

_CLOCK = re.compile(
    r"(t|time ?step|time|timestamp|step|tick|frame|cycle|epoch|period|day|week|month)"
    r"( (s|ms|min|h|id|no|nr|num|number|index|idx))?|(.* )?(elapsed|seconds?|secs?)( .*)?"
)
FEWEST_ROWS, FEWEST_RUNS = 80, 10
LEAST_COUNTER_DRIFT = 0.3  # most real tables drift a little along their row numbers
# Neighbouring rows are alike if they differ by this share of what rows further apart do. Of 60
# real tables, those that are listed by place or by batch reach 0.4 and 0.75.
ALIKE_TARGETS, ALIKE_FEATURES = 0.35, 0.7


@dataclass(frozen=True)
class Order:
    column: str | None  # that gives the order; None for the position of the rows


def find_order(sample: Sample) -> Order | None:
    if len(sample.y) < FEWEST_ROWS:
        return None
    keys = [name for name, values in sample.numbers.items() if is_sorted(values)]
    for name, times in sample.numbers.items():
        is_counter, is_named = _is_counter(times), bool(_CLOCK.fullmatch(name_words(name)))
        is_fine = sample.codes[name].max() >= len(times) / 2
        if not (is_named or is_counter or (name in keys and is_fine)):
            continue
        ordered = sample.take(np.argsort(times, kind="stable")[stretches(len(times))])
        is_clock = is_named or (is_counter and name in sample.inputs and not sample.n_classes)
        if is_clock and _drifts_beside_others(sample, name, is_named):
            return Order(name)
        if (is_named or name in sample.inputs) and _is_random_walk(ordered):
            return Order(name)
        if is_counter and _has_runs_of_like_rows(ordered):
            return Order(name)
    return Order(None) if _has_runs_of_like_rows(sample.take(stretches(len(sample.y)))) else None


def find_sorted_counter(sample: Sample) -> Leak | None:
    """A running number that tells the target only because the rows were numbered class by class."""
    found = [
        name
        for name, values in sample.numbers.items()
        if name in sample.inputs and _is_counter(values) and _sorts_target(sample, values)
    ]
    sentence = "{columns} number{s} the rows in the order of the target."
    return (
        Leak(sentence, found, is_row_number=True) if 0 < len(found) < len(sample.inputs) else None
    )


def _sorts_target(sample: Sample, counter: np.ndarray) -> bool:
    y = sample.y[np.argsort(counter)]
    if not sample.n_classes:
        # Sorted random values rise in uneven steps, unlike a formula of the counter.
        return is_sorted(y) and np.abs(np.diff(y, 2)).sum() > 0.5 * np.ptp(y)
    by_chance = len(y) * (1 - np.square(np.bincount(y) / len(y)).sum())
    return by_chance >= FEWEST_RUNS and _count_runs(y) < ALIKE_TARGETS * by_chance


def _is_counter(values: np.ndarray) -> bool:
    """Distinct whole numbers with few gaps."""
    if not 0 < np.ptp(values) < 1.5 * len(values) or (values % 1).any():
        return False
    return len(np.unique(values)) == len(values)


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
        and not (sample.n_classes and _count_runs(sample.y) < FEWEST_RUNS)
        and drifts_in_order(sample.numbers[clock], sample.y, sample.n_classes, least)
    )


def _count_runs(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(values)))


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
    if goes_one_way or _count_runs(y) < max(FEWEST_RUNS, 2 * sample.n_classes):
        return False  # sorted by the target
    if not are_alike(sample.signals, ALIKE_TARGETS):
        return False
    # A column whose values each fill one run is a sort key, and may be all that rows share.
    for name in sample.inputs:
        codes = sample.codes[name]
        is_key = is_sorted(codes) or _count_runs(codes) == codes.max() + 1 <= len(y) / 2
        if not is_key or _is_counter(sample.numbers.get(name, codes)):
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
