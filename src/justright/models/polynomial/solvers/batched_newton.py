"""Newton's method on a wave of problems, some λ × all fits, that share each pass over the rows.

A Hessian costs many gradients, so it is kept for as long as it serves, and L-BFGS updates make up
for its age. With a diagonal in its place, the same iteration serves tables too wide for one.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from justright.models.polynomial.solvers.hessian import Curvature, Factors
from justright.models.polynomial.solvers.lbfgs import Secants
from justright.models.polynomial.solvers.objective import Objective
from justright.models.polynomial.solvers.path import Path, SolverOptions

# Steps that L-BFGS remembers. On a very wide table each costs as much as a pass over the rows.
MEMORY, WIDE_MEMORY = 20, 3
# From this iteration on, a problem gets Hessians of its own, in float64.
PATIENCE = 14
# The square of float32's error in a row's softmax slope, with room to spare.
SLOPE_NOISE = 1e-12
# At λ = 0, a standardized step this long that no longer lowers the cost means separable classes.
RUNAWAY_STEP = 0.05


@dataclass
class Points:
    """Where each problem stands. All fields have one entry per problem."""

    coef: np.ndarray  # flat
    loss: np.ndarray  # without the penalty
    gradient: np.ndarray
    moved: np.ndarray  # how far it is from where its Hessian was taken
    loss_then: np.ndarray  # its loss there
    hessians: list[np.ndarray]  # empty for a table that is too wide for them

    def take(self, which: np.ndarray) -> "Points":
        hessians = [self.hessians[at] for at in which] if self.hessians else []
        here = (self.coef[which], self.loss[which], self.gradient[which])
        return Points(*here, self.moved[which], self.loss_then[which], hessians)


class Wave:
    """One problem for each λ and fit, ordered by λ first. `which` picks some of the problems."""

    def __init__(
        self, objective: Objective, curvature: Curvature | None, lambdas: np.ndarray, start: Points
    ) -> None:
        self.objective, self.curvature, self.lambdas = objective, curvature, lambdas
        self.shape = (objective.loss.n_outputs, objective.basis.size)
        self.everything = np.arange(len(lambdas) * len(start.loss))
        self.rung, self.fit = np.divmod(self.everything, len(start.loss))
        self.points = start.take(self.fit)
        self.weight, self.free = objective.moments.weight[self.fit], objective.free[self.fit]
        self.term_penalty = lambdas[self.rung, None] * objective.penalty[self.fit]
        self.penalty = np.tile(self.term_penalty, self.shape[0])
        # Whether a problem may share its Hessian with the other fits at its λ.
        self.shares = objective.is_tall & objective.has_rows_to_spare[self.fit]
        self.is_whole = curvature is not None and curvature.is_whole
        self.secants = Secants(self.penalty.shape, MEMORY if curvature else WIDE_MEMORY)
        self.factors: dict[int, Factors] = {}
        self._factorize(self.everything)
        # The next step, how much of it to take, and the fall in cost that all of it promises.
        self.step = np.zeros_like(self.penalty)
        self.length, self.fall = np.ones(len(self.fit)), np.zeros(len(self.fit))
        self.last_fall = np.zeros(len(self.fit))  # what the step before it promised
        self.is_exact = np.zeros(len(self.fit), dtype=bool)  # it has been given float64 Hessians

    def remember_stride(self, move: np.ndarray, change: np.ndarray) -> None:
        """The path goes on much as it came, so its last stride tells the curvature that matters."""
        move = move[self.fit]
        self.secants.remember(self.everything, move, change[self.fit] + self.penalty * move)

    def solve(self, options: SolverOptions) -> Path:
        tolerance, most_steps = self._limits(options)
        active = advanced = self.everything
        converged = np.zeros(len(active), dtype=bool)
        for iteration in range(1, most_steps + 1):
            cost = self._cost()
            if len(advanced):
                # The floor gives separable classes, whose cost tends to zero, a goal to reach.
                goal = tolerance * np.maximum(np.abs(cost), 1e-3 * self.weight)
                if iteration >= PATIENCE and self._is_lost_in_noise(advanced, goal):
                    self._leave_float32(advanced)
                    cost = self._cost()
                self._plan_steps(advanced)
                if iteration > 1:
                    self._renew_hessians(advanced, goal, cost, iteration >= PATIENCE)
                left = self._fall_left(advanced) if iteration > 1 else self.fall[advanced]
                converged[advanced] = left <= (goal * self._trust())[advanced]
                self.last_fall[advanced] = self.fall[advanced]
            # A problem whose step has shrunk to nothing is given up, unconverged.
            active = active[~converged[active] & (self.length[active] > 1e-12)]
            if len(active) == 0:
                break
            advanced = self._try_steps(active, cost[active])
        return self._path(converged, iteration)

    def _limits(self, options: SolverOptions) -> tuple[float, int]:
        """The tolerance, and the most steps."""
        if self.is_whole:
            return options.tolerance, options.max_iter
        tolerance = max(options.tolerance, options.slow_tolerance)
        if self.curvature is None:
            # A diagonal understates the fall that is left, and takes many more steps.
            return tolerance / 100, 10 * options.max_iter
        return tolerance, options.max_iter

    def _cost(self) -> np.ndarray:
        coef = self.points.coef
        return self.points.loss + 0.5 * np.vecdot(self.penalty * coef, coef)

    def _is_lost_in_noise(self, which: np.ndarray, goal: np.ndarray) -> bool:
        """Whether rounding alone promises a fall above the goal, so that it is never met.

        The slope p − 1 of a sure softmax has few digits. Where classes are separated only λ bends
        the cost, and an error e in the gradient looks like a fall of e² / λ.
        """
        if not self.objective.is_rough or self.shape[0] == 1:
            return False
        noise = SLOPE_NOISE * self.objective.row_weight * self.weight[which]
        spread = self.objective.moments.spread[self.fit[which], 1:]
        bend = (self.term_penalty[which, 1:] / spread**2).min(axis=1)
        return bool((noise > bend * goal[which]).any())

    def _leave_float32(self, which: np.ndarray) -> None:
        self.objective, points = replace(self.objective, may_be_rough=False), self.points
        points.loss, gradient = self.objective.unpenalized(
            self.fit, points.coef.reshape(-1, *self.shape)
        )
        points.gradient = gradient.reshape(points.coef.shape)
        self.secants.forget(which)

    def _fall_left(self, which: np.ndarray) -> np.ndarray:
        """After the planned step, which will shrink it about as the last one did."""
        fall = self.fall[which]
        return fall * np.minimum(5 * fall / self.last_fall[which] + 1e-3, 1.0)

    def _trust(self) -> np.ndarray | float:
        """Curvature fades with the loss, so a Hessian from a higher loss understates the fall."""
        if self.curvature is None:
            return 1.0
        floor = 1e-9 * self.weight
        return np.minimum((np.abs(self.points.loss) + floor) / (self.points.loss_then + floor), 1)

    def _path(self, converged: np.ndarray, iterations: int) -> Path:
        # The last step is tiny and safe, so it is taken without a pass to check it.
        points, moments, step = self.points, self.objective.moments, self.step * converged[:, None]
        train_loss = np.maximum(points.loss + np.vecdot(points.gradient, step), 0) / self.weight
        if self.lambdas[-1] == 0:
            longest = np.abs(step * np.tile(moments.spread[self.fit], self.shape[0])).max(axis=1)
            converged &= (longest <= RUNAWAY_STEP) | (self.lambdas[self.rung] > 0)

        def by_fit(values: np.ndarray, *shape: int) -> np.ndarray:
            return values.reshape(len(self.lambdas), -1, *shape).swapaxes(0, 1)

        coef = by_fit(points.coef + step, *self.shape)
        return Path(self.lambdas, coef, by_fit(train_loss), by_fit(converged), moments, iterations)

    def _plan_steps(self, which: np.ndarray) -> None:
        own = slice(None) if len(which) == len(self.fit) else which
        gradient = self.points.gradient[own] + self.penalty[own] * self.points.coef[own]
        precondition = partial(self._precondition, which)
        uphill = self.secants.solve(own, gradient, precondition, rescale=self.curvature is None)
        self.step[own], self.length[own] = -uphill, 1.0
        self.fall[own] = np.maximum(np.vecdot(gradient, uphill), 1e-300)

    def _try_steps(self, which: np.ndarray, cost: np.ndarray) -> np.ndarray:
        """Take each step that lowers its cost enough, and shorten the others for the next pass."""
        points, penalty = self.points, self.penalty[which]
        move = self.length[which, None] * self.step[which]
        coef = points.coef[which] + move
        loss, gradient = self.objective.unpenalized(self.fit[which], coef.reshape(-1, *self.shape))
        gradient = gradient.reshape(coef.shape)
        rise = loss + 0.5 * np.vecdot(penalty * coef, coef) - cost
        promised = self.length[which] * self.fall[which]
        points.moved[which] += np.sqrt(promised)
        rounding = 1e-7 if self.objective.is_rough else 1e-13
        good = rise <= rounding * (np.abs(cost) + self.weight[which]) - 1e-4 * promised
        if not good.all():
            # The lowest point of the parabola through what is known, within safe bounds.
            excess = np.nan_to_num(rise[~good], nan=np.inf) + promised[~good]
            self.length[which[~good]] *= np.clip(0.5 * promised[~good] / excess, 0.05, 0.5)
            which, move, coef, penalty = which[good], move[good], coef[good], penalty[good]
            loss, gradient = loss[good], gradient[good]
        self.secants.remember(which, move, gradient - points.gradient[which] + penalty * move)
        points.coef[which], points.loss[which], points.gradient[which] = coef, loss, gradient
        return which

    def _precondition(self, which: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        gradient = self._projected(which, gradient.reshape(-1, *self.shape))
        if self.curvature is not None:
            factors = map(self.factors.__getitem__, which.tolist())
            step = self.curvature.solve(factors, gradient.reshape(len(which), -1))
        else:
            # The diagonal of the Hessian in centred terms, which part from the intercept.
            moments, fits = self.objective.moments, self.fit[which]
            mean = moments.mean[fits, None, 1:]
            bend = self.objective.loss.max_curvature * self.weight[which, None]
            gradient[..., 1:] -= gradient[..., :1] * mean
            step = gradient / (bend * moments.spread[fits] ** 2 + self.term_penalty[which])[:, None]
            step[..., 0] -= np.vecdot(step[..., 1:] * self.free[which, None, 1:], mean)
        return self._projected(which, step.reshape(gradient.shape)).reshape(len(which), -1)

    def _projected(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Without what changes no probability: idle terms, and a shift common to all classes."""
        if self.shape[0] > 1:
            values -= values.mean(axis=1, keepdims=True)
        if self.objective.has_idle_terms:
            values *= self.free[which, None]
        return values

    def _renew_hessians(
        self, which: np.ndarray, goal: np.ndarray, cost: np.ndarray, is_late: bool
    ) -> None:
        stale = self._stale(which, goal * self._trust(), cost)
        if is_late and self.is_whole:
            stale = np.union1d(stale, which[~self.is_exact[which]])
            self.is_exact[stale] = True
        self._refresh(stale)

    def _stale(self, which: np.ndarray, goal: np.ndarray, cost: np.ndarray) -> np.ndarray:
        """The problems for which a new Hessian would cost less than the passes that it saves."""
        if self.curvature is None:
            return which[:0]
        fall, rung, shares = self.fall[which], self.rung[which], self.shares[which]
        pace = np.minimum(fall / self.last_fall[which] + 1e-300, 0.9)
        passes_left = (np.log(goal[which]) - np.log(fall)) / np.log(pace)
        sharing = np.where(shares, np.bincount(rung, shares)[rung], 1)
        # Blocks alone converge slowly however new they are, so they are renewed less readily.
        far = 1e-4 if self.is_whole else 5e-2
        has_moved = self.points.moved[which] ** 2 > far * np.abs(cost[which])
        stale = (passes_left > 3 + self.curvature.cost_in_passes / sharing) & has_moved
        if stale.any():
            # A shared Hessian is renewed for all of its fits at once.
            stale |= shares & (np.bincount(rung, stale & shares)[rung] > 0)
        return which[stale]

    def _refresh(self, which: np.ndarray) -> None:
        if self.curvature is None or len(which) == 0:
            return
        coef, exact = self.points.coef[which].reshape(-1, *self.shape), self.is_exact[which]
        groups = np.where(self.shares[which] & ~exact, self.rung[which], -1)
        train = self.objective.train[self.fit[which]]
        hessians = self.curvature.measure(coef, train, groups, bool(exact.any()))
        for problem, hessian in zip(which, hessians, strict=True):
            self.points.hessians[problem] = hessian
        self.points.moved[which] = 0.0
        self.points.loss_then[which] = np.abs(self.points.loss[which])
        if self.is_whole:
            # A whole Hessian knows better than the steps before it. Its blocks alone do not.
            self.secants.forget(which)
        self._factorize(which)
        self._plan_steps(which)

    def _factorize(self, which: np.ndarray) -> None:
        if self.curvature is None:
            return
        hessians = [self.points.hessians[problem] for problem in which]
        penalties = self.objective.pinned(self.fit[which], self.term_penalty[which])
        factors = self.curvature.factorize(hessians, penalties)
        self.factors.update(zip(which.tolist(), factors, strict=True))
