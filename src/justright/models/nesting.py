"""Which models are held in the fit of another, so that one fit can answer for several."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import joblib
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from justright.models.adapter import unfitted
from justright.models.families.registry import library_of
from justright.models.families.truncation import Truncation
from justright.models.introspection import is_wrapped_only_in, layers


@dataclass(frozen=True)
class Nest:
    """Models that differ in one parameter at most. A fit of the first holds the others."""

    positions: list[int]  # among the models given
    truncation: Truncation | None = None
    values: Sequence[Any] = (None,)  # of its parameter


def nests(models: Sequence[Any]) -> list[Nest]:
    """Each unfitted model is in just one."""
    if len(models) == 1:
        return [Nest([0])]
    alike: dict[tuple[str, Hashable], dict[int, Any]] = defaultdict(dict)
    truncations = {}
    for position, model in enumerate(models):
        last = layers(model)[-1].estimator
        for truncation in _truncations(model):
            value = library_of(last).value(last, truncation.param)
            if truncation.size(value) is not None:
                others = unfitted(model)
                layers(others)[-1].estimator.set_params(**{truncation.param: 1})
                key = truncation.param, fingerprint(others)
                alike[key][position], truncations[key] = value, truncation

    found, left = [], set(range(len(models)))
    for key in sorted(alike, key=lambda key: -len(alike[key])):
        values, truncation = alike[key], truncations[key]
        members = [position for position in values if position in left]
        if len(members) > 1:
            members.sort(key=lambda position: truncation.size(values[position]) or 0, reverse=True)
            found.append(Nest(members, truncation, [values[position] for position in members]))
            left -= set(members)
    return found + [Nest([position]) for position in sorted(left)]


def _truncations(model: Any) -> Sequence[Truncation]:
    """None inside a wrapper that learns from the fit, or for a subclass, which may change it."""
    last = layers(model)[-1].estimator
    library = library_of(last)
    is_plain = is_wrapped_only_in(model, Pipeline, TransformedTargetRegressor)
    is_own = type(last).__module__.partition(".")[0] == library.module
    if not is_plain or not is_own or library.stops_early(last):
        return ()
    return library.truncations(last)


def fingerprint(value: Any) -> Hashable:
    """Equal for two unfitted estimators only if they would fit alike."""
    if isinstance(value, type | FunctionType):
        return id(value)  # A lambda cannot be pickled, but each copy of a model holds the same.
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, list | tuple):
        return type(value).__name__, *map(fingerprint, value)
    if isinstance(value, dict):
        return tuple((key, fingerprint(item)) for key, item in value.items())
    if hasattr(value, "get_params"):
        # Not its parameters alone: `set_output` changes what a step gives.
        return id(type(value)), fingerprint(vars(value))
    try:
        return str(joblib.hash(value))
    except Exception:  # Pickling a user's object can raise anything.
        return object()
