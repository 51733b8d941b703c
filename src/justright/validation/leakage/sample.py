"""The rows that the checks read, and what a check for target leakage reports."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from justright.table.column import Column
from justright.table.encoding.missing_codes import find_codes, is_code
from justright.table.names import listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import attached_formats, type_columns
from justright.table.rows import column_names, columns_at, with_index_as_columns
from justright.table.sampling import thinned
from justright.validation.dataset import Dataset
from justright.validation.leakage.association import standardized, target_signals

MOST_COLUMNS = 150  # of numbers: a wider table is judged by its first and its most telling ones
SCREENING_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Leak:
    """Columns or rows that were made from the target, which no split can mend."""

    sentence: str  # with {columns}, and {s} for the ending of its verb
    columns: list[str]  # to be left out, or those in which the rows were interpolated
    rows: np.ndarray | None = None  # to be left out: positions in the sample
    is_certain: bool = True  # False if a noiseless but honest table would look the same
    is_row_number: bool = False

    @property
    def cause(self) -> str:
        return self.sentence.format(columns=listing(self.columns), s="s" * (len(self.columns) == 1))


@dataclass(eq=False)
class Sample:
    """The rows in memory, in the table's own order."""

    columns: dict[str, Column]  # all but the target, whether the model reads them or not
    inputs: list[str]  # those that it reads
    y: np.ndarray  # numbers, or positions among the classes
    n_classes: int  # 0 for regression
    target: str

    @classmethod
    def of(cls, data: Dataset) -> "Sample":
        """A sparse matrix gives no columns. A frame's index may give some."""
        table, y = with_index_as_columns(data.memory.table), data.y[data.memory.rows]
        names = [] if data.is_sparse else column_names(table)
        cells = dict(zip(names, columns_at(table, range(len(names))), strict=True))
        if data.target_column in cells:
            del cells[data.target_column]
        kept = _screened(cells, y, data.n_classes)
        typed = type_columns(kept, ColumnNotes(), attached_formats(data.memory.table))
        columns = {name: _without_codes(column) for name, (column, _) in typed.items()}
        return cls(columns, list(columns), y, data.n_classes, data.target)

    def reading(self, inputs: Iterable[str]) -> "Sample":
        twin = replace(self, inputs=[name for name in inputs if name in self.columns])
        twin.signals, twin.codes, twin.numbers = self.signals, self.codes, self.numbers
        return twin

    def take(self, rows: np.ndarray) -> "Sample":
        columns = {n: replace(one, values=one.values[rows]) for n, one in self.columns.items()}
        return replace(self, columns=columns, y=self.y[rows])

    @cached_property
    def signals(self) -> np.ndarray:
        return target_signals(self.y, self.n_classes)

    @cached_property
    def codes(self) -> dict[str, np.ndarray]:
        """For each column, the place of each cell among its sorted distinct values."""
        return {n: np.unique(c.values, return_inverse=True)[1] for n, c in self.columns.items()}

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The columns of numbers or dates, with the median where a cell is missing."""
        return {n: _filled(c.floats()) for n, c in self.columns.items() if c.kind != "label"}

    def is_missing(self, name: str) -> np.ndarray:
        column = self.columns[name]
        return column.values < 0 if column.kind == "label" else ~np.isfinite(column.values)


def _without_codes(column: Column) -> Column:
    """As the models read it, with codes such as -999 missing."""
    if column.kind != "number":
        return column
    values = column.floats()
    codes = find_codes(np.sort(values[np.isfinite(values)]))
    return (
        Column("number", np.where(is_code(values, codes, []), np.nan, values)) if codes else column
    )


def _filled(values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    if known.all():
        return values
    return np.where(known, values, np.median(values[known]) if known.any() else 0.0)


def _screened(columns: dict[str, Column], y: np.ndarray, n_classes: int) -> dict[str, Column]:
    numeric = [name for name, column in columns.items() if column.kind == "number"]
    if len(numeric) <= MOST_COLUMNS:
        return columns
    rows = thinned(len(y), SCREENING_ROWS)
    cells = np.array([columns[name].values[rows] for name in numeric], float)
    known, signals = np.isfinite(cells), standardized(target_signals(y[rows], n_classes))
    correlations = [standardized(part) @ signals.T for part in (np.where(known, cells, 0), known)]
    strength = np.abs(np.hstack(correlations)).max(axis=1, initial=0)
    strength[: MOST_COLUMNS // 3] = np.inf  # identifiers and clocks come first as a rule
    dropped = {numeric[at] for at in np.argsort(-strength)[MOST_COLUMNS:]}
    return {name: column for name, column in columns.items() if name not in dropped}
