"""Fit a pipeline's first steps once for each fold, however many candidates begin with them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline, make_pipeline

from justright.models.adapter import is_pairwise, labels_to_number, unfitted
from justright.models.early_stopping import fit_steps, stops_early
from justright.models.families.registry import library_of
from justright.models.fitting import as_in_validation, with_short_indices
from justright.models.introspection import parts
from justright.models.nesting import fingerprint
from justright.table.rows import is_sparse, take_rows

MOST_KEPT_BYTES = 250_000_000  # for all folds together


@dataclass(frozen=True)
class PreparedFold:
    """What the steps make of a fold's rows."""

    training: Any  # from `fit_transform`, which for a TargetEncoder differs from `transform`
    predicted: Any  # the validation rows, and then training rows

    @classmethod
    def of(cls, steps: list[Any], X: Any, y: np.ndarray, X_new: Any, seed: int) -> "PreparedFold":
        steps = [unfitted(step) for step in steps]
        X, X_new = with_short_indices(X), with_short_indices(X_new)
        with as_in_validation(make_pipeline(*steps), seed):
            X, _ = fit_steps(steps, X, y)
            for step in steps:
                X_new = step.transform(X_new)
        return cls(X, X_new)

    @property
    def n_bytes(self) -> float:
        return _n_bytes(self.training) + _n_bytes(self.predicted)

    def copy(self, predicted_rows: np.ndarray) -> "PreparedFold":
        """An estimator may overwrite what it is given."""
        return PreparedFold(self.training.copy(), take_rows(self.predicted, predicted_rows))


def _n_bytes(table: Any) -> float:
    """Infinite for a kind of table that is not kept."""
    if type(table) is np.ndarray and table.ndim == 2:
        return table.nbytes
    if is_sparse(table) and table.format == "csr":
        return table.data.nbytes + table.indices.nbytes
    return table.memory_usage().sum() if isinstance(table, pd.DataFrame) else np.inf


def _steps_of(model: Any) -> list[Any]:
    """Not those of a subclass, such as imbalanced-learn's, which fits them in its own way."""
    if type(model) is not Pipeline:
        return [model]
    *first, last = (step for _, step in model.steps)
    return [*(step for step in first if step not in (None, "passthrough")), *_steps_of(last)]


@dataclass(frozen=True, eq=False)
class SharedSteps:
    steps: list[Any]  # seeded, and unfitted
    identity: Hashable
    # By fold and slot. None for a fold that was too large to keep.
    folds: dict[tuple[int, int], PreparedFold | None] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> "SharedSteps | None":
        """All but the last of a pipeline's."""
        steps = _steps_of(model)[:-1]
        return cls(steps, fingerprint(steps)) if steps else None

    def rest_of(self, model: Any, classes: np.ndarray | None) -> Any | None:
        """What follows these steps in `model`, if it begins with them and can be fitted apart."""
        # Steps may get routed weights, and must not see the rows that a booster stops on.
        if get_config()["enable_metadata_routing"] or any(map(stops_early, parts(model))):
            return None
        if is_pairwise(model) or (classes is not None and self._see_class_numbers(model, classes)):
            return None
        steps = _steps_of(model)
        first, rest = steps[: len(self.steps)], steps[len(self.steps) :]
        if not rest or fingerprint(first) != self.identity:
            return None
        return rest[0] if len(rest) == 1 else make_pipeline(*rest)

    def _see_class_numbers(self, model: Any, classes: np.ndarray) -> bool:
        """An `Adapter` numbers the classes for a whole pipeline, and anew if a fold lacks one."""
        inside = (part for step in self.steps for part in parts(step))
        needs_numbers = any(library_of(part).needs_class_numbers for part in inside)
        return needs_numbers or labels_to_number(model, classes) is not None
