"""The quick way through a clean CSV file: Arrow parses the numbers and dates that its top shows.

The result is that of reading every cell as text. Where it might not be, a column comes as text,
or the file is left to the line-by-line reader.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from justright.table.column import MISSING_WORDS
from justright.table.files.body import TOTAL, with_nulls
from justright.table.files.csv import TextFile
from justright.table.files.schema import infer_schema
from justright.table.parsing.cells import Cells, cast_or_none, is_placeholder, is_text, null_where
from justright.table.parsing.detection import is_value
from justright.table.parsing.numbers import plain_numbers
from justright.table.parsing.spelling import Format

_LONGEST_NUMBER = 10**14  # with a sign it has 16 characters, and may be a code
_LABELS = pa.dictionary(pa.int32(), pa.string())
_CACHED_BYTES = 1 << 17


def read_typed(path: Path, file: TextFile, top: pa.Table) -> pa.Table | None:
    """The rows under the header, of which `top` is the first as text. None if they are untidy."""
    with pa.memory_map(str(path)) as source:
        data = source.read_buffer()
    types = _column_types(file, top, np.frombuffer(data, np.uint8))
    names = file.layout.names or ()
    # Under names that are numbers, a repeated header would pass for data.
    typed = [name for name, kind in zip(names, types, strict=False) if not is_text(kind)]
    if all(map(is_text, types)) or is_value(pa.array(typed, pa.string())).any():
        return None
    table = _parse(data, file, types)
    if table is None or not all(map(_is_exact, table.columns)):
        table = _parse(data, file, [kind if is_text(kind) else pa.string() for kind in types])
    if table is None:
        return None
    columns = [
        _from_text(column.combine_chunks(), kind) if is_text(column.type) else column
        for column, kind in zip(table.columns, types, strict=True)
    ]
    if any(column is None for column in columns) or not _holds_only_data(columns):
        return None
    return pa.table(columns, table.column_names)


def _column_types(file: TextFile, top: pa.Table, data: np.ndarray) -> list[pa.DataType]:
    schema = infer_schema(top, file.layout, file.request, file.splitter.separator)
    formats = dict(zip(schema.positions, schema.formats.values(), strict=True))
    types = [
        _plain_type(column.combine_chunks(), formats.get(position, Format("number")))
        for position, column in enumerate(top.columns)
    ]
    if pa.int64() in types and _has_padded_number(data, file.splitter.separator):
        return [pa.string() if kind == pa.int64() else kind for kind in types]
    return types


def _plain_type(texts: pa.Array, spelling: Format) -> pa.DataType:
    """Numbers or dates only if no later cell of that type could change how they are read."""
    cells = Cells.distinct(null_where(texts, is_placeholder(texts)))
    if len(cells.texts) and not spelling.stays_text:
        if spelling.kind == "date" and cast_or_none(cells.texts, pa.timestamp("us")):
            return pa.timestamp("us")
        if spelling.kind == "number" and (numbers := plain_numbers(cells)):
            return pa.float64() if numbers.decimal else pa.int64()
    return _LABELS if 2 * len(cells.texts) < len(texts) else pa.string()


def _has_padded_number(data: np.ndarray, separator: str) -> bool:
    """Whether any cell starts as 0123 or 0x1F do. Arrow would read these codes as integers."""
    for start in range(0, len(data), _CACHED_BYTES):
        block = data[start : start + _CACHED_BYTES + 4]
        # Line ends, spaces and quotes all come before the comma in ASCII.
        starts = (block[:-4] <= ord(",")) | (block[:-4] == ord(separator))
        zeros = np.flatnonzero(starts & (block[1:-3] == ord("0")) & (block[2:-2] >= ord("0")))
        if not zeros.size:
            continue
        second, third, fourth = (block[place:][zeros] for place in (2, 3, 4))
        digits = np.maximum.reduce([one - ord("0") for one in (second, third, fourth)]) < 10
        if (digits | (second == ord("x")) | (second == ord("X"))).any():
            return True
    return False


def _parse(data: pa.Buffer, file: TextFile, types: list[pa.DataType]) -> pa.Table | None:
    names = {str(position): kind for position, kind in enumerate(types)}
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(names), skip_rows=file.first_line - 1),
            pyarrow.csv.ParseOptions(delimiter=file.splitter.separator),
            pyarrow.csv.ConvertOptions(column_types=names, null_values=[*MISSING_WORDS, "NA"]),
        )
    except pa.ArrowInvalid:
        return None


def _is_exact(column: pa.ChunkedArray | pa.Array) -> bool:
    """False for long integers, and for words such as -nan that Arrow takes for numbers."""
    if column.type == pa.int64():
        return all(abs(end.as_py() or 0) < _LONGEST_NUMBER for end in pc.min_max(column).values())
    return column.type != pa.float64() or not pc.any(pc.is_nan(column)).as_py()


def _from_text(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Trimmed, and of the type if all its cells are. None if a quote may have been misread."""
    if texts.type == _LABELS:
        labels = _from_text(texts.dictionary, pa.string())
        return None if labels is None else labels.dictionary_encode().take(texts.indices)
    characters = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    if (characters == ord("\n")).any() or (characters == ord("\r")).any():
        return None
    trimmed = pc.utf8_trim_whitespace(texts)
    if trimmed.nbytes != texts.nbytes and pc.any(pc.starts_with(trimmed, '"')).as_py():
        return None
    texts = with_nulls(trimmed)
    typed = cast_or_none(texts, kind)
    return typed if typed is not None and _is_exact(typed) else texts


def _holds_only_data(columns: list[pa.Array]) -> bool:
    """A caption, a repeated header or an empty row has no number or date, and a total says so."""
    typed = [column for column in columns if not is_text(column.type)]
    if all(column.null_count for column in typed):
        empty = [column.is_null().to_numpy(zero_copy_only=False) for column in typed]
        if np.all(empty, axis=0).any():
            return False
    return not any(TOTAL.fullmatch(str(column[-1])) for column in columns)
