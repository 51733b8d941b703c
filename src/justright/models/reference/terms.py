"""The terms of a stepwise model: products of simple functions of standardized columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Shape(NamedTuple):
    function: Callable[[np.ndarray, Any], np.ndarray]  # of a column and a setting
    formula: str  # of the column {x}, its knot or mean {k}, their difference {c}, a frequency {r}
    penalty: float  # the evidence, in units of χ², that it must bring
    quantiles: tuple[float, ...] = ()  # where its knot is first tried
    frequencies: tuple[float, ...] = ()  # in radians per standard deviation


def _indicator(holds: np.ndarray) -> np.ndarray:
    return holds.astype(np.float32)


_WAVES = (1, 2, 3.2, 4.5, 6)
SHAPES = {
    "line": Shape(lambda z, _: z, "({c})", 3),
    "square": Shape(lambda z, _: z * z, "({c})²", 5),
    "cube": Shape(lambda z, _: z * z * z, "({c})³", 6),
    "ramp_above": Shape(lambda z, k: np.maximum(z - k, 0), "max({c}, 0)", 9, (0.2, 0.5, 0.85)),
    "ramp_below": Shape(lambda z, k: np.maximum(k - z, 0), "min({c}, 0)", 9, (0.1, 0.35, 0.7)),
    "step_above": Shape(lambda z, k: _indicator(z > k), "[{x} > {k}]", 10, (0.3, 0.6, 0.85)),
    "step_below": Shape(lambda z, k: _indicator(z <= k), "[{x} ≤ {k}]", 10, (0.15, 0.45, 0.7)),
    "sign": Shape(lambda z, k: 2 * _indicator(z > k) - 1, "sign({c})", 10.5, (0.5,)),
    "sine": Shape(lambda z, rate: np.sin(rate * z), "sin({r} × ({c}))", 9, frequencies=_WAVES),
    "cosine": Shape(lambda z, rate: np.cos(rate * z), "cos({r} × ({c}))", 9, frequencies=_WAVES),
}

_NUDGES = np.outer([-1, 1], [0.02, 0.07, 0.15, 0.3, 0.6, 1]).ravel()


class Factor(NamedTuple):
    column: int
    shape: str = "line"
    setting: float | None = None  # a knot or a frequency

    @property
    def penalty(self) -> float:
        return SHAPES[self.shape].penalty

    def values(self, columns: np.ndarray) -> np.ndarray:
        return SHAPES[self.shape].function(columns[self.column], self.setting)

    def formula(self, name: str, center: float, spread: float) -> str:
        """In the units of a column that was standardized by this center and spread."""
        shape, setting = SHAPES[self.shape], self.setting or 0.0
        origin = center + spread * setting if shape.quantiles else center
        # To a thousandth of the spread, so that a knot in years or timestamps is not lost.
        origin = round(origin, 3 - int(np.floor(np.log10(spread)))) + 0.0
        difference = f"{name} {'+' if origin < 0 else '−'} {abs(origin):.15g}"
        rate = f"{setting / spread:.4g}"
        return shape.formula.format(x=name, k=f"{origin:.15g}", c=difference, r=rate)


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


def neighbours(
    factor: Factor, columns: np.ndarray, reach: float
) -> tuple[list[Factor], np.ndarray]:
    """The factor with its setting moved by up to `reach` either way, and their values."""
    settings = (factor.setting + reach * _NUDGES).astype(np.float32)
    column = columns[factor.column].astype(np.float32)
    moved = [Factor(factor.column, factor.shape, setting) for setting in settings.tolist()]
    return moved, SHAPES[factor.shape].function(column, settings[:, None])


class Dictionary:
    """The factors that terms are built from, and their values in single precision."""

    def __init__(self, columns: np.ndarray, lines: Sequence[int], n_curved: int) -> None:
        """Each of `lines` gives a line, and the first `n_curved` give the other shapes too."""
        self.factors: list[Factor] = []
        self.spans = {}
        self.columns = columns
        self.orders = {column: np.argsort(columns[column]) for column in lines}
        for rank, column in enumerate(lines):
            first = len(self.factors)
            self.factors.append(Factor(column))
            if rank < n_curved:
                self.factors += _curves(column, columns[column])
            self.spans[column] = slice(first, len(self.factors))
        self.values = evaluate(list(zip(self.factors)), columns.astype(np.float32))
        self.squares = self.values**2

    def of_column(
        self, column: int, residuals: np.ndarray, masses: np.ndarray
    ) -> tuple[list[Factor], np.ndarray]:
        """A column's factors and their values, with steps where a tree would split it.

        A step is worth little unless its knot is exact. `residuals` are weighted residuals, as
        (n_scores, n_rows), and `masses` their weights.
        """
        order = self.orders[column]
        ordered = self.columns[column, order]
        sums, mass = residuals.take(order, axis=1).cumsum(axis=1), masses[order].cumsum()
        shares = mass[:-1] / (mass[-1] + 1e-12)
        contrasts = ((sums[:, :-1] - shares * sums[:, -1:]) ** 2).sum(axis=0)
        at = np.where(np.diff(ordered) > 0, contrasts / (shares * (1 - shares) + 0.01), -1).argmax()
        knot = float(ordered[at] + ordered[at + 1]) / 2
        steps = [Factor(column, shape, knot) for shape in ("step_above", "step_below", "sign")]
        span = self.spans[column]
        values = np.vstack(
            [self.values[span], evaluate(list(zip(steps)), self.columns)], dtype="f4"
        )
        return self.factors[span] + steps, values


def _curves(column: int, values: np.ndarray) -> list[Factor]:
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
