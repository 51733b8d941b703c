"""Read a file as a typed table, or as a stream when it is large."""

import lzma
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from justright.errors import InputError
from justright.table.column import Column, to_column
from justright.table.files.csv import TextFile
from justright.table.files.header import Layout
from justright.table.files.input_file import InputFile
from justright.table.files.log import ReadLog
from justright.table.files.options import ReadOptions, Request
from justright.table.files.schema import Schema, infer_schema, to_frame
from justright.table.names import match_columns, named_columns
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import (
    Format,
    formats_attribute,
    refuse_many_unparsed,
    type_columns,
)
from justright.table.rows import as_table
from justright.table.stream import Stream

__all__ = ["Loaded", "ReadOptions", "read_table"]

# Larger files are streamed.
MOST_TEXT_BYTES = 100_000_000
MOST_CELLS = 10_000_000
_FROM_FILE = ReadOptions()


@dataclass(frozen=True, eq=False)
class Loaded:
    table: pd.DataFrame | Stream
    notes: list[str]  # each decision that was made in reading
    formats: dict[str, Format]  # pass as `like` to read a later file the same way


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _FROM_FILE,
    *,
    stream: bool | None = None,
    like: Mapping[str, Format] | None = None,
    categorical: Sequence[str] = (),
) -> Loaded:
    """Read text (plain or compressed), Parquet or a workbook; "-" is standard input.

    A large file comes as a Stream, unless `stream` says otherwise. The `categorical` columns stay
    as they are written, unless they hold plain numbers.

    For prediction, give the `formats` of the training table or of its Preparation as `like`.
    Columns then get the types and conventions that they had in training, the others stay text,
    and empty rows keep their place.
    """
    try:
        return _read(InputFile.of(path), Request(options, like, categorical), stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _read(source: InputFile, request: Request, stream: bool | None) -> Loaded:
    log = ReadLog()
    if source.is_workbook():
        from justright.table.files.excel import read_sheet

        body, layout, notes = read_sheet(source.content, request, log)
        return _in_memory(body, layout, request, ",", log, notes)
    if source.is_parquet():
        return _read_parquet(source, request, stream)
    if request.options.sheet is not None:
        raise InputError("--sheet is for workbooks, but this file is text.")
    file = TextFile.open(source.open_text, request)
    if stream or (stream is None and source.text_bytes() > MOST_TEXT_BYTES):
        from justright.table.files.spool import stream_text

        table, schema, log = stream_text(file)
        return _loaded(table, schema, log, request, file.layout.notes)
    body = pa.concat_tables(file.blocks(log))
    return _in_memory(body, file.layout, request, file.splitter.separator, log, [])


def _in_memory(
    body: pa.Table,
    layout: Layout,
    request: Request,
    separator: str,
    log: ReadLog,
    notes: list[str],
) -> Loaded:
    schema = infer_schema(body, layout, request, separator)
    typed = schema.convert(body, log)
    frame = to_frame(typed, schema.whole_columns(log))
    frame.attrs.update(formats_attribute(schema.formats_with_missing_words(log)))
    return _loaded(frame, schema, log, request, notes + layout.notes)


def _loaded(table: Any, schema: Schema, log: ReadLog, request: Request, notes: list[str]) -> Loaded:
    if request.like is not None:
        for name, unparsed in log.unparsed.items():
            refuse_many_unparsed(name, schema.formats[name], unparsed, table.shape[0])
    notes = notes + schema.notes + log.notes(schema.formats)
    return Loaded(as_table(table), notes, schema.formats_with_missing_words(log))


def _read_parquet(source: InputFile, request: Request, stream: bool | None) -> Loaded:
    from justright.table.files.parquet import open_parquet, read_parquet_bytes

    if isinstance(source.content, bytes):
        table = head = as_table(read_parquet_bytes(source.content))
    else:
        table = as_table(open_parquet(source.content))
        if stream or (stream is None and table.n_rows * len(table.columns) > MOST_CELLS):
            head = table.parts[0].read()
        else:
            table = head = table.read()
    kinds = {"i": "number", "u": "number", "f": "number", "M": "date"}
    formats = {name: Format(kinds.get(dtype.kind, "text")) for name, dtype in head.dtypes.items()}
    return _with_text_read(Loaded(table, [], formats), head, request)


def _with_text_read(loaded: Loaded, head: pd.DataFrame, request: Request) -> Loaded:
    """Apply --decimal and --date-order to Parquet's text, which is otherwise read when prepared."""
    options, names = request.options, list(loaded.formats)
    if options.decimal is None and options.date_order is None:
        return loaded
    labels = set(named_columns(request.categorical, names))
    if like := request.like:
        matched = match_columns(names, list(like))
        labels |= {names[at] for name, at in matched.items() if like[name].kind == "text"}
    texts = [name for name in names if loaded.formats[name].kind == "text" and name not in labels]

    def typed(frame: pd.DataFrame, notes: ColumnNotes) -> dict[str, tuple[Column, Format]]:
        columns = {name: to_column(frame[name]) for name in texts}
        log = type_columns(columns, notes, decimal=options.decimal, date_order=options.date_order)
        return {name: one for name, one in log.items() if one[1].kind != "text"}

    table, lines = loaded.table, []
    if isinstance(table, Stream):
        if not typed(head, ColumnNotes()):
            return loaded
        table, lines = (
            table.read(),
            ["Numbers or dates are stored as text, so all rows were loaded."],
        )
    notes, formats = ColumnNotes(), {}
    for name, (column, spelling) in typed(table, notes).items():
        formats[name] = spelling
        if column.offsets is None:  # else it stays text, which keeps its zones
            table[name] = column.to_array()
    table.attrs.update(formats_attribute(formats))
    return Loaded(table, lines + notes.lines(), loaded.formats | formats)
