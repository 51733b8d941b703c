"""The model's losses along each parameter that the remedies tried at several values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.remedies.proposal import Proposal
from justright.remedies.remedy import AGAINST_VARIANCE
from justright.validation.cv_result import CVResult, on_common_folds
from justright.validation.evaluator import Evaluator
from justright.validation.paths.search import Grid


@dataclass(frozen=True)
class ParameterResults:
    param: str
    values: list[Any]  # stiffest first
    results: list[CVResult]  # on the same folds
    now: int | None = None  # the position of the model's own value


def along_parameters(own: CVResult, tried: dict[Proposal, CVResult]) -> list[ParameterResults]:
    points: dict[str, list[tuple[Any, CVResult]]] = {}
    for proposal, result in tried.items():
        if (change := proposal.change) and result.is_usable:
            along = points.setdefault(change.param, [(change.before, own)])
            # Each way, proposals come in order of their distance from the model's own value.
            end = 0 if proposal.kind in AGAINST_VARIANCE else len(along)
            along.insert(end, (change.after, result))
    curves = []
    for param, along in points.items():
        values, results = map(list, zip(*along, strict=True))
        if len(values) > 2:
            now = results.index(own)
            curves.append(ParameterResults(param, values, on_common_folds(results), now))
    return curves


def along_polynomial(
    evaluator: Evaluator, own: CVResult, selected_from: dict[str, np.ndarray]
) -> list[ParameterResults]:
    """Each degree at its best λ, and each λ at the model's degree, where no selection varied them.

    They are read off the search that the remedies have made.
    """
    search, model = evaluator.search(own.candidate.columns, Grid()), own.candidate.estimator
    degrees, lambdas, bases = (search.results[key] for key in ("degree", "lam", "basis"))
    best_first = np.argsort(search.results["cv_loss"])
    best = best_first[np.unique(degrees[best_first], return_index=True)[1]]
    by_degree = {degrees[at].item(): search.result(at) for at in best.tolist()}
    alike = (degrees == model.degree) & ((bases == model.basis) | (model.degree == 1))
    by_lambda = {lambdas[at].item(): search.result(at) for at in np.flatnonzero(alike).tolist()}
    curves = []
    for param, found, value in (("degree", by_degree, model.degree), ("lam", by_lambda, model.lam)):
        found = {value: own} | found
        if len(found) > 1 and len(set(selected_from.get(param, ()))) < 2:
            values = sorted(found, reverse=param == "lam")
            results = [found[each] for each in values]
            curves.append(ParameterResults(param, values, results, values.index(value)))
    return curves
