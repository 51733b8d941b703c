"""Parquet files and folders of them, as parts of bounded size with the same types."""

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from justright.errors import InputError
from justright.limits import MAX_COLUMNS, refuse_above
from justright.table.column import LARGEST_EXACT_INTEGER, without_views
from justright.table.files.input_file import PARQUET_SUFFIXES
from justright.table.stream import PART_CELLS, PART_ROWS, Source, Stream

_BATCH_ROWS = 32_768
_MOST_CURSORS = 4
# Spark's timestamps would overflow as nanoseconds after the year 2262.
_INT96 = {"coerce_int96_timestamp_unit": "us"}
_FORMAT = pyarrow.dataset.ParquetFileFormat(read_options=_INT96)


@dataclass
class _Cursor:
    """A reader part-way through a row group. Parquet cannot seek within one."""

    key: tuple[Any, ...]
    batches: Iterator[pa.RecordBatch]
    position: int = 0


_cursors: list[_Cursor] = []
_cursors_lock = threading.Lock()


@dataclass(frozen=True)
class _ParquetPart:
    path: str
    groups: tuple[int, ...]  # the row groups that hold this part
    offset: int  # rows of these groups that belong to earlier parts: a multiple of batch_rows
    n_rows: int
    group_rows: int  # in all those groups
    batch_rows: int
    schema: pa.Schema
    nullable: frozenset[str]  # the boolean columns that have nulls in some part
    # Columns that are not stored: values in folder names, as in year=2020, and ranges of an index.
    implied: dict[str, Any]

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        try:
            stored = self._rows([name for name in columns if name not in self.implied])
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(self.path, error) from error
        arrays = {
            name: _cast(self._column(name, stored), self.schema.field(name).type)
            for name in columns
        }
        frame = pa.table(arrays).to_pandas(date_as_object=False, use_threads=False)
        return frame.astype(dict.fromkeys(self.nullable.intersection(columns), "boolean"))

    def _column(self, name: str, stored: pa.Table) -> pa.Array | pa.ChunkedArray:
        if name in stored.schema.names:
            return stored[name]
        value = self.implied.get(name)
        return pa.array(value) if isinstance(value, range) else pa.repeat(value, self.n_rows)

    def _rows(self, columns: list[str]) -> pa.Table:
        if not columns:
            return pa.table({})
        if self.n_rows == self.group_rows:
            with pq.ParquetFile(self.path, **_INT96) as file:
                return file.read_row_groups(self.groups, columns, use_threads=False)
        cursor = self._take_cursor(columns)
        batches = []
        while cursor.position < self.offset + self.n_rows:
            batch = next(cursor.batches)
            if cursor.position >= self.offset:
                batches.append(batch)
            cursor.position += len(batch)
        if cursor.position < self.group_rows:
            with _cursors_lock:
                _cursors[:] = [*_cursors, cursor][-_MOST_CURSORS:]
        return pa.Table.from_batches(batches)

    def _take_cursor(self, columns: list[str]) -> _Cursor:
        """Go on from where an earlier part stopped, so that a pass decodes each row once."""
        key = (self.path, Path(self.path).stat().st_mtime_ns, self.groups, tuple(columns))
        with _cursors_lock:
            usable = [one for one in _cursors if one.key == key and one.position <= self.offset]
            if usable:
                nearest = max(usable, key=lambda cursor: cursor.position)
                _cursors[:] = [one for one in _cursors if one is not nearest]
                return nearest
        file = pq.ParquetFile(self.path, buffer_size=1 << 18, pre_buffer=False, **_INT96)
        batches = file.iter_batches(self.batch_rows, self.groups, columns, use_threads=False)
        return _Cursor(key, batches)


def _unreadable(path: object, error: Exception) -> InputError:
    return InputError(f"Cannot read {path} as Parquet: {str(error).splitlines()[0]}")


def _cast(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_decimal(column.type):  # cast directly, 0.3 would be 0.30000000000000004
        column = column.cast(pa.string())
    return column.cast(kind, safe=False)


def _range_index(stored: pa.Schema) -> dict[str, range]:
    """pandas keeps an evenly spaced index, such as years, in the metadata alone."""
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (stored.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *stored.names)
    }


def open_parquet(path: Path) -> Stream:
    try:
        dataset = _dataset(path)
        fragments = list(dataset.get_fragments())
        schemas = [dataset.schema, *(fragment.physical_schema for fragment in fragments)]
        index = pa.schema(dict.fromkeys(_range_index(schemas[1]), pa.int64()))
        stored = pa.unify_schemas([index, *schemas], promote_options="permissive")
        schema, nullable = _settle_types(stored, [fragment.metadata for fragment in fragments])
    except pa.ArrowException as error:
        raise _unreadable(path, error) from error
    sources = [part for fragment in fragments for part in _parts(fragment, schema, nullable)]
    return Stream.of(schema.names, sources)


def _dataset(path: Path) -> pyarrow.dataset.Dataset:
    if not path.is_dir():
        return pyarrow.dataset.dataset(str(path), format=_FORMAT)
    files = _files_in(path)
    stored = pyarrow.dataset.dataset(files, format=_FORMAT)
    # Polars stores the columns that the folders spell too, and Arrow cannot merge the two types.
    folders = Path(files[0]).relative_to(path).parent.parts
    if any(name.startswith(f"{column}=") for name in folders for column in stored.schema.names):
        return stored
    return pyarrow.dataset.dataset(
        files, format=_FORMAT, partitioning="hive", partition_base_dir=str(path)
    )


def _files_in(folder: Path) -> list[str]:
    """The Parquet files under a folder, with part.2 before part.10."""
    files = [
        str(path)
        for path in folder.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"The folder {folder} holds no .parquet files. Name the file to read.")
    return sorted(files, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _settle_types(stored: pa.Schema, footers: list[Any]) -> tuple[pa.Schema, frozenset[str]]:
    """Types that do not depend on which rows a part holds, and the booleans that have nulls."""
    refuse_above(MAX_COLUMNS, len(stored), "columns", "Choose some of them.")
    fields, nullable = [], set()
    with_nulls, long = _survey(stored, footers)
    for field in stored:
        kind = without_views(field.type)
        is_index = re.fullmatch(r"__index_level_\d+__|__null_dask_index__", field.name)
        if is_index and not pa.types.is_temporal(kind):  # an index of dates is data
            continue
        if pa.types.is_boolean(kind) and field.name in with_nulls:
            nullable.add(field.name)
        elif (
            (pa.types.is_integer(kind) and field.name in with_nulls)
            or pa.types.is_decimal(kind)
            or pa.types.is_null(kind)
        ):
            kind = pa.string() if field.name in long else pa.float64()
        fields.append(pa.field(field.name, kind))
    return pa.schema(fields), frozenset(nullable)


def _is_whole(kind: pa.DataType) -> bool:
    if pa.types.is_decimal(kind):
        return kind.scale == 0
    return pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _survey(stored: pa.Schema, footers: list[Any]) -> tuple[set[str], set[str]]:
    """The whole or boolean columns that may have nulls, and those too long for a float."""
    watched = {field.name for field in stored if _is_whole(field.type)}
    with_nulls, long = set(), set()
    everywhere, somewhere = set(watched), set()
    for footer in footers:
        leaves = {footer.schema.column(at).path: at for at in range(footer.num_columns)}
        held = watched & leaves.keys()
        everywhere &= held
        somewhere |= held
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for name in held:
                facts = group.column(leaves[name]).statistics
                if facts is None or not facts.has_null_count or facts.null_count:
                    with_nulls.add(name)
                if (
                    facts
                    and facts.has_min_max
                    and max(-facts.min, facts.max) > LARGEST_EXACT_INTEGER
                ):
                    long.add(name)
    return with_nulls | (somewhere - everywhere), long


def _parts(
    fragment: Any, schema: pa.Schema, nullable: frozenset[str]
) -> Iterator[tuple[Source, int]]:
    """Join small row groups and cut large ones."""
    most = max(min(PART_ROWS, PART_CELLS // max(len(schema), 1)), 1)
    batch_rows = min(_BATCH_ROWS, most)
    step = most // batch_rows * batch_rows
    footer = fragment.metadata
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    runs: list[list[int]] = []
    run_rows = 0
    for group, size in enumerate(sizes):
        if not runs or run_rows + size > most:
            runs.append([])
            run_rows = 0
        runs[-1].append(group)
        run_rows += size
    partition = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
    ranges, start = _range_index(fragment.physical_schema), 0
    for run in runs:
        total = sum(sizes[group] for group in run)
        stride = most if total <= most else step
        for offset in range(0, total, stride):
            size = min(stride, total - offset)
            place = (fragment.path, tuple(run), offset, size, total, batch_rows)
            index = {name: values[start : start + size] for name, values in ranges.items()}
            yield _ParquetPart(*place, schema, nullable, partition | index), size
            start += size
