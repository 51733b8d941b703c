"""Spreadsheets: one sheet, as the same rows of text that a CSV file gives."""

from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.errors import InputError
from justright.limits import MIN_ROWS
from justright.table.files.body import tidy
from justright.table.files.header import Layout, find_layout
from justright.table.files.log import ReadLog
from justright.table.files.options import Request
from justright.table.names import find_column, listing
from justright.table.parsing.cells import as_mask, matches


def read_sheet(
    source: Path | bytes, request: Request, log: ReadLog
) -> tuple[pa.Table, Layout, list[str]]:
    try:
        book = fastexcel.read_excel(source)
        name = _choose_sheet(book, request.options.sheet)
        cells = _cells(book, name)
    except fastexcel.FastExcelError as error:
        raise InputError(
            "The file is not a workbook that can be read. Unpack it, or save it as xlsx or CSV."
        ) from error
    head = [column.fill_null("").to_pylist() for column in cells[:500].columns]
    records = [[cell.strip() for cell in record] for record in zip(*head, strict=True)]
    if not any(map(any, records)):
        raise InputError(f'The sheet "{name}" is empty. Choose another with --sheet.')
    layout = find_layout(records, request.options.header, spaced=False, trained=request.like)
    lines = np.arange(layout.start, len(cells)) + 1
    notes = []
    if request.options.sheet is None and len(book.sheet_names) > 1:
        others = listing([other for other in book.sheet_names if other != name])
        notes.append(f'Read the sheet "{name}"; --sheet chooses among the others: {others}.')
    body = _with_clear_points(cells[layout.start :], book, name, layout.start)
    return tidy(body, lines, layout, request, True, log), layout, notes


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    """The sheet asked for, or else the first that holds a table rather than a cover page."""
    names = book.sheet_names
    if wanted is not None:
        try:
            return find_column(names, wanted)
        except InputError:
            raise InputError(
                f'There is no sheet "{wanted}". Give --sheet one of {listing(names, 12)}.'
            ) from None
    sizes = {}
    for name in names if len(names) > 1 else ():
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible":
            if sheet.height > MIN_ROWS and sheet.width > 1:
                return name
            sizes[name] = sheet.height * sheet.width
    return max(sizes, key=sizes.__getitem__, default=names[0])


def _load(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> pa.RecordBatch:
    # Without skip_rows, empty rows at the top are dropped and the notes would miscount lines.
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_arrow()


def _cells(book: fastexcel.ExcelReader, name: str) -> pa.Table:
    texts, numbers = _load(book, name, "string"), _load(book, name, "float")
    columns = []
    for text, number in zip(texts.columns, numbers.columns, strict=True):
        # As text, numbers come rounded. Codes with leading zeros or many digits stay as typed.
        text = text.cast(pa.string())
        rounded = matches(text, r"-?(?:0|\d+\.\d*[1-9])") & as_mask(number.is_valid())
        columns.append(pc.if_else(rounded, number.cast(pa.string()), text))
    return pa.table(columns, [str(position) for position in range(len(columns))])


def _with_clear_points(
    body: pa.Table, book: fastexcel.ExcelReader, name: str, start: int
) -> pa.Table:
    """Spell the number 1.395 as 1.3950, so that no convention can take its point for thousands."""
    as_booleans = None
    for position, column in enumerate(body.columns):
        texts = column.combine_chunks()
        unclear = matches(texts, r"-?[1-9]\d{0,2}\.\d{3}")
        if unclear.any() and not matches(texts, r"-?\d+\.\d+")[~unclear].any():
            if as_booleans is None:
                # fastexcel makes a boolean of a number, but not of text that spells one.
                as_booleans = _load(book, name, "boolean")
            is_number = as_mask(as_booleans[position][start:].is_valid())
            padded = pc.if_else(
                unclear & is_number, pc.binary_join_element_wise(texts, "0", ""), texts
            )
            body = body.set_column(position, str(position), padded)
    return body
