"""A forest's loss from a third of its trees.

The trees are independent draws, so the expected loss of B of them is about L∞ + V / B. The two
halves of a small forest give V, and with it the loss of the whole (Richardson extrapolation).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from justright.models.families.sklearn import is_forest
from justright.models.fitting import innermost
from justright.models.introspection import is_wrapped_only_in, layers
from justright.models.target_transforms import LogTargetRegressor

# With 32 of 100 trees, the loss is off by about 1%: see `benchmarks/fewer_trees.py`.
FEWEST_TREES, ONE_IN = 32, 3
Loss = TypeVar("Loss", float, np.ndarray)


def is_one_forest(model: Any) -> bool:
    """Whether its fit predicts by a single forest, which `innermost` finds."""
    is_plain = is_wrapped_only_in(model, Pipeline, TransformedTargetRegressor, LogTargetRegressor)
    return is_plain and is_forest(layers(model)[-1].estimator)


@dataclass(frozen=True)
class FewerTrees:
    n_grown: int
    n_trees: int  # of the forest that they stand for

    @classmethod
    def of(cls, model: Any) -> "FewerTrees | None":
        """None unless it is a forest of enough trees to gain from this."""
        if not is_one_forest(model):
            return None
        n_trees = layers(model)[-1].estimator.n_estimators
        n_grown = max(FEWEST_TREES, 2 * (n_trees // (2 * ONE_IN)))
        return cls(n_grown, n_trees) if n_trees >= 2 * n_grown else None

    def extrapolated(self, grown: Loss, first_half: Loss, second_half: Loss) -> Loss:
        excess = (first_half + second_half) / 2 - grown  # V / n_grown
        return grown - excess * (1 - self.n_grown / self.n_trees)


def by_halves(fitted: Any, predict: Callable[[Any], np.ndarray]) -> list[np.ndarray]:
    """What the model predicts with each half of its trees."""
    forest = innermost(fitted)
    trees, found = forest.estimators_, []
    for start in (0, 1):
        forest.estimators_ = trees[start::2]
        found.append(predict(fitted))
    forest.estimators_ = trees
    return found
