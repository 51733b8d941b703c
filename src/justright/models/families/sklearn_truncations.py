"""How scikit-learn's boosters, forests, trees and neighbours are cut down after a fit."""

from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from justright.models.families.truncation import Truncation, count
from justright.table.rows import as_indexable, take_rows

_LEAF = -1  # a leaf's child, in `tree_.children_left`


def truncations(estimator: Any) -> list[Truncation]:
    match type(estimator).__name__.removesuffix("Regressor").removesuffix("Classifier"):
        case "GradientBoosting":
            return [Truncation("n_estimators", _stop_at_stage)]
        case "HistGradientBoosting":
            return [Truncation("max_iter", _stop_at_stage)]
        case "RandomForest" | "ExtraTrees":
            return [Truncation("n_estimators", _keep_first_trees), *_prunings(estimator)]
        case "DecisionTree":
            return _prunings(estimator)
        case "KNeighbors" if estimator.metric != "precomputed":
            return [Truncation("n_neighbors", _use_nearest)]
    return []


def _stop_at_stage(booster: Any, rounds: int) -> None:
    # A copy's methods, since a model that held its own would never be freed without a collection.
    for method in ("predict", "predict_proba"):
        if staged := getattr(copy(booster), f"staged_{method}", None):
            setattr(booster, method, partial(_stage, staged, rounds))


def _stage(staged: Callable[[Any], Iterator[np.ndarray]], rounds: int, X: Any) -> np.ndarray:
    """Or the last, if the booster stopped early."""
    return deque(islice(staged(X), rounds), maxlen=1).pop()


def _keep_first_trees(forest: Any, n_trees: int) -> None:
    del forest.estimators_[n_trees:]


def _prunings(estimator: Any) -> list[Truncation]:
    found = [Truncation("ccp_alpha", _prune_by_cost, _size_at_alpha)]
    # A deeper tree draws more random numbers, so cut short it is the tree of some other seed.
    is_unseeded = estimator.random_state is None
    if is_unseeded and estimator.max_leaf_nodes is None and estimator.ccp_alpha == 0:
        found.append(Truncation("max_depth", _prune_to_depth, _size_at_depth))
    return found


def _size_at_alpha(alpha: Any) -> float | None:
    return -float(alpha) if isinstance(alpha, Real) and 0 <= float(alpha) < np.inf else None


def _size_at_depth(depth: Any) -> float | None:
    return np.inf if depth is None else count(depth)


def _trees(fitted: Any) -> list[Any]:
    return [each.tree_ for each in getattr(fitted, "estimators_", [fitted])]


def _splits_by_depth(tree: Any) -> Iterator[np.ndarray]:
    left, right, nodes = tree.children_left, tree.children_right, np.array([0])
    while (splits := nodes[left[nodes] != _LEAF]).size:
        yield splits
        nodes = np.concatenate([left[splits], right[splits]])


def _make_leaves(tree: Any, nodes: np.ndarray) -> None:
    """These arrays are views of the tree, and every node already holds its own prediction."""
    tree.children_left[nodes] = tree.children_right[nodes] = _LEAF


def _prune_to_depth(fitted: Any, depth: int | None) -> None:
    if depth is None:
        return
    for tree in _trees(fitted):
        for splits in islice(_splits_by_depth(tree), depth, depth + 1):
            _make_leaves(tree, splits)


def _prune_by_cost(fitted: Any, alpha: float) -> None:
    """Minimize impurity + alpha × leaves, from the leaves up (Breiman et al., 1984, chapter 10)."""
    if alpha == 0:
        return
    for tree in _trees(fitted):
        weights = tree.weighted_n_node_samples
        cost = tree.impurity * weights / weights[0] + alpha
        for splits in reversed(list(_splits_by_depth(tree))):
            if_split = cost[tree.children_left[splits]] + cost[tree.children_right[splits]]
            _make_leaves(tree, splits[cost[splits] <= if_split])
            cost[splits] = np.minimum(cost[splits], if_split)


def _use_nearest(model: Any, k: int) -> None:
    if not isinstance(model.kneighbors, _OneSearch):
        model.kneighbors = _OneSearch(copy(model).kneighbors, k)
    model.n_neighbors = model.kneighbors.k = k


class _OneSearch:
    """Stands in for `kneighbors`. The first search, at the largest k, answers the others."""

    def __init__(self, search: Callable[..., Any], k: int) -> None:
        self.search, self.k = search, k
        self.found: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, X: Any, return_distance: bool = True) -> Any:
        k = self.k
        self.found = self.found or self.search(X, k)
        distances, rows = (each[:, :k].copy() for each in self.found)
        # Which of two rows at one distance is kept depends on k, so those are searched again.
        tied = np.isclose(distances[:, -1:], self.found[0][:, k : k + 1], atol=0).any(axis=1)
        if tied.any():
            distances[tied], rows[tied] = self.search(take_rows(as_indexable(X), tied), k)
        return (distances, rows) if return_distance else rows
