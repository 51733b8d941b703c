"""A fitted polynomial: its coefficients, its predictions, and the guard on far-off rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from justright.models.arrays import Array, dense, namespace
from justright.models.polynomial.solvers.path import Path
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import Moments
from justright.parallel import single_threaded_blas, thread_map

# The guard allows this share of the training rows' range of departures beyond each end.
GUARD_MARGIN = 0.5


@dataclass(frozen=True)
class Guard:
    """Holds the polynomial near its own best straight line, so that no row can make it explode."""

    line: np.ndarray  # (n_outputs, 1 + p), on the constant and the linear terms
    low: np.ndarray  # (n_outputs,): the least and the greatest departure allowed
    high: np.ndarray


def _line_sums(block: Block, coef: Array, width: int) -> tuple[Array, Array]:
    linear = block.terms[:width, :] * block.weights
    return linear @ block.terms[:width, :].T, linear @ (coef @ block.terms).T


def _extremes(block: Block, coef: Array) -> list[Array]:
    xp, scores = namespace(coef), coef @ block.terms
    if block.labels.weight is not None:
        scores = xp.where(block.labels.weight > 0, scores, xp.zeros_like(scores))
    return [xp.min(scores, axis=1), xp.max(scores, axis=1)]


def term_centre(basis: Basis, moments: Moments, fit: int = 0) -> np.ndarray:
    """What to take from each term to reach the zero of the coefficients that users see."""
    if basis.shift is None or basis.spread is None:
        return moments.mean[fit]
    return -basis.shift[: basis.size] / basis.spread[: basis.size]


@dataclass(frozen=True)
class Polynomial:
    basis: Basis
    coef: np.ndarray  # (n_outputs, n_terms), on the basis' terms as they are
    centre: np.ndarray  # (n_terms,): users see the coefficients of (term − centre) / scale
    scale: np.ndarray
    guard: Guard | None = None
    is_amount: bool = False  # no score is below zero

    @classmethod
    def solved(cls, basis: Basis, path: Path, fit: int = 0, step: int = 0) -> "Polynomial":
        centre, scale = term_centre(basis, path.moments, fit), path.moments.penalty_scale[fit]
        return cls(basis, path.coef[fit, step], centre, scale)

    @property
    def shown_coef(self) -> np.ndarray:
        return self.coef[:, 1:] * self.scale[1:]

    @property
    def shown_intercept(self) -> np.ndarray:
        return self.coef[:, 0] + self.coef[:, 1:] @ self.centre[1:]

    def guarded(self, loop: Loop, cells: np.ndarray) -> "Polynomial":
        """With a guard that changes no prediction on the rows of `cells`."""
        if self.basis.degree == 1:
            return self
        width = 1 + loop.width
        gram, right = loop.total(_line_sums, self.basis, cells, self.coef, width)
        # A light ridge keeps the line itself tame where columns are nearly collinear.
        gram[1:, 1:] += 1e-3 * np.diag(gram.diagonal()[1:] + gram[0, 0] * 1e-9)
        line = np.linalg.solve(gram, right).T
        departure = self.coef.copy()
        departure[:, :width] -= line
        extremes = np.array(loop.total(_extremes, self.basis, cells, departure))
        low, high = extremes.min(axis=0), extremes.max(axis=0)
        margin = GUARD_MARGIN * (high - low)
        return replace(self, guard=Guard(line, low - margin, high + margin))

    def scores(self, X: Array, threads: int = 1) -> np.ndarray:
        """(n_rows, n_outputs), a block of rows at a time."""
        return self._clipped(self._in_blocks(X, threads))

    def _clipped(self, scores: Array) -> Array:
        return namespace(scores).clip(scores, 0.0, None) if self.is_amount else scores

    def _in_blocks(self, X: Array, threads: int) -> np.ndarray:
        if self.basis.columns.stays_sparse:
            weights = self.coef[:, 1:].T
            return X @ weights + (self.coef[:, 0] - self.basis.sparse_offset @ weights)
        step = max(2**18 // self.basis.size, 256)
        starts = range(0, max(X.shape[0], 1), step)
        with single_threaded_blas():
            blocks = thread_map(lambda at: self._scores(X[at : at + step]), starts, threads)
            return np.concatenate(list(blocks))

    def _scores(self, X: Array) -> np.ndarray:
        if self.basis.degree == 1 and self.basis.shift is None:
            columns = self.basis.columns
            centred = dense(X) - columns.origin
            return centred @ (self.coef[:, 1:] / columns.scale).T + self.coef[:, 0]
        with np.errstate(over="ignore", invalid="ignore"):
            return self._near_the_line(self.basis.expand(X.T))

    def of_terms(self, terms: Array) -> Array:
        """The scores (m, n_outputs) of terms (n_terms, m), on their device."""
        return self._clipped(self._near_the_line(terms))

    def _near_the_line(self, terms: Array) -> Array:
        if self.guard is None and sparse.issparse(terms):
            return (self.coef @ terms).T
        xp = namespace(terms)
        scores = (xp.asarray(self.coef) @ terms).T
        if self.guard is None:
            return scores
        line = (xp.asarray(self.guard.line) @ terms[: self.guard.line.shape[1], :]).T
        scores = xp.where(xp.isnan(scores), line, scores)
        low, high = xp.asarray(self.guard.low), xp.asarray(self.guard.high)
        return xp.minimum(xp.maximum(scores, line + low), line + high)
