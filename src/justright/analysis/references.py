"""Fit the reference models, on as few folds as will settle how far ahead of the model they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from justright.analysis.ensemble import Ensemble, Member
from justright.analysis.signal import shows_signal
from justright.analysis.subsets import ROWS_FOR_VARIANCE
from justright.metrics.comparison import LogRatio
from justright.models.reference import reference_models
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import RemedyKind
from justright.remedies.target import log_references
from justright.validation.budget import REFERENCES_END
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid

# A reference without weight stays in while it trails the average by less than this share.
CLOSE_BEHIND = 0.02
# The references stop no sooner than this many validation rows: fewer may hide their own error.
SETTLING_ROWS = 1200
# The references' lead is settled once its standard error is this share of the model's loss,
SETTLED_ERROR = 0.008
# or this share of the lead itself.
SETTLED_SHARE = 0.08
# Fewer groups cannot be trusted to show that error, however many rows they hold.
SETTLING_UNITS = 50
# A reference's training loss only steers a guess at its curve, so a few rows will do.
REFERENCE_TRAINING_ROWS = 300


@dataclass(frozen=True)
class References:
    ensemble: Ensemble
    dropped: list[Member]  # found hopeless on the first folds
    notes: list[str]

    def proposals(self, own: Candidate) -> Iterator[Proposal]:
        """The average. If that is only the model itself, retuned, each other member instead."""
        ensemble, chosen = self.ensemble, self.ensemble.chosen
        if len(chosen) > 1:
            yield _proposal(Member(ensemble.name, ensemble.result), chosen)
            return
        alone = [only := chosen[0][1]]
        if _is_a_setting_of(own, only.result.candidate):
            alone = [each for each in (*ensemble.members, *self.dropped) if each is not only]
        yield from (_proposal(member, [(1.0, member)]) for member in alone)


def _proposal(model: Member, parts: list[tuple[float, Member]]) -> Proposal:
    return Proposal(
        RemedyKind.other_model,
        f"Use {model.name}",
        model.result.candidate,
        result=model.result,
        name=model.name,
        members=[(weight, member.result) for weight, member in parts],
    )


def _is_a_setting_of(own: Candidate, other: Candidate) -> bool:
    """Whether `other` is the model itself or, for a polynomial, another degree or λ of it."""
    mine, theirs = own.estimator, other.estimator
    if own.is_polynomial and other.is_polynomial:
        return bool(mine.degree != theirs.degree or mine.basis == theirs.basis or mine.degree == 1)
    return repr(mine) == repr(theirs)


def fit_references(evaluator: Evaluator, base: Incumbent) -> References | None:
    """All of them on the last fold or two, and the hopeful ones on as many as it takes.

    None if they cannot read the table.
    """
    if not evaluator.can_prepare(base.candidate.columns):
        return None
    polynomial, names = _best_polynomial(evaluator, base), _candidates(evaluator, base)
    splits, numbers = base.scorer.splits, base.scorer.splits.fold_numbers

    def evaluate(candidates: list[Candidate], folds: list[int]) -> list[Member]:
        deadline = evaluator.budget.deadline(REFERENCES_END)
        results = evaluator.evaluate_all(
            candidates, "Fitting reference models", folds, deadline, REFERENCE_TRAINING_ROWS
        )
        return [Member(names[each.candidate], each) for each in results]

    def averaged(members: list[Member]) -> Ensemble:
        return Ensemble.of([polynomial, *(m for m in members if m.result.is_usable)], base.scorer)

    first = evaluate(list(names), splits.last_folds(ROWS_FOR_VARIANCE)[-2:])
    early = averaged(first)
    dropped = [member for member in early.members[1:] if not _is_hopeful(member, early)]
    hopeful = [member.result.candidate for member in early.members[1:] if member not in dropped]
    # One stretch of time does not speak for the others.
    folds = numbers if splits.looks_forward else splits.last_folds(SETTLING_ROWS)
    ensemble = averaged(evaluate(hopeful, folds))
    if folds != numbers and (factor := _rows_needed(ensemble, base)) > 1:
        count = ceil(min(factor * len(folds), len(numbers)))
        ensemble = averaged(evaluate(hopeful, numbers[-count:]))
    evaluator.budget.has_time(REFERENCES_END)
    notes = [
        f"Skipped {m.name}, which failed: {m.result.failure}" for m in first if m.result.failure
    ]
    return References(ensemble, dropped, notes)


def _best_polynomial(evaluator: Evaluator, base: Incumbent) -> Member:
    search = evaluator.search(base.candidate.columns, Grid())
    result = evaluator.evaluate(search.candidate(search.choose("lowest")))
    if evaluator.has_sample:
        result = replace(
            base.scorer.rescore(result), candidate=evaluator.on_sample(result.candidate)
        )
    return Member(f"a {result.candidate.description}", result)


def _candidates(evaluator: Evaluator, base: Incumbent) -> dict[Candidate, str]:
    table, data, splits = (
        evaluator.prepared(base.candidate.columns),
        evaluator.data,
        base.scorer.splits,
    )
    shape = (splits.n_learning, len(table.preparation.names), data.n_classes)
    models = reference_models(data.task, *shape, data.is_sparse, splits.seed)
    by_name = {each.name: each.estimator for each in models} | log_references(
        evaluator, table.columns
    )
    return {evaluator.on_sample(table.candidate(each)): name for name, each in by_name.items()}


def _is_hopeful(member: Member, ensemble: Ensemble) -> bool:
    """Whether it has a part in the average, or could yet earn one."""
    ratio = LogRatio.of(member.result.units, ensemble.result.units, 1e-300)
    has_weight = ensemble.weights[ensemble.members.index(member)] > 0
    return bool(has_weight or ratio.value < max(ratio.error, CLOSE_BEHIND))


def _rows_needed(ensemble: Ensemble, base: Incumbent) -> float:
    """How many times its validation rows the ensemble needs to settle its lead over the model."""
    lead = base.compare(ensemble.result)
    # A wide lead over a model that is worse than a constant leaves open if there is a signal.
    if lead is None or not shows_signal(base, ensemble.results):
        return np.inf
    # Where the model explains next to nothing, even a slight lead may be all the signal.
    explained = 1 - base.loss / max(base.constant.loss.value, base.tolerance)
    allowed = max(SETTLED_SHARE * abs(lead.value), min(SETTLED_ERROR, explained / 4), 1e-9)
    n_units = int(np.count_nonzero(ensemble.result.units.scored))
    return max((lead.error / allowed) ** 2, SETTLING_UNITS / n_units)
