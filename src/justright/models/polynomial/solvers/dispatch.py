"""Choose the solver that suits the shape of the problem."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from justright.models.losses import Loss, SquaredLoss
from justright.models.polynomial.solvers.conjugate_gradient import ConjugateSolver
from justright.models.polynomial.solvers.dual import dual_paths
from justright.models.polynomial.solvers.dual_newton import SPARSE_TERMS_PER_ROW, dual_newton_paths
from justright.models.polynomial.solvers.fit_groups import by_size, merge_paths
from justright.models.polynomial.solvers.kernels import GatheredRows
from justright.models.polynomial.solvers.newton import NewtonSolver
from justright.models.polynomial.solvers.path import FOR_FINAL_FIT, Fits, Path, Solver
from justright.models.polynomial.solvers.ridge import RidgeSolver
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.loop import Loop

WIDEST_GRAM, WIDEST_SPARSE_GRAM = 6000, 1000
# Narrow problems stay primal however few their rows, since there one pass serves every fit.
NARROWEST_DUAL = 200
# With this many terms, and this many for each row, log loss is quicker to solve over the rows.
NARROWEST_DUAL_NEWTON, DENSE_TERMS_PER_ROW = 100, 0.7
# Past this many rows the kernel costs more time and memory than it saves, unless a table is wide.
LONGEST_DUAL_NEWTON = 2000
# Fits are solved together while their dense kernels take no more than this many numbers.
MOST_STACKED = 2**20
# A training log loss below the first means separated classes. The second, times the rows, is the
# least λ of the default search.
SEPARATED, VANISHING_LAMBDA = 1e-6, 1e-8


def _primal(loss: Loss, loop: Loop, basis: Basis, cells: np.ndarray) -> Solver:
    if not isinstance(loss, SquaredLoss):
        return NewtonSolver(loop, basis, cells, loss)
    widest = WIDEST_SPARSE_GRAM if basis.columns.stays_sparse else WIDEST_GRAM
    if basis.size > widest:
        return ConjugateSolver(loop, basis, cells, loss)
    return RidgeSolver(loop, basis, cells)


class PolynomialSolver:
    """Solves any degree up to that of `basis`, for fits on any of `cells`."""

    def __init__(self, loop: Loop, basis: Basis, cells: np.ndarray, loss: Loss) -> None:
        self.loop, self.basis, self.cells, self.loss = loop, basis, cells, loss

    def _is_wide(self, degree: int) -> bool:
        size = self.basis.at_degree(degree).size
        few_rows = self.loop.n_rows <= WIDEST_GRAM and size > 1.3 * self.loop.n_rows
        return few_rows and size > NARROWEST_DUAL and not self.basis.columns.stays_sparse

    @cached_property
    def _narrow(self) -> Solver:
        degree = max(d for d in range(1, self.basis.degree + 1) if not self._is_wide(d))
        return _primal(self.loss, self.loop, self.basis.at_degree(degree), self.cells)

    def _suits_dual_newton(self, degree: int, rows: np.ndarray) -> np.ndarray:
        """For fits with these numbers of rows."""
        size = self.basis.at_degree(degree).size
        if self.basis.columns.stays_sparse:
            return size >= SPARSE_TERMS_PER_ROW * rows
        is_short = rows <= min(size / DENSE_TERMS_PER_ROW, LONGEST_DUAL_NEWTON)
        return is_short & (size >= NARROWEST_DUAL_NEWTON) | self._is_wide(degree)

    def paths(self, fits: Fits) -> Iterator[Path]:
        """The solutions for a few λ at a time, so that a search can stop early."""
        for path in self._paths(fits):
            if path.lambdas[-1] == 0 and not isinstance(self.loss, SquaredLoss):
                self._settle_ill_posed(path, fits)
            yield path

    def _settle_ill_posed(self, path: Path, fits: Fits) -> None:
        """Where log loss has no single optimum at λ = 0, put in the solution at a vanishing λ.

        Otherwise rounding decides where Newton's method stops, and with it the validation loss.
        """
        moments, rows = path.moments, fits.train @ self.loop.counts
        is_ill_posed = (rows <= moments.varies.sum(axis=1)) | (path.train_loss[:, -1] < SEPARATED)
        for fit in np.flatnonzero(is_ill_posed & moments.varies.any(axis=1)):
            sizes = (moments.spread / moments.penalty_scale)[fit, moments.varies[fit]]
            lam = VANISHING_LAMBDA * moments.weight[[fit]] * sizes.min() ** 2
            limit = next(self._paths(Fits(fits.degree, fits.train[[fit]], lam, FOR_FINAL_FIT)))
            path.coef[fit, -1], path.train_loss[fit, -1] = limit.coef[0, 0], limit.train_loss[0, 0]

    def _paths(self, fits: Fits) -> Iterator[Path]:
        loss, rows, threads = self.loss, fits.train @ self.loop.counts, self.loop.runner.n_jobs
        is_short = self._suits_dual_newton(fits.degree, rows)
        if isinstance(loss, SquaredLoss) or not is_short.any():
            return self._general(fits)
        short, tall = np.flatnonzero(is_short), np.flatnonzero(~is_short)
        table = GatheredRows.of(self.loop, self.basis.at_degree(fits.degree), fits.train[short])

        def dual_first(group: np.ndarray) -> Iterator[Path]:
            own, train, lambdas = table.of_fits(group), fits.train[short[group]], fits.lambdas
            for path in dual_newton_paths(own, loss, lambdas, fits.options, threads):
                lambdas = lambdas[1:]
                yield path
            if len(lambdas):
                yield from self._general(replace(fits, train=train, lambdas=lambdas))

        alike = by_size(rows[short], np.inf if self.basis.columns.stays_sparse else MOST_STACKED)
        sources, groups = list(map(dual_first, alike)), [short[group] for group in alike]
        if len(tall) == 0:
            return merge_paths(sources, groups, threads)
        # In turn, since the tall fits are most of the work and need the threads for their passes.
        sources.append(self._general(replace(fits, train=fits.train[tall])))
        return merge_paths(sources, [*groups, tall])

    def _general(self, fits: Fits) -> Iterator[Path]:
        """By the solvers that take any loss and any λ."""
        if self._is_wide(fits.degree):
            table = GatheredRows.of(self.loop, self.basis.at_degree(fits.degree), fits.train)
            return dual_paths(table, self.loss, fits, self.loop.runner.n_jobs, _primal)
        return self._narrow.paths(fits)
