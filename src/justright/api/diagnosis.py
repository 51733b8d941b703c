"""What `diagnose` and `decompose` return."""

import os
from dataclasses import dataclass, field
from typing import Any

from justright.analysis.plot_data import Showcase
from justright.api.result import Deferred, Result, reporter
from justright.api.results import LearningCurve, Scores, Selection, ValidationCurve
from justright.metrics.estimate import Estimate
from justright.output import write_text
from justright.plain_data import plain, unlisted
from justright.remedies.networks import NetworkStudy
from justright.remedies.remedy import Remedy, advised_change
from justright.verdicts import Verdict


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
    curve: LearningCurve
    decomposition: Decomposition
    remedies: list[Remedy]  # best first
    selection: Selection | None  # None for the user's own model
    parameter_curves: list[ValidationCurve]  # for the user's own model: each parameter tried
    network: NetworkStudy | None
    leaks: list[str] = field(default_factory=list)  # columns left out as target leakage
    model: Any = unlisted()  # fitted: the fit that was tested
    showcase: Showcase = unlisted()
    _improvement: Deferred[Improvement] = unlisted()

    @property
    def next_step(self) -> Remedy | None:
        """The change that `advice` recommends, if there is one that needs no more rows."""
        return advised_change(self.remedies)

    @property
    def improvement(self) -> Improvement:
        """The steps to `best_model` and its losses, worked out on first use."""
        return self._improvement()

    @property
    def best_model(self) -> Any:
        """The model after the advice has been followed, fitted on all rows."""
        return self.improvement.model

    def to_dict(self) -> dict[str, Any]:
        listed = {**super().to_dict(), "curve": self.curve.to_dict()}
        if self._improvement.is_done:
            listed["improvement"] = plain(self.improvement)
        return listed

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one offline page."""
        write_text(path, reporter().page_html(self))
