"""Kernel regression with a learned relevance for each column: a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.calibration import Calibration, calibrate
from justright.models.reference.covariance import Covariance, inverse_factor, learn_covariance
from justright.models.reference.inputs import is_numeric, mean_and_spread
from justright.models.reference.screening import screen_columns

_MAX_CHECKED_ROWS = 2000
_HEAVY_KURTOSIS = 6.0
_ROWS_PER_BLOCK = 1024


@dataclass(frozen=True)
class Warp:
    """Draws in the long tails of those columns that have them, and evens out the scales."""

    heavy: np.ndarray  # positions
    medians: np.ndarray
    widths: np.ndarray
    centers: np.ndarray | float = 0.0
    spreads: np.ndarray | float = 1.0

    @classmethod
    def learn(cls, columns: np.ndarray, weights: np.ndarray) -> "Warp":
        heavy = np.flatnonzero(((columns**2) ** 2).mean(axis=1) > _HEAVY_KURTOSIS)
        medians = np.median(columns[heavy], axis=1, keepdims=True)
        widths = np.abs(columns[heavy] - medians).mean(axis=1, keepdims=True)
        warped = cls(heavy, medians, widths)(columns)
        return cls(heavy, medians, widths, *mean_and_spread(warped, weights))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        warped = columns.copy()
        warped[self.heavy] = np.arcsinh((columns[self.heavy] - self.medians) / self.widths)
        return (warped - self.centers) / self.spreads


@dataclass(frozen=True)
class KernelFit:
    warp: Warp
    covariance: Covariance
    centers: np.ndarray  # (n_columns, n_centers) points
    coef: np.ndarray  # (n_targets, n_centers)
    mean: np.ndarray
    calibration: Calibration

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        points = self.covariance.points(self.warp(columns))
        return self.calibration(self.mean + self.coef @ self.covariance(self.centers, points))


class _Kernel(SelfTuningModel):
    def __init__(self, n_centers: int = 400, random_state: int | None = 0) -> None:
        self.n_centers = n_centers
        self.random_state = random_state

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> KernelFit:
        rng = np.random.default_rng(self.random_state)
        order = rng.permutation(len(weights))  # the first rows are then a random sample
        columns, targets, weights = columns[:, order], targets[:, order], weights[order]
        relevances, precision = _prior(columns, targets, weights)
        warp = Warp.learn(columns, weights)
        columns = warp(columns)
        mean = (targets @ weights / weights.sum())[:, None]
        centered = targets - mean
        spread = np.sqrt(np.average((centered**2).mean(axis=0), weights=weights))
        batch_size = max(2 * self.n_centers // 5, 40)
        covariance = learn_covariance(
            columns, centered / spread, weights, relevances, precision, batch_size, rng
        )
        points = centers = covariance.points(columns)
        # Up to twice as many rows as centers, the exact solution is also the cheaper one.
        if len(weights) <= 2 * self.n_centers:
            coef, errors = solve_exactly(covariance, points, centered, weights)
        else:
            centers = points[:, : self.n_centers].copy()
            coef, errors = solve_on_centers(covariance, points, centers, centered, weights)
        checked = slice(errors.shape[1])
        held_out = targets[:, checked] - errors
        calibration = calibrate(held_out, targets[:, checked], weights[checked])
        return KernelFit(warp, covariance, centers, coef, mean, calibration)


class KernelRegressor(_Kernel, SelfTuningRegressor):
    """A Gaussian process whose column relevances, roughness and noise maximize the evidence.

    Args:
        n_centers: Beyond twice as many rows, it is built on this many of them (Nyström's method).
        random_state: The seed.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> KernelRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.99
    True
    """


class KernelClassifier(_Kernel, SelfTuningClassifier):
    """A Gaussian process on one-hot classes, calibrated on its leave-one-out predictions.

    Args:
        n_centers: Beyond twice as many rows, it is built on this many of them (Nyström's method).
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> KernelClassifier().fit(*load_iris(return_X_y=True)).predict([[5, 3.5, 1.4, 0.2]])
    array([0])
    """


def _prior(
    columns: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """The first relevances, and how firmly to keep their ratios.

    From equal ones, the search would not find a lone interaction among many idle columns.
    """
    found = screen_columns(columns, targets, weights, len(columns))
    squares = np.full(len(columns), 0.45 / len(columns))
    if not found.n_useful:
        return np.sqrt(squares), 30.0
    squares[found.ranking[: found.n_useful]] += 0.45 / found.n_useful
    # Classes are not Gaussian: their likelihood follows a few rows near the boundary too keenly.
    return np.sqrt(squares), 1.2 if is_numeric(targets) else 10.0


def solve_exactly(
    covariance: Covariance, points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and each row's error when it is left out."""
    factor = inverse_factor(covariance(points, points), covariance.noise / weights)
    coef = targets @ factor.T @ factor
    return coef, coef / np.einsum("ij,ij->j", factor, factor)


def solve_on_centers(
    covariance: Covariance,
    points: np.ndarray,
    centers: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for a sum of kernels at the centers only, with errors for the first rows."""
    roots = np.sqrt(weights)
    design = np.empty((len(weights), centers.shape[1]))
    for first in range(0, len(weights), _ROWS_PER_BLOCK):
        rows = slice(first, first + _ROWS_PER_BLOCK)
        design[rows] = covariance(points[:, rows], centers) * roots[rows, None]
    gram = design.T @ design + covariance.noise * covariance(centers, centers)
    factor = inverse_factor(gram, 1e-10 * gram.diagonal().mean())
    coef = (targets * roots) @ design @ factor.T @ factor
    checked = slice(_MAX_CHECKED_ROWS)
    errors = targets[:, checked] - coef @ design[checked].T / roots[checked]
    leverages = ((design[checked] @ factor.T) ** 2).sum(axis=1)
    return coef, errors / np.maximum(1 - leverages, 0.01)
