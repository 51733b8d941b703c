"""Metrics for amounts and counts, beyond the squared and the absolute error.

A prediction outside a metric's domain is moved into it: one bad row must not end a search.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import pmean

from justright.metrics.losses import RowLoss
from justright.metrics.metric import Metric, weighted_quantile
from justright.models.arrays import Array, namespace

# Where a prediction must be positive, one that is not counts as this share of the mean target.
LEAST_SHARE_OF_MEAN = 0.01


class SquaredLogError(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        xp = namespace(predictions)
        inside = xp.where(predictions > -1, predictions, xp.zeros_like(predictions))
        return (xp.log1p(inside) - xp.log1p(y)[:, None]) ** 2

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        return np.expm1(np.average(np.log1p(y), weights=weight))

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.sqrt(np.prod([np.where(p > -1, p, 0) + 1 for p in (first, second)], axis=0)) - 1

    def refuses(self, y: np.ndarray) -> str | None:
        return "above -1" if y.min() <= -1 else None


@dataclass(frozen=True, kw_only=True)
class Root(Metric):
    """The square root of a mean loss. Its influence follows by the delta method."""

    of: RowLoss

    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        squares = self.of.losses(y, predictions, weight)
        root = np.sqrt(np.average(squares, weights=weight))
        return (root + squares / root) / 2 if 0 < root < np.inf else np.full(len(y), root)

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        return self.of.best_constant(y, weight, n_classes)

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.of.centre(first, second)

    def refuses(self, y: np.ndarray) -> str | None:
        return self.of.refuses(y)


class PercentageError(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        return abs(predictions / y[:, None] - 1)

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        return weighted_quantile(y, 0.5, (1 if weight is None else weight) / abs(y))

    def refuses(self, y: np.ndarray) -> str | None:
        return None if y.all() else "other than 0"


@dataclass(frozen=True, kw_only=True)
class PinballLoss(RowLoss):
    quantile: float

    def batch(self, y: Array, predictions: Array) -> Array:
        over = predictions - y[:, None]
        return namespace(over).maximum(-self.quantile * over, (1 - self.quantile) * over)

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        return weighted_quantile(y, self.quantile, weight)


@dataclass(frozen=True, kw_only=True)
class TweedieDeviance(RowLoss):
    """For a variance of mean ** `power`: Poisson's at 1, and the gamma distribution's at 2."""

    power: float
    least: float  # stands in for a prediction that is not positive

    def batch(self, y: Array, predictions: Array) -> Array:
        xp, y, p = namespace(predictions), y[:, None], self.power
        mean = xp.where(predictions > 0, predictions, xp.full_like(predictions, self.least))
        if p == 1:
            return 2 * (y * xp.log(xp.where(y > 0, y, xp.ones_like(y)) / mean) - y + mean)
        if p == 2:
            return 2 * (xp.log(mean / y) + y / mean - 1)
        at_best = y ** (2 - p) / ((1 - p) * (2 - p))
        return 2 * (at_best - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p))

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The mean of the natural parameters, for which the variance does not depend on y."""
        means = [np.where(each > 0, each, self.least) for each in (first, second)]
        return pmean(means, 1 - self.power)

    def refuses(self, y: np.ndarray) -> str | None:
        if self.power >= 2:
            return "above 0" if y.min() <= 0 else None
        return "of 0 or more, not all 0" if y.min() < 0 or not y.any() else None
