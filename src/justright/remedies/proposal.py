"""A change to the model that is worth trying, and what a proposer gets to see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from justright.metrics.comparison import LogRatio
from justright.remedies.codegen import Code, Source, rebuilding
from justright.remedies.edits import Edit
from justright.remedies.remedy import RemedyKind
from justright.remedies.step_inputs import StepInputs
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent


@dataclass(frozen=True)
class ParameterChange:
    param: str  # as `set_params` takes it
    before: Any  # as a number, where the setting stands for one: gamma="scale", say
    after: Any


@dataclass(frozen=True, eq=False)
class Proposal:
    kind: RemedyKind
    description: str  # an imperative phrase
    candidate: Candidate  # the changed model
    edit: Code | None = None  # changes the user's model; None to build it anew
    columns: tuple[str, ...] = ()  # those that it drops or adds
    change: ParameterChange | None = None  # if it changes just one parameter
    result: CVResult | None = None  # if it has been evaluated already
    measured_by: Candidate | None = None  # cross-validated in its place, to keep the folds fair
    name: str = ""  # of a reference model, or of an ensemble of them
    members: Sequence[tuple[float, CVResult]] = ()  # the reference models in it, by weight

    @classmethod
    def of(
        cls, kind: RemedyKind, description: str, original: Candidate, edit: Edit, **rest: Any
    ) -> "Proposal":
        # A model that was given by name has no variable for the code to change.
        code = None if original.takes_matrix else edit.code
        return cls(kind, description, original.but(edit.estimator), code, **rest)

    def matters(self, ratio: LogRatio) -> bool:
        """Not if it moves λ too little to change the fit."""
        is_lambda = self.kind in (RemedyKind.increase_lambda, RemedyKind.decrease_lambda)
        return not (is_lambda and ratio.is_negligible)

    def code(self, complete: bool = True) -> str:
        """Python that rebinds `model`.

        A step that hides columns would also hide the model's parameters from a later change, so
        it is added only if the code is to be `complete`.
        """
        candidate = self.candidate
        if self.edit is None:
            return str(rebuilding(candidate.model))
        if candidate.front is None or not complete:
            return str(self.edit) or "# The last step chooses the columns."
        source = Source()
        return str(self.edit + source.code(source.behind([candidate.front], candidate.estimator)))


@dataclass(frozen=True, eq=False)
class Context:
    """What a proposer works from."""

    evaluator: Evaluator
    base: Incumbent
    candidate: Candidate  # to be changed: the model, or a polynomial on the sample of its table
    inputs: StepInputs | None  # what a step added to it would get; None if that is no table


Proposer = Callable[[Context], Iterator[Proposal]]
