"""A dense table with more terms than rows: solve in the space that the rows span.

The penalty is the same in every direction of the scaled terms, so the solution is a mixture of
the rows. Ridge regression finds the mixture from their inner products, the kernel. Where that
fails, the kernel's Cholesky factor gives the rows coordinates for a narrow problem. Where raw
terms differ so much in size that the kernel would lose the small ones, QR gives them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from justright.models.losses import Loss, SquaredLoss
from justright.models.polynomial.solvers.fit_groups import as_one
from justright.models.polynomial.solvers.kernels import Gathered, Rows
from justright.models.polynomial.solvers.path import Fits, Path, Solver
from justright.models.polynomial.solvers.ridge import RANK_CUTOFF, solve_shifted
from justright.models.polynomial.terms.basis import Basis, Columns
from justright.models.polynomial.terms.blocks import Labels
from justright.models.polynomial.terms.loop import LocalRunner, Loop
from justright.parallel import thread_map

Primal = Callable[[Loss, Loop, Basis, np.ndarray], Solver]


@dataclass(frozen=True)
class _Span:
    """Coordinates in the space that a fit's rows span."""

    rows: Rows  # those that are independent come first
    coordinates: np.ndarray  # (len(rows.own), rank), lower triangular
    axes: np.ndarray | None = None  # (rank, n_terms), orthonormal; QR finds them

    @classmethod
    def by_qr(cls, rows: Rows) -> "_Span":
        """With the largest terms first, pivoted QR keeps the digits of each (Cox and Higham)."""
        scaled = rows.scaled(slice(None))
        sizes = np.abs(scaled).max(axis=0)
        order = np.argsort(-sizes)[: max(np.count_nonzero(sizes), 1)]
        q, r, pivots = qr(scaled[:, order].T, overwrite_a=True, mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(r.diagonal()) > RANK_CUTOFF * sizes[order[len(r) - 1]])
        axes = np.zeros((rank, len(sizes)))
        axes[:, order] = q[:, :rank].T
        return cls(replace(rows, own=rows.own[pivots]), r[:rank].T, axes)

    @classmethod
    def by_cholesky(cls, rows: Rows, threads: int) -> "_Span":
        kernel = rows.kernel(threads)
        cutoff = 1e-13 * max(kernel.diagonal().max(), 1e-300)
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=cutoff, lower=True, overwrite_a=True)
        return cls(replace(rows, own=rows.own[pivots - 1]), np.tril(factor[:, :rank]))

    def coefficients(self, solved: np.ndarray) -> np.ndarray:
        """Of the terms, from those (..., 1 + rank or more) of the coordinates."""
        flat, rank = solved.reshape(-1, solved.shape[-1]), self.coordinates.shape[1]
        levels, slopes = flat[:, 0], flat[:, 1 : rank + 1]
        if self.axes is not None:
            coef = self.rows.unscaled(slopes @ self.axes, levels)
        else:
            mixtures = np.zeros((len(flat), len(self.coordinates)))
            corner = self.coordinates[:rank]
            mixtures[:, :rank] = solve_triangular(corner.T, slopes.T, check_finite=False).T
            coef = self.rows.coefficients(mixtures, levels)
        return coef.reshape(*solved.shape[:-1], -1)


def dual_paths(
    table: Gathered, loss: Loss, fits: Fits, threads: int, primal: Primal
) -> Iterator[Path]:
    each, moments, labels = table.each(), table.moments, table.labels
    if isinstance(loss, SquaredLoss) and not moments.is_uneven:
        ridge = partial(_by_kernel, labels=labels, fits=fits, threads=threads)
        if all(solved := list(thread_map(ridge, each, threads))):
            coef, train_loss = map(np.array, zip(*solved, strict=True))
            converged = np.ones(train_loss.shape, dtype=bool)
            return iter([Path(fits.lambdas, coef[:, :, None], train_loss, converged, moments)])
    span_of = _Span.by_qr if moments.is_uneven else partial(_Span.by_cholesky, threads=threads)

    def walk(fit: np.ndarray) -> Iterator[Path]:
        span, cells = span_of(each[fit[0]]), np.ones(1, dtype=bool)
        own = replace(labels.at(span.rows.own), cell=np.zeros(len(span.rows.own), np.int8))
        # A column of zeros stands in where no term varies.
        narrow = span.coordinates if span.coordinates.size else np.zeros((len(own.y), 1))
        # λ penalizes the coordinates as they are. The solver sees them scaled, for float32.
        spread = np.append(1.0, np.abs(narrow).max(axis=0))
        spread[spread == 0] = 1.0
        basis = Basis(Columns.as_given(narrow.shape[1]), shift=0 * spread, spread=spread)
        solver = primal(loss, Loop.over(narrow, own, 1, LocalRunner()), basis, cells)
        for path in solver.paths(Fits(1, cells[None], fits.lambdas, fits.options)):
            coef = span.coefficients(path.coef / spread)
            yield replace(path, coef=coef, moments=moments.take(fit))

    singles = list(np.arange(len(each))[:, None])
    return as_one(list(map(walk, singles)), singles, threads)


def _by_kernel(
    rows: Rows, labels: Labels, fits: Fits, threads: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Ridge coefficients and training losses for each λ, unless the kernel is too near singular.

    The mixture m solves (kernel + λI) m = y, and leaves residuals of λ m.
    """
    y = labels.y[rows.own]
    weight = np.ones(len(y)) if labels.weight is None else labels.weight[rows.own]
    level, root, kernel = np.average(y, weights=weight), np.sqrt(weight), rows.kernel(threads)
    # Centred rows add up to zero. A constant fills that direction, in which centred y has no part.
    kernel += kernel.diagonal().mean() / len(y)
    if labels.weight is not None:
        kernel *= np.outer(root, root)
    solved = solve_shifted(kernel, root * (y - level), fits.lambdas, fits.options.worst_condition)
    if len(solved) < len(fits.lambdas):
        return None
    train_loss = fits.lambdas**2 * np.vecdot(solved, solved) / weight.sum()
    return rows.coefficients(solved * root, level), train_loss
