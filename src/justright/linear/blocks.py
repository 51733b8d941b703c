"""A part of the table, sorted by cell and cut into blocks of polynomial terms.

A *cell* is a set of rows that every fit treats alike: a fold, say, or the test rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from justright.linear.arrays import Array, add, map_arrays, namespace, to_host
from justright.linear.basis import Basis

# Terms in a block: on a CPU about what its cache holds; a GPU wants few, large launches.
CPU_BLOCK_TERMS, GPU_BLOCK_TERMS = 2**18, 2**27


@dataclass(frozen=True)
class Labels:
    """All that is known of each row besides its features."""

    y: Array  # numbers, or class positions
    cell: Array
    weight: Array | None = None
    unit: Array | None = None  # what its validation loss is added to

    def map(self, function: Callable[[Array], Array]) -> "Labels":
        return Labels(*map_arrays(function, (self.y, self.cell, self.weight, self.unit)))


@dataclass(frozen=True)
class Block:
    terms: Array  # (n_terms, m); sparse for a wide sparse table
    labels: Labels
    runs: list[tuple[int, slice]]  # each cell that is present, and where its rows are

    def membership(self, train: Array) -> Array:
        """(n_fits, m): for each row, the entry of `train` (n_fits, n_cells) for its cell."""
        member = namespace(train).empty((train.shape[0], self.terms.shape[1]))
        for cell, rows in self.runs:
            member[:, rows] = train[:, cell : cell + 1]
        return member


@dataclass
class Part:
    x: Array  # (m, p), in the table's order
    order: Array  # sorts the rows by cell
    labels: Labels  # sorted
    bounds: list[int]  # cell c is rows bounds[c] to bounds[c + 1] of the sorted order
    _kept: tuple[Any, list[Block]] = field(default_factory=lambda: (None, []))

    @classmethod
    def load(cls, x: Array, labels: Labels, n_cells: int, xp: Any = np) -> "Part":
        if xp is not np:
            x, labels = xp.asarray(x), labels.map(xp.asarray)
        order = xp.argsort(labels.cell, stable=True)
        labels = labels.map(lambda values: xp.take(values, order))
        edges = xp.arange(n_cells + 1, dtype=labels.cell.dtype)
        return cls(x, order, labels, to_host(xp.searchsorted(labels.cell, edges)).tolist())

    def total(self, function: Callable[..., Any], job: "Pass") -> Any:
        """The sum of `function(block, *arguments)` over the blocks of the wanted cells."""
        xp = namespace(self.order)
        arguments = job.arguments if xp is np else map_arrays(xp.asarray, job.arguments)
        blocks: Any = self._blocks(job)
        if job.keep:
            if self._kept[0] != (job.basis, job.cells):
                self._kept = ((job.basis, job.cells), list(blocks))
            blocks = self._kept[1]
        total = None
        # A diverging trial step overflows; the solvers see that in the loss and step back.
        with np.errstate(over="ignore", invalid="ignore"):
            # NumPy copies broadcast rows that are shorter than its buffer. This ends with errstate.
            np.setbufsize(512)
            for block in blocks:
                total = add(total, function(block, *arguments))
        return total if xp is np else map_arrays(to_host, total)

    def _blocks(self, job: "Pass") -> Iterator[Block]:
        xp, bounds, basis, cells = namespace(self.order), self.bounds, job.basis, job.cells
        if basis.columns.stays_sparse:
            most = 2**15
        elif xp is np:
            # Threads take turns at the interpreter between calls, so many need longer calls.
            stretch = min(max(job.threads // 2, 1), 8)
            most = min(max(CPU_BLOCK_TERMS // basis.size, 1024), 4096) * stretch
        else:
            most = min(GPU_BLOCK_TERMS // basis.size, 2**20)
        for wanted, group in groupby(range(len(cells)), cells.__getitem__):
            neighbours = list(group)
            first, last = bounds[neighbours[0]], bounds[neighbours[-1] + 1]
            if not wanted or first == last:
                continue
            # Cells that are work enough by themselves are not mixed, which spares weighing each row.
            large = (last - first) / len(neighbours) >= min(most / 2, 40_000 / basis.size)
            edges = bounds[neighbours[0] : neighbours[-1] + 2] if large else [first, last]
            for start, stop in _even_cuts(edges, most):
                runs = [
                    (cell, slice(max(bounds[cell], start) - start, end - start))
                    for cell in neighbours
                    if (end := min(bounds[cell + 1], stop)) > max(bounds[cell], start)
                ]
                yield self._block(basis, slice(start, stop), runs)

    def _block(self, basis: Basis, rows: slice, runs: list[tuple[int, slice]]) -> Block:
        order = self.order[rows]
        if sparse.issparse(self.x) or isinstance(self.x, np.ndarray):
            x = self.x[order]
        else:
            x = namespace(order).take(self.x, order, axis=0)
        return Block(basis.expand(x.T), self.labels.map(lambda values: values[rows]), runs)


def _even_cuts(edges: list[int], most: int) -> Iterator[tuple[int, int]]:
    for first, last in pairwise(edges):
        count = -((first - last) // most)
        yield from pairwise(first + (last - first) * k // max(count, 1) for k in range(count + 1))


@dataclass(frozen=True)
class Pass:
    """What one pass over the rows is to see."""

    basis: Basis
    cells: tuple[bool, ...]
    arguments: tuple[Any, ...]
    keep: bool  # whether the terms are few enough to keep for the next pass
    threads: int = 1
