"""Logistic regression with few rows for its terms, solved for its dual coefficients.

For dual coefficients a and the kernel K, the scores are Ka + b. With g and h the first and second
derivative of a row's loss, λa + g = 0 in every row at the optimum. A Newton step solves

    (K + λ / h) δ + β = −(λa + g) / h,  with Σ δ = 0,

by conjugate gradients. The rows' h are very unequal, which slows a search over the terms. Here
that is all on the diagonal, where the preconditioner undoes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from justright.models.losses import LogisticLoss, SoftmaxLoss, softmax
from justright.models.polynomial.solvers.batched_newton import ARMIJO
from justright.models.polynomial.solvers.kernels import DenseKernels, GatheredRows, SparseKernels
from justright.models.polynomial.solvers.objective import with_unseen_classes
from justright.models.polynomial.solvers.path import Path, SolverOptions

# With fewer terms than this for each row, a sparse table is quicker to solve over its terms.
SPARSE_TERMS_PER_ROW = 2.5
# A dense table that takes more products than this for one λ is better served by Hessians.
MOST_DENSE_PRODUCTS = 400


def dual_newton_paths(
    table: GatheredRows,
    loss: LogisticLoss | SoftmaxLoss,
    lambdas: np.ndarray,
    options: SolverOptions,
    threads: int,
) -> Iterator[Path]:
    """A path for each λ, for as long as this method suits the fits. That may be for none."""
    moments, is_sparse = table.moments, sparse.issparse(table.terms)
    rows = table.member.sum(axis=1)
    is_too_narrow = is_sparse and (moments.varies.sum(axis=1) < SPARSE_TERMS_PER_ROW * rows).any()
    if is_too_narrow or moments.is_uneven:
        return
    # Dual coefficients grow as 1/λ and cancel in the scores, which costs digits.
    row_length = np.sum((moments.spread * moments.inverse_scale) ** 2, axis=1).max()
    row_weight = table.weight.sum() / rows.sum()
    trusted = lambdas[lambdas * options.worst_condition > row_weight * row_length]
    if len(trusted) == 0:
        return
    kernels = (SparseKernels if is_sparse else DenseKernels)(table, threads)
    is_of_class = table.labels.y[:, None] == np.arange(max(loss.n_outputs, 2))
    class_sums, pseudocounts = with_unseen_classes(loss, table.weight @ is_of_class, rows)
    most = min(10 * options.max_iter, np.inf if is_sparse else MOST_DENSE_PRODUCTS)
    y, weight = table.labels.y[table.used], table.weight.take(table.used, axis=1)
    newton = _Newton(kernels, loss, y, weight, pseudocounts[..., None], options.tolerance, most)
    intercept = loss.best_constant(class_sums / moments.weight[:, None])[..., None]
    point = _Iterate.constant(intercept, len(y))
    for lam in trusted:
        if (solved := newton.minimize(point, lam)) is None:
            return
        point = solved
        coef = kernels.coefficients(point.dual, point.intercept[..., 0])[:, None]
        train_loss = np.maximum(newton.cost(point, 0)[0][..., 0], 0) / moments.weight[:, None]
        converged = np.ones(train_loss.shape, dtype=bool)
        yield Path(np.array([lam]), coef, train_loss, converged, moments, newton.products)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of arrays (n_fits, n_outputs, n_rows), as (n_fits, 1, 1)."""
    return np.vecdot(left, right).sum(axis=1)[:, None, None]


def _ratio(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by: a row of another fit, or a fit that is solved."""
    return above / np.where(below > 0, below, np.inf)


class _Preconditioner:
    """The inverse diagonal, held to steps that add up to zero over the rows and the classes."""

    def __init__(self, inverse: np.ndarray) -> None:
        self.inverse, sums = inverse, inverse.sum(axis=2, keepdims=True)
        self.class_shares, self.to_shift = None, 1 / sums
        if inverse.shape[1] > 1:
            self.class_shares = _ratio(inverse, inverse.sum(axis=1, keepdims=True))
            coupling = sums * np.eye(inverse.shape[1]) - inverse @ self.class_shares.mT
            # A shift common to all classes changes nothing, so any weight on it will do.
            self.to_shift = np.linalg.inv(coupling + sums.mean(axis=1, keepdims=True))

    def apply(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The direction, and the shift of the intercepts. That is taken out of `residual`."""
        self._centre(residual)
        shift = self.to_shift @ np.vecdot(self.inverse, residual)[..., None]
        residual -= shift
        self._centre(residual)
        return self.inverse * residual, shift

    def _centre(self, residual: np.ndarray) -> None:
        if self.class_shares is not None:
            residual -= np.einsum("for,for->fr", self.class_shares, residual)[:, None]


@dataclass
class _Iterate:
    """Where the fits stand, or a step from there. The scores are `kernel_dual + intercept`."""

    dual: np.ndarray  # (n_fits, n_outputs, n_rows)
    kernel_dual: np.ndarray  # the kernel times those
    intercept: np.ndarray  # (n_fits, n_outputs, 1)

    @classmethod
    def constant(cls, intercept: np.ndarray, n_rows: int) -> "_Iterate":
        shape = (*intercept.shape[:2], n_rows)
        return cls(np.zeros(shape), np.zeros(shape), intercept)

    @property
    def scores(self) -> np.ndarray:
        return self.kernel_dual + self.intercept

    def plus(self, length: np.ndarray, step: "_Iterate") -> "_Iterate":
        pairs = zip(vars(self).values(), vars(step).values(), strict=True)
        return _Iterate(*(here + length * change for here, change in pairs))


@dataclass
class _Newton:
    """Solves several fits together. Their costs, decrements and lengths are (n_fits, 1, 1)."""

    kernels: DenseKernels | SparseKernels
    loss: LogisticLoss | SoftmaxLoss
    y: np.ndarray
    weight: np.ndarray  # (n_fits, n_rows); zero for the rows that a fit does not have
    pseudocounts: np.ndarray  # (n_fits, n_outputs, 1), of unseen classes
    tolerance: float
    max_products: float  # with the kernels, for one λ
    products: int = 0

    def cost(self, point: _Iterate, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's cost, and the gradient of its loss in the scores."""
        loss, by_row = self.loss.with_gradient(point.scores, self.y, self.weight)
        cost = loss[:, None, None] + lam / 2 * _dot(point.dual, point.kernel_dual)
        if self.pseudocounts.any():
            cost -= _dot(self.pseudocounts, point.intercept)
            shares = self.weight / self.weight.sum(axis=1, keepdims=True)
            by_row -= self.pseudocounts * shares[:, None]
        return cost, by_row

    def minimize(self, point: _Iterate, lam: float) -> _Iterate | None:
        """The optimum, unless it takes too many products."""
        self.products = 0
        cost, by_row = self.cost(point, lam)
        while True:
            # Pseudocounts can cancel the rest of the cost.
            size = np.abs(cost) + np.abs(self.pseudocounts).sum(axis=1, keepdims=True)
            if (planned := self._plan_step(point, lam, size, by_row)) is None:
                return None
            step, decrement = planned
            # A step leaves at most about the 3/2 power of the share that it promised.
            is_last = (np.abs(decrement) <= self.tolerance ** (2 / 3) * size).all()
            point, cost, by_row = self._line_search(point, lam, cost, step, decrement)
            if is_last:
                return point

    def _plan_step(
        self, point: _Iterate, lam: float, size: np.ndarray, by_row: np.ndarray
    ) -> tuple[_Iterate, np.ndarray] | None:
        """A step that is exact enough for the distance still to go, and its Newton decrement.

        `size` is that of the cost.
        """
        if isinstance(self.loss, SoftmaxLoss):
            # Of the Hessian diag(p) − p pᵀ, the preconditioner supplies the second part.
            curvature = softmax(point.scores, axis=1)
        else:
            curvature = self.loss.curvature(point.scores)
        curvature = np.maximum(curvature, 1e-12) * self.weight[:, None]
        ridge, gradient = _ratio(lam, curvature), lam * point.dual + by_row
        preconditioner = _Preconditioner(curvature / (curvature * self.kernels.diagonal + lam))
        residual = gradient * ridge / -lam
        direction, shift = preconditioner.apply(residual)
        step = _Iterate.constant(shift, curvature.shape[2])
        square = _dot(residual, direction)
        while self.products < self.max_products:
            self.products += 1
            scores = self.kernels.times(direction)
            product = scores + ridge * direction
            length = _ratio(square, _dot(direction, product))
            step.dual += length * direction
            step.kernel_dual += length * scores
            residual -= length * product
            preconditioned, shift = preconditioner.apply(residual)
            step.intercept += shift
            decrement = -_dot(gradient, step.scores)
            share = np.maximum(decrement / size, 0)
            allowed = np.maximum(np.minimum(0.1 * share, share**1.5), self.tolerance)
            # This is the duality gap of the quadratic model: it bounds what the step still misses.
            if (_dot(curvature * residual, residual) <= allowed * size).all():
                return step, decrement
            earlier, square = square, _dot(residual, preconditioned)
            direction = preconditioned + _ratio(square, earlier) * direction
        return None

    def _line_search(
        self, point: _Iterate, lam: float, cost: np.ndarray, step: _Iterate, decrement: np.ndarray
    ) -> tuple[_Iterate, np.ndarray, np.ndarray]:
        """Backtrack until each cost falls enough. Returns the cost and the gradient too."""
        length = np.ones_like(cost)
        rounding = 1e-13 * (np.abs(cost) + self.weight.sum(axis=1)[:, None, None])
        while True:
            moved = point.plus(length, step)
            reached, by_row = self.cost(moved, lam)
            too_far = ~(reached <= cost - ARMIJO * length * decrement + rounding) & (length > 1e-12)
            if not too_far.any():
                return moved, reached, by_row
            length[too_far] /= 2
