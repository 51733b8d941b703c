"""The losses that the models minimize, on scores of shape (n_fits, n_outputs, m)."""

from dataclasses import dataclass

import numpy as np

from justright.models.arrays import Array, cast, into, namespace


def _largest_exponent(values: Array) -> float:
    """exp() of more overflows, and of less than minus this gives slow subnormal numbers."""
    return 70.0 if values.dtype == namespace(values).float32 else 700.0


def _weighed(
    losses: Array, slopes: Array, weight: Array | None, member: Array | None
) -> tuple[Array, Array]:
    xp = namespace(losses)
    if member is not None:
        weight = member if weight is None else member * weight
    if weight is None:
        return xp.sum(losses, axis=1, dtype=xp.float64), slopes
    return xp.vecdot(cast(losses, weight.dtype), weight), slopes * weight[..., None, :]


def _summed_logs(values: Array, largest: float) -> Array:
    """Σ log along rows of values from 1 to exp(largest). Products spare most of the logarithms."""
    xp = namespace(values)
    n_fits, m = values.shape
    group = int(min(max(_largest_exponent(values) // (largest + 1), 1), 16))
    whole = m - m % group
    products = xp.prod(xp.reshape(values[:, :whole], (n_fits, group, whole // group)), axis=1)
    logs = xp.log(xp.concat([products, values[:, whole:]], axis=1))
    return xp.sum(logs, axis=1, dtype=xp.float64)


@dataclass(frozen=True)
class SquaredLoss:
    """(f − y)² / 2."""

    n_outputs = 1
    steepest_curvature = 1.0

    def slope(
        self, scores: Array, y: Array, weight: Array | None, member: Array | None = None
    ) -> tuple[Array, Array]:
        """The weighted sum of each fit's losses, and its derivative in the scores.

        `member` (n_fits, m) is 1 for the rows that a fit has, else 0. The scores are overwritten.
        """
        scores -= y
        return _weighed(0.5 * scores[:, 0, :] ** 2, scores, weight, member)

    def predict(self, scores: Array) -> Array:
        """Predictions from scores whose last axis is the outputs."""
        return scores[..., 0]


@dataclass(frozen=True)
class LogisticLoss:
    """log(1 + exp(∓f)) for y = 1 or 0."""

    n_outputs = 1
    steepest_curvature = 0.25

    def slope(
        self, scores: Array, y: Array, weight: Array | None, member: Array | None = None
    ) -> tuple[Array, Array]:
        xp = namespace(scores)
        sign = 1.0 - 2.0 * cast(y, scores.dtype)
        scores *= sign
        largest, limit, beyond = float(xp.max(scores)), _largest_exponent(scores), None
        if not largest <= limit:
            # Out there the loss is the score itself, to the last digit.
            beyond = xp.clip(scores - limit, 0.0, None)
            scores = xp.clip(scores, None, limit)
        odds = xp.exp(scores)
        if member is not None:
            odds *= cast(member, odds.dtype)[:, None, :]
        total = odds + 1.0
        odds /= total
        odds *= sign
        if weight is None and beyond is None:
            return _summed_logs(total[:, 0, :], max(largest, 0.0)), odds
        losses = xp.log(total) if beyond is None else xp.log(total) + beyond
        return _weighed(losses[:, 0, :], odds, weight, member)

    def shares(self, scores: Array) -> Array:
        """The probabilities p that give the curvature p(1 − p), in the shape of `scores`."""
        xp = namespace(scores)
        # The smaller of p and 1 − p has the same curvature, and keeps its digits.
        odds = xp.exp(-xp.abs(scores))
        return odds / (1.0 + odds)

    def predict(self, scores: Array) -> Array:
        xp = namespace(scores)
        limit = _largest_exponent(scores)
        odds = xp.exp(xp.clip(scores[..., 0], -limit, limit))
        against = 1.0 / (1.0 + odds)
        return xp.stack([against, odds * against], axis=-1)


@dataclass(frozen=True)
class SoftmaxLoss:
    """log Σ exp(f) − f of the true class."""

    n_outputs: int
    steepest_curvature = 0.5

    def slope(
        self, scores: Array, y: Array, weight: Array | None, member: Array | None = None
    ) -> tuple[Array, Array]:
        xp = namespace(scores)
        y = xp.astype(y, xp.int64)
        scores -= xp.max(scores, axis=1, keepdims=True)
        of_truth = xp.take_along_axis(scores, y[None, None, :], axis=1)
        into(scores, "maximum", scores, xp.asarray(-_largest_exponent(scores), dtype=scores.dtype))
        shares = xp.exp(scores)
        total = xp.sum(shares, axis=1, keepdims=True)
        shares *= 1.0 / total
        shares -= cast(xp.arange(self.n_outputs)[:, None] == y, shares.dtype)
        return _weighed((xp.log(total) - of_truth)[:, 0, :], shares, weight, member)

    def shares(self, scores: Array, axis: int = 1) -> Array:
        xp = namespace(scores)
        shares = xp.exp(scores - xp.max(scores, axis=axis, keepdims=True))
        return shares / xp.sum(shares, axis=axis, keepdims=True)

    def predict(self, scores: Array) -> Array:
        # Never exactly zero, which the log loss would take for a count of votes.
        return self.shares(scores, axis=-1) + 1e-300


Loss = SquaredLoss | LogisticLoss | SoftmaxLoss


def loss_for(n_classes: int) -> Loss:
    """Squared loss for no classes."""
    if n_classes == 0:
        return SquaredLoss()
    return LogisticLoss() if n_classes == 2 else SoftmaxLoss(n_classes)


def likeliest_classes(scores: np.ndarray) -> np.ndarray:
    """Their positions, from scores (m, n_outputs)."""
    return (scores[:, 0] >= 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


def constant_scores(loss: Loss, totals: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The best constant (n_fits, n_outputs), from the weighted sum of y or of each class."""
    if isinstance(loss, SquaredLoss):
        return totals / weight[:, None]
    logs = np.log(totals)
    if isinstance(loss, LogisticLoss):
        return logs[:, 1:] - logs[:, :1]
    return logs - logs.mean(axis=1, keepdims=True)
