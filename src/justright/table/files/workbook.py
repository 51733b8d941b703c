"""Spreadsheets: one sheet, as the same rows of text that a CSV file gives."""

from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.errors import InputError
from justright.limits import MIN_ROWS
from justright.table.files.body import Findings, Request, tidy
from justright.table.files.header import Top, find_top
from justright.table.names import find_column, listing
from justright.table.number_text import matches


def read_sheet(
    source: Path | bytes, request: Request, found: Findings
) -> tuple[pa.Table, Top, list[str]]:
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
    top = find_top(records, request.options.header, spaced=False, trained=request.like)
    lines = np.arange(top.start, len(cells)) + 1
    notes = []
    if request.options.sheet is None and len(book.sheet_names) > 1:
        others = listing([other for other in book.sheet_names if other != name])
        notes.append(f'Read the sheet "{name}"; --sheet chooses among the others: {others}.')
    return tidy(cells[top.start :], lines, top, request, True, found), top, notes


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


def _cells(book: fastexcel.ExcelReader, name: str) -> pa.Table:
    texts = book.load_sheet(name, header_row=None, dtypes="string").to_arrow()
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_arrow()
    columns = []
    for text, number in zip(texts.columns, numbers.columns, strict=True):
        # As text, numbers come rounded. Codes with leading zeros or many digits stay as typed.
        text = text.cast(pa.string())
        rounded = matches(text, r"-?(?:0|\d+\.\d*[1-9])") & number.is_valid().to_numpy(False)
        columns.append(pc.if_else(rounded, number.cast(pa.string()), text))
    return pa.table(columns, [str(position) for position in range(len(columns))])
