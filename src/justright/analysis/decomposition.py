"""The loss of a fit on all the rows, split into noise, squared bias and variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.analysis.floor import Floor
from justright.analysis.gains import ScoredProposal
from justright.analysis.learning_curve import Curve
from justright.analysis.subsets import HALVES, Subsets
from justright.analysis.variance import PenalizedVariance, Variance
from justright.metrics.estimate import Estimate
from justright.models.families.registry import is_parametric
from justright.remedies.remedy import AGAINST_BIAS, AGAINST_VARIANCE, RemedyKind
from justright.validation.incumbent import Incumbent


@dataclass(frozen=True)
class LossParts:
    loss: Estimate
    bias: Estimate  # squared
    variance: Estimate
    noise: Estimate


def split_loss(
    base: Incumbent,
    subsets: Subsets,
    measured: Variance,
    curve: Curve,
    floor: Floor,
    scored: Sequence[ScoredProposal],
) -> LossParts:
    """The parts are found on the folds, and then carried along the curve to all the rows."""
    loss, variance = base.loss, measured.at(base.result.n_train)
    variance_kept = measured.at(base.n_rows) / variance if variance else 1.0
    uncertainty = measured.error / (measured.value or 1.0)  # of the variance, as a share of it
    noise = loss if base.is_perfect else float(np.clip(floor.value, min(0.0, loss), loss))
    excess, is_penalized = loss - noise, isinstance(measured, PenalizedVariance)
    # Variance falls with the rows at least as fast as bias, so its share on half of them caps it.
    # Under a heavy penalty it is the other way round.
    on_half = None if is_penalized else Variance.between(base.scorer, subsets, HALVES, 1)
    if on_half is not None:
        excess_on_half = np.mean([subsets.on(span).loss.value for span in HALVES]) - noise
        variance = min(variance, excess * on_half.value / max(excess_on_half, base.tolerance))
    variance = _within_remedies(base, variance, excess, scored)
    bias = excess - variance
    # Luck in the validation rows scales both parts, so bias bears only its share of that.
    share = max(bias / excess, 0.5) if excess else 1.0
    bias_error = float(np.hypot(share * floor.error, uncertainty * variance))

    # Variance follows its own law to all the rows. Whatever more the curve sheds comes off both
    # parts alike, or off the bias alone where it is a penalty that loses its hold.
    fall = curve.fall(base.result.n_train, base.n_rows)
    further = max(loss * fall - variance * (1 - variance_kept), 0)
    variance *= variance_kept
    falling = 0.0 if is_penalized else variance
    left = max(1 - further / (bias + falling or 1.0), 0.5)
    bias, variance = left * bias, variance - (1 - left) * falling
    total = noise + bias + variance
    relative_error = base.result.loss.error / (abs(loss) or 1.0)
    noise_error = 0.0 if floor.is_given else noise * relative_error
    return LossParts(
        loss=Estimate.around(total, total * relative_error, min(total, 0)),
        bias=Estimate.around(bias, left * bias_error, 0),
        variance=Estimate.around(variance, uncertainty * variance, 0),
        noise=Estimate.around(noise, noise_error, min(noise, 0)),
    )


def _within_remedies(
    base: Incumbent, variance: float, excess: float, scored: Sequence[ScoredProposal]
) -> float:
    """A stiffer model can only remove variance, and a richer one only bias."""

    def removed(kinds: Sequence[RemedyKind]) -> float:
        telling = [s for s in scored if s.proposal.kind in kinds and not s.proposal.is_mixed]
        return min(base.loss * max([0.0, *(each.on_folds.value for each in telling)]), excess)

    # Idle columns, though, also blur what a model such as nearest neighbours can see.
    parametric = is_parametric(base.candidate.estimator)
    stiffer = [kind for kind in AGAINST_VARIANCE if parametric or kind != RemedyKind.fewer_features]
    return max(min(variance, excess - removed(AGAINST_BIAS)), removed(stiffer))
