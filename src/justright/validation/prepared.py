"""A dataset's columns as a matrix of finite numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from justright.models.arrays import Array
from justright.table.preparation import Preparation
from justright.table.rows import is_frame
from justright.table.transformer import PrepareColumns
from justright.validation.candidate import Candidate
from justright.validation.dataset import Dataset


@dataclass(frozen=True, eq=False)
class PreparedTable:
    data: Dataset
    columns: dict[str, Any]  # features, ignore and categorical
    preparation: Preparation

    @classmethod
    def learn(cls, data: Dataset, columns: dict[str, Any], rows: np.ndarray) -> "PreparedTable":
        """From some of the rows in memory. It reads no labels."""
        return cls(data, columns, Preparation.learn(data.memory.take(rows), **columns))

    @cached_property
    def matrix(self) -> Array:
        """Every row. Not to be asked of a stream."""
        return self.preparation.transform(self.data.X)

    def take(self, rows: np.ndarray) -> Array:
        """Some of the rows in memory."""
        if self.data.is_streamed:
            return self.preparation.transform(self.data.memory.take(rows))
        return self.matrix if len(rows) == len(self.data.y) else self.matrix[rows]

    @property
    def is_unchanged(self) -> bool:
        """Whether the user's X is the matrix already."""
        data = self.data
        return self.preparation.is_identity and not is_frame(data.X) and not data.is_streamed

    def candidate(self, estimator: Any) -> Candidate:
        """For an estimator of the matrix."""
        front = None if self.is_unchanged else PrepareColumns(**self.columns)
        return Candidate(estimator, self.columns, front, takes_matrix=True)
