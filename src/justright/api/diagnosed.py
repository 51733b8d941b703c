"""The model that is diagnosed: selected or given, then validated, fitted and tested."""

from dataclasses import dataclass, replace
from typing import Any

from justright.api.notes import (
    constraint_notes,
    model_notes,
    weight_notes,
)
from justright.api.results import Selection
from justright.api.scores import Tested, fit_and_test
from justright.api.select import select_polynomial
from justright.api.setup import Setup
from justright.remedies.networks import NetworkGrid
from justright.validation.paths.search import Grid
from justright.validation.user_model import make_candidate


@dataclass(frozen=True)
class Diagnosed:
    tested: Tested
    notes: list[str]
    selection: Selection | None = None  # if it was selected
    network: NetworkGrid | None = None  # if it is a network


def fit_diagnosed(setup: Setup, model: Any, grid: Grid, rule: str) -> Diagnosed:
    return _selected(setup, grid, rule) if model is None else _given(setup, model)


def _selected(setup: Setup, grid: Grid, rule: str) -> Diagnosed:
    if grid.degrees is not None and len(grid.degrees) == 1 and grid.bases is None:
        # Whoever asks about one degree means the polynomial of that degree.
        grid = replace(grid, bases=["plain"])
    selection, tested = select_polynomial(setup, grid, rule)
    return Diagnosed(tested, selection.notes, selection=selection)


def _given(setup: Setup, model: Any) -> Diagnosed:
    evaluator = setup.evaluator
    candidate = make_candidate(evaluator, model)
    network = NetworkGrid.around(candidate)
    if network is not None and isinstance(model, str):
        network = network.best(evaluator)
        candidate = network.own
    tested = fit_and_test(evaluator, evaluator.evaluate(candidate))
    notes = model_notes(setup, tested.result) + weight_notes(evaluator, {candidate: "The model"})
    return Diagnosed(tested, notes + constraint_notes(candidate), network=network)
