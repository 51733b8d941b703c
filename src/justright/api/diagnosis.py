"""What `diagnose` and `decompose` return."""

import os
from dataclasses import dataclass, field
from typing import Any

from justright.analysis.errors.drift import Drift
from justright.analysis.errors.mismatch import Mismatch
from justright.analysis.errors.out_of_fold import OutOfFold
from justright.analysis.errors.slices import Slice
from justright.analysis.errors.suspects import Suspects
from justright.analysis.plot_data import Showcase
from justright.api.result import Deferred, Result, reporter
from justright.api.results import LearningCurve, Scores, Selection, ValidationCurve
from justright.metrics.confusion import Confusion
from justright.metrics.estimate import Estimate
from justright.output import write_text
from justright.plain_data import plain, unlisted
from justright.remedies.networks import NetworkStudy
from justright.remedies.remedy import Remedy, advised_change, promising_change
from justright.verdicts import Verdict


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Decomposition(Result):
    """The loss of a fit on all the rows, in parts that add up to it."""

    loss: Estimate
    bias: Estimate  # squared
    variance: Estimate
    noise: Estimate  # the floor
    mismatch: Estimate | None = None  # if there is one, all parts are of the rows that have it
    floor_source: str  # "your baseline", or the reference model that gave the floor

    @property
    def parts(self) -> dict[str, Estimate]:
        mismatch = {} if self.mismatch is None else {"mismatch": self.mismatch}
        return mismatch | {"bias": self.bias, "variance": self.variance, "noise": self.noise}

    @property
    def shares(self) -> dict[str, float]:
        """Each part as a fraction of the loss; all zero when the loss is."""
        loss = self.loss.value
        return {name: part.value / loss if loss else 0.0 for name, part in self.parts.items()}


@dataclass(frozen=True)
class Improvement:
    """The outcome of applying the best remedy for as long as one helps."""

    steps: list[Remedy]  # in order, each gain measured against the step before; may be empty
    description: str
    cv_loss: Estimate
    test_loss: Estimate | None
    model: Any = unlisted()  # fitted on all rows


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis(Result):
    """The verdict on a model, the evidence for it, and the remedies. `print` gives a summary."""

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
    confusion: Confusion | None = None  # of the validation rows
    curve: LearningCurve | None  # None for a model that cannot be refitted
    decomposition: Decomposition
    remedies: list[Remedy]  # best first
    mismatch: Mismatch | None  # None where the rows are split at random
    drift: list[Drift]  # the most harmful first
    slices: list[Slice]  # most to gain first
    importances: dict[str, float]  # the rise in loss when each column is shuffled, largest first
    selection: Selection | None  # None for the user's own model
    parameter_curves: list[ValidationCurve]  # for the user's own model: each parameter tried
    network: NetworkStudy | None
    leaks: list[str] = field(default_factory=list)  # columns left out as target leakage
    model: Any = unlisted()  # fitted: the fit that was tested
    showcase: Showcase = unlisted()
    suspects: Suspects = unlisted()
    _out_of_fold: OutOfFold = unlisted()
    _improvement: Deferred[Improvement] = unlisted()

    @property
    def predictions(self) -> Any:
        """A pandas frame of each validation row's target and prediction, by the row's position."""
        return self._out_of_fold.frame()

    @property
    def suspect_rows(self) -> list[int]:
        """The positions of the rows whose target is likeliest to be wrong, worst first."""
        return self.suspects.rows.tolist()

    @property
    def next_step(self) -> Remedy | None:
        """The change that `advice` recommends, if there is one that needs no more rows."""
        hope = promising_change(self.remedies) if self.verdict.is_fault else None
        return advised_change(self.remedies) or hope

    @property
    def improvement(self) -> Improvement:
        """The steps to `best_model` and its losses, worked out on first use."""
        return self._improvement()

    @property
    def best_model(self) -> Any:
        """The model after the advice has been followed, fitted on all rows."""
        return self.improvement.model

    def to_dict(self) -> dict[str, Any]:
        listed = {**super().to_dict(), "curve": self.curve and self.curve.to_dict()}
        listed["suspect_rows"] = self.suspect_rows
        if self._improvement.is_done:
            listed["improvement"] = plain(self.improvement)
        return listed

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one offline page."""
        write_text(path, reporter().page_html(self))
