"""Squared error and log loss, as functions of a model's raw scores.

Throughout this package rows run along the last axis, where NumPy is quickest: `columns` is
(n_columns, n_rows), and `targets` is (1, n_rows) for a standardized number or
(n_classes, n_rows) for one-hot classes. Two classes have one score, more have one each.
"""

import numpy as np
from scipy.special import expit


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
