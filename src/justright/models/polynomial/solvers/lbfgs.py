"""L-BFGS for many problems at once (Nocedal and Wright, Numerical Optimization, section 7.2)."""

from collections.abc import Callable

import numpy as np


class LbfgsHistory:
    """The last few steps s of each problem, and the changes y in its gradient."""

    def __init__(self, shape: tuple[int, int], memory: int) -> None:
        self.shape, self.memory = shape, memory
        # s, y and ρ = 1 / (s · y), which is 0 for a problem that took no part.
        self._pairs: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def update(self, which: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
        s, y = np.zeros((2, *self.shape))
        s[which], y[which] = step, change
        curvature = np.vecdot(s, y)
        rho = 1 / np.where(curvature > 0, curvature, np.inf)
        self._pairs = [*self._pairs[1 - self.memory :], (s, y, rho)]

    def clear(self, which: np.ndarray) -> None:
        for _, _, rho in self._pairs:
            rho[which] = 0.0
        self._pairs = [(s, y, rho) for s, y, rho in self._pairs if rho.any()]

    def solve(
        self,
        which: np.ndarray | slice,
        gradient: np.ndarray,
        precondition: Callable[[np.ndarray], np.ndarray],
        rescale: bool,
    ) -> np.ndarray:
        """The two-loop recursion. `precondition` may overwrite its argument.

        `rescale` is for one that has the shape of the inverse Hessian, but not its size.
        """
        pairs = [(s[which], y[which], rho[which]) for s, y, rho in self._pairs]
        direction, alphas = gradient.copy(), []
        for s, y, rho in reversed(pairs):
            alphas.append(rho * np.vecdot(s, direction))
            direction -= alphas[-1][:, None] * y
        direction = precondition(direction)
        if pairs and rescale:
            _, y, rho = pairs[-1]
            curvature = rho * np.vecdot(y, precondition(y.copy()))
            direction /= np.where(curvature > 0, curvature, 1.0)[:, None]
        for (s, y, rho), alpha in zip(pairs, reversed(alphas), strict=True):
            direction += (alpha - rho * np.vecdot(y, direction))[:, None] * s
        return direction
