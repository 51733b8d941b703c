"""Work out whether columns of text spell numbers or dates, and by which convention."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import (
    SERIAL_NOTE,
    are_serial_days,
    is_serial_day,
    names_a_date,
    numbers_as_dates,
)
from justright.table.parsing.cells import Cells, as_mask, is_placeholder, matches, null_where
from justright.table.parsing.dates import (
    Dates,
    choose_orders,
    examine_dates,
    looks_like_date,
    parse_dates,
    utc_offsets,
)
from justright.table.parsing.numbers import (
    FEW_VALUES,
    Numbers,
    bare_numbers,
    choose_decimal,
    examine_marks,
    examine_numbers,
    mostly_numbers,
    parse_numbers,
    plain_numbers,
    readable,
)
from justright.table.parsing.quantities import DAY_ZERO, Quantities
from justright.table.parsing.spelling import UNPARSED_SHARE, Format

_SAMPLE = 500
_PLAIN = r"[-+]?[\d,]*(?:\.\d{3})*(?:[.,]\d*)?"
_SERIAL = r"[2-5]\d{4}(?:\.\d+)?"
_STARTS_AS_AMOUNT = r"(?i)(?:under|over|below|above|up to|\w+ than|\pL{2,3})?\PL*\d.{0,40}"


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
    texts = null_where(texts, is_placeholder(texts))
    if spelling.kind == "number" and spelling.unit is None:
        values = parse_numbers(texts, spelling.decimal)
    else:
        encoded = texts.dictionary_encode()
        distinct = _parse_distinct(encoded.dictionary, spelling)
        values = np.append(distinct, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    return values, np.isnan(values) & as_mask(texts.is_valid())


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
    if not matches(sample, r"(?s).*\pN.*").any():
        return None
    if dates := _examine_dates(cells, sample, date_order):
        return dates
    bare = bare_numbers(sample)
    has_numbers = (readable(bare, ".") | readable(bare, ",")).mean() > 0.1
    return _examine_quantities(name, cells, sample, notes) or (
        examine_numbers(name, cells, notes) if has_numbers else None
    )


def _examine_dates(cells: Cells, sample: pa.Array, order: str | None) -> Dates | None:
    """Among dates, numbers such as 43831 are dates too that a spreadsheet failed to format."""
    spelled = sample.filter(~matches(sample, _SERIAL))
    if not len(spelled) or looks_like_date(spelled).mean() <= 0.5:
        return None
    if matches(spelled, f"{DAY_ZERO}.*").any():
        return None
    if len(spelled) == len(sample):
        return examine_dates(cells, order)
    dates = examine_dates(cells.where(~is_serial_day(parse_numbers(cells.texts, "."))), order)
    return dates and replace(dates, unit="days")


def _examine_quantities(
    name: str, cells: Cells, sample: pa.Array, notes: ColumnNotes
) -> Numbers | None:
    if matches(sample, _STARTS_AS_AMOUNT).mean() < 0.5 or matches(cells.texts, _PLAIN).all():
        return None
    found = Quantities(cells.texts)
    numbers = pa.concat_arrays(found.numbers)
    marks = examine_marks(Cells(numbers, np.tile(cells.counts, len(found.numbers))), numbers)
    unit = found.likely_unit(cells.counts)
    low, high = found.ends(marks.decimal or ".", unit)
    plain = ~np.isnan(parse_numbers(cells.texts, marks.decimal or "."))
    read = ~np.isnan(low) & ~plain
    ranges, bounds = found.are_ranges & read, found.are_bounds & read
    few = len(read) <= FEW_VALUES
    # Labels such as 3+ or >50K are as well kept, where there are few of them.
    if not (read & ~(bounds & few)).any() or not mostly_numbers(cells, read | plain):
        return None
    # Among plain numbers, a few cells with units are believed only if they all agree.
    if cells.share(~read & ~plain & found.holds("#")) > UNPARSED_SHARE * (cells.share(read) > 0.5):
        return None
    pairs = ranges & matches(cells.texts, r"\d+-\d+")
    if cells.share(pairs) > 0.5 and not _rise_together(low[pairs], high[pairs]):
        return None
    value = found.values(marks.decimal or ".", unit)[read][0]
    shown = f"{cells.example(read)} as {value:.6g}" if marks.unclear_mark is None else ""
    notes.add("Read amounts, ranges or times as numbers in {}.", name, shown)
    bands = few and (ranges | bounds).any() and cells.counts.mean() >= 2
    return replace(marks, unit=unit, are_bands=bool(bands))


def _rise_together(low: np.ndarray, high: np.ndarray) -> bool:
    """The two ends of ranges do. The two halves of telephone or part numbers do not."""
    return bool(np.ptp(low) and np.ptp(high) and np.corrcoef(low, high)[0, 1] > 0.5)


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
