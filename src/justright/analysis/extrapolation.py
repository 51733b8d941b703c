"""Extrapolate a learning curve, with intervals.

With x the rows as a multiple of the largest size measured, the loss is taken to follow

    L(x) / L(1) = 1 − excess + excess · ((x + shift) / (1 + shift))^−rate

A few noisy points cannot fix its parameters, so curves are drawn from a prior that reads the
training losses, and weighted by how well they fit the validation losses. The constants were
fitted to a backtest on real tables; `benchmarks/real_truth.py` checks them on others.
"""

import math
from dataclasses import dataclass

import numpy as np

from justright.errors import InputError
from justright.metrics.estimate import Estimate

DRAWS = 4000
HORIZON = 1000  # times the rows measured: a goal beyond it is out of reach
TAIL_FREEDOM = 5  # Student's t, in prior and likelihood: one wild point must not decide
SHARES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4])  # the sizes that are read, or the nearest
INTERPOLATES = 0.03  # a training loss below this share of the validation loss says nothing
TYPICAL_SLOPE = 0.14  # −d log loss / d log rows of forests, boosting and neighbours on real tables


@dataclass(frozen=True, repr=False)
class RowsNeeded:
    """How many rows would bring the loss down to a goal."""

    reachable: bool
    rows: Estimate | None  # None when not reachable; the high end may be infinite
    probability: float  # that more rows can reach the goal
    limit: Estimate  # where the curve levels off: the loss at a thousand times the rows

    def __repr__(self) -> str:
        if self.rows is None:
            return (
                f"Not reachable with rows alone: the loss levels off near {self.limit.value:.4g} "
                f"(90% interval {self.limit.low:.4g} to {self.limit.high:.4g}; an extrapolation)."
            )
        about, low, high = self.rows.value, self.rows.low, self.rows.high
        if math.isfinite(high):
            interval = f"90% interval {low:,.0f} to {high:,.0f}"
            return f"About {about:,.0f} rows ({interval}; an extrapolation)."
        return (
            f"About {about:,.0f} rows and probably no fewer than {low:,.0f}, with a "
            f"{1 - self.probability:.0%} chance that no number will do (an extrapolation)."
        )


@dataclass(frozen=True)
class _Curves:
    """Curves of the family above, one for each entry of the arrays."""

    excess: np.ndarray
    rate: np.ndarray
    shift: np.ndarray

    def at(self, x: float | np.ndarray) -> np.ndarray:
        # Least squares has a pole where rows equal columns, and its loss falls on both sides.
        base = np.maximum(np.abs(x + self.shift) / (1 + self.shift), 0.02)
        return 1 - self.excess + self.excess * base**-self.rate

    def reaching(self, level: np.ndarray) -> np.ndarray:
        """The x at which each curve comes down to its level, which must be above its limit."""
        left = (level - 1 + self.excess) / self.excess
        return left ** (-1 / self.rate) * (1 + self.shift) - self.shift


@dataclass(frozen=True)
class _Prior:
    """What the training losses lead one to expect of a curve, and how far to trust its points."""

    slope: float  # the median of −d log L / d log x at the largest size
    slope_spread: float  # in logarithms
    levelling: float  # the median of rate − slope; at 0 the loss falls as a power law for ever
    sampling: float  # scales the covariance of the unit losses between sizes
    misfit: tuple[float, float]  # a·x^−b: how far real curves stray from the family at size x
    columns_per_row: float | None = None  # if the model might be least squares

    @classmethod
    def of(cls, ratio: float, trend: float | None, size: float, memorizes: bool) -> "_Prior":
        """`ratio` is training over validation loss; `trend` is the slope of the training loss."""
        if ratio < INTERPOLATES:
            # Boosting to zero loss keeps on learning.
            slope = TYPICAL_SLOPE if memorizes else 0.22
            return cls(slope, 0.6, levelling=0.08, sampling=1.0, misfit=(0.04, 0.8))
        if memorizes:
            return cls(0.11, 1.1, levelling=0.1, sampling=3.0, misfit=(0.033, 0.8))
        gap, trend = float(_gap(ratio)), trend or 0.0
        slope = 0.006 * min(math.sqrt(400 / size), 1)
        slope += 1.15 * gap / (1 + 1.6 * gap) * math.exp(0.17 * min(trend, 0))
        # If even the training loss falls, a penalty or a leaf size is loosening as rows arrive.
        slope += 0.13 * min(max(trend, 0), 0.3)
        levelling = 0.9 * math.exp(-2 * gap - 0.55 * trend)
        return cls(slope, 0.4, levelling, sampling=0.25, misfit=(0.007, 1.65), columns_per_row=gap)

    def draw(self, rng: np.random.Generator) -> _Curves:
        spread = self.slope_spread * rng.standard_t(TAIL_FREEDOM, DRAWS)
        slope = np.exp(np.minimum(math.log(self.slope) + spread, math.log(2)))
        rate = slope + self.levelling * rng.lognormal(0, 0.6, DRAWS)
        excess, shift = slope / rate, 0.18 * rng.random(DRAWS) ** 2
        if self.columns_per_row:
            # Some of the draws follow the exact law of least squares, σ² / (1 − columns / rows).
            some = DRAWS // 6
            excess[:some] = np.minimum(self.columns_per_row * rng.lognormal(0, 0.1, some), 0.95)
            rate[:some], shift[:some] = 1, -excess[:some]
        return _Curves(excess, rate, shift)


def _gap(ratio: float | np.ndarray) -> np.ndarray:
    """p/m for least squares, whose losses are σ²(1 − p/m) in training and σ²/(1 − p/m) outside."""
    return 1 - np.sqrt(np.clip(ratio, 0, 1))


def prior_fall(train_loss: float, cv_loss: float, factor: float, *, memorizes: bool) -> float:
    """The expected relative fall in loss with `factor` times the rows, from one size alone.

    Exact for least squares, and close for ridge and logistic regression. Any model whose capacity
    grows with its rows `memorizes` here, boosting too: its wide gap closes far more slowly.
    """
    if not 0 < cv_loss < math.inf or not math.isfinite(train_loss):
        return 0.0
    ratio = train_loss / cv_loss
    slow = 1 - factor**-TYPICAL_SLOPE
    if ratio < INTERPOLATES / 3:
        return slow
    gap = float(_gap(ratio))
    least_squares = gap * (factor - 1) / max(factor - gap, 0.02)
    return min(least_squares, slow, key=abs) if memorizes else least_squares


@dataclass(frozen=True)
class Forecaster:
    """Weighted draws of a learning curve."""

    size: float  # the largest that was measured
    levels: np.ndarray  # the loss there
    curves: _Curves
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
        """From ascending sizes and the out-of-fold loss of each unit at each, (n_sizes, n_units).

        `unit_weights` sum to 1. `memorizes` marks forests, trees and nearest neighbours, whose
        gap between training and validation loss says nothing.
        """
        with np.errstate(invalid="ignore"):
            losses = unit_losses @ unit_weights
        last = int(np.flatnonzero(np.isfinite(losses)).max(initial=0))
        size, loss = float(sizes[last]), float(losses[last])
        if not 0 < loss < math.inf:
            flat = _Curves(np.zeros(1), np.ones(1), np.zeros(1))
            return cls(size, np.array([loss]), flat, np.ones(1))

        read = _sizes_to_read(np.asarray(sizes) / size, losses, last)
        x, losses = np.asarray(sizes)[read] / size, losses[read]
        ratios = np.nan_to_num(np.asarray(train_losses)[read] / losses, nan=0.0, posinf=1.0)
        prior = _Prior.of(ratios[-1], _trend(x, ratios * losses / loss), size, memorizes)
        rng = np.random.default_rng(seed)
        curves = prior.draw(rng)

        # By the delta method, each unit's part in the error of each log loss.
        influence = (unit_losses[read] / losses[:, None] - 1) * unit_weights
        weights = _likelihood(curves, prior, x, np.log(losses) - math.log(loss), influence, ratios)
        error = float(np.linalg.norm(influence[-1]))
        levels = loss * rng.lognormal(0, error, DRAWS)
        return cls(size, levels, curves, weights)

    def fall(self, from_rows: float, to_rows: float) -> Estimate:
        """The relative fall in loss between two numbers of rows; negative if they shrink."""
        return self._summary(1 - self._relative_loss(to_rows) / self._relative_loss(from_rows))

    def loss_at(self, rows: float) -> Estimate:
        return self._summary(self.levels * self._relative_loss(rows))

    def rows_needed(self, loss: float) -> RowsNeeded:
        if not math.isfinite(loss):
            raise InputError(f"The loss to reach must be a finite number, not {loss}.")
        limits = self.levels * self.curves.at(HORIZON)
        reached = limits <= loss
        with np.errstate(all="ignore"):
            # A curve without any slope gives NaN, and is at the goal already.
            x = np.nan_to_num(self.curves.reaching(loss / self.levels), nan=1.0)
            rows = self._summary(np.where(reached, np.ceil(x * self.size).clip(1), np.inf))
        reachable = math.isfinite(rows.value)
        probability = min(float(self.weights[reached].sum()), 1.0)
        return RowsNeeded(
            reachable, rows if reachable else None, probability, self._summary(limits)
        )

    def _relative_loss(self, rows: float) -> np.ndarray:
        if not 0 < rows < math.inf:
            raise InputError(f"A forecast needs a positive, finite number of rows, not {rows:g}.")
        return self.curves.at(np.maximum(rows / self.size, -self.curves.shift))

    def _summary(self, draws: np.ndarray) -> Estimate:
        order = np.argsort(draws)
        picked = order[np.searchsorted(self.weights[order].cumsum(), [0.5, 0.05, 0.95])]
        return Estimate(*draws[picked].tolist())


def _sizes_to_read(x: np.ndarray, losses: np.ndarray, last: int) -> np.ndarray:
    """A few well-spaced sizes, `last` among them: close ones would count one misfit many times."""
    usable = np.flatnonzero(np.isfinite(losses) & (losses > 0) & (x > SHARES[0] / 2))
    nearest = np.abs(np.log(x[usable] / SHARES[:, None])).argmin(axis=1)
    return np.union1d(usable[nearest], [last])


def _trend(x: np.ndarray, relative_train_losses: np.ndarray) -> float | None:
    """−d log loss / d log x over the larger sizes, if they are spread widely enough to tell."""
    larger = x > 0.2
    if x[larger][0] > 0.8:
        return None
    logs = np.log(np.maximum(relative_train_losses[larger], 1e-3))
    return float(np.clip(-np.polyfit(np.log(x[larger]), logs, 1)[0], -1, 1))


def _likelihood(
    curves: _Curves,
    prior: _Prior,
    x: np.ndarray,
    log_losses: np.ndarray,
    influence: np.ndarray,
    ratios: np.ndarray,
) -> np.ndarray:
    """The curves' weights, from the log losses relative to the last."""
    paired = influence[:-1] - influence[-1]
    x, log_losses, ratios = x[:-1], log_losses[:-1], ratios[:-1]
    scale, power = prior.misfit
    misfit = (scale * x**-power) ** 2 + (0.1 * log_losses) ** 2
    if prior.columns_per_row is not None:
        # While a model still fits its rows almost exactly, its loss follows another law.
        misfit += (0.6 * _gap(ratios) ** 2 * np.log(x)) ** 2
    covariance = prior.sampling * paired @ paired.T + np.diag(misfit) + 0.006**2
    residuals = np.log(curves.at(x[:, None])) - log_losses[:, None]
    distances = np.sum(residuals * (np.linalg.inv(covariance) @ residuals), axis=0)
    weights = (1 + distances / TAIL_FREEDOM) ** (-(TAIL_FREEDOM + len(x)) / 2)
    return weights / weights.sum()
