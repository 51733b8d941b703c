"""Assign rows to the test set, to folds, and to the slices of a learning curve.

What a row gets follows from the seed and from its position within its class, and from nothing
that comes after it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

SLICES = 16  # equal parts of a fold's training rows; a learning curve trains on the first few
# Every leading part of this order is spread evenly, so a few rows still reach every subset.
_SLICE_ORDER = np.array([0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15], dtype=np.int8)
_SHUFFLES = (
    512  # picking among a few shuffles of the folds is quicker than shuffling for each round
)


def positions_by_code(codes: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The positions that hold 0, then those that hold 1, and so on."""
    if count <= 8:
        return (np.flatnonzero(codes == code) for code in range(count))
    order = np.argsort(codes, kind="stable")
    return iter(np.split(order, np.searchsorted(codes[order], np.arange(1, count + 1)))[:count])


def _held_out(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """The test rows' positions: one at random from each stretch of 1 / share rows."""
    if share == 0 or count < 3:
        return np.zeros(0, dtype=np.intp)
    edges = (np.arange(int(count * share) + 2) / share + 1e-9).astype(np.intp)
    positions = edges[:-1] + (rng.random(len(edges) - 1) * np.diff(edges)).astype(np.intp)
    return positions[: np.searchsorted(positions, count)]


def _rounds(count: int, folds: int, rng: np.random.Generator, dtype: np.dtype) -> np.ndarray:
    """Each round of `folds` rows gives one to every fold, in a shuffled order."""
    shuffles = rng.random((max(_SHUFFLES * 5 // folds, 2), folds)).argsort(axis=1).astype(dtype)
    picks = (rng.random(-(-count // folds)) * len(shuffles)).astype(np.intp)
    return shuffles.take(picks, axis=0).ravel()[:count]


def _assign(count: int, folds: int, test_share: float, seed: list[int]) -> np.ndarray:
    """A fold for each of `count` rows of one class, or `folds` itself for a test row."""
    assigned = np.full(count, folds, dtype=np.min_scalar_type(-folds - 2))
    learning = np.ones(count, dtype=bool)
    held = _held_out(count, test_share, np.random.default_rng([*seed, 0]))
    learning[held] = False
    rng = np.random.default_rng([*seed, 1])
    assigned[learning] = _rounds(count - len(held), folds, rng, assigned.dtype)
    return assigned


def assign_rows(
    classes: np.ndarray | None, n_rows: int, folds: int, test_share: float, seed: list[int]
) -> np.ndarray:
    """A fold for each row, or `folds` for a test row. Each class is assigned on its own."""
    if classes is None:
        return _assign(n_rows, folds, test_share, seed)
    assigned = np.empty(n_rows, dtype=np.min_scalar_type(-folds - 2))
    for rows in positions_by_code(classes, int(classes.max()) + 1):
        if len(rows):
            # Seeded by where the class first appears, so that what it is called changes nothing.
            assigned[rows] = _assign(len(rows), folds, test_share, [*seed, int(rows[0])])
    return assigned


def assign_groups(
    groups: np.ndarray, classes: np.ndarray | None, folds: int, test_share: float, seed: list[int]
) -> np.ndarray:
    """A fold for each row, or `folds` for a test row, with each group kept whole.

    Groups are assigned in order of their rarest class and their size, so like ones are spread out.
    """
    sizes = np.bincount(groups)
    order = np.random.default_rng([*seed, 2]).permutation(np.flatnonzero(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    if classes is not None:
        # Classes of equal size rank by where they first appear, and not by what they are called.
        counts = np.bincount(classes)
        first = np.full(len(counts), len(classes))
        np.minimum.at(first, classes, np.arange(len(classes)))
        rarity = np.argsort(np.lexsort((first, -counts)))
        rarest = np.zeros(len(sizes), dtype=rarity.dtype)
        np.maximum.at(rarest, groups, rarity[classes])
        order = order[np.argsort(rarest[order], kind="stable")]
    in_order = _assign(len(order), folds, test_share, seed)
    assigned = np.zeros(len(sizes), dtype=in_order.dtype)
    assigned[order] = in_order
    return assigned[groups]


def assign_slices(
    cell: np.ndarray,
    learning: np.ndarray,
    classes: np.ndarray | None,
    groups: np.ndarray | None,
    seed: list[int],
) -> np.ndarray:
    """A slice for each row of the `learning` cells.

    Slice 0 gets a row of each class from two cells, so that it has one whichever is left out.
    """
    rng = np.random.default_rng([*seed, 3])
    slices = np.zeros(len(cell), dtype=np.int8)
    if groups is not None:
        slices = rng.permutation(np.resize(_SLICE_ORDER, groups.max() + 1))[groups]
    placed, seen = np.zeros((2, 1 if classes is None else int(classes.max()) + 1), dtype=int)
    for rows, wanted in zip(positions_by_code(cell, len(learning)), learning, strict=True):
        parts: Iterable[Any] = [slice(None)]
        if classes is not None:
            parts = positions_by_code(classes[rows], len(placed))
        for label, part in enumerate(parts if wanted else []):
            own = rows[part]
            if groups is None:
                slots = np.resize(np.roll(_SLICE_ORDER, -placed[label]), len(own))
                slices[own] = rng.permutation(slots)
                placed[label] += len(own)
            if len(own) and seen[label] < 2:
                slices[own[slices[own].argmin()]] = 0
                seen[label] += 1
    return slices
