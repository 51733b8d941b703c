"""Variance, measured as the spread between fits on different rows.

Fits A and B on disjoint halves of a fold's training rows are independent, so the variance on half
the rows is E(A − B)² / 2. The fit W on both halves shows how it falls. Where a model averages its
rows, as least squares does, W is the mean of A and B, and E(W − A)² is half that variance. Where a
prediction rests on a few rows however many there are, it is all of it. That ratio is taken as what
each doubling of the rows keeps of the variance's share of the loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.analysis.subsets import HALVES, Subsets
from justright.metrics.units import mean_and_error
from justright.models.families.registry import is_parametric
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import WHOLE

# What a doubling of the rows keeps of the share. Half is the law of least squares. The most is
# what forests, boosting and neighbours keep on the development tables of the benchmarks.
LEAST_KEPT, MOST_KEPT = 0.5, 0.97
# Under a ridge penalty the variance goes as rows / (rows + λ)², so it can even double.
MOST_KEPT_IF_PENALIZED = 2.0
# One pair of fits is itself a draw: its spread has about this relative error.
PAIR_ERROR = 0.4
# Where noise swamps a ranking, the correction for it is too unsure to go beyond this factor.
MOST_ATTENUATION = 3


@dataclass(frozen=True)
class Variance:
    """A model's variance, as a share of its loss."""

    share: float  # for a fit on `rows`
    rows: float
    kept: float  # of the share, by each doubling of the rows
    relative_error: float

    def share_at(self, rows: float) -> float:
        return min(self.share * self.kept ** float(np.log2(rows / self.rows)), 1.0)


def estimate_variance(subsets: Subsets, scorer: Scorer, is_cross_fitted: bool = False) -> Variance:
    """A model that `is_cross_fitted` shows no gap between its training and validation loss."""
    whole = subsets.on(WHOLE)
    fits = [[each[span].predictions for span in (*HALVES, WHOLE)] for each in subsets.shuffles]
    is_linear = is_parametric(whole.candidate.estimator)
    most_kept = MOST_KEPT_IF_PENALIZED if is_linear else MOST_KEPT
    measured = variance_between(scorer, fits, whole.n_train / 2, most_kept)
    # With few rows for each term, or a few outlying ones, a linear model's halves scatter wildly.
    by_gap = Variance(gap_share(whole), whole.n_train, LEAST_KEPT, PAIR_ERROR / 3)
    if measured is None:
        return by_gap
    is_lower = by_gap.share < measured.share_at(whole.n_train)
    return (
        by_gap if is_linear and whole.converged and is_lower and not is_cross_fitted else measured
    )


def variance_between(
    scorer: Scorer,
    fits: Sequence[Sequence[Predictions]],
    half_rows: float,
    most_kept: float = MOST_KEPT,
) -> Variance | None:
    """From the predictions of A, B and W, for each shuffle of the folds. None if there are none."""
    losses, apart, from_whole, n_pairs = [], [], [], 0.0
    for predictions in fits:
        if len(rows := scorer.rows_predicted(*predictions)) == 0:
            return None
        a, b, whole = (scorer.values(each, rows) for each in predictions)
        losses += [scorer.score(rows, a), scorer.score(rows, b)]
        apart.append(scorer.by_unit(rows, spread(scorer, rows, a, b)))
        from_whole += [scorer.by_unit(rows, spread(scorer, rows, whole, half)) for half in (a, b)]
        n_pairs += len(rows) / scorer.splits.n_learning * scorer.splits.n_folds
    loss, variance, distance = map(scorer.pooled, (losses, apart, from_whole))
    if not 0 < variance.mean.value < np.inf or not 0 < loss.mean.value < np.inf:
        return Variance(0.0, half_rows, LEAST_KEPT, 0.0)
    kept = float(np.clip(2 * distance.mean.value / variance.mean.value, LEAST_KEPT, most_kept))
    # By the delta method: rows that carry much of the variance carry much of the loss too.
    influence = variance.losses / variance.mean.value - loss.losses / loss.mean.value
    error = np.hypot(mean_and_error(influence, loss.weights)[1], PAIR_ERROR / np.sqrt(n_pairs))
    value = variance.mean.value
    if scorer.metric.is_ordinal:
        value = _disattenuated(value, scorer.constant.loss.value - loss.mean.value)
    return Variance(value / loss.mean.value, half_rows, kept, float(error))


def _disattenuated(spread: float, lead: float) -> float:
    """What an average of endless fits would gain, if one leads a constant by `lead`.

    A ranking's lead grows as a correlation does, so averaging two noisy fits shows less than half
    of that. By Spearman and Brown's formula, 1 / lead² is linear in 1 / (fits averaged).
    """
    inverse_square = 2 / (lead + spread / 2) ** 2 - 1 / lead**2 if lead > 0 else 0.0
    gain = inverse_square**-0.5 - lead if inverse_square > 0 else np.inf
    return float(min(gain, MOST_ATTENUATION * spread))


def spread(scorer: Scorer, rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first − second)² / 2 for squared error, and its like for any other loss.

    For squared error, Brier score and log loss it does not depend on y.
    """
    centre = scorer.metric.centre(first, second)
    return (
        scorer.losses(rows, first) + scorer.losses(rows, second) - 2 * scorer.losses(rows, centre)
    )


def gap_share(result: CVResult, harder_by: float = 0.0) -> float:
    """p / m for least squares, which loses σ²(1 − p/m) in training and σ²/(1 − p/m) outside."""
    loss, train = result.loss.value, result.mean_train_loss + harder_by
    return 1 - float(np.sqrt(np.clip(train / loss, 0, 1))) if loss > 0 else 0.0
