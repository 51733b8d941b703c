"""Conditions on the user's columns, and a beam search for those under which values stand out."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np

from justright.analysis.errors.features import Columns, common_levels, quantiles
from justright.table.column import DAY, Column, label_text, to_datetimes

THRESHOLDS, BEAM = 30, 12
# Conditions must hold for at least this many of the searched rows, and at most this share of them.
FEWEST_IN_SLICE, LARGEST_SLICE = 10, 0.5
# A second condition must make the values stand out this much more.
SECOND_CONDITION = 1.1
_OPERATORS: dict[str, Any] = {"≤": operator.le, ">": operator.gt}


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str  # "≤", ">", "is" or "is not"
    value: float | str | None  # a threshold, a label, or None for missing
    is_date: bool = False

    def __str__(self) -> str:
        value: Any = "missing" if self.value is None else self.value
        if isinstance(value, float):
            moment = to_datetimes(np.array([value]))[0] if self.is_date else None
            value = f"{value:.15g}" if moment is None else np.datetime_as_string(moment, "auto")
        return f"{self.column} {self.operator} {value}"

    def holds(self, column: Column) -> np.ndarray:
        if self.operator in _OPERATORS:
            return _OPERATORS[self.operator](column.values, self.value)
        if column.kind == "label":
            is_level = [label_text(level) == self.value for level in column.levels]
            found = column.spread(is_level, self.value is None, bool)
        else:
            found = np.isnan(column.values)
        return found if self.operator == "is" else ~found


Conditions = tuple[Condition, ...]


def all_hold(conditions: Conditions, columns: Columns) -> np.ndarray:
    return np.logical_and.reduce([each.holds(columns[each.column]) for each in conditions])


def search(columns: Columns, signals: Iterable[np.ndarray]) -> list[Conditions]:
    """For each signal, one or two conditions under which it is high. The clearest come first."""
    conditions = [each for name, column in columns.items() for each in _conditions(name, column)]
    holds = np.array([each.holds(columns[each.column]) for each in conditions], dtype=np.float32)
    if not conditions or holds.shape[1] < 2 * FEWEST_IN_SLICE:
        return []
    found = sorted((_best(conditions, holds, each) for each in signals), key=lambda one: -one[0])
    return list(dict.fromkeys(best for score, best in found if score > 0))


def _best(
    conditions: list[Condition], holds: np.ndarray, values: np.ndarray
) -> tuple[float, Conditions]:
    centred = ((values - values.mean()) / (values.std() or 1.0)).astype(np.float32)

    def scores(within: np.ndarray, largest: float = LARGEST_SLICE) -> np.ndarray:
        """The square root of the between-groups sum of squares, for each further condition."""
        sums, counts = (within * centred) @ holds.T, within @ holds.T
        fits = (counts >= FEWEST_IN_SLICE) & (counts <= largest * len(values))
        return fits * sums / np.sqrt(np.maximum(counts * (1 - counts / len(values)), 1))

    singles, promise = (scores(np.ones_like(centred), most) for most in (LARGEST_SLICE, 1))
    # The beam holds one threshold for each column and direction.
    best = {(conditions[at].column, conditions[at].operator): at for at in np.argsort(promise)}
    beam = sorted(best.values(), key=lambda at: -promise[at])[:BEAM]
    seconds = scores(holds[beam]).argmax(axis=1)
    pairs = scores(holds[seconds])  # each first condition is chosen anew, given its second
    second, first = np.unravel_index(pairs.argmax(), pairs.shape)
    if pairs.max() > SECOND_CONDITION * max(singles.max(), 0):
        return pairs.max(), tuple(conditions[at] for at in sorted([first, seconds[second]]))
    return singles.max(), (conditions[singles.argmax()],)


def _conditions(name: str, column: Column) -> Iterator[Condition]:
    labels: list[str | None]
    if column.kind == "label":
        codes = common_levels(column)
        labels = [label_text(column.levels[at]) if at >= 0 else None for at in codes]
    else:
        labels = [None] if np.isnan(column.values).any() else []
        is_date = column.kind == "date"
        for edge, above in pairwise(quantiles(column, THRESHOLDS)):
            threshold = _rounded(edge, (above - edge) / 2, DAY if is_date else 1)
            yield from (Condition(name, sign, threshold, is_date) for sign in _OPERATORS)
    yield from (Condition(name, "is", label) for label in labels)
    if len(labels) != 2:
        yield from (Condition(name, "is not", label) for label in labels)


def _rounded(value: float, room: float, unit: float) -> float:
    """Up to few digits of the unit, by less than `room`."""
    digits = max(-floor(log10(room / unit)), -12 if unit == 1 else 0)
    return float(round(ceil(round(value / unit * 10**digits, 6)) / 10**digits, digits) * unit)
