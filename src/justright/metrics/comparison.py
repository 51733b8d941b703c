"""Paired comparison of two candidates' losses, as a ratio."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.metrics.units import UnitLosses, mean_and_error

RESAMPLES = 400
# Two candidates are as good as the same if a ratio and its standard error add up to less.
NEGLIGIBLE = 0.001


@dataclass(frozen=True, eq=False)
class LogRatio:
    """log(candidate's loss / base's), on the units where both were scored."""

    value: float
    influence: np.ndarray  # (n_units,), by the delta method
    weights: np.ndarray  # (n_units,), summing to 1
    coverage: float  # the share of the base's units that the candidate was scored on

    @classmethod
    def of(cls, candidate: UnitLosses, base: UnitLosses, tolerance: float) -> "LogRatio":
        """`tolerance` is added to both losses, so that two perfect fits compare as equal."""
        weights = base.weights * candidate.scored
        weights = weights / weights.sum()
        mine, theirs = candidate.losses + tolerance, base.losses + tolerance
        my_mean, their_mean = max(weights @ mine, tolerance), max(weights @ theirs, tolerance)
        return cls(
            value=float(np.log(my_mean / their_mean)),
            influence=mine / my_mean - theirs / their_mean,
            weights=weights,
            coverage=float(np.mean(candidate.scored[base.scored])),
        )

    @property
    def error(self) -> float:
        return mean_and_error(self.influence, self.weights)[1]

    @property
    def is_negligible(self) -> bool:
        return abs(self.value) + self.error < NEGLIGIBLE


def selection_bias(ratios: Sequence[LogRatio]) -> float:
    """How much too low the lowest of several log ratios is, on the same units.

    Resampling the units shows by how much, on average, the winner of a resample beats its own
    result on all of them.
    """
    influence = np.array([ratio.influence * ratio.weights for ratio in ratios])
    # This small factor gives the noise the same covariance as a draw for every unit would.
    factor = np.asarray(np.linalg.qr(influence.T, mode="r")).T
    noise = factor @ np.random.default_rng(0).standard_normal((factor.shape[1], RESAMPLES))
    noise = np.hstack([noise, -noise])
    winners = (np.array([[ratio.value] for ratio in ratios]) + noise).argmin(axis=0)
    return max(-float(noise[winners, np.arange(len(winners))].mean()), 0.0)
