"""Fit the reference models, on as few folds as will settle how far ahead of the model they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from justright.analysis.ensemble import Ensemble, Member
from justright.analysis.signal import shows_signal
from justright.metrics.comparison import LogRatio, selection_bias
from justright.metrics.registry import METRICS
from justright.models.reference import reference_models
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import RemedyKind
from justright.remedies.target import log_references
from justright.validation.budget import REFERENCES_END
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid

# All the references meet one fold, or two if it has fewer validation rows than this.
SCREENING_ROWS = 400
# A reference without weight stays in while it trails the average by less than this share.
CLOSE_BEHIND = 0.02
# An average is advised if it beats its best member by this share, and by a standard error.
WORTH_AVERAGING = 0.01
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
    were_all_tried: bool  # or else time ran short

    def proposals(self, own: Candidate) -> Iterator[Proposal]:
        """The average, if it clearly beats its best member, or else that member.

        If that is only the model itself, retuned, each other member instead.
        """
        ensemble = self.ensemble
        ratios = {member: _behind(member, ensemble) for member in ensemble.members}
        only, ratio = min(ratios.items(), key=lambda item: item[1].value)
        # The best of several members looks better than it is.
        gain = ratio.value + selection_bias(list(ratios.values()))
        if len(ensemble.chosen) > 1 and gain > max(ratio.error, WORTH_AVERAGING):
            yield _proposal(Member(ensemble.name, ensemble.result), ensemble.chosen)
            return
        alone = [only]
        if _is_a_setting_of(own, only.result.candidate):
            alone = [each for each in (*ensemble.members, *self.dropped) if each is not only]
        yield from (_proposal(member, [(1.0, member)]) for member in alone)


def _behind(member: Member, ensemble: Ensemble) -> LogRatio:
    return LogRatio.of(member.result.units, ensemble.result.units, 1e-300)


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
        return [Member(names[each.candidate], _on_sample(evaluator, each)) for each in results]

    def averaged(members: list[Member]) -> Ensemble:
        return Ensemble.of([polynomial, *(m for m in members if m.result.is_usable)], base.scorer)

    first = evaluate(list(names), splits.last_folds(SCREENING_ROWS)[-2:])
    early = averaged(first)
    dropped = [member for member in early.members[1:] if not _is_hopeful(member, early)]
    kept = [member.name for member in early.members[1:] if member not in dropped]
    hopeful = [candidate for candidate, name in names.items() if name in kept]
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
    were_all_tried = all(each.result.folds or each.result.failure for each in first)
    return References(ensemble, dropped, notes, were_all_tried)


def _best_polynomial(evaluator: Evaluator, base: Incumbent) -> Member:
    # A noisy metric would pick a lucky polynomial, and perhaps one that is too flat to average.
    guide = evaluator.with_metric(METRICS["log_loss"]) if evaluator.metric.is_ordinal else evaluator
    search = guide.search(base.candidate.columns, Grid())
    # The best of hundreds is flattered, so a higher degree must lead by a standard error.
    degree = search.results["degree"][search.choose("simplest")]
    result = evaluator.evaluate(search.candidate(search.choose("lowest", top_degree=degree)))
    return Member(f"a {result.candidate.description}", _on_sample(evaluator, result))


def _on_sample(evaluator: Evaluator, result: CVResult) -> CVResult:
    """References are compared on the sample of a large table, whatever rows they learned from."""
    if not evaluator.has_sample or result.candidate.on_sample:
        return result
    rescored = evaluator.sample.scorer.rescore(result)
    return replace(rescored, candidate=evaluator.on_sample(result.candidate))


def _candidates(evaluator: Evaluator, base: Incumbent) -> dict[Candidate, str]:
    table, data, splits = (
        evaluator.prepared(base.candidate.columns),
        evaluator.data,
        base.scorer.splits,
    )
    shape = (splits.n_learning, len(table.preparation.names), data.n_classes)
    models = reference_models(data.task, *shape, data.is_sparse, splits.seed)
    names = {}
    for each in models:
        candidate = table.candidate(each.estimator)
        names[candidate if each.takes_all_rows else evaluator.on_sample(candidate)] = each.name
    for name, estimator in log_references(evaluator, table.columns).items():
        names[evaluator.on_sample(table.candidate(estimator))] = name
    return names


def _is_hopeful(member: Member, ensemble: Ensemble) -> bool:
    """Whether it has a part in the average, or could yet earn one."""
    ratio = _behind(member, ensemble)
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
