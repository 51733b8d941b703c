"""Keep a fitted polynomial model as JSON. docs/saved-models.md defines the format."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright._version import __version__
from justright.errors import InputError
from justright.limits import MAX_DEGREE
from justright.linear.basis import BASES, Basis, Columns
from justright.linear.estimators import PolynomialClassifier, PolynomialModel, PolynomialRegressor
from justright.linear.polynomial import Guard, Polynomial
from justright.output import write_text
from justright.table.preparation import Preparation
from justright.table.transformer import PrepareColumns

SIGNATURE = "justright model"
FORMAT = 1
_ESTIMATORS = {"regression": PolynomialRegressor, "classification": PolynomialClassifier}
_TASKS: dict[type, str] = {estimator: task for task, estimator in _ESTIMATORS.items()}
_LABELS = (str, int, float, bool)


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
        "format": FORMAT,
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
    try:
        content = Path(path).read_bytes()
        stored = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        if SIGNATURE.encode() in content[:100]:
            raise InputError(f"{path} is cut short or damaged. Save the model again.") from error
        stored = None
    if not isinstance(stored, dict) or stored.get("type") != SIGNATURE:
        raise InputError(f"{path} is not a justright model. Write one with --save or save().")
    if type(version := stored.get("format")) is int and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, but justright {__version__} reads up to format "
            f"{FORMAT}. Upgrade justright."
        )
    try:
        _require(version == FORMAT, "format")
        return _decode(stored)
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        fault = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else str(error)
        fault = fault.removesuffix(" Save the model again.").rstrip(".")
        raise InputError(f"{path} is damaged: {fault}. Save the model again.") from error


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
        "classes": None if classes is None else _encode_classes(classes),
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
        "terms": _terms(basis),
        "term_shift": None if basis.shift is None else basis.shift[: basis.size],
        "term_spread": None if basis.spread is None else basis.spread[: basis.size],
        "coefficients": polynomial.coef,
        "shown_centre": polynomial.centre,
        "shown_scale": polynomial.scale,
        "guard": guard and {"line": guard.line, "low": guard.low, "high": guard.high},
    }


def _terms(basis: Basis) -> list[list[str]]:
    inputs = [f"z{column}" for column in range(len(basis.columns.origin))]
    return [[], *map(list, basis.factors(inputs))]


def _encode_classes(classes: np.ndarray) -> dict[str, Any]:
    values = classes.astype(str) if classes.dtype.kind in "MS" else classes
    return {"dtype": classes.dtype.str, "values": values}


def _decode(stored: dict[str, Any]) -> Any:
    model = _decode_estimator(stored["model"])
    if stored["prepare"] is None:
        return model
    preparation = Preparation.from_dict(stored["prepare"]["columns"])
    _require(len(preparation.names) == model.n_features_in_, "prepare")
    prepare = PrepareColumns.fitted(preparation, **stored["prepare"]["parameters"])
    return Pipeline(list(zip(_texts(stored, "steps", 2), (prepare, model), strict=True)))


def _decode_estimator(stored: dict[str, Any]) -> PolynomialModel:
    _require(stored["task"] in _ESTIMATORS, "task")
    model = _ESTIMATORS[stored["task"]](**stored["parameters"])
    model.check_parameters()
    outputs = 1
    if stored["task"] == "classification":
        model.classes_ = _decode_classes(stored["classes"])
        outputs = len(model.classes_) if len(model.classes_) > 2 else 1
    model.polynomial_ = _decode_polynomial(stored, outputs)
    model.n_features_in_ = width = len(stored["origin"])
    model.converged_, model.n_iter_ = bool(stored["converged"]), int(stored["iterations"])
    if stored["feature_names"] is not None:
        model.feature_names_in_ = np.array(_texts(stored, "feature_names", width), object)
    if stored["input_names"] is not None:
        model.input_names_ = _texts(stored, "input_names", width)
    if stored["cost_history"] is not None:
        model.cost_history_ = _numbers(stored, "cost_history", len(stored["cost_history"]))
    return model


def _decode_classes(stored: dict[str, Any]) -> np.ndarray:
    values, dtype = stored["values"], np.dtype(stored["dtype"])
    _require(isinstance(values, list) and all(type(one) in _LABELS for one in values), "classes")
    _require(dtype.kind in "biufOUSM" and dtype.itemsize <= 2**20, "classes")
    classes = np.array(values, dtype)
    _require(2 <= len(set(classes.tolist())) == len(values), "classes")
    _require(_encode_classes(classes)["values"].tolist() == values, "classes")
    return classes


def _decode_polynomial(stored: dict[str, Any], outputs: int) -> Polynomial:
    basis = _decode_basis(stored)
    size, width = basis.size, len(basis.columns.origin)
    guard = None
    if (fence := stored["guard"]) is not None:
        guard = Guard(
            # In the memory order of a fitted one, on which the last digit of a product depends.
            np.asfortranarray(_numbers(fence, "line", outputs, 1 + width)),
            _numbers(fence, "low", outputs),
            _numbers(fence, "high", outputs),
        )
        _require((guard.low <= guard.high).all(), "guard")
    coef = _numbers(stored, "coefficients", outputs, size)
    centre, scale = _numbers(stored, "shown_centre", size), _numbers(stored, "shown_scale", size)
    return Polynomial(basis, coef, centre, scale, guard)


def _decode_basis(stored: dict[str, Any]) -> Basis:
    width = len(stored["origin"])
    columns = Columns(
        _numbers(stored, "origin", width),
        _divisors(stored, "scale", width),
        _positions(stored, "continuous", width),
        _positions(stored, "crossed", width),
        _positions(stored, "pairs", width, 2),
        bool(stored["sparse"]),
    )
    _require(stored["basis"] in BASES, "basis")
    for name in ("degree", "product_degree"):
        _require(type(stored[name]) is int and stored[name] >= 1, name)
    basis = Basis(
        columns, stored["basis"], stored["degree"], product_degree=stored["product_degree"]
    )
    # The count comes first, so that a small file cannot ask for a huge list of terms.
    _require(basis.degree <= MAX_DEGREE and basis.size == len(stored["terms"]), "terms")
    _require(_terms(basis) == stored["terms"], "terms")
    _require(basis.degree == 1 or not columns.stays_sparse, "sparse")
    if stored["term_shift"] is None and stored["term_spread"] is None:
        return basis
    shift = _numbers(stored, "term_shift", basis.size)
    return replace(basis, shift=shift, spread=_divisors(stored, "term_spread", basis.size))


def _numbers(stored: dict[str, Any], name: str, *shape: int) -> np.ndarray:
    array = np.array(stored[name])
    _require(array.shape == shape and array.dtype.kind in "if" and np.isfinite(array).all(), name)
    return array.astype(np.float64)


def _divisors(stored: dict[str, Any], name: str, count: int) -> np.ndarray:
    array = _numbers(stored, name, count)
    _require(array.all(), name)
    return array


def _positions(stored: dict[str, Any], name: str, width: int, *shape: int) -> np.ndarray:
    array = (
        _numbers(stored, name, len(stored[name]), *shape) if stored[name] else np.zeros((0, *shape))
    )
    _require(np.isin(array, np.arange(width)).all(), name)
    return array.astype(np.int64)


def _texts(stored: dict[str, Any], name: str, count: int) -> list[str]:
    texts = stored[name]
    _require(isinstance(texts, list) and [type(one) for one in texts] == [str] * count, name)
    return texts


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f'"{name}" does not fit the rest of the model')
