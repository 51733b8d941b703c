"""What a change gains, from paired losses, allowing for luck and for the rows that folds lack."""

from collections.abc import Sequence

import numpy as np

from justright.evaluation.trial import Trial, mean_and_error
from justright.metrics.estimate import Z90, Estimate

RESAMPLES = 400
# Losses per row show the luck of the validation rows, but not that of the training rows.
UNSEEN_LUCK = 1.5


def log_ratio(candidate: Trial, base: Trial, least: float) -> tuple[float, np.ndarray, np.ndarray]:
    """log(candidate's loss / base's) where both were scored, each unit's pull on it, and weights.

    `least` is added to both losses, so that two perfect fits compare as equal.
    """
    weights = np.where(candidate.weights > 0, base.weights, 0.0)
    weights = weights / weights.sum()
    mine, theirs = candidate.losses + least, base.losses + least
    means = max(weights @ mine, least), max(weights @ theirs, least)
    return float(np.log(means[0] / means[1])), mine / means[0] - theirs / means[1], weights


def comparable(candidate: Trial, base: Trial) -> bool:
    return candidate.usable and bool((candidate.weights * base.weights).any())


def as_gain(ratio: float, error: float) -> Estimate:
    """The relative fall in loss, from a log ratio and its standard error."""
    ends = np.clip([ratio, ratio + Z90 * error, ratio - Z90 * error], -700, 700)
    return Estimate(*(0.0 - np.expm1(ends)).tolist())


def compare(candidate: Trial, base: Trial, least: float) -> tuple[float, float]:
    """The log ratio of the losses, and its standard error."""
    ratio, pulls, weights = log_ratio(candidate, base, least)
    return ratio, mean_and_error(pulls, weights)[1]


def best_of(
    pairs: Sequence[tuple[Trial, Trial]], shifts: Sequence[float], least: float
) -> tuple[int, float, float]:
    """Of (candidate, base) pairs, the one with the lowest log ratio, that ratio and its error.

    The winner of many looks better than it is. Resampling the units shows by how much, on
    average, the winner of a resample beats its own result on all of them.
    """
    found = [log_ratio(candidate, base, least) for candidate, base in pairs]
    ratios = np.array([ratio for ratio, _, _ in found]) + shifts
    # Those that dropped out of a race were scored on fewer units, and cannot win.
    reach = np.array([np.mean(c.weights[b.weights > 0] > 0) for c, b in pairs])
    best = int(np.where(reach == reach.max(), ratios, np.inf).argmin())
    error = mean_and_error(*found[best][1:])[1]
    rivals = [at for at, each in enumerate(found) if len(each[1]) == len(found[best][1])]
    pulls = np.array([found[at][1] * found[at][2] for at in rivals])
    # This small factor gives the luck the same covariance as a draw for every unit would.
    factor = np.asarray(np.linalg.qr(pulls.T, mode="r")).T
    luck = factor @ np.random.default_rng(0).standard_normal((factor.shape[1], RESAMPLES))
    luck = np.hstack([luck, -luck])
    winners = (ratios[rivals, None] + luck).argmin(axis=0)
    optimism = max(-luck[winners, np.arange(len(winners))].mean(), 0.0)
    return best, float(ratios[best] + min(optimism, error)), UNSEEN_LUCK * error
