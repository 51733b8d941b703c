"""Judge a classifier apart from its operating point, and give advice that respects that point.

Class weights, resampling and a threshold shift the log odds on purpose, and a poor threshold is
quickly moved. Neither is bias. So the diagnosis runs on a metric that ignores such shifts, and its
remedies are then measured once more, against the model as it is.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from justright.analysis.gains import ScoredProposal, measure_gains
from justright.analysis.learning_curve import Curve
from justright.metrics.classification import RocAuc
from justright.metrics.confusion import Confusion, is_rare
from justright.metrics.estimate import Estimate
from justright.metrics.losses import ErrorRate
from justright.metrics.names import as_score, score_name
from justright.metrics.registry import positive_class
from justright.metrics.shifts import (
    AfterAdjusting,
    Learner,
    at_best_threshold,
    at_shares,
    is_one_sided,
    true_to_the_classes,
)
from justright.models.adjustment import Calibration, predicted_shares
from justright.models.families.registry import shifts_probabilities
from justright.remedies.adjustment import adjusted, cross_fitted, out_of_fold, unchanged
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import AS_GOOD, PROMISING, RemedyKind
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.frozen import GivenPredictions
from justright.validation.incumbent import Incumbent

# A deliberate operating point is restored once a class's share of the predictions moves this much.
MOST_DRIFT = 0.1
# Any other is, once a rare class loses this much of its share, if that was at least so many rows.
MOST_LOST, FEWEST_FLAGGED = 1 / 3, 10


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    evaluator: Evaluator  # by the user's metric, taken literally
    base: Incumbent  # the model as it is
    shift: str | None  # the setting by which it favours a class on purpose
    confusion: Confusion | None  # of its validation rows; None for a regression

    @classmethod
    def of(cls, evaluator: Evaluator, base: Incumbent) -> "OperatingPoint":
        confusion = validation_confusion(evaluator, base.result)
        shift = shifts_probabilities(base.candidate.estimator) if confusion else None
        return cls(evaluator, base, shift, confusion)

    @property
    def shares(self) -> np.ndarray:
        """(2, n_classes): how often each class occurs, and how often the model predicts it."""
        assert self.confusion is not None
        counts = self.confusion.counts
        return np.array([counts.sum(axis=1), counts.sum(axis=0)]) / counts.sum()

    @property
    def threshold(self) -> Learner | None:
        """How the threshold is set, if the metric sets it."""
        metric = self.evaluator.metric
        # The likeliest class makes the fewest errors, unless something has shifted the odds.
        if metric.reads != "labels" or (isinstance(metric, ErrorRate) and not self.shift):
            return None
        if not is_one_sided(metric, self.evaluator.data.n_classes):
            return partial(at_best_threshold, metric)
        actual, predicted = self.shares
        return partial(at_shares, predicted if self.shift else actual)

    @property
    def ignored(self) -> Learner | None:
        """The adjustment after which models are judged, if there is one."""
        is_shifted = self.shift and self.evaluator.metric.reads == "probabilities"
        return true_to_the_classes if is_shifted else self.threshold

    def judged(self) -> tuple[Evaluator, Incumbent]:
        """What the diagnosis works with."""
        if self.ignored is None:
            return self.evaluator, self.base
        judge = self.evaluator.with_metric(AfterAdjusting.of(self.evaluator.metric, self.ignored))
        result = judge.evaluate(self.base.candidate)
        return judge, Incumbent.of(judge, result, judge.scorer.constant)

    def notes(self, judged: Incumbent) -> list[str]:
        name = self.evaluator.metric.name
        before, after = (as_score(name, each.loss) for each in (self.base, judged))
        scores = f"its {score_name(name)} is {after:.3g} and not {before:.3g}"
        purpose = f"{self.shift} favours a class on purpose, which is no bias."
        if self.threshold is not None:
            judgement = f"The model is judged at a threshold that suits the metric, where {scores}."
            return [f"{purpose} {judgement}" if self.shift else judgement]
        without = (
            f" The model is judged without that shift, where {scores}." if self.ignored else ""
        )
        return [f"{purpose}{without}"] if self.shift else []

    def as_used(self, scored: Sequence[ScoredProposal], curve: Curve) -> list[ScoredProposal]:
        """The remedies as they would ship, with their gains over the model as it is."""
        alone = self._adjustment_alone(curve)
        unhelpful = []
        if self.ignored is not None and any(map(_may_be_advised, alone)):
            # Any other change would owe its gain to the adjustment that comes with it.
            unhelpful = [each for each in scored if not _may_be_advised(each)]
            scored = [s for s in scored if s.helps and (1 - s.gain.value) * AS_GOOD < 1]
        found = [*alone, *(self.finished(each, curve) for each in scored), *unhelpful]
        return sorted(found, key=lambda each: -each.gain.value)

    def _adjustment_alone(self, curve: Curve) -> list[ScoredProposal]:
        # A polynomial's probabilities are fitted by their likelihood already.
        calibrates = self.evaluator.metric.reads == "probabilities"
        is_needed = self.threshold or (calibrates and not self.base.candidate.is_polynomial)
        if not is_needed or type(self.base.candidate.estimator) is GivenPredictions:  # only labels
            return []
        kind = RemedyKind.threshold if self.threshold else RemedyKind.calibrate
        start = unchanged(kind, self.base.candidate)
        result = cross_fitted(self.evaluator, self.base.result, self.threshold or Calibration.learn)
        return self._measured(self._wrapped(start, result, is_adjusted=True), result, curve)

    def finished(self, step: ScoredProposal, curve: Curve) -> ScoredProposal:
        """A change that was judged, with the calibration or the threshold that it needs."""
        if self.ignored is None:
            if self.confusion is None or not _may_be_advised(step):
                return step
            return replace(
                step, proposal=self._wrapped(step.proposal, step.result, False), as_judged=step
            )
        bare = cross_fitted(self.evaluator, step.result, None)
        result = cross_fitted(self.evaluator, step.result, self.threshold or Calibration.learn)
        gain, error = bare.units.minus(result.units)
        result = result if gain > error else bare
        proposal = self._wrapped(step.proposal, result, is_adjusted=result is not bare)
        (found,) = self._measured(proposal, result, curve) or [step]
        # What the diagnosis allowed for the further rows still holds.
        left = (1 - step.gain.value) / max(1 - step.on_folds, 1e-12)
        return replace(
            found,
            gain=Estimate(*(1 - left * (1 - end) for end in astuple(found.gain))),
            as_judged=step,
        )

    def _measured(self, proposal: Proposal, result: CVResult, curve: Curve) -> list[ScoredProposal]:
        on_folds = replace(self.base, n_rows=self.base.result.n_train)
        return measure_gains({replace(proposal, members=()): result}, on_folds, curve)

    def _wrapped(self, proposal: Proposal, result: CVResult, is_adjusted: bool) -> Proposal:
        """So that it predicts as `result` does, at the user's operating point or the metric's."""
        scorer, rows, values = out_of_fold(self.evaluator, result)
        shares = predicted_shares(values, scorer.data.weights(rows))
        cause = f", which {self.shift} shifts" if self.shift else ""
        if self.evaluator.metric.reads == "labels":
            words = self._moving(shares, cause)
            return adjusted(proposal, words, shares=_rounded(shares)) if is_adjusted else proposal
        kept = {"shares": _rounded(self.shares[1])} if self._strays(shares) else {}
        if is_adjusted:
            return adjusted(proposal, f"calibrate the probabilities{cause}", calibrate=True, **kept)
        return adjusted(proposal, "", **kept) if kept else proposal

    def _moving(self, shares: np.ndarray, cause: str) -> str:
        if self.confusion is None or (k := self.confusion.positive) is None:
            return f"move the thresholds between the classes{cause}"
        flagged = f"{shares[k]:.1%} of rows as {self.confusion.classes[k]}"
        return f"move the threshold{cause}, to flag {flagged} and not {self.shares[1, k]:.1%}"

    def _strays(self, shares: np.ndarray) -> bool:
        """Whether a model that predicts these shares has left the user's operating point."""
        actual, own = self.shares
        if self.shift:
            return bool(own.max() < 1 and (abs(shares - own) > MOST_DRIFT * own).any())
        is_flagged = (own * len(self.base.result.predictions.ids) >= FEWEST_FLAGGED) & (own < 0.5)
        is_lost = is_rare(actual) & is_flagged & (shares < (1 - MOST_LOST) * own)
        return bool(is_lost.any()) and not self.base.candidate.takes_matrix


def validation_confusion(evaluator: Evaluator, result: CVResult) -> Confusion | None:
    data = evaluator.data
    if data.classes is None:
        return None
    if (deciding := evaluator.deciding(result.candidate)) is not evaluator:
        result = deciding.evaluate(result.candidate)
    scorer, rows, values = out_of_fold(deciding, result)
    y, weight = scorer.data.y[rows], scorer.data.weights(rows)
    positive = getattr(evaluator.metric, "positive", None)
    if positive is None or isinstance(evaluator.metric, RocAuc):
        positive = positive_class(data.y[data.used], data.classes)
    return Confusion.of(y, values.argmax(axis=1), weight, data.classes, positive)


def _may_be_advised(step: ScoredProposal) -> bool:
    return step.helps or step.gain.value >= PROMISING


def _rounded(shares: np.ndarray) -> list[float]:
    """To three digits of the smallest, or so."""
    digits = 3 if shares.min() >= 0.02 else 5
    return shares.round(digits).tolist()
