"""`justright diagnose` and `justright select`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import justright
from justright.api.result import Result
from justright.cli.arguments import Arguments
from justright.cli.error_rows import write_errors
from justright.cli.models import find_model, prepared_if_needed, source_file
from justright.cli.outputs import write_outputs
from justright.cli.paths import STANDARD
from justright.cli.predictions import predict_with, write_predictions
from justright.cli.process import notify, stdout_to_stderr
from justright.cli.tables import TrainingData, read_file
from justright.models.fitting import is_built_in
from justright.models.polynomial.terms.cluster import connected
from justright.output import write_text
from justright.persistence.saving import model_text
from justright.report import progress_bar
from justright.table.names import named_columns
from justright.table.rows import column_names, take_columns
from justright.validation.paths.search import CLASSIC_LAMBDAS


def run_select(arguments: Arguments) -> "justright.Selection":
    save = arguments.outputs.save
    with _working(arguments):
        data, models = _load(arguments)
        options = _options(arguments, data)
        selection = justright.select(data.X, data.y, models=models or None, **options)
        model = None if save is None else selection.final_model
    _add_context(selection, data)
    write_outputs(selection, arguments.outputs)
    if save is not None:
        write_text(save, model_text(model, data.inputs))
        notify(f"Saved the selected model, fitted on all {selection.rows:,} rows, to {save}.")
    return selection


def run_diagnose(arguments: Arguments, **limits: Any) -> "justright.Diagnosis":
    save, predict, output = arguments.outputs.save, arguments.predict, arguments.output
    with _working(arguments):
        data, models = _load(arguments)
        if predict is not None:
            # A sheet of the training file says nothing about another file.
            sheet = arguments.reading.sheet if predict == arguments.file else None
            reading = replace(arguments.reading, sheet=sheet)
            rows = read_file(predict, reading, like=data.inputs.like())
        options = _options(arguments, data) | limits
        model = next(iter(models.values()), None)
        if arguments.predictions:
            options["predictions"] = named_columns(arguments.predictions, column_names(data.X))
        diagnosis = justright.diagnose(data.X, data.y, model=model, **options)
        best = None if save is None and predict is None else diagnosis.improvement
    _add_context(diagnosis, data)
    write_outputs(diagnosis, arguments.outputs, stdout_is_taken=output == STANDARD)
    if arguments.errors is not None:
        write_errors(diagnosis, data, arguments.errors)
    if best is None:
        return diagnosis
    steps = "; ".join(step.description for step in best.steps) or "none, as no remedy helps"
    notify(f"Best model: {best.description}. Steps: {steps}.")
    if save is not None:
        write_text(save, model_text(best.model, data.inputs))
        notify(f"Saved it to {save}.")
    if output is not None:
        write_predictions(partial(predict_with, best.model, data.inputs), rows, output)
    return diagnosis


def _add_context(result: Result, data: TrainingData) -> None:
    """What only the command line knows: how the file was read, and the command."""
    result.notes[:0] = data.notes
    result.settings["command"] = shlex.join(["justright", *sys.argv[1:]])


@contextmanager
def _working(arguments: Arguments) -> Iterator[None]:
    cluster = nullcontext() if arguments.scheduler is None else connected(arguments.scheduler)
    with stdout_to_stderr(), progress_bar(), cluster:
        yield


def _load(arguments: Arguments) -> tuple[TrainingData, dict[str, Any]]:
    """The rows, and the models by name."""
    models = {text: find_model(text) for text in arguments.models}
    arguments.check_paths(*map(source_file, models))
    can_stream = all(map(is_built_in, models.values()))
    reading = arguments.reading if can_stream else replace(arguments.reading, stream=False)
    columns = arguments.columns
    loaded = read_file(
        arguments.file,
        reading,
        categorical=columns.categorical or (),
        target=columns.target,
        numbered=arguments.errors is not None,
    )
    data = TrainingData.of(loaded, columns)
    if not can_stream:
        if arguments.reading.stream:
            data.notes.append("Only polynomials learn from a stream, so all rows were loaded.")
        frame = take_columns(data.X, data.used)
        categorical = [name for name in data.options.get("categorical", ()) if name in frame]
        for text, model in models.items():
            models[text] = prepared_if_needed(model, frame, categorical, data.notes)
    return data, models


def _options(arguments: Arguments, data: TrainingData) -> dict[str, Any]:
    """What was given, under the library's names."""
    runs = [CLASSIC_LAMBDAS if one == "classic" else [one] for one in arguments.grid["lambdas"]]
    grid = arguments.grid | {"lambdas": [lam for run in runs for lam in run]}
    flags = arguments.model_flags
    chosen = {"standardize": flags.standardize, "rule": flags.rule} | asdict(arguments.validation)
    given = {name: values for name, values in grid.items() if values}
    return given | data.options | {name: one for name, one in chosen.items() if one is not None}
