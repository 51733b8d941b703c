"""Tell duplicated rows from rows that are equal by chance, as they are in a table of few values."""

from itertools import combinations, pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from justright.validation.leakage.association import FINE_LEVELS

Matrix: TypeAlias = np.ndarray | sparse.csr_array | sparse.csr_matrix

LEAST_SHARE = 0.01  # fewer duplicates than this cannot move a score
LEAST_GROUPS = 5
LARGEST_GROUP = 0.1  # of the rows: half a fold
TIMES_CHANCE = 8  # how far exact duplicates must outnumber those expected
WINDOWS = 6  # runs of neighbouring columns, on each of which two rows agree or not


def row_hashes(matrix: Matrix, first_column: int = 0) -> np.ndarray:
    """A uint64 per row that depends on that row alone, whether it is stored dense or sparse.

    It is the sum of its cells' hashes, so those of windows of columns add up to the row's.
    """
    n, p = matrix.shape
    salts = _scramble(np.arange(1, p + 1, dtype=np.uint64) + np.uint64(first_column), 1) | 1

    def cells(values: np.ndarray, salts: np.ndarray) -> np.ndarray:
        # Adding 0.0 makes a copy, and turns −0.0 into 0.0.
        return _scramble(np.add(values, 0.0, dtype=np.float64).view(np.uint64), salts)

    if not isinstance(matrix, np.ndarray):
        sums = cells(matrix.data, salts[matrix.indices]).cumsum()
        return np.diff(np.insert(sums, 0, 0)[matrix.indptr])
    blocks = np.array_split(matrix, n * p // 2**15 + 1)  # each stays in cache
    return np.concatenate([np.einsum("ij->i", cells(block, salts)) for block in blocks])


def _scramble(bits: np.ndarray, salts: np.ndarray | int) -> np.ndarray:
    """In place. Zero stays zero, so that a sparse row can leave it out."""
    for odd in (salts * np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)):
        bits ^= bits >> 32
        bits *= odd
    bits ^= bits >> 29
    return bits


def repeats_beyond_chance(distinct: Matrix, columns: np.ndarray, counts: np.ndarray) -> bool:
    """`distinct` has each row once, and `counts` how often it occurs.

    `columns` is its transpose, dense, or a part of that.
    """
    repeated = np.count_nonzero(counts > 1)
    if repeated < LEAST_GROUPS or len(counts) > (1 - LEAST_SHARE) * counts.sum():
        return False
    # A whole table that was repeated shows in the counts, however few its values are.
    if len(counts) >= FINE_LEVELS and np.gcd.reduce(counts) > 1 and np.ptp(counts) > 0:
        return True
    chance = max(_chance_from_near_misses(distinct), _chance_from_rounding(columns))
    return bool(repeated > TIMES_CHANCE * chance)


def _chance_from_near_misses(distinct: Matrix) -> float:
    """How many rows chance would repeat, judged by the pairs of distinct rows that nearly agree.

    Among pairs that agree outside two windows of columns, agreeing in one is taken to be
    independent of agreeing in the other. Three cells of that 2 × 2 table then give the fourth.
    """
    edges = _window_edges(distinct)
    if len(edges) == 2:
        # One categorical column repeats by nature.
        return np.inf if distinct.shape[1] > 1 else 0.0
    windows = [row_hashes(distinct[:, start:stop], start) for start, stop in pairwise(edges)]
    whole = np.sum(windows, axis=0)
    alone = [_equal_pairs(whole - window) for window in windows]
    # However the windows depend on each other, a long and varied one seldom agrees by chance.
    pairs = len(whole) * (len(whole) - 1) / 2
    at_most = [100 * _equal_pairs(w) / pairs * near for w, near in zip(windows, alone, strict=True)]
    chance = 0.0
    for a, b in combinations(np.flatnonzero(alone), 2):
        both = _equal_pairs(whole - windows[a] - windows[b]) - alone[a] - alone[b]
        expected = alone[a] * alone[b] / max(both, min(alone[a], alone[b]))
        chance = max(chance, min(expected, at_most[a], at_most[b]))
    return chance


def _window_edges(matrix: Matrix) -> list[int]:
    """Cut the columns into a few windows, never inside the one-hot block of a category."""
    raised = matrix > matrix.min(axis=0) if isinstance(matrix, np.ndarray) else matrix != 0
    left, right = raised[:, :-1], raised[:, 1:]
    together = left & right if isinstance(matrix, np.ndarray) else left.multiply(right)
    cuts = np.concatenate([[0], np.flatnonzero(together.sum(axis=0)) + 1, [matrix.shape[1]]])
    if raised.sum() > 2 * len(cuts) * matrix.shape[0]:  # not one-hot blocks, but sparse counts
        cuts = np.arange(matrix.shape[1] + 1)
    return np.unique(cuts[np.arange(WINDOWS + 1) * (len(cuts) - 1) // WINDOWS]).tolist()


def _equal_pairs(keys: np.ndarray) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _chance_from_rounding(columns: np.ndarray) -> float:
    """How many rows chance would repeat, judged by the most varied column.

    Where that is rounded, two rows are equal in it half as often as they are one step apart.
    """
    steps = np.diff(np.sort(columns))
    j = np.count_nonzero(steps, axis=1).argmax()
    step = steps[j].min(where=steps[j] > 0, initial=np.inf)
    if steps[j].all():  # the other columns may all be functions of this one
        apart = steps[j]
    else:
        rest = row_hashes(np.delete(columns, j, axis=0).T)
        order = np.lexsort((columns[j], rest))
        apart = np.diff(columns[j, order])[np.diff(rest[order]) == 0]
    return (np.count_nonzero(apart < 1.001 * step) - 1) / 2
