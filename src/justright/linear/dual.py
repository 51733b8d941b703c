"""More terms than rows: solve in the space that the rows span.

The penalty is the same in every direction of the scaled terms, so the solution has no part
outside that space. A Cholesky factor of the rows' inner products gives coordinates in it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from justright.linear.arrays import Array, to_host
from justright.linear.basis import Basis, Columns
from justright.linear.blocks import Block, Labels
from justright.linear.loop import LocalRunner, Loop
from justright.linear.moments import Moments, measure
from justright.linear.path import Fits, Path, Solver, in_step


def _whole(block: Block) -> list[tuple[Array, Labels]]:
    return [(block.terms, block.labels.map(to_host))]


class DualSolver:
    def __init__(
        self,
        loop: Loop,
        basis: Basis,
        cells: np.ndarray,
        primal: Callable[[Loop, Basis, np.ndarray], Solver],
    ) -> None:
        self.loop, self.basis, self.cells, self.primal = loop, basis, cells, primal

    def paths(self, fits: Fits) -> Iterator[Path]:
        basis = self.basis.at_degree(fits.degree)
        moments = measure(self.loop, basis, fits.train, self.cells)
        blocks = self.loop.total(_whole, basis, self.cells)
        walks = [self._paths(blocks, fits, moments, fit) for fit in range(len(fits.train))]
        for wave in in_step(walks):
            coef, train_loss, converged = (
                np.concatenate([getattr(path, name) for path in wave])
                for name in ("coef", "train_loss", "converged")
            )
            iterations = max(path.iterations for path in wave)
            yield Path(wave[0].lambdas, coef, train_loss, converged, moments, iterations)

    def _paths(
        self, blocks: list[tuple[np.ndarray, Labels]], fits: Fits, moments: Moments, fit: int
    ) -> Iterator[Path]:
        used = [fits.train[fit, labels.cell] for _, labels in blocks]
        parts = [t.compress(rows, axis=1) for (t, _), rows in zip(blocks, used, strict=True)]
        terms = parts[0] if len(parts) == 1 else np.hstack(parts)
        rows = np.concatenate(used)
        y = np.concatenate([labels.y for _, labels in blocks])[rows]
        weight = None
        if self.loop.labels.weight is not None:
            weight = np.concatenate([labels.weight for _, labels in blocks])[rows]
        inverse = moments.varies[fit] / moments.penalty_scale[fit]
        terms -= moments.mean[fit, :, None]
        terms *= inverse[:, None]

        kernel = terms.T @ terms
        cutoff = 1e-13 * max(kernel.diagonal().max(), 1e-300)
        factor, pivots, rank, _ = lapack.dpstrf(kernel, tol=cutoff, lower=True)
        rank, pivots = max(rank, 1), pivots - 1
        coordinates = np.tril(factor)[:, :rank]
        corner = coordinates[:rank] if kernel.any() else np.eye(1)
        cell = np.zeros(len(y), dtype=np.int8)
        labels = Labels(y, cell, weight).at(pivots)
        loop = Loop.over(coordinates, labels, 1, LocalRunner())
        unscaled = Basis(Columns.as_given(rank), shift=np.zeros(rank + 1), spread=np.ones(rank + 1))
        everything = np.ones((1, 1), dtype=bool)
        solver = self.primal(loop, unscaled, everything[0])
        for path in solver.paths(Fits(1, everything, fits.lambdas, fits.effort)):
            flat = path.coef.reshape(-1, rank + 1)
            mixture = np.zeros((len(flat), len(y)))
            mixture[:, pivots[:rank]] = solve_triangular(corner.T, flat[:, 1:].T).T
            coef = (mixture @ terms.T) * inverse
            coef[:, 0] = flat[:, 0] - coef @ moments.mean[fit]
            yield replace(path, coef=coef.reshape(*path.coef.shape[:-1], -1))
