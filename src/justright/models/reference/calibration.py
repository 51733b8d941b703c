"""Corrects least-squares predictions by how they fared on rows that they had not seen."""

from dataclasses import dataclass

import numpy as np

from justright.models.losses import SoftmaxLoss, softmax
from justright.models.reference.inputs import class_shares, is_numeric
from justright.models.reference.newton import minimize

_MAX_ROWS = 4000
MAX_SLOPE = 1.3
_TOLERANCE = 0.01  # of the Newton decrement, in units of deviance


@dataclass(frozen=True)
class Slope:
    slope: float

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.slope * raw


@dataclass(frozen=True)
class Softmax:
    """Logits that are the same function of the raw score, for every class, plus its log share."""

    shares: np.ndarray  # (n_classes, 1)
    coef: np.ndarray

    def features(self, raw: np.ndarray) -> np.ndarray:
        softened = np.maximum(raw, 0) + 0.1 * self.shares
        priors = np.broadcast_to(np.log(self.shares), raw.shape)
        return np.stack([raw - self.shares, np.log(softened / self.shares), priors])

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return softmax(np.tensordot(self.coef, self.features(raw), 1), axis=0)


Calibration = Slope | Softmax


def calibrate(held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Calibration:
    """Learn the correction from predictions for rows that were left out."""
    if is_numeric(targets):
        return _fit_slope(held_out[0], targets[0], weights)
    shares = class_shares(targets, weights)[:, None]
    rows = np.random.default_rng(0).permutation(len(weights))[:_MAX_ROWS]
    return _fit_softmax(held_out[:, rows], targets[:, rows], weights[rows], shares)


def _fit_slope(held_out: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Slope:
    """The least-squares slope, shrunk to zero unless it is clear of its standard error."""
    spread = weights @ held_out**2 + 1e-12
    slope = (weights * held_out) @ y / spread
    variance = np.average((y - slope * held_out) ** 2, weights=weights) / spread
    if slope <= 0:
        return Slope(0.0)
    return Slope(float(np.clip(slope - variance / slope, 0, MAX_SLOPE)))


def _fit_softmax(
    held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> Softmax:
    constant = np.array([0.0, 0.0, 1.0])
    penalties = np.array([0.05, 1.0, 10.0])
    features = Softmax(shares, constant).features(held_out)
    loss, y = SoftmaxLoss(len(targets)), targets.argmax(axis=0)

    def cost(coef: np.ndarray) -> float:
        total, _ = loss.with_gradient(np.tensordot(coef, features, 1)[None], y, weights)
        return total[0] + penalties @ (coef - constant) ** 2 / 2

    def derivatives(coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = softmax(np.tensordot(coef, features, 1), axis=0)
        centered = (features - (features * chances).sum(axis=1, keepdims=True)).reshape(3, -1)
        gradient = penalties * (coef - constant) - centered @ (targets * weights).ravel()
        return gradient, (centered * (chances * weights).ravel()) @ centered.T + np.diag(penalties)

    coef, value = minimize(cost, derivatives, constant, _TOLERANCE)
    # As for a slope: no more trust than the evidence earns, and none for a reversed order.
    agrees = (weights * (held_out - shares) * (targets - shares)).sum() > 0
    trust = agrees * max(0.0, 1 - 1 / (cost(constant) - value + 1e-12))
    return Softmax(shares, constant + trust * (coef - constant))
