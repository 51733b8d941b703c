"""Hessians of log loss, factorized to turn gradients into Newton steps.

They are kept in float32 unless a fit is slow: they steer the steps, and do not move the optimum.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np
from scipy.linalg import lapack

from justright.models.arrays import Array, cast, dense, namespace, to_host
from justright.models.losses import Loss, multinomial_hessian, softmax
from justright.models.polynomial.solvers.objective import Objective
from justright.models.polynomial.terms.blocks import Block

Factors = list[np.ndarray]  # Cholesky factors of a Hessian's blocks


@dataclass(frozen=True)
class _BlockHessians:
    """Block functions for the Hessians at coef (n_points, n_outputs, n_terms)."""

    loss: Loss
    is_multinomial: bool
    row_weight: float
    in_float64: bool = False

    def by_cell(self, block: Block, coef: Array) -> dict[int, tuple[Array, ...]]:
        """Over each cell, at each point."""
        terms, factors = self._factors(block, coef, block.weights)
        return {
            cell: tuple(self._product(terms, factors, at, rows) for at in range(coef.shape[0]))
            for cell, rows in block.runs
        }

    def by_fit(self, block: Block, coef: Array, train: Array) -> tuple[Array | None, ...]:
        """Over the cells train[i], at coef[i]."""
        terms, factors = self._factors(block, coef, block.fit_weights(train)[:, None, :])
        n_cells = to_host(train)[:, [cell for cell, _ in block.runs]].sum(axis=1)
        return tuple(
            self._product(terms, factors, fit, slice(None)) if n_cells[fit] else None
            for fit in range(coef.shape[0])
        )

    def _factors(self, block: Block, coef: Array, weight: Array) -> tuple[Array, list[Array]]:
        """The terms, and what multiplies each row of them on either side of the product."""
        xp, (n_points, n_outputs, size) = namespace(coef), coef.shape
        scores = xp.reshape(xp.reshape(coef, (-1, size)) @ block.terms, (n_points, n_outputs, -1))
        factors = [xp.sqrt(self.loss.curvature(scores))]
        if self.is_multinomial:
            factors.append(softmax(scores, axis=1))
        root = xp.sqrt(weight / self.row_weight)
        dtype = xp.float64 if self.in_float64 else xp.float32
        # The floor keeps float32 clear of subnormal numbers, which are very slow.
        factors = [cast(each * root + 1e-12, dtype) for each in factors]
        return cast(dense(block.terms), dtype), factors

    def _product(self, terms: Array, factors: list[Array], point: int, rows: slice) -> Array:
        roots, *probabilities = (each[point, :, rows] for each in factors)
        if self.is_multinomial:
            return multinomial_hessian(terms[:, rows], roots, *probabilities)[None, ...]
        scaled = terms[:, rows] * roots[:, None, :]
        return scaled @ scaled.mT


class Hessians:
    """Each is (n_blocks, size, size): one block, or one for each class where they are many.

    They are divided by the mean weight of a row, so that float32 holds them in any unit of weight.
    """

    def __init__(self, objective: Objective, widest_multinomial: int) -> None:
        self.objective = objective
        size, n_outputs = objective.basis.size, objective.loss.n_outputs
        self.is_multinomial = n_outputs > 1 and n_outputs * size <= widest_multinomial
        self.is_block_diagonal = n_outputs > 1 and not self.is_multinomial
        # Roughly what a new Hessian costs, in gradients of one fit. Fitted to timings.
        width = size * (n_outputs if self.is_multinomial else 1)
        self.cost = (width + 40) * size / (8 * size + 500)

    def measure(
        self, fits: np.ndarray, coef: np.ndarray, groups: np.ndarray, in_float64: bool = False
    ) -> list[np.ndarray]:
        """That of fits[i] at coef[i]. Those of a group share the work; -1 is no group."""
        shared = (groups >= 0) & (np.count_nonzero(groups >= 0) > 1)
        together = self._shared(fits[shared], coef[shared], groups[shared]) if shared.any() else []
        alone = [] if shared.all() else self._own(fits[~shared], coef[~shared], in_float64)
        return [(together if is_shared else alone).pop(0) for is_shared in shared]

    def _own(self, fits: np.ndarray, coef: np.ndarray, in_float64: bool) -> list[np.ndarray]:
        objective, train = self.objective, self.objective.train[fits].astype(float)
        of = _BlockHessians(objective.loss, self.is_multinomial, objective.row_weight, in_float64)
        return list(objective.total(of.by_fit, fits, coef, train))

    def _shared(self, fits: np.ndarray, coef: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
        """Nearly that, for the work of one: cell by cell, at each group's mean coefficients."""
        objective = self.objective
        labels, group = np.unique(groups, return_inverse=True)
        points = np.array([coef[groups == label].mean(axis=0) for label in labels])
        of = _BlockHessians(objective.loss, self.is_multinomial, objective.row_weight)
        found = objective.total(of.by_cell, fits, points)
        return [
            reduce(np.add, (found[cell][point] for cell in sorted(found) if cells[cell]))
            for point, cells in zip(group, objective.train[fits], strict=True)
        ]

    def factorize(self, hessian: np.ndarray, penalty: np.ndarray) -> Factors:
        """With `penalty` (n_terms,) added to the diagonal."""
        if self.is_multinomial:
            penalty = np.tile(penalty, self.objective.loss.n_outputs)
        return [_cholesky(block, penalty / self.objective.row_weight) for block in hessian]

    def solve(self, factors: list[Factors], gradients: np.ndarray) -> np.ndarray:
        """Each inverse Hessian times its own gradient."""
        blocks = list(chain.from_iterable(factors))
        parts = gradients.reshape(len(blocks), -1) / self.objective.row_weight
        pairs = zip(blocks, parts, strict=True)
        steps = [lapack.dpotrs(block, part, 1)[0] for block, part in pairs]  # 1: lower
        return np.array(steps).reshape(gradients.shape)


def _cholesky(hessian: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    # The smallest ridge that outweighs rounding makes a singular Hessian solvable.
    ridge = 3e-7 if hessian.dtype == np.float32 else 1e-14
    while True:
        shifted = hessian.astype(np.float64)
        diagonal = shifted.ravel()[:: len(shifted) + 1]
        diagonal *= 1 + ridge
        diagonal += penalty
        factor, failed = lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        if not failed or ridge > 1:
            return factor
        ridge, penalty = 10 * ridge, penalty + 1e-20
