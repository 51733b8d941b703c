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
# Fits share work once a Hessian takes this many products and they have this many rows a term.
TALL_WORK, ROWS_TO_SPARE = 1.5e7, 6
MANY_CLASSES = 8
# Sums of weights far from 1 would leave the range of float32.
ORDINARY_WEIGHT = 1e12


def _loss_and_gradient(
    block: Block, loss: Loss, coef: Array, member: Array | None, is_rough: bool
) -> tuple[Array, Array]:
    xp, (n_fits, n_outputs, size) = namespace(coef), coef.shape
    # Rounding each row's loss and slope is harmless. Rounding the products costs a digit or two,
    # which is worth it only where many classes make them most of the work.
    loss_type = xp.float32 if is_rough else xp.float64
    product_type = loss_type if n_outputs >= MANY_CLASSES else xp.float64
    terms = cast(block.terms, product_type)
    scores = cast(xp.reshape(coef, (-1, size)), product_type) @ terms
    by_output = xp.reshape(cast(scores, loss_type), (n_fits, n_outputs, -1))
    weight = block.labels.weight
    if member is not None:
        weight = member if weight is None else member * weight
    total, slopes = loss.with_gradient(by_output, block.labels.y, weight)
    gradient = xp.reshape(cast(slopes, product_type), scores.shape) @ terms.T
    return total, xp.reshape(cast(gradient, xp.float64), coef.shape)


def _slopes(
    block: Block, loss: Loss, coef: Array, train: Array, is_rough: bool
) -> tuple[Array, Array]:
    """Each fit's summed loss (n_fits,) and its gradient, over its own rows of the block."""
    if len(block.runs) > 1:
        return _loss_and_gradient(block, loss, coef, block.membership(train), is_rough)
    # The block is of one cell, so a fit has all of its rows or none.
    xp, inside = namespace(coef), train[:, block.runs[0][0]] > 0
    own = coef[inside]
    if own.shape[0] == coef.shape[0]:
        return _loss_and_gradient(block, loss, coef, None, is_rough)
    totals, gradients = xp.zeros(coef.shape[0]), xp.zeros(coef.shape)
    totals[inside], gradients[inside] = _loss_and_gradient(block, loss, own, None, is_rough)
    return totals, gradients


def _sums(block: Block, n_classes: int) -> dict[int, Array]:
    """For each cell: the sums of the terms and their squares, then of y or of each class."""
    xp, weight, y = namespace(block.labels.y), block.weights, block.labels.y
    targets = y[None, :]
    if n_classes:
        targets = xp.astype(xp.arange(n_classes, dtype=y.dtype)[:, None] == y, xp.float64)
    powers = power_sums(block)
    return {
        cell: xp.concat([powers[cell], targets[:, rows] @ weight[rows]])
        for cell, rows in block.runs
    }


def with_unseen_classes(
    loss: Loss, sums: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each fit's target sums, and for each output the part that was lent to unseen classes.

    What is lent counts as targets of the mean row.
    """
    if isinstance(loss, SquaredLoss):
        return sums, np.zeros_like(sums)
    n_classes = sums.shape[1]
    weight = sums.sum(axis=1, keepdims=True)
    share = np.minimum(UNSEEN_CLASS_ROWS / rows[:, None], 1 / (2 * n_classes))
    lent = (sums == 0) * share * weight
    lent -= lent.sum(axis=1, keepdims=True) * sums / weight
    return sums + lent, lent[:, 1:] if isinstance(loss, LogisticLoss) else lent


@dataclass(frozen=True)
class Totals:
    """The rows that some fits share, and the sums that any degree up to `basis` needs of them."""

    loop: Loop
    basis: Basis
    cells: np.ndarray
    loss: Loss

    def of(
        self, function: Callable[..., Any], basis: Basis, train: np.ndarray, *arguments: Any
    ) -> Any:
        """A pass that skips the blocks on which none of the fits in `train` trains."""
        options: dict[str, Any] = {"n_outputs": self.loss.n_outputs, "needed": train.any(axis=0)}
        return self.loop.total(function, basis, self.cells, *arguments, **options)

    @cached_property
    def by_cell(self) -> dict[int, np.ndarray]:
        n_classes = 0 if isinstance(self.loss, SquaredLoss) else max(self.loss.n_outputs, 2)
        return self.of(_sums, self.basis, self.cells[None], n_classes)


@dataclass(frozen=True)
class Objective:
    """Σ weight · loss + λ/2 Σ (penalty_scale · coefficient)², for each fit in `train`."""

    totals: Totals
    basis: Basis
    train: np.ndarray  # (n_fits, n_cells)
    may_be_rough: bool = False  # the caller needs no more digits than float32 gives

    @property
    def loss(self) -> Loss:
        return self.totals.loss

    @cached_property
    def _sums(self) -> list[np.ndarray]:
        size = self.totals.basis.size
        return np.split(by_fit(self.train, self.totals.by_cell), [size, 2 * size], axis=1)

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.basis, *(sums[:, : self.basis.size] for sums in self._sums[:2]))

    @cached_property
    def rows(self) -> np.ndarray:
        return self.train @ self.totals.loop.counts

    @cached_property
    def row_weight(self) -> float:
        """The mean weight of a row."""
        return float(self.moments.weight.sum() / self.rows.sum())

    @cached_property
    def is_rough(self) -> bool:
        """Whether each row's loss is worked out in float32, which is far quicker."""
        return self.may_be_rough and 1 / ORDINARY_WEIGHT < self.row_weight < ORDINARY_WEIGHT

    @property
    def rows_per_term(self) -> np.ndarray:
        return self.rows / self.basis.size

    @cached_property
    def has_rows_to_spare(self) -> np.ndarray:
        """For each fit, whether its rows settle it so well that it is much like the others."""
        return self.rows_per_term >= ROWS_TO_SPARE

    @cached_property
    def is_tall(self) -> bool:
        """Whether passes cost enough, and fits are alike enough, for them to share work."""
        work = self.totals.loop.n_rows * self.loss.n_outputs * (self.basis.size + 20) ** 2
        return work > TALL_WORK and bool(self.has_rows_to_spare.any())

    @cached_property
    def free(self) -> np.ndarray:
        """(n_fits, n_terms): the intercept, and the terms that vary."""
        free = self.moments.varies.copy()
        free[:, 0] = True
        return free

    @cached_property
    def has_idle_terms(self) -> bool:
        return not self.free.all()

    def pinned(self, fits: np.ndarray | int, penalty: np.ndarray) -> np.ndarray:
        """With so large a penalty on idle terms that they leave the others' equations."""
        return np.where(self.free[fits], penalty, 1e20 * self.row_weight)

    @cached_property
    def penalty(self) -> np.ndarray:
        """(n_fits, n_terms), to be multiplied by λ. The intercept's is zero."""
        penalty = self.moments.penalty_scale**2
        penalty[:, 0] = 0.0
        return penalty

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray]:
        return with_unseen_classes(self.loss, self._sums[2], self.rows)

    def constant(self) -> np.ndarray:
        """(n_fits, n_outputs, n_terms): the solution as λ grows without end."""
        coef = np.zeros((len(self.train), self.loss.n_outputs, self.basis.size))
        coef[..., 0] = self.loss.best_constant(self._targets[0] / self.moments.weight[:, None])
        return coef

    def unpenalized(self, fits: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The summed loss and its gradient, of fits[i] at coef[i]."""
        member = self.train[fits].astype(float)
        arguments = (self.loss, coef, member, self.is_rough)
        loss, gradient = self.totals.of(_slopes, self.basis, member, *arguments)
        if self._targets[1].any():
            lent = self._targets[1][fits][:, :, None] * self.moments.mean[fits, None]
            loss -= np.sum(lent * coef, axis=(1, 2))
            gradient -= lent
        return loss, gradient
