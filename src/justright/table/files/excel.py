"""Spreadsheets: one sheet, as the same rows of text that a CSV file gives."""

import datetime as dt
import re
from collections.abc import Collection
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from justright.errors import InputError
from justright.limits import MIN_ROWS
from justright.table.files.body import tidy
from justright.table.files.header import HEAD_ROWS, Layout, find_layout
from justright.table.files.log import ReadLog
from justright.table.files.options import Request
from justright.table.names import find_column, listing, plain_name

_DAY_ZERO = dt.datetime(1899, 12, 31)
_EXACT_DIGITS = 1e15  # a spreadsheet keeps 15, so a larger number is no code
_SUMMARY_SHARE = 0.1  # a sheet so much shorter than another with the target only sums it up


def read_sheet(file: IO[bytes], request: Request, log: ReadLog) -> tuple[pa.Table, Layout]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, request)
        rows = sheet.to_python(skip_empty_area=False)  # so that notes count lines from the top
    except CalamineError as error:
        raise InputError(
            "The file is not a workbook that can be read. Unpack it, or save it as xlsx or CSV."
        ) from error
    merged = _fill_merged(rows, sheet)
    if (layout := _layout(rows, request)) is None:
        raise InputError(f'The sheet "{sheet.name}" is empty. Choose another with --sheet.')
    if request.options.sheet is None and len(book.sheet_names) > 1:
        others = listing(name for name in book.sheet_names if name != sheet.name)
        log.sheet = f'Read the sheet "{sheet.name}"; --sheet chooses among the others: {others}.'
    if merged > layout.start:
        layout.notes.append("Repeated the value of merged cells in each of their rows.")
    columns = [
        pa.array([_body_text(row[at]) for row in rows[layout.start :]], pa.string())
        for at in range(layout.width)
    ]
    body = pa.table(columns, list(map(str, range(layout.width))))
    lines = np.arange(layout.start, len(rows)) + 1
    return tidy(body, lines, layout, request, True, log), layout


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in OpenDocument files
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(book: CalamineWorkbook, request: Request) -> CalamineSheet:
    """The one asked for; else the first with the columns wanted; else the first with a table."""
    if (asked := request.options.sheet) is not None:
        try:
            return _load(book, find_column(book.sheet_names, asked))
        except InputError:
            raise InputError(
                f'There is no sheet "{asked}". Give --sheet one of {listing(book.sheet_names, 12)}.'
            ) from None
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    sheets = [_load(book, name) for name in visible or book.sheet_names]
    wanted = request.like or ([request.target] if request.target else [])
    if holding := [sheet for sheet in sheets if wanted and _names_most(sheet, wanted, request)]:
        least = 0 if request.like else _SUMMARY_SHARE * max(sheet.height for sheet in holding)
        sheets = [sheet for sheet in holding if sheet.height >= least]
    tables = (sheet for sheet in sheets if sheet.height > MIN_ROWS and sheet.width > 1)
    return next(tables, max(sheets, key=lambda sheet: sheet.height * sheet.width))


def _names_most(sheet: CalamineSheet, wanted: Collection[str], request: Request) -> bool:
    layout = _layout(sheet.to_python(nrows=HEAD_ROWS), request)
    names = set(map(plain_name, layout.names or ())) if layout else set()
    return 2 * len(names.intersection(map(plain_name, wanted))) > len(wanted)


def _layout(rows: list[list[Any]], request: Request) -> Layout | None:
    records = [[_text(cell).strip() for cell in row] for row in rows[:HEAD_ROWS]]
    if not any(map(any, records)):
        return None
    return find_layout(records, request.options.header, spaced=False, trained=request.like)


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet) -> int:
    """Copy merged cells down, but not across, as titles are. Returns the last row filled."""
    try:
        ranges = sheet.merged_cell_ranges
    except CalamineError:
        return 0
    last = 0
    for (top, left), (bottom, _) in ranges:
        for at in range(top + 1, min(bottom + 1, len(rows)) if left < len(rows[0]) else 0):
            rows[at][left], last = rows[top][left], max(last, at)
    return last


def _text(cell: Any) -> str:
    match cell:
        case float() if abs(cell) >= _EXACT_DIGITS:
            return np.format_float_scientific(cell)
        case float():
            return str(cell).removesuffix(".0")
        case bool():
            return str(cell).lower()
        case dt.time():
            return str(dt.datetime.combine(_DAY_ZERO, cell))
        case dt.timedelta():
            return str(_DAY_ZERO + cell)
        case dt.date() if not isinstance(cell, dt.datetime):
            return f"{cell} 00:00:00"
    return str(cell)


def _body_text(cell: Any) -> str:
    """Spell the number 1.395 as 1.3950, so that no convention can take its point for thousands."""
    text = _text(cell)
    return f"{text}0" if type(cell) is float and re.fullmatch(r"-?\d+\.\d{3}", text) else text
