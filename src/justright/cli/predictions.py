"""Predict the rows of a file, part by part, and write them as CSV or Parquet."""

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
from justright.cli.paths import STANDARD
from justright.cli.process import notify, stdout_to_stderr, writing_stdout
from justright.cli.tables import read_file
from justright.errors import InputError
from justright.models.losses import likeliest_classes, loss_for
from justright.output import open_output
from justright.parallel import thread_count
from justright.persistence import polynomials
from justright.persistence.inputs import Inputs
from justright.persistence.model_file import naming_damage, read_model_file
from justright.persistence.serialization import decode
from justright.report import progress_bar
from justright.table.column import label_text
from justright.table.encoding.encoders import Encoder, NumberEncoder
from justright.table.files.input_file import PARQUET_SUFFIXES
from justright.table.names import counted, numbered_names
from justright.table.parsing.spelling import Format
from justright.table.preparation import Preparation
from justright.table.reading import Loaded
from justright.table.stream import Stream

Predictor = Callable[[Any], pa.Table]
# Prepared categories can be a hundred times as wide as the rows that they come from.
BATCH_ROWS = 32_768
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def run_predict(
    saved: str, file: str, output: str, reading: ReadingFlags, allow: list[str]
) -> None:
    stored = read_model_file(saved)
    with stdout_to_stderr(), progress_bar():
        if stored["model"]["kind"] in polynomials.KINDS and stored["external"] is None:
            with naming_damage(saved):
                predict, like = _polynomial_predictor(stored)
        else:
            from justright.persistence.saving import restore  # This imports scikit-learn.

            if allow:  # As for --model, the user's modules may lie in the current folder.
                sys.path.append(str(Path.cwd()))
            model, inputs = restore(stored, saved, allow)
            predict, like = partial(predict_with, model, inputs), inputs.like(model)
        rows = read_file(file, reading, like=like)
    write_predictions(predict, rows, output)


def write_predictions(predict: Predictor, rows: Loaded, output: str) -> None:
    for note in rows.notes:
        notify(note)
    write_table(map(predict, _batches(rows.table)), output)
    if output != STANDARD:
        notify(f"Wrote {counted(rows.table.shape[0], 'prediction')} to {output}.")


def write_table(later: Iterator[pa.Table], output: str) -> None:
    # Most faults show in the first part, before anything has been written.
    first = next(later)
    parts = chain([first], later)
    if output == STANDARD:
        with writing_stdout():
            _write_csv(first.schema, parts, sys.stdout.buffer)
        return
    write = _write_parquet if Path(output).suffix.lower() in PARQUET_SUFFIXES else _write_csv
    with open_output(output) as sink:
        write(first.schema, parts, sink)


def _batches(table: Any) -> Iterator[Any]:
    frames = (part.read() for part in table.parts) if isinstance(table, Stream) else [table]
    for frame in frames:
        for start in range(0, len(frame), BATCH_ROWS):
            yield frame.iloc[start : start + BATCH_ROWS]


def _polynomial_predictor(stored: dict[str, Any]) -> tuple[Predictor, dict[str, Format]]:
    """Without scikit-learn. The formats are those in which to read the rows."""
    model, has_preparation = stored["model"], stored["prepare"] is not None
    polynomial, classes = polynomials.decode_polynomial(model), polynomials.decode_classes(model)
    checks_labels = False
    if has_preparation:
        preparation = decode(stored["prepare"]["columns"], [])
        checks_labels = stored["prepare"]["parameters"].get("handle_unknown") != "ignore"
    else:  # This one finds the columns, and leaves missing values as they are.
        names = model["feature_names"] or numbered_names("x", len(model["origin"]))
        encoders: list[Encoder] = [NumberEncoder(name, np.nan) for name in names]
        preparation = Preparation(len(names), names, encoders)

    def predict(frame: Any) -> pa.Table:
        X = preparation.transform(frame)
        if checks_labels:
            preparation.check_labels(frame)
        if not has_preparation and (missing := np.isnan(X).any(axis=0)).any():
            name = preparation.names[missing.argmax()]
            raise InputError(f'The model cannot predict these rows: "{name}" has missing values.')
        scores = polynomial.scores(X, thread_count(None))
        if classes is None:
            return _prediction_table(scores[:, 0], None, None)
        probabilities = loss_for(len(classes)).predict(scores)
        return _prediction_table(classes[likeliest_classes(scores)], probabilities, classes)

    return predict, preparation.formats


@stdout_to_stderr()
def predict_with(model: Any, inputs: Inputs, frame: Any) -> pa.Table:
    X = inputs.arranged(frame, model)
    try:
        if type(model).__module__ == "sklearn.pipeline" and len(model) > 1:
            # Prepared once, for both the classes and their probabilities. A subclass may hold
            # steps that cannot transform, such as samplers.
            X, model = model[:-1].transform(X), model[-1]
        predictions = np.asarray(model.predict(X)).reshape(len(frame))
        # A regressor of skorch has `predict_proba` too.
        has_probabilities = hasattr(model, "predict_proba") and hasattr(model, "classes_")
        probabilities = model.predict_proba(X) if has_probabilities else None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A user's estimator can raise anything.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The model cannot predict these rows: {reason}.") from error
    return _prediction_table(predictions, probabilities, getattr(model, "classes_", None))


def _prediction_table(predictions: np.ndarray, probabilities: Any, classes: Any) -> pa.Table:
    if predictions.dtype.kind in "OUT":
        predictions = predictions.astype(str)
    names, values = ["prediction"], [predictions]
    if probabilities is not None:
        names += [f"probability_{label_text(label)}" for label in np.asarray(classes).tolist()]
        values += list(np.asarray(probabilities).T)
    return pa.table(values, names)


def _as_spreadsheet_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _as_text(cells: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_nested(cells.type):
        cells = pa.chunked_array([list(map(str, cells.to_pylist()))])
    labels = cells.combine_chunks().dictionary_encode()
    safe = (_as_spreadsheet_text(str(label)) for label in labels.dictionary.to_pylist())
    return pa.array(safe, pa.string()).take(labels.indices)


def _quoted(name: str) -> str:
    """In quotes if it holds anything that some spreadsheet splits cells at."""
    return '"' + name.replace('"', '""') + '"' if re.search(r'[,;|"\t\r\n]', name) else name


def _write_csv(schema: pa.Schema, parts: Iterator[pa.Table], sink: IO[bytes]) -> None:
    names = (_quoted(_as_spreadsheet_text(name)) for name in schema.names)
    sink.write(",".join(names).encode() + b"\n")
    for part in parts:
        for at, kind in enumerate(schema.types):
            if not pa.types.is_primitive(kind):
                part = part.set_column(at, schema.names[at], _as_text(part[at]))
        # Arrow writes the shortest digits that read back as the same number.
        pyarrow.csv.write_csv(part, sink, pyarrow.csv.WriteOptions(include_header=False))


def _write_parquet(schema: pa.Schema, parts: Iterator[pa.Table], sink: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(sink, schema) as writer:
        for part in parts:
            writer.write_table(part)
