"""The one loop over rows: apply a function to each block, and add up the results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from math import ceil
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from justright.models.arrays import Array, add, device_bytes, to_host
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block, Labels, Part, Pass, cell_counts
from justright.parallel import single_threaded_blas, thread_map

PART_ROWS, GPU_PART_ROWS = 2**17, 2**23
# Expanded terms are kept between passes up to this size, and a sorted table up to that.
KEPT_TERM_BYTES, KEPT_PART_BYTES = 24 * 2**20, 150 * 2**20
# With fewer rows than this, handing work to a thread costs more than it saves.
ROWS_PER_THREAD = 1500
# With less work than this in a cell, threads spend their time waiting for the interpreter.
THREADED_CELL_WORK = 200_000


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of the prepared table: `convert(source)` is their (m, p) matrix."""

    rows: slice
    source: Any  # the matrix itself, or a part of a stream
    convert: Callable[[Any], Array] | None = None

    def load(self, labels: Labels, n_cells: int, xp: Any = np) -> Part:
        x = self.source if self.convert is None else self.convert(self.source.read())
        return Part.load(x, labels, n_cells, xp)


class Runner(Protocol):
    """A way to run the loop."""

    @property
    def n_jobs(self) -> int:
        """The threads of this process that may work on rows once they are gathered."""

    def part_rows(self, n_rows: int) -> int:
        """How many rows of a table in memory to put in a part."""

    def hold(self, piece: Piece, labels: Labels, n_cells: int, table_bytes: int) -> Any:
        """A handle on the part, through which `run` reaches it."""

    def run(self, function: Callable[..., Any], job: Pass, parts: list[Any]) -> Iterator[Any]:
        """The total of each part, in order."""


@dataclass(frozen=True)
class LocalRunner:
    """Threads of this process, on the CPU or on the device of another array library."""

    n_jobs: int = 1
    xp: Any = np

    def part_rows(self, n_rows: int) -> int:
        if self.xp is not np:
            return GPU_PART_ROWS
        threads = max(min(self.n_jobs, n_rows // ROWS_PER_THREAD), 1)
        parts_per_thread = ceil(n_rows / (threads * PART_ROWS))
        return ceil(n_rows / (threads * parts_per_thread))

    def hold(self, piece: Piece, labels: Labels, n_cells: int, table_bytes: int) -> Any:
        load = partial(piece.load, labels, n_cells, self.xp)
        is_kept = table_bytes < (KEPT_PART_BYTES if self.xp is np else device_bytes(self.xp) / 4)
        return cache(load) if is_kept else load

    def run(self, function: Callable[..., Any], job: Pass, parts: list[Any]) -> Iterator[Any]:
        threads = self.n_jobs if self.xp is np else 1
        job = replace(job, threads=threads) if min(threads, len(parts)) > 1 else job
        with single_threaded_blas():
            yield from thread_map(lambda load: load().total(function, job), parts, threads)


class Loop:
    """A table's rows, labelled and cut into parts, ready for any number of passes."""

    def __init__(
        self, pieces: list[Piece], width: int, labels: Labels, n_cells: int, runner: Runner
    ) -> None:
        self.width, self.labels, self.n_cells, self.runner = width, labels, n_cells, runner
        self.n_rows = pieces[-1].rows.stop
        entries = sum(
            getattr(piece.source, "nnz", (piece.rows.stop - piece.rows.start) * width)
            for piece in pieces
        )
        table_bytes = 8 * (entries + 3 * self.n_rows)
        self._parts = [
            runner.hold(piece, labels.at(piece.rows), n_cells, table_bytes) for piece in pieces
        ]

    @classmethod
    def over(
        cls, matrix: Array, labels: Labels, n_cells: int, runner: Runner, row_work: float = np.inf
    ) -> "Loop":
        """`row_work` is the products that a typical pass makes for a row and a fit, if known."""
        n_rows, width = matrix.shape
        step = runner.part_rows(n_rows)
        if n_rows * row_work / n_cells < THREADED_CELL_WORK:
            step = max(step, PART_ROWS)
        cuts = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
        pieces = [Piece(rows, matrix[rows] if len(cuts) > 1 else matrix) for rows in cuts]
        return cls(pieces, width, labels, n_cells, runner)

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows in each cell."""
        return cell_counts(self.labels.cell, self.n_cells)

    def total(
        self,
        function: Callable[..., Any],
        basis: Basis,
        cells: np.ndarray,
        *arguments: Any,
        n_outputs: int = 1,
        needed: np.ndarray | None = None,
    ) -> Any:
        """The sum of `function(block, *arguments)` over the rows of the cells marked true.

        Blocks that hold none of the `needed` cells are skipped.
        """
        keep = basis.columns.stays_sparse or self.n_rows * basis.size * 8 <= KEPT_TERM_BYTES
        masks = (tuple(cells.tolist()), tuple((cells if needed is None else needed).tolist()))
        job = Pass(basis, *masks, arguments, keep, n_outputs)
        return reduce(add, self.runner.run(function, job, self._parts), None)

    def gathered(self, basis: Basis, cells: np.ndarray) -> tuple[Array, Labels]:
        """The terms (n_rows, n_terms) and labels of these cells, all at once in memory."""
        blocks, labels = zip(*self.total(_whole, basis, cells), strict=True)
        if basis.columns.stays_sparse:
            return sparse.vstack(blocks, format="csr"), Labels.joined(labels)
        if len(blocks) == 1 and blocks[0].flags.c_contiguous:
            return blocks[0], labels[0]
        by_row = np.empty((sum(map(len, blocks)), basis.size))
        return np.concatenate(blocks, out=by_row), Labels.joined(labels)


def _whole(block: Block) -> list[tuple[Array, Labels]]:
    return [(block.terms.T, block.labels.map(to_host))]
