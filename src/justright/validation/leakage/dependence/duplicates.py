"""Group duplicate and near-duplicate rows, so that folds can keep them together.

No label is read.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from justright.table.column import Column
from justright.table.encoding.identifiers import holds_sentences
from justright.table.rows import column_at, column_names, is_numeric_array, is_sparse
from justright.table.stream import Stream
from justright.table.transformer import offered_columns
from justright.validation.leakage.association import FINE_LEVELS
from justright.validation.leakage.dependence.context import Dependence, SplitContext
from justright.validation.leakage.dependence.exact_duplicates import (
    LARGEST_GROUP,
    LEAST_GROUPS,
    LEAST_SHARE,
    Matrix,
    repeats_beyond_chance,
    row_hashes,
)
from justright.validation.leakage.dependence.near_duplicates import near_duplicates


def check_duplicates(context: SplitContext) -> Dependence | None:
    found = _duplicates(context)
    if found is None or len(sizes := np.bincount(found)) < 2 * context.n_folds:
        return None
    groups = np.zeros(len(context.data.y), dtype=found.dtype)
    groups[context.data.used] = found
    reason = (
        f"{sizes[sizes > 1].sum():,} rows are duplicates or near-duplicates of others, and stay in "
        "one fold with them; detect_copies=False (--no-detect-copies) parts them."
    )
    return Dependence(reason, groups=groups)


def _duplicates(context: SplitContext) -> np.ndarray | None:
    """A group code for each used row, or None if they hold no duplicates."""
    data, preparation, own_model = context.data, context.preparation, context.has_own_model
    table, used = data.X, data.used
    if preparation is None:
        return _repeated_text(table, used, data.columns, []) if own_model else None
    if not context.is_huge:
        matrix = preparation.transform(table)
        groups = find_duplicates(matrix if used.all() else matrix[used], context.seed)
        if groups is None and own_model:
            return _repeated_text(table, used, data.columns, preparation.inputs)
        return groups
    if find_duplicates(preparation.transform(context.compared), context.seed) is None:
        return None
    parts = (part.read() for part in table.parts) if data.is_streamed else [table]
    hashes = np.concatenate([row_hashes(preparation.transform(part)) for part in parts])
    return groups_of_equal(hashes[used])


def _repeated_text(
    table: Any, used: np.ndarray, columns: dict[str, Any], prepared: Collection[str]
) -> np.ndarray | None:
    """Group the rows that are equal in every column, if some of these are free text."""
    if is_sparse(table) or is_numeric_array(table) or isinstance(table, Stream):
        return None
    offered, prepared = set(offered_columns(table, columns)), set(prepared)
    read = {
        name: column_at(table, at) for at, name in enumerate(column_names(table)) if name in offered
    }
    if not any(_is_text(column, name in prepared) for name, column in read.items()):
        return None
    cells = np.column_stack([column.values for column in read.values()])
    groups = groups_of_equal(row_hashes(cells[used]))
    return groups if groups is not None and groups.max() < (1 - LEAST_SHARE) * len(groups) else None


def _is_text(column: Column, is_prepared: bool) -> bool:
    """Text that repeats is prepared as a category, but still has many values and many words."""
    if column.kind != "label" or len(column.levels) < max(FINE_LEVELS, len(column.values) / 10):
        return False
    return not is_prepared or holds_sentences(column)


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

    Those are kept that are least often at their lowest or highest, as binary ones always are.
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
