"""A part of the table, sorted by cell and cut into blocks of polynomial terms.

A *cell* is a set of rows that every fit treats alike: a fold, say, or the test rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from justright.models.arrays import Array, add, map_arrays, namespace, to_host
from justright.models.polynomial.terms.basis import Basis

# Terms in a block: on a CPU about what its cache holds; a GPU wants few, large launches.
CPU_BLOCK_TERMS, GPU_BLOCK_TERMS = 2**18, 2**27


def cell_counts(cell: np.ndarray, n_cells: int) -> np.ndarray:
    # In slices, since bincount first makes a copy with eight bytes for each row.
    slices = np.array_split(cell, len(cell) // 2**16 + 1)
    return np.sum([np.bincount(each, minlength=n_cells) for each in slices], axis=0)


@dataclass(frozen=True)
class Labels:
    """All that is known of each row besides its features."""

    y: Array  # numbers, or class positions
    cell: Array
    weight: Array | None = None
    unit: Array | None = None  # what its validation loss is added to

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        """What the solvers need of these parts, end to end."""
        y, cell, weight = zip(*((each.y, each.cell, each.weight) for each in parts), strict=True)
        weights = None if weight[0] is None else np.concatenate(weight)
        return cls(np.concatenate(y), np.concatenate(cell), weights)

    def at(self, rows: Any) -> "Labels":
        return self.map(lambda values: values[rows])

    def map(self, function: Callable[[Array], Array]) -> "Labels":
        return Labels(*map_arrays(function, (self.y, self.cell, self.weight, self.unit)))


@dataclass(frozen=True)
class Block:
    terms: Array  # (n_terms, m); sparse for a wide sparse table
    labels: Labels
    runs: list[tuple[int, slice]]  # each cell that is present, and where its rows are

    @cached_property
    def by_row(self) -> Array:
        """The terms transposed, which takes as long as a small product if they are sparse."""
        return self.terms.T

    @property
    def weights(self) -> Array:
        """The weight of each row; ones where the table has none."""
        xp, weight = namespace(self.labels.y), self.labels.weight
        return xp.ones(self.terms.shape[1]) if weight is None else weight

    def fit_weights(self, train: Array) -> Array:
        """(n_fits, m): the weight of each row in the fits that `train` on its cell, else 0."""
        member = namespace(train).empty((train.shape[0], self.terms.shape[1]))
        for cell, rows in self.runs:
            member[:, rows] = train[:, cell : cell + 1]
        return member if self.labels.weight is None else member * self.labels.weight


@dataclass
class Part:
    x: Array  # (p, m), sorted
    labels: Labels
    bounds: list[int]  # cell c is rows bounds[c] to bounds[c + 1] of the sorted order
    _kept: tuple[Any, list[Block]] = field(default_factory=lambda: (None, []))

    @classmethod
    def load(cls, x: Array, labels: Labels, n_cells: int, xp: Any = np) -> "Part":
        if xp is not np:
            x, labels = xp.asarray(x), labels.map(xp.asarray)
        order = xp.argsort(labels.cell, stable=True)
        labels = labels.map(lambda values: xp.take(values, order))
        edges = xp.arange(n_cells + 1, dtype=labels.cell.dtype)
        if sparse.issparse(x):
            x = x[order].T
        elif xp is np and x.flags.c_contiguous:
            x = (x if n_cells == 1 else x.take(order, axis=0)).T
            # The longer side is to run along memory.
            x = x if len(x) > len(order) else np.ascontiguousarray(x)
        else:
            x = xp.take(x.T, order, axis=1)
        return cls(x, labels, to_host(xp.searchsorted(labels.cell, edges)).tolist())

    def total(self, function: Callable[..., Any], job: "Pass") -> Any:
        """The sum of `function(block, *arguments)` over the blocks of the wanted cells."""
        xp = namespace(self.labels.y)
        arguments = job.arguments if xp is np else map_arrays(xp.asarray, job.arguments)
        blocks: Any = self._blocks(job)
        if job.keep:
            # Read once, since another thread may keep other blocks meanwhile.
            key, kept = (job.basis, job.cells, job.n_outputs), self._kept
            if kept[0] != key:
                self._kept = kept = (key, list(blocks))
            blocks = kept[1]
        total = None
        # A diverging trial step overflows; the solvers see that in the loss and step back.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in blocks:
                if job.needs(block.runs):
                    total = add(total, function(block, *arguments))
        return total if xp is np else map_arrays(to_host, total)

    def _blocks(self, job: "Pass") -> Iterator[Block]:
        bounds, cells = self.bounds, job.cells
        most, least_alone = job.block_rows(on_host=namespace(self.labels.y) is np)
        for wanted, group in groupby(range(len(cells)), cells.__getitem__):
            neighbours = list(group)
            first, last = bounds[neighbours[0]], bounds[neighbours[-1] + 1]
            if not wanted or first == last:
                continue
            # Cells that are work enough alone are not mixed, so that fits can skip whole blocks.
            large = (last - first) / len(neighbours) >= least_alone
            edges = bounds[neighbours[0] : neighbours[-1] + 2] if large else [first, last]
            for start, stop in _even_cuts(edges, most):
                runs = [
                    (cell, slice(max(bounds[cell], start) - start, end - start))
                    for cell in neighbours
                    if (end := min(bounds[cell + 1], stop)) > max(bounds[cell], start)
                ]
                if not (job.keep or job.needs(runs)):
                    continue
                rows = slice(start, stop)
                x = self.x if stop - start == self.x.shape[1] else self.x[:, rows]
                yield Block(job.basis.expand(x), self.labels.at(rows), runs)


def _even_cuts(edges: list[int], most: int) -> Iterator[tuple[int, int]]:
    for first, last in pairwise(edges):
        count = ceil((last - first) / most)
        yield from pairwise(first + (last - first) * k // max(count, 1) for k in range(count + 1))


@dataclass(frozen=True)
class Pass:
    """What one pass over the rows is to see."""

    basis: Basis
    cells: tuple[bool, ...]
    needed: tuple[bool, ...]  # those of the cells without which a block is skipped
    arguments: tuple[Any, ...]
    keep: bool  # whether the terms are few enough to keep for the next pass
    n_outputs: int = 1
    threads: int = 1

    def needs(self, runs: list[tuple[int, slice]]) -> bool:
        return any(self.needed[cell] for cell, _ in runs)

    def block_rows(self, on_host: bool) -> tuple[int, float]:
        """The most rows in a block, and the fewest for which a cell gets blocks of its own."""
        # There are about as many fits as cells, and each has a score for each row and output.
        size, scores = self.basis.size, self.n_outputs * len(self.cells)
        if self.basis.columns.stays_sparse:
            return 2**15, 2**14
        if not on_host:
            most = min(GPU_BLOCK_TERMS // (size + 4 * scores), 2**20)
            return most, most / 8
        # Threads take turns at the interpreter between calls, so the more there are, the longer
        # the calls must be.
        stretch = 1 if self.threads == 1 else min(max(self.threads // 2, 2), 8)
        most = min(max(CPU_BLOCK_TERMS // size, 1024), 4096, 2**21 // scores + 64) * stretch
        return most, min(most / 2, max(100_000 / (size + 2 * scores), 100))
