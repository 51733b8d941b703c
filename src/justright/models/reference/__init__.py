"""Cheap models that tune themselves: they set the floor, and are the `other_model` remedy."""

from dataclasses import dataclass
from typing import Any

from justright.models.reference.blend import blend_weights
from justright.models.reference.boosting import BoostedTreesClassifier, BoostedTreesRegressor
from justright.models.reference.forest import ShrunkForestClassifier, ShrunkForestRegressor
from justright.models.reference.gaussian_process import KernelClassifier, KernelRegressor
from justright.models.reference.screening import rank_columns
from justright.models.reference.stepwise import StepwiseClassifier, StepwiseRegressor

__all__ = [
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "KernelClassifier",
    "KernelRegressor",
    "Reference",
    "ShrunkForestClassifier",
    "ShrunkForestRegressor",
    "StepwiseClassifier",
    "StepwiseRegressor",
    "blend_weights",
    "rank_columns",
    "reference_models",
]

# Stepwise terms and boosting cost as much again for each class; kernels and forests do not.
_MANY_CLASSES = 10
# In rows. Between small and large a diagnosis should still feel instant, so ensembles are lean.
_TINY_TABLE, _SMALL_TABLE, _LARGE_TABLE = 300, 1500, 6000
_WIDE_TABLE = 40  # columns


@dataclass(frozen=True)
class Reference:
    name: str
    estimator: Any  # unfitted; takes a finite matrix, dense or sparse
    takes_all_rows: bool = False  # it is quick enough on a long table, and gains from it


def reference_models(
    task: str, n_rows: int, n_columns: int, n_classes: int | None, sparse: bool, seed: int
) -> list[Reference]:
    """The references for a table of this shape, set so that their cost stays bounded."""
    numeric = task == "regression"
    kernel = (KernelRegressor if numeric else KernelClassifier)(random_state=seed)
    forest = (ShrunkForestRegressor if numeric else ShrunkForestClassifier)(random_state=seed)
    boosting = (BoostedTreesRegressor if numeric else BoostedTreesClassifier)(random_state=seed)
    stepwise = StepwiseRegressor() if numeric else StepwiseClassifier()
    n_classes = 0 if numeric else n_classes or 2
    n_scores = n_classes if n_classes > 2 else 1

    if n_rows > _LARGE_TABLE:
        kernel.set_params(n_centers=800)
        stepwise.set_params(max_terms=32 if n_scores == 1 else 16)
        if sparse or n_columns > _WIDE_TABLE:
            forest.set_params(n_trees=16)
    elif n_rows > _SMALL_TABLE:
        forest.set_params(n_trees=20)
        stepwise.set_params(max_terms=30 if n_scores == 1 else 16)
    elif n_rows <= _TINY_TABLE:
        forest.set_params(n_trees=64)

    references = [
        Reference("a Gaussian process", kernel),
        Reference("extra trees", forest),
    ]
    if n_classes > _MANY_CLASSES:
        return references
    return [
        Reference("stepwise regression", stepwise),
        *references,
        Reference("self-tuned boosting", boosting, takes_all_rows=True),
    ]
