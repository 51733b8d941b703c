"""The way through pipelines, searches and target transformers to the estimator that predicts."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from justright.table.rows import column_names, take_columns
from justright.table.transformer import PrepareColumns

# The parameters under which scikit-learn's wrappers hold a model.
WRAPPED = ("estimator", "regressor", "classifier")


@dataclass(frozen=True)
class Layer:
    estimator: Any
    prefix: str = ""  # what `set_params` needs before its parameters' names
    path: str = "model"  # the Python expression for it
    fit_prefix: str = ""  # what `fit` needs before its keywords: only pipelines ask for one

    def step(self, position: int) -> "Layer":
        """A step of a pipeline."""
        name, step = self.estimator.steps[position]
        path = f"{self.path}[{position}]"
        return Layer(step, f"{self.prefix}{name}__", path, f"{self.fit_prefix}{name}__")

    def inner(self) -> "Layer | None":
        """The model that a wrapper holds."""
        for name in WRAPPED:
            held = getattr(self.estimator, name, None)
            # A forest has an `estimator` too, but as a template that cannot be set.
            if hasattr(held, "get_params") and name in self.estimator.get_params(deep=False):
                return Layer(held, f"{self.prefix}{name}__", f"{self.path}.{name}", self.fit_prefix)
        return None


def layers(model: Any) -> list[Layer]:
    """The model and what it wraps, down to the estimator that predicts."""
    found = [Layer(model)]
    while True:
        last = found[-1]
        inner = last.step(-1) if isinstance(last.estimator, Pipeline) else last.inner()
        # An ensemble's `estimator` is one member, not the model.
        if inner is None or hasattr(last.estimator, "n_estimators"):
            return found
        found.append(inner)


def is_wrapped_only_in(model: Any, *kinds: type) -> bool:
    """Whether all that lies around the estimator that predicts is of these kinds."""
    return all(isinstance(layer.estimator, kinds) for layer in layers(model)[:-1])


def transformers(model: Any) -> list[Any]:
    """The steps that X goes through on its way to the estimator that predicts."""
    pipelines = [each.estimator for each in layers(model) if isinstance(each.estimator, Pipeline)]
    return [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]


def final_step(model: Any) -> Any:
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def is_sampler(step: Any) -> bool:
    """Whether a step changes the training rows, and lets others pass."""
    return hasattr(step, "fit_resample") and not isinstance(step, Pipeline)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def estimators_in(value: Any) -> Iterator[Any]:
    """Those in a parameter's value, which may be a list of steps or a grid."""
    if _is_estimator(value):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)


def parts(model: Any) -> Iterator[Any]:
    """The model and every estimator that a fit of it may fit, however deep."""
    if not isinstance(model, FrozenEstimator):
        yield model
        for held in estimators_in(model.get_params(deep=False)):
            yield from parts(held)


def with_parts(value: Any, change: Callable[[Any], Any | None]) -> Any:
    """A model with some of its `parts` replaced. Where `change` gives None, it looks inside."""
    if not any(True for _ in estimators_in(value)) or isinstance(value, FrozenEstimator):
        return value
    if isinstance(value, dict):
        return {key: with_parts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_parts(item, change) for item in value)
    if (changed := change(value)) is not None:
        return changed
    rebuilt = copy(value)
    for name, held in value.get_params(deep=False).items():
        if (changed := with_parts(held, change)) is not held:
            setattr(rebuilt, name, changed)
    return rebuilt


def search_grids(model: Any) -> list[dict[str, Any]]:
    """Empty unless the model is a search over parameters."""
    grids = getattr(model, "param_grid", None) or getattr(model, "param_distributions", None) or []
    return [grids] if isinstance(grids, dict) else list(grids)


def first_step(model: Any) -> Layer | None:
    first = next((each for each in layers(model) if isinstance(each.estimator, Pipeline)), None)
    while first is not None and isinstance(first.estimator, Pipeline):
        first = first.step(0)
    return first


def column_reader(model: Any) -> Layer | None:
    """The ColumnTransformer that a model begins with, if it drops the columns it does not name."""
    first = first_step(model)
    return first if first and getattr(first.estimator, "remainder", None) == "drop" else None


def preparing_step(model: Any) -> Layer | None:
    """The PrepareColumns that a model begins with, if any."""
    first = first_step(model)
    return first if first and isinstance(first.estimator, PrepareColumns) else None


def columns_read(reader: Any, table: Any, offered: list[str]) -> list[str]:
    """What a `column_reader` takes from the table. Its selector functions see only `offered`."""
    names, read = column_names(table), set()
    for _, step, chosen in reader.transformers:
        if isinstance(step, str) and step == "drop":
            continue
        if callable(chosen):
            read.update(names_chosen(chosen(take_columns(table, offered)), offered))
        else:
            read.update(names_chosen(chosen, names))
    return [name for name in names if name in read]


def names_chosen(chosen: Any, names: list[str]) -> list[str]:
    """From a ColumnTransformer's choice among these columns: names, positions, mask or slice."""
    if isinstance(chosen, slice) and isinstance(chosen.start or chosen.stop, str):
        # As in pandas, a slice of names includes its end.
        start = chosen.start and names.index(chosen.start)
        chosen = slice(start, chosen.stop and names.index(chosen.stop) + 1)
    if is_positional(chosen):
        chosen = np.array(names, dtype=object)[chosen]
    return np.atleast_1d(chosen).tolist()


def is_positional(chosen: Any) -> bool:
    return isinstance(chosen, slice) or np.asarray(chosen).dtype.kind in "biu"
