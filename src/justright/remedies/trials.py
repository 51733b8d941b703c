"""Try every change to one model: those proposed, and then the helpful ones together."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from justright.remedies.halving import first_round_meanwhile, successive_halving
from justright.remedies.networks import NetworkGrid
from justright.remedies.proposal import Proposal
from justright.remedies.proposers import propose
from justright.remedies.tuning import joint_changes
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent


@dataclass(frozen=True, eq=False)
class Trials:
    evaluator: Evaluator
    base: Incumbent
    network: NetworkGrid | None

    @cached_property
    def _proposals(self) -> list[Proposal]:
        return propose(self.evaluator, self.base)

    def meanwhile(self) -> AbstractContextManager[None]:
        """Begin on the threads that the block leaves idle.

        Not under the user's time budget, which goes to each stage in turn, nor for a polynomial,
        most of whose changes are solved as they are proposed.
        """
        evaluator, base = self.evaluator, self.base
        is_hurried = evaluator.budget.seconds is not None
        if is_hurried or base.candidate.is_polynomial or not evaluator.workers.are_threads:
            return nullcontext()
        return first_round_meanwhile(evaluator, self._proposals, base)

    def run(self, other_models: Iterable[Proposal]) -> dict[Proposal, CVResult]:
        evaluator, base = self.evaluator, self.base
        proposals = [*other_models, *self._proposals]
        if self.network is not None:
            proposals += self.network.proposals(evaluator)
        tried = successive_halving(evaluator, proposals, base)
        return tried | successive_halving(evaluator, list(joint_changes(base, tried)), base)
