"""Which columns carry signal: a quick forward selection among lines, curves and products."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.models.reference.inputs import (
    Scaling,
    correlations,
    effective_weights,
    one_hot,
    standardized,
)

_MAX_ROWS = 5000
_MAX_PAIRED_COLUMNS = 300
_MAX_TARGETS = 4
_MAX_PASSES = 8
_PER_PASS = 16


@dataclass(frozen=True)
class Screening:
    ranking: np.ndarray  # every column, the most useful first
    n_useful: int  # how many of them were selected
    nonlinear: list[int]  # the columns selected for a curve or a product


def rank_columns(
    matrix: Any, y: np.ndarray, n_classes: int | None, sample_weight: Any = None
) -> tuple[np.ndarray, int]:
    """All the columns from the most useful to the least, and how many of them carry signal.

    They may carry it alone or in a pair. `n_classes` is 0 or None for a numeric `y`.
    """
    weights = effective_weights(sample_weight, len(y))
    counted = weights > 0
    matrix, y, weights = matrix[counted], np.asarray(y)[counted], weights[counted]
    if n_classes:
        targets = one_hot(np.unique(y, return_inverse=True)[1], n_classes)
    else:
        targets = standardized(y[None].astype(float), weights)
    scaling = Scaling.learn(matrix, targets, weights)
    rest = np.setdiff1d(np.arange(matrix.shape[1]), scaling.kept)
    if not scaling.kept.size:
        return rest, 0
    if rest.size:
        rest = rest[np.argsort(-correlations(matrix, targets, weights)[rest], kind="stable")]
    found = screen_columns(scaling(matrix), targets, weights, matrix.shape[1])
    return np.concatenate([scaling.kept[found.ranking], rest]), found.n_useful


def screen_columns(
    columns: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_searched: int
) -> Screening:
    """Select by least squares among standardized columns, the survivors of `n_searched`.

    Each pass scores every candidate against the residuals, then tries the best few exactly.
    """
    if len(weights) > _MAX_ROWS:
        rows = np.random.default_rng(0).permutation(len(weights))[:_MAX_ROWS]
        columns, targets, weights = columns[:, rows], targets[:, rows], weights[rows]
    n_columns = len(columns)
    fit = _ForwardFit(targets, weights)
    shapes = _shapes(columns, weights)
    bounded = shapes[n_columns : 2 * n_columns]
    # A term must explain more than the luckiest of its kind would by chance.
    line_penalty = 2 * np.log(n_searched) + 2 * len(fit.residuals)
    penalties = line_penalty + np.repeat([0, 2, 4, 6, 6], n_columns)  # in the order of `_shapes`
    pair_penalty = line_penalty + 2 * np.log(n_searched) + 3

    strengths = np.zeros(n_columns)
    nonlinear: list[int] = []
    for _ in range(_MAX_PASSES):
        residuals = fit.in_noise_units(fit.residuals) * np.sqrt(weights / weights.sum())
        residuals = residuals.astype(np.float32)
        margins = ((residuals @ shapes.T) ** 2).sum(axis=0) - penalties
        best_margins = margins.reshape(-1, n_columns).max(axis=0)
        singles = np.argsort(-margins)[:_PER_PASS]
        pairs = _best_pairs(bounded, residuals, np.argsort(-best_margins)[:_MAX_PAIRED_COLUMNS])
        candidates = np.vstack([shapes[singles], bounded[pairs].prod(axis=1)])
        members = [*(singles % n_columns)[:, None].tolist(), *pairs.tolist()]
        accepted = fit.extend(
            candidates, np.r_[penalties[singles], np.full(len(pairs), pair_penalty)]
        )
        for position, explained in accepted:
            strengths[members[position]] += explained
            # Products come after the singles, and the first two shapes are as good as lines.
            if position >= len(singles) or singles[position] >= 2 * n_columns:
                nonlinear += members[position]
        if not accepted:
            break
    ranking = np.lexsort([-best_margins, -strengths])
    return Screening(ranking, int(np.count_nonzero(strengths)), list(dict.fromkeys(nonlinear)))


def _shapes(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Five standardized functions of each column, as (5 × n_columns, n_rows)."""
    lines = columns.astype(np.float32)
    bounded = np.tanh(lines / 2)
    shapes = np.vstack([lines, bounded, bounded**2, np.sin(6 * bounded), np.cos(8 * bounded)])
    shares = (weights / weights.sum()).astype(np.float32)
    shapes -= (shapes @ shares)[:, None]
    shapes /= np.sqrt(shapes**2 @ shares + 1e-6)[:, None]
    return shapes


def _best_pairs(bounded: np.ndarray, residuals: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The few pairs of columns whose products follow the residuals best, as (n_pairs, 2)."""
    chosen = bounded[among]
    scores = sum(((chosen * residual) @ chosen.T) ** 2 for residual in residuals[:_MAX_TARGETS])
    scores = np.triu(scores, 1)
    firsts = np.argsort(-scores.max(axis=1))[: min(_PER_PASS // 2, len(among) - 1)]
    return among[np.column_stack([firsts, scores[firsts].argmax(axis=1)])]


class _ForwardFit:
    """Weighted least squares that takes in one term at a time."""

    def __init__(self, targets: np.ndarray, weights: np.ndarray) -> None:
        self.roots = np.sqrt(weights)
        self.basis = (self.roots / np.linalg.norm(self.roots))[None]  # orthonormal
        # One-hot classes add up to 1, so the first says nothing new.
        self.residuals = standardized(targets[1:] if len(targets) > 1 else targets, weights)
        self.residuals *= self.roots

    def in_noise_units(self, by_target: np.ndarray) -> np.ndarray:
        """Rescale an (n_targets, …) array so that the noise is uncorrelated, of variance 1."""
        noise = self.residuals @ self.residuals.T / max(len(self.roots) - len(self.basis), 1)
        return np.linalg.inv(np.linalg.cholesky(noise + 1e-9 * np.eye(len(noise)))) @ by_target

    def extend(self, candidates: np.ndarray, penalties: np.ndarray) -> list[tuple[int, float]]:
        """Take the candidates that exceed their penalty; return which, and what each explains."""
        candidates = candidates * self.roots
        candidates -= (candidates @ self.basis.T) @ self.basis
        accepted = []
        while len(self.basis) < len(self.roots) / 2:
            norms = np.einsum("ij,ij->i", candidates, candidates) + 1e-4
            slopes = self.residuals @ candidates.T / np.sqrt(norms)
            margins = (self.in_noise_units(slopes) ** 2).sum(axis=0) - penalties
            best = int(margins.argmax())
            if margins[best] <= 0:
                break
            direction = candidates[best] / np.linalg.norm(candidates[best])
            self.basis = np.vstack([self.basis, direction])
            self.residuals -= np.outer(self.residuals @ direction, direction)
            candidates -= np.outer(candidates @ direction, direction)
            accepted.append((best, float(slopes[:, best] @ slopes[:, best])))
        return accepted
