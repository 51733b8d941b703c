"""What a basis learns from the table: its origin and scale, and which columns are binary."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from justright.models.arrays import Array, dense
from justright.models.polynomial.terms.basis import WIDEST_DENSIFIED, Basis, Columns
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import measure

# Binary columns add at most this many products, and one rarer than this share adds none.
MOST_INTERACTIONS, RAREST_CROSSED = 250, 0.05


def rough_columns(sample: Array) -> Columns:
    """Centred near the data, so that sums lose no digits to a large offset. Enough for degree 1."""
    if _stays_sparse(sample):
        return _sparse_columns(sample)
    return _centred(_by_column(sample))[0]


def _stays_sparse(sample: Array) -> bool:
    return sparse.issparse(sample) and sample.shape[1] > WIDEST_DENSIFIED


def _sparse_columns(sample: Array) -> Columns:
    """Centring would fill a column in, so only one that is full and far from zero is centred."""
    head, origin = sample[:50], np.zeros(sample.shape[1])
    full = np.flatnonzero(np.bincount(head.indices) >= head.shape[0])
    values = dense(head[:, full])
    origin[full] = values[0] * (np.ptp(values, axis=0) < 1e-3 * np.abs(values[0]))
    return replace(Columns.as_given(len(origin)), origin=origin, stays_sparse=True)


def _centred(values: np.ndarray) -> tuple[Columns, np.ndarray, np.ndarray]:
    """Rough columns for values (p, m), with the least and the greatest value of each."""
    low, high = values.min(axis=1), values.max(axis=1)
    origin = np.where(low == high, low, values.mean(axis=1))
    scale = np.where(low == high, 1.0, high - low)
    return replace(Columns.as_given(len(values)), origin=origin, scale=scale), low, high


def _by_column(sample: Array) -> np.ndarray:
    """(p, m), with the longer side along memory."""
    sample = dense(sample).T
    return sample if sample.shape[0] > sample.shape[1] else np.ascontiguousarray(sample)


def learn_columns(
    loop: Loop, cells: np.ndarray, sample: Array, weight: np.ndarray | None
) -> Columns:
    """Centre on all rows of `cells`, and tell binary columns from others on a sample."""
    if _stays_sparse(sample):
        return rough_columns(sample)
    if weight is not None:
        sample, weight = sample[weight > 0], weight[weight > 0]
    values = _by_column(sample)
    rough, low, high = _centred(values)
    found = measure(loop, Basis(rough), cells[None], cells)
    is_high = values == high[:, None]
    is_binary = (is_high | (values == low[:, None])).all(axis=1)
    crossed, pairs = _interactions(is_high, is_binary, weight)
    return Columns(
        origin=rough.origin + rough.scale * found.mean[0, 1:],
        scale=rough.scale * found.spread[0, 1:],
        continuous=np.flatnonzero(~is_binary),
        crossed=crossed,
        pairs=pairs,
    )


def _interactions(
    is_high: np.ndarray, is_binary: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The binary columns that multiply the continuous ones, and the pairs among them."""
    binary, n_continuous = np.flatnonzero(is_binary), np.count_nonzero(~is_binary)
    if len(binary):
        share = np.average(is_high[binary], axis=1, weights=weight)
        balance = np.minimum(share, 1 - share).round(12)
        ranked = np.argsort(-balance, kind="stable")
        count = np.arange(1, len(binary) + 1)
        affordable = count * n_continuous + count * (count - 1) // 2 <= MOST_INTERACTIONS
        binary = np.sort(binary[ranked[affordable & (balance[ranked] >= RAREST_CROSSED)]])
    # Unless all four combinations occur, a product is linear in the two, as within a category.
    ones = is_high[binary].astype(np.float32)
    both = ones @ ones.T
    only_first = both.diagonal()[:, None] - both
    neither = is_high.shape[1] - both - only_first - only_first.T
    all_occur = np.minimum.reduce([both, only_first, only_first.T, neither]) > 0
    return binary, binary[np.argwhere(np.triu(all_occur))]


def make_basis(columns: Columns, kind: str, degree: int, raw_sample: Array | None = None) -> Basis:
    """A basis on standardized columns or, given a sample to take sizes from, on raw ones."""
    if raw_sample is None:
        return Basis(columns, kind, degree).checked()
    width = len(columns.origin)
    raw = replace(columns, origin=np.zeros(width), scale=np.ones(width))
    basis = Basis(raw, kind, degree).checked()
    if columns.stays_sparse:
        return replace(basis, shift=np.append(0.0, columns.origin), spread=np.ones(basis.size))
    terms = basis.expand(raw_sample[:: max(raw_sample.shape[0] // 1000, 1)].T)
    constant = np.ptp(terms, axis=1) == 0
    shift = np.where(constant, terms[:, 0], terms.mean(axis=1))
    shift[0] = 0.0
    return replace(basis, shift=shift, spread=np.where(constant, 1.0, terms.std(axis=1)))
