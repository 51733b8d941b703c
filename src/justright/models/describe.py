"""A model in a few words."""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

from justright.models.introspection import layers, search_grids, transformers
from justright.models.polynomial.estimators import PolynomialModel
from justright.table.transformer import KeepColumns, PrepareColumns

LONGEST = 70
_UNSHOWN = (PrepareColumns, KeepColumns, str, type(None))
# Parameters that say little of what a model is.
_INCIDENTAL = ("transformers", "remainder", "random_state", "n_jobs", "verbose", "verbosity")


def describe(model: Any) -> str:
    """The last steps that shape the columns, the estimator, and the search that tunes it."""
    found = [layer.estimator for layer in layers(model)]
    shown = [*_shaping(transformers(model))][-2:]
    tuned = "".join(f", tuned by {type(each).__name__}" for each in found if search_grids(each))
    return " + ".join(map(_brief, [*shown, found[-1]])) + tuned


def _shaping(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, Pipeline | FeatureUnion):
            inside = step.steps if isinstance(step, Pipeline) else step.transformer_list
            yield from _shaping([each for _, each in inside])
        elif not isinstance(step, _UNSHOWN) and "Scaler" not in type(step).__name__:
            yield step


def changed_params(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their defaults, which a base class may be the one to set."""
    defaults = {
        name: parameter.default
        for kind in reversed(type(estimator).__mro__)
        if "__init__" in vars(kind)
        for name, parameter in inspect.signature(vars(kind)["__init__"]).parameters.items()
    }
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if not name.startswith("_") and repr(value) != repr(defaults.get(name))
    }


def _short_repr(value: Any) -> str:
    """A class or function by its name, and a value of several lines by its class."""
    brief = type(value).__name__ if "\n" in repr(value) else repr(value)
    return str(getattr(value, "__name__", brief))


def _brief(estimator: Any) -> str:
    if isinstance(estimator, PolynomialModel):
        degree = estimator.degree
        shape = f"degree {degree} polynomial" if degree > 1 else "linear model"
        bounded = " (bounded basis)" if estimator.basis == "bounded" and degree > 1 else ""
        return f"{shape}{bounded}, λ = {estimator.lam:g}"
    name = type(estimator).__name__
    changed = changed_params(estimator) if hasattr(estimator, "get_params") else {}
    shown = {key: value for key, value in changed.items() if key not in _INCIDENTAL}
    settings = [f"{key}={_short_repr(value)}" for key, value in shown.items()]
    # The first few, and none that only an address in memory stands for.
    settings = [each for each in settings if len(each) < LONGEST and " at 0x" not in each]
    for count in range(len(settings), 0, -1):
        more = ", …" if count < len(settings) else ""
        if len(call := f"{name}({', '.join(settings[:count])}{more})") <= LONGEST:
            return call
    return name
