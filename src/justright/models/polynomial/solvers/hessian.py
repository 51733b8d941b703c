"""Hessians of the loss, factorized to turn gradients into Newton steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from justright.models.arrays import Array, cast, dense, namespace, to_host
from justright.models.losses import LogisticLoss, SoftmaxLoss, multinomial_hessian, softmax
from justright.models.polynomial.solvers.objective import MANY_CLASSES, Totals
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block

# With many classes, a row is left out of the blocks of those that bend its loss less than this
# share of what the strongest does.
NEGLIGIBLE_BEND = 0.02
# From this width on, float32 factors and two triangular solves beat float64 and LAPACK's potrs.
WIDE_FACTOR = 90
Factors = list[np.ndarray]  # Cholesky factors of a Hessian's blocks


def _of_each_class(terms: Array, roots: Array) -> Array:
    """(n_outputs, size, size) from terms (size, m) and roots of the curvature (n_outputs, m)."""
    xp = namespace(terms)
    if roots.shape[0] < MANY_CLASSES:
        scaled = terms * roots[:, None, :]
        return scaled @ scaled.mT
    counts = roots >= NEGLIGIBLE_BEND**0.5 * xp.max(roots, axis=0)
    blocks = []
    for output in range(roots.shape[0]):
        (rows,) = xp.nonzero(counts[output, :])
        scaled = xp.take(terms, rows, axis=1) * xp.take(roots[output, :], rows)
        blocks.append(scaled @ scaled.T)
    return xp.stack(blocks)


def _hessians(
    block: Block,
    loss: LogisticLoss | SoftmaxLoss,
    coef: Array,
    train: Array | None,
    coupled: bool,
    exact: bool,
    row_weight: float,
) -> dict[int, tuple[Array | None, ...]]:
    """The Hessian at each coef[i]: over the cells train[i] under the key 0, or else by cell."""
    xp = namespace(coef)
    n_points, n_outputs, size = coef.shape
    dtype = xp.float64 if exact else xp.float32
    scores = xp.reshape(xp.reshape(coef, (-1, size)) @ block.terms, (n_points, n_outputs, -1))
    root = 1.0 if block.labels.weight is None else xp.sqrt(block.labels.weight / row_weight)
    if train is not None:
        member = block.membership(train)
        root = root * member[:, None, :]
    terms = cast(dense(block.terms), dtype)
    factors = [xp.sqrt(loss.curvature(scores)), *([softmax(scores, axis=1)] if coupled else [])]
    # The floor keeps float32 clear of subnormal numbers, which are very slow.
    factors = [cast(each * root + 1e-12, dtype) for each in factors]

    def hessian(point: int, rows: Any) -> Array:
        parts = [terms, *(each[point, ...] for each in factors)]
        parts = [p[:, rows] if isinstance(rows, slice) else xp.take(p, rows, axis=1) for p in parts]
        return multinomial_hessian(*parts)[None, ...] if coupled else _of_each_class(*parts)

    if train is None:
        return {
            cell: tuple(hessian(at, rows) for at in range(n_points)) for cell, rows in block.runs
        }
    spans = np.zeros(train.shape[1])
    for cell, rows in block.runs:
        spans[cell] = rows.stop - rows.start

    def over_own_rows(point: int, count: float) -> Array | None:
        # Other fits' rows have no weight here. Leaving them out takes a copy, so few are left in.
        if count > 0.6 * terms.shape[1]:
            return hessian(point, slice(None))
        return hessian(point, xp.nonzero(member[point, :])[0]) if count else None

    return {0: tuple(over_own_rows(*each) for each in enumerate(to_host(train) @ spans))}


@dataclass(frozen=True)
class Curvature:
    """Measures Hessians, each as (n_blocks, size, size): one block, or one for each class.

    They are divided by `row_weight`, so that float32 holds them however the rows are weighted.
    """

    totals: Totals
    basis: Basis
    largest_coupled: int
    row_weight: float

    @property
    def coupled(self) -> bool:
        n_outputs = self.totals.loss.n_outputs
        return n_outputs > 1 and n_outputs * self.basis.size <= self.largest_coupled

    @property
    def is_whole(self) -> bool:
        return self.totals.loss.n_outputs == 1 or self.coupled

    @property
    def cost_in_passes(self) -> float:
        """Roughly what a new Hessian costs, in gradients of one fit."""
        width = self.basis.size * (self.totals.loss.n_outputs if self.coupled else 1)
        return (width + 40) * self.basis.size / (8 * self.basis.size + 500)

    def measure(
        self, coef: np.ndarray, train: np.ndarray, groups: np.ndarray, exact: bool = False
    ) -> list[np.ndarray]:
        """A Hessian for each fit. Those of a group share the work; the group -1 is no group."""
        shared = (groups >= 0) & (np.count_nonzero(groups >= 0) > 1)
        together = self._shared(coef[shared], train[shared], groups[shared]) if shared.any() else []
        alone = [] if shared.all() else self._own(coef[~shared], train[~shared], exact)
        return [(together if is_shared else alone).pop(0) for is_shared in shared]

    def _own(self, coef: np.ndarray, train: np.ndarray, exact: bool) -> list[np.ndarray]:
        """The Hessian of each fit, in float64 if `exact`."""
        arguments = (
            self.totals.loss,
            coef,
            train.astype(float),
            self.coupled,
            exact,
            self.row_weight,
        )
        return list(self.totals.of(_hessians, self.basis, train, *arguments)[0])

    def _shared(self, coef: np.ndarray, train: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
        """Nearly that, for the work of one: cell by cell, at each group's mean coefficients."""
        labels, group = np.unique(groups, return_inverse=True)
        points = np.array([coef[groups == label].mean(axis=0) for label in labels])
        arguments = (self.totals.loss, points, None, self.coupled, False, self.row_weight)
        found = self.totals.of(_hessians, self.basis, train, *arguments)
        return [
            reduce(np.add, (found[cell][point] for cell in sorted(found) if cells[cell]))
            for point, cells in zip(group, train, strict=True)
        ]

    def factorize(self, hessians: list[np.ndarray], penalties: np.ndarray) -> list[Factors]:
        """Each Hessian's factors, with its own penalty (n_terms,) on the diagonal."""
        # A penalty past float32 becomes infinite, which rightly holds its coefficient still.
        with np.errstate(over="ignore"):
            return list(map(_factorize, hessians, penalties / self.row_weight))

    def solve(self, factors: Iterable[Factors], gradients: np.ndarray) -> np.ndarray:
        """Each inverse Hessian times its own flat gradient."""
        return np.array(list(map(_solve, factors, gradients / self.row_weight)), float)


def _factorize(hessian: np.ndarray, penalty: np.ndarray) -> Factors:
    width, is_single = hessian.shape[1], hessian.dtype == np.float32
    penalty = penalty if width == len(penalty) else np.tile(penalty, width // len(penalty))
    stays_single = is_single and width >= WIDE_FACTOR
    potrf, dtype = (lapack.spotrf, np.float32) if stays_single else (lapack.dpotrf, np.float64)
    factors = []
    for part in hessian:
        # The smallest ridge that outweighs rounding makes a singular Hessian solvable.
        ridge = 3e-7 if is_single else 1e-14
        while True:
            shifted = part.astype(dtype)
            diagonal = shifted.ravel()[:: width + 1]
            diagonal *= 1 + ridge
            diagonal += penalty
            factor, failed = potrf(shifted.T, 1, 0, 1)  # lower, not cleaned, in place
            if not failed or ridge > 1:
                break
            ridge, penalty = 10 * ridge, penalty + 1e-20
        factors.append(factor)
    return factors


def _solve_block(factor: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    if len(factor) < WIDE_FACTOR:
        return lapack.dpotrs(factor, gradient, 1)[0]
    trsv = blas.strsv if factor.dtype == np.float32 else blas.dtrsv
    return trsv(factor, trsv(factor, gradient, lower=1), lower=1, trans=1, overwrite_x=1)


def _solve(factors: Factors, gradient: np.ndarray) -> np.ndarray:
    if len(factors) == 1:
        return _solve_block(factors[0], gradient)
    return np.concatenate(list(map(_solve_block, factors, gradient.reshape(len(factors), -1))))
