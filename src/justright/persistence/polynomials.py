"""A fitted polynomial as plain numbers, which any language can read. Every format stores it so."""

from dataclasses import replace
from typing import Any

import numpy as np

from justright.limits import MAX_DEGREE
from justright.models.polynomial.polynomial import Guard, Polynomial
from justright.models.polynomial.terms.basis import BASES, Basis, Columns

KINDS = ("polynomial_regressor", "polynomial_classifier")
_LABELS = (str, int, float, bool)


def encode_fit(model: Any) -> dict[str, Any]:
    """Arrays are left for the JSON writer, which lists their numbers."""
    if not hasattr(model, "polynomial_"):
        return {}
    polynomial, classes = model.polynomial_, getattr(model, "classes_", None)
    basis, columns, guard = polynomial.basis, polynomial.basis.columns, polynomial.guard
    return {
        "task": "regression" if classes is None else "classification",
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
        "terms": _term_factors(basis),
        "term_shift": None if basis.shift is None else basis.shift[: basis.size],
        "term_spread": None if basis.spread is None else basis.spread[: basis.size],
        "coefficients": polynomial.coef,
        "shown_centre": polynomial.centre,
        "shown_scale": polynomial.scale,
        "guard": guard and {"line": guard.line, "low": guard.low, "high": guard.high},
        "non_negative": polynomial.is_amount,
    }


def restore_fit(model: Any, stored: dict[str, Any]) -> Any:
    if "task" not in stored:  # It was not fitted.
        return model
    model.check_parameters()
    model.polynomial_, width = decode_polynomial(stored), len(stored["origin"])
    model.n_features_in_ = width
    model.converged_, model.n_iter_ = bool(stored["converged"]), int(stored["iterations"])
    if (classes := decode_classes(stored)) is not None:
        model.classes_ = classes
    if stored["feature_names"] is not None:
        model.feature_names_in_ = np.array(_texts(stored, "feature_names", width), object)
    if stored["input_names"] is not None:
        model.input_names_ = _texts(stored, "input_names", width)
    if stored["cost_history"] is not None:
        model.cost_history_ = _numbers(stored, "cost_history", len(stored["cost_history"]))
    return model


def _term_factors(basis: Basis) -> list[list[str]]:
    inputs = [f"z{column}" for column in range(len(basis.columns.origin))]
    return [[], *map(list, basis.factors(inputs))]


def _encode_classes(classes: np.ndarray) -> dict[str, Any]:
    values = classes.astype(str) if classes.dtype.kind in "MS" else classes
    return {"dtype": classes.dtype.str, "values": values.tolist()}


def decode_classes(stored: dict[str, Any]) -> np.ndarray | None:
    _require(stored["task"] in ("regression", "classification"), "task")
    if stored["task"] == "regression":
        return None
    values, dtype = stored["classes"]["values"], np.dtype(stored["classes"]["dtype"])
    _require(isinstance(values, list) and all(type(one) in _LABELS for one in values), "classes")
    _require(dtype.kind in "biufOUSM" and dtype.itemsize <= 2**20, "classes")
    classes = np.array(values, dtype)
    _require(2 <= len(set(classes.tolist())) == len(values), "classes")
    _require(_encode_classes(classes)["values"] == values, "classes")
    return classes


def decode_polynomial(stored: dict[str, Any]) -> Polynomial:
    basis, classes = _decode_basis(stored), decode_classes(stored)
    outputs = 1 if classes is None or len(classes) == 2 else len(classes)
    size, width = basis.size, len(basis.columns.origin)
    guard = None
    if (bounds := stored["guard"]) is not None:
        guard = Guard(
            # In the memory order of a fitted one, on which the last digit of a product depends.
            np.asfortranarray(_numbers(bounds, "line", outputs, 1 + width)),
            _numbers(bounds, "low", outputs),
            _numbers(bounds, "high", outputs),
        )
        _require((guard.low <= guard.high).all(), "guard")
    coef = _numbers(stored, "coefficients", outputs, size)
    centre, scale = _numbers(stored, "shown_centre", size), _numbers(stored, "shown_scale", size)
    return Polynomial(basis, coef, centre, scale, guard, bool(stored.get("non_negative")))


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
    _require(_term_factors(basis) == stored["terms"], "terms")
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
    count = len(stored[name])
    array = _numbers(stored, name, count, *shape) if count else np.zeros((0, *shape))
    _require(np.isin(array, np.arange(width)).all(), name)
    return array.astype(np.int64)


def _texts(stored: dict[str, Any], name: str, count: int) -> list[str]:
    texts = stored[name]
    _require(isinstance(texts, list) and [type(one) for one in texts] == [str] * count, name)
    return texts


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f'"{name}" does not fit the rest of the model')
