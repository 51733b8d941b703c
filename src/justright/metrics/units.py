"""Losses kept for each independent unit: a row, a group or a stretch of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from justright.metrics.estimate import Estimate


def mean_and_error(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean over independent units, and its standard error."""
    scored = weights > 0
    if not scored.any():
        return np.nan, np.nan
    values, shares = values[scored], weights[scored] / weights[scored].sum()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(shares @ values)
        count = 1 / (shares @ shares)
        variance = np.sum((shares * (values - mean)) ** 2) * count / max(count - 1, 1e-9)
    # Few units understate their own spread, as Student's t allows for.
    return mean, float(np.sqrt(variance) * (1 + 1.6 / max(count - 1, 1)))


def per_weight(sums: np.ndarray | float, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 0, weights, 1.0)


@dataclass(frozen=True, eq=False)
class UnitLosses:
    losses: np.ndarray  # (n_units,): the mean loss, 0 where there is none
    weights: np.ndarray  # (n_units,): 0 where the unit was not scored

    @classmethod
    def from_sums(cls, sums: np.ndarray, weights: np.ndarray) -> "UnitLosses":
        return cls(per_weight(sums, weights), weights)

    @classmethod
    def pooled(cls, parts: "list[UnitLosses]") -> "UnitLosses":
        sums = np.sum([part.losses * part.weights for part in parts], axis=0)
        return cls.from_sums(sums, np.sum([part.weights for part in parts], axis=0))

    @property
    def scored(self) -> np.ndarray:
        return self.weights > 0

    @cached_property
    def mean(self) -> Estimate:
        least = 0 if self.losses.min() >= 0 else -np.inf
        return Estimate.around(*mean_and_error(self.losses, self.weights), least=least)

    def only(self, units: np.ndarray) -> "UnitLosses":
        """Scored on no units but those marked true."""
        return UnitLosses(self.losses, self.weights * units)

    def minus(self, other: "UnitLosses") -> tuple[float, float]:
        """The paired difference where both were scored, and its standard error."""
        return mean_and_error(self.losses - other.losses, self.weights * other.scored)
