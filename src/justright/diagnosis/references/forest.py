"""Extremely randomized trees, shrunk and calibrated on their out-of-bag rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from justright.diagnosis.references.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.diagnosis.references.calibration import Calibration, calibrate
from justright.diagnosis.references.losses import is_numeric

_BAG_SHARE = 0.75
_MAX_BAG = 10_000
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
        trees = _grow(matrix, targets, in_bag * weights, rng)
        nodes = _Nodes(trees)
        leaves = _leaves(trees, nodes.firsts, matrix)
        votes = (~in_bag / np.maximum((~in_bag).sum(axis=0), 1)).astype(np.float32)

        lowest = np.inf
        for shrinkage in _SHRINKAGES:
            values = nodes.shrunk(shrinkage)
            held_out = sum(values[at].T * vote for at, vote in zip(leaves, votes, strict=True))
            error = _error(np.asarray(held_out), targets, weights)
            if error >= lowest:
                break
            lowest, best_values, best_held_out = error, values, np.asarray(held_out, dtype=float)
        return Forest(trees, nodes.firsts, best_values, calibrate(best_held_out, targets, weights))


class ShrunkForestRegressor(_ShrunkForest, SelfTuningRegressor):
    """Extra trees in which each split counts for less the fewer rows it was made on.

    A split of n rows is scaled by n / (n + s), which is hierarchical shrinkage. Out-of-bag rows
    choose s, and a final correction of the predictions.
    """


class ShrunkForestClassifier(_ShrunkForest, SelfTuningClassifier):
    """`ShrunkForestRegressor` for classes, with probabilities calibrated on out-of-bag rows."""


def _error(held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Squared error after the best straight-line correction, since calibration follows."""
    mean = (targets @ weights / weights.sum())[:, None]
    moved = held_out - mean
    slope = (moved * (targets - mean)).sum(0) @ weights / ((moved**2).sum(0) @ weights + 1e-12)
    return float(((targets - mean - np.clip(slope, 0, 1.3) * moved) ** 2).sum(axis=0) @ weights)


def _grow(
    matrix: np.ndarray, targets: np.ndarray, bags: np.ndarray, rng: np.random.Generator
) -> list[Any]:
    n_columns = matrix.shape[1]
    numeric = is_numeric(targets)
    kind = ExtraTreeRegressor if numeric else ExtraTreeClassifier
    settings = {
        "max_features": min(n_columns, round(np.sqrt(n_columns) * (3 if numeric else 1.5))),
        "min_samples_split": 3,
        "random_state": np.random.RandomState(rng.integers(2**32)),
    }
    y = targets[0] if numeric else targets.argmax(axis=0)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return [kind(**settings).fit(matrix, y, bag, check_input=False).tree_ for bag in bags]


def _leaves(trees: list[Any], firsts: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.array([tree.apply(matrix) for tree in trees]) + firsts[:, None]


class _Nodes:
    """The nodes of all the trees, numbered in one sequence and grouped by depth."""

    def __init__(self, trees: list[Any]) -> None:
        counts = [tree.node_count for tree in trees]
        self.firsts = np.cumsum([0, *counts[:-1]])
        self.means = np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float32)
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
