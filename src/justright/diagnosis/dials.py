"""The known parameters of a user's model: where each one is, and how it is set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.evaluation.families import Knob, family_of
from justright.evaluation.layers import Layer, search_grids


@dataclass(frozen=True)
class Dial:
    """A knob, on one estimator inside a model."""

    knob: Knob
    param: str  # the knob's name, or the alias that the user gave
    layer: Layer
    search: Layer | None  # the nearest search around the estimator
    share: int  # how many values each way it deserves, where fits are dear

    @property
    def name(self) -> str:
        """For the whole model's `set_params`."""
        return self.layer.prefix + self.param

    @property
    def value(self) -> Any:
        given = self.layer.estimator.get_params(deep=False)[self.param]
        return self.knob.default if given is None else given

    @property
    def key(self) -> str:
        """For the search's grid."""
        return self.name.removeprefix(f"{self.search.prefix}estimator__") if self.search else ""

    @property
    def searched(self) -> list[Any]:
        """The values that the search tries, or their ends. Empty if it leaves this one alone."""
        grids = search_grids(self.search.estimator) if self.search else []
        return [value for grid in grids for value in _ends(grid.get(self.key, []))]

    @property
    def is_overwritten(self) -> bool:
        """Whether the search puts other estimators in the place of this one."""
        grids = search_grids(self.search.estimator) if self.search else []
        return any(self.key.startswith(f"{key}__") for grid in grids for key in grid)


def _ends(values: Any) -> list[Any]:
    if not hasattr(values, "ppf"):
        return list(values)
    ends = np.array(values.support(), dtype=float)
    return list(np.where(np.isfinite(ends), ends, values.ppf([0.01, 0.99])))


def dials(model: Any) -> list[Dial]:
    return [dial for dial in _within(Layer(model), None) if not dial.is_overwritten]


def _within(layer: Layer, search: Layer | None) -> Iterator[Dial]:
    estimator = layer.estimator
    if family := family_of(estimator):
        settings = estimator.get_params(deep=False)
        for position, knob in enumerate(family.knobs):
            param = next((name for name in (*knob.aliases, knob.param) if name in settings), None)
            if param is not None and (knob.applies is None or knob.applies(estimator)):
                share = 3 if len(family.knobs) == 1 else 2 if position == 0 else 1
                yield Dial(knob, param, layer, search, share)
    if isinstance(estimator, Pipeline):
        for position in range(len(estimator)):
            yield from _within(layer.step(position), search)
    elif inner := layer.inner():
        yield from _within(inner, layer if search_grids(estimator) else search)
    for field in ("transformers", "transformer_list", "estimators"):
        for at, (name, part, *_) in enumerate(getattr(estimator, field, None) or ()):
            inside = Layer(part, f"{layer.prefix}{name}__", f"{layer.path}.{field}[{at}][1]")
            yield from _within(inside, search)
