"""Ridge regression for many fits, degrees and λ from one pass over the rows.

Each solution minimizes Σ weight · (f(x) − y)² + λ Σ (penalty_scale · coefficient)², with no
penalty on the intercept. The pass leaves a Gram matrix per cell. A fit's is a sum of those, and
a lower degree's is a leading part.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from justright.models.arrays import Array, dense, namespace, to_host
from justright.models.polynomial.solvers.path import Fits, Path
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import Moments

# Directions weaker than this, in the standardized terms, count as exactly collinear.
RANK_CUTOFF = 1e-12
# Past this ratio between two columns' penalty scales, rounding would pick the shortest solution.
WIDEST_SCALE_RATIO = 1e6


def _weighted_rows(block: Block, offset: float) -> tuple[Array, Array]:
    terms, y, weight = block.terms, block.labels.y - offset, block.labels.weight
    if weight is None:
        return terms, y
    root = namespace(y).sqrt(weight)
    return (terms @ sparse.diags_array(root) if sparse.issparse(terms) else terms * root), y * root


def _products(block: Block, offset: float) -> dict[int, tuple[Array, Array, Array]]:
    terms, y = _weighted_rows(block, offset)
    runs = ((cell, terms[:, rows], y[rows]) for cell, rows in block.runs)
    return {cell: (dense(t @ t.T), t @ target, target @ target) for cell, t, target in runs}


class RFactor:
    """R of the rows' QR factorization: it holds what their Gram matrix does, with more digits."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = np.asarray(np.linalg.qr(rows, mode="r"))

    def __add__(self, other: "RFactor") -> "RFactor":
        return RFactor(np.vstack([self.rows, other.rows]))


def _r_factors(block: Block, offset: float) -> dict[int, RFactor]:
    terms, y = _weighted_rows(block, offset)
    rows = np.vstack([to_host(dense(terms)), to_host(y)]).T
    return {cell: RFactor(rows[run]) for cell, run in block.runs}


def _solve_each(
    gram: np.ndarray, right: np.ndarray, lambdas: np.ndarray, worst_condition: float
) -> np.ndarray:
    """As `solve_shifted`, by a Cholesky factor for each λ.

    The matrix is scaled to a unit diagonal, so that only collinearity counts against it.
    """
    size, solutions = len(right), []
    for lam in lambdas[gram.diagonal().min() + lambdas > 0]:
        scale = 1 / np.sqrt(gram.diagonal() + lam)
        balanced = gram * scale * scale[:, None]
        np.fill_diagonal(balanced, 1.0)
        factor, failed = lapack.dpotrf(balanced.T, overwrite_a=True, clean=False)
        # Told that the norm is 1, dpocon estimates the smallest eigenvalue.
        least = size / worst_condition
        if failed or (lam * scale.min() ** 2 < least and lapack.dpocon(factor, 1.0)[0] < least):
            break
        solutions.append(lapack.dpotrs(factor, right * scale)[0] * scale)
    return np.reshape(solutions, (-1, size))


def solve_shifted(
    gram: np.ndarray, right: np.ndarray, lambdas: np.ndarray, worst_condition: float
) -> np.ndarray:
    """Rows w with (gram + λI) w = right, for descending λ while that is well conditioned.

    One reduction to tridiagonal form, a third of the cost of `eigh`, serves every λ.
    """
    size = len(right)
    if size < 3 or len(lambdas) < 3:
        return _solve_each(gram, right, lambdas, worst_condition)

    least = np.trace(gram) / worst_condition  # the smallest eigenvalue that is trusted
    packed, diagonal, subdiagonal, tau, _ = lapack.dsytrd(gram.T, lower=True, lwork=32 * size)
    count = len(lambdas)
    # Drop each λ that leaves an eigenvalue below `least`: less that, the matrix has no factor.
    while count and lambdas[count - 1] <= least:
        if lapack.dpttrf(diagonal + lambdas[count - 1] - least, subdiagonal)[2] == 0:
            break
        count -= 1
    if count == 0:
        return np.zeros((0, size))
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(rows: np.ndarray, transpose: str) -> np.ndarray:
        # LAPACK applies the reflectors in blocks if it has the room, which pays for many rows.
        work = 64 * len(rows) + 4160 if len(rows) > 8 else len(rows)
        rows[:, 1:] = lapack.dormqr("L", transpose, reflectors, tau, rows[:, 1:].T, work)[0].T
        return rows

    # All λ as one long tridiagonal system, with zeros where one ends and the next begins.
    systems = np.zeros((3, count, size))
    systems[0] = diagonal + lambdas[:count, None]
    systems[1, :, :-1] = subdiagonal
    systems[2] = rotate(right[None].copy(), "T")
    diagonals, subdiagonals, rights = systems.reshape(3, -1)
    return rotate(lapack.dptsv(diagonals, subdiagonals[:-1], rights)[2].reshape(count, size), "N")


def _solve_by_qr(
    rows: np.ndarray, y: np.ndarray, penalty_scale: np.ndarray, lam: float
) -> np.ndarray:
    """The same solution from the rows themselves. Where λ = 0 leaves many, its limit as λ → 0."""
    if lam > 0:
        rows = np.vstack([rows, np.diag(np.sqrt(lam) * penalty_scale)])
        y = np.concatenate([y, np.zeros(len(penalty_scale))])
    if len(rows) == 0:
        return np.zeros(rows.shape[1])
    length = np.linalg.norm(rows, axis=0)
    length[length == 0] = 1.0
    rows = rows / length
    solution, _, rank, _ = linalg.lstsq(rows, y, cond=RANK_CUTOFF, lapack_driver="gelsy")
    # That is the shortest solution for columns of one length. Raw ones are penalized unequally.
    scale = penalty_scale / length
    if lam == 0 and rank < len(scale) and not np.allclose(scale / scale.max(), 1):
        scale = np.maximum(scale, scale.max() / WIDEST_SCALE_RATIO)
        null_space = linalg.svd(rows)[2][rank:].T
        excess = null_space @ linalg.lstsq(scale[:, None] * null_space, scale * solution)[0]
        # Columns that are only nearly collinear must keep their fit.
        if np.linalg.norm(rows @ excess) <= 1e-8 * np.linalg.norm(y):
            solution -= excess
    return solution / length


class RidgeSolver:
    def __init__(self, loop: Loop, basis: Basis, cells: np.ndarray) -> None:
        self.loop, self.basis, self.cells = loop, basis, cells
        # Sums about a typical y lose no digits to a large offset.
        head = slice(0, 4096)
        typical = loop.labels.y[head][cells[loop.labels.cell[head]]]
        if len(typical) == 0:
            typical = loop.labels.y[cells[loop.labels.cell]]
        self.offset = float(typical.mean())
        self._products = loop.total(_products, basis, cells, self.offset)

    @cached_property
    def _r_factors(self) -> dict[int, RFactor]:
        return self.loop.total(_r_factors, self.basis, self.cells, self.offset)

    def paths(self, fits: Fits) -> Iterator[Path]:
        train, lambdas, options = fits.train, fits.lambdas, fits.options
        size = self.basis.at_degree(fits.degree).size
        present = sorted(self._products)
        grams, rights, squares = zip(*(self._products[cell] for cell in present), strict=True)
        member = train[:, present].astype(float)
        moments = Moments.of(
            self.basis,
            member @ np.array([gram[0, :size] for gram in grams]),
            member @ np.array([gram.diagonal()[:size] for gram in grams]),
        )
        right = member @ np.array(rights)[:, :size]
        mean_y = right[:, 0] / moments.weight
        right -= right[:, :1] * moments.mean
        total_square = member @ np.array(squares) - moments.weight * mean_y**2
        # A term that does not vary gets a row of zeros, and so a coefficient of zero.
        inverse = moments.inverse_scale
        right *= inverse

        coef = np.zeros((len(train), len(lambdas), size))
        square_error = np.zeros(coef.shape[:2])
        kept, solve = len(lambdas), _solve_each if moments.is_uneven else solve_shifted
        for fit, cells in enumerate(member):
            own = [gram[:size, :size] for gram, used in zip(grams, cells, strict=True) if used]
            gram = np.multiply.outer(-moments.weight[fit] * moments.mean[fit], moments.mean[fit])
            for part in own:
                gram += part
            gram *= inverse[fit]
            gram *= inverse[fit, :, None]
            constant = np.flatnonzero(~moments.varies[fit])
            gram[constant, constant] = gram.diagonal().max() or 1.0
            solved = solve(gram, right[fit], lambdas[:kept], options.worst_condition)
            count = len(solved)
            coef[fit, :count] = solved * inverse[fit]
            explained = np.vecdot(solved, right[fit] + lambdas[:count, None] * solved)
            square_error[fit, :count] = total_square[fit] - explained
            if options.skips_singular and count:
                kept = count
            elif count < kept:
                rest = slice(count, kept)
                coef[fit, rest], square_error[fit, rest] = self._by_qr(
                    train[fit], moments, fit, lambdas[rest]
                )
        coef[..., 0] = self.offset + mean_y[:, None] - np.vecdot(coef, moments.mean[:, None])
        train_loss = np.maximum(square_error[:, :kept], 0) / moments.weight[:, None]
        converged = np.ones(train_loss.shape, dtype=bool)
        yield Path(lambdas[:kept], coef[:, :kept, None], train_loss, converged, moments)

    def _by_qr(
        self, cells: np.ndarray, moments: Moments, fit: int, lambdas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        varies = np.flatnonzero(moments.varies[fit])
        stacked = np.vstack([t.rows for cell, t in sorted(self._r_factors.items()) if cells[cell]])
        # The constant comes first, so the rows after the first are those of the centred terms.
        triangle = RFactor(stacked[:, [0, *varies, -1]]).rows
        rows, y = triangle[1:, 1:-1], triangle[1:, -1]
        coef = np.zeros((len(lambdas), moments.varies.shape[1]))
        if len(varies):
            scale = moments.penalty_scale[fit, varies]
            coef[:, varies] = [_solve_by_qr(rows, y, scale, lam) for lam in lambdas]
        return coef, np.sum((coef[:, varies] @ rows.T - y) ** 2, axis=1)
