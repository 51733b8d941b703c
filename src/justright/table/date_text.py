"""Dates in the usual spellings, as seconds since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.calendar import to_seconds
from justright.table.column import DAY, to_column
from justright.table.number_text import cast_or_none, matches

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_SUFFIX = r"(?:st|nd|rd|th)?"
_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<first>{_FIELD}){_SUFFIX}[-/., 年년]+(?P<second>{_FIELD}){_SUFFIX}"
    rf"(?:[-/., 月월]+(?P<third>\d{{1,4}}))?[.日일月월]?"
    r"(?:[t ,_:]+(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
# Two-digit years up to this one are in the 2000s, as in POSIX.
_LAST_SHORT_YEAR = 68


def looks_like_date(texts: pa.Array) -> np.ndarray:
    return matches(pc.utf8_lower(texts), _PATTERN)


def parse_dates(texts: pa.Array, order: str | None) -> np.ndarray:
    """NaN where a cell is no date. `order` is for cells that do not show theirs, like 01/02/14."""
    texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3")
    return date_readings(texts, [order or ""])[order or ""]


def date_readings(texts: pa.Array, orders: list[str]) -> dict[str, np.ndarray]:
    if (iso := cast_or_none(texts, pa.timestamp("us"))) is not None:
        return dict.fromkeys(orders, to_column(iso.to_numpy(zero_copy_only=False)).values)
    found = pc.extract_regex(pc.utf8_lower(texts), _PATTERN)
    fields = {
        field.name: cells.fill_null("")
        for field, cells in zip(found.type, found.flatten(), strict=True)
    }
    time = _time_of_day(fields)
    return {order: _midnights(fields, order) + time for order in orders}


def _numbers(cells: pa.Array) -> np.ndarray:
    digits = pc.if_else(matches(cells, r"[\d.]+"), cells, pa.scalar(None, cells.type))
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _time_of_day(fields: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_numbers(fields[name]))
        for name in ("hour", "minute", "seconds", "zone_hour", "zone_minute")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    afternoon = matches(fields["half"], "pm")
    hour = np.where(matches(fields["half"], "[ap]m"), hour % 12 + 12 * afternoon, hour)
    zone = np.where(matches(fields["zone_sign"], "-"), -60, 60) * (60 * zone_hour + zone_minute)
    return np.where(valid, 3600 * hour + 60 * minute + second - zone, np.nan)


def _midnights(fields: dict[str, pa.Array], order: str) -> np.ndarray:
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
    ymd, dmy, mdy, month_year = range(4)
    places = np.array([(0, 1, 2), (2, 1, 0), (2, 0, 1), (1, 0, 2)])
    cases = [
        ((width[0] == 4) & ~named[0], ymd),
        (no_day & (named[0] | (width[1] == 4)), month_year),
        (no_day, -1),
        (named[0], mdy),
        ((width[2] <= 2) & (order == "ymd"), ymd),
        (named[1], dmy),
    ]
    otherwise = {"dmy": dmy, "mdy": mdy}.get(order, -1)
    layout = np.select([when for when, _ in cases], [then for _, then in cases], otherwise)
    place = places[layout].T
    year, month, day = np.take_along_axis(value, place, axis=0)
    year_width = np.take_along_axis(np.where(named, 0, width), place[:1], axis=0)[0]
    year = np.where(year_width == 2, year + np.where(year <= _LAST_SHORT_YEAR, 2000, 1900), year)
    valid = (layout >= 0) & ((year_width == 2) | (year_width == 4))
    return np.where(valid, to_seconds(year, month, day), np.nan)


def likely_orders(readings: dict[str, np.ndarray]) -> list[str]:
    """Of several orders that read a column equally well, those that its dates leave open."""
    days = {
        order: np.unique(seconds[~np.isnan(seconds)] // DAY) for order, seconds in readings.items()
    }
    # Daily or monthly records come in even steps under the right order only.
    even = [order for order in days if _evenly_spaced(days[order])]
    if len(even) == 1:
        return even
    # A short year is seldom put first, unless that gathers the dates into a far shorter time.
    longest = max(np.ptp(one) for one in days.values())
    return [order for order in days if order != "ymd" or 5 * np.ptp(days[order]) < longest]


def _evenly_spaced(days: np.ndarray) -> bool:
    steps = np.diff(days)
    return len(steps) >= 8 and steps.max() <= 5 * steps.min()
