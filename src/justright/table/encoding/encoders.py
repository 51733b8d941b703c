"""Learned rules that turn one input column into finite numbers.

Each has `names`, and `write(column, out)`, which fills an (n, len(names)) block of zeros.
"""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from justright.errors import InputError
from justright.table.column import DAY, Column, label_text, to_datetimes
from justright.table.names import plain_name
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import YEAR, Zone, from_yyyymmdd, offsets_in, utc_and_local
from justright.table.parsing.formats import (
    Format,
    describe_unparsed,
    read_labels,
    refuse_many_unparsed,
    type_columns,
)

PERIODS = {"year": YEAR, "week": 7 * DAY, "day": DAY}
CALENDAR_PARTS = (*PERIODS, "weekend")
_TRUTH = {"true": "1", "false": "0"}


def _read(name: str, column: Column, spelling: Format) -> Column:
    """Read a column that came as text. Words not met in training never pass in silence."""
    if all(str(level).lower() in _TRUTH for level in column.levels):
        truths = [float(_TRUTH[str(level).lower()]) for level in column.levels]
        return Column("number", column.spread(truths, np.nan, np.float64))
    values, strays = read_labels(column, spelling)
    if strays := spelling.unexpected(strays):
        own = type_columns({name: column}, ColumnNotes())[name][1]
        if own.kind == spelling.kind and not (afresh := read_labels(column, own))[1]:
            return afresh[0]  # it follows another convention, and shows which
        refuse_many_unparsed(name, spelling, strays, len(column.values))
        warnings.warn(
            f'Column "{name}" should hold {spelling.kind}s. Counted as missing '
            f"{describe_unparsed(strays)}.",
            stacklevel=4,
        )
    return values


def _filled(values: np.ndarray, median: float, flag: bool, out: np.ndarray) -> np.ndarray:
    """The values with the median in their gaps, which `flag` marks in the last output."""
    gaps = ~np.isfinite(values)
    if flag:
        out[:, -1] = gaps
    return np.where(gaps, median, values) if np.count_nonzero(gaps) else values


@dataclass(frozen=True)
class NumberEncoder:
    column: str
    median: float
    flag: bool  # whether a second output marks the gaps
    decimal: str
    gap_words: list[str]

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column} is missing"] if self.flag else [self.column]

    @property
    def format(self) -> Format:
        return Format("number", self.decimal, missing_words=self.gap_words)

    def write(self, column: Column, out: np.ndarray) -> None:
        if column.kind == "date" and not np.isnan(column.values).all():
            raise InputError(f'Column "{self.column}" should hold numbers, but holds dates.')
        if column.kind == "label":
            column = _read(self.column, column, self.format)
        out[:, 0] = _filled(column.floats(), self.median, self.flag, out)


@dataclass(frozen=True)
class DateEncoder:
    """Years from the median date, a sine and cosine for each cycle, and a weekend flag.

    The cycles and the flag follow the local clock. The years follow UTC, which never turns back.
    """

    column: str
    median: float
    flag: bool
    parts: list[str]
    date_order: str | None
    gap_words: list[str]
    zones: list[Zone]  # those of the training rows

    @property
    def names(self) -> list[str]:
        names = [self.column]
        for part in self.parts:
            if part in PERIODS:
                names += [f"{self.column} time of {part} ({wave})" for wave in ("sin", "cos")]
            else:
                names.append(f"{self.column} is a weekend")
        return [*names, f"{self.column} is missing"] if self.flag else names

    @property
    def format(self) -> Format:
        zoned = bool(self.zones)
        return Format(
            "date", date_order=self.date_order, missing_words=self.gap_words, stays_text=zoned
        )

    def write(self, column: Column, out: np.ndarray) -> None:
        if column.kind == "label":
            column = _read(self.column, column, self.format)
        if column.kind == "number":
            seconds = from_yyyymmdd(column.floats())
            if (wrong := np.isnan(seconds) & np.isfinite(column.values)).any():
                raise InputError(
                    f'Column "{self.column}" should hold dates, but holds '
                    f"{label_text(column.values[wrong][0])}. Write them like 2020-01-31."
                )
            column = Column("date", seconds)
        utc, local = utc_and_local(column, self.zones)
        local = _filled(local, self._local_median, self.flag, out)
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
    text = plain_name(text)
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:[.,]0*)?", text):
        return whole[1] + whole[2]
    if fraction := re.fullmatch(r"(-?)0*(\d*)[.,](\d*?)0*", text):
        return f"{fraction[1]}{fraction[2]}.{fraction[3]}"
    return _TRUTH.get(text, text)


@dataclass(frozen=True)
class CategoryEncoder:
    """A 0/1 output for each of `levels`, then one for all other levels and one for gaps."""

    column: str
    levels: list[str]
    reference: str | None  # of two levels, the one that has no output
    usual: bool  # of two levels, the one with the output is commoner, so other labels count as it
    pool: bool  # whether an output stands for all other levels
    flag: bool  # whether a last output marks the gaps

    @property
    def names(self) -> list[str]:
        names = [f"{self.column}={level}" for level in self.levels]
        names += [f"{self.column}=(other)"] * self.pool
        return names + [f"{self.column} is missing"] * self.flag

    @property
    def format(self) -> Format:
        return Format()

    @cached_property
    def _outputs(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {level: output for output, level in enumerate(self.levels)}
        if self.reference is not None:
            exact[self.reference] = -1
        return exact, {_loose(level): output for level, output in exact.items()}

    def write(self, column: Column, out: np.ndarray) -> None:
        column = column.as_labels()
        exact, loose = self._outputs
        # The output that is set for any other label; -1 is none.
        other = len(self.levels) if self.pool else 0 if self.usual else -1
        per_level = [
            exact[text] if text in exact else loose.get(_loose(text), other)
            for text in map(label_text, column.levels)
        ]
        outputs = column.spread(per_level, out.shape[1] - 1 if self.flag else other, np.intp)
        rows = np.flatnonzero(outputs >= 0)
        out[rows, outputs[rows]] = 1


Encoder = NumberEncoder | DateEncoder | CategoryEncoder
