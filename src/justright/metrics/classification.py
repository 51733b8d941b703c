"""Metrics of classes that are no mean over rows, with their exact influence functions.

A row's influence is the derivative of the metric in that row's share of the weight.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from justright.metrics.metric import Metric, Reads, row_shares


@dataclass(frozen=True)
class PerClassScore(Metric):
    """1 − the score of the `positive` class against the rest, or of every class on average."""

    task: str = "classification"
    positive: int | None = None

    @abstractmethod
    def of_class(
        self, k: int, actual: np.ndarray, predictions: np.ndarray, shares: np.ndarray
    ) -> np.ndarray | None:
        """The score plus each row's influence, or None if these rows do not define it."""

    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        classes = range(predictions.shape[1]) if self.positive is None else [self.positive]
        shares, read = row_shares(len(y), weight), predictions
        if self.reads == "labels":
            read = predictions.argmax(axis=1)
        found = (self.of_class(k, y == k, read, shares) for k in classes)
        scores = [each for each in found if each is not None]
        return 1 - np.mean(scores, axis=0) if scores else np.full(len(y), np.nan)

    def value(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        # The influences cancel only up to rounding, which a perfect score would show as -7e-18.
        found = super().value(y, predictions, weight)
        return 0.0 if abs(found) < 1e-12 else found


@dataclass(frozen=True)
class FScore(PerClassScore):
    """hits / (a · actual + (1 − a) · flagged): F1 at a = ½, recall at 1 and precision at 0."""

    reads: Reads = "labels"
    a: float = 0.5

    def of_class(
        self, k: int, actual: np.ndarray, predictions: np.ndarray, shares: np.ndarray
    ) -> np.ndarray | None:
        flagged = predictions == k
        hits, size = actual & flagged, self.a * actual + (1 - self.a) * flagged
        if not (total := shares @ size):
            # scikit-learn leaves such a class out of an average, and otherwise scores it 0.
            return None if self.positive is None else np.zeros(len(hits))
        score = shares @ hits / total
        return score + (hits - score * size) / total


@dataclass(frozen=True)
class RocAuc(PerClassScore):
    """The chance that a row of the class outranks one of the rest (DeLong et al., 1988)."""

    reads: Reads = "ranks"

    def of_class(
        self, k: int, actual: np.ndarray, predictions: np.ndarray, shares: np.ndarray
    ) -> np.ndarray | None:
        level, inside, outside = _by_level(actual, predictions[:, k], shares)
        if not (inside.any() and outside.any()):
            return None
        # The share of the other side that a row beats, with ties counted as half.
        of_inside = (1 - (outside.cumsum() - outside / 2) / outside.sum())[level]
        of_outside = ((inside.cumsum() - inside / 2) / inside.sum())[level]
        auc = (shares * actual) @ of_inside / inside.sum()
        return auc + np.where(
            actual, (of_inside - auc) / inside.sum(), (of_outside - auc) / outside.sum()
        )


@dataclass(frozen=True)
class AveragePrecision(PerClassScore):
    """The mean, over the rows of the class, of the precision of flagging down to that row."""

    reads: Reads = "ranks"

    def of_class(
        self, k: int, actual: np.ndarray, predictions: np.ndarray, shares: np.ndarray
    ) -> np.ndarray | None:
        level, inside, outside = _by_level(actual, predictions[:, k], shares)
        if not inside.any():
            return None
        flagged = np.maximum((inside + outside).cumsum(), np.finfo(float).tiny)
        precision = inside.cumsum() / flagged
        score = inside @ precision / inside.sum()
        # A row also moves the precision at its own level and at each one below.
        reach, reached = (
            (each / flagged)[::-1].cumsum()[::-1][level] for each in (inside, inside * precision)
        )
        return score + (actual * (precision[level] - score + reach) - reached) / inside.sum()


def _by_level(
    actual: np.ndarray, scores: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's rank among the distinct scores, from the top, and each side's weight by rank."""
    level = np.unique(-scores, return_inverse=True)[1]
    return level, np.bincount(level, shares * actual), np.bincount(level, shares * ~actual)
