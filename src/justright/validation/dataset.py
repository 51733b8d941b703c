"""A table with its target, and whatever else is known of each row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.table.rows import is_sparse, take_rows
from justright.table.sampling import thinned
from justright.table.stream import Stream

WIDE_STREAM = 80  # columns
MOST_TIMES = 10


@dataclass(frozen=True, eq=False)
class MemoryRows:
    """The used rows that can be read at any time: all, or a sample from all along a long table."""

    rows: np.ndarray  # their positions in the dataset, ascending
    table: Any

    def take(self, rows: np.ndarray) -> Any:
        """These rows of the dataset, which must be among those in memory."""
        if len(rows) == len(self.rows):
            return self.table
        return take_rows(self.table, np.searchsorted(self.rows, rows))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Each array has an entry for every row, used or not. None is shared with the caller."""

    X: Any  # of the kind that the user gave
    y: np.ndarray  # numbers, or positions in `classes`
    classes: np.ndarray | None
    target: str  # the name of y
    used: np.ndarray  # False for a row without a target, or of weight zero
    columns: dict[str, Any]  # features, ignore and categorical, where they were given
    memory: MemoryRows
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None  # codes from 0
    group_labels: Any = None  # as the user gave them
    times: np.ndarray | None = None
    parts: np.ndarray | None = None  # "train", "cv" and so on, from the user's `split`
    predictions: np.ndarray | None = None  # of a model that cannot be refitted
    target_column: str | None = None  # if y is a column of X
    is_flat: bool = False  # X was one-dimensional text, and a model is to get it so
    y_like: np.ndarray | None = None  # no rows of y, in the shape and dtype that a model is to get
    ids: np.ndarray | None = None  # of a sample: each row's position in the user's table

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.used))

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.X, Stream)

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.X)

    def row_ids(self, rows: np.ndarray) -> np.ndarray:
        """The positions of these rows in the user's table."""
        return rows if self.ids is None else self.ids[rows]

    def labels(self, rows: np.ndarray | slice) -> np.ndarray:
        """y as the user gave it."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def take(self, rows: np.ndarray) -> "Dataset":
        """Some of the rows that are in memory."""
        table = self.memory.take(rows)
        per_row = ("y", "used", "weight", "groups", "times", "parts", "predictions")
        arrays = {name: getattr(self, name) for name in per_row}
        return replace(
            self,
            **{name: values[rows] for name, values in arrays.items() if values is not None},
            X=table,
            memory=MemoryRows(np.arange(len(rows)), table),
            group_labels=None,
            ids=self.row_ids(rows),
        )

    def with_more_in_memory(self) -> "Dataset":
        """Of a narrow stream, as many more rows as take the memory of a wide one's."""
        times = int(np.clip(WIDE_STREAM // self.X.shape[1], 1, MOST_TIMES))
        if times == 1 or len(self.memory.rows) == self.n_used:
            return self
        more = thinned(np.flatnonzero(self.used), (times - 1) * len(self.memory.rows))
        rows = np.union1d(self.memory.rows, more)
        return replace(self, memory=MemoryRows(rows, take_rows(self.X, rows)))
