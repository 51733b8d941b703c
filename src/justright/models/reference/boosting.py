"""LightGBM's gradient boosting, sized by the rows and stopped by its own cross-validation."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.models.losses import loss_for
from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.inputs import class_shares, is_numeric
from justright.models.reference.trees import LEAF, Trees

# These were chosen on the development tables of `benchmarks/populations.py`.
_PATIENCE = 10  # rounds without a gain
_LEAF_PENALTY = 5.0  # in rows of typical curvature
_FEWEST_LEAVES, _MOST_LEAVES = 10, 255
# Random thresholds smooth a fit, and the best ones find steps. Up to here, boosters use both.
_RANDOM_SPLIT_ROWS = 3000
_MOST_HELD_OUT = 10_000


@dataclass(frozen=True)
class BoostedTrees:
    start: np.ndarray  # (n_scores,): one for a number or two classes, else one for each class
    trees: list[Trees]  # for each score
    classifies: bool

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        scores = self.start[:, None] + np.vstack([each.total(columns) for each in self.trees])
        if not self.classifies:
            return scores
        return loss_for(max(len(scores), 2)).predict(scores.T).T


class _BoostedTrees(SelfTuningModel):
    _max_rows = 2_000_000

    def __init__(
        self,
        max_rounds: int | None = None,
        depth: int | None = None,
        learning_rate: float = 0.22,
        n_boosters: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.max_rounds = max_rounds
        self.depth = depth
        self.learning_rate = learning_rate
        self.n_boosters = n_boosters
        self.random_state = random_state

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> BoostedTrees:
        import lightgbm  # only here: a saved model predicts without it

        rng, n_rows = np.random.default_rng(self.random_state), len(weights)
        labels, start, objective = _objective(targets, weights)
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.depth or -1,
            "num_leaves": int(np.clip(np.sqrt(n_rows) / 3, _FEWEST_LEAVES, _MOST_LEAVES)),
            "min_data_in_leaf": 3,
            "min_data_in_bin": 1,
            "max_bin": 127 if n_rows <= _RANDOM_SPLIT_ROWS else 255,  # few rows need few
            "seed": int(rng.integers(2**31)),
            "force_col_wise": True,  # or LightGBM chooses by the clock
            "num_threads": 1,  # fits run side by side
            "verbosity": -1,
        }
        starts = np.tile(start, (n_rows, 1)).squeeze()
        n_boosters = self.n_boosters or int(np.clip(12_000 // n_rows, 1, 4))
        n_rounds = self.max_rounds or 30 + int(np.clip(n_rows / 10, 170, 600) / len(start))
        folds = _folds(labels, n_boosters, rng)
        n_random = len(folds) // 2 if n_rows <= _RANDOM_SPLIT_ROWS else 0
        data = lightgbm.Dataset(columns.T.astype("f4"), labels, weight=weights, init_score=starts)
        texts = []
        for is_random, own in ((True, folds[:n_random]), (False, folds[n_random:])):
            if own:
                texts += _boost(
                    settings | objective | {"extra_trees": is_random}, data, own, n_rounds
                )
        # A round has one tree for each score, in turn.
        grown = [tree for text in texts for tree in text.split("\nTree=")[1:]]
        trees = [_read_trees(grown[at :: len(start)], 1 / len(texts)) for at in range(len(start))]
        return BoostedTrees(start, trees, classifies=not is_numeric(targets))


class BoostedTreesRegressor(_BoostedTrees, SelfTuningRegressor):
    """The average of a few LightGBM boosters, stopped where their held-out rows' loss is lowest.

    Args:
        max_rounds: The most trees in a booster. By default 200 to 630, as the rows grow.
        depth: The most levels in a tree. By default only the leaves are limited, by the rows.
        learning_rate: What each tree is multiplied by.
        n_boosters: Each holds out different rows. By default four, down to one on long tables.
        random_state: The seed.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> BoostedTreesRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85
    True
    """


class BoostedTreesClassifier(_BoostedTrees, SelfTuningClassifier):
    """The average of a few LightGBM boosters, stopped where their held-out log loss is lowest.

    Args:
        max_rounds: The most rounds in a booster. By default more for more rows and fewer classes.
        depth: The most levels in a tree. By default only the leaves are limited, by the rows.
        learning_rate: What each tree is multiplied by.
        n_boosters: Each holds out different rows. By default four, down to one on long tables.
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> BoostedTreesClassifier().fit(*load_iris(return_X_y=True)).predict([[5, 3.5, 1.4, 0.2]])
    array([0])
    """


def _boost(settings: dict, data: Any, folds: list[tuple], n_rounds: int) -> list[str]:
    """A booster for each fold, as text. They stop together, where their held-out loss is lowest."""
    import lightgbm

    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    found: Any = lightgbm.cv(
        settings, data, n_rounds, folds, callbacks=[stop], return_cvbooster=True
    )["cvbooster"]
    return [booster.model_to_string(found.best_iteration) for booster in found.boosters]


def _objective(targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict]:
    """The labels, the scores of the best constant, and LightGBM's settings for the loss."""
    if is_numeric(targets):
        return targets[0], np.zeros(1), {"objective": "l2", "lambda_l2": _LEAF_PENALTY}
    labels, shares = targets.argmax(axis=0), class_shares(targets, weights)
    penalty = {"lambda_l2": _LEAF_PENALTY * float(np.mean(shares * (1 - shares)))}
    if len(shares) == 2:
        return labels, np.diff(np.log(shares)), {"objective": "binary", **penalty}
    return labels, np.log(shares), {"objective": "multiclass", "num_class": len(shares), **penalty}


def _folds(labels: np.ndarray, count: int, rng: np.random.Generator) -> list[tuple]:
    """Training and held-out rows for each booster, spread evenly over the labels."""
    n_folds = min(max(count, 5, len(labels) // _MOST_HELD_OUT), len(labels))
    fold = np.argsort(np.lexsort([rng.random(len(labels)), labels])) % n_folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)[:count]]


def _read_trees(texts: list[str], scale: float) -> Trees:
    """From LightGBM's model format, in which a child c < 0 is leaf number −c − 1 of its tree."""
    text = "".join(texts)

    def field(name: str, kind: type) -> np.ndarray:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype=kind)

    n_leaves = field("num_leaves", int)
    n_splits = n_leaves - 1
    # All the splits come first, and then all the leaves.
    first_split = np.cumsum(n_splits) - n_splits
    first_leaf = np.cumsum(n_leaves) - n_leaves + n_splits.sum()
    tree = np.repeat(np.arange(len(texts)), n_splits)[:, None]
    local = np.column_stack([field("left_child", int), field("right_child", int)])
    children = np.where(local >= 0, first_split[tree] + local, first_leaf[tree] - local - 1)
    then_leaves = (0, n_leaves.sum())
    return Trees(
        roots=np.where(n_splits > 0, first_split, first_leaf),
        split_columns=np.pad(field("split_feature", int), then_leaves, constant_values=LEAF),
        thresholds=np.pad(field("threshold", float), then_leaves),
        children=np.pad(children, [then_leaves, (0, 0)], constant_values=LEAF),
        values=np.pad(scale * field("leaf_value", float), (n_splits.sum(), 0))[:, None],
    )
