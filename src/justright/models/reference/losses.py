"""Squared error and log loss, as functions of a model's raw scores.

Throughout this package rows run along the last axis, where NumPy is quickest: `columns` is
(n_columns, n_rows), and `targets` is (1, n_rows) for a standardized number or
(n_classes, n_rows) for one-hot classes. Two classes have one score, more have one each.
"""

import numpy as np
from scipy.special import expit

_NEWTON_STEPS = 25
_HALVINGS = 12


def is_numeric(targets: np.ndarray) -> bool:
    return len(targets) == 1


def class_shares(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class's share of the weight, with a sliver added so that none is zero."""
    counts = targets @ weights + 0.5 / len(targets)
    return counts / counts.sum()


class SquaredLoss:
    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The scores of the best constant."""
        return targets @ weights / weights.sum()

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def per_row(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return 0.5 * (targets - scores)[..., 0, :] ** 2

    def derivatives(self, targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the first derivative in each score, and the second."""
        return targets - scores, np.ones_like(scores)


class LogLoss:
    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        logs = np.log(class_shares(targets, weights))
        return np.diff(logs) if len(logs) == 2 else logs

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[-2] == 1:
            return expit(np.concatenate([-scores, scores], axis=-2))
        odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def per_row(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return -np.log((targets * self.predictions(scores)).sum(axis=-2) + 1e-30)

    def derivatives(self, targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = expit(scores) if scores.shape[-2] == 1 else self.predictions(scores)
        return targets[-scores.shape[-2] :] - chances, chances * (1 - chances)


Loss = SquaredLoss | LogLoss


def loss_for(targets: np.ndarray) -> Loss:
    return SquaredLoss() if is_numeric(targets) else LogLoss()


def fit_linear(
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    start: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Minimize Σ weight × loss + Σ penalty × coefficient² / 2 by Newton's method.

    `design` is (n_terms, n_rows), `penalties` (n_terms,) and `start` (n_scores, n_terms).
    Returns the coefficients and the minimum.
    """
    loss = loss_for(targets)

    def objective(coef: np.ndarray) -> float:
        return loss.per_row(targets, coef @ design) @ weights + (penalties * coef**2).sum() / 2

    coef, value = start, objective(start)
    for _ in range(_NEWTON_STEPS):
        residuals, curvatures = loss.derivatives(targets, coef @ design)
        descent = ((residuals * weights) @ design.T - penalties * coef).ravel()
        if len(coef) == 1:
            hessian = (design * (curvatures * weights)) @ design.T
        else:
            hessian = _multinomial_hessian(design, targets - residuals, weights)
        hessian += np.diag(np.tile(penalties, len(coef)))
        step = np.linalg.solve(hessian, descent)
        for length in 0.5 ** np.arange(_HALVINGS):
            trial = coef + length * step.reshape(coef.shape)
            if (trial_value := objective(trial)) <= value:
                coef, value = trial, trial_value
                break
        if is_numeric(targets) or step @ descent < 0.5:
            break
    return coef, value


def _multinomial_hessian(
    design: np.ndarray, chances: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Σ weight × (diag(p) − p pᵀ) ⊗ x xᵀ."""
    n_terms = len(design)
    rooted = design * np.sqrt(weights)
    stacked = (chances[:, None] * rooted).reshape(-1, design.shape[1])
    hessian = -(stacked @ stacked.T)
    for start in range(0, len(stacked), n_terms):
        block = slice(start, start + n_terms)
        hessian[block, block] += stacked[block] @ rooted.T
    return hessian
