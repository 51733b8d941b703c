"""The penalized cost of many fits, and its gradient, in one pass over the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from justright.linear.arrays import Array, namespace, sum_by
from justright.linear.basis import Basis
from justright.linear.blocks import Block
from justright.linear.loop import Loop
from justright.linear.losses import LogisticLoss, Loss, SquaredLoss, constant_scores
from justright.linear.moments import Moments, by_fit, measure, weighted

# A class that a fit never sees counts as this much of a row, which keeps its intercept finite.
UNSEEN_CLASS_ROWS = 0.5


def _slopes(block: Block, loss: Loss, coef: Array, train: Array) -> tuple[Array, Array]:
    xp = namespace(coef)
    n_fits, n_outputs, size = coef.shape
    scores = xp.reshape(coef, (-1, size)) @ block.terms
    losses, slopes = loss.slope(xp.reshape(scores, (n_fits, n_outputs, -1)), block.labels.y)
    weight = xp.empty((n_fits, scores.shape[1]))
    for cell, rows in block.runs:
        weight[:, rows] = train[:, cell : cell + 1]
    if block.labels.weight is not None:
        weight *= block.labels.weight
    slopes *= weight[:, None, :]
    gradient = xp.reshape(slopes, scores.shape) @ block.terms.T
    return xp.vecdot(losses, weight), xp.reshape(gradient, coef.shape)


def _target_sums(block: Block, n_classes: int) -> dict[int, Array]:
    """The weight of each class, or the weighted sum of y."""
    weight, y = weighted(block)[:, None], block.labels.y
    if n_classes == 0:
        return {cell: y[rows] @ weight[rows, :] for cell, rows in block.runs}
    return {cell: sum_by(y[rows], weight[rows, :], n_classes)[:, 0] for cell, rows in block.runs}


@dataclass(frozen=True)
class Objective:
    """Σ weight · loss + λ/2 Σ (penalty_scale · coefficient)², for each fit in `train`."""

    loop: Loop
    basis: Basis
    cells: np.ndarray  # all that any fit trains on
    loss: Loss
    train: np.ndarray  # (n_fits, n_cells)

    @cached_property
    def moments(self) -> Moments:
        return measure(self.loop, self.basis, self.train, self.cells)

    @cached_property
    def penalty(self) -> np.ndarray:
        """(n_fits, n_terms), to be multiplied by λ. The intercept's is zero."""
        penalty = self.moments.penalty_scale**2
        penalty[:, 0] = 0.0
        return penalty

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's target sums, and the part of them that was lent to unseen classes."""
        if isinstance(self.loss, SquaredLoss):
            sums = by_fit(self.train, self.loop.total(_target_sums, self.basis, self.cells, 0))
            return sums, np.zeros_like(sums)
        n_classes = max(self.loss.n_outputs, 2)
        sums = by_fit(self.train, self.loop.total(_target_sums, self.basis, self.cells, n_classes))
        weight = sums.sum(axis=1, keepdims=True)
        lent = (sums == 0) * np.minimum(UNSEEN_CLASS_ROWS, weight / (2 * n_classes))
        lent -= lent.sum(axis=1, keepdims=True) * sums / weight
        return sums + lent, lent[:, 1:] if isinstance(self.loss, LogisticLoss) else lent

    def constant(self) -> np.ndarray:
        """(n_fits, n_outputs, n_terms): the solution as λ grows without end."""
        coef = np.zeros((len(self.train), self.loss.n_outputs, self.basis.size))
        coef[..., 0] = constant_scores(self.loss, self._targets[0], self.moments.weight)
        return coef

    def unpenalized(self, fits: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The summed loss and its gradient, of fits[i] at coef[i]."""
        member = self.train[fits].astype(float)
        loss, gradient = self.loop.total(_slopes, self.basis, self.cells, self.loss, coef, member)
        if self._targets[1].any():
            lent = self._targets[1][fits][:, :, None] * self.moments.mean[fits, None]
            loss -= np.sum(lent * coef, axis=(1, 2))
            gradient -= lent
        return loss, gradient
