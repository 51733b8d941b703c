"""A matrix, labels and weights, brought to the standard form that every reference learns from.

Throughout this package rows run along the last axis, where NumPy is quickest: `columns` is
(n_columns, n_rows), and `targets` is (1, n_rows) for a standardized number or
(n_classes, n_rows) for one-hot classes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from justright.table.sampling import checked_weights

# Wider input is cut down to the columns most correlated with the target.
_MAX_DENSE_COLUMNS = 1200
_MAX_SPARSE_COLUMNS = 300


@dataclass(frozen=True)
class Scaling:
    """Picks columns of a matrix and standardizes them."""

    kept: np.ndarray  # positions in the matrix
    centers: np.ndarray
    spreads: np.ndarray
    low: np.ndarray  # in standard units: half the training range beyond either end of it
    high: np.ndarray

    @classmethod
    def learn(cls, matrix: Any, targets: np.ndarray, weights: np.ndarray) -> "Scaling":
        kept, limit = np.arange(matrix.shape[1]), most_columns(matrix)
        if len(kept) > limit:
            kept = np.sort(np.argsort(-correlations(matrix, targets, weights))[:limit])
        columns = _dense_columns(matrix, kept)
        varies = np.ptp(columns, axis=1) > 0
        columns = columns[varies]
        centers, spreads = mean_and_spread(columns, weights)
        low = (columns.min(axis=1, keepdims=True) - centers) / spreads
        high = (columns.max(axis=1, keepdims=True) - centers) / spreads
        margin = (high - low) / 2
        return cls(kept[varies], centers, spreads, low - margin, high + margin)

    def __call__(self, matrix: Any) -> np.ndarray:
        """The kept columns, as (n_kept, n_rows)."""
        columns = (_dense_columns(matrix, self.kept) - self.centers) / self.spreads
        return np.clip(columns, self.low, self.high, out=columns)


def most_columns(matrix: Any) -> int:
    return _MAX_SPARSE_COLUMNS if sparse.issparse(matrix) else _MAX_DENSE_COLUMNS


def mean_and_spread(columns: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations, as (n_columns, 1); a constant's spread is 1."""
    shares = weights[:, None] / weights.sum()
    centers = columns @ shares
    ranges = np.ptp(columns, axis=1, keepdims=True)
    # Dividing by the range first keeps the squares from overflowing or vanishing.
    relative = (columns - centers) / np.where(ranges > 0, ranges, 1)
    return centers, np.where(ranges > 0, ranges * np.sqrt(relative**2 @ shares), 1)


def standardized(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centers, spreads = mean_and_spread(columns, weights)
    return (columns - centers) / spreads


def one_hot(positions: np.ndarray, n_classes: int) -> np.ndarray:
    return (np.arange(n_classes)[:, None] == positions).astype(float)


def is_numeric(targets: np.ndarray) -> bool:
    return len(targets) == 1


def class_shares(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class's share of the weight, with a sliver added so that none is zero."""
    counts = targets @ weights + 0.5 / len(targets)
    return counts / counts.sum()


def effective_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Weights that add up to the effective number of rows, so that evidence is not inflated."""
    weights = checked_weights(sample_weight, n_rows)
    if weights is None:
        return np.ones(n_rows)
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)


def correlations(matrix: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's squared covariance with the targets, over its variance."""
    shares = weights / weights.sum()
    centered = (targets - (targets @ shares)[:, None]) * shares
    if not sparse.issparse(matrix):
        return ((centered @ standardized(matrix.T, weights).T) ** 2).sum(axis=0)
    variances = matrix.power(2).T @ shares - (matrix.T @ shares) ** 2
    explained = sum((matrix.T @ target) ** 2 for target in centered)
    return np.divide(explained, variances, out=np.zeros_like(variances), where=variances > 0)


def _dense_columns(matrix: Any, kept: np.ndarray) -> np.ndarray:
    if sparse.issparse(matrix):
        return matrix[:, kept].T.toarray(order="C")
    return np.ascontiguousarray(matrix.T[kept])
