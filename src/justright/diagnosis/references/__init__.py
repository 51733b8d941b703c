"""Cheap models that tune themselves: they set the floor, and are the `other_model` remedy."""

from dataclasses import dataclass
from typing import Any

from justright.diagnosis.references.blend import blend_weights
from justright.diagnosis.references.boosting import BoostedTreesClassifier, BoostedTreesRegressor
from justright.diagnosis.references.columns import column_ranking, useful_columns
from justright.diagnosis.references.forest import ShrunkForestClassifier, ShrunkForestRegressor
from justright.diagnosis.references.kernel import KernelClassifier, KernelRegressor
from justright.diagnosis.references.stepwise import StepwiseClassifier, StepwiseRegressor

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
    "column_ranking",
    "reference_models",
    "useful_columns",
]

# Stepwise terms and boosting cost as much again for each class; kernels and forests do not.
_MANY_CLASSES = 10


@dataclass(frozen=True)
class Reference:
    name: str
    estimator: Any  # unfitted; takes a finite matrix, dense or sparse
    memorizes: bool  # its training loss says nothing


def reference_models(
    task: str, n_rows: int, n_columns: int, n_classes: int | None, sparse: bool, seed: int
) -> list[Reference]:
    """The references for a table of this shape, set so that their cost stays bounded."""
    numeric = task == "regression"
    stepwise = StepwiseRegressor if numeric else StepwiseClassifier
    kernel = KernelRegressor if numeric else KernelClassifier
    forest = ShrunkForestRegressor if numeric else ShrunkForestClassifier
    boosting = BoostedTreesRegressor if numeric else BoostedTreesClassifier
    references = [
        Reference("a Gaussian process", kernel(random_state=seed), memorizes=True),
        Reference("extra trees", forest(random_state=seed), memorizes=True),
    ]
    if (n_classes or 0) > _MANY_CLASSES:
        return references
    return [
        Reference("stepwise regression", stepwise(), memorizes=False),
        *references,
        Reference("gradient boosting", boosting(random_state=seed), memorizes=True),
    ]
