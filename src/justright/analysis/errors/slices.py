"""Slices: the parts of the table where the model is furthest above the floor.

The reference ensemble's loss stands for the floor of each row. Half of the rows find a slice, and
the other half must confirm it.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np

from justright.analysis.errors.features import (
    Columns,
    Features,
    common_levels,
    quantiles,
    read_columns,
)
from justright.analysis.references import References
from justright.analysis.subsets import HALVES, Subsets
from justright.analysis.variance import LEAST_KEPT, spread
from justright.metrics.estimate import Estimate
from justright.metrics.losses import RowLoss
from justright.metrics.registry import METRICS
from justright.plain_data import unlisted
from justright.table.column import DAY, Column, label_text, to_datetimes
from justright.table.preparation import Preparation
from justright.table.sampling import thinned
from justright.validation.cv_result import Predictions
from justright.validation.incumbent import Incumbent
from justright.validation.scorer import Scorer

MOST_SLICES = 3
THRESHOLDS, BEAM, SEARCHED_ROWS = 20, 12, 2500
# A slice holds at least this many of the rows that find it, and at most this share of them.
FEWEST_IN_SLICE, LARGEST_SLICE = 10, 0.5
# A second condition must make a slice stand out this much more.
SECOND_CONDITION = 1.1
# On the confirming rows, a slice has at least this share of the whole loss to gain. For each row
# that is this many times what the rest has, and ahead of it by this many standard errors.
LEAST_SLICE_GAIN, CONCENTRATION, CONFIRMING_ERRORS = 0.03, 2.0, 2.3
_OPERATORS = {"≤": operator.le, ">": operator.gt}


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


@dataclass(frozen=True)
class Slice:
    """A part of the table with clearly more to gain than the rest."""

    description: str
    rows: int  # how many of the table's rows are in it
    metric: str  # the diagnosis', or a squared error where that is no mean over rows
    loss: Estimate  # the model's, on those of them that were validated on
    floor: Estimate  # the reference models', on the same rows
    gain: Estimate  # the relative fall in the whole loss, if this part came down to its floor
    needs: str | None  # "more rows" or "a richer model"; None if the model cannot be refitted
    conditions: tuple[Condition, ...] = unlisted()
    preparation: Preparation = unlisted()

    def mask(self, X: Any) -> np.ndarray:
        """True for each row of X that is in the slice. X has the diagnosed table's columns."""
        names = [each.column for each in self.conditions]
        return _mask(self.conditions, read_columns(self.preparation, X, names))


def _mask(conditions: tuple[Condition, ...], columns: Columns) -> np.ndarray:
    return np.logical_and.reduce([each.holds(columns[each.column]) for each in conditions])


def find_slices(
    base: Incumbent,
    references: References | None,
    subsets: Subsets,
    features: Features,
    n_rows: int,
) -> list[Slice]:
    """Most to gain first. `n_rows` counts the whole table, of which `features` may be a sample."""
    if references is None or not features.columns or base.is_perfect:
        return []
    rows = _Rows.of(base, references.ensemble.result.predictions)
    slices, left = list[Slice](), np.ones(len(rows.rows), dtype=bool)
    while len(slices) < MOST_SLICES:
        searched = thinned(np.flatnonzero(left & ~rows.confirms), SEARCHED_ROWS)
        if not (
            conditions := _search(features.at(rows.ids[searched]), rows.disagreement[searched])
        ):
            break
        inside = _mask(conditions, features.at(rows.ids))
        if not rows.confirm(left & inside, left & ~inside):
            break
        found = Slice(
            description=" and ".join(map(str, conditions)),
            rows=round(n_rows * _mask(conditions, features.columns).mean()),
            metric=rows.scorer.metric.name,
            loss=rows.mean(rows.losses, inside),
            floor=rows.mean(rows.losses - rows.excess, inside),
            gain=rows.gain(inside),
            needs=None if base.candidate.is_frozen else rows.needs(inside, subsets),
            conditions=conditions,
            preparation=features.preparation,
        )
        slices.append(found)
        left &= ~inside
    return sorted(slices, key=lambda each: -each.gain.value)


@dataclass(frozen=True, eq=False)
class _Rows:
    """Those that both the model and the references have predicted. Masks are over them."""

    scorer: Scorer
    rows: np.ndarray
    losses: np.ndarray
    excess: np.ndarray  # over the references' losses
    # How far apart the two predict: that shows where there is most to gain, without y's noise.
    disagreement: np.ndarray
    confirms: np.ndarray

    @classmethod
    def of(cls, base: Incumbent, best: Predictions) -> "_Rows":
        scorer = base.scorer
        if not isinstance(scorer.metric, RowLoss):
            scorer = replace(scorer, metric=METRICS["brier" if scorer.data.n_classes else "mse"])
        rows = scorer.rows_predicted(base.result.predictions, best)
        own, theirs = (scorer.values(each, rows) for each in (base.result.predictions, best))
        losses, apart = scorer.losses(rows, own), np.abs(own - theirs)
        order = np.random.default_rng(scorer.splits.seed).permutation(scorer.splits.n_units)
        return cls(
            scorer,
            rows,
            losses,
            excess=losses - scorer.losses(rows, theirs),
            disagreement=apart if apart.ndim == 1 else apart.sum(axis=1),
            confirms=order[scorer.splits.unit[rows]] % 2 == 1,
        )

    @property
    def ids(self) -> np.ndarray:
        return self.scorer.data.row_ids(self.rows)

    def mean(self, values: np.ndarray, among: np.ndarray) -> Estimate:
        return self.scorer.by_unit(self.rows[among], values[among]).mean

    def gain(self, inside: np.ndarray) -> Estimate:
        loss = self.mean(self.losses, self.confirms).value
        return self.mean(self.excess * inside, self.confirms).times(1 / (loss or np.inf))

    def confirm(self, inside: np.ndarray, outside: np.ndarray) -> bool:
        here, rest = (self.mean(self.excess, self.confirms & side) for side in (inside, outside))
        return bool(
            np.count_nonzero(self.confirms & inside) >= FEWEST_IN_SLICE / 2
            and self.gain(inside).value >= LEAST_SLICE_GAIN
            and here.value >= CONCENTRATION * rest.value
            and here.value - max(rest.value, 0)
            > CONFIRMING_ERRORS * np.hypot(here.error, rest.error)
        )

    def needs(self, inside: np.ndarray, subsets: Subsets) -> str | None:
        """More rows, if the model's variance there explains most of the excess."""
        scorer, halves = self.scorer, [subsets.on(span).predictions for span in HALVES]
        rows = np.intersect1d(self.rows[inside], scorer.rows_predicted(*halves))
        if len(rows) == 0:
            return None
        on_half = spread(scorer, rows, *(scorer.values(each, rows) for each in halves)).mean()
        is_variance = LEAST_KEPT * on_half > self.excess[inside].mean() / 2
        return "more rows" if is_variance else "a richer model"


def _search(columns: Columns, values: np.ndarray) -> tuple[Condition, ...]:
    """The one or two conditions under which the values stand out most, by a beam search."""
    conditions = [each for name, column in columns.items() for each in _conditions(name, column)]
    if not conditions or len(values) < 2 * FEWEST_IN_SLICE:
        return ()
    holds = np.array([each.holds(columns[each.column]) for each in conditions], dtype=np.float32)
    centred = ((values - values.mean()) / (values.std() or 1.0)).astype(np.float32)

    def scores(within: np.ndarray) -> np.ndarray:
        """The square root of the between-groups sum of squares, for each further condition."""
        sums, counts = (within * centred) @ holds.T, within @ holds.T
        fits = (counts >= FEWEST_IN_SLICE) & (counts <= LARGEST_SLICE * len(values))
        return fits * sums / np.sqrt(np.maximum(counts * (1 - counts / len(values)), 1))

    singles = scores(np.ones_like(centred))
    # The best condition of each column and direction, even if it covers too many rows alone.
    counts = holds.sum(axis=1)
    promise = holds @ centred / np.sqrt(np.maximum(counts * (1 - counts / len(values)), 1))
    best = {(conditions[at].column, conditions[at].operator): at for at in np.argsort(promise)}
    beam = sorted(best.values(), key=lambda at: -promise[at])[:BEAM]
    seconds = scores(holds[beam]).argmax(axis=1)
    pairs = scores(holds[seconds])  # each first condition is chosen anew, given its second
    second, first = np.unravel_index(pairs.argmax(), pairs.shape)
    if pairs.max() > SECOND_CONDITION * max(singles.max(), 0):
        return tuple(conditions[at] for at in sorted([first, seconds[second]]))
    return (conditions[singles.argmax()],) if singles.max() > 0 else ()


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
