"""Whether a column of text holds dates, and whether the day, the month or the year comes first."""

from dataclasses import dataclass

import numpy as np

from justright.table.column import DAY
from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells
from justright.table.parsing.dates import date_readings
from justright.table.parsing.formats import DATE_ORDERS, STRAY_SHARE, Format

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Dates:
    """What a column of dates shows of their order."""

    orders: list[str]  # those that are still possible; none if every cell spells its order out
    example: str = ""  # a cell to quote; empty if the order changes nothing or was given


def examine_dates(cells: Cells, given: str | None) -> Dates | None:
    readings = date_readings(cells.texts, [None, *DATE_ORDERS])
    shares = {order: cells.share(~np.isnan(seconds)) for order, seconds in readings.items()}
    best = max(shares.values())
    if best < 1 - STRAY_SHARE:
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


def date_format(name: str, dates: Dates, notes: ColumnNotes, elsewhere: set[str]) -> Format:
    """`elsewhere` holds the orders that the columns of the table prove."""
    orders = [order for order in dates.orders if order in elsewhere] or dates.orders
    if len(orders) > 1 and dates.example:
        flags = " or ".join(f"--date-order {order}" for order in orders)
        return Format(
            doubt=f'Column "{name}" holds dates such as {dates.example}, which can be read in '
            f"more than one order. Give {flags} (in Python, convert the column to dates)."
        )
    if orders and dates.example:
        decision = f"Read dates {_ORDER_WORDS[orders[0]]} in {{}}; --date-order says otherwise."
        notes.add(decision, name, dates.example)
    return Format("date", date_order=orders[0] if orders else None)
