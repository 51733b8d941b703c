"""Read a file as a typed table, or as a stream when it is large."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from justright.errors import InputError
from justright.table.files.body import Findings, Plan, Request, make_plan, to_frame
from justright.table.files.delimited import TextFile
from justright.table.files.header import Top
from justright.table.files.options import ReadOptions
from justright.table.formats import Format, formats_attribute
from justright.table.rows import as_table
from justright.table.stream import Stream

__all__ = ["Loaded", "ReadOptions", "read_table"]

# Larger files are streamed.
MOST_TEXT_BYTES = 100_000_000
MOST_CELLS = 10_000_000
_COMPRESSION_RATIO = 4
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FROM_FILE = ReadOptions()


@dataclass(frozen=True, eq=False)
class Loaded:
    table: pd.DataFrame | Stream
    notes: list[str]
    formats: dict[str, Format]  # pass as `like` to read a later file the same way


@dataclass(frozen=True)
class _Input:
    """A file that can be opened again and again. What came through a pipe is held as bytes."""

    source: Path | bytes

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def starts_with(self, signature: bytes | tuple[bytes, ...]) -> bool:
        with self._open() as file:
            return file.read(8).startswith(signature)

    def _decompressor(self) -> Any:
        return next((one for key, one in _DECOMPRESSORS.items() if self.starts_with(key)), None)

    def open_text(self) -> IO[bytes]:
        if (decompressor := self._decompressor()) is None:
            return self._open()
        return decompressor.open(self.source if isinstance(self.source, Path) else self._open())

    def text_bytes(self) -> int:
        size = len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size
        return size * (_COMPRESSION_RATIO if self._decompressor() else 1)


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _FROM_FILE,
    *,
    stream: bool | None = None,
    like: Mapping[str, Format] | None = None,
) -> Loaded:
    """Read text (plain or compressed), Parquet or a workbook; "-" is standard input.

    For prediction, give the `formats` of the training table or of its Preparation as `like`.
    Columns then get the types and conventions that they had in training, the others stay text,
    and empty rows keep their place.
    """
    try:
        return _read(_locate(path), Request(options, like), stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _locate(path: str | os.PathLike[str]) -> Path | bytes:
    if os.fspath(path) == "-":
        return sys.stdin.buffer.read()
    file = Path(path).absolute()
    return file if file.is_file() or file.is_dir() else file.read_bytes()


def _read(source: Path | bytes, request: Request, stream: bool | None) -> Loaded:
    given = _Input(source)
    if (isinstance(source, Path) and source.is_dir()) or given.starts_with(b"PAR1"):
        return _read_parquet(source, stream)
    found = Findings()
    if given.starts_with(_WORKBOOKS):
        from justright.table.files.workbook import read_sheet

        body, top, notes = read_sheet(source, request, found)
        return _in_memory(body, top, request, ",", found, notes)
    if request.options.sheet is not None:
        raise InputError("--sheet is for workbooks, but this file is text.")
    file = TextFile.open(given.open_text, request)
    if stream or (stream is None and given.text_bytes() > MOST_TEXT_BYTES):
        from justright.table.files.spool import stream_text

        table, plan, found = stream_text(file)
        return _loaded(table, plan, found, request, file.top.notes)
    body = pa.concat_tables(file.blocks(found))
    return _in_memory(body, file.top, request, file.splitter.separator, found, [])


def _in_memory(
    body: pa.Table, top: Top, request: Request, separator: str, found: Findings, notes: list[str]
) -> Loaded:
    if not len(body):
        raise InputError("The file has a header but no rows.")
    plan = make_plan(body, top, request, separator)
    typed = plan.convert(body, found)
    frame = to_frame(typed, plan.whole_columns(found))
    frame.attrs.update(formats_attribute(plan.formats))
    return _loaded(frame, plan, found, request, notes + top.notes)


def _loaded(table: Any, plan: Plan, found: Findings, request: Request, notes: list[str]) -> Loaded:
    if request.like is not None:
        plan.refuse_unreadable(found, table.shape[0])
    return Loaded(as_table(table), notes + plan.notes + found.notes(plan.formats), plan.formats)


def _read_parquet(source: Path | bytes, stream: bool | None) -> Loaded:
    from justright.table.files.parquet import open_parquet, read_parquet_bytes

    if isinstance(source, bytes):
        table = head = as_table(read_parquet_bytes(source))
    else:
        table = as_table(open_parquet(source))
        if stream or (stream is None and table.n_rows * len(table.columns) > MOST_CELLS):
            head = table.parts[0].read()
        else:
            table = head = table.read()
    kinds = {"i": "number", "u": "number", "f": "number", "M": "date"}
    formats = {name: Format(kinds.get(dtype.kind, "text")) for name, dtype in head.dtypes.items()}
    return Loaded(table, [], formats)
