"""Every source of proposals."""

from justright.remedies import (
    feature_selection,
    features,
    hyperparameters,
    polynomials,
    readings,
    target,
)
from justright.remedies.proposal import Context, Proposal, Proposer
from justright.remedies.step_inputs import StepInputs
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent

# Each yields nothing for a model that it does not suit.
PROPOSERS: list[Proposer] = [
    polynomials.other_degrees_and_lambdas,
    polynomials.splines_instead,
    hyperparameters.longer_training,
    features.more_columns,
    readings.other_readings,
    hyperparameters.single_changes,
    hyperparameters.first_penalty,
    hyperparameters.more_members,
    feature_selection.fewer_features,
    features.scaled_features,
    features.derived_features,
    target.log_target,
]


def propose(evaluator: Evaluator, base: Incumbent) -> list[Proposal]:
    candidate = base.candidate
    if candidate.is_frozen:
        return []
    if candidate.is_polynomial:
        # With a step before it, a polynomial has to be refitted like any other model.
        candidate = evaluator.on_sample(candidate)
    context = Context(evaluator, base, candidate, StepInputs.for_new_steps(evaluator, candidate))
    proposals = [proposal for proposer in PROPOSERS for proposal in proposer(context)]
    if candidate.is_polynomial and evaluator.prepared(candidate.columns).lacks_encoding:
        # A change that is tried on the sample would get the credit for the sample's encoding.
        return [each for each in proposals if not each.candidate.on_sample]
    return proposals
