"""What the analyses need of a metric.

Predictions are (m,) numbers or (m, n_classes) probabilities, and y holds numbers or positions in
the sorted classes. Every metric is a loss: lower is better.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from justright.metrics.names import is_score
from justright.models.adjustment import log_odds
from justright.models.losses import softmax
from justright.models.polynomial.solvers.objective import UNSEEN_CLASS_ROWS

# Of class probabilities: their size, only their order among the rows, or only each row's largest.
Reads = Literal["values", "probabilities", "ranks", "labels"]


def row_shares(n_rows: int, weight: np.ndarray | None) -> np.ndarray:
    return np.full(n_rows, 1 / n_rows) if weight is None else weight / weight.sum()


def weighted_quantile(y: np.ndarray, share: Any, weight: np.ndarray | None) -> np.ndarray:
    return np.quantile(y, share, weights=weight, method="inverted_cdf")


@dataclass(frozen=True)
class Metric(ABC):
    name: str
    task: str | None = None  # None if it suits both
    reads: Reads = "values"
    averages_folds: bool = True  # each fold counts alike, whatever its size

    @property
    def is_ordinal(self) -> bool:
        """Whether it sees only the order of the rows, or their labels: a noisy guide."""
        return self.averages_folds and self.reads in ("ranks", "labels")

    @abstractmethod
    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        """The metric's value on these rows, plus each row's influence on it: (m,).

        Their weighted mean is the value, and their spread gives its standard error. For a mean of
        losses per row they are those losses. They are NaN if these rows do not define the metric.
        """

    def losses_in_units(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None, unit: np.ndarray
    ) -> np.ndarray:
        """The same, where only rows of different units are independent."""
        return self.losses(y, predictions, weight)

    def value(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        return float(np.average(self.losses(y, predictions, weight), weights=weight))

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        """The best prediction that ignores X."""
        if not n_classes:
            return np.average(y, weights=weight)
        counts = np.bincount(y, weight, n_classes).astype(float)
        counts[counts == 0] = UNSEEN_CLASS_ROWS * counts.sum() / len(y)
        shares = counts / counts.sum()
        if self.reads != "labels":
            return shares
        # Under F1, say, it pays to name a rare class every time.
        return self.lowest_constant([shares, *np.eye(n_classes)[counts.argsort()[:2]]], y, weight)

    def lowest_constant(
        self, constants: Sequence[np.ndarray], y: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        values = [self.value(y, np.broadcast_to(c, (len(y), *c.shape)), weight) for c in constants]
        return constants[int(np.nan_to_num(values, nan=np.inf).argmin())]

    def refuses(self, y: np.ndarray) -> str | None:
        """What the targets must be, if these are not."""
        return None

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The central prediction of two fits, around which their variance is measured."""
        if self.is_ordinal:
            # A mean of probabilities would follow whichever fit is the more confident.
            return softmax((log_odds(first) + log_odds(second)) / 2, axis=1)
        return (first + second) / 2

    def scores(self, loss: float, constant_loss: float) -> dict[str, float]:
        """The familiar scores that follow from a loss alone."""
        return {self.name: 1 - loss} if is_score(self.name) else {}
