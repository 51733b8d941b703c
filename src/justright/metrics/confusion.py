"""The confusion matrix, with the precision and recall that follow from it."""

from dataclasses import dataclass

import numpy as np


def is_rare(counts: np.ndarray) -> np.ndarray:
    """For each class, whether it has under half of an even share."""
    return np.asarray(counts < counts.mean() / 2)


@dataclass(frozen=True, eq=False)
class Confusion:
    classes: list[str]
    counts: np.ndarray  # (actual, predicted): rows, or their weights
    precision: np.ndarray  # for each class; NaN if it is never predicted
    recall: np.ndarray
    positive: int | None  # of two classes, the position of the one that is looked for

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        guesses: np.ndarray,
        weight: np.ndarray | None,
        classes: np.ndarray,
        positive: int | None,
    ) -> "Confusion":
        n = len(classes)
        counts = np.bincount(y.astype(int) * n + guesses, weight, n * n).reshape(n, n)
        with np.errstate(invalid="ignore"):
            precision, recall = (counts.diagonal() / counts.sum(axis=axis) for axis in (0, 1))
        return cls([str(name) for name in classes], counts, precision, recall, positive)

    @property
    def scores(self) -> dict[str, float]:
        """Of the positive class, or on average. What is undefined is 0, as in scikit-learn."""
        both = np.nan_to_num([self.precision, self.recall])
        found = both.mean(axis=1) if self.positive is None else both[:, self.positive]
        return dict(zip(("precision", "recall"), found.tolist(), strict=True))
