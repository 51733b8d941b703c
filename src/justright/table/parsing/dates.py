"""Dates in the usual spellings, and whether the day, the month or the year comes first."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.column import DAY, to_column
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import to_seconds
from justright.table.parsing.cells import Cells, cast_or_none, matches, null_where
from justright.table.parsing.spelling import DATE_ORDERS, UNPARSED_SHARE

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_SUFFIX = r"(?:st|nd|rd|th)?"
_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<first>{_FIELD}){_SUFFIX}[-/., 年년]+(?P<second>{_FIELD}){_SUFFIX}"
    rf"(?:[-/., 月월]+(?P<third>\d{{1,4}}))?[.日일月월]?"
    r"(?:[t ,_:]+(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_LONG_MONTHS = (
    "january|february|march|april|june|july|august|sept|september|october|november|december"
)
_SERIAL = r"[2-5]\d{4}(?:\.\d+)?"  # a spreadsheet's days from 1954 to 2064
# A spreadsheet's time of day is a moment of its day 0, and a long duration runs on into 1900.
DAY_ZERO = r"1899-12-3[01][ T]"
# Two-digit years up to this one are in the 2000s, as in POSIX.
_LAST_SHORT_YEAR = 68


def looks_like_date(texts: pa.Array) -> np.ndarray:
    texts = pc.utf8_lower(texts)
    # "Market 10" and "Junior-12" only begin like a month.
    labels = matches(texts, r"[a-z]{4,}\W+\d+") & ~matches(texts, rf"(?:{_LONG_MONTHS})\W.*")
    return matches(texts, _PATTERN) & ~labels


def parse_dates(texts: pa.Array, order: str | None) -> np.ndarray:
    """NaN where a cell is no date. `order` is for cells that do not show theirs, like 01/02/14."""
    texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3")
    return _readings(texts, [order])[order]


def _readings(texts: pa.Array, orders: list[str | None]) -> dict[str | None, np.ndarray]:
    """The cells read in each order. Under None, only those that show their own are dates."""
    for zone in (None, "UTC"):
        if (seconds := _iso_seconds(texts, zone)) is not None:
            return dict.fromkeys(orders, seconds)
    fields = _fields(texts)
    time = _time_of_day(fields) - np.nan_to_num(_offsets(fields))
    return {order: _midnights(fields, order) + time for order in orders}


def utc_offsets(texts: pa.Array) -> np.ndarray:
    """How many seconds each cell's clock is ahead of UTC; NaN where it does not say."""
    if (utc := _iso_seconds(texts, "UTC")) is not None:
        clock = _iso_seconds(pc.replace_substring_regex(texts, r"(Z|[-+]\d\d:?\d*)$", ""), None)
        if clock is not None:
            return np.round(clock - utc)
    if not matches(texts, r"(?i).*\d[:.]\d\d.*[-+zug].*").any():  # far quicker than _PATTERN
        return np.full(len(texts), np.nan)
    return _offsets(_fields(texts))


def _iso_seconds(texts: pa.Array, zone: str | None) -> np.ndarray | None:
    """The quick way, if all cells are ISO 8601: with an offset if `zone` is given, else without."""
    moments = cast_or_none(texts, pa.timestamp("us", zone))
    return None if moments is None else to_column(moments.to_numpy(zero_copy_only=False)).values


def _fields(texts: pa.Array) -> dict[str, pa.Array]:
    found = pc.extract_regex(pc.utf8_lower(texts), _PATTERN)
    return {
        field.name: cells.fill_null("")
        for field, cells in zip(found.type, found.flatten(), strict=True)
    }


def _numbers(cells: pa.Array) -> np.ndarray:
    digits = null_where(cells, ~matches(cells, r"[\d.]+"))
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _time_of_day(fields: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (
        np.nan_to_num(_numbers(fields[name])) for name in ("hour", "minute", "seconds")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    afternoon = matches(fields["half"], "pm")
    hour = np.where(matches(fields["half"], "[ap]m"), hour % 12 + 12 * afternoon, hour)
    return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)


def _offsets(fields: dict[str, pa.Array]) -> np.ndarray:
    minutes = 60 * _numbers(fields["zone_hour"]) + np.nan_to_num(_numbers(fields["zone_minute"]))
    offsets = np.where(matches(fields["zone_sign"], "-"), -60, 60) * minutes
    return np.where(matches(fields["utc"], ".+"), np.nan_to_num(offsets), offsets)


def _midnights(fields: dict[str, pa.Array], order: str | None) -> np.ndarray:
    cells = [fields[name] for name in ("first", "second", "third")]
    width = np.array([pc.binary_length(one).to_numpy() for one in cells])
    month_named = np.array(
        [
            pc.index_in(pc.utf8_slice_codeunits(one, 0, 3), pa.array(_MONTHS, one.type))
            .fill_null(-1)
            .to_numpy()
            for one in cells
        ]
    )
    named = month_named >= 0
    value = np.where(named, month_named + 1, [_numbers(one) for one in cells])
    no_day = width[2] == 0
    value[2, no_day] = 1

    # For each cell, which of its three fields hold the year, the month and the day.
    unreadable, ymd, dmy, mdy, month_year = range(-1, 4)
    places = np.array([(0, 1, 2), (2, 1, 0), (2, 0, 1), (1, 0, 2)])
    cases = [
        ((width[0] == 4) & ~named[0], ymd),
        (no_day & (named[0] | (width[1] == 4)), month_year),
        (no_day, unreadable),
        (named[0], mdy),
        ((width[2] <= 2) & (order == "ymd"), ymd),
        (named[1], dmy),
    ]
    otherwise = {"dmy": dmy, "mdy": mdy}.get(order or "", unreadable)
    layout = np.select([when for when, _ in cases], [then for _, then in cases], otherwise)
    place = places[layout].T
    year, month, day = np.take_along_axis(value, place, axis=0)
    year_width = np.take_along_axis(np.where(named, 0, width), place[:1], axis=0)[0]
    year = np.where(year_width == 2, year + np.where(year <= _LAST_SHORT_YEAR, 2000, 1900), year)
    valid = (layout != unreadable) & ((year_width == 2) | (year_width == 4))
    return np.where(valid, to_seconds(year, month, day), np.nan)


@dataclass(frozen=True)
class Dates:
    """What a column of dates shows of their order."""

    orders: list[str]  # those that are still possible; none if every cell spells its order out
    example: str = ""  # a cell to quote; empty if the order changes nothing or was given
    unit: str | None = None  # as in Format


def examine_dates(cells: Cells, sample: pa.Array, given: str | None) -> Dates | None:
    """Among dates, numbers such as 43831 are dates too, which a spreadsheet failed to format."""
    spelled = sample.filter(~matches(sample, _SERIAL))
    if not len(spelled) or looks_like_date(spelled).mean() <= 0.5:
        return None
    if matches(spelled, f"{DAY_ZERO}.*").any():
        return None
    serial = matches(cells.texts, _SERIAL)
    dates = _examine_orders(cells.where(~serial), given)
    return replace(dates, unit="days") if dates and serial.any() else dates


def _examine_orders(cells: Cells, given: str | None) -> Dates | None:
    readings = _readings(cells.texts, [None, *DATE_ORDERS])
    shares = {order: cells.share(~np.isnan(seconds)) for order, seconds in readings.items()}
    best = max(shares.values())
    if best < 1 - UNPARSED_SHARE:
        return None
    if given and shares[given] == best:
        return Dates([given])
    if shares[None] == best:
        return Dates([])
    orders = [order for order in DATE_ORDERS if shares[order] == best]
    if len(orders) > 1:
        orders = _likely_orders({order: readings[order] for order in orders})
    if len(orders) == 1:
        return Dates(orders, cells.example(~np.isnan(readings[orders[0]])))
    differ = np.nan_to_num(readings[orders[0]]) != np.nan_to_num(readings[orders[-1]])
    return Dates(orders, cells.example(differ) if differ.any() else "")


def _likely_orders(readings: dict[str, np.ndarray]) -> list[str]:
    """Of several orders that read a column equally well, those that its dates leave open."""
    days = {
        order: np.unique(seconds[~np.isnan(seconds)] // DAY) for order, seconds in readings.items()
    }
    # Daily or monthly records show their rhythm under the right order only.
    for has_rhythm in (_evenly_spaced, _starts_months):
        if len(regular := [order for order in days if has_rhythm(days[order])]) == 1:
            return regular
    # A short year is seldom put first, unless that gathers the dates into a far shorter time.
    longest = max(np.ptp(one) for one in days.values())
    return [order for order in days if order != "ymd" or 5 * np.ptp(days[order]) < longest]


def _evenly_spaced(days: np.ndarray) -> bool:
    steps = np.diff(days)
    return len(steps) >= 8 and steps.max() <= 5 * steps.min()


def _starts_months(days: np.ndarray) -> bool:
    """Firsts of several months over more than a year: monthly records, even with rows missing."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    n_months = len(np.unique(months.astype(int) % 12))
    return bool((dates == months).all() and n_months >= 3 and np.ptp(days) > 366)


def choose_orders(name: str, dates: Dates, notes: ColumnNotes, elsewhere: set[str]) -> list[str]:
    """The orders left open, given those that any column proves. Several mean it is ambiguous."""
    orders = [order for order in dates.orders if order in elsewhere] or dates.orders
    if not dates.example:
        return orders[:1]
    if len(orders) == 1:
        decision = f"Read dates {_ORDER_WORDS[orders[0]]} in {{}}; --date-order says otherwise."
        notes.add(decision, name, dates.example)
    return orders
