"""A quick additive model, whose terms say what each column explains of some residuals."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtri

from justright.analysis.errors.features import Columns, common_levels, quantiles
from justright.table.column import Column

PIECES = 4  # of a number's linear spline
MOST_TERMS = 15
# The chance that a step takes in a column where none has an effect.
FALSE_ENTRY = 0.02
# In rows. It keeps a rare label's effect, or that of two like columns, from growing wild.
RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Basis:
    """Indicators of labels, or a linear spline that is level beyond the values that it saw."""

    points: np.ndarray  # codes, or knots

    @classmethod
    def of(cls, column: Column) -> "Basis":
        return cls(common_levels(column) if column.kind == "label" else quantiles(column, PIECES))

    def __call__(self, column: Column) -> np.ndarray:
        if column.kind == "label":
            return (column.values[:, None] == self.points).astype(float)
        hats = [np.interp(column.values, self.points, peak) for peak in np.eye(len(self.points))]
        return np.nan_to_num(np.column_stack([*hats, np.isnan(column.values)]))


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """intercept + Σ fⱼ(column j), for targets of shape (m, k)."""

    intercept: np.ndarray
    terms: dict[str, tuple[Basis, np.ndarray]]  # with their coefficients
    explained: dict[str, float]  # the fall in mean squared error as each column entered

    @classmethod
    def fit(cls, columns: Columns, targets: np.ndarray) -> "AdditiveModel":
        """By forward selection, with a χ² test of each column against the residuals."""
        bases = {name: Basis.of(column) for name, column in columns.items()}
        designs = {name: bases[name](column) for name, column in columns.items()}
        spans = {name: orth(design - design.mean(axis=0)) for name, design in designs.items()}
        spans = {name: span for name, span in spans.items() if 0 < span.shape[1] < len(span) / 4}
        n_free = max(targets.shape[1] - 1, 1)  # the shares of classes add up to one
        centred = residuals = targets - targets.mean(axis=0)
        model, explained = cls(targets.mean(axis=0), {}, {}), dict[str, float]()
        while spans and len(explained) < MOST_TERMS:
            noise = np.sum(residuals**2) / (len(targets) * n_free)
            falls = np.array([np.sum((span.T @ residuals) ** 2) for span in spans.values()])
            degrees = np.array([span.shape[1] * n_free for span in spans.values()])
            margins = falls - noise * chdtri(degrees, FALSE_ENTRY / len(spans))
            if not margins.max() > 0:
                break
            del spans[name := list(spans)[margins.argmax()]]
            explained[name] = float((falls - noise * degrees)[margins.argmax()]) / len(targets)
            design = np.hstack([designs[each] for each in explained])
            design -= (mean := design.mean(axis=0))
            gram = design.T @ design + RIDGE * np.eye(design.shape[1])
            coef = np.linalg.solve(gram, design.T @ centred)
            residuals = centred - design @ coef
            parts = np.split(coef, np.cumsum([designs[each].shape[1] for each in explained])[:-1])
            terms = {each: (bases[each], part) for each, part in zip(explained, parts, strict=True)}
            model = cls(targets.mean(axis=0) - mean @ coef, terms, explained)
        return model

    def effect(self, name: str, column: Column) -> np.ndarray:
        if name not in self.terms:
            return np.zeros((len(column.values), len(self.intercept)))
        basis, coef = self.terms[name]
        return basis(column) @ coef

    def predict(self, columns: Columns) -> np.ndarray:
        return self.intercept + sum(self.effect(name, columns[name]) for name in self.terms)


def as_targets(y: np.ndarray, n_classes: int) -> np.ndarray:
    """(m, 1) numbers, or (m, n_classes) indicators."""
    return np.eye(n_classes)[y] if n_classes else y[:, None].astype(float)
