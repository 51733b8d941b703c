"""Losses per row.

Predictions are (m, k) numbers or (m, k, n_classes) probabilities: k candidates for m rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from justright.errors import InputError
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


def _squared(y: Array, predictions: Array) -> Array:
    errors = predictions - y[:, None]
    errors *= errors
    return errors


def _half_squared(y: Array, predictions: Array) -> Array:
    return 0.5 * _squared(y, predictions)


def _absolute(y: Array, predictions: Array) -> Array:
    return abs(predictions - y[:, None])


def _of_true_class(y: Array, predictions: Array) -> Array:
    xp = namespace(predictions)
    if predictions.shape[2] == 2:
        return xp.where(y[:, None] == 1, predictions[:, :, 1], predictions[:, :, 0])
    return xp.take_along_axis(predictions, xp.astype(y, xp.int64)[:, None, None], axis=2)[:, :, 0]


def _log_loss(y: Array, predictions: Array) -> Array:
    xp = namespace(predictions)
    return -xp.log(clipped(_of_true_class(y, predictions)))


def _brier(y: Array, predictions: Array) -> Array:
    xp, right = namespace(predictions), _of_true_class(y, predictions)
    if predictions.shape[2] == 2:
        return (1.0 - right) ** 2
    return xp.vecdot(predictions, predictions) - 2.0 * right + 1.0


def _wrong(y: Array, predictions: Array) -> Array:
    xp = namespace(predictions)
    guesses = xp.argmax(predictions, axis=2)
    return xp.astype(guesses != xp.astype(y, guesses.dtype)[:, None], xp.float64)


def _custom(function: Callable[..., Any], y: Array, predictions: Array) -> Array:
    xp, y, predictions = namespace(predictions), to_host(y), to_host(predictions)
    if predictions.shape[2:] == (2,):
        predictions = predictions[..., 1]
    losses = [np.asarray(function(y, each), dtype=float) for each in predictions.swapaxes(0, 1)]
    if losses[0].shape != y.shape:
        raise InputError(
            f"A metric function must give one loss for each of the {len(y):,} rows that it is "
            f"given, but its result has shape {losses[0].shape}."
        )
    if np.isnan(losses).any() and np.isfinite(predictions).all():
        raise InputError("A metric function must give a number for each row, but it gave NaN.")
    return xp.asarray(np.stack(losses, axis=1))


@dataclass(frozen=True)
class Metric:
    name: str
    losses: Callable[[Array, Array], Array]
    task: str | None
    # If it is a multiple of what the solvers minimize, that multiple: they then report it free.
    solver_scale: float | None = None
    needs_probabilities: bool = False

    def per_row(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The losses (m,) of a single candidate."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.losses(y, predictions[:, None])[:, 0]


METRICS = {
    metric.name: metric
    for metric in (
        Metric("mse", _squared, "regression", 1.0),
        Metric("half_mse", _half_squared, "regression", 0.5),
        Metric("mae", _absolute, "regression"),
        Metric("log_loss", _log_loss, "classification", 1.0, needs_probabilities=True),
        Metric("brier", _brier, "classification", needs_probabilities=True),
        Metric("error_rate", _wrong, "classification"),
    )
}


def choose_metric(metric: Any, task: str, has_probabilities: bool) -> Metric:
    if callable(metric):
        if type(metric).__module__.startswith("sklearn."):
            raise InputError(
                "The metric must be a name, or a function of y and the predictions that gives a "
                "loss for each row. A scikit-learn scorer is neither."
            )
        name = getattr(metric, "__name__", "<lambda>")
        name = "custom loss" if name == "<lambda>" or name in METRICS else name
        return Metric(name, partial(_custom, metric), None)
    if metric is None:
        if task == "regression":
            return METRICS["mse"]
        return METRICS["log_loss" if has_probabilities else "error_rate"]
    suitable = [name for name, known in METRICS.items() if known.task == task]
    if metric not in suitable:
        raise InputError(f"The metric for {task} is one of {', '.join(suitable)}, not {metric!r}.")
    if METRICS[metric].needs_probabilities and not has_probabilities:
        raise InputError(
            f"{metric} needs a model with predict_proba and no threshold of its own. "
            "Use the metric error_rate."
        )
    return METRICS[metric]
