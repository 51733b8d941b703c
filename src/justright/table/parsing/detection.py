"""Work out whether columns of text spell numbers or dates, and by which convention."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import (
    SERIAL_NOTE,
    are_serial_days,
    names_a_date,
    numbers_as_dates,
)
from justright.table.parsing.cells import Cells, as_mask, is_placeholder, matches
from justright.table.parsing.dates import (
    Dates,
    choose_orders,
    examine_dates,
    looks_like_date,
    parse_dates,
    utc_offsets,
)
from justright.table.parsing.numbers import (
    Numbers,
    choose_decimal,
    examine_numbers,
    looks_like_number,
    parse_numbers,
    plain_numbers,
)
from justright.table.parsing.quantities import Quantities, examine_quantities
from justright.table.parsing.spelling import Format

_SAMPLE = 500


def is_value(texts: pa.Array) -> np.ndarray:
    """Which cells are numbers or dates, in any spelling."""
    value = matches(texts, r"-?\d+(?:\.\d+)?")
    if (unsure := ~value & matches(texts, r"(?s).*[\pN-].*|(?i:inf|infinity)")).any():
        rest = texts.filter(unsure)
        value[unsure] = looks_like_number(rest) | looks_like_date(rest)
    return value


def parse_cells(texts: pa.Array, spelling: Format) -> tuple[np.ndarray, np.ndarray]:
    """The values (NaN where missing), and a mask of the cells that could not be read."""
    if spelling.kind == "number" and spelling.unit is None:
        values = parse_numbers(texts, spelling.decimal)
    else:
        encoded = texts.dictionary_encode()
        distinct = _parse_distinct(encoded.dictionary, spelling)
        values = np.append(distinct, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    if (failed := np.isnan(values)).any():
        failed &= as_mask(texts.is_valid()) & ~is_placeholder(texts)
    return values, failed


def _parse_distinct(texts: pa.Array, spelling: Format) -> np.ndarray:
    if not len(texts):
        return np.empty(0)
    if spelling.unit is None:
        return parse_dates(texts, spelling.date_order)
    numbers = parse_numbers(texts, spelling.decimal)
    if spelling.kind == "date":
        values = parse_dates(texts, spelling.date_order)
        numbers = numbers_as_dates(numbers, spelling.unit)
    else:
        values = Quantities(texts).values(spelling.decimal, spelling.unit)
    return np.where(np.isnan(values), numbers, values)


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
    marks = {one.decimal for one in found.values() if isinstance(one, Numbers) and one.decimal}
    orders = {
        one.orders[0] for one in found.values() if isinstance(one, Dates) and len(one.orders) == 1
    }
    formats = dict.fromkeys(columns, Format())
    for name, one in found.items():
        texts = columns[name].texts
        if isinstance(one, Numbers):
            given = None if one.decimal else decimal
            mark = given or choose_decimal(name, one, notes, marks, separator)
            formats[name] = _number_format(name, one, mark, texts, notes)
        elif isinstance(one, Dates):
            zoned = bool(np.nan_to_num(utc_offsets(texts)).any())
            formats[name] = replace(_date_format(name, one, notes, orders), stays_text=zoned)
    return formats


def _examine(
    name: str, cells: Cells, notes: ColumnNotes, date_order: str | None
) -> Numbers | Dates | None:
    cells = cells.where(cells.counts > 0)
    if not len(cells.texts):
        return None
    if plain := plain_numbers(cells):
        return plain
    if (missing := is_placeholder(cells.texts)).any():
        return _examine(name, cells.where(~missing), notes, date_order)
    # A sample rules out most columns of words, which then need not be parsed.
    sample = cells.texts.take(np.arange(0, len(cells.texts), 1 + len(cells.texts) // _SAMPLE))
    if not any(map(str.isdigit, "".join(sample.to_pylist()))):
        return None
    if dates := examine_dates(cells, sample, date_order):
        return dates
    if quantities := examine_quantities(name, cells, sample, notes):
        return quantities
    return examine_numbers(name, cells, notes) if looks_like_number(sample).mean() > 0.1 else None


def _number_format(
    name: str, numbers: Numbers, decimal: str | None, texts: pa.Array, notes: ColumnNotes
) -> Format:
    if decimal is None:
        return Format(
            ambiguity=f'Column "{name}" holds {numbers.example}, where the comma may mark '
            "decimals or thousands. Say which is the decimal mark with --decimal , or "
            "--decimal . (in Python, convert the column to numbers)."
        )
    if names_a_date(name) and are_serial_days(parse_numbers(texts, decimal)):
        notes.add(SERIAL_NOTE, name)
        return Format("date", decimal, unit="days")
    return Format("number", decimal, unit=numbers.unit, stays_text=numbers.are_bands)


def _date_format(name: str, dates: Dates, notes: ColumnNotes, elsewhere: set[str]) -> Format:
    orders = choose_orders(name, dates, notes, elsewhere)
    if len(orders) <= 1:
        return Format("date", date_order=orders[0] if orders else None, unit=dates.unit)
    flags = " or ".join(f"--date-order {order}" for order in orders)
    return Format(
        ambiguity=f'Column "{name}" holds dates such as {dates.example}, which can be read in '
        f"more than one order. Give {flags} (in Python, convert the column to dates)."
    )
