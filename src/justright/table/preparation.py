"""From a table as the user has it to a matrix of finite numbers, without looking at the target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from justright.errors import InputError
from justright.table.column import Column
from justright.table.encoding.encoders import CategoryEncoder, Encoder, NumberEncoder, TargetEncoder
from justright.table.encoding.inference import learn_encoders, plain_encoder
from justright.table.encoding.missing_codes import SMALLEST_UNMISTAKABLE, find_codes, is_code
from justright.table.encoding.text import TextEncoder
from justright.table.names import find_columns, locate_columns, numbered_names
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import attached_formats
from justright.table.parsing.spelling import Format
from justright.table.rows import (
    as_table,
    column_names,
    columns_at,
    is_frame,
    is_numeric_array,
    is_sparse,
)
from justright.table.stream import Stream

Columns = Iterable[str | int]
Kind = TypeVar("Kind")
_SAMPLE_ROWS = 200_000
_MEDIAN_ROWS = 20_000


@dataclass(frozen=True, repr=False)
class Preparation:
    """What was learned of a table's columns: enough to prepare any later rows alike.

    `learn` makes one, `transform` applies it, and `notes` lists its decisions. Unlike
    `PrepareColumns` it never sees a target, so text and categories keep only their commonest
    terms and levels.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [30, None, 50], "smoker": ["yes", "no", "no"]})
    >>> preparation = Preparation.learn(table)
    >>> preparation.names
    ['age', 'smoker=yes']
    >>> preparation.transform(table).tolist()
    [[30.0, 1.0], [40.0, 0.0], [50.0, 0.0]]
    """

    n_columns: int  # of the training table
    header: list[str] | None  # its column names; None for an array
    encoders: list[Encoder] | None  # None for a sparse matrix
    sparse_kept: list[int] | None = None  # the columns kept of a sparse matrix; None for all
    is_identity: bool = False  # rows without missing values pass unchanged
    notes: list[str] = field(default_factory=list)
    # Left out as identifiers, but made of parts that repeat. Among `features`, they are text.
    unused: list[str] = field(default_factory=list)

    @classmethod
    def learn(
        cls,
        X: Any,
        *,
        features: Columns | None = None,
        ignore: Columns = (),
        categorical: Columns = (),
    ) -> Preparation:
        """Learn from the columns in `features` (by default all) that are not in `ignore`.

        Those in `categorical` are categories, whatever they hold. Each lists names or indices.
        """
        X = as_table(X)
        if isinstance(X, Stream):
            X = X.take(np.arange(0, X.n_rows, 1 + X.n_rows // _SAMPLE_ROWS))
        if is_sparse(X):
            return cls._learn_sparse(X, features, ignore, categorical)
        names = column_names(X)
        used = _choose(names, features, ignore)
        categories = set(find_columns(names, categorical))
        if is_numeric_array(X) and len(used) == len(names) and not categories and _all_finite(X):
            # Only missing values in later rows need the medians, so a sample will do.
            sample = np.array(X[:: 1 + len(X) // _MEDIAN_ROWS].T, np.float64, order="C")
            sample.sort()
            plain: list[Encoder] = list(map(plain_encoder, names, sample))
            identity = cls(len(names), None, plain, is_identity=True)
            if not any(map(find_codes, sample)) and not identity.holds_codes(X):
                return identity

        notes = ColumnNotes()
        encoders, unused = learn_encoders(
            {names[at]: column for at, column in zip(used, columns_at(X, used), strict=True)},
            notes,
            categorical=categories,
            chosen=features is not None,
            named=is_frame(X),
            formats=attached_formats(X),
        )
        if not encoders:
            raise InputError(" ".join(["No column is left to predict from.", *notes.lines()]))
        header = names if is_frame(X) else None
        return cls(len(names), header, encoders, notes=notes.lines(), unused=unused)

    @classmethod
    def _learn_sparse(
        cls, X: Any, features: Columns | None, ignore: Columns, categorical: Columns
    ) -> Preparation:
        if list(categorical):
            raise InputError("A sparse matrix cannot have categorical columns. Encode them first.")
        kept = None
        if features is not None or list(ignore):
            kept = _choose(column_names(X), features, ignore)
        clean = _all_finite(X.data)
        notes = [] if clean else ["Filled the missing values of the sparse matrix with 0."]
        return cls(X.shape[1], None, None, kept, clean and kept is None, notes)

    def __repr__(self) -> str:
        return f"Preparation({self.n_columns:,} columns)"

    @cached_property
    def columns(self) -> list[str]:
        """All the columns of the training table, used or not."""
        return self.header or numbered_names("x", self.n_columns)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that are used."""
        if self.encoders is not None:
            return [encoder.column for encoder in self.encoders]
        kept = self.sparse_kept
        return self.columns if kept is None else [f"x{position}" for position in kept]

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of the prepared matrix."""
        if self.encoders is None:
            return self.inputs
        return [name for encoder in self.encoders for name in encoder.names]

    @cached_property
    def sources(self) -> list[str]:
        """For each column of the prepared matrix, the input that it comes from."""
        if self.encoders is None:
            return self.inputs
        return [encoder.column for encoder in self.encoders for _ in encoder.names]

    def encoders_of(self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self.encoders or () if isinstance(each, kind)]

    @property
    def wide(self) -> list[CategoryEncoder | TextEncoder]:
        """The encoders that give an output to only some of their terms or levels."""
        kinds = (CategoryEncoder, TextEncoder)
        return [each for each in self.encoders or () if isinstance(each, kinds) and each.is_wide]

    @property
    def formats(self) -> dict[str, Format]:
        """How to read a file for prediction: pass it to `read_table` as `like`."""
        if self.encoders is None:
            return dict.fromkeys(self.columns, Format("number"))
        used = {encoder.column: encoder.format for encoder in self.encoders}
        return dict.fromkeys(self.columns, Format()) | used

    def transform(self, X: Any) -> Any:
        """A finite float64 (n, p) array, or CSR matrix. One that is so already is not copied."""
        X = as_table(X)
        if isinstance(X, Stream):
            return np.concatenate([self.transform(part.read()) for part in X.parts])
        if self.encoders is None or (is_sparse(X) and self.is_identity):
            return self._transform_sparse(X)
        if self.is_identity and is_numeric_array(X):
            self._check_width(X)
            if _all_finite(X) and not self.holds_codes(X):
                return X.astype(np.float64, copy=False)
        out = np.zeros((X.shape[0], len(self.names)), order="F")
        start = 0
        for encoder, column in zip(self.encoders, self.read(X, self.inputs), strict=True):
            stop = start + len(encoder.names)
            encoder.write(column, out[:, start:stop])
            start = stop
        return out

    def read(self, X: Any, names: Sequence[str]) -> Iterable[Column]:
        """Some of the training table's columns, wherever a later table has them."""
        if not is_frame(X):
            self._check_width(X)
        return columns_at(X, locate_columns(column_names(X), self.columns, names))

    def check_labels(self, X: Any) -> None:
        """Raise InputError if a column's labels are mostly unseen, and warn of a few."""
        bare = [e.encoder if isinstance(e, TargetEncoder) else e for e in self.encoders or ()]
        checked = {e.column: e for e in bare if isinstance(e, CategoryEncoder)}
        if checked:
            for name, column in zip(checked, self.read(as_table(X), list(checked)), strict=True):
                checked[name].check_labels(column)

    def holds_codes(self, X: np.ndarray) -> bool:
        """Whether a finite array holds a code for missing. Each column's ends tell."""
        if max(-float(X.min()), float(X.max())) < SMALLEST_UNMISTAKABLE:  # the quickest test
            return False
        ends = zip(self.encoders or (), X.min(axis=0).tolist(), X.max(axis=0).tolist(), strict=True)
        return any(
            is_code(np.array([least, greatest]), [], encoder.limits).any()
            for encoder, least, greatest in ends
            if isinstance(encoder, NumberEncoder) and max(-least, greatest) >= SMALLEST_UNMISTAKABLE
        )

    def _transform_sparse(self, X: Any) -> Any:
        from scipy import sparse

        self._check_width(X)
        if not is_sparse(X):
            X = sparse.csr_matrix(np.asarray(X, np.float64))
        X = X if self.sparse_kept is None else X[:, self.sparse_kept]
        if _all_finite(X.data):
            return X.astype(np.float64, copy=False)
        X = X.astype(np.float64, copy=True)
        X.data[~np.isfinite(X.data)] = 0
        return X

    def _check_width(self, X: Any) -> None:
        if X.shape[1] != self.n_columns:
            raise InputError(
                f"X has {X.shape[1]} features, but the model is expecting {self.n_columns} "
                "features as input."
            )


def _choose(names: list[str], features: Columns | None, ignore: Columns) -> list[int]:
    wanted = set(names if features is None else find_columns(names, features))
    wanted -= set(find_columns(names, ignore))
    if not wanted:
        raise InputError("No column is left to predict from. Check --features and --ignore.")
    return [position for position, name in enumerate(names) if name in wanted]


def _all_finite(array: np.ndarray) -> bool:
    """One pass without a temporary array: any NaN or infinity spoils the sum."""
    if array.dtype.kind != "f":
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        # BLAS reads a large array on all cores.
        large = array.size > 10**7 and array.flags.forc
        total = array.ravel("K") @ array.ravel("K") if large else array.sum()
        return bool(np.isfinite(total) or np.isfinite(array).all())
