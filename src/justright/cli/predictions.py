"""Predict the rows of a file, part by part, and write them as CSV or Parquet."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from justright.cli.flags import ReadingFlags
from justright.cli.paths import STANDARD, check_paths
from justright.cli.process import tell, writing_stdout
from justright.cli.tables import read_file
from justright.errors import InputError
from justright.models.losses import likeliest_classes, loss_for
from justright.output import atomic_path
from justright.parallel import thread_count
from justright.persistence.model_file import ModelFile
from justright.report import progress_bar
from justright.table.column import label_text
from justright.table.encoding.encoders import NumberEncoder
from justright.table.files.input_file import PARQUET_SUFFIXES
from justright.table.names import counted, numbered_names
from justright.table.preparation import Preparation
from justright.table.reading import Loaded
from justright.table.stream import Stream

# Prepared categories can be a hundred times as wide as the rows that they come from.
BATCH_ROWS = 32_768
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def run_predict(saved: str, file: str, output: str | None, reading: ReadingFlags) -> None:
    output = STANDARD if output is None else output
    check_paths([saved, file], {"--output": output})
    model = ModelFile.read(saved)
    preparation = model.preparation or _numbers_only(model)
    with progress_bar():
        rows = read_file(file, reading, like=preparation.formats)
    write_predictions(partial(_predicted, model, preparation), rows, output)


def write_predictions(predict: Callable[[Any], pa.Table], rows: Loaded, output: str) -> None:
    for note in rows.notes:
        tell(note)
    later = map(predict, _batches(rows.table))
    # Most faults show in the first part, before anything has been written.
    first = next(later)
    parts = chain([first], later)
    if output == STANDARD:
        with writing_stdout():
            _write_csv(first.schema, parts, sys.stdout.buffer)
        return
    write = _write_parquet if Path(output).suffix.lower() in PARQUET_SUFFIXES else _write_csv
    with atomic_path(output) as temporary, temporary.open("wb") as sink:
        write(first.schema, parts, sink)
    tell(f"Wrote {counted(rows.table.shape[0], 'prediction')} to {output}.")


def _batches(table: Any) -> Iterator[Any]:
    frames = (part.read() for part in table.parts) if isinstance(table, Stream) else [table]
    for frame in frames:
        for start in range(0, len(frame), BATCH_ROWS):
            yield frame.iloc[start : start + BATCH_ROWS]


def _numbers_only(model: ModelFile) -> Preparation:
    """For a model that was saved without a preparation. It finds the columns, and fills no gaps."""
    width = len(model.polynomial.basis.columns.origin)
    names = model.feature_names or numbered_names("x", width)
    return Preparation(
        width, names, [NumberEncoder(name, np.nan, False, ".", []) for name in names]
    )


def _predicted(model: ModelFile, preparation: Preparation, frame: Any) -> pa.Table:
    X = preparation.transform(frame)
    if model.preparation is None and (gaps := np.isnan(X).any(axis=0)).any():
        name = preparation.names[gaps.argmax()]
        raise InputError(f'The model cannot predict these rows: column "{name}" has gaps.')
    scores, classes = model.polynomial.scores(X, thread_count(None)), model.classes
    if classes is None:
        return prediction_table(scores[:, 0], None, None)
    shares = loss_for(len(classes)).predict(scores)
    return prediction_table(classes[likeliest_classes(scores)], shares, classes)


def prediction_table(guesses: np.ndarray, shares: np.ndarray | None, classes: Any) -> pa.Table:
    if guesses.dtype.kind in "OUT":
        guesses = guesses.astype(str)
    names, values = ["prediction"], [guesses]
    if shares is not None:
        names += [f"probability_{label_text(label)}" for label in classes.tolist()]
        values += list(shares.T)
    return pa.table(values, names)


def _as_spreadsheet_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _write_csv(schema: pa.Schema, parts: Iterator[pa.Table], sink: IO[bytes]) -> None:
    # Every name starts with a word of ours, so none can be taken for a formula.
    header = io.StringIO()
    csv.writer(header).writerow(schema.names)
    sink.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    for part in parts:
        if pa.types.is_string(schema.types[0]):
            labels = part[0].combine_chunks().dictionary_encode()
            safe = pa.array(map(_as_spreadsheet_text, labels.dictionary.to_pylist()))
            part = part.set_column(0, schema.names[0], safe.take(labels.indices))
        # Arrow writes the shortest digits that read back as the same number.
        pyarrow.csv.write_csv(part, sink, pyarrow.csv.WriteOptions(include_header=False))


def _write_parquet(schema: pa.Schema, parts: Iterator[pa.Table], sink: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(sink, schema) as writer:
        for part in parts:
            writer.write_table(part)
