"""Read a file as a typed table, or as a stream when it is large."""

import lzma
import os
import tempfile
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from justright.errors import InputError
from justright.table.column import to_column
from justright.table.files.csv import TextFile
from justright.table.files.header import Layout
from justright.table.files.input_file import InputFile
from justright.table.files.log import ReadLog
from justright.table.files.options import ReadOptions, Request
from justright.table.files.schema import Schema, infer_schema
from justright.table.files.typed import read_typed
from justright.table.names import find_column, match_columns, named_columns
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import formats_attribute, refuse_many_unparsed, type_columns
from justright.table.parsing.spelling import KINDS, Format
from justright.table.rows import as_table
from justright.table.stream import Stream

# Larger files are streamed.
MOST_TEXT_BYTES = 100_000_000
MOST_CELLS = 10_000_000
_FROM_FILE = ReadOptions()
_SMALL_BYTES = 100_000  # per column: about 10,000 rows, which are as soon read all as text


@dataclass(frozen=True, eq=False)
class Loaded:
    table: pd.DataFrame | Stream
    notes: list[str]  # each decision that was made in reading
    formats: dict[str, Format]  # pass as `like` to read a later file the same way
    lines: np.ndarray | None = None  # if `numbered`: where each row starts in its text or sheet


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _FROM_FILE,
    *,
    stream: bool | None = None,
    like: Mapping[str, Format] | None = None,
    categorical: Sequence[str] = (),
    target: str | None = None,
    numbered: bool = False,
) -> Loaded:
    """Read a file as a table of numbers, dates and labels, with a note on each decision.

    Parameters
    ----------
    path
        Delimited or aligned text or ARFF (plain or compressed), a workbook, or a Parquet file or
        folder. "-" is standard input.
    options
        What the file should not be left to show, such as its encoding.
    stream
        Whether to give a Stream, which is read in parts. By default a large file is one.
    like
        For prediction, the `formats` of the training table or of its Preparation. Columns get the
        types and conventions of training, the others stay text, and empty rows keep their place.
    categorical
        Columns that stay as they are written, unless they hold plain numbers.
    target
        The column to be predicted. Of a workbook, the sheet that has it is read.
    numbered
        Whether to find each row's line number too, which takes another pass over the file.

    Returns
    -------
    Loaded
        With the `table`, the `notes` and the columns' `formats`.

    Examples
    --------
    >>> import pathlib, tempfile, justright as jr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cars.csv")
    ...     _ = path.write_text("Used cars\\nengine;price\\n1248 CC;4.500,50\\n998 CC;3.900\\n")
    ...     cars = jr.read_table(path)
    >>> cars.table
       engine   price
    0    1248  4500.5
    1     998  3900.0
    >>> cars.notes[0]
    'Skipped 1 title line above the table.'
    """
    try:
        source, request = InputFile.of(path), Request(options, like, categorical, target)
        loaded = _read(source, request, stream)
        return replace(loaded, lines=_lines(source, request)) if numbered else loaded
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _read(source: InputFile, request: Request, stream: bool | None) -> Loaded:
    if source.is_workbook():
        return _read_workbook(source, request)
    if source.is_parquet():
        return _read_parquet(source, request, stream)
    if request.options.sheet is not None:
        raise InputError("--sheet is for workbooks, but this file is text.")
    file, log = TextFile.open(source.open_text, request), ReadLog()
    if stream or (stream is None and source.text_bytes() > MOST_TEXT_BYTES):
        from justright.table.files.spool import stream_text

        return _loaded(*stream_text(file), request, file.layout)
    body = top = None
    is_long = source.text_bytes() > _SMALL_BYTES * file.layout.width
    if is_long and (path := source.plain_path()) and (top := file.top()):
        body = read_typed(path, file, top)
    if body is None:
        body = pa.concat_tables(file.blocks(log))
    schema = infer_schema(body, file.layout, request, file.splitter.separator, top=top)
    return _loaded(schema.to_frame(body, log), schema, log, request, file.layout)


def _lines(source: InputFile, request: Request) -> np.ndarray | None:
    from justright.table.files.excel import read_sheet

    kept: list[np.ndarray] = []
    if source.is_workbook():
        with source.open() as file:
            read_sheet(file, request, ReadLog(kept=kept))
    elif not source.is_parquet():
        deque(TextFile.open(source.open_text, request).blocks(ReadLog(kept=kept)), maxlen=0)
    return np.concatenate(kept) if kept else None


def _read_workbook(source: InputFile, request: Request) -> Loaded:
    from justright.table.files.excel import read_sheet

    with source.open() as file:
        body, layout = read_sheet(file, request, log := ReadLog())
    schema = infer_schema(body, layout, request, ",")
    if log.sheet and request.target is not None:
        try:
            find_column(list(schema.formats), request.target)
        except InputError as error:
            raise InputError(f"{error} {log.sheet}") from None
    return _loaded(schema.to_frame(body, log), schema, log, request, layout)


def _loaded(table: Any, schema: Schema, log: ReadLog, request: Request, layout: Layout) -> Loaded:
    if request.like is not None:
        for name, unparsed in log.unparsed.items():
            refuse_many_unparsed(name, schema.formats[name], unparsed, table.shape[0])
    formats = schema.formats_with_missing_words(log)
    table.attrs.update(formats_attribute(formats))
    notes = [log.sheet, *layout.notes, *schema.notes, *log.notes(formats)]
    return Loaded(as_table(table), list(filter(None, notes)), formats)


def _read_parquet(source: InputFile, request: Request, stream: bool | None) -> Loaded:
    from justright.table.files.parquet import open_parquet

    if isinstance(source.content, bytes):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "input")).write_bytes(source.content)
            return _read_parquet(InputFile(path), request, stream=False)
    table = as_table(open_parquet(source.content))
    if stream or (stream is None and table.n_rows * len(table.columns) > MOST_CELLS):
        head = table.parts[0].read()
    else:
        table = head = table.read()
    formats = {
        name: Format(KINDS[dtype.kind]) if dtype.kind in KINDS else Format(na_is_label=True)
        for name, dtype in head.dtypes.items()
    }
    return _with_text_read(Loaded(table, [], formats), head, request)


def _with_text_read(loaded: Loaded, head: pd.DataFrame, request: Request) -> Loaded:
    """Apply --decimal and --date-order to Parquet's text, which is otherwise read when prepared."""
    options, names, table = request.options, list(loaded.formats), loaded.table
    if options.decimal is None and options.date_order is None:
        return loaded
    labels = set(named_columns(request.categorical, names))
    if like := request.like:
        matched = match_columns(names, list(like))
        labels |= {names[at] for name, at in matched.items() if like[name].kind == "text"}
    texts = [name for name in names if loaded.formats[name].kind == "text" and name not in labels]
    columns, notes = {name: to_column(head[name]) for name in texts}, ColumnNotes()
    typed = type_columns(columns, notes, decimal=options.decimal, date_order=options.date_order)
    if not (formats := {name: one for name, (_, one) in typed.items() if one.kind != "text"}):
        return loaded
    if isinstance(table, Stream):
        table, note = table.read(), "Numbers or dates are stored as text, so all rows were loaded."
        return _with_text_read(Loaded(table, [note], loaded.formats), table, request)
    for name, spelling in formats.items():
        if not spelling.stays_text:
            table[name] = typed[name][0].to_array()
    table.attrs.update(formats_attribute(formats))
    return Loaded(table, loaded.notes + notes.lines(), loaded.formats | formats)
