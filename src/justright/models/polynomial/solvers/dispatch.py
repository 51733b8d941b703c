"""Choose the solver that suits the shape of the problem."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from justright.models.losses import Loss, SquaredLoss
from justright.models.polynomial.solvers.conjugate_gradient import ConjugateSolver
from justright.models.polynomial.solvers.dual import dual_paths
from justright.models.polynomial.solvers.dual_newton import SPARSE_TERMS_PER_ROW, mixture_paths
from justright.models.polynomial.solvers.fit_groups import ALIKE, as_one, by_size
from justright.models.polynomial.solvers.kernels import Gathered
from justright.models.polynomial.solvers.newton import NewtonSolver
from justright.models.polynomial.solvers.path import Fits, Path, Solver
from justright.models.polynomial.solvers.ridge import RidgeSolver
from justright.models.polynomial.terms.basis import Basis, Columns
from justright.models.polynomial.terms.loop import LocalRunner, Loop

WIDEST_GRAM, WIDEST_SPARSE_GRAM = 6000, 1000
# Narrow problems stay primal however few their rows, since there one pass serves every fit.
NARROWEST_DUAL = 200
# With this many terms, and this many for each row, log loss is quicker to solve over the rows.
NARROWEST_MIXTURE, DENSE_TERMS_PER_ROW = 100, 0.7
# Past this many rows the kernel costs more time and memory than it saves, unless a table is wide.
LONGEST_MIXTURE = 2000
# Fits are solved together while their dense kernels take no more than this many numbers.
MOST_STACKED = 2**20


def _primal(loss: Loss, loop: Loop, basis: Basis, cells: np.ndarray) -> Solver:
    if not isinstance(loss, SquaredLoss):
        return NewtonSolver(loop, basis, cells, loss)
    widest = WIDEST_SPARSE_GRAM if basis.columns.stays_sparse else WIDEST_GRAM
    return (RidgeSolver if basis.size <= widest else ConjugateSolver)(loop, basis, cells)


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

    def _suit_a_mixture(self, degree: int, rows: np.ndarray) -> np.ndarray:
        """For fits with these numbers of rows."""
        size = self.basis.at_degree(degree).size
        if self.basis.columns.stays_sparse:
            return size >= SPARSE_TERMS_PER_ROW * rows
        is_short = rows <= min(size / DENSE_TERMS_PER_ROW, LONGEST_MIXTURE)
        return is_short & (size >= NARROWEST_MIXTURE) | self._is_wide(degree)

    def paths(self, fits: Fits) -> Iterator[Path]:
        loss, rows, threads = self.loss, fits.train @ self.loop.counts, self.loop.runner.n_jobs
        is_short = self._suit_a_mixture(fits.degree, rows)
        if isinstance(loss, SquaredLoss) or not is_short.any():
            return self._general(fits)
        short, tall = np.flatnonzero(is_short), np.flatnonzero(~is_short)
        table = Gathered.of(self.loop, self.basis.at_degree(fits.degree), fits.train[short])

        def walk(group: np.ndarray) -> Iterator[Path]:
            lambdas, train = fits.lambdas, fits.train[short[group]]
            for path in mixture_paths(table.of_fits(group), loss, lambdas, fits.options, threads):
                lambdas = lambdas[1:]
                yield path
            if len(lambdas):
                yield from self._general(replace(fits, train=train, lambdas=lambdas))

        alike = by_size(rows[short], np.inf if self.basis.columns.stays_sparse else MOST_STACKED)
        walks, groups = list(map(walk, alike)), [short[group] for group in alike]
        if len(tall) == 0:
            return as_one(walks, groups, threads)
        # In turn, since the tall fits are most of the work and need the threads for their passes.
        walks.append(self._general(replace(fits, train=fits.train[tall])))
        return as_one(walks, [*groups, tall])

    def _general(self, fits: Fits) -> Iterator[Path]:
        """By the solvers that take any loss and any λ."""
        if self._is_wide(fits.degree):
            table = Gathered.of(self.loop, self.basis.at_degree(fits.degree), fits.train)
            return dual_paths(table, self.loss, fits, self.loop.runner.n_jobs, _primal)
        if self.basis.columns.stays_sparse and self.basis.size > WIDEST_SPARSE_GRAM:
            groups, counts = by_size(fits.train @ self.loop.counts), self.loop.counts
            if len(groups) > 1 or fits.train.any(axis=0) @ counts < ALIKE * (self.cells @ counts):
                return self._size_by_size(fits, groups)
        return self._narrow.paths(fits)

    def _size_by_size(self, fits: Fits, groups: list[np.ndarray]) -> Iterator[Path]:
        """A sparse pass takes every fit over every row, so small fits get tables of their own."""
        terms, labels = self.loop.gathered(self.basis, self.cells)
        # The terms have had their offsets taken off already.
        X, columns = terms[:, 1:], replace(Columns.as_given(self.loop.width), stays_sparse=True)
        basis = replace(self.basis, columns=columns, shift=None)

        def walk(train: np.ndarray) -> Iterator[Path]:
            rows = np.flatnonzero(train.max(axis=0)[labels.cell])
            # Cells that these fits treat alike become one.
            roles, merged = np.unique(train.T, axis=0, return_inverse=True)
            own = replace(labels, cell=merged[labels.cell]).at(rows)
            loop = Loop.over(X[rows], own, len(roles), LocalRunner())
            solver = _primal(self.loss, loop, basis, roles.max(axis=1))
            yield from solver.paths(replace(fits, train=roles.T))

        walks = [walk(fits.train[group]) for group in groups]
        return as_one(walks, groups, self.loop.runner.n_jobs)
