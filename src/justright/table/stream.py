"""A table too large for memory, read one part at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from justright.limits import MAX_ROWS, refuse_above

if TYPE_CHECKING:
    import pandas as pd

PART_ROWS = 250_000
PART_CELLS = 2_500_000


class Source(Protocol):
    """Where the rows of one part lie. It is small and can be pickled."""

    def read(self, columns: Sequence[str]) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Part:
    start: int
    n_rows: int
    columns: tuple[str, ...]
    source: Source

    def read(self) -> pd.DataFrame:
        return self.source.read(self.columns)

    @property
    def delayed(self) -> Any:
        """The partition of a Dask data frame as a delayed object; None for a part of a file."""
        return self.source.delayed(self.columns) if isinstance(self.source, _Partition) else None


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    columns: list[str]
    parts: list[Part]
    attrs: dict[str, str] = field(default_factory=dict)
    # Temporary files behind the parts last as long as some stream holds their owner.
    scratch: object = None

    @classmethod
    def of(
        cls, columns: Sequence[str], sources: Sequence[tuple[Source, int]], **rest: Any
    ) -> Stream:
        """Lay sources, each with its number of rows, end to end."""
        parts, start, names = [], 0, tuple(columns)
        for source, size in sources:
            if size:
                parts.append(Part(start, size, names, source))
                start += size
        refuse_above(MAX_ROWS, start, "rows", "Use a sample of them.")
        return cls(list(columns), parts, **rest)

    @property
    def n_rows(self) -> int:
        return self.parts[-1].start + self.parts[-1].n_rows if self.parts else 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    def __repr__(self) -> str:
        return f"Stream({self.n_rows:,} rows, {len(self.columns):,} columns)"

    def select(self, columns: Sequence[str]) -> Stream:
        names = tuple(columns)
        parts = [replace(part, columns=names) for part in self.parts]
        return replace(self, columns=list(names), parts=parts)

    def take(self, indices: np.ndarray) -> pd.DataFrame:
        """The given rows in the given order, reading only the parts that hold them."""
        if indices.size and not 0 <= indices.min() <= indices.max() < self.n_rows:
            raise IndexError(f"Rows run from 0 to {self.n_rows - 1}.")
        order = np.argsort(indices, kind="stable")
        ascending = indices[order]
        groups = np.split(ascending, np.searchsorted(ascending, [p.start for p in self.parts[1:]]))
        pieces = [
            part.read().take(rows - part.start)
            for part, rows in zip(self.parts, groups, strict=True)
            if rows.size
        ] or [self.parts[0].read().iloc[:0]]
        return self._join(pieces).take(np.argsort(order)).reset_index(drop=True)

    def read(self) -> pd.DataFrame:
        return self._join([part.read() for part in self.parts])

    def _join(self, pieces: list[pd.DataFrame]) -> pd.DataFrame:
        import pandas as pd

        frame = pd.concat(pieces, ignore_index=True)
        for name, dtype in pieces[0].dtypes.items():
            # Joining parts that hold different categories loses the type.
            if isinstance(dtype, pd.CategoricalDtype):
                frame[name] = frame[name].astype("category")
        frame.attrs.update(self.attrs)
        return frame

    def column(self, name: str) -> Any:
        """One whole column: an array of numbers or dates, or else a pandas Categorical."""
        import pandas as pd

        values: np.ndarray | None = None
        levels: dict[object, int] = {}
        for part in self.select([name]).parts:
            piece = _compact(part.read().iloc[:, 0], levels)
            if values is None:
                values = np.empty(self.n_rows, piece.dtype)
            values = values.astype(np.result_type(values, piece), copy=False)
            values[part.start : part.start + part.n_rows] = piece
        if levels:
            return pd.Categorical.from_codes(values, list(levels)[1:])
        return values


# The first entry of `levels`, so that a column of labels is known as one even if all are missing.
_MISSING = object()


def _compact(series: pd.Series, levels: dict[object, int]) -> np.ndarray:
    """Numbers and dates as they are; labels as codes in `levels`, which grows."""
    import pandas as pd

    if isinstance(series.dtype, pd.DatetimeTZDtype):
        return series.dt.tz_convert(None).to_numpy()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy()
    codes, labels = pd.factorize(series)
    levels.setdefault(_MISSING, -1)
    known = [levels.setdefault(label, len(levels) - 1) for label in labels.tolist()]
    return np.array([*known, -1], np.min_scalar_type(-len(levels)))[codes]


@dataclass(frozen=True)
class _Partition:
    partition: Any
    names: tuple[str, ...]

    def delayed(self, columns: Sequence[str]) -> Any:
        import dask

        return dask.delayed(_selected, pure=True)(self.partition, self.names, tuple(columns))

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        return self.delayed(columns).compute()


def _selected(frame: pd.DataFrame, names: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    return frame.set_axis(list(names), axis=1)[list(columns)].reset_index(drop=True)


def is_shuffled(frame: Any) -> bool:
    """Whether a Dask frame or series gives its rows in a new order each time it is computed.

    A merge, sort or `set_index` sends rows past a barrier task, and they stay as they arrived.
    """
    from dask.utils import key_split

    return any("barrier" in key_split(key) for key in frame.__dask_graph__())


def stream_dask(frame: Any, names: Sequence[str]) -> Stream:
    import dask

    # Columns are read in separate passes, which must all see the rows in one order.
    partitions = (frame.persist() if is_shuffled(frame) else frame).to_delayed()
    sizes = dask.compute(*[dask.delayed(len)(partition) for partition in partitions])
    sources = [_Partition(partition, tuple(names)) for partition in partitions]
    return Stream.of(names, list(zip(sources, sizes, strict=True)))
