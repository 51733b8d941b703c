"""Logistic regression with few rows for its terms, solved for a mixture of the rows.

For a mixture a and the kernel K, the scores are K a + b. At the optimum, λa + slope = 0 in every
row. A Newton step solves

    (K + λ / bend) δ + β = −(λa + slope) / bend,  with Σ δ = 0,

by conjugate gradients. Rows bend the loss very unequally, which slows a search over the terms.
Here that is all on the diagonal, where the preconditioner undoes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from justright.models.losses import LogisticLoss, SoftmaxLoss, softmax
from justright.models.polynomial.solvers.kernels import DenseKernels, Gathered, SparseKernels
from justright.models.polynomial.solvers.objective import with_unseen_classes
from justright.models.polynomial.solvers.path import Path, SolverOptions

# With fewer terms than this for each row, a sparse table is quicker to solve over its terms.
SPARSE_TERMS_PER_ROW = 2.5
# A dense table that takes more products than this for one λ is better served by Hessians.
MOST_DENSE_PRODUCTS = 400


def mixture_paths(
    table: Gathered,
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
    # Mixtures grow as 1/λ and cancel in the scores, which costs digits.
    row_length = np.sum((moments.spread * moments.inverse_scale) ** 2, axis=1).max()
    row_weight = table.weight.sum() / rows.sum()
    trusted = lambdas[lambdas * options.worst_condition > row_weight * row_length]
    if len(trusted) == 0:
        return
    kernels = (SparseKernels if is_sparse else DenseKernels)(table, threads)
    is_of_class = table.labels.y[:, None] == np.arange(max(loss.n_outputs, 2))
    class_sums, lent = with_unseen_classes(loss, table.weight @ is_of_class, rows)
    most = min(10 * options.max_iter, np.inf if is_sparse else MOST_DENSE_PRODUCTS)
    y, weight = table.labels.y[table.used], table.weight.take(table.used, axis=1)
    newton = _Newton(kernels, loss, y, weight, lent[..., None], options.tolerance, most)
    level = loss.best_constant(class_sums / moments.weight[:, None])[..., None]
    point = _Point.at_level(level, len(y))
    for lam in trusted:
        if (solved := newton.minimize(point, lam)) is None:
            return
        point = solved
        coef = kernels.coefficients(point.mixtures, point.level[..., 0])[:, None]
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
    """The inverse diagonal, held to mixtures that add up to zero over the rows and the classes."""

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
        self._level(residual)
        shift = self.to_shift @ np.vecdot(self.inverse, residual)[..., None]
        residual -= shift
        self._level(residual)
        return self.inverse * residual, shift

    def _level(self, residual: np.ndarray) -> None:
        if self.class_shares is not None:
            residual -= np.einsum("for,for->fr", self.class_shares, residual)[:, None]


@dataclass
class _Point:
    """Where the fits stand, or a step from there. The scores are `mixed + level`."""

    mixtures: np.ndarray  # (n_fits, n_outputs, n_rows)
    mixed: np.ndarray  # the kernel times the mixtures
    level: np.ndarray  # (n_fits, n_outputs, 1)

    @classmethod
    def at_level(cls, level: np.ndarray, n_rows: int) -> "_Point":
        shape = (*level.shape[:2], n_rows)
        return cls(np.zeros(shape), np.zeros(shape), level)

    @property
    def scores(self) -> np.ndarray:
        return self.mixed + self.level

    def plus(self, length: np.ndarray, step: "_Point") -> "_Point":
        pairs = zip(vars(self).values(), vars(step).values(), strict=True)
        return _Point(*(here + length * onward for here, onward in pairs))


@dataclass
class _Newton:
    """Solves several fits together. Their costs, falls and lengths are (n_fits, 1, 1)."""

    kernels: DenseKernels | SparseKernels
    loss: LogisticLoss | SoftmaxLoss
    y: np.ndarray
    weight: np.ndarray  # (n_fits, n_rows); zero for the rows that a fit does not have
    lent: np.ndarray  # (n_fits, n_outputs, 1), to unseen classes
    tolerance: float
    most_products: float  # with the kernels, for one λ
    products: int = 0

    def cost(self, point: _Point, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's cost, and the slope of its loss in each score."""
        loss, slope = self.loss.with_gradient(point.scores, self.y, self.weight)
        cost = loss[:, None, None] + lam / 2 * _dot(point.mixtures, point.mixed)
        if self.lent.any():
            cost -= _dot(self.lent, point.level)
            slope -= self.lent * (self.weight / self.weight.sum(axis=1, keepdims=True))[:, None]
        return cost, slope

    def minimize(self, point: _Point, lam: float) -> _Point | None:
        """The optimum, unless it takes too many products."""
        self.products = 0
        cost, slope = self.cost(point, lam)
        while True:
            # What is lent can cancel the rest of the cost.
            size = np.abs(cost) + np.abs(self.lent).sum(axis=1, keepdims=True)
            if (planned := self._plan_step(point, lam, size, slope)) is None:
                return None
            step, fall = planned
            # A step leaves at most about the 3/2 power of the share that it promised.
            is_last = (np.abs(fall) <= self.tolerance ** (2 / 3) * size).all()
            point, cost, slope = self._advance(point, lam, cost, step, fall)
            if is_last:
                return point

    def _plan_step(
        self, point: _Point, lam: float, size: np.ndarray, slope: np.ndarray
    ) -> tuple[_Point, np.ndarray] | None:
        """A step that is exact enough for the distance still to go, and the fall it promises.

        `size` is that of the cost.
        """
        bend = self.loss.curvature(point.scores)
        if isinstance(self.loss, SoftmaxLoss):
            bend = softmax(point.scores, axis=1)
        bend = np.maximum(bend, 1e-12) * self.weight[:, None]
        softness, gradient = _ratio(lam, bend), lam * point.mixtures + slope
        preconditioner = _Preconditioner(bend / (bend * self.kernels.diagonal + lam))
        residual = gradient * softness / -lam
        direction, shift = preconditioner.apply(residual)
        step = _Point.at_level(shift, bend.shape[2])
        square = _dot(residual, direction)
        while self.products < self.most_products:
            self.products += 1
            mixed = self.kernels.times(direction)
            bent = mixed + softness * direction
            length = _ratio(square, _dot(direction, bent))
            step.mixtures += length * direction
            step.mixed += length * mixed
            residual -= length * bent
            onward, shift = preconditioner.apply(residual)
            step.level += shift
            fall = -_dot(gradient, step.scores)
            share = np.maximum(fall / size, 0)
            allowed = np.maximum(np.minimum(0.1 * share, share**1.5), self.tolerance)
            # This is the duality gap of the quadratic model: it bounds what the step still misses.
            if (_dot(bend * residual, residual) <= allowed * size).all():
                return step, fall
            earlier, square = square, _dot(residual, onward)
            direction = onward + _ratio(square, earlier) * direction
        return None

    def _advance(
        self, point: _Point, lam: float, cost: np.ndarray, step: _Point, fall: np.ndarray
    ) -> tuple[_Point, np.ndarray, np.ndarray]:
        """Take as much of the step as lowers each cost enough. Returns the cost and slope too."""
        length = np.ones_like(cost)
        rounding = 1e-13 * (np.abs(cost) + self.weight.sum(axis=1)[:, None, None])
        while True:
            moved = point.plus(length, step)
            reached, slope = self.cost(moved, lam)
            too_far = ~(reached <= cost - 1e-4 * length * fall + rounding) & (length > 1e-12)
            if not too_far.any():
                return moved, reached, slope
            length[too_far] /= 2
