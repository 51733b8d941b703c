"""Slices: the parts of the table where the model is furthest above the floor.

The reference ensemble's loss stands for the floor of each row. Half of the rows find a slice, and
the other half must confirm it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from justright.analysis.errors.additive import as_targets
from justright.analysis.errors.conditions import FEWEST_IN_SLICE, Conditions, all_hold, search
from justright.analysis.errors.correction import comparable
from justright.analysis.errors.features import (
    Features,
    read_columns,
)
from justright.analysis.references import References
from justright.analysis.subsets import HALVES, Subsets
from justright.analysis.variance import LEAST_KEPT, spread
from justright.metrics.estimate import Estimate
from justright.metrics.losses import RowLoss
from justright.metrics.registry import METRICS
from justright.plain_data import unlisted
from justright.table.preparation import Preparation
from justright.table.sampling import thinned
from justright.validation.cv_result import Predictions
from justright.validation.incumbent import Incumbent
from justright.validation.scorer import Scorer

MOST_SLICES, SEARCHED_ROWS = 3, 2500
# On the confirming rows, a slice has at least this share of the whole loss to gain. For each row
# that is this many times what the rest has, and ahead of it by this many standard errors.
LEAST_SLICE_GAIN, CONCENTRATION, CONFIRMING_ERRORS = 0.03, 1.5, 2.5
MOST_CLASSES_SEARCHED = 5
# At least this share of a slice's rows are in no earlier one, so that gains nearly add up.
NEW_ROWS = 0.9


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
    conditions: Conditions = unlisted()
    preparation: Preparation = unlisted()

    def mask(self, X: Any) -> np.ndarray:
        """True for each row of X that is in the slice. X has the diagnosed table's columns."""
        names = [each.column for each in self.conditions]
        return all_hold(self.conditions, read_columns(self.preparation, X, names))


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
    slices = [
        Slice(
            description=" and ".join(map(str, conditions)),
            rows=round(n_rows * all_hold(conditions, features.columns).mean()),
            metric=rows.scorer.metric.name,
            loss=rows.mean(rows.losses, inside),
            floor=rows.mean(rows.losses - rows.excess, inside),
            gain=rows.gain(inside),
            needs=None if base.candidate.is_frozen else rows.needs(inside, subsets),
            conditions=conditions,
            preparation=features.preparation,
        )
        for conditions, inside in islice(_confirmed(rows, features), MOST_SLICES)
    ]
    return sorted(slices, key=lambda each: -each.gain.value)


def _confirmed(rows: "_Rows", features: Features) -> Iterator[tuple[Conditions, np.ndarray]]:
    """Each slice is sought among the rows that no earlier one has."""
    columns, left = features.at(rows.ids), np.ones(len(rows.rows), dtype=bool)
    while True:
        searched = thinned(np.flatnonzero(left & ~rows.confirms), SEARCHED_ROWS)
        for conditions in search(features.at(rows.ids[searched]), rows.signals(searched)):
            inside = all_hold(conditions, columns)
            is_new = left[inside].mean() >= NEW_ROWS
            if is_new and rows.confirm(left & inside, left & ~inside):
                yield conditions, inside
                left &= ~inside
                break
        else:
            return


@dataclass(frozen=True, eq=False)
class _Rows:
    """Those that both the model and the references have predicted. Masks are over them."""

    scorer: Scorer
    rows: np.ndarray
    losses: np.ndarray
    excess: np.ndarray  # over the references' losses
    own: np.ndarray  # (m, k) predictions
    theirs: np.ndarray
    confirms: np.ndarray

    @classmethod
    def of(cls, base: Incumbent, best: Predictions) -> "_Rows":
        scorer = base.scorer
        rows = scorer.rows_predicted(base.result.predictions, best)
        own, theirs = (comparable(scorer, each, rows) for each in (base.result.predictions, best))
        if not isinstance(scorer.metric, RowLoss):
            scorer = replace(scorer, metric=METRICS["brier" if scorer.data.n_classes else "mse"])
        losses = scorer.losses(rows, own)
        order = np.random.default_rng(scorer.splits.seed).permutation(scorer.splits.n_units)
        return cls(
            scorer,
            rows,
            losses,
            excess=losses - scorer.losses(rows, theirs),
            own=own.reshape(len(rows), -1),
            theirs=theirs.reshape(len(rows), -1),
            confirms=order[scorer.splits.unit[rows]] % 2 == 1,
        )

    @property
    def ids(self) -> np.ndarray:
        return self.scorer.data.row_ids(self.rows)

    def signals(self, at: np.ndarray) -> Iterator[np.ndarray]:
        """The residuals along each direction in which a slice's predictions may need to move.

        Noise cancels in them, and they mark a slice's edges more sharply than the references do.
        """
        data, own = self.scorer.data, self.own[at]
        residuals = as_targets(data.y[self.rows[at]], data.n_classes) - own
        for direction in (self.theirs[at] - own, own.mean(axis=0) - own):
            yield np.sum(residuals * normalize(direction), axis=1)
        commonest = np.argsort(-own.mean(axis=0))[:MOST_CLASSES_SEARCHED]
        yield from residuals.T[commonest] if data.n_classes else (residuals[:, 0], -residuals[:, 0])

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
