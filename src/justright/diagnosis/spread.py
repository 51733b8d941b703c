"""Variance, measured as the spread between fits on different rows.

For squared error, Brier score and log loss, the mean loss of some fits exceeds the loss of their
central prediction by an amount that does not depend on y. For two independent fits that amount
is half the variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from justright.evaluation.folds import Span
from justright.evaluation.problem import Problem
from justright.evaluation.trial import Trial, mean_and_error, per_weight, predicted
from justright.metrics.losses import clipped

# In sixteenths of a fold's training rows: two fits that share no rows, and two that each have a
# third of their rows to themselves.
HALVES: list[Span] = [(0, 8), (8, 16)]
THREE_QUARTERS: list[Span] = [(0, 12), (4, 16)]
ROWS_FOR_SPREAD = 400


def last_folds(problem: Problem, rows: int) -> list[int]:
    """Enough folds to hold this many validation rows, or else all."""
    numbers = problem.splits.fold_numbers
    return numbers[-int(np.ceil(len(numbers) * rows / problem.learning_rows)) :]


def folds_for_spread(problem: Problem) -> list[int]:
    return last_folds(problem, ROWS_FOR_SPREAD)


def centre(sample: Problem, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of two predictions: for log loss, the geometric mean."""
    if sample.metric.name != "log_loss":
        return (first + second) / 2
    shares = np.sqrt(clipped(first) * clipped(second))
    return shares / shares.sum(axis=1, keepdims=True)


def spread(sample: Problem, pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Half the mean squared distance between pairs of predictions, and its standard error."""
    sums, weights = np.zeros((2, sample.splits.n_units))
    n_pairs = 0.0  # of fits: one in each fold that was predicted
    for first, second in pairs:
        rows = predicted(first, second)
        first, second, y = first[rows], second[rows], sample.y[rows]
        apart = sample.metric.per_row(y, first) + sample.metric.per_row(y, second)
        apart -= 2 * sample.metric.per_row(y, centre(sample, first, second))
        more = sample.by_unit(rows, apart)
        sums, weights = sums + more[0], weights + more[1]
        n_pairs += len(rows) / sample.learning_rows * sample.splits.n_folds
    mean, error = mean_and_error(per_weight(sums, weights), weights)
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
        cls, sample: Problem, pairs: list[tuple[Trial, Trial]], own_share: float
    ) -> "Variance | None":
        """From pairs of fits that each have this share of their rows to themselves."""
        if not all(trial.weights.any() for pair in pairs for trial in pair):
            return None
        value, error = spread(sample, [(a.predictions, b.predictions) for a, b in pairs])
        rows = float(np.mean([trial.rows for pair in pairs for trial in pair]))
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
    def from_gap(cls, trial: Trial) -> "Variance":
        """As for least squares, where bias and noise are the geometric mean of the two losses."""
        loss, train = trial.cv.value, max(float(trial.train_losses.mean()), 0.0)
        share = 1 - np.sqrt(min(train / loss, 1.0)) if loss > 0 else 0.0  # terms for each row
        value = share * loss
        growth = 1 / max(value * trial.rows * (1 - share), 1e-300)
        return cls(trial.rows, value, value / 8, growth)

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


def most_fall(halves: list[Trial], whole: Trial) -> float:
    """A generous bound on how far the loss fell from half of the rows to all of them."""
    weights = whole.weights * np.all([half.weights > 0 for half in halves], axis=0)
    fall, error = mean_and_error(
        np.mean([h.losses for h in halves], axis=0) - whole.losses, weights
    )
    return max(float(np.nan_to_num(fall + error)), 0.0)
