"""Logistic regression for many fits, along λ from large to small, each wave from the last."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from justright.models.losses import Loss
from justright.models.polynomial.solvers.batched_newton import Points, Wave
from justright.models.polynomial.solvers.hessian import Curvature
from justright.models.polynomial.solvers.objective import Objective, Totals
from justright.models.polynomial.solvers.path import Fits, Path, SolverOptions
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.loop import Loop

# A wave takes in the λ for which one Newton step promises at most (REACH / work of a pass)² of the
# loss. A wide wave takes more steps for each λ, but fewer passes in all.
REACH = 6e4
WIDEST_HESSIAN = 2500
# The tightest tolerance that losses in float32 can serve.
ROUGH = 1e-9
# The fit that leads the way is the smallest with this many rows for each term.
PILOT_ROWS_PER_TERM = 40
PILOT = SolverOptions(tolerance=1e-4, worst_condition=np.inf, max_iter=30)


class NewtonSolver:
    def __init__(self, loop: Loop, basis: Basis, cells: np.ndarray, loss: Loss) -> None:
        self.basis, self.totals = basis, Totals(loop, basis, cells, loss)

    def paths(self, fits: Fits) -> Iterator[Path]:
        basis, lambdas = self.basis.at_degree(fits.degree), fits.lambdas
        objective = Objective(self.totals, basis, fits.train, fits.options.tolerance >= ROUGH)
        curvature = None
        if basis.size <= WIDEST_HESSIAN and not basis.columns.stays_sparse:
            largest = fits.options.largest_coupled
            curvature = Curvature(self.totals, basis, largest, objective.row_weight)
        points, stride = self._first_points(fits, objective, curvature), None
        each, count = np.arange(len(fits.train)), 1
        while len(lambdas):
            wave = Wave(objective, curvature, lambdas[:count], points)
            if stride is not None:
                wave.remember_stride(*stride)
            yield wave.solve(fits.options)
            # The next wave starts from the last λ of this one, and learns from the stride to it.
            if count > 1:
                points = wave.points.take(each + (count - 2) * len(each))
            earlier, points = points, wave.points.take(each + (count - 1) * len(each))
            if curvature is not None and len(lambdas) < len(fits.lambdas):
                stride = points.coef - earlier.coef, points.gradient - earlier.gradient
            lambdas = lambdas[count:]
            count = _within_reach(objective, curvature, points, lambdas[: fits.options.widest_wave])

    def _first_points(
        self, fits: Fits, objective: Objective, curvature: Curvature | None
    ) -> Points:
        start, count = fits.start, len(fits.train)
        if start is None and count > 1 and objective.is_tall:
            # The long way from a constant is made by one fit, and the others start from there.
            rows = objective.rows_per_term
            enough = rows >= min(PILOT_ROWS_PER_TERM, rows.max())
            smallest = fits.train[[np.where(enough, rows, np.inf).argmin()]]
            pilot = replace(fits, train=smallest, lambdas=fits.lambdas[:1], options=PILOT)
            start = next(self.paths(pilot)).coef[0, 0]
        coef = objective.constant() if start is None else np.tile(start, (count, 1, 1))
        loss, gradient = objective.unpenalized(np.arange(count), coef)
        groups = np.full(count, 0 if objective.is_tall else -1)
        hessians = [] if curvature is None else curvature.measure(coef, fits.train, groups)
        coef, gradient = coef.reshape(count, -1), gradient.reshape(count, -1)
        return Points(coef, loss, gradient, np.zeros(count), np.abs(loss), hessians)


def _within_reach(
    objective: Objective, curvature: Curvature | None, points: Points, lambdas: np.ndarray
) -> int:
    """How many of these λ have solutions so near that the current points are a good start."""
    # With few rows for each term the factors cost more than the passes, and each λ needs its own.
    if len(lambdas) <= 1 or curvature is None or not objective.has_rows_to_spare.any():
        return 1
    coef = points.coef[0].reshape(-1, objective.basis.size)
    work = objective.totals.loop.n_rows * len(coef) * (coef.shape[1] + 200)
    reach = min((REACH / work) ** 2, 0.1)

    def is_far(at: int) -> bool:
        penalty = lambdas[at] * objective.penalty[0]
        gradient = points.gradient[0] + (penalty * coef).ravel()
        factors = curvature.factorize(points.hessians[:1], objective.pinned(0, penalty)[None])
        (step,) = curvature.solve(factors, gradient[None])
        return bool(gradient @ step > reach * points.loss[0])

    if not is_far(len(lambdas) - 1):
        return len(lambdas)
    return bisect_left(range(len(lambdas) - 1), True, lo=1, key=is_far)
