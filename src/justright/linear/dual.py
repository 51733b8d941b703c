"""More terms than rows: solve in the space that the rows span.

The penalty is the same in every direction of the scaled terms, so the solution is a mixture of
the rows. Ridge regression finds the mixture from their inner products, the kernel. For any other
loss, or a singular kernel, its Cholesky factor gives the rows coordinates for a narrow problem.
Where raw terms differ so much in size that the kernel would lose the small ones, QR gives them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from justright.linear.basis import Basis, Columns
from justright.linear.blocks import CPU_BLOCK_TERMS, Labels
from justright.linear.loop import LocalRunner, Loop
from justright.linear.losses import Loss, SquaredLoss
from justright.linear.moments import Moments
from justright.linear.path import Fits, Path, Solver
from justright.linear.ridge import RANK_CUTOFF, solve_shifted
from justright.linear.threads import thread_map
from justright.linear.walks import as_one, by_size

# Fits are solved together while their coordinates take no more than this many numbers.
MOST_STACKED = 2**20


@dataclass(frozen=True)
class _Rows:
    """One fit's training rows, and how it centres and scales the terms."""

    terms: np.ndarray  # (n_rows, n_terms), of all the fits
    own: np.ndarray  # positions
    mean: np.ndarray
    inverse: np.ndarray  # of the scales

    def scaled(self, some: slice) -> np.ndarray:
        """(len(own), some terms), centred and scaled."""
        scaled = self.terms[self.own, some]
        scaled -= self.mean[some]
        scaled *= self.inverse[some]
        return scaled

    def kernel(self, threads: int) -> np.ndarray:
        def of_terms(some: slice) -> np.ndarray:
            scaled = self.scaled(some)
            return scaled @ scaled.T

        step = max(CPU_BLOCK_TERMS // 2 // len(self.own), 512)
        slices = [slice(start, start + step) for start in range(0, len(self.mean), step)]
        return sum(thread_map(of_terms, slices, threads), np.zeros(1))

    def coefficients(self, mixtures: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Of the terms as they are, from mixtures (k, len(own)) and the scores at the mean."""
        spread_out = np.zeros((len(mixtures), len(self.terms)))
        spread_out[:, self.own] = mixtures
        mixed = spread_out @ self.terms - np.outer(mixtures.sum(axis=1), self.mean)
        mixed *= self.inverse
        return self.unscaled(mixed, levels)

    def unscaled(self, coef: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Turn coefficients of the scaled terms, in place, into those of the terms as they are."""
        coef *= self.inverse
        coef[:, 0] = levels - coef @ self.mean
        return coef


@dataclass(frozen=True)
class _Span:
    """Coordinates in the space that a fit's rows span."""

    rows: _Rows  # those that are independent come first
    coordinates: np.ndarray  # (len(rows.own), rank), lower triangular
    axes: np.ndarray | None = None  # (rank, n_terms), orthonormal; QR finds them

    @classmethod
    def by_qr(cls, rows: _Rows) -> "_Span":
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
    def by_cholesky(cls, rows: _Rows, threads: int) -> "_Span":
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


@dataclass(frozen=True)
class DualSolver:
    loop: Loop
    basis: Basis
    cells: np.ndarray
    loss: Loss
    primal: Callable[[Loss, Loop, Basis, np.ndarray], Solver]

    def paths(self, fits: Fits) -> Iterator[Path]:
        basis, threads = self.basis.at_degree(fits.degree), self.loop.runner.n_jobs
        terms, labels = self.loop.gathered(basis, self.cells)
        member = fits.train[:, labels.cell]
        weight = member * (1.0 if labels.weight is None else labels.weight)
        moments = Moments.of(basis, weight @ terms, weight @ terms**2)
        scaling = zip(member, moments.mean, moments.inverse_scale, strict=True)
        each = [_Rows(terms, np.flatnonzero(used), *rest) for used, *rest in scaling]

        is_uneven = moments.is_uneven
        if isinstance(self.loss, SquaredLoss) and not is_uneven:
            ridge = partial(_by_kernel, labels=labels, fits=fits, threads=threads)
            if all(solved := list(thread_map(ridge, each, threads))):
                coef, train_loss = map(np.array, zip(*solved, strict=True))
                converged = np.ones(train_loss.shape, dtype=bool)
                return iter([Path(fits.lambdas, coef[:, :, None], train_loss, converged, moments)])
        span_of = _Span.by_qr if is_uneven else partial(_Span.by_cholesky, threads=threads)
        spans = list(thread_map(span_of, each, threads))

        def walk(group: np.ndarray) -> Iterator[Path]:
            own = [spans[fit] for fit in group]
            for path in self._stacked(own, labels, fits):
                coef = np.array(list(map(_Span.coefficients, own, path.coef)))
                yield replace(path, coef=coef, moments=moments.take(group))

        groups = by_size(member.sum(axis=1), MOST_STACKED)
        return as_one(list(map(walk, groups)), groups)

    def _stacked(self, spans: list[_Span], labels: Labels, fits: Fits) -> Iterator[Path]:
        """Several fits as one narrow table, in which each has a cell with its own coordinates."""
        width = max(1, *(span.coordinates.shape[1] for span in spans))
        padded = [
            np.pad(s.coordinates, [(0, 0), (0, width - s.coordinates.shape[1])]) for s in spans
        ]
        table, cell = np.vstack(padded), np.arange(len(spans)).repeat(list(map(len, padded)))
        own = replace(labels.at(np.concatenate([span.rows.own for span in spans])), cell=cell)
        loop, train = Loop.over(table, own, len(spans), LocalRunner()), np.eye(len(spans)) > 0
        # λ penalizes the coordinates as they are. The solver sees them scaled, for float32.
        spread = np.append(1.0, np.abs(table).max(axis=0))
        spread[spread == 0] = 1.0
        basis = Basis(Columns.as_given(width), shift=np.zeros(width + 1), spread=spread)
        solver = self.primal(self.loss, loop, basis, np.ones(len(spans), dtype=bool))
        for path in solver.paths(Fits(1, train, fits.lambdas, fits.effort)):
            yield replace(path, coef=path.coef / spread)


def _by_kernel(
    rows: _Rows, labels: Labels, fits: Fits, threads: int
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
    solved = solve_shifted(kernel, root * (y - level), fits.lambdas, fits.effort.worst_condition)
    if len(solved) < len(fits.lambdas):
        return None
    train_loss = fits.lambdas**2 * np.vecdot(solved, solved) / weight.sum()
    return rows.coefficients(solved * root, level), train_loss
