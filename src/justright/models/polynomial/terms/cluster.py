"""The loop over rows on the workers of a Dask cluster."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

from justright.errors import InputError
from justright.models.polynomial.terms.blocks import Labels, Part, Pass
from justright.models.polynomial.terms.loop import PART_ROWS, Piece
from justright.table.rows import is_frame

CONNECT_SECONDS = 4
WORKER_SECONDS = 30


def active_client() -> Any:
    """The current `distributed.Client`, or None. Without the import there can be none."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make a client of the scheduler at `address` the active one."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask, which the "dask" extra installs.') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
    with client:
        yield


def _load(rows: slice, source: Any, convert: Any, labels: Labels, n_cells: int) -> Part:
    """`source` is a matrix, a part of a file, or the partition of a Dask frame, computed."""
    if convert is not None and is_frame(source):
        source, convert = convert(source), None
    return Piece(rows, source, convert).load(labels, n_cells)


@dataclass(frozen=True)
class ClusterRunner:
    """Each part is a task, not scattered data, so Dask loads it again if its worker dies."""

    client: Any
    n_jobs = 1

    def __post_init__(self) -> None:
        if self.client.nthreads():
            return
        # An adaptive cluster starts workers only while a task is waiting for one.
        probe = self.client.submit(int, pure=False)
        try:
            probe.result(timeout=WORKER_SECONDS)
        except TimeoutError as error:
            probe.cancel()
            raise InputError(
                f"The Dask scheduler has had no workers for {WORKER_SECONDS} seconds."
            ) from error

    def part_rows(self, n_rows: int) -> int:
        threads = sum(self.client.nthreads().values())
        return max(min(ceil(n_rows / max(2 * threads, 1)), PART_ROWS), 1024)

    def hold(self, piece: Piece, labels: Labels, n_cells: int, table_bytes: int) -> Any:
        partition = getattr(piece.source, "delayed", None)
        source = piece.source if partition is None else self.client.compute(partition)
        # In a closure, so that Dask does not take the dataclasses apart to look for its own tasks.
        load = partial(_load, piece.rows, convert=piece.convert, labels=labels, n_cells=n_cells)
        if partition is None:
            return self.client.submit(partial(load, source), pure=False)
        return self.client.submit(load, source, pure=False)

    def run(self, function: Callable[..., Any], job: Pass, parts: list[Any]) -> Iterator[Any]:
        # A copy of the basis arrives with every task, so kept terms would never be recognized.
        total = partial(Part.total, function=function, job=replace(job, keep=False))
        totals = self.client.map(total, parts, pure=False)
        for start in range(0, len(totals), 16):
            yield from self.client.gather(totals[start : start + 16])
