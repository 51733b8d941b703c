"""Hessians of the loss, factorized to turn gradients into Newton steps."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from justright.linear.arrays import Array, dense, namespace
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
    keys: list[dict[int, int]],
    coupled: bool,
    exact: bool,
) -> dict[tuple[int, int], Array]:
    """The Hessian at each coef[i], over each cell in keys[i], added up under keys[i][cell]."""
    xp = namespace(coef)
    n_points, n_outputs, size = coef.shape
    dtype = xp.float64 if exact else xp.float32
    scores = xp.reshape(xp.reshape(coef, (-1, size)) @ block.terms, (n_points, n_outputs, -1))
    shares = loss.shares(scores)
    roots = xp.sqrt(shares * (1.0 - shares))
    if block.labels.weight is not None:
        root = xp.sqrt(block.labels.weight)
        roots, shares = roots * root, shares * root

    def narrowed(values: Array) -> Array:
        # The floor keeps float32 clear of subnormal numbers, which are very slow.
        return xp.astype(values + 1e-12, dtype)[:, :, None, :]

    terms, roots = xp.astype(dense(block.terms), dtype, copy=False), narrowed(roots)
    shares = narrowed(shares) if coupled else shares
    found: dict[tuple[int, int], Array] = {}
    for point, wanted in enumerate(keys):
        for key, rows in _joined(block.runs, wanted):
            scaled = terms[:, rows] * roots[point, :, :, rows]
            hessian = scaled @ scaled.mT
            if coupled:
                own, scaled = hessian, terms[:, rows] * shares[point, :, :, rows]
                scaled = xp.reshape(scaled, (1, n_outputs * size, -1))
                hessian = -(scaled @ scaled.mT)
                for output in range(n_outputs):
                    span = slice(output * size, (output + 1) * size)
                    hessian[0, span, span] = own[output, ...]
            found[point, key] = hessian + found[point, key] if (point, key) in found else hessian
    return found


def _joined(runs: list[tuple[int, slice]], keys: dict[int, int]) -> list[tuple[int, slice]]:
    """The wanted runs under their keys, with neighbours of the same key made one."""
    joined: list[tuple[int, slice]] = []
    for cell, rows in runs:
        if cell not in keys:
            continue
        if joined and joined[-1][0] == keys[cell] and joined[-1][1].stop == rows.start:
            rows = slice(joined.pop()[1].start, rows.stop)
        joined.append((keys[cell], rows))
    return joined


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
    def cost_in_passes(self) -> float:
        """Roughly what a new Hessian costs, in gradients of one fit."""
        width = self.basis.size * (self.totals.loss.n_outputs if self.coupled else 1)
        return (width + 40) * self.basis.size / (8 * self.basis.size + 500)

    def measure(
        self, coef: np.ndarray, train: np.ndarray, groups: np.ndarray, exact: bool
    ) -> list[np.ndarray]:
        """One Hessian for each fit. Fits in a group share the work, at their mean coefficients."""
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        points = np.array([coef[fits].mean(axis=0) for fits in members])
        keys = [
            {
                cell: cell if len(fits) > 1 else 0
                for cell in np.flatnonzero(train[fits].any(axis=0)).tolist()
            }
            for fits in members
        ]
        arguments = (self.totals.loss, points, keys, self.coupled, exact)
        found = self.totals.of(_hessians, self.basis, *arguments)
        hessians = {}
        for point, fits in enumerate(members):
            if len(fits) == 1:
                hessians[fits[0]] = found[point, 0]
                continue
            cells = [cell for cell in keys[point] if (point, cell) in found]
            stacked = np.stack([found[point, cell] for cell in cells])
            member = train[fits][:, cells].astype(stacked.dtype)
            summed = (member @ stacked.reshape(len(cells), -1)).reshape(-1, *stacked.shape[1:])
            hessians.update(zip(fits, summed, strict=True))
        return [hessians[fit] for fit in range(len(coef))]


def factorize(hessian: np.ndarray, penalty: np.ndarray) -> list[np.ndarray]:
    """Cholesky factors of the Hessian's blocks with `penalty` (n_terms,) on the diagonal."""
    width = hessian.shape[1]
    penalty = penalty if width == len(penalty) else np.tile(penalty, width // len(penalty))
    factors = []
    for part in hessian:
        # The smallest ridge that outweighs rounding makes a singular Hessian solvable.
        ridge = 3e-7 if part.dtype == np.float32 else 1e-14
        while True:
            shifted = part.astype(np.float64)
            shifted.flat[:: width + 1] += penalty + ridge * part.diagonal() + 1e-20
            factor, failed = lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)
            if not failed or ridge > 1:
                break
            ridge *= 30
        factors.append(factor)
    return factors


def solve(factors: list[np.ndarray], gradient: np.ndarray) -> np.ndarray:
    """The inverse Hessian times a flat gradient."""
    if len(factors) == 1:
        return lapack.dpotrs(factors[0], gradient)[0]
    parts = gradient.reshape(len(factors), -1)
    return np.concatenate([lapack.dpotrs(f, g)[0] for f, g in zip(factors, parts, strict=True)])
