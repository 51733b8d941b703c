"""Means and spreads of the terms within each fit."""

from dataclasses import dataclass

import numpy as np

from justright.models.arrays import Array, namespace
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.loop import Loop

# A variance this small beside the mean square is what rounding leaves of a constant.
ROUNDING = 1e-13
# Terms are uneven when, as λ sees them, one is this many times the size of another.
UNEVEN = 1e3


@dataclass(frozen=True)
class Moments:
    """Of the terms over each fit's training rows. The constant term comes first."""

    weight: np.ndarray  # (n_fits,)
    mean: np.ndarray  # (n_fits, n_terms)
    spread: np.ndarray  # the standard deviation; 1 where the term does not vary
    varies: np.ndarray
    # λ penalizes (penalty_scale × coefficient)²: the spread, or the way back to the raw term.
    penalty_scale: np.ndarray

    @classmethod
    def of(cls, basis: Basis, sums: np.ndarray, squares: np.ndarray) -> "Moments":
        weight = sums[:, 0]
        mean, mean_square = sums / weight[:, None], squares / weight[:, None]
        variance = mean_square - mean**2
        varies = variance > ROUNDING * mean_square
        spread = np.sqrt(np.where(varies, variance, 1.0))
        if basis.spread is None:
            return cls(weight, mean, spread, varies, spread)
        raw = np.broadcast_to(1 / basis.spread[: sums.shape[1]], spread.shape)
        return cls(weight, mean, spread, varies, raw)

    @property
    def inverse_scale(self) -> np.ndarray:
        """Turns centred terms into those that λ penalizes alike. 0 where a term does not vary."""
        return self.varies / self.penalty_scale

    @property
    def is_uneven(self) -> bool:
        """Whether a sum over the scaled terms would drown the small ones, as with raw columns."""
        sizes = (self.spread / self.penalty_scale)[self.varies]
        return bool(len(sizes) and sizes.max() > UNEVEN * sizes.min())

    def take(self, fits: np.ndarray) -> "Moments":
        return Moments(*(values[fits] for values in vars(self).values()))


def power_sums(block: Block) -> dict[int, Array]:
    """For each cell, the weighted sums of the terms, followed by those of their squares."""
    xp, weight = namespace(block.labels.y), block.weights
    powers = (block.terms, block.terms**2)
    return {
        cell: xp.concat([power[:, rows] @ weight[rows] for power in powers])
        for cell, rows in block.runs
    }


def by_fit(train: np.ndarray, by_cell: dict[int, np.ndarray]) -> np.ndarray:
    """Add up what was found in each cell over the training cells of each fit."""
    cells = sorted(by_cell)
    return train[:, cells] @ np.array([by_cell[cell] for cell in cells])


def measure(loop: Loop, basis: Basis, train: np.ndarray, cells: np.ndarray) -> Moments:
    sums = by_fit(train, loop.total(power_sums, basis, cells))
    return Moments.of(basis, sums[:, : basis.size], sums[:, basis.size :])
