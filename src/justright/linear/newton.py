"""Logistic regression for many fits and λ at once, by Newton steps on reused Hessians.

All problems of a wave (some λ × all fits) share each pass over the rows. A Hessian costs many
gradients, so it is kept for as long as it serves, and L-BFGS updates make up for its age. With a
diagonal in its place, the same iteration serves tables too wide for a Hessian.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from justright.linear.basis import Basis
from justright.linear.curvature import Curvature, factorize, solve
from justright.linear.loop import Loop
from justright.linear.losses import Loss
from justright.linear.objective import Objective, Totals
from justright.linear.path import Effort, Path

# Steps that L-BFGS remembers. On a very wide table each costs as much as a pass over the rows.
MEMORY, WIDE_MEMORY = 20, 3
# A wave takes in the λ for which one Newton step promises at most (REACH / work of a pass)² of the
# loss. A wide wave takes more steps for each λ, but fewer passes in all.
REACH = 6e4
# A penalty this large takes a term that does not vary out of the others' equations.
IDLE_PENALTY = 1e100
WIDEST_HESSIAN = 2500
PILOT = Effort(tolerance=1e-4, worst_condition=np.inf, max_iter=30)
# From this iteration on, a problem gets Hessians of its own, in float64.
PATIENCE = 14
# At λ = 0, a standardized step this long that no longer lowers the cost means separable classes.
RUNAWAY_STEP = 0.05


@dataclass
class Points:
    """Where each problem stands. All arrays have one entry per problem."""

    coef: np.ndarray  # flat
    loss: np.ndarray  # without the penalty
    gradient: np.ndarray
    moved: np.ndarray  # how far it is from where its Hessian was taken
    hessians: list[np.ndarray] = field(default_factory=list)

    def take(self, which: np.ndarray) -> "Points":
        hessians = [self.hessians[i] for i in which] if self.hessians else []
        return Points(
            self.coef[which], self.loss[which], self.gradient[which], self.moved[which], hessians
        )


class NewtonSolver:
    def __init__(self, loop: Loop, basis: Basis, cells: np.ndarray, loss: Loss) -> None:
        self.basis, self.totals = basis, Totals(loop, basis, cells, loss)

    def paths(
        self,
        degree: int,
        train: np.ndarray,
        lambdas: np.ndarray,
        effort: Effort,
        start: np.ndarray | None = None,
    ) -> Iterator[Path]:
        objective = Objective(self.totals, self.basis.at_degree(degree), train)
        fits, flat = np.arange(len(train)), (len(train), -1)
        sizes = objective.moments.weight
        if start is None and len(train) > 1 and objective.is_tall:
            # The long way from a constant is made by one fit, and the others start from there.
            (pilot,) = self.paths(degree, train[[sizes.argmax()]], lambdas[:1], PILOT)
            start = pilot.coef[0, 0]
        coef = objective.constant() if start is None else np.tile(start, (len(train), 1, 1))
        loss, gradient = objective.unpenalized(fits, coef)
        points = Points(coef.reshape(flat), loss, gradient.reshape(flat), np.zeros(len(train)))
        stride = None
        while len(lambdas):
            count = _within_reach(objective, points, lambdas[: effort.widest_wave])
            wave, lambdas = Wave(objective, lambdas[:count], points, effort), lambdas[count:]
            if stride is not None:
                wave.remember_stride(*stride)
            yield wave.solve()
            reached = wave.points.take(fits + (count - 1) * len(fits))
            if points.hessians:
                earlier = wave.points.take(fits + (count - 2) * len(fits)) if count > 1 else points
                stride = reached.coef - earlier.coef, reached.gradient - earlier.gradient
            points = reached


def _within_reach(objective: Objective, points: Points, lambdas: np.ndarray) -> int:
    """How many of these λ have solutions so near that the current points are a good start."""
    if len(lambdas) == 1 or not points.hessians:
        return 1
    free, coef = objective.free[0], points.coef[0].reshape(-1, objective.basis.size)

    work = objective.totals.loop.n_rows * len(coef) * (coef.shape[1] + 200)
    reach = min((REACH / work) ** 2, 0.1)

    def is_far(at: int) -> bool:
        penalty = lambdas[at] * objective.penalty[0]
        gradient = points.gradient[0] + (penalty * coef).ravel()
        factors = factorize(points.hessians[0], np.where(free, penalty, IDLE_PENALTY))
        return bool(gradient @ solve(factors, gradient) > reach * points.loss[0])

    if not is_far(len(lambdas) - 1):
        return len(lambdas)
    return bisect_left(range(len(lambdas) - 1), True, lo=1, key=is_far)


class Wave:
    """One problem for each λ and fit, ordered by λ first."""

    def __init__(
        self, objective: Objective, lambdas: np.ndarray, start: Points, effort: Effort
    ) -> None:
        self.objective, self.lambdas, self.effort = objective, lambdas, effort
        loss, basis = objective.loss, objective.basis
        self.shape = (loss.n_outputs, basis.size)
        self.rung, self.fit = np.divmod(np.arange(len(lambdas) * len(start.loss)), len(start.loss))
        self.points = start.take(self.fit)
        self.term_penalty = lambdas[self.rung, None] * objective.penalty[self.fit]
        self.penalty = np.tile(self.term_penalty, loss.n_outputs)
        self.free = objective.free[self.fit]
        self.history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.factors: dict[int, list[np.ndarray]] = {}
        self.curvature = None
        wide = basis.columns.stays_sparse or basis.size > WIDEST_HESSIAN
        if not wide:
            self.curvature = Curvature(objective.totals, basis)
        self.shares = objective.is_tall & objective.has_rows_to_spare[self.fit]
        self.all_free = bool(self.free.all())

    def solve(self) -> Path:
        points, count = self.points, len(self.fit)
        weight = self.objective.moments.weight[self.fit]
        tolerance = self.effort.tolerance
        if self.curvature is None:
            # A diagonal understates the fall that is left.
            tolerance = max(tolerance, self.effort.slow_tolerance) / 100
        elif not self._can_be_exact():
            tolerance = max(tolerance, self.effort.slow_tolerance)
        active, step = np.arange(count), np.zeros_like(points.coef)
        converged = np.zeros(count, dtype=bool)
        length, fall, before = np.ones(count), np.zeros(count), np.full(count, np.inf)
        advanced, exact = active, np.zeros(count, dtype=bool)
        self._prepare(active)
        budget = self.effort.max_iter * (1 if self.curvature else 10)
        for iteration in range(1, budget + 1):
            cost = points.loss + 0.5 * np.vecdot(self.penalty * points.coef, points.coef)
            goal = tolerance * np.maximum(np.abs(cost), 1e-3 * weight)
            if len(advanced):
                step[advanced], fall[advanced] = self._steps(advanced)
                stale = (
                    self._stale(advanced, fall, before, goal, cost)
                    if iteration > 1
                    else advanced[:0]
                )
                if iteration >= PATIENCE and self._can_be_exact():
                    stale = np.union1d(stale, advanced[~exact[advanced]])
                    exact[stale] = True
                if len(stale):
                    self._refresh(stale, exact=bool(exact[stale].any()))
                    step[stale], fall[stale] = self._steps(stale)
                # The step itself will shrink what is left, about as the last one did.
                shrink = np.minimum(5 * fall[advanced] / before[advanced] + 1e-3, 1.0)
                converged[advanced] = (
                    fall[advanced] * (shrink if iteration > 1 else 1) <= goal[advanced]
                )
                before[advanced], length[advanced] = np.maximum(fall[advanced], 1e-300), 1.0
            active = active[~converged[active] & (length[active] > 1e-12)]
            if len(active) == 0:
                break
            advanced = self._try(active, step, length, fall, cost)
        # The last step is tiny and safe, so it is taken without a pass to check it.
        step[~converged] = 0.0
        coef = points.coef + step
        train_loss = (points.loss + np.vecdot(points.gradient, step)) / weight
        if self.lambdas[-1] == 0:
            spread = np.tile(self.objective.moments.spread[self.fit], self.shape[0])
            runs_away = np.abs(step * spread).max(axis=1) > RUNAWAY_STEP
            converged &= ~(runs_away & (self.lambdas[self.rung] == 0))

        def by_fit(values: np.ndarray, *shape: int) -> np.ndarray:
            return values.reshape(len(self.lambdas), -1, *shape).swapaxes(0, 1)

        return Path(
            self.lambdas,
            by_fit(coef, *self.shape),
            by_fit(np.maximum(train_loss, 0)),
            by_fit(converged),
            self.objective.moments,
            iteration,
        )

    def _try(
        self,
        active: np.ndarray,
        step: np.ndarray,
        length: np.ndarray,
        fall: np.ndarray,
        cost: np.ndarray,
    ) -> np.ndarray:
        """Take each step that lowers its cost enough, and shorten the others for the next pass."""
        points, penalty = self.points, self.penalty[active]
        move = length[active, None] * step[active]
        coef = points.coef[active] + move
        loss, gradient = self.objective.unpenalized(self.fit[active], coef.reshape(-1, *self.shape))
        gradient = gradient.reshape(coef.shape)
        rise = loss + 0.5 * np.vecdot(penalty * coef, coef) - cost[active]
        promised = length[active] * fall[active]
        rounding = 1e-13 * (np.abs(cost[active]) + self.objective.moments.weight[self.fit[active]])
        good = rise <= rounding - 1e-4 * promised
        if not good.all():
            # The lowest point of the parabola through what is known, within safe bounds.
            excess = np.nan_to_num(rise[~good], nan=np.inf) + promised[~good]
            length[active[~good]] *= np.clip(0.5 * promised[~good] / excess, 0.05, 0.5)
            points.moved[active[~good]] += np.sqrt(promised[~good])
            active, move, coef, penalty = active[good], move[good], coef[good], penalty[good]
            loss, gradient, promised = loss[good], gradient[good], promised[good]
        change = gradient - points.gradient[active] + penalty * move
        self._remember(active, move, change)
        points.coef[active], points.loss[active], points.gradient[active] = coef, loss, gradient
        points.moved[active] += np.sqrt(promised)
        return active

    def remember_stride(self, move: np.ndarray, change: np.ndarray) -> None:
        """The path goes on much as it came, so its last stride tells the curvature that matters."""
        move = move[self.fit]
        self._remember(np.arange(len(move)), move, change[self.fit] + self.penalty * move)

    def _remember(self, which: np.ndarray, move: np.ndarray, change: np.ndarray) -> None:
        moves, changes = np.zeros((2, *self.points.coef.shape))
        inverse = np.zeros(len(moves))
        bend = np.vecdot(move, change)
        moves[which], changes[which] = move, change
        inverse[which] = (bend > 0) / np.where(bend > 0, bend, 1.0)
        memory = MEMORY if self.curvature else WIDE_MEMORY
        self.history = [*self.history[1 - memory :], (moves, changes, inverse)]

    def _steps(self, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each problem's step, by the L-BFGS two-loop recursion, and the fall that it promises."""
        pick = slice(None) if len(which) == len(self.fit) else which
        gradient = self.points.gradient[pick] + self.penalty[pick] * self.points.coef[pick]
        history = [(s[pick], y[pick], inverse[pick]) for s, y, inverse in self.history]
        step, shares = gradient.copy(), []
        for move, change, inverse in reversed(history):
            shares.append(inverse * np.vecdot(move, step))
            step -= shares[-1][:, None] * change
        step = self._precondition(which, step)
        if history and self.curvature is None:
            _, change, inverse = history[-1]
            bend = inverse * np.vecdot(change, self._precondition(which, change.copy()))
            step /= np.where(bend > 0, bend, 1.0)[:, None]
        for (move, change, inverse), share in zip(history, reversed(shares), strict=True):
            step += (share - inverse * np.vecdot(change, step))[:, None] * move
        return -step, np.maximum(np.vecdot(gradient, step), 0.0)

    def _precondition(self, which: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        gradient = self._projected(which, gradient.reshape(-1, *self.shape))
        if self.curvature is not None:
            flat = gradient.reshape(len(which), -1)
            factors = map(self.factors.__getitem__, which.tolist())
            step = np.array(list(map(solve, factors, flat)))
            step = step.reshape(gradient.shape)
        else:
            # The diagonal of the Hessian in centred terms, which part from the intercept.
            moments, fits = self.objective.moments, self.fit[which]
            mean = moments.mean[fits, None, 1:]
            bend = self.objective.loss.steepest_curvature * moments.weight[fits, None]
            gradient[..., 1:] -= gradient[..., :1] * mean
            step = gradient / (bend * moments.spread[fits] ** 2 + self.term_penalty[which])[:, None]
            step[..., 0] -= np.vecdot(step[..., 1:] * self.free[which, None, 1:], mean)
        return self._projected(which, step).reshape(len(which), -1)

    def _projected(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Without what changes no probability: idle terms, and a shift common to all classes."""
        if self.shape[0] > 1:
            values -= values.mean(axis=1, keepdims=True)
        if not self.all_free:
            values *= self.free[which, None]
        return values

    def _can_be_exact(self) -> bool:
        return self.curvature is not None and (self.shape[0] == 1 or self.curvature.coupled)

    def _stale(
        self,
        which: np.ndarray,
        fall: np.ndarray,
        before: np.ndarray,
        goal: np.ndarray,
        cost: np.ndarray,
    ) -> np.ndarray:
        """The problems for which a new Hessian would cost less than the passes that it saves."""
        if self.curvature is None:
            return which[:0]
        fall, goal = np.maximum(fall[which], 1e-300), goal[which]
        pace = np.minimum(fall / before[which] + 1e-300, 0.9)
        passes_left = np.log(goal / fall) / np.log(pace)
        rung = self.rung[which]
        shares = self.shares[which]
        sharing = np.where(shares, np.bincount(rung, shares)[rung], 1)
        # Blocks alone converge slowly however new they are, so they are renewed less readily.
        far = 1e-4 if self._can_be_exact() else 5e-2
        has_moved = self.points.moved[which] ** 2 > far * np.abs(cost[which])
        stale = (passes_left > 3 + self.curvature.cost_in_passes / sharing) & has_moved
        if stale.any():
            stale |= shares & (np.bincount(rung, stale & shares)[rung] > 0)
        return which[stale]

    def _prepare(self, everything: np.ndarray) -> None:
        if self.curvature is None:
            return
        if self.points.hessians:
            self._factorize(everything)
            return
        # Every λ of the first wave starts from the same point.
        first = everything[self.rung == 0]
        hessians = self._measure(first, np.full(len(first), self.objective.is_tall))
        self.points.hessians = [hessians[fit] for fit in self.fit]
        self._factorize(everything)

    def _measure(self, which: np.ndarray, shared: np.ndarray, exact: bool = False) -> list[Any]:
        assert self.curvature is not None
        coef = self.points.coef[which].reshape(-1, *self.shape)
        train = self.objective.train[self.fit[which]]
        found: dict[int, np.ndarray] = {}
        shared = shared & (np.count_nonzero(shared) > 1)
        if shared.any():
            hessians = self.curvature.shared(coef[shared], train[shared], self.rung[which[shared]])
            found |= dict(zip(which[shared], hessians, strict=True))
        if not shared.all():
            hessians = self.curvature.own(coef[~shared], train[~shared], exact)
            found |= dict(zip(which[~shared], hessians, strict=True))
        return [found[problem] for problem in which]

    def _refresh(self, which: np.ndarray, exact: bool) -> None:
        hessians = self._measure(which, self.shares[which] & (not exact), exact)
        for problem, hessian in zip(which, hessians, strict=True):
            self.points.hessians[problem] = hessian
        self.points.moved[which] = 0.0
        if self._can_be_exact():
            # A whole Hessian knows better than the steps before it. Its blocks alone do not.
            for _, _, inverse in self.history:
                inverse[which] = 0.0
            self.history = [entry for entry in self.history if entry[2].any()]
        self._factorize(which)

    def _factorize(self, which: np.ndarray) -> None:
        penalty = np.where(self.free, self.term_penalty, IDLE_PENALTY)
        for problem in which.tolist():
            self.factors[problem] = factorize(self.points.hessians[problem], penalty[problem])
