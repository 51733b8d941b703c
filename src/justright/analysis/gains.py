"""What each kind of change gains for a fit on all the rows, which is more than a fold has."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from justright.analysis.extrapolation import prior_fall
from justright.analysis.learning_curve import Curve
from justright.metrics.comparison import LogRatio, selection_bias
from justright.metrics.estimate import Z90, Estimate
from justright.models.adapter import unfitted
from justright.remedies.halving import LEAST_SEEN_GAIN
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import LEAST_GAIN, Remedy, RemedyKind
from justright.validation.cv_result import CVResult
from justright.validation.incumbent import Incumbent

# A smaller gain is not worth the collecting of rows, however sure it is.
LEAST_GAIN_FROM_ROWS = 0.02
# With all the rows, a proposal is taken to shed at most this share, or as much as the model does.
MOST_GUESSED_FALL = 0.15
# Losses per row show the luck of the validation rows, but not that of the training rows.
UNSEEN_LUCK = 1.5
BOOTSTRAP_DRAWS = 400


@dataclass(frozen=True)
class ScoredProposal:
    """The best proposal of its kind."""

    proposal: Proposal
    result: CVResult
    gain: Estimate  # for a fit on all the rows
    on_folds: float
    as_judged: "ScoredProposal | None" = None  # before it got a calibration or a threshold

    @property
    def helps(self) -> bool:
        # Some of the gain must have been measured, and not only guessed for the further rows.
        is_seen = self.on_folds >= LEAST_SEEN_GAIN
        return is_seen and self.gain.low > 0 and self.gain.value >= LEAST_GAIN

    def remedy(self, complete: bool = True) -> Remedy:
        proposal = self.proposal
        return Remedy(
            proposal.kind,
            proposal.description,
            self.gain,
            self.helps,
            None if proposal.candidate.is_frozen else proposal.code(complete),
            unfitted(proposal.candidate.model),
            proposal.columns,
        )


def measure_gains(
    results: dict[Proposal, CVResult], base: Incumbent, curve: Curve
) -> list[ScoredProposal]:
    """The best of each kind, best first. Proposals that failed are left out."""
    fall = curve.fall(base.result.n_train, base.n_rows)
    ratios = {each: ratio for each, result in results.items() if (ratio := base.compare(result))}
    ratios = {each: ratio for each, ratio in ratios.items() if each.matters(ratio)}
    gains = {each: -np.expm1(min(ratio.value, 0)) for each, ratio in ratios.items()}
    reducible = max([fall, *gains.values(), 1e-9])
    by_kind: dict[RemedyKind, dict[Proposal, LogRatio]] = defaultdict(dict)
    for proposal, ratio in ratios.items():
        shift = _shift(base, fall, proposal, results[proposal], 1 - gains[proposal] / reducible)
        # A guess may soften a measured result, but must not make a gain out of nothing.
        least = (
            -0.7 * ratio.value if ratio.value > 0 else ratio.value - 0.02 * bool(proposal.members)
        )
        if base.scorer.metric.is_ordinal:  # A perfect ranking in training promises nothing.
            least = max(least, 0.0)
        by_kind[proposal.kind][proposal] = replace(ratio, value=ratio.value + max(shift, least))

    scored = []
    for shifted in by_kind.values():
        # Those that dropped out early were scored on fewer units, and cannot win.
        best, ratio = min(shifted.items(), key=lambda item: (-item[1].coverage, item[1].value))
        others = [each for each in shifted.values() if len(each.weights) == len(ratio.weights)]
        value = ratio.value + min(selection_bias(others), ratio.error)
        shift = ratio.value - ratios[best].value
        below, above = np.hypot(_bootstrap_margins(results[best], base), Z90 * shift / 4)
        gain = Estimate(*map(_as_gain, (value, value + above, value - below)))
        scored.append(ScoredProposal(best, results[best], gain, _as_gain(value - shift)))
    return sorted(scored, key=lambda each: -each.gain.value)


def _as_gain(log_ratio: float) -> float:
    return 0.0 - float(np.expm1(min(log_ratio, 700)))


def _bootstrap_margins(result: CVResult, base: Incumbent) -> tuple[float, float]:
    """How far the log ratio of the losses may be below its value, and above it.

    By the Bayesian bootstrap over the units. Unlike a standard error, it can be lopsided: where a
    few rows hold most of a gain, its size is in doubt, but not its sign.
    """
    own, other = base.paired_with(result).units, result.units
    both = own.scored & other.scored
    weights = own.weights[both] / own.weights[both].sum()
    losses = np.column_stack([other.losses[both], own.losses[both]])
    # Few units understate their own spread, as in `mean_and_error`.
    luck = UNSEEN_LUCK * (1 + 1.6 / max(1 / (weights @ weights) - 1, 1))
    draws = np.vstack([weights, _gamma_draws(luck**-2, len(weights)) * weights + 1e-300])
    means = np.maximum(draws @ losses / draws.sum(axis=1, keepdims=True), 0) + base.tolerance
    measured, *resampled = np.log(means[:, 0]) - np.log(means[:, 1])
    low, high = np.quantile(resampled, [0.05, 0.95])
    return max(measured - low, 0.0), max(high - measured, 0.0)


@lru_cache(maxsize=3)  # Proposals stop after one of three rounds, and share that round's units.
def _gamma_draws(shape: float, n_units: int) -> np.ndarray:
    return np.random.default_rng(0).gamma(shape, size=(BOOTSTRAP_DRAWS, n_units))


def _prior_fall(base: Incumbent, result: CVResult) -> float:
    """The share of its loss that a model would shed with all the rows, going by its gap alone."""
    memorizes, factor = result.candidate.is_nonparametric, base.n_rows / result.n_train
    if memorizes:
        # A reference that saw only a sample is not credited with rows that it never saw.
        factor = min(factor, base.n_rows / base.result.n_train)
    train = max(result.mean_train_loss, 0.0)
    return prior_fall(train, result.loss.value, max(factor, 1.0), memorizes=memorizes)


def _shift(
    base: Incumbent, own_fall: float, proposal: Proposal, result: CVResult, resemblance: float
) -> float:
    """How log(proposal's loss / model's) changes from a fold's rows to all the rows.

    Only the model has a learning curve. The proposal's fall is guessed from its gap, and corrected
    by how far the same guess is off for the model. `resemblance` is how much of that correction
    applies: 1 if the proposal gains nothing, and 0 if it gains all that is within reach.
    """
    if base.is_perfect:
        return 0.0
    parts = proposal.members or [(1.0, result)]
    fall = sum(weight * _prior_fall(base, each) for weight, each in parts)
    correction = own_fall - _prior_fall(base, base.result)
    fall += correction * resemblance * (0.5 if proposal.members else 1.0)
    # A wide gap under a penalty promises less than it would for least squares.
    own = float(np.clip(own_fall, 0, 0.95))
    return float(np.log1p(-np.clip(fall, 0, max(own, MOST_GUESSED_FALL))) - np.log1p(-own))


def rank_remedies(scored: list[ScoredProposal], base: Incumbent, curve: Curve) -> list[Remedy]:
    """With the remedy of collecting more rows, best first."""
    gain = curve.forecaster.fall(base.n_rows, 2 * base.n_rows)
    which = "training rows" if base.scorer.splits.is_given else "rows"
    description = f"Collect twice the {which}: {2 * base.n_rows:,.0f} (an extrapolation)"
    helps = gain.low > 0 and gain.value >= LEAST_GAIN_FROM_ROWS
    more_rows = Remedy(RemedyKind.more_rows, description, gain, helps, None, None)
    return sorted([*(each.remedy() for each in scored), more_rows], key=lambda r: -r.gain.value)
