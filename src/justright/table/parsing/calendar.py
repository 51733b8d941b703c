"""Calendar arithmetic on seconds since 1970."""

import re
from math import isfinite
from typing import Any

import numpy as np

from justright.table.column import DAY, Column, to_column, to_datetimes

YEAR = 365.2425 * DAY
_FIRST_DAY, _LAST_DAY = 1900_01_01, 2100_12_31
# Spreadsheets count days from 1899-12-30. The last one here is in the year 2173.
_SERIAL_OF_1970, _LAST_SERIAL = 25_569, 100_000
_USUAL_SERIALS = 25_000, 60_000  # 1968 to 2064
_NAMES_A_DATE = re.compile(
    r"(?<!to )\b(?:date|datetime|timestamp|datum|fecha)\b|^(?:day|month|time|dob|birthday)$"
    r"|\b(?:created|updated|modified|started|ended)(?: at| on)?$"
)
SERIAL_NOTE = "Read a spreadsheet's day numbers as dates in {}."
Zone = str | int  # a name such as Asia/Tokyo, or seconds ahead of UTC


def to_seconds(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Midnight of each date, and NaN where there is no such date."""
    valid = (year >= 1500) & (year <= 2300) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    first, following = (
        one.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for one in (months, months + 1)
    )
    return np.where(valid & (day <= following - first), (first + day - 1) * DAY, np.nan)


def from_yyyymmdd(numbers: np.ndarray) -> np.ndarray:
    numbers = np.where(np.isfinite(numbers) & (numbers == np.floor(numbers)), numbers, 0)
    return to_seconds(numbers // 10_000, numbers // 100 % 100, numbers % 100)


def numbers_as_dates(numbers: np.ndarray, unit: str | None) -> np.ndarray:
    """Seconds, or NaN, from numbers such as 20200131; if `unit` is "days", from serial days too."""
    seconds = from_yyyymmdd(numbers)
    if unit is None:
        return seconds
    serial = (numbers > 0) & (numbers < _LAST_SERIAL)
    return np.where(serial, np.round((numbers - _SERIAL_OF_1970) * DAY), seconds)


def is_yyyymmdd(numbers: np.ndarray) -> bool:
    for number in numbers[:20].tolist():  # the first few rule out most columns
        if isfinite(number) and not _FIRST_DAY <= number <= _LAST_DAY:
            return False
    known = numbers[np.isfinite(numbers)]
    if not known.size or not _FIRST_DAY <= float(known.min()) <= float(known.max()) <= _LAST_DAY:
        return False
    return not np.isnan(from_yyyymmdd(known)).any()


def are_serial_days(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool(known.size and _USUAL_SERIALS[0] <= known.min() <= known.max() <= _USUAL_SERIALS[1])


def names_a_date(name: str) -> bool:
    """As OrderDate does, but not "sales to date"."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(_NAMES_A_DATE.search(words.strip().lower()))


def zones_of(column: Column) -> list[Zone]:
    """The name of the column's zone, or else the offsets of its cells, commonest first."""
    if column.zone:
        return [column.zone]
    if column.offsets is None:
        return []
    offsets, counts = np.unique(column.offsets[~np.isnan(column.offsets)], return_counts=True)
    return [int(offset) for offset in offsets[np.argsort(-counts, kind="stable")]]


def utc_and_local(column: Column, zones: list[Zone]) -> tuple[np.ndarray, np.ndarray]:
    """Each time in UTC, and on the local clock.

    A time in one of `zones` keeps its own clock. One in another zone is moved to the first of
    them, and one without a zone is taken to be there already.
    """
    seconds = column.floats()
    if not zones:
        return seconds, seconds
    own = np.full(len(seconds), np.nan) if column.offsets is None else column.offsets
    listed = np.isin(own, [zone for zone in zones if isinstance(zone, int)])
    offsets = np.where(listed, own, offsets_in(zones[0], seconds))
    utc = np.where(np.isnan(own), seconds - offsets, seconds)
    return utc, utc + offsets


def offsets_in(zone: Zone, seconds: np.ndarray) -> Any:
    """How far the zone's clock is ahead of UTC at these times."""
    if isinstance(zone, int):
        return zone
    import pandas as pd

    # A stand-in for "never", such as 9999-12-31, would overflow on its way to the zone.
    moments = to_datetimes(np.clip(seconds, -250 * YEAR, 250 * YEAR))
    return to_column(pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone)).offsets
