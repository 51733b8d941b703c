"""Newton's method for the small, dense fits inside the reference models."""

from collections.abc import Callable

import numpy as np

from justright.models.losses import Loss, SquaredLoss, multinomial_hessian, softmax

_MAX_STEPS, _MAX_HALVINGS = 25, 12
# In units of deviance: far less than a term must gain to be selected.
_LINEAR_TOLERANCE = 0.5


def minimize(
    cost: Callable[[np.ndarray], float],
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """The minimizer and the minimum. `derivatives` gives the flat gradient g and the Hessian H.

    The last step is the first whose Newton decrement, gᵀH⁻¹g, is below `tolerance`.
    """
    point, value = start, cost(start)
    for _ in range(_MAX_STEPS):
        gradient, hessian = derivatives(point)
        step = np.linalg.solve(hessian, gradient)
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            trial = point - length * step.reshape(point.shape)
            if (trial_value := cost(trial)) <= value:
                point, value = trial, trial_value
                break
        if gradient @ step < tolerance:
            break
    return point, value


def fit_linear(
    loss: Loss,
    design: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    start: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Minimize Σ weight × loss + Σ penalty × coefficient² / 2, as `minimize` does.

    `design` is (n_terms, n_rows), `penalties` (n_terms,) and `start` (n_outputs, n_terms).
    """

    def cost(coef: np.ndarray) -> float:
        total, _ = loss.with_gradient((coef @ design)[None], y, weights)
        return total[0] + (penalties * coef**2).sum() / 2

    def derivatives(coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = coef @ design
        roots = np.sqrt(loss.curvature(scores) * weights)
        if loss.n_outputs == 1:
            scaled = design * roots
            hessian = scaled @ scaled.T
        else:
            hessian = multinomial_hessian(design, roots, softmax(scores, 0) * np.sqrt(weights))
        _, by_row = loss.with_gradient(scores[None], y, weights)
        gradient = by_row[0] @ design.T + penalties * coef
        return gradient.ravel(), hessian + np.diag(np.tile(penalties, len(coef)))

    # One step solves a least-squares problem.
    tolerance = np.inf if isinstance(loss, SquaredLoss) else _LINEAR_TOLERANCE
    return minimize(cost, derivatives, start, tolerance)
