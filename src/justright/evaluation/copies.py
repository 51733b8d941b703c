"""Find rows that are copies of each other, so that folds can keep them together."""

import numpy as np
from scipy import sparse


def row_hashes(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    """A uint64 per row that depends on that row alone, whether it is stored dense or sparse."""
    if isinstance(matrix, np.ndarray):
        return _cell_hashes(matrix, np.arange(matrix.shape[1])).sum(axis=1)
    sums = np.cumsum(_cell_hashes(matrix.data, matrix.indices))
    return np.diff(np.concatenate([np.zeros(1, np.uint64), sums])[matrix.indptr])


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> 32
    bits *= (2 * columns.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> 29
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> 32
    return bits


def find_copies(matrix: np.ndarray | sparse.csr_array, seed: int = 0) -> np.ndarray | None:
    """A group code per row, or None if the table has no more copies than chance gives."""
    _, codes, counts = np.unique(row_hashes(matrix), return_inverse=True, return_counts=True)
    if len(counts) > 0.99 * len(codes) or counts.max() > len(codes) / 10:
        return None
    columns = sparse.csc_array(matrix)
    richest = np.diff(columns.indptr).argmax()
    levels = len(np.unique(columns[:, [richest]].data))
    return codes if matrix.shape[1] > 1 and levels > len(counts) / 2 else None
