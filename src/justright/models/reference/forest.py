"""Extremely randomized trees, shrunk and calibrated on their out-of-bag rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.calibration import Calibration, calibrate
from justright.models.reference.inputs import is_numeric
from justright.models.reference.trees import LEAF, Trees

_BAG_SHARE = 0.7
_MAX_BAG = 10_000
_SHRINKAGES = (0.5, 3.0, 12.0, 50.0, 200.0)  # in rows


@dataclass(frozen=True)
class Forest:
    trees: Trees
    calibration: Calibration

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return self.calibration(self.trees.total(columns) / len(self.trees.roots))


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
        grown = _grow(matrix, targets, (weights * rows for rows in in_bag), rng)
        trees = _as_arrays(grown)
        sizes = np.concatenate([tree.weighted_n_node_samples for tree in grown])
        leaves = np.array([tree.apply(matrix) for tree in grown]) + trees.roots[:, None]

        least = np.inf
        for shrinkage in _SHRINKAGES:
            values = _shrunk_values(trees, sizes / (sizes + shrinkage))
            held_out = _out_of_bag(values, leaves, ~in_bag)
            error = ((held_out - targets) ** 2).sum(axis=0) @ weights
            if error > least:
                break
            least, best_values, best_held_out = error, values, held_out
        calibration = calibrate(best_held_out, targets, weights)
        return Forest(replace(trees, values=best_values), calibration)


class ShrunkForestRegressor(_ShrunkForest, SelfTuningRegressor):
    """Extra trees in which each split counts for less the fewer rows it was made on.

    A split of n rows is scaled by n / (n + s), which is hierarchical shrinkage. Out-of-bag rows
    choose s, and a final correction of the predictions.

    Args:
        n_trees: How many trees are averaged.
        random_state: The seed.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> ShrunkForestRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.75
    True
    """


class ShrunkForestClassifier(_ShrunkForest, SelfTuningClassifier):
    """Extra trees with hierarchical shrinkage, and probabilities calibrated on out-of-bag rows.

    Args:
        n_trees: How many trees are averaged.
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> ShrunkForestClassifier().fit(*load_iris(return_X_y=True)).predict([[5, 3.5, 1.4, 0.2]])
    array([0])
    """


def _grow(
    matrix: np.ndarray, targets: np.ndarray, bags: Iterable[np.ndarray], rng: np.random.Generator
) -> list[Any]:
    """A tree, as scikit-learn's `tree_`, for the weights of each bag."""
    numeric, n_columns = is_numeric(targets), matrix.shape[1]
    # On a small table, a new generator and checks of the parameters cost as much as a tree does.
    generator, grown = np.random.RandomState(), []
    tree = (ExtraTreeRegressor if numeric else ExtraTreeClassifier)(
        max_features=min(n_columns, round(np.sqrt(n_columns) * (3 if numeric else 1.5))),
        min_samples_split=3,
        random_state=generator,
    )
    # Rounded, so that a change of units does not break ties between splits another way.
    y = targets[0].astype(np.float32) if numeric else targets.argmax(axis=0)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for weights in bags:
            generator.seed(rng.integers(2**32))
            grown.append(tree.fit(matrix, y, weights, check_input=False).tree_)
    return grown


def _as_arrays(grown: list[Any]) -> Trees:
    counts = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *counts[:-1]])
    children = np.hstack([(tree.children_left, tree.children_right) for tree in grown]).T
    is_split = children >= 0
    return Trees(
        roots,
        np.where(is_split[:, 0], np.concatenate([tree.feature for tree in grown]), LEAF),
        np.concatenate([tree.threshold for tree in grown]),
        np.where(is_split, children + np.repeat(roots, counts)[:, None], LEAF).copy(order="C"),
        np.concatenate([tree.value.reshape(tree.node_count, -1) for tree in grown], dtype="f4"),
    )


def _shrunk_values(trees: Trees, kept: np.ndarray) -> np.ndarray:
    """The nodes' values when each keeps this share of the step from itself to its children."""
    values, level = trees.values.copy(), trees.roots
    while (parents := level[trees.split_columns[level] != LEAF]).size:
        level, parents = trees.children[parents].ravel(), np.repeat(parents, 2)
        steps = trees.values[level] - trees.values[parents]
        values[level] = values[parents] + kept[parents, None] * steps
    return values


def _out_of_bag(values: np.ndarray, leaves: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Each row's mean over the trees that did not see it, or else the root's value."""
    sums = np.zeros((leaves.shape[1], values.shape[1]))
    for at, rows in zip(leaves, left_out, strict=True):
        sums[rows] += values[at[rows]] - values[0]
    return values[0][:, None] + sums.T / np.maximum(left_out.sum(axis=0), 1)
