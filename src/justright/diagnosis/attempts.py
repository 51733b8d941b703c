"""A change to the model, and what came of trying it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from justright.diagnosis.code import Source, rebuilding
from justright.diagnosis.edits import Edit
from justright.evaluation.subject import Refitted, Subject
from justright.evaluation.trial import Trial

AGAINST_VARIANCE = ("fewer_features", "increase_lambda", "smaller_model")
AGAINST_BIAS = (
    "more_features",
    "polynomial_features",
    "decrease_lambda",
    "larger_model",
    "train_longer",
)


@dataclass(frozen=True, eq=False)
class Member:
    """A reference model, tried."""

    name: str
    subject: Subject
    trial: Trial  # on the sample
    memorizes: bool


@dataclass(frozen=True)
class Turn:
    param: str  # as `set_params` takes it
    before: Any  # as a number, where the setting stands for one: gamma="scale", say
    after: Any


@dataclass(eq=False)
class Attempt:
    kind: str
    description: str
    subject: Subject  # the changed model
    edit: str | None = None  # code that changes the user's model; None to build it anew
    columns: tuple[str, ...] = ()
    turn: Turn | None = None  # if it changes just one parameter
    measured: Trial | None = None  # where the trial did not come from refits of `subject`
    pulls_both_ways: bool = False  # its kind names no one fault: a larger model, with a larger λ
    parts: Sequence[tuple[float, Member]] = ()  # the references that it averages, by weight

    @classmethod
    def of(
        cls, kind: str, description: str, subject: Refitted, edit: Edit, **rest: Any
    ) -> "Attempt":
        # A model that was given by name has no variable for the code to change.
        code = None if subject.on_matrix else edit.code
        return cls(kind, description, subject.but(edit.estimator), code, **rest)

    @property
    def trial(self) -> Trial:
        if self.measured is not None:
            return self.measured
        assert isinstance(self.subject, Refitted)
        return self.subject.main.trial()

    def code(self, complete: bool = True) -> str:
        """Python that rebinds `model`.

        A step that hides columns would also hide the model's parameters from a later change, so
        it is added only if the code is to be `complete`.
        """
        subject = self.subject
        if self.edit is None or not isinstance(subject, Refitted):
            return rebuilding(subject.model)
        if subject.front is None:
            return self.edit
        if not complete:
            return self.edit or "# The last step chooses the columns."
        source = Source()
        lines = source.absorb(self.edit)
        return source.program(*lines, source.behind([subject.front], subject.estimator))
