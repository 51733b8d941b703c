"""The penalized cost of many fits, and its gradient, in one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from justright.models.arrays import Array, cast, namespace
from justright.models.losses import LogisticLoss, Loss, SquaredLoss
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import Moments, by_fit, power_sums

# A class that a fit never sees counts as this much of a row, which keeps its intercept finite.
UNSEEN_CLASS_ROWS = 0.5


def _loss_and_gradient(
    block: Block, loss: Loss, coef: Array, weight: Array | None, in_float32: bool
) -> tuple[Array, Array]:
    xp, (n_fits, n_outputs, size) = namespace(coef), coef.shape
    scores = xp.reshape(xp.reshape(coef, (-1, size)) @ block.terms, (n_fits, n_outputs, -1))
    # Rounding each row's loss and gradient is harmless. Rounding the products would cost digits.
    scores = cast(scores, xp.float32 if in_float32 else xp.float64)
    total, by_row = loss.with_gradient(scores, block.labels.y, weight)
    gradient = xp.reshape(cast(by_row, xp.float64), (n_fits * n_outputs, -1)) @ block.terms.T
    return total, xp.reshape(gradient, coef.shape)


def _over_own_rows(
    block: Block, loss: Loss, coef: Array, train: Array, in_float32: bool
) -> tuple[Array, Array]:
    """Each fit's summed loss (n_fits,) and its gradient, over its own rows of the block."""
    if len(block.runs) > 1:
        return _loss_and_gradient(block, loss, coef, block.fit_weights(train), in_float32)
    # The block is of one cell, so a fit has all of its rows or none.
    xp, inside = namespace(coef), train[:, block.runs[0][0]] > 0
    totals, gradients = xp.zeros(coef.shape[0]), xp.zeros(coef.shape)
    totals[inside], gradients[inside] = _loss_and_gradient(
        block, loss, coef[inside], block.labels.weight, in_float32
    )
    return totals, gradients


def _sums(block: Block, loss: Loss) -> dict[int, Array]:
    """For each cell: the sums of the terms and their squares, then of y or of each class."""
    xp, weight, y = namespace(block.labels.y), block.weights, block.labels.y
    targets = y[None, :]
    if not isinstance(loss, SquaredLoss):
        classes = xp.arange(max(loss.n_outputs, 2), dtype=y.dtype)
        targets = xp.astype(classes[:, None] == y, xp.float64)
    powers = power_sums(block)
    return {
        cell: xp.concat([powers[cell], targets[:, rows] @ weight[rows]])
        for cell, rows in block.runs
    }


def with_unseen_classes(
    loss: Loss, sums: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each fit's sums of y or of each class with pseudocounts, and those for each output.

    A pseudocount moves weight from the seen classes to an unseen one, at the mean row.
    """
    if isinstance(loss, SquaredLoss):
        return sums, np.zeros_like(sums)
    weight = sums.sum(axis=1, keepdims=True)
    share = np.minimum(UNSEEN_CLASS_ROWS / rows[:, None], 1 / (2 * sums.shape[1]))
    counts = (sums == 0) * share * weight
    counts -= counts.sum(axis=1, keepdims=True) * sums / weight
    return sums + counts, counts[:, 1:] if isinstance(loss, LogisticLoss) else counts


@dataclass(frozen=True)
class PrimalSolver:
    """The base of the iterative solvers over the terms. One pass of sums serves every degree."""

    loop: Loop
    basis: Basis
    cells: np.ndarray
    loss: Loss

    @cached_property
    def sums_by_cell(self) -> dict[int, np.ndarray]:
        n_outputs = self.loss.n_outputs
        return self.loop.total(_sums, self.basis, self.cells, self.loss, n_outputs=n_outputs)


class Objective:
    """Σ weight · loss + λ/2 Σ (penalty_scale · coefficient)², for each fit in `train`."""

    def __init__(self, solver: PrimalSolver, degree: int, train: np.ndarray) -> None:
        self.loop, self.cells, self.loss = solver.loop, solver.cells, solver.loss
        self.basis, self.train = solver.basis.at_degree(degree), train
        size, top = self.basis.size, solver.basis.size
        sums, squares, targets = np.split(by_fit(train, solver.sums_by_cell), [top, 2 * top], 1)
        self.moments = Moments.of(self.basis, sums[:, :size], squares[:, :size])
        self.rows = train @ self.loop.counts
        self.row_weight = float(self.moments.weight.sum() / self.rows.sum())  # the mean
        self._targets, self._pseudocounts = with_unseen_classes(self.loss, targets, self.rows)
        is_intercept = np.arange(size) == 0
        # Both are (n_fits, n_terms). A term that does not vary is not free: it stays at zero.
        self.free = self.moments.varies | is_intercept
        self.penalty = self.moments.penalty_scale**2 * ~is_intercept  # to be multiplied by λ

    def total(self, function: Callable[..., Any], fits: np.ndarray, *arguments: Any) -> Any:
        """A pass that skips the blocks on which none of these fits trains."""
        needed, n_outputs = self.train[fits].any(axis=0), self.loss.n_outputs
        return self.loop.total(
            function, self.basis, self.cells, *arguments, n_outputs=n_outputs, needed=needed
        )

    def constant(self) -> np.ndarray:
        """(n_fits, n_outputs, n_terms): the solution as λ grows without end."""
        coef = np.zeros((len(self.train), self.loss.n_outputs, self.basis.size))
        coef[..., 0] = self.loss.best_constant(self._targets / self.moments.weight[:, None])
        return coef

    def unpenalized(
        self, fits: np.ndarray, coef: np.ndarray, in_float32: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The summed loss and its gradient, of fits[i] at coef[i]."""
        train = self.train[fits].astype(float)
        loss, gradient = self.total(_over_own_rows, fits, self.loss, coef, train, in_float32)
        if self._pseudocounts.any():
            shift = self._pseudocounts[fits][:, :, None] * self.moments.mean[fits, None]
            loss -= np.sum(shift * coef, axis=(1, 2))
            gradient -= shift
        return loss, gradient
