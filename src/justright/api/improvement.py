"""Follow the advice: apply the advised change, and again, for as long as one helps."""

from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from justright.analysis.gains import ScoredProposal, measure_gains
from justright.analysis.learning_curve import fit_learning_curve
from justright.analysis.references import References, fit_references
from justright.analysis.subsets import evaluate_subsets
from justright.api.diagnosis import Improvement
from justright.metrics.estimate import Estimate
from justright.models.reference import StepwiseClassifier, StepwiseRegressor
from justright.parallel import single_threaded_blas
from justright.remedies.halving import successive_halving
from justright.remedies.networks import NetworkGrid
from justright.remedies.proposal import Proposal
from justright.remedies.proposers import propose
from justright.remedies.remedy import RemedyKind, advised_change, may_advise, promising_change
from justright.remedies.target import never_negative
from justright.remedies.tuning import joint_changes
from justright.table.transformer import PrepareColumns
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.verdicts import Verdict

MOST_STEPS = 4


def try_remedies(
    evaluator: Evaluator,
    base: Incumbent,
    references: References | None,
    network: NetworkGrid | None,
) -> dict[Proposal, CVResult]:
    others = [] if references is None else references.proposals(base.candidate)
    tried = successive_halving(evaluator, [*others, *propose(evaluator, base, network)], base)
    return tried | successive_halving(evaluator, list(joint_changes(base, tried)), base)


def improve(
    evaluator: Evaluator,
    base: Incumbent,
    references: References | None,
    scored: list[ScoredProposal],
    test_loss: Estimate | None,
    keep_model: bool,
    verdict: Verdict,
) -> Improvement:
    """`test_loss` is the diagnosed model's, which stands if no step is taken."""
    steps: list[ScoredProposal] = []
    candidate, cv_loss = base.candidate, base.result.loss
    with single_threaded_blas():
        while step := advised_step(scored, keep_model, verdict.is_fault and not steps):
            steps.append(step)
            candidate, loss = step.proposal.candidate, step.result.loss
            scale = base.scale_to_all_rows(step.result)
            cv_loss = Estimate(scale * loss.value, scale * loss.low, scale * loss.high)
            # The references tune themselves, and what a sample showed cannot be built upon.
            is_last = step.proposal.kind == RemedyKind.other_model or candidate.on_sample
            if is_last or len(steps) == MOST_STEPS:
                break
            evaluator.budget.restart()
            previous, base = (
                base,
                Incumbent.of(evaluator, evaluator.evaluate(candidate), base.constant),
            )
            cv_loss = base.result.loss
            if candidate.columns != previous.candidate.columns:
                references = fit_references(evaluator, base)
            subsets = evaluate_subsets(evaluator, base)
            curve = fit_learning_curve(subsets.growing, evaluator.splits.seed)
            tried = try_remedies(evaluator, base, references, NetworkGrid.around(candidate))
            scored = measure_gains(tried, base, curve)

        candidate = replace(candidate, on_sample=False)
        if steps and test_loss is not None:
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
