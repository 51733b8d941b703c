"""Changes to a user's estimator, each with the code that makes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline

from justright.diagnosis.code import Source, enclosed

_WRAPPED = ("estimator", "regressor")
# Steps that treat all columns alike, whatever their names and however many they are.
_NUMERIC_STEPS = ("Scaler", "PolynomialFeatures", "SplineTransformer", "Normalizer")


@dataclass(frozen=True)
class Edit:
    estimator: Any
    code: str


def with_params(model: Any, **params: Any) -> Edit:
    source = Source()
    if all(name.isidentifier() for name in params):
        arguments = ", ".join(f"{name}={source.of(value)}" for name, value in params.items())
    else:
        arguments = f"**{source.of(params)}"
    line = f"model = {source.name(clone)}(model).set_params({arguments})"
    return Edit(clone(model).set_params(**params), source.program(line))


def _layers(model: Any, path: str = "model") -> Iterator[tuple[str, Any]]:
    """The model and what it wraps, down to the estimator that predicts, each with its path."""
    yield path, model
    if isinstance(model, Pipeline):
        yield from _layers(model[-1], f"{path}[-1]")
    for name in _WRAPPED:
        # An ensemble's `estimator` is one member, not the model.
        if hasattr(getattr(model, name, None), "fit") and not hasattr(model, "n_estimators"):
            yield from _layers(getattr(model, name), f"{path}.{name}")


def _reading_point(model: Any) -> tuple[str, Pipeline, int] | None:
    """The pipeline and the position in it after which the columns are plain numbers."""
    pipelines = [(path, layer) for path, layer in _layers(model) if isinstance(layer, Pipeline)]
    for path, pipeline in reversed(pipelines):
        position = len(pipeline) - 1
        while position and type(pipeline[position - 1]).__name__.endswith(_NUMERIC_STEPS):
            position -= 1
        if position:
            return path, pipeline, position
    return None


def reading_steps(model: Any) -> Pipeline | None:
    """The steps that come before those which `with_step` adds. None if there are none."""
    point = _reading_point(model)
    return None if point is None else clone(point[1][: point[2]])


def with_step(model: Any, name: str, step: Any) -> Edit:
    """Put `step` as early as it can go without upsetting a step that reads columns by name."""
    source, changed = Source(), clone(model)
    point = _reading_point(changed)
    if point is None:
        steps = [each for _, each in step.steps] if isinstance(step, Pipeline) else [step]
        opening = f"model = {source.name(make_pipeline)}("
        line = enclosed(opening, [*map(source.of, steps), "model"], ")")
        return Edit(make_pipeline(*steps, changed), source.program(line))
    path, pipeline, position = point
    while name in pipeline.named_steps:
        name += "_again"
    pipeline.steps.insert(position, (name, step))
    lines = (
        f"model = {source.name(clone)}(model)",
        f"{path}.steps.insert({position}, ({name!r}, {source.of(step)}))",
    )
    return Edit(changed, source.program(*lines))


def column_reader(model: Any) -> tuple[str, ColumnTransformer] | None:
    """The ColumnTransformer that a model begins with, and its path, if it drops other columns."""
    for path, layer in _layers(model):
        if isinstance(layer, Pipeline):
            first = layer[0]
            drops = isinstance(first, ColumnTransformer) and first.remainder == "drop"
            return (f"{path}[0]", first) if drops else None
    return None


def with_columns(model: Any, step: Any, columns: list[Any]) -> Edit:
    """Have the model's `column_reader` pass these columns through `step` too."""
    source, changed = Source(), clone(model)
    found = column_reader(changed)
    assert found is not None
    path, reader = found
    entry = (f"more{len(reader.transformers)}", step, columns)
    reader.transformers = [*reader.transformers, entry]
    lines = (
        f"model = {source.name(clone)}(model)",
        f"{path}.transformers = [*{path}.transformers, {source.of(entry)}]",
    )
    return Edit(changed, source.program(*lines))
