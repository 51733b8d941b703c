"""Metrics that ignore a shift of the log odds, such as class weights or a threshold bring about."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from justright.metrics.metric import Metric, row_shares
from justright.models.adjustment import Calibration, log_odds, offsets_for, shifted
from justright.models.losses import softmax

Adjustment = Callable[[np.ndarray], np.ndarray]  # of probabilities
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray | None], Adjustment]  # from them, y, weight
# In the search for the best threshold, in log odds.
STEPS, FARTHEST = (0.9, 0.3), 9


def true_to_the_classes(
    probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray | None
) -> Adjustment:
    """Refit the intercepts by Newton's method, so that the mean probabilities are right."""
    z, shares = log_odds(probabilities), row_shares(len(y), weight)
    actual = np.bincount(y, shares, z.shape[1])
    offsets = np.zeros(z.shape[1])
    for _ in range(20):
        found = softmax(z + offsets, axis=1)
        hessian = np.diag(shares @ found + 1e-3 / len(y)) - (found.T * shares) @ found
        step = np.linalg.solve(hessian, actual - shares @ found)
        offsets += step / max(np.ptp(step), 1)
        if np.ptp(step) < 1e-3:
            break
    return partial(shifted, offsets=offsets)


def at_shares(
    shares: np.ndarray, probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray | None
) -> Adjustment:
    return partial(shifted, offsets=offsets_for(probabilities, shares, weight))


def at_best_threshold(
    metric: Metric, probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray | None
) -> Adjustment:
    """The threshold at which the calibrated probabilities expect the lowest loss.

    The loss that was seen would lead to whichever threshold a few rare rows happen to favour.
    """
    calibration = Calibration.learn(probabilities, y, weight)
    chances, n_classes = calibration(probabilities), probabilities.shape[1]
    expected = chances * row_shares(len(y), weight)[:, None]
    # From treating all classes as equally common, towards their real shares or past them.
    logs, start = log_odds(chances), -np.log(expected.sum(axis=0))
    direction = np.array([0, 1]) if n_classes == 2 else start / 4
    guessed, actual = np.divmod(np.arange(n_classes**2), n_classes)

    @cache
    def loss(t: float) -> float:
        guesses = (logs + start + t * direction).argmax(axis=1)
        confusion = np.eye(n_classes)[guesses].T @ expected
        return metric.value(actual, np.eye(n_classes)[guessed], confusion.ravel())

    t = 0.0
    for step in STEPS:
        while abs(t) < FARTHEST and (best := min((t, t - step, t + step), key=loss)) != t:
            t = best
    return lambda others: shifted(calibration(others), start + t * direction)


def is_one_sided(metric: Metric, n_classes: int) -> bool:
    """Whether one kind of mistake is free, so that the best threshold is an absurd one."""
    y, mistaken = np.array([0, 0, 1, 1]), ([0, 1, 1, 1], [0, 0, 0, 1])
    return n_classes == 2 and any(metric.value(y, np.eye(2)[each], None) == 0 for each in mistaken)


@dataclass(frozen=True, kw_only=True)
class AfterAdjusting(Metric):
    """`metric`, once the predictions have been adjusted to the rows that they are scored on.

    So few numbers are fitted that this flatters little, and every model alike.
    """

    metric: Metric
    learn: Learner

    @classmethod
    def of(cls, metric: Metric, learn: Learner) -> "AfterAdjusting":
        own = (metric.name, metric.task, metric.reads, metric.averages_folds)
        return cls(*own, metric=metric, learn=learn)

    def _adjusted(self, y: np.ndarray, found: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        # Rows of one class, such as a single row, would be adjusted to perfection.
        return self.learn(found, y, weight)(found) if np.ptp(y) else found

    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        return self.losses_in_units(y, predictions, weight, np.arange(len(y)))

    def losses_in_units(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None, unit: np.ndarray
    ) -> np.ndarray:
        return self.metric.losses_in_units(y, self._adjusted(y, predictions, weight), weight, unit)

    def value(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        return self.metric.value(y, self._adjusted(y, predictions, weight), weight)

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.metric.centre(first, second)

    def scores(self, loss: float, constant_loss: float) -> dict[str, float]:
        return self.metric.scores(loss, constant_loss)
