"""Newton's method on a batch of problems, some λ × all fits, that share each pass over the rows.

A Hessian costs many gradients, so it is kept for as long as it serves, and L-BFGS updates make up
for its age. With a diagonal in its place, the same iteration serves tables too wide for one.
The *decrement* gᵀH⁻¹g of a step is twice the fall in cost that it promises.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from justright.models.polynomial.solvers.hessian import Factors, Hessians
from justright.models.polynomial.solvers.lbfgs import LbfgsHistory
from justright.models.polynomial.solvers.objective import Objective
from justright.models.polynomial.solvers.path import Path, SolverOptions

# Steps that L-BFGS remembers. On a very wide table each costs as much as a pass over the rows.
MEMORY, WIDE_MEMORY = 20, 3
# From this iteration on, a problem is slow, and gets float64 Hessians of its own.
SLOW_ITERATIONS = 14
# Losses are taken in float32 down to this tolerance, if a row's weight is within that factor of 1.
FLOAT32_TOLERANCE, FLOAT32_WEIGHT = 1e-9, 1e12
# The square of float32's error in a row's softmax gradient, with room to spare.
FLOAT32_NOISE = 1e-12
# The share of the promised fall that a step must deliver (Nocedal and Wright, section 3.1).
ARMIJO = 1e-4
# At λ = 0, a standardized step this long that no longer lowers the cost means separable classes.
DIVERGING_STEP = 0.05


@dataclass
class Iterates:
    """Where each problem stands. All fields have one entry per problem."""

    coef: np.ndarray  # flat
    loss: np.ndarray  # without the penalty
    gradient: np.ndarray
    hessians: list[np.ndarray]  # empty for a table that is too wide for them
    loss_at_hessian: np.ndarray
    distance: np.ndarray  # from where the Hessian was taken, in its norm

    def take(self, which: np.ndarray) -> "Iterates":
        hessians = [self.hessians[at] for at in which] if self.hessians else []
        here = (self.coef[which], self.loss[which], self.gradient[which])
        return Iterates(*here, hessians, self.loss_at_hessian[which], self.distance[which])


class BatchedNewton:
    """One problem for each λ and fit, ordered by λ first. `which` picks some of the problems."""

    def __init__(
        self,
        objective: Objective,
        hessians: Hessians | None,
        lambdas: np.ndarray,
        start: Iterates,
        options: SolverOptions,
        shares_hessian: np.ndarray,
    ) -> None:
        """`start` and `shares_hessian` (with the other fits at a λ) have an entry for each fit."""
        self.objective, self.hessians, self.lambdas = objective, hessians, lambdas
        self.shape = (objective.loss.n_outputs, objective.basis.size)
        self.problems = np.arange(len(lambdas) * len(start.loss))
        self.lambda_index, self.fit = np.divmod(self.problems, len(start.loss))
        self.iterates, self.shares_hessian = start.take(self.fit), shares_hessian[self.fit]
        self.weight, self.free = objective.moments.weight[self.fit], objective.free[self.fit]
        self.term_penalty = lambdas[self.lambda_index, None] * objective.penalty[self.fit]
        self.penalty = np.tile(self.term_penalty, self.shape[0])

        self.has_full_hessian = hessians is not None and not hessians.is_block_diagonal
        self.tolerance = options.tolerance if self.has_full_hessian else options.block_tolerance
        self.max_iter = options.max_iter
        if hessians is None:
            # A diagonal understates the fall that is left, and takes many more steps.
            self.tolerance, self.max_iter = self.tolerance / 100, 10 * self.max_iter
        is_ordinary = 1 / FLOAT32_WEIGHT < objective.row_weight < FLOAT32_WEIGHT
        self.in_float32 = options.tolerance >= FLOAT32_TOLERANCE and is_ordinary
        self.is_slow = np.zeros(len(self.fit), dtype=bool)

        self.history = LbfgsHistory(self.penalty.shape, MEMORY if hessians else WIDE_MEMORY)
        self.factors: dict[int, Factors] = {}
        if hessians is not None:
            self._factorize(hessians, self.problems)
        # The next step, how much of it to take, its decrement, and that of the step before.
        self.step, self.length = np.zeros_like(self.penalty), np.ones(len(self.fit))
        self.decrement, self.last_decrement = np.zeros((2, len(self.fit)))

    def solve(self) -> Path:
        active = moved = self.problems
        converged = np.zeros(len(active), dtype=bool)
        for iteration in range(1, self.max_iter + 1):
            if len(moved):
                converged[moved] = self._plan_and_check(moved, iteration)
            # A problem whose step has shrunk to nothing is given up, unconverged.
            active = active[~converged[active] & (self.length[active] > 1e-12)]
            if len(active) == 0:
                break
            moved = self._try_steps(active)
        return self._path(converged, iteration)

    def _plan_and_check(self, which: np.ndarray, iteration: int) -> np.ndarray:
        """Plan the next steps, and say which of them will be the last."""
        # The floor gives separable classes, whose cost tends to zero, a goal to reach.
        goal = self.tolerance * np.maximum(np.abs(self._cost()), 1e-3 * self.weight)
        if iteration >= SLOW_ITERATIONS and self._needs_float64(which, goal):
            self.in_float32 = False
            self.iterates.loss, self.iterates.gradient = self._loss(self.fit, self.iterates.coef)
            self.history.clear(which)
        self._plan_steps(which)
        if iteration > 1 and self.hessians is not None:
            self._renew_hessians(self.hessians, which, goal, iteration >= SLOW_ITERATIONS)
        left = self.decrement[which]
        if iteration > 1:
            # The planned step will shrink the decrement about as the last one did.
            left *= np.minimum(5 * left / self.last_decrement[which] + 1e-3, 1.0)
        self.last_decrement[which] = self.decrement[which]
        return left <= (goal * self._trust())[which]

    def _loss(self, fits: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_output = coef.reshape(-1, *self.shape)
        loss, gradient = self.objective.unpenalized(fits, by_output, self.in_float32)
        return loss, gradient.reshape(coef.shape)

    def _cost(self) -> np.ndarray:
        coef = self.iterates.coef
        return self.iterates.loss + 0.5 * np.vecdot(self.penalty * coef, coef)

    def _needs_float64(self, which: np.ndarray, goal: np.ndarray) -> bool:
        """Whether rounding alone gives a decrement above the goal, so that it is never met.

        The gradient p − 1 of a sure softmax has few digits. Where classes are separated the only
        curvature is λ, and an error e in the gradient gives a decrement of e² / λ.
        """
        if not self.in_float32 or self.shape[0] == 1:
            return False
        noise = FLOAT32_NOISE * self.objective.row_weight * self.weight[which]
        spread = self.objective.moments.spread[self.fit[which], 1:]
        curvature = (self.term_penalty[which, 1:] / spread**2).min(axis=1)
        return bool((noise > curvature * goal[which]).any())

    def _trust(self) -> np.ndarray | float:
        """Curvature fades with the loss, so a Hessian from a higher loss understates the fall."""
        if self.hessians is None:
            return 1.0
        now, floor = self.iterates, 1e-9 * self.weight
        return np.minimum((np.abs(now.loss) + floor) / (now.loss_at_hessian + floor), 1)

    def _plan_steps(self, which: np.ndarray) -> None:
        own = slice(None) if len(which) == len(self.fit) else which  # a slice makes no copies
        gradient = self.iterates.gradient[own] + self.penalty[own] * self.iterates.coef[own]
        precondition = partial(self._precondition, which)
        ascent = self.history.solve(own, gradient, precondition, rescale=self.hessians is None)
        self.step[own], self.length[own] = -ascent, 1.0
        self.decrement[own] = np.maximum(np.vecdot(gradient, ascent), 1e-300)

    def _try_steps(self, which: np.ndarray) -> np.ndarray:
        """Take each step that lowers its cost enough, and shorten the others for the next pass."""
        now, penalty, cost = self.iterates, self.penalty[which], self._cost()[which]
        step = self.length[which, None] * self.step[which]
        coef = now.coef[which] + step
        loss, gradient = self._loss(self.fit[which], coef)
        rise = loss + 0.5 * np.vecdot(penalty * coef, coef) - cost
        promised = self.length[which] * self.decrement[which]
        now.distance[which] += np.sqrt(promised)
        rounding = 1e-7 if self.in_float32 else 1e-13
        good = rise <= rounding * (np.abs(cost) + self.weight[which]) - ARMIJO * promised
        if not good.all():
            # The lowest point of the parabola through what is known, within safe bounds.
            excess = np.nan_to_num(rise[~good], nan=np.inf) + promised[~good]
            self.length[which[~good]] *= np.clip(0.5 * promised[~good] / excess, 0.05, 0.5)
            which, step, coef, penalty = which[good], step[good], coef[good], penalty[good]
            loss, gradient = loss[good], gradient[good]
        self.history.update(which, step, gradient - now.gradient[which] + penalty * step)
        now.coef[which], now.loss[which], now.gradient[which] = coef, loss, gradient
        return which

    def _precondition(self, which: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        gradient = self._projected(which, gradient.reshape(-1, *self.shape))
        if self.hessians is not None:
            step = self.hessians.solve([self.factors[at] for at in which.tolist()], gradient)
        else:
            # The diagonal of the Hessian in centred terms, which part from the intercept.
            moments, fits = self.objective.moments, self.fit[which]
            mean = moments.mean[fits, None, 1:]
            curvature = self.objective.loss.max_curvature * self.weight[which, None]
            diagonal = curvature * moments.spread[fits] ** 2 + self.term_penalty[which]
            gradient[..., 1:] -= gradient[..., :1] * mean
            step = gradient / diagonal[:, None]
            step[..., 0] -= np.vecdot(step[..., 1:] * self.free[which, None, 1:], mean)
        return self._projected(which, step).reshape(len(which), -1)

    def _projected(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Without what changes no probability: constant terms, and a shift of all classes."""
        if self.shape[0] > 1:
            values -= values.mean(axis=1, keepdims=True)
        values *= self.free[which, None]
        return values

    def _renew_hessians(
        self, hessians: Hessians, which: np.ndarray, goal: np.ndarray, is_late: bool
    ) -> None:
        stale = self._stale(which, goal * self._trust(), hessians.cost)
        if is_late and self.has_full_hessian:
            stale = np.union1d(stale, which[~self.is_slow[which]])
            self.is_slow[stale] = True
        if len(stale) == 0:
            return
        now, is_slow = self.iterates, self.is_slow[stale]
        coef = now.coef[stale].reshape(-1, *self.shape)
        groups = np.where(self.shares_hessian[stale] & ~is_slow, self.lambda_index[stale], -1)
        measured = hessians.measure(self.fit[stale], coef, groups, bool(is_slow.any()))
        for problem, hessian in zip(stale, measured, strict=True):
            now.hessians[problem] = hessian
        now.distance[stale], now.loss_at_hessian[stale] = 0.0, np.abs(now.loss[stale])
        if self.has_full_hessian:
            # A full Hessian knows better than the steps before it. Its blocks alone do not.
            self.history.clear(stale)
        self._factorize(hessians, stale)
        self._plan_steps(stale)

    def _stale(self, which: np.ndarray, goal: np.ndarray, hessian_cost: float) -> np.ndarray:
        """The problems for which a new Hessian would cost less than the passes that it saves."""
        decrement, group = self.decrement[which], self.lambda_index[which]
        rate = np.minimum(decrement / self.last_decrement[which] + 1e-300, 0.9)
        passes_left = (np.log(goal[which]) - np.log(decrement)) / np.log(rate)
        shares = self.shares_hessian[which]
        n_sharing = np.where(shares, np.bincount(group, shares)[group], 1)
        # Blocks alone converge slowly however new they are, so they are renewed less readily.
        far = 1e-4 if self.has_full_hessian else 5e-2
        has_moved = self.iterates.distance[which] ** 2 > far * np.abs(self._cost()[which])
        stale = (passes_left > 3 + hessian_cost / n_sharing) & has_moved
        # A shared Hessian is renewed for all of its fits at once.
        return which[stale | shares & (np.bincount(group, stale & shares)[group] > 0)]

    def _factorize(self, hessians: Hessians, which: np.ndarray) -> None:
        # So large a penalty takes a term that is not free out of the others' equations.
        huge = 1e20 * self.objective.row_weight
        penalties = np.where(self.free[which], self.term_penalty[which], huge)
        for problem, penalty in zip(which.tolist(), penalties, strict=True):
            self.factors[problem] = hessians.factorize(self.iterates.hessians[problem], penalty)

    def _path(self, converged: np.ndarray, iterations: int) -> Path:
        # The last step is tiny and safe, so it is taken without a pass to check it.
        now, moments, step = self.iterates, self.objective.moments, self.step * converged[:, None]
        train_loss = np.maximum(now.loss + np.vecdot(now.gradient, step), 0) / self.weight
        longest = np.abs(step * np.tile(moments.spread[self.fit], self.shape[0])).max(axis=1)
        converged &= (longest <= DIVERGING_STEP) | (self.lambdas[self.lambda_index] > 0)

        def by_fit(values: np.ndarray, *shape: int) -> np.ndarray:
            return values.reshape(len(self.lambdas), -1, *shape).swapaxes(0, 1)

        coef = by_fit(now.coef + step, *self.shape)
        return Path(self.lambdas, coef, by_fit(train_loss), by_fit(converged), moments, iterations)
