"""Work out whether columns of text spell numbers or dates, and by which convention."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells, as_mask, is_dash, matches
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
    bare_numbers,
    choose_decimal,
    examine_numbers,
    parse_numbers,
    plain_numbers,
    readable,
)
from justright.table.parsing.spelling import Format


def is_value(texts: pa.Array) -> np.ndarray:
    """Which cells are numbers or dates, in any spelling."""
    value = matches(texts, r"-?\d+(?:\.\d+)?")
    if (unsure := ~value & matches(texts, r"(?s).*[\pN-].*|(?i:inf|infinity)")).any():
        rest = texts.filter(unsure)
        bare = bare_numbers(rest)
        value[unsure] = readable(bare, ".") | readable(bare, ",") | looks_like_date(rest)
    return value


def parse_cells(texts: pa.Array, spelling: Format) -> tuple[np.ndarray, np.ndarray]:
    """The values (NaN where missing), and a mask of the cells that could not be read."""
    if spelling.kind == "date":
        encoded = texts.dictionary_encode()
        distinct = parse_dates(encoded.dictionary, spelling.date_order)
        values = np.append(distinct, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    else:
        values = parse_numbers(texts, spelling.decimal)
    failed = np.isnan(values)
    if failed.any():
        failed &= as_mask(texts.is_valid()) & ~is_dash(texts)
    return values, failed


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
    formats = {}
    for name, one in found.items():
        if isinstance(one, Numbers):
            formats[name] = _number_format(name, one, notes, decimal, marks, separator)
        elif isinstance(one, Dates):
            stays_text = bool(np.nan_to_num(utc_offsets(columns[name].texts)).any())
            formats[name] = replace(_date_format(name, one, notes, orders), stays_text=stays_text)
        else:
            formats[name] = Format()
    return formats


def _examine(
    name: str, cells: Cells, notes: ColumnNotes, date_order: str | None
) -> Numbers | Dates | None:
    cells = cells.where(cells.counts > 0)
    if not len(cells.texts):
        return None
    if plain := plain_numbers(cells):
        return plain
    if (dashes := is_dash(cells.texts)).any():
        return _examine(name, cells.where(~dashes), notes, date_order)
    # A sample rules out most columns of words, which then need not be parsed.
    sample = cells.texts.take(np.arange(0, len(cells.texts), 1 + len(cells.texts) // 500))
    bare = bare_numbers(sample)
    if (readable(bare, ".") | readable(bare, ",")).mean() > 0.1 and (
        numbers := examine_numbers(name, cells, notes)
    ):
        return numbers
    return examine_dates(cells, date_order) if looks_like_date(sample).mean() > 0.5 else None


def _number_format(
    name: str,
    numbers: Numbers,
    notes: ColumnNotes,
    given: str | None,
    marks: set[str],
    separator: str | None,
) -> Format:
    if given and not numbers.decimal:
        return Format("number", given)
    if decimal := choose_decimal(name, numbers, notes, marks, separator):
        return Format("number", decimal)
    return Format(
        ambiguity=f'Column "{name}" holds {numbers.example}, where the comma may mark decimals or '
        "thousands. Say which is the decimal mark with --decimal , or --decimal . (in Python, "
        "convert the column to numbers)."
    )


def _date_format(name: str, dates: Dates, notes: ColumnNotes, elsewhere: set[str]) -> Format:
    orders = choose_orders(name, dates, notes, elsewhere)
    if len(orders) <= 1:
        return Format("date", date_order=orders[0] if orders else None)
    flags = " or ".join(f"--date-order {order}" for order in orders)
    return Format(
        ambiguity=f'Column "{name}" holds dates such as {dates.example}, which can be read in '
        f"more than one order. Give {flags} (in Python, convert the column to dates)."
    )
