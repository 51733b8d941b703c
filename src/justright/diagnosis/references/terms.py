"""The terms of a stepwise model: products of simple functions of standardized columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Shape(NamedTuple):
    function: Callable[[np.ndarray, Any], np.ndarray]  # of a column and a setting
    price: float  # the evidence, in units of χ², that it needs beyond a line's
    quantiles: tuple[float, ...] = ()  # where its knot starts, or
    frequencies: tuple[float, ...] = ()


SHAPES = {
    "line": Shape(lambda z, _: z, 0),
    "square": Shape(lambda z, _: z * z, 2),
    "cube": Shape(lambda z, _: z * z * z, 3),
    "ramp_above": Shape(lambda z, knot: np.maximum(z - knot, 0), 6, (0.2, 0.5, 0.85)),
    "ramp_below": Shape(lambda z, knot: np.maximum(knot - z, 0), 6, (0.1, 0.35, 0.7)),
    "step_above": Shape(lambda z, knot: (z > knot).astype(z.dtype), 7, (0.3, 0.6, 0.85)),
    "step_below": Shape(lambda z, knot: (z <= knot).astype(z.dtype), 7, (0.15, 0.45, 0.7)),
    "sign": Shape(lambda z, knot: 2 * (z > knot).astype(z.dtype) - 1, 7.5, (0.5,)),
    "sine": Shape(lambda z, rate: np.sin(rate * z), 6, frequencies=(1, 2, 3.2, 4.5, 6)),
    "cosine": Shape(lambda z, rate: np.cos(rate * z), 6, frequencies=(1, 2, 3.2, 4.5, 6)),
}


class Factor(NamedTuple):
    column: int
    shape: str = "line"
    setting: float | None = None  # a knot or a frequency

    def values(self, columns: np.ndarray) -> np.ndarray:
        return SHAPES[self.shape].function(columns[self.column], self.setting)


Term = tuple[Factor, ...]  # their product; the empty one is the intercept


def evaluate(terms: Sequence[Term], columns: np.ndarray) -> np.ndarray:
    """The design matrix, as (n_terms, n_rows)."""
    design = np.ones((len(terms), columns.shape[1]), dtype=columns.dtype)
    for values, term in zip(design, terms, strict=True):
        for factor in term:
            values *= factor.values(columns)
    return design


def columns_of(terms: Sequence[Term]) -> set[int]:
    return {factor.column for term in terms for factor in term}


def curves(column: int, values: np.ndarray) -> list[Factor]:
    """The factors other than a line that are worth trying on a column."""
    ordered = np.sort(values)
    levels = ordered[np.r_[True, np.diff(ordered) > 0]]
    if len(levels) == 2:
        return [Factor(column, step, float(levels.mean())) for step in ("step_above", "step_below")]
    factors = [Factor(column, "square"), Factor(column, "cube")]
    between = (levels[1:] + levels[:-1]) / 2
    for name, shape in SHAPES.items():
        at_quantiles = ordered[[int(share * len(ordered)) for share in shape.quantiles]]
        knots = between[np.searchsorted(between[:-1], at_quantiles)]
        settings = sorted({*knots.tolist(), *shape.frequencies})
        factors += [Factor(column, name, setting) for setting in settings]
    return factors
