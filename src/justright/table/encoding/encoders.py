"""Learned rules that turn one input column into finite numbers.

Each has `names`, and `write(column, out)`, which fills an (n, len(names)) block of zeros.
Those that can have thousands of outputs also give them all as a `sparse` matrix.
"""

import re
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import DAY, Column, label_text, to_datetimes
from justright.table.encoding.missing_codes import is_code
from justright.table.encoding.text import TextEncoder
from justright.table.names import listing, plain_label
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import YEAR, Zone, numbers_as_dates, offsets_in, utc_and_local
from justright.table.parsing.formats import (
    describe_unparsed,
    read_labels,
    refuse_many_unparsed,
    type_columns,
)
from justright.table.parsing.spelling import UNPARSED_SHARE, Format

PERIODS = {"year": YEAR, "week": 7 * DAY, "day": DAY}
_TRUTH = {"true": "1", "false": "0"}
_FEW_UNSEEN = 5  # cells


def _read(name: str, column: Column, spelling: Format) -> Column:
    """Read a column that came as text. Words not met in training never pass in silence."""
    if all(str(level).lower() in _TRUTH for level in column.levels):
        truths = [float(_TRUTH[str(level).lower()]) for level in column.levels]
        return Column("number", column.spread(truths, np.nan, np.float64))
    values, unparsed = read_labels(column, spelling)
    if unparsed := spelling.unexpected(unparsed):
        own = type_columns({name: column}, ColumnNotes())[name][1]
        own = replace(own, unit=spelling.unit)
        if own.kind == spelling.kind and not (afresh := read_labels(column, own))[1]:
            return afresh[0]  # it follows another convention, and shows which
        refuse_many_unparsed(name, spelling, unparsed, len(column.values))
        warnings.warn(
            f'Column "{name}" should hold {spelling.kind}s. Counted as missing '
            f"{describe_unparsed(unparsed)}.",
            stacklevel=4,
        )
    return values


def _imputed(values: np.ndarray, median: float, indicator: bool, out: np.ndarray) -> np.ndarray:
    """The values with the median where they are missing, which the last output may indicate."""
    missing = ~np.isfinite(values)
    if indicator:
        out[:, -1] = missing
    return np.where(missing, median, values) if np.count_nonzero(missing) else values


@dataclass(frozen=True)
class NumberEncoder:
    column: str
    median: float
    indicator: bool = False  # whether a second output marks the missing values
    decimal: str = "."
    missing_words: list[str] = field(default_factory=list)
    unit: str | None = None
    codes: list[float] = field(default_factory=list)  # that stood for a missing value in training
    limits: list[float] = field(default_factory=list)  # see `missing_codes.limits_of`

    @property
    def names(self) -> list[str]:
        return [self.column] + [f"{self.column} is missing"] * self.indicator

    @property
    def format(self) -> Format:
        return Format("number", self.decimal, missing_words=self.missing_words, unit=self.unit)

    def write(self, column: Column, out: np.ndarray) -> None:
        if column.kind == "date" and not np.isnan(column.values).all():
            raise InputError(f'Column "{self.column}" should hold numbers, but holds dates.')
        if column.kind == "label":
            column = _read(self.column, column, self.format)
        values = column.floats()
        if (coded := is_code(values, self.codes, self.limits)).any():
            values = np.where(coded, np.nan, values)
        out[:, 0] = _imputed(values, self.median, self.indicator, out)


@dataclass(frozen=True)
class DateEncoder:
    """Years from the median date, a sine and cosine for each cycle, and 1 on a weekend.

    The years follow UTC, which never turns back. The other outputs follow the local clock.
    """

    column: str
    median: float
    indicator: bool
    parts: list[str]
    date_order: str | None
    missing_words: list[str]
    zones: list[Zone] = field(default_factory=list)  # those of the training rows
    unit: str | None = None

    @property
    def names(self) -> list[str]:
        names = [self.column]
        for part in self.parts:
            if part in PERIODS:
                names += [f"{self.column} time of {part} ({wave})" for wave in ("sin", "cos")]
            else:
                names.append(f"{self.column} is a weekend")
        return names + [f"{self.column} is missing"] * self.indicator

    @property
    def format(self) -> Format:
        return Format(
            "date",
            date_order=self.date_order,
            missing_words=self.missing_words,
            stays_text=bool(self.zones),
            unit=self.unit,
        )

    def write(self, column: Column, out: np.ndarray) -> None:
        if column.kind == "label":
            column = _read(self.column, column, self.format)
        if column.kind == "number":
            seconds = numbers_as_dates(column.floats(), self.unit)
            if (wrong := np.isnan(seconds) & np.isfinite(column.values)).any():
                raise InputError(
                    f'Column "{self.column}" should hold dates, but holds '
                    f"{label_text(column.values[wrong][0])}. Write them like 2020-01-31."
                )
            column = Column("date", seconds)
        utc, local = utc_and_local(column, self.zones)
        local = _imputed(local, self._local_median, self.indicator, out)
        outputs = [np.nan_to_num(utc - self.median) / YEAR]
        for part in self.parts:
            if part in PERIODS:
                angle = 2 * np.pi * (local % PERIODS[part]) / PERIODS[part]
                outputs += [np.sin(angle), np.cos(angle)]
            else:
                outputs.append(is_weekend(local))
        out[:, : len(outputs)] = np.transpose(outputs)

    @property
    def _local_median(self) -> float:
        median = np.array([self.median], float)
        return (median + offsets_in(self.zones[0] if self.zones else 0, median)).item()


def is_weekend(seconds: np.ndarray) -> np.ndarray:
    return ~np.is_busday(to_datetimes(seconds).astype("datetime64[D]"))


def _loose(text: str) -> str:
    """What is left of a label when another program has typed it: 007 and 7.0, TRUE and 1."""
    text = plain_label(text)
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:[.,]0*)?", text):
        return whole[1] + whole[2]
    if fraction := re.fullmatch(r"(-?)0*(\d*)[.,](\d*?)0*", text):
        return f"{fraction[1]}{fraction[2]}.{fraction[3]}"
    return _TRUTH.get(text, text)


@dataclass(frozen=True)
class CategoryEncoder:
    """One-hot: an output for each of `levels`, one for all others, and one for missing values."""

    column: str
    levels: list[str]
    reference: str | None  # of two levels, the one that has no output
    usual: bool  # of two levels, the one with the output is commoner, so other labels count as it
    pool: bool  # whether an output stands for all other levels
    indicator: bool  # whether a last output marks the missing values
    rare: list[str] = field(default_factory=list)  # the pooled levels
    # The share of later rows that may be expected to bring a new level: the Good-Turing estimate.
    # None for a model saved in format 1 or 2, which predicts without checking labels.
    unseen_share: float | None = None
    is_wide: bool = False  # it has too many levels to give each an output

    @property
    def names(self) -> list[str]:
        names = [f"{self.column}={level}" for level in self.levels]
        names += [f"{self.column}=(other)"] * self.pool
        return names + [f"{self.column} is missing"] * self.indicator

    @property
    def format(self) -> Format:
        return Format(na_is_label="NA" in self._positions[0])

    @cached_property
    def _known(self) -> list[str]:
        return [*self.levels, *([] if self.reference is None else [self.reference]), *self.rare]

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """In `_known`, by exact and by loose spelling. A rare level yields to any other."""
        exact = {level: at for at, level in enumerate(self._known)}
        rare_first = [*self.rare, *self._known[: len(self._known) - len(self.rare)]]
        return exact, {_loose(level): exact[level] for level in rare_first}

    def _locate(self, column: Column) -> tuple[Column, np.ndarray]:
        """The labels, and the position of each of their levels in `_known`: past it if unseen."""
        exact, loose = self._positions
        column = column.as_labels() if "NA" in exact else column.as_labels().without_label("NA")
        positions = [
            exact[text] if text in exact else loose.get(_loose(text), len(self._known))
            for text in map(label_text, column.levels)
        ]
        return column, np.array(positions, np.intp)

    def write(self, column: Column, out: np.ndarray) -> None:
        column, positions = self._locate(column)
        # The output that is set for any other label; -1 is none.
        other = len(self.levels) if self.pool else 0 if self.usual else -1
        per_level = np.where(positions < len(self.levels), positions, other)
        if self.reference is not None:
            per_level[positions == len(self.levels)] = -1
        outputs = column.spread(per_level, out.shape[1] - 1 if self.indicator else other, np.intp)
        rows = np.flatnonzero(outputs >= 0)
        out[rows, outputs[rows]] = 1

    def sparse(self, column: Column) -> Any:
        """One-hot for every level of the training rows, for unseen ones, and for missing values."""
        from scipy.sparse import eye_array

        column, positions = self._locate(column)
        width = len(self._known) + 2
        return eye_array(width, format="csr")[column.spread(positions, width - 1, np.intp)]

    def check_labels(self, column: Column) -> None:
        """Refuse labels that are mostly unseen, and warn of a few."""
        if self.unseen_share is None:
            return
        column, positions = self._locate(column)
        counts = column.counts()
        new = np.flatnonzero((positions == len(self._known)) & (counts > 0))
        if not new.size:
            return
        unseen = {label_text(column.levels[at]): int(counts[at]) for at in new}
        n_unseen, n_rows, usual = sum(unseen.values()), counts.sum(), self.unseen_share
        fault = (
            f'Column "{self.column}" has labels unseen in training in {describe_unparsed(unseen)}.'
        )
        # Halfway from the usual share to all, plus three standard errors. One row proves little.
        most = max(1, n_rows * (1 + usual) / 2 + 3 * np.sqrt(n_rows * usual * (1 - usual)))
        if self.reference is not None and np.count_nonzero(counts) - len(new) == 1:
            # One of two labels was respelled, and may be taken for the other.
            most = min(most, max(_FEW_UNSEEN, n_rows * UNPARSED_SHARE))
        if n_unseen > most:
            raise InputError(
                f"{fault} The model knows {listing(self._known)}. Spell them so, or empty those "
                'cells. To accept new labels, use PrepareColumns(handle_unknown="ignore").'
            )
        warnings.warn(f"{fault} The model can make no use of them.", stacklevel=5)


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """The summed effect on the target of a row's level, or of its words."""

    encoder: CategoryEncoder | TextEncoder
    effects: np.ndarray  # a row for each of the encoder's sparse outputs, a column for each name
    names: list[str]

    @property
    def column(self) -> str:
        return self.encoder.column

    @property
    def format(self) -> Format:
        return self.encoder.format

    def write(self, column: Column, out: np.ndarray) -> None:
        out[:] = self.encoder.sparse(column) @ self.effects


Encoder = NumberEncoder | DateEncoder | CategoryEncoder | TextEncoder | TargetEncoder
