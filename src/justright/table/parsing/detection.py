"""Work out whether columns of text spell numbers or dates, and by which convention."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells, as_mask, is_dash, matches
from justright.table.parsing.date_orders import Dates, date_format, examine_dates
from justright.table.parsing.dates import looks_like_date, parse_dates, utc_offsets
from justright.table.parsing.decimal_marks import (
    Numbers,
    examine_numbers,
    number_format,
    plain_numbers,
)
from justright.table.parsing.formats import Format
from justright.table.parsing.numbers import bare_numbers, parse_numbers, readable


def is_value(texts: pa.Array) -> np.ndarray:
    """Which cells are numbers or dates, in any spelling."""
    value = matches(texts, r"-?\d+(?:\.\d+)?")
    if (unsure := ~value & matches(texts, r"(?s).*[\pN-].*|(?i:inf|infinity)")).any():
        rest = texts.filter(unsure)
        bare = bare_numbers(rest)
        value[unsure] = readable(bare, ".") | readable(bare, ",") | looks_like_date(rest)
    return value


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
        stray &= as_mask(texts.is_valid()) & ~is_dash(texts)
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
    marks = {one.decimal for one in found.values() if isinstance(one, Numbers) and one.decimal}
    orders = {
        one.orders[0] for one in found.values() if isinstance(one, Dates) and len(one.orders) == 1
    }
    formats = {}
    for name, one in found.items():
        if isinstance(one, Numbers):
            formats[name] = number_format(name, one, notes, decimal, marks, separator)
        elif isinstance(one, Dates):
            zoned = bool(np.nan_to_num(utc_offsets(columns[name].texts)).any())
            formats[name] = replace(date_format(name, one, notes, orders), zoned=zoned)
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
