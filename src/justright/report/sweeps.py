"""The candidates of a search, sliced along one setting or two for a chart and its caption."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from justright.api.results import Selection, ValidationCurve
from justright.metrics.loss_units import LossUnits
from justright.remedies.networks import NetworkStudy, layer_sizes

UNDER, OVER = "underfitting", "overfitting"


@dataclass(frozen=True)
class Sweep:
    """Both losses at each value of one setting."""

    name: str
    metric: str
    values: list[Any]
    train: np.ndarray
    cv: np.ndarray
    chosen: int
    sides: tuple[str, str] | None = None  # what goes wrong to the left and to the right
    now: int | None = None  # the position of the diagnosed model's value
    train_band: np.ndarray | None = None
    cv_band: np.ndarray | None = None
    # For degrees that each had a choice of λ: the least that all tried, and validation loss there.
    held: tuple[float, np.ndarray] | None = None


@dataclass(frozen=True)
class MapRow:
    label: str
    lambdas: np.ndarray  # ascending
    losses: np.ndarray


@dataclass(frozen=True)
class LossMap:
    """Validation loss by capacity and λ. Rows need not have tried the same λ."""

    name: str
    rows: list[MapRow]
    chosen: int  # the row
    lam: float

    @property
    def lowest(self) -> float:
        return float(np.nanmin(np.concatenate([row.losses for row in self.rows])))


def along_parameter(curve: ValidationCurve) -> Sweep:
    chosen = int(np.nan_to_num(curve.cv_losses, nan=np.inf).argmin())
    units = LossUnits.of(curve.metric, curve.cv_losses[chosen if curve.now is None else curve.now])
    return Sweep(
        name="λ" if curve.param == "lam" else curve.param,
        metric=units.metric,
        values=curve.values,
        train=units(curve.train_losses),
        cv=units(curve.cv_losses),
        chosen=chosen,
        sides=_sides(curve),
        now=curve.now,
        train_band=units(curve.train_band),
        cv_band=units(curve.cv_band),
    )


def along_models(selection: Selection) -> Sweep:
    return _slice(selection, "model", "model", list(range(len(selection.results["model"]))), None)


def along_degree(selection: Selection) -> Sweep:
    """Each degree with its best λ and basis."""
    best = selection.best_by_degree()
    sweep = _slice(selection, "degree", "degree", best, (UNDER, OVER))
    lam, cv = selection.results["lam"], selection.results["cv_loss"]
    rows = [{lam[i]: i for i in _siblings(selection, position)} for position in best]
    shared = set(rows[0]).intersection(*rows)
    if not shared or len(rows[0]) == 1:
        return sweep
    least = min(shared)
    units = LossUnits.of(selection.metric, selection.cv_loss)
    return replace(sweep, held=(least, units(cv[[row[least] for row in rows]])))


def along_lambda(selection: Selection) -> Sweep:
    """Each λ with the selected degree and basis."""
    return _slice(selection, "λ", "lam", _siblings(selection, selection.chosen), (OVER, UNDER))


def degree_map(selection: Selection) -> LossMap:
    units = LossUnits.of(selection.metric, selection.cv_loss)
    results, best = selection.results, selection.best_by_degree()
    rows = [
        MapRow(str(results["degree"][row[0]]), results["lam"][row], units(results["cv_loss"][row]))
        for row in (_siblings(selection, position) for position in best)
    ]
    return LossMap("degree", rows, best.index(selection.chosen), results["lam"][selection.chosen])


def network_map(study: NetworkStudy, units: LossUnits) -> LossMap:
    order = np.argsort(study.lambdas)
    rows = [
        MapRow(layer_sizes(size), study.lambdas[order], units(losses[order]))
        for size, losses in zip(study.sizes, study.cv_losses, strict=True)
    ]
    return LossMap("hidden layers", rows, study.sizes.index(study.size), study.lam)


def in_order(values: list[Any]) -> list[int]:
    """Positions from left to right on a chart: by value for numbers, or else as given."""
    return np.argsort(values).tolist() if are_numbers(values) else list(range(len(values)))


def are_numbers(values: list[Any]) -> bool:
    return all(
        isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        for value in values
    )


def _siblings(selection: Selection, position: int) -> list[int]:
    """The candidates that differ from this one only in λ, by ascending λ."""
    degree, basis, lam = (selection.results[key] for key in ("degree", "basis", "lam"))
    found = np.flatnonzero((degree == degree[position]) & (basis == basis[position]))
    return found[np.argsort(lam[found])].tolist()


def _slice(
    selection: Selection, name: str, key: str, positions: list[int], sides: tuple[str, str] | None
) -> Sweep:
    values, train, cv = (selection.results[k][positions] for k in (key, "train_loss", "cv_loss"))
    chosen = positions.index(selection.chosen)
    units = LossUnits.of(selection.metric, selection.cv_loss)
    return Sweep(name, units.metric, values.tolist(), units(train), units(cv), chosen, sides)


def _sides(curve: ValidationCurve) -> tuple[str, str] | None:
    """A parameter sets capacity if training loss runs one way along it; overfitting lies below."""
    train = curve.train_losses[in_order(curve.values)]
    train = train[np.isfinite(train)]
    if len(train) < 2 or any(isinstance(value, str) for value in curve.values):
        return None
    fall, travel = train[0] - train[-1], np.abs(np.diff(train)).sum()
    if abs(fall) <= max(0.8 * travel, 0.01 * np.abs(train).max()):
        return None
    return (UNDER, OVER) if fall > 0 else (OVER, UNDER)
