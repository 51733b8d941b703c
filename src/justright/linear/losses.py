"""The losses that the models minimize, on scores of shape (n_fits, n_outputs, m)."""

from dataclasses import dataclass

import numpy as np

from justright.linear.arrays import Array, namespace

# exp() of more than this overflows.
LARGEST_EXPONENT = 700.0


@dataclass(frozen=True)
class SquaredLoss:
    """(f − y)² / 2."""

    n_outputs = 1
    steepest_curvature = 1.0

    def slope(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """The loss (n_fits, m), and its derivative in the scores. Overwrites `scores`."""
        scores -= y
        return 0.5 * scores[:, 0, :] ** 2, scores

    def predict(self, scores: Array) -> Array:
        """Predictions from scores whose last axis is the outputs."""
        return scores[..., 0]


@dataclass(frozen=True)
class LogisticLoss:
    """log(1 + exp(∓f)) for y = 1 or 0."""

    n_outputs = 1
    steepest_curvature = 0.25

    def slope(self, scores: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(scores)
        sign = 1.0 - 2.0 * xp.astype(y, xp.float64)
        scores *= sign
        beyond = None
        if xp.max(scores) > LARGEST_EXPONENT:
            # Out there the loss is the score itself, to the last digit.
            beyond = xp.clip(scores - LARGEST_EXPONENT, 0.0, None)
            scores -= beyond
        odds = xp.exp(scores)
        total = odds + 1.0
        odds /= total
        odds *= sign
        loss = xp.log(total)
        return (loss if beyond is None else loss + beyond)[:, 0, :], odds

    def shares(self, scores: Array) -> Array:
        """The probabilities p that give the curvature p(1 − p), in the shape of `scores`."""
        xp = namespace(scores)
        # The smaller of p and 1 − p has the same curvature, and keeps its digits.
        odds = xp.exp(-xp.abs(scores))
        return odds / (1.0 + odds)

    def predict(self, scores: Array) -> Array:
        xp = namespace(scores)
        odds = xp.exp(xp.clip(scores[..., 0], None, LARGEST_EXPONENT))
        against = 1.0 / (1.0 + odds)
        return xp.stack([against, odds * against], axis=-1)


@dataclass(frozen=True)
class SoftmaxLoss:
    """log Σ exp(f) − f of the true class."""

    n_outputs: int
    steepest_curvature = 0.5

    def slope(self, scores: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(scores)
        classes = xp.arange(self.n_outputs)[:, None]
        truth = xp.astype(classes == xp.astype(y, classes.dtype), xp.float64)
        scores -= xp.max(scores, axis=1, keepdims=True)
        shares = xp.exp(scores)
        total = xp.sum(shares, axis=1, keepdims=True)
        shares *= 1.0 / total
        shares -= truth
        scores *= truth
        return xp.log(total[:, 0, :]) - xp.sum(scores, axis=1), shares

    def shares(self, scores: Array, axis: int = 1) -> Array:
        xp = namespace(scores)
        shares = xp.exp(scores - xp.max(scores, axis=axis, keepdims=True))
        return shares / xp.sum(shares, axis=axis, keepdims=True)

    def predict(self, scores: Array) -> Array:
        return self.shares(scores, axis=-1)


Loss = SquaredLoss | LogisticLoss | SoftmaxLoss


def loss_for(n_classes: int) -> Loss:
    """Squared loss for no classes."""
    if n_classes == 0:
        return SquaredLoss()
    return LogisticLoss() if n_classes == 2 else SoftmaxLoss(n_classes)


def constant_scores(loss: Loss, totals: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The best constant (n_fits, n_outputs), from the weighted sum of y or of each class."""
    if isinstance(loss, SquaredLoss):
        return totals / weight[:, None]
    logs = np.log(totals)
    if isinstance(loss, LogisticLoss):
        return logs[:, 1:] - logs[:, :1]
    return logs - logs.mean(axis=1, keepdims=True)
