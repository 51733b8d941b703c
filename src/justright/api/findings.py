"""What the stages of a diagnosis found: as evidence for the verdict, and as a `Diagnosis`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from justright.analysis.advice import advise
from justright.analysis.contradictions import against_advice, against_validation
from justright.analysis.decomposition import LossParts
from justright.analysis.example_fits import fit_showcase
from justright.analysis.floor import Floor
from justright.analysis.gains import ScoredProposal, rank_remedies
from justright.analysis.learning_curve import Curve
from justright.analysis.operating_point import OperatingPoint
from justright.analysis.references import References
from justright.analysis.signal import shows_signal
from justright.analysis.validation_curves import (
    ParameterResults,
    along_parameters,
    along_polynomial,
)
from justright.analysis.verdict import Evidence, Judgement, judge
from justright.api.curves import as_validation_curve, diagnosed_curve
from justright.api.diagnosed import Diagnosed
from justright.api.diagnosis import Decomposition, Diagnosis
from justright.api.error_analysis import ErrorAnalysis
from justright.api.improvement import advised_step, further_steps, improve
from justright.api.notes import (
    NOT_CONVERGED,
    failure_notes,
    floor_notes,
    outlier_notes,
    result_fields,
)
from justright.api.result import Deferred
from justright.api.scores import with_scores
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.remedies.proposal import Proposal
from justright.remedies.readings import unread_columns
from justright.remedies.remedy import Remedy, may_advise
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.verdicts import Verdict


@dataclass(frozen=True, eq=False)
class Findings:
    diagnosed: Diagnosed
    point: OperatingPoint  # the model as it is, by the user's metric
    evaluator: Evaluator  # this and what follows ignore a shift that `point` allows
    base: Incumbent
    curve: Curve
    latest_curve: Curve  # in time order, that of the last fold; otherwise `curve`
    references: References | None
    floor: Floor | None
    baseline: float | None
    errors: ErrorAnalysis
    tried: dict[Proposal, CVResult]
    scored: list[ScoredProposal]  # the best of each kind
    advisable: list[ScoredProposal]  # the same as they would ship, against the model as it is
    parts: LossParts

    def ranked(self, scored: list[ScoredProposal]) -> list[Remedy]:
        """With the remedies that collect rows, best first."""
        return self.errors.remedies(rank_remedies(scored, self.base, self.latest_curve))


def gather_evidence(found: Findings, keep_model: bool) -> Evidence:
    """It fits the advised change, to see whether the test rows bear it out."""
    base, point, floor, data = found.base, found.point, found.floor, found.evaluator.data
    others = [each.result for each in found.scored if each.helps]
    others += found.references.ensemble.results if found.references else []
    counts = np.bincount(data.y[data.memory.rows]) if data.n_classes else None
    test_loss = found.diagnosed.tested.test_loss
    on_all_rows = found.parts.loss.value * (point.base.loss / base.loss if base.loss else 1)
    evidence = Evidence(
        cv_loss=base.loss,
        constant_loss=base.constant.loss,
        n_rows=base.n_rows,
        n_units=int(np.count_nonzero(base.result.units.scored)),
        n_minority=None if counts is None else int(counts.sum() - counts.max()),
        units=LossUnits.of(found.evaluator.metric.name, base.loss),
        has_signal=shows_signal(base, others),
        was_hurried=found.references is not None and not found.references.were_all_tried,
        is_perfect=base.is_perfect,
        floor_is_given=floor is not None and floor.is_given,
        floor_limit=None if floor is None else floor.limit,
        unused_columns=unread_columns(found.evaluator, base),
        test_contradiction=against_validation(point.base, on_all_rows, test_loss),
    )
    evidence = found.errors.evidence(evidence)
    is_fault = judge(found.parts, found.ranked(found.scored), evidence).verdict.is_fault
    step = advised_step(found.advisable, keep_model, may_hope=is_fault)
    return replace(evidence, advice_contradiction=against_advice(point.evaluator, step, test_loss))


def as_diagnosis(
    found: Findings, judgement: Judgement, keep_model: bool, settings: dict[str, Any]
) -> Diagnosis:
    """It makes the last fits that the report needs, so that showing the result makes none."""
    evaluator, base, verdict = found.evaluator, found.base, judgement.verdict
    tested, network = found.diagnosed.tested, found.diagnosed.network
    remedies = [each for each in found.ranked(found.advisable) if may_advise(each.kind, keep_model)]
    remedies = with_scores(remedies, evaluator.metric.name, found.point.base.loss)
    advice = judgement.advice or advise(verdict, remedies, keep_model)
    floor = found.parts.noise if found.baseline is None else Estimate(*[float(found.baseline)] * 3)
    if at_floor := evaluator.metric.scores(floor.value, base.constant.loss.value):
        tested = replace(tested, scores=tested.scores | {"floor": at_floor})
    parameters = _parameters(found)
    study = None if network is None else network.study(evaluator, base.result)
    curve = (
        None
        if base.candidate.is_frozen
        else diagnosed_curve(evaluator, found.latest_curve, base.result)
    )
    step = advised_step(found.advisable, keep_model, verdict.is_fault)
    follow = partial(further_steps, evaluator, base, found.references, keep_model=keep_model)
    return Diagnosis(
        **result_fields(evaluator, _notes(found, verdict)),
        **tested.fields(evaluator),
        **found.errors.fields,
        verdict=verdict,
        summary=judgement.summary,
        advice="Keep the model." if judgement.is_final else advice,
        description=base.candidate.description,
        floor=floor,
        curve=curve,
        decomposition=Decomposition(**result_fields(evaluator), **vars(found.parts)),
        remedies=remedies,
        selection=found.diagnosed.selection,
        parameter_curves=[as_validation_curve(evaluator, each) for each in parameters],
        network=study,
        settings=settings,
        showcase=fit_showcase(evaluator, base, parameters, network, verdict, floor),
        _improvement=Deferred(
            partial(improve, found.point, found.curve, step, follow, tested.test_loss)
        ),
    )


def _parameters(found: Findings) -> list[ParameterResults]:
    result, selection = found.base.result, found.diagnosed.selection
    if not result.candidate.is_polynomial:
        return along_parameters(result, found.tried)
    return along_polynomial(found.evaluator, result, selection.results if selection else {})


def _notes(found: Findings, verdict: Verdict) -> list[str]:
    base, baseline = found.base, found.baseline
    notes = [
        *found.diagnosed.notes,
        *found.point.notes(base),
        *found.errors.notes,
        *outlier_notes(base),
    ]
    if found.diagnosed.network and verdict is Verdict.high_variance:
        # It would suggest more epochs, which only make such a network worse.
        notes = [note for note in notes if note != NOT_CONVERGED]
    if baseline is None:
        notes += floor_notes(found.evaluator, base.candidate, found.references)
    elif baseline > base.loss:
        notes.append(f"The model already does better than your baseline of {baseline:g}.")
    return notes + failure_notes(found.tried) + found.evaluator.budget.notes()
