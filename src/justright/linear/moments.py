"""Means and spreads of the terms within each fit, and the polynomial's origin."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import sparse

from justright.linear.arrays import Array, dense, namespace
from justright.linear.basis import WIDEST_DENSIFIED, Basis, Columns
from justright.linear.blocks import Block
from justright.linear.loop import Loop

# A variance this small beside the mean square is what rounding leaves of a constant.
ROUNDING = 1e-13
# Flags add at most this many products, and one rarer than this share adds none.
MOST_CROSSINGS, RAREST_CROSSED = 250, 0.05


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

    def take(self, fits: np.ndarray) -> "Moments":
        return Moments(*(values[fits] for values in vars(self).values()))


def weighted(block: Block) -> Array:
    xp, weight = namespace(block.labels.y), block.labels.weight
    return xp.ones(block.terms.shape[1]) if weight is None else weight


def power_sums(block: Block) -> dict[int, Array]:
    """For each cell, the weighted sums of the terms, followed by those of their squares."""
    xp, weight = namespace(block.labels.y), weighted(block)
    powers = (block.terms, block.terms * block.terms)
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


def rough_columns(sample: Array) -> Columns:
    """Centred near the data, so that sums lose no digits to a large offset. Enough for degree 1."""
    columns = Columns.as_given(sample.shape[1])
    if sparse.issparse(sample) and sample.shape[1] > WIDEST_DENSIFIED:
        return replace(columns, stays_sparse=True)
    sample = _by_column(sample)
    low, high = sample.min(axis=1), sample.max(axis=1)
    origin = np.where(low == high, low, sample.mean(axis=1))
    return replace(columns, origin=origin, scale=np.where(low == high, 1.0, high - low))


def _by_column(sample: Array) -> np.ndarray:
    """(p, m), with the longer side along memory."""
    sample = dense(sample).T
    return sample if sample.shape[0] > sample.shape[1] else np.ascontiguousarray(sample)


def learn_columns(
    loop: Loop, cells: np.ndarray, sample: Array, weight: np.ndarray | None
) -> Columns:
    """Centre on all rows of `cells`, and tell flags from continuous columns on a sample of them."""
    if weight is not None:
        sample, weight = sample[weight > 0], weight[weight > 0]
    rough = rough_columns(sample)
    if rough.stays_sparse:
        return rough
    found = measure(loop, Basis(rough), cells[None], cells)
    sample = _by_column(sample)
    low, high = sample.min(axis=1), sample.max(axis=1)
    raised = sample == high[:, None]
    is_flag = (raised | (sample == low[:, None])).all(axis=1)
    crossed, pairs = _crossings(raised, is_flag, weight)
    return Columns(
        origin=rough.origin + rough.scale * found.mean[0, 1:],
        scale=rough.scale * found.spread[0, 1:],
        continuous=np.flatnonzero(~is_flag),
        crossed=crossed,
        pairs=pairs,
    )


def _crossings(
    raised: np.ndarray, is_flag: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    flags, n_continuous = np.flatnonzero(is_flag), np.count_nonzero(~is_flag)
    if len(flags):
        share = np.average(raised[flags], axis=1, weights=weight)
        balance = np.minimum(share, 1 - share).round(12)
        ranked = np.argsort(-balance, kind="stable")
        count = np.arange(1, len(flags) + 1)
        affordable = count * n_continuous + count * (count - 1) // 2 <= MOST_CROSSINGS
        flags = np.sort(flags[ranked[affordable & (balance[ranked] >= RAREST_CROSSED)]])
    # Unless all four combinations occur, a product is a sum of the two flags, as within a category.
    pairs = [
        (first, second)
        for first, second in combinations(flags, 2)
        if np.bincount(2 * raised[first] + raised[second], minlength=4).all()
    ]
    return flags, np.array(pairs, dtype=np.int64).reshape(-1, 2)


def make_basis(columns: Columns, kind: str, degree: int, raw_sample: Array | None = None) -> Basis:
    """A basis on standardized columns or, given a sample to take sizes from, on raw ones."""
    if raw_sample is None:
        return Basis(columns, kind, degree).checked()
    width = len(columns.origin)
    raw = replace(columns, origin=np.zeros(width), scale=np.ones(width))
    basis = Basis(raw, kind, degree).checked()
    if columns.stays_sparse:
        return replace(basis, shift=np.zeros(basis.size), spread=np.ones(basis.size))
    terms = basis.expand(raw_sample[:: max(raw_sample.shape[0] // 1000, 1)].T)
    constant = np.ptp(terms, axis=1) == 0
    shift = np.where(constant, terms[:, 0], terms.mean(axis=1))
    shift[0] = 0.0
    return replace(basis, shift=shift, spread=np.where(constant, 1.0, terms.std(axis=1)))
