"""Choose the solver that suits the shape of the problem."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from justright.linear.basis import Basis
from justright.linear.conjugate import ConjugateSolver
from justright.linear.dual import DualSolver
from justright.linear.loop import Loop
from justright.linear.losses import Loss, SquaredLoss
from justright.linear.newton import NewtonSolver
from justright.linear.path import Fits, Path, Solver
from justright.linear.ridge import RidgeSolver

WIDEST_GRAM, WIDEST_SPARSE_GRAM = 6000, 1000
# Narrow problems stay primal however few their rows, since only that form can fall back on QR.
NARROWEST_DUAL = 200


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

    def paths(self, fits: Fits) -> Iterator[Path]:
        if not self._is_wide(fits.degree):
            return self._narrow.paths(fits)
        primal = partial(_primal, self.loss)
        return DualSolver(self.loop, self.basis, self.cells, primal).paths(fits)
