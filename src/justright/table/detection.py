"""Work out whether columns of text spell numbers or dates, and by which convention."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.date_text import (
    ORDERS,
    date_readings,
    likely_orders,
    looks_like_date,
    parse_dates,
)
from justright.table.formats import STRAY_SHARE, Format
from justright.table.names import listing
from justright.table.notes import ColumnNotes
from justright.table.number_text import (
    bare_numbers,
    cast_or_none,
    has_units,
    is_dash,
    matches,
    parse_numbers,
    readable,
)

_FEW_VALUES = 12
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_COMMA_NOTE = "Read the comma as the decimal mark in {}; --decimal . says otherwise."
_GROUPING_NOTES = {
    ".": "Read the comma as a thousands separator in {}; --decimal , says otherwise.",
    ",": "Read the dot as a thousands separator in {}; --decimal . says otherwise.",
}


@dataclass(frozen=True)
class Cells:
    """Trimmed texts without gaps, and how many rows hold each."""

    texts: pa.Array
    counts: np.ndarray

    def where(self, mask: np.ndarray) -> "Cells":
        return self if mask.all() else Cells(self.texts.filter(mask), self.counts[mask])

    def share(self, mask: np.ndarray) -> float:
        return float(self.counts[mask].sum() / self.counts.sum())

    def example(self, mask: np.ndarray) -> str:
        return listing([self.texts[int(mask.argmax())].as_py()])


@dataclass(frozen=True)
class _Numbers:
    """What a column of numbers shows of its decimal mark."""

    decimal: str | None = None  # proved by some cell
    open_mark: str | None = None  # the mark of cells like 1,395, which prove nothing
    example: str = ""
    widest_unmarked: int = 0  # digits in the longest whole number without a mark


@dataclass(frozen=True)
class _Dates:
    orders: list[str]  # those that are still possible; none if the order is spelled out
    example: str = ""


def parse_cells(texts: pa.Array, spelling: Format) -> tuple[np.ndarray, np.ndarray]:
    """The values (NaN for gaps), and a mask of the cells that could not be read."""
    if spelling.kind == "date":
        encoded = texts.dictionary_encode()
        distinct = parse_dates(encoded.dictionary, spelling.date_order)
        values = np.append(distinct, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    else:
        values = parse_numbers(texts, spelling.decimal)
    stray = np.isnan(values)
    if stray.any():
        stray &= texts.is_valid().to_numpy(zero_copy_only=False) & ~is_dash(texts)
    return values, stray


def detect_formats(
    columns: Mapping[str, Cells],
    notes: ColumnNotes,
    *,
    decimal: str | None = None,
    date_order: str | None = None,
    separator: str | None = None,
) -> dict[str, Format]:
    """Each column is settled by its own cells, else by the options, else by the other columns."""
    found = {name: _examine(name, cells, notes, date_order) for name, cells in columns.items()}
    marks = {one.decimal for one in found.values() if isinstance(one, _Numbers) and one.decimal}
    orders = {
        one.orders[0] for one in found.values() if isinstance(one, _Dates) and len(one.orders) == 1
    }
    formats = {}
    for name, one in found.items():
        if isinstance(one, _Numbers):
            formats[name] = _number_format(name, one, notes, decimal, marks, separator)
        elif isinstance(one, _Dates):
            formats[name] = _date_format(name, one, notes, orders)
        else:
            formats[name] = Format()
    return formats


def _examine(
    name: str, cells: Cells, notes: ColumnNotes, date_order: str | None
) -> _Numbers | _Dates | None:
    cells = cells.where((cells.counts > 0) & ~is_dash(cells.texts))
    if not len(cells.texts):
        return None
    if plain := _examine_plain(cells):
        return plain
    sample = cells.texts.take(np.arange(0, len(cells.texts), 1 + len(cells.texts) // 500))
    bare = bare_numbers(sample)
    if (readable(bare, ".") | readable(bare, ",")).mean() > 0.1 and (
        numbers := _examine_numbers(name, cells, notes)
    ):
        return numbers
    return _examine_dates(cells, date_order) if looks_like_date(sample).mean() > 0.5 else None


def _examine_plain(cells: Cells) -> _Numbers | None:
    """The quick way with the usual column: numbers that can be read in one way only."""
    texts = cells.texts
    if cast_or_none(texts, pa.float64()) is None:
        return None
    width = pc.binary_length(texts).to_numpy()
    point = pc.find_substring(texts, ".").to_numpy()
    padded = pc.starts_with(texts, "0").to_numpy(zero_copy_only=False)
    if (point >= 0).any():
        proof = (point >= 0) & (padded | (point > 4) | (width - point != 4))
        return _Numbers(decimal=".") if proof.any() else None
    return None if (padded & (width > 3)).any() or width.max() > 15 else _Numbers()


def _examine_numbers(name: str, cells: Cells, notes: ColumnNotes) -> _Numbers | None:
    bare = bare_numbers(cells.texts)
    by_dot, by_comma = readable(bare, "."), readable(bare, ",")
    dots, commas = cells.share(by_dot), cells.share(by_comma)
    fits = by_dot if dots >= commas else by_comma
    if not _mostly_numbers(cells, fits):
        if cells.share(fits) >= 0.5:
            notes.add(
                "Read as text, because words stand among the numbers: {}.",
                name,
                cells.example(~fits),
            )
        return None
    whole = matches(bare, r"[-+]?\d+")
    if (whole == fits).all() and (codes := matches(bare, r"0\d{3,}|\d{16,}")).any():
        notes.add("Kept as codes, digit for digit: {}.", name, cells.example(codes))
        return None
    if bare is not cells.texts and has_units(cells.texts):
        notes.add("Dropped the currency or percent signs in {}.", name)
    if dots != commas:
        return _Numbers(decimal="." if dots > commas else ",")
    widest = pc.max(pc.binary_length(pc.utf8_ltrim(bare.filter(whole), "+-0"))).as_py() or 0
    for mark in ",.":
        if (marked := fits & matches(bare, rf".*[{mark}].*")).any():
            return _Numbers(None, mark, cells.example(marked), widest)
    return _Numbers()


def _mostly_numbers(cells: Cells, fits: np.ndarray) -> bool:
    if fits.all():
        return True
    n_numbers, n_words = (len(cells.texts.filter(mask).unique()) for mask in (fits, ~fits))
    strays = cells.share(~fits)
    if n_numbers > _FEW_VALUES:
        return strays <= STRAY_SHARE or n_words <= 3
    if cells.counts[fits].sum() < 2 * n_numbers:
        return strays < 0.5
    # Among a few much-repeated values, a frequent word is one more level: 0, 1, 2, 3+.
    return strays <= 0.02 or (strays <= STRAY_SHARE and cells.counts[~fits].sum() <= 2)


def _number_format(
    name: str,
    numbers: _Numbers,
    notes: ColumnNotes,
    given: str | None,
    marks: set[str],
    separator: str | None,
) -> Format:
    elsewhere = next(iter(marks)) if len(marks) == 1 else None
    if numbers.decimal == ",":
        notes.add("Read the comma as the decimal mark in {}.", name)
    if numbers.decimal or given or not numbers.open_mark:
        return Format("number", numbers.decimal or given or elsewhere or ".")
    decimal = _open_decimal(numbers, elsewhere, separator)
    if decimal is None:
        return Format(
            doubt=f'Column "{name}" holds {numbers.example}, where the comma may mark decimals or '
            "thousands. Say which is the decimal mark with --decimal , or --decimal . (in Python, "
            "convert the column to numbers)."
        )
    if decimal != numbers.open_mark:
        notes.add(_GROUPING_NOTES[decimal], name, numbers.example)
    elif decimal == ",":
        notes.add(_COMMA_NOTE, name, numbers.example)
    elif "," in marks:
        doubtful = "Read the dot as the decimal mark in {}; with --decimal , it marks thousands."
        notes.add(doubtful, name, numbers.example)
    return Format("number", decimal)


def _open_decimal(numbers: _Numbers, elsewhere: str | None, separator: str | None) -> str | None:
    """The decimal mark of a column whose marks are all followed by three digits."""
    if numbers.widest_unmarked > 3:
        return numbers.open_mark  # a thousands separator would stand in 1395 too
    beside_hundreds = numbers.widest_unmarked == 3
    if numbers.open_mark == ".":
        if elsewhere == ",":
            return "," if beside_hundreds or separator != "," else "."
        return "," if beside_hundreds and separator == ";" and not elsewhere else "."
    if beside_hundreds:
        return "."
    if elsewhere or separator == ";":
        return elsewhere or ","
    return "." if numbers.widest_unmarked else None


def _examine_dates(cells: Cells, given: str | None) -> _Dates | None:
    readings = date_readings(cells.texts, ["", *ORDERS])
    shares = {order: cells.share(~np.isnan(seconds)) for order, seconds in readings.items()}
    best = max(shares.values())
    if best < 1 - STRAY_SHARE:
        return None
    if given and shares[given] == best:
        return _Dates([given])
    if shares[""] == best:
        return _Dates([])
    orders = [order for order in ORDERS if shares[order] == best]
    if len(orders) > 1:
        orders = likely_orders({order: readings[order] for order in orders})
    differ = np.nan_to_num(readings[orders[0]]) != np.nan_to_num(readings[orders[-1]])
    if not differ.any():
        return _Dates(orders[:1], cells.example(~np.isnan(readings[orders[0]])))
    return _Dates(orders, cells.example(differ))


def _date_format(name: str, dates: _Dates, notes: ColumnNotes, elsewhere: set[str]) -> Format:
    orders = [order for order in dates.orders if order in elsewhere] or dates.orders
    if len(orders) > 1:
        flags = " or ".join(f"--date-order {order}" for order in orders)
        return Format(
            doubt=f'Column "{name}" holds dates such as {dates.example}, which can be read in '
            f"more than one order. Give {flags} (in Python, convert the column to dates)."
        )
    if orders and dates.example:
        decision = f"Read dates {_ORDER_WORDS[orders[0]]} in {{}}; --date-order says otherwise."
        notes.add(decision, name, dates.example)
    return Format("date", date_order=orders[0] if orders else None)
