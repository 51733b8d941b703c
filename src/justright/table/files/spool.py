"""Stream a large text file: parse it once into typed temporary files, which later passes read."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather

from justright.errors import InputError
from justright.table.files.csv import TextFile
from justright.table.files.log import ReadLog
from justright.table.files.schema import Schema, infer_schema, to_frame
from justright.table.stream import PART_CELLS, PART_ROWS, Stream

_SAMPLE_CELLS = 2_000_000
_PART_BYTES = 30_000_000


class _Spool:
    """A temporary folder with one Arrow file for each part. It goes when this object does."""

    def __init__(self, file: TextFile, schema: Schema) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="justright-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.log = ReadLog()
        self.sizes: list[int] = []
        most = min(PART_ROWS, PART_CELLS // len(schema.positions))
        pending: list[pa.Table] = []
        for block in file.blocks(self.log):
            _refuse_late_columns(block, schema, file)
            for start in range(0, len(block), most):
                piece = schema.convert(block[start : start + most], self.log)
                if sum(map(len, pending)) + len(piece) > most or _bytes(pending) > _PART_BYTES:
                    self._write(pending)
                pending.append(piece)
        if pending:
            self._write(pending)

    def _write(self, pending: list[pa.Table]) -> None:
        table = pa.concat_tables(pending).combine_chunks()
        path = self.folder / str(len(self.sizes))
        try:
            pyarrow.feather.write_feather(table, str(path), "uncompressed", chunksize=len(table))
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error}. Set TMPDIR.") from error
        self.sizes.append(len(table))
        pending.clear()


def _bytes(tables: list[pa.Table]) -> int:
    return sum(table.nbytes for table in tables)


def _refuse_late_columns(block: pa.Table, schema: Schema, file: TextFile) -> None:
    dropped = set(range(1, file.layout.width)) - set(schema.positions)
    for position in dropped:
        if position > schema.positions[0] and block[position].null_count < len(block):
            raise InputError(
                f"Column {position + 1} has no name and is empty at first, but holds "
                f'"{block[position].drop_null()[0]}" further down. Name it or empty it.'
            )


_own_spools: dict[Path, _Spool] = {}
_spooling = threading.Lock()


@dataclass(frozen=True)
class _SpooledPart:
    folder: Path
    index: int
    whole: frozenset[str]
    file: TextFile
    schema: Schema

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        path = self._folder() / str(self.index)
        table = pyarrow.feather.read_table(str(path), list(columns), use_threads=False)
        return to_frame(table.select(list(columns)), self.whole)

    def _folder(self) -> Path:
        if self.folder.is_dir():
            return self.folder
        # A worker on another machine shares the file but not the folder, so it makes its own.
        with _spooling:
            if self.folder not in _own_spools:
                _own_spools.clear()
                _own_spools[self.folder] = _Spool(self.file, self.schema)
            return _own_spools[self.folder].folder


def stream_text(file: TextFile) -> tuple[Stream, Schema, ReadLog]:
    sample = _sample(file)
    separator = file.splitter.separator
    schema = infer_schema(sample, file.layout, file.request, separator)
    spool = _Spool(file, schema)
    if spool.log.unparsed:
        # The sample may have misled: judge again, with the cells that did not fit.
        weight = sum(spool.sizes) / len(sample)
        unparsed = spool.log.unparsed
        revised = infer_schema(
            sample, file.layout, file.request, separator, weight=weight, unparsed=unparsed
        )
        if revised != schema:
            spool = _Spool(file, revised)
        schema = revised
    whole = schema.whole_columns(spool.log)
    sources = [
        (_SpooledPart(spool.folder, index, whole, file, schema), size)
        for index, size in enumerate(spool.sizes)
    ]
    return Stream.of(list(schema.formats), sources, scratch=spool), schema, spool.log


def _sample(file: TextFile) -> pa.Table:
    """The first block, and evenly spaced blocks from the rest of the file."""
    blocks = file.blocks(ReadLog(), sample=True)
    first = next(blocks)
    kept: list[pa.Table] = []
    step = 1
    for index, block in enumerate(blocks):
        if index % step == 0:
            kept.append(block)
        if sum(map(len, kept)) * block.num_columns > _SAMPLE_CELLS:
            kept, step = kept[::2], 2 * step
    return pa.concat_tables([first, *kept])
