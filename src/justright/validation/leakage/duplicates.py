"""Group duplicate and near-duplicate rows, so that folds can keep them together.

No label is read.
"""

import numpy as np

from justright.validation.leakage.exact_duplicates import (
    LARGEST_GROUP,
    LEAST_GROUPS,
    Matrix,
    repeats_beyond_chance,
    row_hashes,
)
from justright.validation.leakage.near_duplicates import near_duplicates


def find_duplicates(matrix: Matrix, seed: int = 0) -> np.ndarray | None:
    """A group code per row, or None if the table has no more duplicates than chance gives."""
    n = matrix.shape[0]
    _, codes, counts = np.unique(row_hashes(matrix), return_inverse=True, return_counts=True)
    if len(counts) < LEAST_GROUPS:
        return None
    representatives = np.empty(len(counts), dtype=int)
    representatives[codes] = np.arange(n)
    distinct = matrix[representatives]
    columns = _fullest_columns(distinct)

    groups = near_duplicates(columns, np.random.default_rng(seed))
    if groups is not None:
        codes = groups[codes]
    elif not repeats_beyond_chance(distinct, columns, counts):
        return None
    return groups_of_equal(codes)


def groups_of_equal(keys: np.ndarray) -> np.ndarray | None:
    """A group code per row, shared by the rows of equal key, or None if no two share one."""
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    # A row that fills much of the table is a common value, such as all zeros, and not a duplicate.
    common = counts[codes] > max(LARGEST_GROUP * len(keys), 4)
    if common.any():
        codes[common] = len(counts) + np.arange(common.sum())
        codes = np.unique(codes, return_inverse=True)[1]
    return codes if codes.max() + 1 < len(keys) else None


def _fullest_columns(matrix: Matrix) -> np.ndarray:
    """(n_kept, n), dense: all columns of a small table, and fewer of a long one.

    Those are kept that are least often at their lowest or highest value, as a flag always is.
    """
    n, p = matrix.shape
    keep = min(max(16, 500_000 // n), 512)
    if p > keep:
        if isinstance(matrix, np.ndarray):
            sample = matrix[:4096]
            ends = (sample.min(axis=0), sample.max(axis=0))
            at_an_end = np.max([(sample == end).sum(axis=0) for end in ends], axis=0)
        else:
            at_an_end = n - np.bincount(matrix.indices, minlength=p)
        matrix = matrix[:, np.sort(np.argsort(at_an_end, kind="stable")[:keep])]
    return np.ascontiguousarray(matrix.T) if isinstance(matrix, np.ndarray) else matrix.T.toarray()
