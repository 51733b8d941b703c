"""One column from any library, reduced to numbers, dates or coded labels."""

import datetime as dt
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from justright.errors import InputError
from justright.table.names import plain_label

# "None" is not here: it is a category in many tables. "NA" can be one too, so it is kept among
# labels, and is missing among numbers and dates.
MISSING_WORDS = frozenset(
    {"", "?", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N"}
    | {"null", "Null", "NULL", "#N/A", "#NV", "#NUM!", "#DIV/0!", "#VALUE!", "#REF!", "#NULL!"}
)
DAY = 86_400.0
LARGEST_EXACT_INTEGER = 2**53
COMPLEX_REFUSAL = "Complex data not supported. Give the real and imaginary parts apart."
_EPOCH = np.datetime64(0, "s")


def is_a(value: object, module: str, *classes: str) -> bool:
    """isinstance, without importing a library that the user has not imported."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(value, getattr(loaded, c, ())) for c in classes)


@dataclass(frozen=True, eq=False)
class Column:
    """`values` holds numbers or seconds since 1970 (NaN if missing), or codes in `levels` (-1)."""

    kind: Literal["number", "date", "label"]
    values: np.ndarray
    levels: list[Any] = field(default_factory=list)
    declared: bool = False  # its type says that it holds categories
    # Dates with a zone are in UTC. Their own clocks are so many seconds ahead (NaN without one).
    offsets: np.ndarray | None = None
    zone: str | None = None  # its name, such as Asia/Tokyo, if its type has one

    def floats(self) -> np.ndarray:
        return self.values.astype(np.float64, copy=False)

    def counts(self) -> np.ndarray:
        """How often each level occurs. Counted in blocks, as bincount widens its input."""
        counts = np.zeros(len(self.levels) + 1, np.int64)
        for start in range(0, len(self.values), 1_000_000):
            block = self.values[start : start + 1_000_000].astype(np.intp) + 1
            counts += np.bincount(block, minlength=len(counts))
        return counts[1:]

    def spread(self, per_level: Any, missing: Any, dtype: Any) -> np.ndarray:
        """For each row, the entry of `per_level` for its level, or `missing` if it has none."""
        table = np.empty(len(self.levels) + 1, dtype)
        table[:-1], table[-1] = per_level, missing
        return table[self.values]

    def without_label(self, label: str) -> "Column":
        """The same column, but missing where it held `label`."""
        if label not in self.levels:
            return self
        at, codes = self.levels.index(label), self.values
        values = np.where(codes == at, -1, codes - (codes > at))
        return replace(self, values=values, levels=self.levels[:at] + self.levels[at + 1 :])

    def as_dates(self, seconds: Any, offsets: Any) -> "Column":
        """Labels as dates, given the time and the offset from UTC of each level."""
        per_row = None if np.isnan(offsets).all() else self.spread(offsets, np.nan, float)
        return Column("date", self.spread(seconds, np.nan, float), offsets=per_row)

    def as_labels(self) -> "Column":
        if self.kind == "label":
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        finite = np.isfinite(distinct)
        levels = distinct[finite]
        if self.kind == "date":
            levels = np.datetime_as_string(to_datetimes(levels), unit="auto")
        renumbered = np.where(finite, np.cumsum(finite) - 1, -1)
        return Column("label", renumbered[codes], levels.tolist())

    def to_array(self) -> np.ndarray:
        if self.kind == "label":
            return self.spread(self.levels, None, object)
        return to_datetimes(self.values) if self.kind == "date" else self.values


def merge_spellings(column: Column) -> tuple[Column, list[str]]:
    """Join labels like Yes, YES and "yes." under the commonest. Also returns those given up."""
    families = defaultdict(list)
    for index, level in enumerate(column.levels):
        # In short codes and in mixed case, as in the genotypes Aa and aa, case carries meaning.
        if isinstance(level, str) and (len(level) > 2 or level.lower() == "no"):
            ordinary = level in (level.lower(), level.upper(), level.title(), level.capitalize())
            families[plain_label(level) if ordinary else level].append(index)
    alike = [family for family in families.values() if len(family) > 1]
    if not alike:
        return column, []
    counts, chosen, lost = column.counts(), np.arange(len(column.levels)), []
    for family in alike:
        family.sort(key=lambda index: (-counts[index], column.levels[index]))
        chosen[family] = family[0]
        lost += [column.levels[index] for index in family[1:] if counts[index]]
    return replace(column, values=column.spread(chosen, -1, column.values.dtype)), lost


def to_datetimes(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("datetime64[us]")


def label_text(label: Any) -> str:
    """One spelling for 1 and 1.0."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def to_column(cells: Any) -> Column:
    """Reduce a 1-D array, list or series. Text is trimmed but not yet read as numbers or dates."""
    if type(cells) is np.ndarray:
        return _from_array(cells)
    if is_a(cells, "dask.dataframe", "Series"):
        cells = cells.compute()
    if is_a(cells, "polars", "Series"):
        cells = _out_of_polars(cells)
    if is_a(cells, "pyarrow", "Array", "ChunkedArray"):
        cells = cells.cast(without_views(cells.type))
        cells = cells.to_pandas(date_as_object=False, integer_object_nulls=True)
    if is_a(cells, "pandas", "Series", "Index") or is_a(
        cells, "pandas.api.extensions", "ExtensionArray"
    ):
        return _from_pandas(cells)
    array = np.asarray(cells)
    # NumPy would spell the numbers of a mixed list as text.
    if array.dtype.kind == "U" and not isinstance(cells, np.ndarray):
        array = np.array(cells, object)
    return _from_array(array)


def without_views(kind: Any) -> Any:
    """An Arrow type with plain strings in place of views, of which Arrow cannot take rows."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):  # and pandas takes only signed codes
        return pa.dictionary(pa.int32(), without_views(kind.value_type), kind.ordered)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        kind, kind
    )


def _out_of_polars(cells: Any) -> Any:
    if cells.dtype.is_float():
        return cells.to_numpy()
    # Arrow has no such types: it would get the addresses of the objects, or refuse.
    if str(cells.dtype) in ("Object", "Int128", "UInt128"):
        return np.fromiter(cells.to_list(), object, len(cells))
    return cells.to_arrow()


def _from_pandas(cells: Any) -> Column:
    import pandas as pd

    dtype = cells.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(cells.to_numpy())
    array = getattr(cells, "array", cells)
    if isinstance(dtype, pd.CategoricalDtype):
        return replace(_labels(array.codes, array.categories.tolist()), declared=True)
    if isinstance(dtype, pd.PeriodDtype):
        return _from_array(array.to_timestamp().to_numpy())
    if dtype.kind == "M":
        return _from_moments(pd.DatetimeIndex(array))
    if dtype.kind == "f":
        return Column("number", np.asarray(array.astype("float64")))
    if dtype.kind in "iu" and not array.isna().any():
        return Column("number", np.asarray(array, f"{dtype.kind}8"))
    return _from_objects(array)


def _from_moments(moments: Any) -> Column:
    clock = _from_array(moments.tz_localize(None).to_numpy())
    if moments.tz is None:
        return clock
    utc = _from_array(moments.tz_convert(None).to_numpy())
    name = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)  # zoneinfo, pytz
    return replace(utc, offsets=np.round(clock.values - utc.values), zone=name)


def _from_array(array: np.ndarray) -> Column:
    kind = array.dtype.kind
    if kind in "iuf":
        return Column("number", array)
    if kind == "b":
        return Column("label", array.astype(np.int8), [False, True])
    if kind == "M":
        return Column("date", (array.astype("datetime64[us]") - _EPOCH) / np.timedelta64(1, "s"))
    if kind == "m":
        return Column("number", array / np.timedelta64(1, "s"))
    if kind == "c":
        raise InputError(COMPLEX_REFUSAL)
    return _from_objects(array)


def _from_objects(cells: Any) -> Column:
    try:
        codes, levels = _factorize(cells)
    except (TypeError, NotImplementedError):  # lists and other cells that cannot be hashed
        codes, levels = _factorize(np.array([str(cell) for cell in cells], object))
    column = _labels(codes, levels)
    if any(not isinstance(level, str) for level in column.levels):
        column = column.without_label("NA")
    types = set(map(type, column.levels))
    if types and all(issubclass(one, dt.date | np.datetime64) for one in types):
        return column.as_dates(
            list(map(_seconds, column.levels)), list(map(_offset, column.levels))
        )
    if types and all(issubclass(one, dt.timedelta) for one in types):
        seconds = [span.total_seconds() for span in column.levels]
        return Column("number", column.spread(seconds, np.nan, float))
    if bool in types or not all(issubclass(one, Real | Decimal) for one in types):
        return column
    if types in ({int}, {Decimal}) and max(map(abs, column.levels)) > LARGEST_EXACT_INTEGER:
        return column  # codes, perhaps, which floats would not tell apart
    if types == {int} and column.values.min() >= 0:
        return Column("number", column.spread(column.levels, 0, np.int64))
    return Column("number", column.spread(column.levels, np.nan, float))


def _factorize(cells: Any) -> tuple[np.ndarray, list[Any]]:
    if isinstance(cells, np.ndarray) and (cells.dtype != object or "pandas" not in sys.modules):
        seen: dict[Any, int] = {}
        codes = np.empty(len(cells), np.int32)
        for start in range(0, len(cells), 100_000):
            block = cells[start : start + 100_000].tolist()
            codes[start : start + 100_000] = [seen.setdefault(cell, len(seen)) for cell in block]
        return codes, list(seen)
    import pandas as pd

    codes, levels = pd.factorize(cells)
    return codes, levels.tolist()


def _labels(codes: np.ndarray, levels: list[Any]) -> Column:
    """Merge levels that differ only in padding, and turn the words for a missing value into -1."""
    merged: dict[Any, int] = {}
    renumbered = []
    for level in levels:
        if isinstance(level, np.generic) and not isinstance(level, np.datetime64):
            level = level.item()
        if isinstance(level, bytes):
            level = level.decode(errors="backslashreplace")
        if isinstance(level, str):
            level = level.strip()
        is_missing = level is None or level != level or level in MISSING_WORDS
        renumbered.append(-1 if is_missing else merged.setdefault(level, len(merged)))
    table = np.array([*renumbered, -1], np.min_scalar_type(-len(merged) - 1))
    return Column("label", table[codes], list(merged))


def _seconds(moment: dt.date | np.datetime64) -> float:
    if isinstance(moment, dt.datetime):
        return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
    return float((np.datetime64(moment) - _EPOCH) / np.timedelta64(1, "s"))


def _offset(moment: dt.date | np.datetime64) -> float:
    offset = moment.utcoffset() if isinstance(moment, dt.datetime) else None
    return np.nan if offset is None else offset.total_seconds()
