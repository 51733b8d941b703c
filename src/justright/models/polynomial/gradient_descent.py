"""The course's cost J, its gradient, and batch gradient descent."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from justright.errors import InputError
from justright.models.losses import LogisticLoss, SquaredLoss
from justright.models.polynomial.solvers.conjugate_gradient import gram_times
from justright.models.polynomial.solvers.objective import Objective
from justright.models.polynomial.solvers.path import Path

# A safe rate never raises the cost. A bold one may do so a few times and still settle.
RISES_ALLOWED = 25


def _loss_at(X: Any, y: ArrayLike, w: ArrayLike, b: float, lam: float, loss: str) -> Any:
    if loss not in ("squared", "logistic"):
        raise InputError(f'loss must be "squared" or "logistic", not {loss!r}.')
    if not lam >= 0:
        raise InputError(f"lam must be zero or more, not {lam!r}.")
    X = X if sparse.issparse(X) else np.asarray(X, dtype=float)
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    y, w = np.asarray(y, dtype=float).ravel(), np.asarray(w, dtype=float).ravel()
    if X.shape != (len(y), len(w)):
        raise InputError(f"X has shape {X.shape}, but y has {len(y)} rows and w {len(w)} weights.")
    if loss == "logistic" and not ((y == 0) | (y == 1)).all():
        raise InputError("The logistic cost needs y to be 0 or 1.")
    kind = SquaredLoss() if loss == "squared" else LogisticLoss()
    total, residuals = kind.with_gradient((X @ w + b)[None, None], y, None)
    return X, w, total[0], residuals[0, 0]


def cost(
    X: Any, y: ArrayLike, w: ArrayLike, b: float, lam: float = 0, loss: str = "squared"
) -> float:
    """The cost J = mean loss + (λ/2m) Σ w² of the linear model f = Xw + b.

    Parameters
    ----------
    X : array or sparse matrix (m, n), with no column of ones.
    y : array (m,) of numbers, or of 0 and 1 for the logistic loss.
    w, b : the weights (n,) and the intercept, which is not penalized.
    lam : the penalty λ, zero or more.
    loss : "squared" for (f − y)² / 2, or "logistic" for the log loss of sigmoid(f).

    Examples
    --------
    >>> import justright as jr
    >>> jr.cost([[1], [2]], [3, 5], w=[1], b=1)
    1.25
    """
    X, w, total, _ = _loss_at(X, y, w, b, lam, loss)
    return float((total + lam / 2 * (w @ w)) / X.shape[0])


def gradient(
    X: Any, y: ArrayLike, w: ArrayLike, b: float, lam: float = 0, loss: str = "squared"
) -> tuple[np.ndarray, float]:
    """The pair (∂J/∂w, ∂J/∂b), for J = mean loss + (λ/2m) Σ w² and f = Xw + b.

    Parameters
    ----------
    X : array or sparse matrix (m, n), with no column of ones.
    y : array (m,) of numbers, or of 0 and 1 for the logistic loss.
    w, b : the weights (n,) and the intercept, which is not penalized.
    lam : the penalty λ, zero or more.
    loss : "squared" for (f − y)² / 2, or "logistic" for the log loss of sigmoid(f).

    Examples
    --------
    >>> import justright as jr
    >>> jr.gradient([[1], [2]], [3, 5], w=[1], b=1)
    (array([-2.5]), -1.5)
    """
    X, w, _, residuals = _loss_at(X, y, w, b, lam, loss)
    return (residuals @ X + lam * w) / len(residuals), float(residuals.mean())


def descend(
    objective: Objective,
    lam: float,
    centre: np.ndarray,
    learning_rate: float | None,
    max_iter: int,
    tol: float,
) -> tuple[Path, np.ndarray]:
    """Repeat w ← w − α ∂J/∂w from zero, and return the fit and J before and after each step.

    w are the coefficients of (term − centre) / penalty_scale: the ones that the user sees.
    """
    m, fit = objective.moments.weight[0], np.zeros(1, dtype=int)
    inverse = objective.moments.inverse_scale[0]
    inverse[0] = 1.0
    penalized = np.arange(len(inverse)) > 0

    def on_terms(w: np.ndarray) -> np.ndarray:
        coef = w * inverse
        coef[..., 0] -= coef[..., 1:] @ centre[1:]
        return coef

    def in_shown_terms(grad: np.ndarray) -> np.ndarray:
        """The chain rule through `on_terms`."""
        return (grad - grad[..., :1] * centre * penalized) * inverse

    def hessian_times(w: np.ndarray) -> np.ndarray:
        return in_shown_terms(gram_times(objective, fit, on_terms(w.reshape(1, -1)))[0])

    size = len(inverse)
    operator = LinearOperator((size, size), hessian_times, dtype=float)
    largest_eigenvalue = eigsh(operator, 1, v0=np.linspace(1, 2, size), tol=1e-3)[0][0]
    safe_rate = m / (objective.loss.max_curvature * largest_eigenvalue + lam)
    rate = safe_rate if learning_rate is None else learning_rate

    w, costs, rises = np.zeros((objective.loss.n_outputs, size)), list[float](), 0
    while True:
        loss, grad = objective.unpenalized(fit, on_terms(w)[None])
        costs.append((loss[0] + lam / 2 * np.sum(w**2 * penalized)) / m)
        grad = (in_shown_terms(grad[0]) + lam * w * penalized) / m
        # In standardized terms, so that a column's units do not decide when to stop.
        grad_size = np.abs(grad * objective.moments.penalty_scale / objective.moments.spread).max()
        if len(costs) == 1:
            goal = tol * grad_size
        elif costs[-1] > costs[-2] + 1e-12 * costs[0]:
            rises += 1
        finished = grad_size <= goal or len(costs) > max_iter
        if rises > RISES_ALLOWED or not costs[-1] <= costs[0] * (1 + 1e-9 if finished else 1e6):
            raise InputError(
                f"Gradient descent diverges: with learning_rate={rate:g} the cost went from "
                f"{costs[0]:.4g} to {costs[-1]:.4g} in {len(costs) - 1} steps. "
                f"Use {safe_rate:.2g} or less, or leave learning_rate unset."
            )
        if finished:
            break
        w -= rate * grad
    train_loss = loss * (2 if isinstance(objective.loss, SquaredLoss) else 1) / m
    converged = np.array([[grad_size <= goal]])
    path = Path(
        np.array([lam]),
        on_terms(w)[None, None],
        train_loss[None],
        converged,
        objective.moments,
        len(costs) - 1,
    )
    return path, np.array(costs)
