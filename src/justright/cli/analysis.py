"""`justright diagnose` and `justright select`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import justright
from justright.cli.estimator_predictions import predicted_by
from justright.cli.flags import ColumnFlags, ModelFlags, OutputFlags, ReadingFlags, ValidationFlags
from justright.cli.lists import items
from justright.cli.models import find_model, prepared_if_needed, source_file
from justright.cli.outputs import deliver, destinations
from justright.cli.paths import STANDARD, check_paths
from justright.cli.predictions import write_predictions
from justright.cli.process import stdout_to_stderr, tell
from justright.cli.tables import Training, read_file
from justright.errors import InputError
from justright.evaluation.search import CLASSIC_LAMBDAS
from justright.models.fitting import is_built_in
from justright.models.polynomial.terms.cluster import connected
from justright.report import progress_bar
from justright.table.rows import take_columns
from justright.verdicts import Verdict


@dataclass(frozen=True)
class Job:
    """The arguments that both commands take."""

    file: str
    columns: ColumnFlags
    models: ModelFlags
    validation: ValidationFlags
    reading: ReadingFlags
    outputs: OutputFlags
    scheduler: str | None


def run_select(job: Job) -> None:
    with _working(job):
        training, models, options = _begin(job)
        selection = justright.select(training.X, training.y, models=models or None, **options)
        if job.outputs.save is not None:
            justright.save(selection, job.outputs.save)
    selection.notes[:0] = training.notes
    deliver(selection, job.outputs)
    _tell_saved(job, selection)


def run_diagnose(
    job: Job,
    limits: dict[str, Any],
    predict: str | None,
    output: str | None,
    fail_on: list[str] | None,
) -> bool:
    """`limits` holds `baseline` and `time_budget`. Returns whether --fail-on matches."""
    failing = _failing(fail_on)
    if len(_model_texts(job.models)) > 1:
        raise InputError("diagnose takes one --model. To compare several, use justright select.")
    if predict is None and output is not None:
        raise InputError("--output goes with --predict FILE. For the result, use --json or --html.")
    if predict is not None and output is None:
        output = STANDARD
    with _working(job):
        training, models, options = _begin(job, predict, output)
        if predict is not None:
            # A sheet of the training file says nothing about another file.
            same_workbook = predict == job.file
            reading = job.reading if same_workbook else replace(job.reading, sheet=None)
            rows = read_file(predict, reading, like=training.formats)
        model = next(iter(models.values()), None)
        diagnosis = justright.diagnose(training.X, training.y, model=model, **limits, **options)
        if job.outputs.save is not None:
            justright.save(diagnosis, job.outputs.save)
        best = diagnosis.improvement if predict is not None else None
    diagnosis.notes[:0] = training.notes
    diagnosis.settings["command"] = shlex.join(["justright", *sys.argv[1:]])
    deliver(diagnosis, job.outputs, stdout_is_taken=output == STANDARD)
    _tell_saved(job, diagnosis.selection)
    better = [one for one in diagnosis.remedies if one.helps and one.estimator is not None]
    if job.outputs.save is not None and better:
        tell(
            f'The best model is another one ("{better[0].description}"), and was not saved. '
            "--predict FILE predicts with it."
        )
    if best is not None and output is not None:
        steps = "; ".join(step.description for step in best.steps) or "none, as no remedy helps"
        tell(f"Predicting with the best model: {best.description}. Steps: {steps}.")
        write_predictions(partial(predicted_by, best.model, list(training.formats)), rows, output)
    if diagnosis.verdict in failing:
        tell(f"The verdict is {diagnosis.verdict}, which --fail-on matches.")
    return diagnosis.verdict in failing


@contextmanager
def _working(job: Job) -> Iterator[None]:
    cluster = nullcontext() if job.scheduler is None else connected(job.scheduler)
    with stdout_to_stderr(), progress_bar(), cluster:
        yield


def _begin(
    job: Job, predict: str | None = None, output: str | None = None
) -> tuple[Training, dict[str, Any], dict[str, Any]]:
    """Check the flags and read the file. Gives the rows, the models by name, and the options."""
    texts, grid = _model_texts(job.models), _grid(job.models)
    if texts and job.outputs.save is not None:
        raise InputError(
            "--save keeps polynomial models only. To predict with --model, use "
            "justright diagnose --predict FILE."
        )
    if texts and (grid or not job.models.standardize):
        raise InputError(
            "--degree, --lambda, --basis and --no-standardize describe a polynomial. "
            "Give them or --model, but not both."
        )
    models = {text: find_model(text) for text in texts}
    inputs = [job.file, predict, *map(source_file, texts)]
    check_paths(inputs, {**destinations(job.outputs), "--output": output})

    can_stream = all(map(is_built_in, models.values()))
    reading = job.reading if can_stream else replace(job.reading, stream=False)
    loaded = read_file(job.file, reading, categorical=job.columns.categorical or ())
    training = Training.of(loaded, job.columns)
    if not can_stream:
        if job.reading.stream:
            training.notes.append("Only polynomials learn from a stream, so all rows were loaded.")
        frame = take_columns(training.X, training.used)
        categorical = [name for name in training.options.get("categorical", ()) if name in frame]
        for text, model in models.items():
            models[text] = prepared_if_needed(model, frame, categorical, training.notes)
    chosen = {"standardize": job.models.standardize, "rule": job.models.rule}
    return training, models, grid | training.options | _given(chosen | asdict(job.validation))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _model_texts(flags: ModelFlags) -> list[str]:
    return items("--model", flags.model, str, "names") or []


def _grid(flags: ModelFlags) -> dict[str, Any]:
    def penalties(word: str) -> list[float]:
        return list(CLASSIC_LAMBDAS) if word == "classic" else [float(word)]

    runs = items("--lambda", flags.lam, penalties, 'numbers or "classic"')
    return _given(
        {
            "degrees": items("--degree", flags.degree, int, "whole numbers"),
            "lambdas": runs and [lam for run in runs for lam in run],
            "basis": items("--basis", flags.basis, str, "names"),
        }
    )


def _failing(texts: list[str] | None) -> set[Verdict]:
    def verdict(word: str) -> Verdict:
        return Verdict(word.lower().replace("-", "_"))

    failing = set(items("--fail-on", texts, verdict, ", ".join(Verdict)) or ())
    if failing & {Verdict.high_bias, Verdict.high_variance}:
        failing.add(Verdict.high_bias_and_variance)
    return failing


def _tell_saved(job: Job, selection: Any) -> None:
    if job.outputs.save is not None:
        tell(
            f"Saved the {selection.description}, refitted on all {selection.rows:,} rows, "
            f"to {job.outputs.save}."
        )
