"""Gradient boosting of symmetric trees, stopped by its own cross-validation.

A symmetric tree asks the same question of every node on a level. Its questions are the best of
a random few, so scoring them is one small matrix product, shared by several boosters that each
hold out different rows. They stop together and their scores are averaged.
"""

from dataclasses import dataclass

import numpy as np

from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.losses import Loss, loss_for

_QUESTIONS = 64
_THRESHOLDS = 255
_PATIENCE = 15
_LEAF_PENALTY = 5.0  # in rows of typical curvature
_MIN_FOLDS = 5
_STRETCHES = (1.0, 1.03, 1.06, 1.1, 1.15, 1.2)
_TREES_PER_BLOCK = 32


@dataclass(frozen=True)
class BoostedTrees:
    start: np.ndarray  # (n_scores,)
    asked: np.ndarray  # (n_trees, depth): the column of each question
    thresholds: np.ndarray  # (n_trees, depth)
    values: np.ndarray  # (n_trees, 2^depth, n_scores)
    loss: Loss

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        columns = columns.astype(np.float32)
        scores = np.tile(self.start, (columns.shape[1], 1))
        for first in range(0, len(self.values), _TREES_PER_BLOCK):
            block = slice(first, first + _TREES_PER_BLOCK)
            answers = columns[self.asked[block]] > self.thresholds[block, :, None]
            n_trees, depth = answers.shape[:2]
            bits = 2 ** np.arange(depth, dtype=np.uint16)
            leaves = np.einsum("tdn,d->tn", answers, bits) + (np.arange(n_trees) << depth)[:, None]
            values = self.values[block].reshape(-1, len(self.start))
            scores += values.take(leaves, axis=0).sum(axis=0)
        return self.loss.predictions(scores.T)


class _BoostedTrees(SelfTuningModel):
    def __init__(
        self,
        max_rounds: int = 130,
        depth: int = 4,
        learning_rate: float = 0.17,
        n_boosters: int = 4,
        random_state: int | None = 0,
    ) -> None:
        self.max_rounds = max_rounds
        self.depth = depth
        self.learning_rate = learning_rate
        self.n_boosters = n_boosters
        self.random_state = random_state

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> BoostedTrees:
        rng = np.random.default_rng(self.random_state)
        loss = loss_for(targets)
        start = loss.constant(targets, weights)
        columns, targets = columns.astype(np.float32), targets.astype(np.float32)
        held_out = _held_out_rows(targets, self.n_boosters, rng)
        checking = (held_out * weights).astype(np.float32)
        learning = (~held_out * weights).astype(np.float32)[:, None]
        scores = np.tile(start[:, None], (self.n_boosters, 1, len(weights))).astype(np.float32)
        penalty = _LEAF_PENALTY * float(loss.derivatives(targets, scores)[1].mean()) + 1e-6
        questions = _Questions(columns, rng)
        boosters = np.arange(self.n_boosters)[:, None]

        def error(scores: np.ndarray) -> float:
            return np.vdot(loss.per_row(targets, scores), checking)

        trees: list[tuple[np.ndarray, ...]] = []
        errors = [error(scores)]
        first_scores = best_scores = scores
        while len(trees) < self.max_rounds and len(trees) - np.argmin(errors) < _PATIENCE:
            asked, thresholds, answers = questions.draw()
            derivatives = np.concatenate(loss.derivatives(targets, scores), axis=1) * learning
            chosen, gains, leaves, steps = _grow(derivatives, answers, self.depth, penalty)
            questions.reward(asked[chosen], gains)
            values = self.learning_rate * steps
            flat = values.reshape(-1, len(start))
            by_row = flat.take(leaves + (boosters << self.depth), axis=0)
            scores = scores + by_row.transpose(0, 2, 1)
            trees.append((asked[chosen], thresholds[chosen], values / self.n_boosters))
            errors.append(error(scores))
            if errors[-1] == min(errors):
                best_scores = scores
        # Stopping early leaves the scores too timid.
        moved = best_scores - first_scores
        stretch = min(_STRETCHES, key=lambda factor: error(first_scores + factor * moved))
        n_kept = int(np.argmin(errors)) * self.n_boosters
        asked, thresholds, values = (np.vstack(part)[:n_kept] for part in zip(*trees, strict=True))
        return BoostedTrees(start, asked, thresholds, stretch * values, loss)


class BoostedTreesRegressor(_BoostedTrees, SelfTuningRegressor):
    """The average of `n_boosters` gradient boosters of symmetric trees with `depth` levels.

    Each holds out different rows, and all stop at the round where those rows' loss is lowest.
    """


class BoostedTreesClassifier(_BoostedTrees, SelfTuningClassifier):
    """`BoostedTreesRegressor` for log loss."""


def _held_out_rows(targets: np.ndarray, n_boosters: int, rng: np.random.Generator) -> np.ndarray:
    """Disjoint masks, one for each booster, that are spread evenly over the targets."""
    n_rows = targets.shape[1]
    n_folds = max(n_boosters, _MIN_FOLDS)
    order = np.lexsort([rng.random(n_rows), *targets])
    return np.argsort(order) % n_folds == np.arange(n_boosters)[:, None]


class _Questions:
    """Random questions "is this column above that value?", favouring columns that have helped."""

    def __init__(self, columns: np.ndarray, rng: np.random.Generator) -> None:
        self.columns, self.rng = columns, rng
        self.merits = np.zeros(len(columns))
        ordered = np.sort(columns, axis=1)
        ranks = np.linspace(0, ordered.shape[1] - 2, _THRESHOLDS + 2)[1:-1].astype(int)
        halfway = (ordered[:, ranks] + ordered[:, ranks + 1]) / 2
        # Nothing lies above the largest value, so ask about the one before it.
        is_top = ordered == ordered[:, -1:]
        below_top = np.where(is_top, ordered[:, :1], ordered).max(axis=1, keepdims=True)
        self.thresholds = np.minimum(halfway, (below_top + ordered[:, -1:]) / 2)
        # A column with two values has only one question to offer.
        self.variety = np.where(np.ptp(self.thresholds, axis=1) > 0, 1.0, 0.3)
        self.variety /= self.variety.sum()

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Columns, thresholds, and every row's answers as (n_questions, n_rows)."""
        favour = np.sqrt(self.merits)
        chances = np.cumsum(self.variety + favour / (favour.sum() + 1e-12))
        evenly = (np.arange(_QUESTIONS) + self.rng.random()) / _QUESTIONS
        asked = np.searchsorted(chances, evenly * chances[-1])
        thresholds = self.thresholds[asked, self.rng.integers(_THRESHOLDS, size=_QUESTIONS)]
        return asked, thresholds, (self.columns[asked] > thresholds[:, None]).astype(np.float32)

    def reward(self, asked: np.ndarray, gains: np.ndarray) -> None:
        earned = np.bincount(asked.ravel(), np.maximum(gains, 0).ravel(), len(self.merits))
        self.merits = 0.95 * self.merits + earned / (earned.sum() + 1e-12)


def _grow(
    derivatives: np.ndarray, answers: np.ndarray, depth: int, penalty: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree for each booster: its questions, their gains, each row's leaf and Newton steps.

    `derivatives` is (n_boosters, 2 × n_scores, n_rows): residuals, then curvatures.
    """
    n_boosters, width, n_rows = derivatives.shape
    n_scores = width // 2
    boosters = np.arange(n_boosters)
    leaves = np.zeros((n_boosters, n_rows), dtype=np.float32)
    chosen = np.empty((n_boosters, depth), dtype=int)
    qualities = np.empty((n_boosters, depth + 1))

    def sums_above(rows: np.ndarray) -> np.ndarray:
        return (rows.reshape(-1, n_rows) @ answers.T).reshape(*rows.shape[:-1], -1)

    def quality(sums: np.ndarray) -> np.ndarray:
        return (sums[:, :, :n_scores] ** 2 / (np.abs(sums[:, :, n_scores:]) + penalty)).sum((1, 2))

    # Axes: booster, leaf, derivative, and then row or question.
    by_leaf = derivatives[:, None]
    above, totals = sums_above(by_leaf), by_leaf.sum(axis=-1, keepdims=True)
    qualities[:, :1] = quality(totals)
    for level in range(depth):
        sides = np.concatenate([totals - above, above], axis=1)
        offered = quality(sides)
        best = chosen[:, level] = offered.argmax(axis=1)
        qualities[:, level + 1] = offered[boosters, best]
        totals = sides[boosters, :, :, best][..., None]
        said_yes = answers[best]
        leaves += said_yes * 2**level
        if level + 1 < depth:
            yes_rows = by_leaf * said_yes[:, None, None]
            yes_above = sums_above(yes_rows)
            above = np.concatenate([above - yes_above, yes_above], axis=1)
            if level + 2 < depth:
                by_leaf = np.concatenate([by_leaf - yes_rows, yes_rows], axis=1)
    steps = totals[:, :, :n_scores, 0] / (np.abs(totals[:, :, n_scores:, 0]) + penalty)
    return chosen, np.diff(qualities), leaves.astype(int), steps
