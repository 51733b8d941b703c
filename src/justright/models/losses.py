"""The losses that the models minimize, with their link functions and derivatives.

Scores are (n_fits, n_outputs, m). A number or two classes have one output, and more classes have
one each. y (m,) holds numbers or class positions, and weights are (m,) or (n_fits, m).
"""

from dataclasses import dataclass

import numpy as np

from justright.models.arrays import Array, cast, into, namespace


def _largest_exponent(values: Array) -> Array:
    """exp() of more overflows, and of less than minus this gives slow subnormal numbers."""
    xp = namespace(values)
    return xp.asarray(70.0 if values.dtype == xp.float32 else 700.0, dtype=values.dtype)


def _weighted(losses: Array, gradient: Array, weight: Array | None) -> tuple[Array, Array]:
    """Each fit's weighted sum of `losses` (n_fits, 1, m), and the gradient of that sum."""
    xp = namespace(losses)
    if weight is None:
        return xp.sum(losses[:, 0, :], axis=1, dtype=xp.float64), gradient
    return xp.vecdot(cast(losses[:, 0, :], weight.dtype), weight), gradient * weight[..., None, :]


@dataclass(frozen=True)
class SquaredLoss:
    """(f − y)² / 2."""

    n_outputs = 1
    max_curvature = 1.0

    def with_gradient(self, scores: Array, y: Array, weight: Array | None) -> tuple[Array, Array]:
        """Each fit's summed loss, and its gradient in the scores. The scores are overwritten."""
        scores -= y
        return _weighted(0.5 * scores**2, scores, weight)

    def curvature(self, scores: Array) -> Array:
        """The second derivative in each score."""
        return namespace(scores).ones_like(scores)

    def predict(self, scores: Array) -> Array:
        """Numbers or probabilities, from scores whose *last* axis is the outputs."""
        return scores[..., 0]

    def best_constant(self, means: np.ndarray) -> np.ndarray:
        """Its scores, from the mean of y or the share of each class, along the last axis."""
        return means


@dataclass(frozen=True)
class LogisticLoss:
    """log(1 + exp(∓f)) for y = 1 or 0."""

    n_outputs = 1
    max_curvature = 0.25

    def with_gradient(self, scores: Array, y: Array, weight: Array | None) -> tuple[Array, Array]:
        xp, sign = namespace(scores), 1.0 - 2.0 * cast(y, scores.dtype)
        scores *= sign
        capped = xp.minimum(scores, _largest_exponent(scores))
        odds = xp.exp(capped)
        total = odds + 1.0
        # Past the cap, the loss grows as the score does, to the last digit.
        scores -= capped
        scores += xp.log(total)
        odds /= total
        odds *= sign
        return _weighted(scores, odds, weight)

    def curvature(self, scores: Array) -> Array:
        """p(1 − p), in a form that keeps its digits as p nears 1."""
        xp = namespace(scores)
        odds = xp.exp(-xp.abs(scores))
        return odds / (1.0 + odds) ** 2

    def predict(self, scores: Array) -> Array:
        xp, limit = namespace(scores), _largest_exponent(scores)
        odds = xp.exp(xp.maximum(xp.minimum(scores[..., 0], limit), -limit))
        against = 1.0 / (1.0 + odds)
        return xp.stack([against, odds * against], axis=-1)

    def best_constant(self, means: np.ndarray) -> np.ndarray:
        return np.diff(np.log(means))


@dataclass(frozen=True)
class SoftmaxLoss:
    """log Σ exp(f) − f of the true class."""

    n_outputs: int
    max_curvature = 0.5

    def with_gradient(self, scores: Array, y: Array, weight: Array | None) -> tuple[Array, Array]:
        xp = namespace(scores)
        y = xp.astype(y, xp.int64)
        scores -= xp.max(scores, axis=1, keepdims=True)
        of_true_class = xp.take_along_axis(scores, y[None, None, :], axis=1)
        into(scores, "maximum", scores, -_largest_exponent(scores))
        gradient = xp.exp(scores)
        total = xp.sum(gradient, axis=1, keepdims=True)
        gradient *= 1.0 / total
        gradient -= cast(xp.arange(self.n_outputs)[:, None] == y, gradient.dtype)
        return _weighted(xp.log(total) - of_true_class, gradient, weight)

    def curvature(self, scores: Array) -> Array:
        probabilities = softmax(scores, axis=-2)
        return probabilities * (1.0 - probabilities)

    def predict(self, scores: Array) -> Array:
        # Never exactly zero, which the log loss would take for a count of votes.
        return softmax(scores, axis=-1) + 1e-300

    def best_constant(self, means: np.ndarray) -> np.ndarray:
        logs = np.log(means)
        return logs - logs.mean(axis=-1, keepdims=True)


Loss = SquaredLoss | LogisticLoss | SoftmaxLoss


def loss_for(n_classes: int) -> Loss:
    """Squared loss for no classes."""
    if n_classes == 0:
        return SquaredLoss()
    return LogisticLoss() if n_classes == 2 else SoftmaxLoss(n_classes)


def softmax(scores: Array, axis: int) -> Array:
    xp = namespace(scores)
    odds = xp.exp(scores - xp.max(scores, axis=axis, keepdims=True))
    return odds / xp.sum(odds, axis=axis, keepdims=True)


def multinomial_hessian(terms: Array, roots: Array, probabilities: Array) -> Array:
    """Σ weight · (diag(p) − p pᵀ) ⊗ x xᵀ, for the columns x of `terms` (n_terms, m).

    `roots` are √(p(1 − p)) and `probabilities` are p, both (n_outputs, m) and times √weight.
    """
    xp, size = namespace(terms), terms.shape[0]
    scaled = xp.reshape(terms * probabilities[:, None, :], (roots.shape[0] * size, -1))
    hessian = -(scaled @ scaled.T)
    for output in range(roots.shape[0]):
        block, scaled = slice(output * size, (output + 1) * size), terms * roots[output, :]
        hessian[block, block] = scaled @ scaled.T
    return hessian


def likeliest_classes(scores: np.ndarray) -> np.ndarray:
    """Their positions, from scores (m, n_outputs)."""
    return (scores[:, 0] >= 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
