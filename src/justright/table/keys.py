"""One value per row, given beside a table: targets, times and groups."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import Column, is_a, to_column
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import from_yyyymmdd, is_yyyymmdd, names_a_date
from justright.table.parsing.formats import type_column, type_columns
from justright.table.rows import (
    as_table,
    column_at,
    column_names,
    columns_at,
    is_frame,
    is_numeric_array,
    is_sparse,
    take_rows,
)
from justright.table.stream import Stream, is_shuffled

# Plain numbers count as dates only under such a name, and as years, a spreadsheet's serial days,
# yyyymm, or Unix seconds or milliseconds. Elapsed time, as in an experiment, is none of these.
_NAMES_A_TIME = re.compile("year|yr|date|datetime|day|month|period|time|timestamp", re.IGNORECASE)
_CALENDARS = ((1500, 2200), (25_000, 60_000), (190_001, 220_012), (3e8, 4e9), (3e11, 4e12))


def single_column(values: Any, what: str) -> tuple[Column, str | None]:
    """The values, which may come as a table of one column, and their name if they have one."""
    if is_a(values, "dask.dataframe", "DataFrame", "Series") and is_shuffled(values):
        raise InputError(
            f"A merged or sorted Dask frame gives its rows in a new order each time, so the {what} "
            "would not match them. Name its column, or call persist() on the frame first."
        )
    if is_a(values, "dask.dataframe", "DataFrame") or is_sparse(values):
        values = as_table(values)
    named = is_frame(values) or isinstance(values, Stream)
    try:
        shape = values.shape if hasattr(values, "shape") else np.shape(values)
    except ValueError as error:
        raise InputError(f"Give one {what} per row, not lists of them.") from error
    if len(shape) == 1:
        name = getattr(values, "name", None)
        return to_column(values), None if name in (None, "") else str(name)
    if not shape:
        raise InputError(f"Give one {what} per row, not {values!r}.")
    if shape[1:] != (1,):
        raise InputError(f"Give one {what} per row, not several: their shape is {tuple(shape)}.")
    return column_at(as_table(values), 0), column_names(values)[0] if named else None


def check_same_order(X: Any, values: Any, what: str) -> None:
    """Rows are matched by position, so refuse pandas objects whose indexes say otherwise."""
    if not all(is_a(each, "pandas", "DataFrame", "Series") for each in (X, values)):
        return
    ours, theirs = X.index, values.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    if ours.isin(theirs).all() and theirs.isin(ours).all():
        raise InputError(
            f"The index of {what} holds the labels of X's index in another order, so their rows do "
            f"not match. Give {what}.loc[X.index], or {what}.to_numpy() to match by position."
        )


def read_times(values: Any) -> np.ndarray:
    """float64 that puts the rows in order: numbers as they are, dates in seconds."""
    column, name = single_column(values, "time")
    column, spelling = type_column(name or "time", column, ColumnNotes())
    spelling.refuse_if_ambiguous()
    if column.kind == "label":
        raise InputError(f"Times must be numbers or dates, not {listing(column.levels, 3)}.")
    times = column.floats()
    if n_missing := int(np.count_nonzero(~np.isfinite(times))):
        raise InputError(
            f"The time is missing or unreadable in {counted(n_missing, 'row')}, first in row "
            f"{np.isfinite(times).argmin() + 1:,}. Fill it in or leave those rows out."
        )
    return from_yyyymmdd(times) if column.kind == "number" and is_yyyymmdd(times) else times


def read_groups(values: Any) -> np.ndarray:
    """Codes from 0. Rows without a group may belong together, so they share one."""
    column = single_column(values, "group")[0].as_labels()
    used = column.counts() > 0
    return column.spread(np.cumsum(used) - 1, used.sum(), np.int32)


def date_columns(X: Any) -> dict[str, np.ndarray]:
    """Times, with NaN where missing, for every column that holds dates, years or Unix times."""
    X = as_table(X)
    if is_sparse(X) or is_numeric_array(X):
        return {}
    names = column_names(X)
    # A few rows rule out most columns, which then need not be read whole.
    heads = columns_at(take_rows(X, np.arange(min(X.shape[0], 200))), range(len(names)))
    candidates = {
        name: replace(column_at(X, position), declared=False)
        for position, (name, head) in enumerate(zip(names, heads, strict=True))
        if _may_hold_dates(head) or _NAMES_A_TIME.fullmatch(name.strip()) or names_a_date(name)
    }
    dates = {}
    for name, (column, _) in type_columns(candidates, ColumnNotes()).items():
        if column.kind == "date":
            dates[name] = column.values
        elif column.kind == "number" and is_yyyymmdd(column.values):
            dates[name] = from_yyyymmdd(column.values)
        elif column.kind == "number" and _is_calendar_time(name, column.floats()):
            dates[name] = column.floats()
    return dates


def _is_calendar_time(name: str, numbers: np.ndarray) -> bool:
    if not _NAMES_A_TIME.fullmatch(name.strip()):
        return False
    known = numbers[np.isfinite(numbers)]
    return len(known) > 0 and any(a <= known.min() <= known.max() <= b for a, b in _CALENDARS)


def _may_hold_dates(head: Column) -> bool:
    if head.kind == "label":
        # Every spelling of a date has six characters or more, two of them digits.
        texts = [str(level) for level in head.levels[:20]]
        return not texts or any(len(t) >= 6 and sum(map(str.isdigit, t)) >= 2 for t in texts)
    return head.kind == "date" or is_yyyymmdd(head.values) or bool(np.isnan(head.values).all())
