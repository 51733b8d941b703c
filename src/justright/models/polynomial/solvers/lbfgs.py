"""L-BFGS for many problems at once: recent steps correct an approximate Hessian."""

from collections.abc import Callable

import numpy as np


class Secants:
    """The last few moves of each problem, and how each changed its gradient."""

    def __init__(self, shape: tuple[int, int], memory: int) -> None:
        self.shape, self.memory = shape, memory
        # Moves, changes and 1 / (move · change), which is 0 for a problem that took no part.
        self._history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def remember(self, which: np.ndarray, move: np.ndarray, change: np.ndarray) -> None:
        moves, changes = np.zeros((2, *self.shape))
        inverse, bend = np.zeros(len(moves)), np.vecdot(move, change)
        moves[which], changes[which] = move, change
        inverse[which] = (bend > 0) / np.where(bend > 0, bend, 1.0)
        self._history = [*self._history[1 - self.memory :], (moves, changes, inverse)]

    def forget(self, which: np.ndarray) -> None:
        for _, _, inverse in self._history:
            inverse[which] = 0.0
        self._history = [entry for entry in self._history if entry[2].any()]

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
        history = [(s[which], y[which], inverse[which]) for s, y, inverse in self._history]
        step, shares = gradient.copy(), []
        for move, change, inverse in reversed(history):
            shares.append(inverse * np.vecdot(move, step))
            step -= shares[-1][:, None] * change
        step = precondition(step)
        if history and rescale:
            _, change, inverse = history[-1]
            bend = inverse * np.vecdot(change, precondition(change.copy()))
            step /= np.where(bend > 0, bend, 1.0)[:, None]
        for (move, change, inverse), share in zip(history, reversed(shares), strict=True):
            step += (share - inverse * np.vecdot(change, step))[:, None] * move
        return step
