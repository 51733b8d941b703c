"""The model's losses along each parameter that the remedies tried at several values."""

from dataclasses import dataclass
from typing import Any

from justright.remedies.proposal import Proposal
from justright.remedies.remedy import AGAINST_VARIANCE
from justright.validation.cv_result import CVResult, on_common_folds


@dataclass(frozen=True)
class ParameterResults:
    param: str
    values: list[Any]  # stiffest first
    results: list[CVResult]  # on the same folds


def along_parameters(own: CVResult, tried: dict[Proposal, CVResult]) -> list[ParameterResults]:
    points: dict[str, list[tuple[Any, CVResult]]] = {}
    for proposal, result in tried.items():
        if (change := proposal.change) and result.is_usable:
            along = points.setdefault(change.param, [(change.before, own)])
            # Each way, proposals come in order of their distance from the model's own value.
            end = 0 if proposal.kind in AGAINST_VARIANCE else len(along)
            along.insert(end, (change.after, result))
    return [
        ParameterResults(param, [v for v, _ in along], on_common_folds([r for _, r in along]))
        for param, along in points.items()
        if len(along) > 2
    ]
