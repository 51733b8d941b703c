"""Changes to a user's estimator, each with the code that makes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from justright.models.adapter import as_last_step, unfitted
from justright.models.constraints import column_parameters, renumbered
from justright.models.introspection import (
    Layer,
    column_reader,
    is_sampler,
    layers,
    search_grids,
    transformers,
)
from justright.remedies.codegen import Code, Source

# Steps that treat all columns alike, whatever their names and however many they are.
_NUMERIC_STEPS = ("Scaler", "PolynomialFeatures", "SplineTransformer", "Normalizer")


@dataclass(frozen=True)
class Edit:
    estimator: Any
    code: Code


def with_params(model: Any, **params: Any) -> Edit:
    source = Source()
    line = f"model = {source.copy_of(model)}.set_params({', '.join(source.keywords(params))})"
    return Edit(unfitted(model).set_params(**params), source.code(line))


def wrapped_in(model: Any, wrapper: Any, **params: Any) -> Edit:
    source = Source()
    line = f"model = {source.call(wrapper, ['model', *source.keywords(params)])}"
    return Edit(wrapper(unfitted(model), **params), source.code(line))


def with_estimator(model: Any, layer: Layer, estimator: Any) -> Edit:
    """Put `estimator` in the place of this layer."""
    if layer.prefix:
        return with_params(model, **{layer.prefix.removesuffix("__"): estimator})
    source = Source()
    return Edit(estimator, source.code(f"model = {source.of(estimator)}"))


def with_grid(model: Any, search: Layer, key: str, value: Any) -> Edit:
    """Have a search try only this value for one of its parameters."""
    field = "param_grid" if hasattr(search.estimator, "param_grid") else "param_distributions"
    grids = [{**grid, key: [value]} for grid in search_grids(search.estimator)]
    # The other entries may be distributions, which no code could spell out again.
    source = Source()
    held, entry = f"{search.path}.{field}", source.of({key: [value]})
    is_single = isinstance(getattr(search.estimator, field), dict)
    line = f"{held} |= {entry}" if is_single else f"{held} = [grid | {entry} for grid in {held}]"
    changed = unfitted(model).set_params(
        **{search.prefix + field: grids[0] if is_single else grids}
    )
    return _on_a_clone(changed, source, line)


def _on_a_clone(changed: Any, source: Source, line: str) -> Edit:
    return Edit(changed, source.code(f"model = {source.copy_of(changed)}", line))


def _takes_any_columns(step: Any) -> bool:
    is_plain_sampler = is_sampler(step) and not column_parameters(step)
    return is_plain_sampler or type(step).__name__.endswith(_NUMERIC_STEPS)


def _reading_point(model: Any) -> tuple[Layer, int] | None:
    """The pipeline and the position in it after which the columns are plain numbers."""
    for layer in reversed(layers(model)):
        if isinstance(pipeline := layer.estimator, Pipeline):
            position = len(pipeline) - 1
            while position and _takes_any_columns(pipeline[position - 1]):
                position -= 1
            if position:
                return layer, position
    return None


def reading_steps(model: Any) -> list[Any]:
    """The steps that come before those which `with_step` adds."""
    if (point := _reading_point(model)) is None:
        return []
    layer, position = point
    steps = transformers(model)
    return steps[: len(steps) - len(transformers(layer.estimator)) + position]


def with_step(model: Any, name: str, step: Any) -> Edit:
    """Put `step` as early as it can go without upsetting a step that reads columns by name."""
    source, changed = Source(), unfitted(model)
    steps = [each for _, each in step.steps] if isinstance(step, Pipeline) else [step]
    if (point := _reading_point(changed)) is None:
        line = source.behind(steps, model)
        return Edit(make_pipeline(*steps, as_last_step(changed)), source.code(line))
    layer, position = point
    while any(each.startswith(name) for each in layer.estimator.named_steps):
        name += "_again"
    # imbalanced-learn allows no pipeline as a step.
    named = [(f"{name}{at or ''}", each) for at, each in enumerate(steps)]
    layer.estimator.steps[position:position] = named
    line = f"{layer.path}.steps[{position}:{position}] = {source.of(named)}"
    return _on_a_clone(changed, source, line)


def with_reader(model: Any, wrapper: Any, **params: Any) -> Edit:
    """Put the last of the `reading_steps` inside a wrapper."""
    source, changed = Source(), unfitted(model)
    point = _reading_point(changed)
    assert point is not None
    layer, at = point[0], point[1] - 1
    name, step = layer.estimator.steps[at]
    layer.estimator.steps[at] = (name, wrapper(step, **params))
    wrapped = source.call(wrapper, [f"{layer.path}[{at}]", *source.keywords(params)])
    return _on_a_clone(changed, source, f"{layer.path}.steps[{at}] = ({name!r}, {wrapped})")


def with_columns_changed(
    model: Any, name: str, step: Any, before: Sequence[str], after: Sequence[str]
) -> Edit | None:
    """`with_step`, for one that drops or adds columns. None if a constraint could not follow."""
    changes = renumbered(model, before, after)
    if not changes:
        return None if changes is None else with_step(model, name, step)
    following = transformers(model)[len(reading_steps(model)) :]
    if any(isinstance(each, PolynomialFeatures | SplineTransformer) for each in following):
        return None
    first = with_params(model, **changes)
    second = with_step(first.estimator, name, step)
    return Edit(second.estimator, first.code + second.code)


def with_columns(model: Any, step: Any, columns: list[Any]) -> Edit:
    """Have the model's `column_reader` pass these columns through `step` too."""
    source, changed = Source(), unfitted(model)
    reader = column_reader(changed)
    assert reader is not None
    entry = (f"more{len(reader.estimator.transformers)}", step, columns)
    reader.estimator.transformers = [*reader.estimator.transformers, entry]
    held = f"{reader.path}.transformers"
    return _on_a_clone(changed, source, f"{held} = [*{held}, {source.of(entry)}]")
