"""The user's own columns, as numbers, dates or labels: what slices and drift are described by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.models.reference import rank_columns
from justright.table.column import Column
from justright.table.encoding.encoders import CategoryEncoder, DateEncoder, NumberEncoder
from justright.table.encoding.missing_codes import is_code
from justright.table.parsing.formats import read_labels
from justright.table.preparation import Preparation
from justright.table.rows import as_table
from justright.validation.evaluator import Evaluator

# Of a wider table, only so many columns are looked at, chosen on so many rows.
MOST_ANALYSED_COLUMNS, RANKING_ROWS = 100, 1000
COMMON_LEVELS = 20
Columns = dict[str, Column]


@dataclass(frozen=True, eq=False)
class Features:
    preparation: Preparation
    rows: np.ndarray  # those in memory
    columns: Columns  # on those rows

    @classmethod
    def of(cls, evaluator: Evaluator, choices: dict[str, Any]) -> "Features":
        """Free text is left out, and so is every column of a sparse matrix."""
        data = evaluator.data
        if data.is_sparse or not evaluator.can_prepare(choices):
            return cls(Preparation(0, None, []), data.memory.rows, {})
        table = evaluator.prepared(choices)
        kinds = NumberEncoder | DateEncoder | CategoryEncoder
        names = [each.column for each in table.learned.encoders or () if isinstance(each, kinds)]
        if len(names) > MOST_ANALYSED_COLUMNS:
            rows = evaluator.rows_in_memory(evaluator.splits.training_cells, RANKING_ROWS)
            ranking, _ = rank_columns(table.take(rows), data.y[rows], data.n_classes)
            ranked, known = dict.fromkeys(table.preparation.sources[at] for at in ranking), {*names}
            names = [name for name in ranked if name in known][:MOST_ANALYSED_COLUMNS]
        columns = read_columns(table.learned, data.memory.table, names)
        return cls(table.learned, data.memory.rows, columns)

    def at(self, rows: np.ndarray) -> Columns:
        where = self.rows.searchsorted(rows)
        return {name: replace(one, values=one.values[where]) for name, one in self.columns.items()}


def read_columns(preparation: Preparation, X: Any, names: Sequence[str]) -> Columns:
    """Each as the kind of column that it was in training."""
    encoders, columns = {each.column: each for each in preparation.encoders or ()}, {}
    for name, column in zip(names, preparation.read(as_table(X), names), strict=True):
        encoder = encoders[name]
        if isinstance(encoder, CategoryEncoder):
            column = column.as_labels()
        elif column.kind == "label" and all(isinstance(level, str) for level in column.levels):
            column, _ = read_labels(column, encoder.format)
        if column.kind == "number" and isinstance(encoder, NumberEncoder):
            values = column.floats()
            is_missing = ~np.isfinite(values) | is_code(values, encoder.codes, encoder.limits)
            column = Column("number", np.where(is_missing, np.nan, values))
        columns[name] = column
    return columns


def common_levels(column: Column) -> np.ndarray:
    """The codes of the commonest labels, with -1 for missing."""
    codes, counts = np.unique(column.values, return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:COMMON_LEVELS]]


def quantiles(column: Column, n_bins: int) -> np.ndarray:
    """The distinct edges of equally full bins, both ends included. Each is one of the values."""
    values = np.sort(column.values[np.isfinite(column.values)]).astype(float)
    places = np.linspace(0, len(values) - 1, n_bins + 1).astype(int)
    return np.unique(values[places]) if len(values) else np.zeros(1)
