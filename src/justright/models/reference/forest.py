"""Extremely randomized trees, shrunk and calibrated on their out-of-bag rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.calibration import MAX_SLOPE, Calibration, calibrate
from justright.models.reference.losses import is_numeric

_BAG_SHARE = 0.75
_MAX_BAG = 10_000
_FEW_CLASSES = 6
_SHRINKAGES = (0.5, 3.0, 12.0, 50.0, 200.0)


@dataclass(frozen=True)
class Forest:
    trees: list[Any]
    firsts: np.ndarray  # where each tree's nodes start in `values`
    values: np.ndarray  # (n_nodes, n_targets)
    calibration: Calibration

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        leaves = _leaves(self.trees, self.firsts, columns.T.astype(np.float32))
        return self.calibration(self.values[leaves].mean(axis=0, dtype=np.float64).T)


class _ShrunkForest(SelfTuningModel):
    def __init__(self, n_trees: int = 32, random_state: int | None = 0) -> None:
        self.n_trees = n_trees
        self.random_state = random_state

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Forest:
        rng = np.random.default_rng(self.random_state)
        matrix = columns.T.astype(np.float32)
        # Each row is left out of the same number of trees.
        turns = rng.permuted(np.tile(np.arange(self.n_trees)[:, None], len(weights)), axis=0)
        turns = (turns + rng.random(len(weights))) / self.n_trees
        in_bag = turns < min(_BAG_SHARE, _MAX_BAG / len(weights))
        in_bag[:, 0] |= ~in_bag.any(axis=1)
        trees = _grow(matrix, targets, weights, in_bag, rng)
        nodes = _Nodes(trees)
        leaves = _leaves(trees, nodes.firsts, matrix)

        most = -np.inf
        for shrinkage in _SHRINKAGES:
            values = nodes.shrunk(shrinkage)
            held_out, explained = _out_of_bag(values, leaves, ~in_bag, targets, weights)
            if explained < most:
                break
            most, best_values, best_held_out = explained, values, held_out
        return Forest(trees, nodes.firsts, best_values, calibrate(best_held_out, targets, weights))


class ShrunkForestRegressor(_ShrunkForest, SelfTuningRegressor):
    """Extra trees in which each split counts for less the fewer rows it was made on.

    A split of n rows is scaled by n / (n + s), which is hierarchical shrinkage. Out-of-bag rows
    choose s, and a final correction of the predictions.
    """


class ShrunkForestClassifier(_ShrunkForest, SelfTuningClassifier):
    """`ShrunkForestRegressor` for classes, with probabilities calibrated on out-of-bag rows."""


def _out_of_bag(
    values: np.ndarray,
    leaves: np.ndarray,
    left_out: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Out-of-bag predictions, and the sum of squares that the forest will explain once calibrated.

    They average fewer trees than the forest, so they are noisier. They are drawn in by that
    extra noise, or calibration would leave the forest too timid.
    """
    mean = targets @ weights / weights.sum()
    sums, squares = np.zeros(targets.T.shape), np.zeros(len(weights))
    for at, rows in zip(leaves, map(np.flatnonzero, left_out), strict=True):
        votes = values[at[rows]] - mean
        sums[rows] += votes
        squares[rows] += np.einsum("ij,ij->i", votes, votes)
    counts = np.maximum(left_out.sum(axis=0), 1)
    moved = sums.T / counts
    sizes = (moved**2).sum(axis=0)
    tree_variances = (squares - counts * sizes) / np.maximum(counts - 1, 1)
    spread = sizes @ weights + 1e-12
    extra = tree_variances * (1 / counts - 1 / len(leaves)) @ weights
    kept = max(1 - extra / spread, 0.5)
    covariance = (moved * (targets - mean[:, None])).sum(axis=0) @ weights
    slope = np.clip(covariance / (kept * spread), 0, MAX_SLOPE)
    return mean[:, None] + kept * moved, slope * (2 * covariance - slope * kept * spread)


def _grow(
    matrix: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    in_bag: np.ndarray,
    rng: np.random.Generator,
) -> list[Any]:
    n_columns = matrix.shape[1]
    n_tried = round(np.sqrt(n_columns) * (3 if is_numeric(targets) else 1.5))
    settings = {
        "max_features": min(n_columns, n_tried),
        "min_samples_split": 3,
        "random_state": np.random.RandomState(rng.integers(2**32)),
    }
    # Rounded, so that a change of units does not break ties between splits another way.
    y = targets.T.astype(np.float32)
    if len(targets) > _FEW_CLASSES or np.ptp(weights) > 0:
        kind = ExtraTreeRegressor if is_numeric(targets) else ExtraTreeClassifier
        labels = y if is_numeric(targets) else y.argmax(axis=1)
        bags: Iterator[tuple[Any, ...]] = ((matrix, labels, rows * weights) for rows in in_bag)
    else:
        # On a small table, checking weights and labels takes longer than growing the tree.
        # Squared error on one-hot classes is the Gini impurity.
        kind = ExtraTreeRegressor
        bags = ((matrix[rows], y[rows], None) for rows in in_bag)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return [kind(**settings).fit(*bag, check_input=False).tree_ for bag in bags]


def _leaves(trees: list[Any], firsts: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.array([tree.apply(matrix) for tree in trees]) + firsts[:, None]


class _Nodes:
    """The nodes of all the trees, numbered in one sequence and grouped by depth."""

    def __init__(self, trees: list[Any]) -> None:
        counts = [tree.node_count for tree in trees]
        self.firsts = np.cumsum([0, *counts[:-1]])
        self.means = np.concatenate([t.value.reshape(t.node_count, -1) for t in trees], dtype="f4")
        self.sizes = np.concatenate([tree.weighted_n_node_samples for tree in trees], dtype="f4")
        children = np.hstack([(tree.children_left, tree.children_right) for tree in trees])
        is_split = children[0] >= 0
        children += np.repeat(self.firsts, counts)
        self.levels = []
        level = self.firsts
        while (parents := level[is_split[level]]).size:
            level = children[:, parents].ravel()
            self.levels.append((np.tile(parents, 2), level))

    def shrunk(self, shrinkage: float) -> np.ndarray:
        values = self.means.copy()
        kept = (self.sizes / (self.sizes + shrinkage))[:, None]
        for parents, children in self.levels:
            change = self.means[children] - self.means[parents]
            values[children] = values[parents] + kept[parents] * change
        return values
