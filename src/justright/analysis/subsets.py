"""The model fitted on parts of each fold's training rows, which give its curve and its variance."""

from dataclasses import dataclass

import numpy as np

from justright.models.polynomial.solvers.path import FOR_CURVES
from justright.remedies.halving import SCORED_TRAINING_ROWS
from justright.validation.cv_result import CVResult, pooled
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.splitting.fold_assignment import SLICES
from justright.validation.splitting.folds import WHOLE, Span, only_folds
from justright.validation.splitting.splits import Splits

# In sixteenths of a fold's training rows.
CURVE_SPANS: list[Span] = [(0, end) for end in (1, 2, 4, 8, 12, SLICES)]
HALVES: list[Span] = [(0, 8), (8, 16)]
# Costly fits are made on only as many folds as hold this many validation rows.
ROWS_FOR_CURVE, ROWS_FOR_VARIANCE = 3000, 1200
SLOW_FOLDS = 2  # at most, for a slow model
# Up to this many rows, one shuffle shows the variance too roughly, so a cheap model gets more.
REPEATED_ROWS, REPEATS = 1500, 3


@dataclass(frozen=True)
class Subsets:
    shuffles: list[dict[Span, CVResult]]  # for each shuffle of the folds

    def on(self, span: Span) -> CVResult:
        return pooled([results[span] for results in self.shuffles])

    @property
    def growing(self) -> list[CVResult]:
        """A result for each size. That for half the rows pools both halves."""
        sizes = [HALVES if span in HALVES else [span] for span in CURVE_SPANS]
        return [pooled([*map(self.on, spans)]) for spans in sizes if spans[0] in self.shuffles[0]]


def evaluate_subsets(evaluator: Evaluator, base: Incumbent) -> Subsets:
    """No time budget cuts this short, so that none can change how the variance is measured."""
    splits = evaluator.splits
    is_repeated = base.is_cheap and base.result.is_usable and splits.n_rows <= REPEATED_ROWS
    n_shuffles = REPEATS if is_repeated else 1
    shuffles = [splits, *map(splits.again, range(1, n_shuffles))]
    return Subsets([_on_spans(evaluator, base, each) for each in shuffles])


def _on_spans(evaluator: Evaluator, base: Incumbent, splits: Splits) -> dict[Span, CVResult]:
    is_first, is_polynomial = splits is evaluator.splits, base.candidate.is_polynomial
    smallest = 0 if base.is_cheap or is_polynomial else 1
    spans = [*CURVE_SPANS[smallest:-1], HALVES[1], *([] if is_first else [WHOLE])]
    plan = splits.within(spans)
    if is_first:
        plan = only_folds(plan, base.result.folds)
    # Ridge regression gets every subset of every fold from one pass over the rows.
    if not base.is_cheap and not (is_polynomial and evaluator.data.task == "regression"):
        folds = base.result.folds
        for_curve, for_variance = (
            folds[-len(splits.last_folds(rows)) :] for rows in (ROWS_FOR_CURVE, ROWS_FOR_VARIANCE)
        )
        if evaluator.budget.is_slow:
            for_curve, for_variance = for_curve[-SLOW_FOLDS:], for_variance[-SLOW_FOLDS:]
        partner = spans.index(HALVES[1])
        plan = [
            each.only((each.slot != partner) | np.isin(each.fold, for_variance)) for each in plan
        ]
        plan = only_folds(plan, for_curve)
    # The variance is read off the predictions of these, and of the others only the loss is used.
    predicted = [at for at, span in enumerate(spans) if span in (*HALVES, WHOLE)]
    (results,) = evaluator.evaluate_subsets(
        [base.candidate],
        plan,
        len(spans),
        n_scored=SCORED_TRAINING_ROWS,
        options=FOR_CURVES,
        predicted_slots=predicted,
        rough_slots=set(range(len(spans))) - set(predicted),
    )
    return {WHOLE: base.result, **dict(zip(spans, results, strict=True))}
