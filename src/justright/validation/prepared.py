"""A dataset's columns as a matrix of finite numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.models.arrays import Array
from justright.table.encoding.encoders import Encoder
from justright.table.encoding.text import TextEncoder
from justright.table.names import listing
from justright.table.preparation import Preparation
from justright.table.rows import is_frame, is_numeric_array
from justright.table.target_encoding import TargetEncoding
from justright.table.transformer import PrepareColumns
from justright.thread_warnings import caught_warnings
from justright.validation.candidate import Candidate
from justright.validation.dataset import Dataset
from justright.validation.splitting.splits import Splits


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """Most columns are prepared once, without labels. Those encoded by the target come last.

    `matrix` encodes them by the labels of `cells`, so a fit on other rows must ask for its own.
    """

    data: Dataset
    columns: dict[str, Any]  # features, ignore and categorical
    learned: Preparation  # before any target encoding
    splits: Splits
    cells: np.ndarray

    @classmethod
    def learn(
        cls, data: Dataset, columns: dict[str, Any], splits: Splits, cells: np.ndarray
    ) -> "PreparedTable":
        table = data.memory.take(splits.rows(cells, data.memory.rows))
        return cls(data, columns, Preparation.learn(table, **columns), splits, cells)

    @cached_property
    def encoding(self) -> TargetEncoding | None:
        data = self.data
        if not self.learned.wide:
            return None
        return TargetEncoding.of(self.learned, data.X, data.labels(slice(None)), data.task)

    @cached_property
    def _fitted(self) -> tuple[Preparation, np.ndarray] | None:
        return self.encoding.fit(self.splits.rows(self.cells)) if self.encoding else None

    @property
    def lacks_encoding(self) -> bool:
        """A stream is not encoded by the target, though any sample of it is."""
        return self.data.is_streamed and bool(self.learned.wide)

    @cached_property
    def preparation(self) -> Preparation:
        learned = self.learned
        if not self.lacks_encoding:
            return self._fitted[0] if self._fitted else learned
        # Each pass over the stream would split the text into words again.
        quick: list[Encoder] = [e for e in learned.encoders or () if not isinstance(e, TextEncoder)]
        note = (
            f"A streamed polynomial reads {listing(each.column for each in learned.wide)} in part "
            "or not at all. A model of rows in memory reads every level and word."
        )
        return replace(learned, encoders=quick or learned.encoders, notes=[*learned.notes, note])

    @cached_property
    def matrix(self) -> Array:
        """Every row. Not to be asked of a stream."""
        return self._fitted[1] if self._fitted else self.learned.transform(self.data.X)

    def take(self, rows: np.ndarray) -> Array:
        """Some of the rows in memory."""
        if self.data.is_streamed:
            return self.preparation.transform(self.data.memory.take(rows))
        return self.matrix if len(rows) == len(self.data.y) else self.matrix[rows]

    @cached_property
    def is_unchanged(self) -> bool:
        """Whether the user's X is the matrix already."""
        X, learned = self.data.X, self.learned
        if not learned.is_identity or is_frame(X) or self.data.is_streamed:
            return False
        return not (is_numeric_array(X) and learned.holds_codes(X))

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Of a `PrepareColumns` that does the same."""
        task = {"task": self.data.task} if self.learned.wide else {}
        unknown = {"handle_unknown": "ignore"} if self._expects_new_labels() else {}
        return self.columns | task | unknown

    def _expects_new_labels(self) -> bool:
        """Whether the test rows show that new groups or periods bring labels of their own."""
        data = self.data
        if data.groups is None and data.times is None and data.parts is None:
            return False
        rows = self.splits.rows(self.splits.test_cells, data.memory.rows)
        try:
            with caught_warnings():
                if len(rows):
                    self.learned.check_labels(data.memory.take(rows))
        except InputError:
            return True
        return False

    def candidate(self, estimator: Any) -> Candidate:
        """For an estimator of the matrix."""
        front = None if self.is_unchanged else PrepareColumns(**self.parameters)
        return Candidate(estimator, self.columns, front, takes_matrix=True)
