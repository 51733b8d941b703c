"""Predict the rows of a file, part by part, and write them as CSV or Parquet."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.pipeline import Pipeline

import justright
from justright.cli.flags import ReadingFlags
from justright.cli.paths import STANDARD, check_paths
from justright.cli.process import stdout_to_stderr, tell, writing_stdout
from justright.cli.tables import read_file
from justright.errors import InputError
from justright.output import atomic_path
from justright.report import progress_bar
from justright.table.column import label_text
from justright.table.files.input_file import PARQUET_SUFFIXES
from justright.table.formats import Format
from justright.table.names import counted, locate_columns, numbered_names
from justright.table.reading import Loaded
from justright.table.rows import column_names
from justright.table.stream import Stream
from justright.table.transformer import KeepColumns, PrepareColumns

# Prepared categories can be a hundred times as wide as the rows that they come from.
BATCH_ROWS = 32_768
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def run_predict(saved: str, file: str, output: str | None, reading: ReadingFlags) -> None:
    output = STANDARD if output is None else output
    check_paths([saved, file], {"--output": output})
    model = justright.load(saved)
    if isinstance(model, Pipeline):
        formats = model[0].preparation_.formats
    else:
        names = getattr(model, "feature_names_in_", numbered_names("x", model.n_features_in_))
        formats = dict.fromkeys(names, Format("number"))
    with progress_bar():
        rows = read_file(file, reading, like=formats)
    write_predictions(model, list(formats), rows, output)


def write_predictions(model: Any, columns: list[str], rows: Loaded, output: str) -> None:
    """`columns` are those of the table that `model` was fitted on."""
    for note in rows.notes:
        tell(note)
    later = (_predicted(model, columns, frame) for frame in _batches(rows.table))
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


@stdout_to_stderr()
def _predicted(model: Any, columns: list[str], frame: Any) -> pa.Table:
    X = frame if _finds_its_columns(model) else _in_training_order(model, columns, frame)
    try:
        if type(model) is Pipeline and len(model) > 1:
            # Prepared once, for both the classes and their probabilities. A subclass may hold
            # steps that cannot transform, such as samplers.
            X, model = model[:-1].transform(X), model[-1]
        guesses = np.asarray(model.predict(X)).reshape(-1)
        shares = np.asarray(model.predict_proba(X)) if hasattr(model, "predict_proba") else None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A user's estimator can raise anything.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The model cannot predict these rows: {reason}.") from error
    if guesses.dtype.kind in "OUT":
        guesses = guesses.astype(str)
    names, values = ["prediction"], [guesses]
    if shares is not None:
        names += [f"probability_{label_text(label)}" for label in model.classes_.tolist()]
        values += list(shares.T)
    return pa.table(values, names)


def _finds_its_columns(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _finds_its_columns(model[0])
    return isinstance(model, PrepareColumns | KeepColumns)


def _in_training_order(model: Any, columns: list[str], frame: Any) -> Any:
    positions = locate_columns(column_names(frame), columns, columns)
    frame = frame.iloc[:, positions].set_axis(columns, axis=1)
    fitted_on_array = columns == numbered_names("x", len(columns))
    return (
        frame.to_numpy() if fitted_on_array and not hasattr(model, "feature_names_in_") else frame
    )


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
