"""Data mismatch: the loss that comes from judging a model on rows unlike its training rows.

It is the part of the rise in loss, from unseen rows like the training rows to the held rows, that
half of the held rows can remove from the other half. What as many rows like the training rows
would remove is bias or variance, and what no rows remove is noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.analysis.decomposition import LossParts
from justright.analysis.errors import holdouts
from justright.analysis.errors.additive import as_targets
from justright.analysis.errors.correction import corrected, residuals, softened
from justright.analysis.errors.drift import Drift, Shift, Side, find_shift
from justright.analysis.errors.features import Features
from justright.analysis.errors.holdouts import FEWEST_COMPARED, MOST_COMPARED, Holdout
from justright.analysis.gains import LEAST_GAIN_FROM_ROWS, UNSEEN_LUCK
from justright.analysis.learning_curve import Curve
from justright.analysis.references import References
from justright.analysis.signal import SIGNAL_ERRORS
from justright.metrics.comparison import LogRatio
from justright.metrics.estimate import Z90, Estimate
from justright.metrics.loss_units import LossUnits
from justright.metrics.units import UnitLosses
from justright.plain_data import unlisted
from justright.remedies.remedy import Remedy, RemedyKind
from justright.table.sampling import thinned
from justright.validation.cv_result import Predictions
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.splitting.splits import Pairs

# A smaller share of the loss counts as none.
LEAST_MISMATCH = 0.06


@dataclass(frozen=True)
class Mismatch:
    """The model's loss on rows that may differ from its training rows, and on rows that do not."""

    rows: str  # "validation", "test" or "latest"
    loss: Estimate
    train_dev_loss: Estimate  # on rows like the training rows
    avoidable: Estimate | None = None  # of the difference; None unless it is clear of noise
    drift: list[Drift] = unlisted(default_factory=list)
    remedy: Remedy | None = unlisted(default=None)
    floor: float = unlisted(default=np.inf)  # the lowest loss that the held rows were brought to
    has_signal: bool = unlisted(default=False)
    units: LossUnits = unlisted(default=LossUnits())

    @property
    def sentence(self) -> str:
        words = (
            f"The model loses {self.units.write(self.loss)} on the {self.rows} rows, against "
            f"{self.units.write(self.train_dev_loss)} on rows like its training rows"
        )
        costly = [each for each in self.drift[:1] if each.cost > 0]
        return f"{words}: {costly[0].description}." if costly else f"{words}."

    def split(self, parts: LossParts) -> LossParts:
        """The loss on the held rows. Bias and variance keep as much as there is room for."""
        if self.avoidable is None:
            return parts
        left = self.loss.value - self.avoidable.value
        reducible = parts.bias.value + parts.variance.value
        room = np.clip(left - min(parts.noise.value, self.floor), 0, reducible)
        kept, floor = room / (reducible or 1.0), left - room
        return replace(
            parts,
            loss=self.loss,
            bias=parts.bias.times(kept),
            variance=parts.variance.times(kept),
            noise=self.loss.times(floor / self.loss.value),
            floor_source=f"what half of the {self.rows} rows teach of the other half",
            mismatch=self.avoidable,
        )


def measure_mismatch(
    evaluator: Evaluator,
    base: Incumbent,
    model: Any,
    features: Features,
    curve: Curve,
    references: References | None,
) -> Mismatch | None:
    """On the first holdout that has one, or else on the first. `model` is the tested fit."""
    first = None
    for holdout in holdouts.holdouts(evaluator, base, model):
        like = holdouts.train_dev(evaluator, base, holdout, model)
        if len(like.ids) >= FEWEST_COMPARED / 2:
            found = _Comparison(evaluator, base, features, holdout, like).measure(curve, references)
            if found.avoidable is not None:
                return found
            first = first or found
    return first


def _less(gain: Estimate, share: float) -> Estimate:
    return Estimate(gain.value - share, gain.low - share, gain.high - share)


@dataclass(frozen=True)
class _Fix:
    """A way to learn from half of the held rows, with its predictions of the other half."""

    description: str
    predictions: Predictions
    beyond: Estimate  # the share of the loss that it removes, and other rows would not


@dataclass(frozen=True, eq=False)
class _Comparison:
    evaluator: Evaluator
    base: Incumbent
    features: Features
    holdout: Holdout
    like: Predictions  # of rows like the training rows

    def measure(self, curve: Curve, references: References | None) -> Mismatch:
        own, shift = self.holdout.predictions, self.shift()
        loss, like_loss = self.score(own).mean, self.score(self.like).mean
        units = LossUnits.of(self.evaluator.metric.name, loss)
        found = Mismatch(self.holdout.name, loss, like_loss, drift=shift.ranked(0), units=units)
        # Without train-dev rows, a frozen model's loss may rise only because it overfits.
        is_seen = self.base.candidate.is_frozen and self.holdout.train[self.like.ids[0]]
        if not self.rises(like_loss, loss) or (is_seen and not shift.is_visible):
            return found

        fixes = [*self.corrections(), *self.refits(curve)]
        found = replace(found, remedy=self.remedy(fixes) if fixes else None)
        best = self.surest(fixes, any(each.kind == "units" for each in found.drift[:1]))
        share = min(best.beyond.value, 1 - like_loss.value / loss.value) if best else 0.0
        if best is None or share < LEAST_MISMATCH:
            return found

        reached = [fix.predictions for fix in fixes] + self.corrected_references(references)
        return replace(
            found,
            avoidable=best.beyond.times(loss.value * share / best.beyond.value),
            drift=shift.ranked(share),
            floor=loss.value * min(1 - self.gain(each, own).value for each in reached),
            has_signal=self.beats_constant(best.predictions) or self.beats_constant(self.like),
        )

    def shift(self) -> Shift:
        data, own = self.evaluator.data, self.holdout.predictions
        trained = thinned(data.memory.rows[self.holdout.train[data.memory.rows]], MOST_COMPARED)
        before, after = (
            Side(
                self.features.at(rows),
                as_targets(data.y[rows], data.n_classes),
                float(np.sum(residuals(data, predictions) ** 2) / len(predictions.ids)),
            )
            for rows, predictions in ((trained, self.like), (own.ids, own))
        )
        return find_shift(before, after)

    # Learning from half of the held rows.

    @cached_property
    def pairs(self) -> Pairs:
        return holdouts.halves(self.evaluator, self.holdout)

    @property
    def collect(self) -> str:
        count = np.count_nonzero(self.pairs[0][0])
        return f"Collect {count:,} rows like the {self.holdout.name} rows"

    def cross_corrected(self, predictions: Predictions) -> Predictions:
        parts = []
        for marked in self.pairs:
            known, wanted = (holdouts.within(self.evaluator, predictions, each) for each in marked)
            if len(known.ids) and len(wanted.ids):
                found = corrected(self.evaluator.data, self.features, known, wanted)
                parts.append((found.ids, found.values))
        return Predictions.joined(parts)

    @cached_property
    def control(self) -> Predictions:
        """The model as corrected by rows like the training rows, if that does any good."""
        own = self.holdout.predictions
        found = corrected(self.evaluator.data, self.features, self.like, own)
        return found if self.gain(found, own).value > 0 else own

    def corrections(self) -> Iterator[_Fix]:
        own = self.holdout.predictions
        if len((found := self.cross_corrected(own)).ids) >= FEWEST_COMPARED / 2:
            beyond = self.gain(found, self.control).times(1 - self.gain(self.control, own).value)
            # Bias and variance cannot exceed the whole loss on rows like the training rows.
            most = self.score(self.like).mean.value / self.score(own).mean.value
            beyond = max(beyond, _less(self.gain(found, own), most), key=lambda each: each.low)
            yield _Fix(f"{self.collect}, and fit a model to the errors on them", found, beyond)

    def refits(self, curve: Curve) -> Iterator[_Fix]:
        if self.base.candidate.is_frozen:
            return
        own, train = self.holdout.predictions, self.holdout.train
        n_train, n_added = int(train.sum()), int(self.pairs[0][0].sum())
        for kept, how, by_any_rows in (
            (train, "", curve.fall(n_train, n_train + n_added)),
            (False, ", and train on them alone", curve.fall(n_train, max(n_train, n_added))),
        ):
            pairs = [(learn | kept, scored) for learn, scored in self.pairs]
            found = holdouts.refit(self.evaluator, self.base, self.holdout, pairs)
            rows = np.intersect1d(found.ids, own.ids)
            if len(rows) >= FEWEST_COMPARED / 2:
                found = Predictions(rows, found.at(rows))
                yield _Fix(self.collect + how, found, _less(self.gain(found, own), by_any_rows))

    def corrected_references(self, references: References | None) -> list[Predictions]:
        """They show the floor, but may suffer from the mismatch as the model does."""
        if references is None:
            return []
        theirs = references.ensemble.result.predictions
        rows = np.intersect1d(theirs.ids, self.holdout.predictions.ids)
        found = self.cross_corrected(Predictions(rows, theirs.at(rows)))
        return [found] if len(found.ids) >= FEWEST_COMPARED / 2 else []

    def remedy(self, fixes: list[_Fix]) -> Remedy:
        """The best refit, or the correction where there is none."""
        gains = {
            fix.description: self.gain(fix.predictions, self.holdout.predictions)
            for fix in fixes[1:] or fixes
        }
        description, gain = max(gains.items(), key=lambda item: item[1].value)
        helps = gain.low > 0 and gain.value >= LEAST_GAIN_FROM_ROWS
        return Remedy(RemedyKind.matching_rows, description, gain, helps, None, None)

    # Comparing predictions.

    def score(self, predictions: Predictions) -> UnitLosses:
        return self.evaluator.scorer.score_fit(predictions.ids, predictions.values)

    def ratio(self, new: Predictions, old: Predictions) -> LogRatio:
        """On the rows of `new`."""
        old = Predictions(new.ids, old.at(new.ids))
        return LogRatio.of(self.score(new), self.score(old), self.base.tolerance)

    def gain(self, new: Predictions, old: Predictions) -> Estimate:
        ratio = self.ratio(new, old)
        ends = ratio.value + Z90 * UNSEEN_LUCK * ratio.error * np.array([0, 1, -1])
        return Estimate(*(-np.expm1(ends.clip(max=700))).tolist())

    def rises(self, low: Estimate, high: Estimate) -> bool:
        """By their ratio, since a few huge losses make any difference seem unsure."""
        first, second = (max(each.value, self.base.tolerance) for each in (low, high))
        return bool(np.log(second / first) > Z90 * np.hypot(low.error / first, high.error / second))

    def surest(self, fixes: list[_Fix], has_cause: bool) -> _Fix | None:
        """Noisier labels call for softer probabilities, so a fix must do better than those."""
        sure = [fix for fix in fixes if fix.beyond.low > 0]
        if sure and self.evaluator.data.n_classes and not has_cause:
            softer = min(softened(self.control), key=lambda each: self.score(each).mean.value)
            ratios = [self.ratio(fix.predictions, softer) for fix in sure]
            sure = [fix for fix, r in zip(sure, ratios, strict=True) if -r.value > Z90 * r.error]
        return max(sure, key=lambda fix: fix.beyond.value, default=None)

    def beats_constant(self, predictions: Predictions) -> bool:
        best = self.evaluator.scorer.best_constant(predictions.ids)
        constant = Predictions(predictions.ids, np.broadcast_to(best, predictions.values.shape))
        ratio = self.ratio(predictions, constant)
        return -ratio.value > SIGNAL_ERRORS * ratio.error
