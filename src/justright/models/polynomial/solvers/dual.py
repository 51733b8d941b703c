"""A dense table with more terms than rows: solve in the space that the rows span.

The penalty is the same in every direction of the scaled terms, so the solution is a combination
of the rows. Ridge regression finds its dual coefficients from the kernel. Where that fails, the
kernel's Cholesky factor gives the rows coordinates for a narrow problem. Where raw terms differ
so much in size that the kernel would lose the small ones, QR gives them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from justright.models.losses import Loss, SquaredLoss
from justright.models.polynomial.solvers.fit_groups import merge_paths
from justright.models.polynomial.solvers.kernels import GatheredRows, ScaledRows
from justright.models.polynomial.solvers.path import Fits, Path, Solver
from justright.models.polynomial.solvers.ridge import RANK_CUTOFF, solve_shifted
from justright.models.polynomial.terms.basis import Basis, Columns
from justright.models.polynomial.terms.blocks import Labels
from justright.models.polynomial.terms.loop import LocalRunner, Loop
from justright.parallel import thread_map

Primal = Callable[[Loss, Loop, Basis, np.ndarray], Solver]


@dataclass(frozen=True)
class _RowSpace:
    """Coordinates in the space that a fit's rows span.

    Centred rows add up to zero, so their rank is below their count, whatever rounding says.
    """

    rows: ScaledRows  # those that are independent come first
    coordinates: np.ndarray  # (len(rows.own), rank), lower triangular
    axes: np.ndarray | None = None  # (rank, n_terms), orthonormal; QR finds them

    @classmethod
    def by_qr(cls, rows: ScaledRows) -> "_RowSpace":
        """With the largest terms first, pivoted QR keeps the digits of each (Cox and Higham)."""
        scaled = rows.scaled()
        sizes = np.abs(scaled).max(axis=0)
        order = np.argsort(-sizes)[: max(np.count_nonzero(sizes), 1)]
        q, r, pivots = qr(scaled[:, order].T, overwrite_a=True, mode="economic", pivoting=True)
        independent = np.abs(r.diagonal()) > RANK_CUTOFF * sizes[order[len(r) - 1]]
        rank = min(int(independent.sum()), len(rows.own) - 1)
        axes = np.zeros((rank, len(sizes)))
        axes[:, order] = q[:, :rank].T
        return cls(replace(rows, own=rows.own[pivots]), r[:rank].T, axes)

    @classmethod
    def by_cholesky(cls, rows: ScaledRows) -> "_RowSpace":
        kernel = rows.kernel()
        cutoff = 1e-13 * max(kernel.diagonal().max(), 1e-300)
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=cutoff, lower=True, overwrite_a=True)
        rank = min(rank, len(rows.own) - 1)
        return cls(replace(rows, own=rows.own[pivots - 1]), np.tril(factor[:, :rank]))

    def coefficients(self, solved: np.ndarray) -> np.ndarray:
        """Of the terms, from those (..., 1 + rank or more) of the coordinates."""
        flat, rank = solved.reshape(-1, solved.shape[-1]), self.coordinates.shape[1]
        intercepts, weights = flat[:, 0], flat[:, 1 : rank + 1]
        if self.axes is not None:
            coef = self.rows.unscaled(weights @ self.axes, intercepts)
        else:
            dual = np.zeros((len(flat), len(self.coordinates)))
            corner = self.coordinates[:rank]
            dual[:, :rank] = solve_triangular(corner.T, weights.T, check_finite=False).T
            coef = self.rows.coefficients(dual, intercepts)
        return coef.reshape(*solved.shape[:-1], -1)


def dual_paths(
    table: GatheredRows, loss: Loss, fits: Fits, threads: int, primal: Primal
) -> Iterator[Path]:
    each, moments, labels = table.by_fit(), table.moments, table.labels
    if isinstance(loss, SquaredLoss) and not moments.is_uneven:
        ridge = partial(_kernel_ridge, labels=labels, fits=fits)
        if all(solved := list(thread_map(ridge, each, threads))):
            coef, train_loss = map(np.array, zip(*solved, strict=True))
            converged = np.ones(train_loss.shape, dtype=bool)
            return iter([Path(fits.lambdas, coef[:, :, None], train_loss, converged, moments)])
    space_of = _RowSpace.by_qr if moments.is_uneven else _RowSpace.by_cholesky

    def paths(fit: np.ndarray) -> Iterator[Path]:
        space, cells = space_of(each[fit[0]]), np.ones(1, dtype=bool)
        own = replace(labels.at(space.rows.own), cell=np.zeros(len(space.rows.own), np.int8))
        # A column of zeros stands in where no term varies.
        narrow = space.coordinates if space.coordinates.size else np.zeros((len(own.y), 1))
        # λ penalizes the coordinates as they are. The solver sees them scaled, for float32.
        spread = np.append(1.0, np.abs(narrow).max(axis=0))
        spread[spread == 0] = 1.0
        basis = Basis(Columns.as_given(narrow.shape[1]), shift=0 * spread, spread=spread)
        solver = primal(loss, Loop.over(narrow, own, 1, LocalRunner()), basis, cells)
        for path in solver.paths(Fits(1, cells[None], fits.lambdas, fits.options)):
            coef = space.coefficients(path.coef / spread)
            yield replace(path, coef=coef, moments=moments.take(fit))

    singles = list(np.arange(len(each))[:, None])
    return merge_paths(list(map(paths, singles)), singles, threads)


def _kernel_ridge(
    rows: ScaledRows, labels: Labels, fits: Fits
) -> tuple[np.ndarray, np.ndarray] | None:
    """Ridge coefficients and training losses for each λ, unless the kernel is too near singular.

    The dual coefficients a solve (kernel + λI) a = y, and leave residuals of λa.
    """
    y = labels.y[rows.own]
    weight = np.ones(len(y)) if labels.weight is None else labels.weight[rows.own]
    mean_y, root, kernel = np.average(y, weights=weight), np.sqrt(weight), rows.kernel()
    # Centred rows add up to zero. A constant fills that direction, in which centred y has no part.
    kernel += kernel.diagonal().mean() / len(y)
    if labels.weight is not None:
        kernel *= np.outer(root, root)
    solved = solve_shifted(kernel, root * (y - mean_y), fits.lambdas, fits.options.worst_condition)
    if len(solved) < len(fits.lambdas):
        return None
    train_loss = fits.lambdas**2 * np.vecdot(solved, solved) / weight.sum()
    return rows.coefficients(solved * root, mean_y), train_loss
