"""The weights with which to average several models."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

_SHRINKAGE = 1.0  # towards equal weights, in units of log likelihood


def blend_weights(
    predictions: Sequence[np.ndarray],
    y: np.ndarray,
    weights: np.ndarray | None,
    n_classes: int | None,
) -> np.ndarray:
    """Weights ≥ 0, in hundredths that add up to 1, that minimize the loss of the average.

    Predictions are out of fold: (n,) numbers, or (n, n_classes) probabilities with `y` as
    positions among them. A slight shrinkage towards equal weights settles what few rows cannot.
    """
    n_rows, n_models = len(y), len(predictions)
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / np.sum(weights)
    shrinkage = _SHRINKAGE * (shares @ shares)
    if n_classes:
        truth = (np.arange(n_rows), np.asarray(y, dtype=int))
        chances = np.array([prediction[truth] for prediction in predictions]) + 1e-12

        def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
            average = blend @ chances
            return -shares @ np.log(average), -chances @ (shares / average)
    else:
        errors = np.array(predictions) - y
        errors /= np.abs(errors).max() or 1
        products = (errors * shares) @ errors.T

        def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
            # Half the log of the squared error is a log likelihood too, and has no units.
            error = blend @ products @ blend + 1e-30
            return np.log(error) / 2, products @ blend / error

    def objective(blend: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(blend)
        return value + shrinkage * blend @ blend, gradient + 2 * shrinkage * blend

    found = minimize(
        objective,
        np.full(n_models, 1 / n_models),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * n_models,
        constraints={"type": "eq", "fun": lambda blend: blend.sum() - 1, "jac": np.ones_like},
        tol=1e-8,
    )
    # Rounding can undo the gain, where one model's errors dwarf another's.
    hundredths = np.diff(np.round(100 * np.cumsum([0, *found.x.clip(0)])))
    options = [hundredths / 100, *np.eye(n_models)]
    return min(options, key=lambda blend: objective(blend)[0])
