"""Metrics that are a mean of losses per row, and so can be summed block by block on any device."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.metrics.metric import Metric, weighted_quantile
from justright.models.arrays import Array, namespace, to_host

# Log loss clips probabilities at the first, so a row costs at most 34.5. An exact zero comes from
# counting votes, as trees and neighbours do, and only means "rare": it counts as the second.
SMALLEST_PROBABILITY, NO_VOTES = 1e-15, 1e-3


def clipped(probabilities: Array) -> Array:
    xp = namespace(probabilities)
    if xp.all(probabilities >= SMALLEST_PROBABILITY):
        return probabilities
    least = xp.where(probabilities == 0, xp.asarray(NO_VOTES), xp.asarray(SMALLEST_PROBABILITY))
    return xp.maximum(probabilities, least)


@dataclass(frozen=True)
class RowLoss(Metric):
    # If it is a multiple of what the solvers minimize, that multiple: they then report it free.
    solver_scale: float | None = None

    @abstractmethod
    def batch(self, y: Array, predictions: Array) -> Array:
        """The losses (m, k) of k candidates, from predictions (m, k) or (m, k, n_classes)."""

    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.batch(y, predictions[:, None])[:, 0]


@dataclass(frozen=True)
class SquaredError(RowLoss):
    solver_scale: float = 1.0

    def batch(self, y: Array, predictions: Array) -> Array:
        errors = predictions - y[:, None]
        errors *= errors
        return errors if self.solver_scale == 1 else self.solver_scale * errors

    def scores(self, loss: float, constant_loss: float) -> dict[str, float]:
        r2 = 1 - loss / constant_loss if constant_loss > 0 else np.nan
        return {"rmse": float(np.sqrt(max(loss, 0) / self.solver_scale)), "r2": r2}


class AbsoluteError(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        return abs(predictions - y[:, None])

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        return weighted_quantile(y, 0.5, weight)


def _of_true_class(y: Array, predictions: Array) -> Array:
    xp = namespace(predictions)
    if predictions.shape[2] == 2:
        return xp.where(y[:, None] == 1, predictions[:, :, 1], predictions[:, :, 0])
    return xp.take_along_axis(predictions, xp.astype(y, xp.int64)[:, None, None], axis=2)[:, :, 0]


class LogLoss(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        return -namespace(predictions).log(clipped(_of_true_class(y, predictions)))

    def centre(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The geometric mean, for which the variance does not depend on y."""
        shares = np.sqrt(clipped(first) * clipped(second))
        return shares / shares.sum(axis=1, keepdims=True)


class BrierScore(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        right = _of_true_class(y, predictions)
        if predictions.shape[2] == 2:
            return (1.0 - right) ** 2
        return namespace(predictions).vecdot(predictions, predictions) - 2.0 * right + 1.0


class ErrorRate(RowLoss):
    def batch(self, y: Array, predictions: Array) -> Array:
        xp = namespace(predictions)
        guesses = xp.argmax(predictions, axis=2)
        return xp.astype(guesses != xp.astype(y, guesses.dtype)[:, None], xp.float64)

    def scores(self, loss: float, constant_loss: float) -> dict[str, float]:
        return {"accuracy": 1 - loss}


@dataclass(frozen=True, kw_only=True)
class CustomLoss(RowLoss):
    """The user's function of y and the predictions, which gives a loss for each row."""

    function: Callable[..., Any]

    def batch(self, y: Array, predictions: Array) -> Array:
        xp, y, predictions = namespace(predictions), to_host(y), to_host(predictions)
        if predictions.shape[2:] == (2,):
            predictions = predictions[..., 1]
        losses = [np.asarray(self.function(y, each), float) for each in predictions.swapaxes(0, 1)]
        if losses[0].shape != y.shape:
            raise InputError(
                f"A metric function must give one loss for each of the {len(y):,} rows that it is "
                f"given, but its result has shape {losses[0].shape}."
            )
        if np.isnan(losses).any() and np.isfinite(predictions).all():
            raise InputError("A metric function must give a number for each row, but it gave NaN.")
        return xp.asarray(np.stack(losses, axis=1))
