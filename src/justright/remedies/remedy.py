"""The kinds of remedy, and a remedy as users see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from justright.metrics.estimate import Estimate
from justright.metrics.names import ScoreChange
from justright.plain_data import unlisted

# A remedy is as good as another if it leaves at most this multiple of its loss.
AS_GOOD = 1.04
# So is one with this share of its gain, inside its interval.
MOST_OF_THE_GAIN = 0.9
# A smaller change in the loss, either way, is not worth anyone's time.
LEAST_GAIN = 0.005
# A gain that is not clear of noise is worth a try on a faulty model from the first size on, and
# worth a mention for any model from the second.
WORTH_A_TRY, PROMISING = 0.03, 0.07


class RemedyKind(StrEnum):
    more_rows = "more_rows"
    matching_rows = "matching_rows"
    fewer_features = "fewer_features"
    increase_lambda = "increase_lambda"
    smaller_model = "smaller_model"
    more_features = "more_features"
    polynomial_features = "polynomial_features"
    decrease_lambda = "decrease_lambda"
    larger_model = "larger_model"
    train_longer = "train_longer"
    scale_features = "scale_features"
    transform_target = "transform_target"
    tune = "tune"
    calibrate = "calibrate"
    threshold = "threshold"
    other_model = "other_model"

    def __repr__(self) -> str:
        return repr(self.value)


COLLECTING_ROWS = (RemedyKind.more_rows, RemedyKind.matching_rows)
AGAINST_VARIANCE = (RemedyKind.fewer_features, RemedyKind.increase_lambda, RemedyKind.smaller_model)
ADJUSTMENTS = (RemedyKind.calibrate, RemedyKind.threshold)
# How much of the user's model a remedy changes. Kinds that are not listed add a step to it.
_NEW_STEP = 4
_EFFORT = {
    RemedyKind.increase_lambda: 0,
    RemedyKind.decrease_lambda: 0,
    RemedyKind.train_longer: 0,
    RemedyKind.threshold: 0,
    RemedyKind.smaller_model: 1,
    RemedyKind.larger_model: 1,
    RemedyKind.scale_features: 2,
    RemedyKind.tune: 3,
    RemedyKind.other_model: 5,
}


@dataclass(frozen=True)
class Remedy:
    """A change that was tried, with what it gained on unseen rows."""

    kind: RemedyKind
    description: str  # an imperative phrase: "Raise alpha from 0.01 to 10"
    gain: Estimate  # the relative fall in loss; negative when the remedy does harm
    helps: bool
    code: str | None  # Python that rebinds `model`, its imports first; None for more_rows
    estimator: Any = unlisted()  # unfitted, and takes the same X; None for more_rows
    columns: tuple[str, ...] = ()  # the columns that it drops or adds
    score: ScoreChange | None = None  # the gain as users know it, where the loss is 1 − score

    @property
    def effect(self) -> str:
        """One of "helps", "harms" (by 0.5% or more, and clear of noise) and "unclear"."""
        harms = self.gain.high < 0 and self.gain.value <= -LEAST_GAIN
        return "helps" if self.helps else "harms" if harms else "unclear"


def helpful_in_order(remedies: Sequence[Remedy]) -> list[Remedy]:
    """Those that help, best first, but with the simplest of the tied changes in the lead."""
    helpful = [remedy for remedy in remedies if remedy.helps]
    changes = [remedy for remedy in helpful if remedy.code is not None]
    if changes:
        tied = (change for change in changes if _may_lead(change, changes[0]))
        simplest = min(tied, key=lambda change: _EFFORT.get(change.kind, _NEW_STEP))
        place = helpful.index(changes[0])
        helpful.remove(simplest)
        helpful.insert(place, simplest)
    return helpful


def _may_lead(change: Remedy, best: Remedy) -> bool:
    # A model whose training is unfinished says little against its kind.
    if change.kind == RemedyKind.train_longer and best.kind == RemedyKind.other_model:
        return change.gain.value >= best.gain.value / 2
    # Other changes come with the adjustment, so it has most of their gain whatever they add.
    if change.kind in ADJUSTMENTS:
        return 1 - change.gain.value <= AS_GOOD * (1 - best.gain.value)
    return _ties(change.gain, best.gain)


def _ties(gain: Estimate, best: Estimate) -> bool:
    is_as_good = 1 - gain.value <= AS_GOOD * (1 - best.value) and gain.value >= best.value / 2
    return is_as_good or gain.value >= max(best.low, MOST_OF_THE_GAIN * best.value)


def advised_change(remedies: Sequence[Remedy]) -> Remedy | None:
    """The first helpful remedy that needs no more rows."""
    return next((each for each in helpful_in_order(remedies) if each.code is not None), None)


def promising_change(remedies: Sequence[Remedy]) -> Remedy | None:
    """The best change whose gain is fair, if not clear of noise. `remedies` are ranked."""
    changes = (each for each in remedies if each.code is not None)
    return next((each for each in changes if each.gain.value >= WORTH_A_TRY), None)


def may_advise(kind: RemedyKind, keep_model: bool) -> bool:
    return not (keep_model and kind == RemedyKind.other_model)
