"""Variance, measured as the spread between fits on different rows.

For squared error, Brier score and log loss, the mean loss of some fits exceeds the loss of their
central prediction by an amount that does not depend on y. For two independent fits that amount
is half the variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from justright.analysis.subsets import HALVES, THREE_QUARTERS, Subsets
from justright.metrics.units import UnitLosses, mean_and_error
from justright.models.families.registry import is_parametric
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import WHOLE, Span

# Variance of this share of the loss means that a linear model has few rows for each term.
CROWDED = 0.1


def spread(scorer: Scorer, pairs: list[tuple[Predictions, Predictions]]) -> tuple[float, float]:
    """Half the mean squared distance between pairs of predictions, and its standard error."""
    parts = []
    n_pairs = 0.0  # of fits: one in each fold that was predicted
    for pair in pairs:
        rows = scorer.rows_predicted(*pair)
        first, second = (scorer.values(each, rows) for each in pair)
        apart = scorer.losses(rows, first) + scorer.losses(rows, second)
        apart -= 2 * scorer.losses(rows, scorer.metric.centre(first, second))
        parts.append(scorer.by_unit(rows, apart))
        n_pairs += len(rows) / scorer.splits.n_learning * scorer.splits.n_folds
    units = UnitLosses.pooled(parts)
    mean, error = mean_and_error(units.losses, units.weights)
    # Each pair of fits is itself one draw, of something with a few degrees of freedom.
    return max(mean, 0.0), float(np.hypot(error, 0.4 * mean / np.sqrt(max(n_pairs, 1))))


@dataclass(frozen=True)
class Variance:
    """A model's variance as a function of its training rows."""

    rows: float
    value: float  # at `rows`
    error: float
    growth: float  # of 1 / variance for each further row

    @classmethod
    def between(
        cls, scorer: Scorer, subsets: Subsets, spans: list[Span], own_share: float
    ) -> "Variance | None":
        """From pairs of fits that each have this share of their rows to themselves."""
        pairs = [[results[span] for span in spans] for results in subsets.shuffles]
        if not all(result.folds for pair in pairs for result in pair):
            return None
        value, error = spread(scorer, [(a.predictions, b.predictions) for a, b in pairs])
        rows = float(np.mean([result.n_train for pair in pairs for result in pair]))
        return cls(rows, value / own_share, error / own_share, 0.0) if np.isfinite(value) else None

    def towards(self, overlapping: "Variance | None") -> "Variance":
        """This, from disjoint halves, carried on by a measurement on more rows.

        Overlapping fits give the variance by the jackknife, but overstate it for unstable models
        such as trees. It shows when they make it out larger than on half the rows.
        """
        if overlapping is None or not 0 < overlapping.value < self.value:
            return self
        # For least squares, 1 / variance grows in a straight line with the rows.
        growth = (1 / overlapping.value - 1 / self.value) / max(overlapping.rows - self.rows, 1)
        return replace(overlapping, growth=growth)

    @classmethod
    def from_gap(cls, result: CVResult) -> "Variance":
        """As for least squares, where bias and noise are the geometric mean of the two losses."""
        loss, train = result.loss.value, max(result.mean_train_loss, 0.0)
        share = 1 - np.sqrt(min(train / loss, 1.0)) if loss > 0 else 0.0  # terms for each row
        value = share * loss
        growth = 1 / max(value * result.n_train * (1 - share), 1e-300)
        return cls(result.n_train, value, value / 8, growth)

    def at(self, rows: float) -> float:
        return self.value / (1 + self.value * self.growth * max(rows - self.rows, 0))


class PenalizedVariance(Variance):
    """Variance as under a ridge penalty: in proportion to rows / (rows + λ)².

    It rises with the rows until they outweigh λ. `growth` is 1 / (`rows` + λ).
    """

    @classmethod
    def of(cls, spread: Variance, gap: Variance) -> "PenalizedVariance":
        """From both on the same rows: the spread is rows / (rows + λ) of what the gap implies."""
        kept = spread.value / max(gap.value, spread.value, 1e-300)
        return cls(spread.rows, spread.value, spread.error, kept / spread.rows)

    def at(self, rows: float) -> float:
        return self.value * rows / self.rows / (1 + self.growth * (rows - self.rows)) ** 2


def estimate_variance(subsets: Subsets, scorer: Scorer) -> Variance:
    whole = subsets.on(WHOLE)
    gap = Variance.from_gap(whole)
    disjoint = Variance.between(scorer, subsets, HALVES, 1)
    overlapping = Variance.between(scorer, subsets, THREE_QUARTERS, 1 / 3)
    if disjoint is None:
        return overlapping or gap
    measured = disjoint.towards(overlapping)
    if not is_parametric(whole.candidate.estimator):
        return measured
    # A penalty on the summed loss shrinks a fit on half the rows twice as hard, and keeps the
    # variance below what the gap implies. Outlying rows do neither.
    on_halves = np.mean([subsets.on(span).mean_train_loss for span in HALVES])
    if overlapping and overlapping.value < gap.value and whole.mean_train_loss < on_halves:
        return PenalizedVariance.of(disjoint, Variance.from_gap(subsets.on(HALVES[0])))
    if measured.at(gap.rows) <= gap.value:
        return measured
    # With few rows for each term, fits on part of them scatter far more than a fold's does.
    is_crowded = gap.value > CROWDED * subsets.shuffles[0][WHOLE].loss.value
    # Such a model's variance falls with the rows, so that of half of them is too high.
    return gap if is_crowded or measured is disjoint else measured


def most_fall(halves: list[UnitLosses], whole: UnitLosses) -> float:
    """A generous bound on how far the loss fell from half of the rows to all of them."""
    weights = whole.weights * np.all([half.scored for half in halves], axis=0)
    on_half = np.mean([half.losses for half in halves], axis=0)
    fall, error = mean_and_error(on_half - whole.losses, weights)
    return max(float(np.nan_to_num(fall + error)), 0.0)
