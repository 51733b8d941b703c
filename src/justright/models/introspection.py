"""The way through pipelines, searches and target transformers to the estimator that predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.table.rows import column_names, take_columns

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


def transformers(model: Any) -> list[Any]:
    """The steps that X goes through on its way to the estimator that predicts."""
    pipelines = [each.estimator for each in layers(model) if isinstance(each.estimator, Pipeline)]
    return [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]


def search_grids(model: Any) -> list[dict[str, Any]]:
    """Empty unless the model is a search over parameters."""
    grids = getattr(model, "param_grid", None) or getattr(model, "param_distributions", None) or []
    return [grids] if isinstance(grids, dict) else list(grids)


def column_reader(model: Any) -> Layer | None:
    """The ColumnTransformer that a model begins with, if it drops the columns it does not name."""
    first = next((each for each in layers(model) if isinstance(each.estimator, Pipeline)), None)
    while first is not None and isinstance(first.estimator, Pipeline):
        first = first.step(0)
    drops = first is not None and getattr(first.estimator, "remainder", None) == "drop"
    return first if drops else None


def columns_read(reader: Any, table: Any, offered: list[str]) -> list[str]:
    """What a `column_reader` takes from the table. Its selector functions see only `offered`."""
    names, read = column_names(table), set()
    for _, step, chosen in reader.transformers:
        if isinstance(step, str) and step == "drop":
            continue
        among = names
        if callable(chosen):
            chosen, among = chosen(take_columns(table, offered)), offered
        if isinstance(chosen, slice) and isinstance(chosen.start or chosen.stop, str):
            # As in pandas, a slice of names includes its end.
            start = chosen.start and among.index(chosen.start)
            chosen = slice(start, chosen.stop and among.index(chosen.stop) + 1)
        if isinstance(chosen, slice) or np.asarray(chosen).dtype.kind in "biu":
            chosen = np.array(among, dtype=object)[chosen]
        read.update(np.atleast_1d(chosen).tolist())
    return [name for name in names if name in read]
