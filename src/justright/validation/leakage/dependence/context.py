"""What a check for dependent rows is given, and what it reports."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.preparation import Preparation
from justright.table.rows import with_index_as_columns
from justright.table.sampling import SAMPLE_ROWS, thinned_in_runs
from justright.table.transformer import offered_columns
from justright.validation.candidate import changed_columns
from justright.validation.dataset import Dataset
from justright.validation.leakage.sample import Sample

# Past this, duplicates are looked for in a sample, and only exact ones are then kept together.
MOST_COMPARED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that a plain shuffle would leak between, and the groups or times that prevent it."""

    reason: str  # a sentence for the notes
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    unread: str | None = None  # a column of names, which say nothing of a new subject

    def applied_to(self, data: Dataset) -> Dataset:
        columns = changed_columns(data.columns, ignore=[self.unread] if self.unread else [])
        return replace(data, groups=self.groups, times=self.times, columns=columns)


@dataclass(frozen=True)
class SplitContext:
    """The table that is about to be split."""

    data: Dataset
    sample: Sample
    trusted: list[str]
    n_folds: int
    seed: int
    has_own_model: bool  # which may memorize rows, and may read text
    prepares_columns: bool  # no model takes X as it is, so a column can be left out

    @cached_property
    def table(self) -> Any:
        """X with its index, which no model reads, but which may name subjects or give the time."""
        return with_index_as_columns(self.data.X)

    @cached_property
    def is_huge(self) -> bool:
        is_long = len(self.data.y) > MOST_COMPARED_ROWS
        return is_long and (self.data.is_streamed or not self.has_own_model)

    @cached_property
    def compared(self) -> Any:
        memory = self.data.memory
        return (
            memory.take(thinned_in_runs(memory.rows, SAMPLE_ROWS)) if self.is_huge else memory.table
        )

    @cached_property
    def preparation(self) -> Preparation | None:
        """None if no column is usable as numbers."""
        try:
            return Preparation.learn(self.compared, **self.data.columns)
        except InputError:
            return None

    @cached_property
    def inputs(self) -> list[str]:
        if self.prepares_columns and self.preparation is not None:
            return self.preparation.inputs
        return offered_columns(self.data.memory.table, self.data.columns)
