"""Follow the advice: apply the advised change, and again, for as long as one helps."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from justright.analysis.gains import ScoredProposal, measure_gains
from justright.analysis.learning_curve import Curve, fit_learning_curve
from justright.analysis.operating_point import OperatingPoint
from justright.analysis.references import References, fit_references
from justright.analysis.subsets import evaluate_subsets
from justright.api.diagnosis import Improvement
from justright.metrics.estimate import Estimate
from justright.models.reference import StepwiseClassifier, StepwiseRegressor
from justright.parallel import single_threaded_blas
from justright.remedies.networks import NetworkGrid
from justright.remedies.remedy import (
    ADJUSTMENTS,
    RemedyKind,
    advised_change,
    may_advise,
    promising_change,
)
from justright.remedies.target import never_negative
from justright.remedies.trials import Trials
from justright.table.transformer import PrepareColumns
from justright.validation.budget import QUICK_SECONDS, Budget
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent

MOST_STEPS = 4
# Each step is a diagnosis, so none follows a change that makes a slow fit this much slower.
MOST_SLOWDOWN = 4


def further_steps(
    evaluator: Evaluator,
    base: Incumbent,
    references: References | None,
    first: ScoredProposal,
    keep_model: bool,
) -> list[ScoredProposal]:
    """`first`, and each change that then helps or is promising."""
    steps = [first]
    while len(steps) < MOST_STEPS:
        previous, candidate = base, steps[-1].proposal.candidate
        # The references tune themselves, and what a sample showed cannot be built upon.
        if steps[-1].proposal.kind == RemedyKind.other_model or candidate.on_sample:
            break
        if not candidate.is_polynomial and _is_far_slower(evaluator, candidate):
            break
        evaluator.budget.restart()
        base = Incumbent.of(evaluator, evaluator.evaluate(candidate), base.constant)
        if candidate.columns != previous.candidate.columns:
            references = fit_references(evaluator, base)
        curve = fit_learning_curve(evaluator, evaluate_subsets(evaluator, base).growing)
        trials = Trials(evaluator, base, NetworkGrid.around(candidate))
        tried = trials.run(references.proposals(candidate) if references else ())
        if not (step := advised_step(measure_gains(tried, base, curve), keep_model, may_hope=True)):
            break
        steps.append(step)
    return steps


def _is_far_slower(evaluator: Evaluator, candidate: Candidate) -> bool:
    timed = Budget()
    with timed.timing_a_fit(evaluator.threads_for(candidate)):
        evaluator.fit(candidate)
    return timed.fit_seconds > MOST_SLOWDOWN * max(evaluator.budget.fit_seconds, QUICK_SECONDS)


def improve(
    point: OperatingPoint,
    curve: Curve,
    first: ScoredProposal | None,
    follow: Callable[[ScoredProposal], list[ScoredProposal]],
    test_loss: Estimate | None,
) -> Improvement:
    """`follow` gives the `further_steps`. `test_loss` stands if no step is taken."""
    evaluator, base, steps = point.evaluator, point.base, [first] if first else []
    candidate, cv_loss = base.candidate, base.result.loss
    with single_threaded_blas():
        if first and first.proposal.kind not in ADJUSTMENTS:
            # The changes are made to the model itself, and only the last adjusts the outcome.
            *earlier, last = follow(first.as_judged or first)
            if earlier:
                steps = [*earlier, replace(point.finished(last, curve), gain=last.gain)]
        if steps:
            candidate = replace(steps[-1].proposal.candidate, on_sample=False)
            cv_loss = steps[-1].result.loss.times(base.scale_to_all_rows(steps[-1].result))
            if test_loss is not None:
                test_loss = evaluator.test(candidate, evaluator.fit(candidate))
        model = never_negative(
            evaluator, candidate, _name_terms(evaluator.fit(candidate, everything=True))
        )
    description = (steps and steps[-1].proposal.name) or candidate.description
    if (own := evaluator.serving(candidate)) is not evaluator:
        description += f", fitted on a sample of {own.splits.n_rows:,} rows"
    remedies = [step.remedy(complete=step is steps[-1]) for step in steps]
    return Improvement(remedies, description, cv_loss, test_loss, model)


def advised_step(
    scored: list[ScoredProposal], keep_model: bool, may_hope: bool = False
) -> ScoredProposal | None:
    """The change that helps or else, if `may_hope`, one that is promising."""
    allowed = [each for each in scored if may_advise(each.proposal.kind, keep_model)]
    remedies = [each.remedy() for each in allowed]
    change = advised_change(remedies) or (promising_change(remedies) if may_hope else None)
    return next((s for s, remedy in zip(allowed, remedies, strict=True) if remedy is change), None)


def _name_terms(model: Any) -> Any:
    """Tell stepwise models the names of the prepared columns, for their formulas."""
    if isinstance(model, Pipeline) and isinstance(model[0], PrepareColumns):
        for each in getattr(model[-1], "estimators_", [model[-1]]):
            if isinstance(each, StepwiseRegressor | StepwiseClassifier):
                each.input_names_ = model[0].get_feature_names_out().tolist()
    return model
