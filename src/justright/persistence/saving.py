"""Write a fitted polynomial model as JSON, and make an estimator of it again."""

import json
import os
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright._version import __version__
from justright.errors import InputError
from justright.models.polynomial.estimators import (
    PolynomialClassifier,
    PolynomialModel,
    PolynomialRegressor,
)
from justright.output import write_text
from justright.persistence.model_file import (
    SIGNATURE,
    ModelFile,
    encode_classes,
    naming_damage,
    numbers,
    term_factors,
    texts,
)
from justright.table.preparation import Preparation
from justright.table.transformer import PrepareColumns

_ESTIMATORS = {"regression": PolynomialRegressor, "classification": PolynomialClassifier}
_TASKS: dict[type, str] = {estimator: task for task, estimator in _ESTIMATORS.items()}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted polynomial model, with its column preparation, as one JSON file.

    Of a `Selection` or a `Diagnosis`, the selected model refitted on all rows is written.
    """
    if hasattr(type(model), "improvement"):
        model = model.model if model.selection is None else model.selection
    if hasattr(type(model), "final_model"):
        model = model.final_model
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    *front, estimator = steps
    if type(estimator) not in _TASKS or [type(step) for step in front] not in (
        [],
        [PrepareColumns],
    ):
        raise InputError(
            "Only a PolynomialRegressor or PolynomialClassifier, alone or after PrepareColumns, "
            f"can be saved, not {' → '.join(type(step).__name__ for step in steps)}."
        )
    if not hasattr(estimator, "polynomial_") or not all(hasattr(s, "preparation_") for s in front):
        raise InputError("The model has not been fitted. Call fit before saving it.")
    stored = {
        "type": SIGNATURE,
        "format": _format_for(front[0].preparation_) if front else 1,
        "written_by": f"justright {__version__}",
        "steps": [name for name, _ in model.steps] if front else None,
        "prepare": _encode_prepare(front[0]) if front else None,
        "model": _encode_estimator(estimator),
    }
    try:
        text = json.dumps(stored, allow_nan=False, default=_as_json)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model cannot be saved: {error}.") from error
    write_text(path, text + "\n")


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator or pipeline that `save` wrote. Nothing in the file is run."""
    file = ModelFile.read(path)
    with naming_damage(path):
        model = _decode_estimator(file)
        if file.preparation is None:
            return model
        prepare = PrepareColumns.fitted(file.preparation, **file.stored["prepare"]["parameters"])
        return Pipeline(list(zip(texts(file.stored, "steps", 2), (prepare, model), strict=True)))


def _format_for(preparation: Preparation) -> int:
    """The lowest that holds it, so that older releases open what they can and refuse the rest."""
    return 2 if any(getattr(one, "zones", ()) for one in preparation.encoders or ()) else 1


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range | set | frozenset):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}, which JSON cannot")


def _encode_prepare(step: PrepareColumns) -> dict[str, Any]:
    # An option that was not given is left out, so that it comes back as its default.
    given = {
        name: value
        for name, value in step.get_params().items()
        if value is not None and not (isinstance(value, tuple) and not value)
    }
    return {"parameters": given, "columns": step.preparation_.to_dict()}


def _encode_estimator(model: PolynomialModel) -> dict[str, Any]:
    polynomial, classes = model.polynomial_, getattr(model, "classes_", None)
    basis, columns, guard = polynomial.basis, polynomial.basis.columns, polynomial.guard
    return {
        "task": _TASKS[type(model)],
        "parameters": model.get_params(),
        "feature_names": getattr(model, "feature_names_in_", None),
        "input_names": getattr(model, "input_names_", None),
        "classes": None if classes is None else encode_classes(classes),
        "converged": model.converged_,
        "iterations": model.n_iter_,
        "cost_history": getattr(model, "cost_history_", None),
        "origin": columns.origin,
        "scale": columns.scale,
        "sparse": columns.stays_sparse,
        "continuous": columns.continuous,
        "crossed": columns.crossed,
        "pairs": columns.pairs,
        "basis": basis.kind,
        "degree": basis.degree,
        "product_degree": max(filter(basis.has_products, range(2, basis.degree + 1)), default=1),
        "terms": term_factors(basis),
        "term_shift": None if basis.shift is None else basis.shift[: basis.size],
        "term_spread": None if basis.spread is None else basis.spread[: basis.size],
        "coefficients": polynomial.coef,
        "shown_centre": polynomial.centre,
        "shown_scale": polynomial.scale,
        "guard": guard and {"line": guard.line, "low": guard.low, "high": guard.high},
    }


def _decode_estimator(file: ModelFile) -> PolynomialModel:
    stored = file.stored["model"]
    model = _ESTIMATORS[stored["task"]](**stored["parameters"])
    model.check_parameters()
    model.polynomial_, model.n_features_in_ = file.polynomial, len(stored["origin"])
    model.converged_, model.n_iter_ = bool(stored["converged"]), int(stored["iterations"])
    if file.classes is not None:
        model.classes_ = file.classes
    if file.feature_names is not None:
        model.feature_names_in_ = np.array(file.feature_names, object)
    if stored["input_names"] is not None:
        model.input_names_ = texts(stored, "input_names", model.n_features_in_)
    if stored["cost_history"] is not None:
        model.cost_history_ = numbers(stored, "cost_history", len(stored["cost_history"]))
    return model
