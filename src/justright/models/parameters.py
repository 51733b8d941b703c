"""The known parameters of a user's model: where each one is, and how it is set."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from justright.errors import InputError
from justright.models.families.knob import Knob
from justright.models.families.registry import family_of, library_of
from justright.models.introspection import Layer, layers, search_grids


@dataclass(frozen=True)
class Hyperparameter:
    """A knob, on one estimator inside a model."""

    knob: Knob
    param: str  # the knob's name, or the alias that the user gave
    layer: Layer
    search: Layer | None  # the nearest search around the estimator
    n_values: int  # how many to try each way, where fits are dear

    @property
    def name(self) -> str:
        """For the whole model's `set_params`."""
        return self.layer.prefix + self.param

    @property
    def value(self) -> Any:
        given = library_of(self.layer.estimator).value(self.layer.estimator, self.param)
        return self.knob.default if given is None else given

    @property
    def key(self) -> str:
        """For the search's grid."""
        return self._key_of(self.param)

    def _key_of(self, param: str) -> str:
        outside = f"{self.search.prefix}estimator__" if self.search else ""
        return self.layer.prefix.removeprefix(outside) + param

    @property
    def _grids(self) -> list[dict[str, Any]]:
        return search_grids(self.search.estimator) if self.search else []

    @property
    def searched(self) -> list[Any]:
        """The values that the search tries, or their ends. Empty if it leaves this one alone."""
        return [value for grid in self._grids for value in _ends(grid.get(self.key, []))]

    @property
    def has_effect(self) -> bool:
        """Not if the search replaces the estimator, or if other settings switch the knob off."""
        if any(self.key.startswith(f"{key}__") for grid in self._grids for key in grid):
            return False
        return self.knob.applies is None or any(map(self.knob.applies, self._as_fitted()))

    def _as_fitted(self) -> Iterator[Any]:
        """The estimator with the first, and with the last, of the values that a search gives it."""
        for grid in self._grids or [{}]:
            for end in (0, -1):
                estimator = copy(self.layer.estimator)
                for param in estimator.get_params(deep=False):
                    if values := _ends(grid.get(self._key_of(param), [])):
                        setattr(estimator, param, values[end])
                yield estimator


def _ends(values: Any) -> list[Any]:
    """A list as it is, or the range of a SciPy distribution."""
    if not hasattr(values, "ppf"):
        return [] if hasattr(values, "rvs") else list(values)
    ends = np.array(values.support(), dtype=float)
    return list(np.where(np.isfinite(ends), ends, values.ppf([0.01, 0.99])))


def hyperparameters(model: Any) -> list[Hyperparameter]:
    return [each for each in _within(Layer(model), None) if each.has_effect]


def _within(layer: Layer, search: Layer | None) -> Iterator[Hyperparameter]:
    estimator = layer.estimator
    if isinstance(estimator, FrozenEstimator):
        return
    if family := family_of(estimator):
        settings = estimator.get_params(deep=False)
        for position, knob in enumerate(family.knobs):
            alias = next((name for name in knob.aliases if name in settings), None)
            if param := alias or library_of(estimator).name_in_effect(estimator, knob.param):
                n_values = 3 if len(family.knobs) == 1 else 2 if position == 0 else 1
                yield Hyperparameter(knob, param, layer, search, n_values)
    if isinstance(estimator, Pipeline):
        for position in range(len(estimator)):
            yield from _within(layer.step(position), search)
    elif inner := layer.inner():
        yield from _within(inner, layer if search_grids(estimator) else search)
    for field in ("transformers", "transformer_list", "estimators"):
        parts = getattr(estimator, field, None)
        for at, entry in enumerate(parts if isinstance(parts, list | tuple) else ()):
            # Only a part with a name can be reached by `set_params`.
            if isinstance(entry, tuple | list):
                name, part, *_ = entry
                inside = Layer(part, f"{layer.prefix}{name}__", f"{layer.path}.{field}[{at}][1]")
                yield from _within(inside, search)


def resolve_parameter(model: Any, name: str) -> str:
    """The name that `set_params` needs, for one that may lack its step or be an alias."""
    known, last = model.get_params(), layers(model)[-1]
    short = name.rpartition("__")[2]
    matches = [name] if name in known else [k for k in known if k.rpartition("__")[2] == short]
    if len(matches) <= 1:
        full = matches[0] if matches else last.prefix + name.removeprefix(last.prefix)
        if not full.startswith(last.prefix):
            return full
        library = library_of(last.estimator)
        if own := library.name_in_effect(last.estimator, full.removeprefix(last.prefix)):
            return last.prefix + own
    others = [each for each in known if each != name]
    choices = matches if len(matches) > 1 else get_close_matches(name, others) or others
    raise InputError(f"The model has no parameter {name!r}. Choose from {', '.join(choices)}.")
