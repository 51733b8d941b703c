"""The learning rows as they look at some point inside a user's model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline

from justright.models.adapter import is_pairwise
from justright.models.fitting import fresh
from justright.models.introspection import layers, transformers
from justright.remedies.edits import reading_steps
from justright.table.rows import as_table, column_names
from justright.thread_warnings import caught_warnings
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator


@dataclass(frozen=True)
class StepInputs:
    table: Any
    names: list[str]
    y: np.ndarray
    reader_names: list[str] | None = None  # as the last step itself calls the columns

    @classmethod
    def for_new_steps(cls, evaluator: Evaluator, candidate: Candidate) -> "StepInputs | None":
        """What a step added by `with_step` would get. None if there is no table at that point."""
        if is_pairwise(candidate.estimator):
            return None
        return cls._after(evaluator, candidate, reading_steps(candidate.estimator), [])

    @classmethod
    def for_predictor(cls, evaluator: Evaluator, candidate: Candidate) -> "StepInputs | None":
        """After every step, and with y as any target transformer leaves it."""
        found = [layer.estimator for layer in layers(candidate.estimator)]
        targets = [each for each in found if isinstance(each, TransformedTargetRegressor)]
        return cls._after(evaluator, candidate, transformers(candidate.estimator), targets)

    @classmethod
    def _after(
        cls, evaluator: Evaluator, candidate: Candidate, steps: list[Any], targets: list[Any]
    ) -> "StepInputs | None":
        evaluator = evaluator.serving(candidate)
        data = evaluator.fit_data(candidate)[1]
        rows = evaluator.rows_in_memory(evaluator.splits.training_cells)
        table, y, front, names = data.take(rows), data.labels(rows), candidate.front, None
        if candidate.takes_matrix:
            front, names = None, evaluator.prepared(candidate.columns).preparation.names
        last, own_names = steps[-1] if steps else None, None
        steps = [step for step in (front, *steps) if hasattr(step, "transform")]
        try:
            with caught_warnings():
                if steps:
                    reader = fresh(make_pipeline(*steps), evaluator.splits.seed)
                    table, names = reader.fit_transform(table, y), _names_out(reader)
                    if names and steps[-1] is last:
                        own_names = list(map(str, reader[-1].get_feature_names_out()))
                for target in targets:
                    fitted = clone(target).set_params(regressor=DummyRegressor()).fit(table, y)
                    y = np.ravel(fitted.transformer_.transform(y[:, None]))
            table = as_table(table)
        except Exception:  # A user's transformer can raise anything.
            return None
        return cls(table, names or column_names(table), y, own_names)


def _names_out(steps: Any) -> list[str] | None:
    """Without the names of the transformers that a ColumnTransformer puts before them."""
    try:
        names = [str(name) for name in steps.get_feature_names_out()]
    except (AttributeError, ValueError):
        return None
    known = {"remainder", *(part for key in steps.get_params() for part in key.split("__"))}

    def bare(name: str) -> str:
        prefix, _, rest = name.partition("__")
        return bare(rest) if rest and prefix in known else name

    return [bare(name) for name in names]


def are_plain_numbers(table: Any) -> bool:
    if sparse.issparse(table):
        return False
    values = np.asarray(table)
    # A frame that mixes booleans with numbers converts to objects.
    if values.dtype == object and all(isinstance(value, Real) for value in values.flat):
        values = values.astype(float)
    return values.dtype.kind in "biuf" and bool(np.isfinite(values).all())
