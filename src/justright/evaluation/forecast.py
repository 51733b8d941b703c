"""Extrapolate a learning curve, with intervals.

With x the rows as a multiple of the largest size measured, the loss is taken to follow

    L(x) / L(1) = 1 − excess + excess · ((x + shift) / (1 + shift))^−rate

A few noisy points cannot fix three parameters, so curves are drawn from a prior that knows the
gap between training and validation loss, and weighted by how well they fit the points.
"""

import math
from dataclasses import dataclass

import numpy as np

from justright.errors import InputError
from justright.evaluation.estimate import Estimate

DRAWS = 3000


@dataclass(frozen=True, repr=False)
class RowsNeeded:
    """How many rows would bring the loss down to a goal."""

    reachable: bool
    rows: Estimate | None  # None when not reachable; the high end may be infinite
    probability: float  # that some number of rows reaches the goal
    limit: Estimate  # the loss at which the curve levels off

    def __repr__(self) -> str:
        if self.rows is None:
            return (
                f"Not reachable with rows alone: the loss levels off near {self.limit.value:.4g} "
                f"(90% interval {self.limit.low:.4g} to {self.limit.high:.4g}; an extrapolation)."
            )
        high = f"{self.rows.high:,.0f}" if math.isfinite(self.rows.high) else "never"
        return (
            f"About {self.rows.value:,.0f} rows "
            f"(90% interval {self.rows.low:,.0f} to {high}; an extrapolation)."
        )


def prior_fall(train_loss: float, cv_loss: float, factor: float, *, memorizes: bool) -> float:
    """The expected relative fall in loss with `factor` times the rows, from one size alone."""
    if not 0 < cv_loss < math.inf:
        return 0.0
    if memorizes or train_loss < 0.01 * cv_loss:
        return 0.45 * (1 - factor**-0.35)
    excess = max(1 - math.sqrt(train_loss / cv_loss), 0.0)
    return excess * (factor - 1) / max(factor - excess, 1e-3)


@dataclass(frozen=True)
class Forecaster:
    """Weighted draws of the learning curve."""

    size: float
    level: np.ndarray
    excess: np.ndarray
    rate: np.ndarray
    shift: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        sizes: np.ndarray,
        unit_losses: np.ndarray,
        unit_weights: np.ndarray,
        train_losses: np.ndarray,
        *,
        memorizes: bool,
        seed: int = 0,
    ) -> "Forecaster":
        rng = np.random.default_rng(seed)
        losses = unit_losses @ unit_weights
        usable = np.isfinite(losses) & (losses > 0)
        normal = rng.standard_normal((3, DRAWS))
        gap = max(1 - train_losses[-1] / losses[-1], 0.004) if usable[-1] else 0.004
        memorizes = memorizes or gap > 0.99
        excess = np.minimum(gap / 2 * np.exp(0.5 * normal[0]), 1)
        rate = (0.35 if memorizes else 0.7) * np.exp(0.35 * normal[1])
        shift = rng.choice([0, 0.03, 0.1, 0.3], DRAWS)
        weights, level = np.ones(DRAWS), np.full(DRAWS, losses[-1])
        if usable[-1]:
            x = np.asarray(sizes)[usable][:-1] / sizes[-1]
            relative = unit_losses[usable] / losses[usable, None] - 1
            influence = (relative[:-1] - relative[-1]) * unit_weights
            covariance = influence @ influence.T + np.diag((0.02 / x) ** 2)
            curves = 1 - excess + excess * ((x[:, None] + shift) / (1 + shift)) ** -rate
            misfit = np.log(curves * losses[-1] / losses[usable][:-1, None])
            distance = (misfit * np.linalg.solve(covariance, misfit)).sum(axis=0)
            weights = (1 + distance / 5) ** (-(5 + len(x)) / 2)
            level = level * np.exp(normal[2] * np.linalg.norm(relative[-1] * unit_weights))
        return cls(float(sizes[-1]), level, excess, rate, shift, weights / weights.sum())

    def fall(self, from_rows: float, to_rows: float) -> Estimate:
        return self._summary(1 - self._relative(to_rows) / self._relative(from_rows))

    def loss_at(self, rows: float) -> Estimate:
        return self._summary(self.level * self._relative(rows))

    def rows_needed(self, loss: float) -> RowsNeeded:
        limit = self.level * (1 - self.excess)
        with np.errstate(all="ignore"):
            left = (loss - limit) / (self.level - limit)
            x = left ** (-1 / self.rate) * (1 + self.shift) - self.shift
        rows = self._summary(np.where(left > 0, np.maximum(x * self.size, 1), np.inf))
        reachable = math.isfinite(rows.value)
        probability = float(self.weights[left > 0].sum())
        return RowsNeeded(reachable, rows if reachable else None, probability, self._summary(limit))

    def _relative(self, rows: float) -> np.ndarray:
        if not 0 < rows < math.inf:
            raise InputError(f"A forecast needs a positive, finite number of rows, not {rows:g}.")
        x = (rows / self.size + self.shift) / (1 + self.shift)
        return 1 - self.excess + self.excess * x**-self.rate

    def _summary(self, draws: np.ndarray) -> Estimate:
        ends = np.quantile(draws, [0.5, 0.05, 0.95], weights=self.weights, method="inverted_cdf")
        return Estimate(*ends.tolist())
