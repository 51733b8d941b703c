"""What `diagnose` and `decompose` return."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from justright.evaluation.result import Result, plain, reporter, unlisted
from justright.evaluation.results import LearningCurve, Scores, Selection, ValidationCurve
from justright.metrics.estimate import Estimate
from justright.output import write_text
from justright.verdicts import Verdict

if TYPE_CHECKING:
    from justright.evaluation.subject import Subject
    from justright.evaluation.trial import Trial

# A remedy is as good as another if it leaves at most this multiple of its loss.
AS_GOOD = 1.04


@dataclass(frozen=True)
class Remedy:
    kind: str  # "more_rows", "fewer_features", "increase_lambda", ...
    description: str  # an imperative phrase: "Raise alpha from 0.01 to 10"
    gain: Estimate  # the relative fall in loss; negative when the remedy does harm
    helps: bool
    code: str | None  # Python that rebinds `model`, its imports first; None for more_rows
    estimator: Any = unlisted()  # unfitted, and takes the same X; None for more_rows
    columns: tuple[str, ...] = ()  # the columns that it drops or adds

    @property
    def effect(self) -> str:
        """One of "helps", "harms" (by 0.5% or more, and clear of noise) and "unclear"."""
        harms = self.gain.high < 0 and self.gain.value <= -0.005
        return "helps" if self.helps else "harms" if harms else "unclear"


def helpful_in_order(remedies: Sequence[Remedy]) -> list[Remedy]:
    """Those that help, best first. Changing the user's model beats replacing it, if as good."""
    helpful = [remedy for remedy in remedies if remedy.helps]
    usable = [remedy for remedy in helpful if remedy.code is not None]
    if len(usable) > 1 and usable[0].kind == "other_model":
        other, change = usable[:2]
        if 1 - change.gain.value <= AS_GOOD * (1 - other.gain.value):
            helpful.remove(change)
            helpful.insert(helpful.index(other), change)
    return helpful


def advised_change(remedies: Sequence[Remedy]) -> Remedy | None:
    """The first helpful remedy that needs no more rows."""
    return next((each for each in helpful_in_order(remedies) if each.code is not None), None)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Decomposition(Result):
    """The loss of a fit on all the rows, in three parts that add up to it."""

    loss: Estimate
    bias: Estimate  # squared
    variance: Estimate
    noise: Estimate  # the floor
    floor_source: str  # "your baseline", or the reference model that gave the floor

    @property
    def parts(self) -> dict[str, Estimate]:
        return {"bias": self.bias, "variance": self.variance, "noise": self.noise}

    @property
    def shares(self) -> dict[str, float]:
        """Each part as a fraction of the loss; all zero when the loss is."""
        loss = self.loss.value
        return {name: part.value / loss if loss else 0.0 for name, part in self.parts.items()}


@dataclass(frozen=True)
class NetworkStudy:
    """Size × λ for a neural network, and its losses epoch by epoch."""

    sizes: list[tuple[int, ...]]  # hidden layers, from the smallest network to the largest
    lambdas: np.ndarray
    train_losses: np.ndarray  # (n_sizes, n_lambdas); NaN where not tried
    cv_losses: np.ndarray
    size: tuple[int, ...]  # the best on validation rows
    lam: float
    small_loss: float  # validation loss of the smallest network at its best λ
    large_loss: float  # the same for the largest
    epochs: np.ndarray  # the diagnosed network's; empty when its solver has no epochs
    epoch_train_losses: np.ndarray
    epoch_cv_losses: np.ndarray
    best_epoch: int | None
    converged: bool
    summary: str  # a sentence or two on all of the above


@dataclass(frozen=True)
class Improvement:
    """The outcome of applying the best remedy for as long as one helps."""

    steps: list[Remedy]  # in order, each gain measured against the step before; may be empty
    description: str
    cv_loss: Estimate
    test_loss: Estimate | None
    model: Any = unlisted()  # fitted on all rows


@dataclass(frozen=True)
class Contrast:
    """A stiffer, the best or a looser setting of a model, to be drawn beside the others."""

    role: str  # "underfit", "overfit", or between them "just right" or "best tried"
    description: str
    estimator: Any  # unfitted, and takes the same X
    train_loss: float
    cv_loss: float

    @classmethod
    def of(cls, role: str, description: str, subject: "Subject", trial: "Trial") -> "Contrast":
        train_loss = float(trial.train_losses.mean())
        return cls(role, description, subject.model, train_loss, trial.cv.value)


@dataclass(frozen=True)
class Showcase:
    """Rows and predictions to draw the fit itself from. Test rows are not among them."""

    X: Any  # as the model takes it; at most a few thousand rows
    features: list[str]  # the columns of X that the model reads
    y: np.ndarray  # numbers, or positions in `classes`
    classes: np.ndarray | None
    predictions: np.ndarray  # out of fold: (n,), or (n, n_classes) probabilities
    has_probabilities: bool  # if not, only the largest entry of a row means anything
    contrasts: list[Contrast]  # from the stiffest to the loosest; empty if none were found


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis(Result):
    verdict: Verdict
    summary: str  # the verdict in a plain sentence, with the numbers behind it
    advice: str  # the one thing to do next
    description: str  # the diagnosed model, in a few words
    train_loss: Estimate
    cv_loss: Estimate
    test_loss: Estimate | None  # None with test_size=0
    constant_loss: Estimate
    floor: Estimate  # the lowest loss within reach
    scores: Scores  # here also for "floor", where they follow from the loss
    curve: LearningCurve
    decomposition: Decomposition
    remedies: list[Remedy]  # best first
    selection: Selection | None  # None for the user's own model
    parameter_curves: list[ValidationCurve]  # for the user's own model: each parameter tried
    network: NetworkStudy | None
    settings: dict[str, Any]  # what reproduces the run: version, seed, splits, arguments given
    model: Any = unlisted()  # fitted: the fit that was tested
    showcase: Showcase = unlisted()
    _improve: Callable[[], Improvement] = unlisted()

    @property
    def next_step(self) -> Remedy | None:
        """The change that `advice` recommends, if there is one that needs no more rows."""
        return advised_change(self.remedies)

    @cached_property
    def improvement(self) -> Improvement:
        """The steps to `best_model` and its losses, worked out on first use."""
        return self._improve()

    @property
    def best_model(self) -> Any:
        """The model after the advice has been followed, fitted on all rows."""
        return self.improvement.model

    def to_dict(self) -> dict[str, Any]:
        listed = {**super().to_dict(), "curve": self.curve.to_dict()}
        if "improvement" in vars(self):
            listed["improvement"] = plain(self.improvement)
        return listed

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one offline page."""
        write_text(path, reporter().page_html(self))
