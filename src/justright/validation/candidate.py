"""A model to be evaluated."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline

from justright.models.adapter import as_last_step, is_pairwise
from justright.models.constraints import constraints
from justright.models.describe import describe
from justright.models.families.library import Family
from justright.models.families.registry import is_parametric, predicting_family
from justright.models.fitting import is_built_in
from justright.models.introspection import layers
from justright.models.reference import StepwiseClassifier, StepwiseRegressor
from justright.table.transformer import column_choices
from justright.validation.frozen import GivenPredictions

# Steps from these modules cost little beside a quick estimator. Any other may cost much more.
_QUICK_STEPS = (
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.pipeline",
    "sklearn.preprocessing",
    "justright.table",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted estimator that nobody else holds, and the columns that it reads."""

    estimator: Any  # the part that remedies change
    columns: dict[str, Any]  # features, ignore and categorical
    front: Any = None  # a step that picks or prepares the estimator's columns from X
    takes_matrix: bool = False  # the evaluator may give it columns that were prepared once
    on_sample: bool = False  # it is fitted and scored on the sample of a large table

    @property
    def model(self) -> Any:
        """Unfitted, and taking the user's X."""
        if self.front is None:
            return self.estimator
        name = "prepare" if self.takes_matrix else "columns"
        return Pipeline([(name, self.front), ("model", as_last_step(self.estimator))])

    @property
    def family(self) -> Family:
        return predicting_family(self.estimator)

    @property
    def description(self) -> str:
        return "a model given by its predictions" if self.is_frozen else describe(self.estimator)

    @property
    def constraints(self) -> list[str]:
        """The parameters that ask of it what no other model would obey."""
        kernel = ["precomputed"] if is_pairwise(self.estimator) else []
        return constraints(self.estimator) + kernel

    @property
    def is_polynomial(self) -> bool:
        return self.takes_matrix and is_built_in(self.estimator)

    @property
    def is_nonparametric(self) -> bool:
        """Whether its capacity grows with the rows, as that of trees and kernels does."""
        last = layers(self.estimator)[-1].estimator
        is_stepwise = isinstance(last, StepwiseRegressor | StepwiseClassifier)
        return not is_stepwise and not is_parametric(self.estimator)

    @property
    def is_frozen(self) -> bool:
        """Whether it stands for a model that cannot be refitted."""
        return isinstance(self.estimator, GivenPredictions)

    @property
    def is_quick(self) -> bool:
        """Whether a fit on a small table costs next to nothing."""
        *wrappers, last = (layer.estimator for layer in layers(self.estimator))
        steps = [each for each in self.estimator.get_params().values() if hasattr(each, "fit")]
        others = (each for each in wrappers + steps if each is not last)
        return self.family.quick and all(
            type(each).__module__.startswith(_QUICK_STEPS) for each in others
        )

    def but(self, estimator: Any) -> "Candidate":
        """Another estimator of the same columns."""
        return replace(self, estimator=estimator)


def changed_columns(columns: dict[str, Any], **changes: Any) -> dict[str, Any]:
    """Other column choices. What was ignored stays so: the target may be among it."""
    ignored = dict.fromkeys([*columns.get("ignore", ()), *changes.get("ignore", ())])
    return column_choices(columns | changes | {"ignore": ignored})
