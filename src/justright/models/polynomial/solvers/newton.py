"""Logistic regression for many fits, along λ from large to small, with warm starts."""

from collections.abc import Iterator

import numpy as np

from justright.models.polynomial.solvers.batched_newton import BatchedNewton, Iterates
from justright.models.polynomial.solvers.hessian import Hessians
from justright.models.polynomial.solvers.objective import Objective, PrimalSolver
from justright.models.polynomial.solvers.path import Fits, Path, SolverOptions

WIDEST_HESSIAN = 2500
# With this many rows for each term, the solutions of other folds and of the next λ lie close by.
MANY_ROWS_PER_TERM = 6
# Fits share a Hessian once it takes this many products. Found by timing.
SHARED_HESSIAN_WORK = 1.5e7
# The pilot fit is the smallest with this many rows for each term.
PILOT_ROWS_PER_TERM = 40
FOR_PILOT = SolverOptions(1e-4, 1e-4, max_iter=30)


class NewtonSolver(PrimalSolver):
    def paths(self, fits: Fits) -> Iterator[Path]:
        objective, options = Objective(self, fits.degree, fits.train), fits.options
        size, hessians = objective.basis.size, None
        if size <= WIDEST_HESSIAN and not self.basis.columns.stays_sparse:
            hessians = Hessians(objective, options.widest_multinomial)
        has_many_rows = objective.rows >= MANY_ROWS_PER_TERM * size
        work = self.loop.n_rows * self.loss.n_outputs * (size + 20) ** 2
        shares_hessian = has_many_rows & (work > SHARED_HESSIAN_WORK)
        # With few rows the factors cost more than the passes, and each λ needs its own.
        batch_size = options.batch_size if hessians and has_many_rows.any() else 1
        guess = fits.start
        if guess is None and len(fits.train) > 1 and shares_hessian.any():
            guess = self._pilot(fits, objective.rows / size)
        start = _first_iterates(objective, hessians, guess, shares_hessian)
        # The first λ goes alone, since it has the longest way to come.
        for lambdas in np.split(fits.lambdas, range(1, len(fits.lambdas), batch_size)):
            batch = BatchedNewton(objective, hessians, lambdas, start, options, shares_hessian)
            yield batch.solve()
            start = batch.iterates.take(batch.problems[-len(fits.train) :])

    def _pilot(self, fits: Fits, rows_per_term: np.ndarray) -> np.ndarray:
        """A rough solution of one fit, which makes the long way from a constant for them all."""
        has_enough = rows_per_term >= min(PILOT_ROWS_PER_TERM, rows_per_term.max())
        smallest = np.where(has_enough, rows_per_term, np.inf).argmin()
        pilot = Fits(fits.degree, fits.train[[smallest]], fits.lambdas[:1], FOR_PILOT)
        return next(self.paths(pilot)).coef[0, 0]


def _first_iterates(
    objective: Objective, hessians: Hessians | None, guess: np.ndarray | None, shares: np.ndarray
) -> Iterates:
    count = len(objective.train)
    fits = np.arange(count)
    coef = objective.constant() if guess is None else np.tile(guess, (count, 1, 1))
    loss, gradient = objective.unpenalized(fits, coef)
    groups = np.full(count, 0 if shares.any() else -1)
    first = [] if hessians is None else hessians.measure(fits, coef, groups)
    coef, gradient = coef.reshape(count, -1), gradient.reshape(count, -1)
    return Iterates(coef, loss, gradient, first, np.abs(loss), np.zeros(count))
