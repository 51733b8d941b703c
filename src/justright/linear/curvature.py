"""Hessians of the loss, factorized to turn gradients into Newton steps."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import lapack

from justright.linear.arrays import Array, dense, namespace, to_host
from justright.linear.basis import Basis
from justright.linear.blocks import Block
from justright.linear.losses import LogisticLoss, SoftmaxLoss
from justright.linear.objective import Totals

# With more coefficients than this, the classes are treated as if they did not interact.
LARGEST_COUPLED = 450


def _hessians(
    block: Block,
    loss: LogisticLoss | SoftmaxLoss,
    coef: Array,
    train: Array | None,
    coupled: bool,
    exact: bool,
) -> dict[int, tuple[Array | None, ...]]:
    """The Hessian at each coef[i]: over the cells train[i] under the key 0, or else by cell."""
    xp = namespace(coef)
    n_points, n_outputs, size = coef.shape
    dtype = xp.float64 if exact else xp.float32
    scores = xp.reshape(xp.reshape(coef, (-1, size)) @ block.terms, (n_points, n_outputs, -1))
    shares = loss.shares(scores)
    root = 1.0 if block.labels.weight is None else xp.sqrt(block.labels.weight)
    if train is not None:
        member = block.membership(train)
        root = root * member[:, None, :]

    def narrowed(values: Array) -> Array:
        # The floor keeps float32 clear of subnormal numbers, which are very slow.
        return xp.astype(values * root + 1e-12, dtype)[:, :, None, :]

    terms = xp.astype(dense(block.terms), dtype, copy=False)
    roots = narrowed(xp.sqrt(shares * (1.0 - shares)))
    shares = narrowed(shares) if coupled else shares

    def hessian(point: int, rows: Any) -> Array:
        some = terms[:, rows] if isinstance(rows, slice) else xp.take(terms, rows, axis=1)

        def times(factors: Array) -> Array:
            own = factors[point, ...]
            return some * (
                own[..., rows] if isinstance(rows, slice) else xp.take(own, rows, axis=2)
            )

        scaled = times(roots)
        own = scaled @ scaled.mT
        if not coupled:
            return own
        scaled = xp.reshape(times(shares), (1, n_outputs * size, -1))
        whole = -(scaled @ scaled.mT)
        for output in range(n_outputs):
            span = slice(output * size, (output + 1) * size)
            whole[0, span, span] = own[output, ...]
        return whole

    if train is None:
        return {
            cell: tuple(hessian(at, rows) for at in range(n_points)) for cell, rows in block.runs
        }
    spans = np.zeros(train.shape[1])
    for cell, rows in block.runs:
        spans[cell] = rows.stop - rows.start

    def over_own_rows(point: int, count: float) -> Array | None:
        if count > 0.6 * terms.shape[1]:
            return hessian(point, slice(None))
        return hessian(point, xp.nonzero(member[point, :])[0]) if count else None

    return {0: tuple(over_own_rows(*each) for each in enumerate(to_host(train) @ spans))}


@dataclass(frozen=True)
class Curvature:
    """Measures Hessians, each as (n_blocks, size, size): one block, or one for each class."""

    totals: Totals
    basis: Basis

    @property
    def coupled(self) -> bool:
        n_outputs = self.totals.loss.n_outputs
        return n_outputs > 1 and n_outputs * self.basis.size <= LARGEST_COUPLED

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
        arguments = (self.totals.loss, coef, train.astype(float), self.coupled, exact)
        return list(self.totals.of(_hessians, self.basis, *arguments)[0])

    def _shared(self, coef: np.ndarray, train: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
        """Nearly that, for the work of one: cell by cell, at each group's mean coefficients."""
        labels, group = np.unique(groups, return_inverse=True)
        points = np.array([coef[groups == label].mean(axis=0) for label in labels])
        arguments = (self.totals.loss, points, None, self.coupled, False)
        found = self.totals.of(_hessians, self.basis, *arguments)
        return [
            reduce(np.add, (found[cell][point] for cell in sorted(found) if cells[cell]))
            for point, cells in zip(group, train, strict=True)
        ]


def factorize(hessian: np.ndarray, penalty: np.ndarray) -> list[np.ndarray]:
    """Cholesky factors of the Hessian's blocks with `penalty` (n_terms,) on the diagonal."""
    width = hessian.shape[1]
    penalty = penalty if width == len(penalty) else np.tile(penalty, width // len(penalty))
    factors = []
    for part in hessian:
        # The smallest ridge that outweighs rounding makes a singular Hessian solvable.
        ridge = 3e-7 if part.itemsize == 4 else 1e-14
        while True:
            shifted = part.astype(np.float64)
            diagonal = shifted.ravel()[:: width + 1]
            diagonal *= 1 + ridge
            diagonal += penalty
            factor, failed = lapack.dpotrf(shifted.T, 1, 0, 1)  # lower, not cleaned, in place
            if not failed or ridge > 1:
                break
            ridge, penalty = 30 * ridge, penalty + 1e-20
        factors.append(factor)
    return factors


def solve(factors: list[np.ndarray], gradient: np.ndarray) -> np.ndarray:
    """The inverse Hessian times a flat gradient."""
    if len(factors) == 1:
        return lapack.dpotrs(factors[0], gradient, 1)[0]
    parts = gradient.reshape(len(factors), -1)
    return np.concatenate([lapack.dpotrs(f, g, 1)[0] for f, g in zip(factors, parts, strict=True)])
