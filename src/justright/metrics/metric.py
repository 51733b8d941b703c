"""What the analyses need of a metric.

Predictions are (m,) numbers or (m, n_classes) probabilities, and y holds numbers or positions in
the sorted classes. Every metric is a loss: lower is better.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from justright.models.polynomial.solvers.objective import UNSEEN_CLASS_ROWS


@dataclass(frozen=True)
class Metric(ABC):
    name: str
    task: str | None = None  # None if it suits both
    needs_probabilities: bool = False

    @abstractmethod
    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        """The metric's value on these rows, plus each row's influence on it: (m,).

        Their weighted mean is the value, and their spread gives its standard error. For a mean of
        losses per row they are those losses.
        """

    def value(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        return float(np.average(self.losses(y, predictions, weight), weights=weight))

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        """The best prediction that ignores X."""
        if not n_classes:
            return np.average(y, weights=weight)
        counts = np.bincount(y, weight, n_classes).astype(float)
        counts[counts == 0] = UNSEEN_CLASS_ROWS * counts.sum() / len(y)
        return counts / counts.sum()

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The central prediction of two fits, around which their variance is measured."""
        return (first + second) / 2

    def scores(self, loss: float, constant_loss: float) -> dict[str, float]:
        """The familiar scores that follow from a loss alone."""
        return {}
