"""Read and check a saved model. docs/saved-models.md defines the format.

This imports no scikit-learn, which takes longer to load than most files take to predict.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from justright._version import __version__
from justright.errors import InputError
from justright.limits import MAX_DEGREE
from justright.models.polynomial.polynomial import Guard, Polynomial
from justright.models.polynomial.terms.basis import BASES, Basis, Columns
from justright.table.preparation import Preparation

SIGNATURE = "justright model"
FORMAT = 2  # the latest; it added the zones of dates
_LABELS = (str, int, float, bool)


@dataclass(frozen=True)
class ModelFile:
    """What it takes to predict, beside all that the file holds."""

    stored: dict[str, Any]
    preparation: Preparation | None
    feature_names: list[str] | None  # of the polynomial's inputs, if it was fitted on a frame
    polynomial: Polynomial
    classes: np.ndarray | None

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "ModelFile":
        stored = _parse(path)
        with naming_damage(path):
            require(stored.get("format") in range(1, FORMAT + 1), "format")
            model = stored["model"]
            require(model["task"] in ("regression", "classification"), "task")
            classes = None if model["task"] == "regression" else _decode_classes(model["classes"])
            outputs = 1 if classes is None or len(classes) == 2 else len(classes)
            polynomial, width = _decode_polynomial(model, outputs), len(model["origin"])
            names = None if model["feature_names"] is None else texts(model, "feature_names", width)
            preparation = None
            if stored["prepare"] is not None:
                preparation = Preparation.from_dict(stored["prepare"]["columns"])
                require(len(preparation.names) == width, "prepare")
            return cls(stored, preparation, names, polynomial, classes)


@contextmanager
def naming_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        fault = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else str(error)
        fault = fault.removesuffix(" Save the model again.").rstrip(".")
        raise InputError(f"{path} is damaged: {fault}. Save the model again.") from error


def _parse(path: str | os.PathLike[str]) -> dict[str, Any]:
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
    return stored


def term_factors(basis: Basis) -> list[list[str]]:
    inputs = [f"z{column}" for column in range(len(basis.columns.origin))]
    return [[], *map(list, basis.factors(inputs))]


def encode_classes(classes: np.ndarray) -> dict[str, Any]:
    values = classes.astype(str) if classes.dtype.kind in "MS" else classes
    return {"dtype": classes.dtype.str, "values": values}


def _decode_classes(stored: dict[str, Any]) -> np.ndarray:
    values, dtype = stored["values"], np.dtype(stored["dtype"])
    require(isinstance(values, list) and all(type(one) in _LABELS for one in values), "classes")
    require(dtype.kind in "biufOUSM" and dtype.itemsize <= 2**20, "classes")
    classes = np.array(values, dtype)
    require(2 <= len(set(classes.tolist())) == len(values), "classes")
    require(encode_classes(classes)["values"].tolist() == values, "classes")
    return classes


def _decode_polynomial(stored: dict[str, Any], outputs: int) -> Polynomial:
    basis = _decode_basis(stored)
    size, width = basis.size, len(basis.columns.origin)
    guard = None
    if (fence := stored["guard"]) is not None:
        guard = Guard(
            # In the memory order of a fitted one, on which the last digit of a product depends.
            np.asfortranarray(numbers(fence, "line", outputs, 1 + width)),
            numbers(fence, "low", outputs),
            numbers(fence, "high", outputs),
        )
        require((guard.low <= guard.high).all(), "guard")
    coef = numbers(stored, "coefficients", outputs, size)
    centre, scale = numbers(stored, "shown_centre", size), numbers(stored, "shown_scale", size)
    return Polynomial(basis, coef, centre, scale, guard)


def _decode_basis(stored: dict[str, Any]) -> Basis:
    width = len(stored["origin"])
    columns = Columns(
        numbers(stored, "origin", width),
        _divisors(stored, "scale", width),
        _positions(stored, "continuous", width),
        _positions(stored, "crossed", width),
        _positions(stored, "pairs", width, 2),
        bool(stored["sparse"]),
    )
    require(stored["basis"] in BASES, "basis")
    for name in ("degree", "product_degree"):
        require(type(stored[name]) is int and stored[name] >= 1, name)
    basis = Basis(
        columns, stored["basis"], stored["degree"], product_degree=stored["product_degree"]
    )
    # The count comes first, so that a small file cannot ask for a huge list of terms.
    require(basis.degree <= MAX_DEGREE and basis.size == len(stored["terms"]), "terms")
    require(term_factors(basis) == stored["terms"], "terms")
    require(basis.degree == 1 or not columns.stays_sparse, "sparse")
    if stored["term_shift"] is None and stored["term_spread"] is None:
        return basis
    shift = numbers(stored, "term_shift", basis.size)
    return replace(basis, shift=shift, spread=_divisors(stored, "term_spread", basis.size))


def numbers(stored: dict[str, Any], name: str, *shape: int) -> np.ndarray:
    array = np.array(stored[name])
    require(array.shape == shape and array.dtype.kind in "if" and np.isfinite(array).all(), name)
    return array.astype(np.float64)


def _divisors(stored: dict[str, Any], name: str, count: int) -> np.ndarray:
    array = numbers(stored, name, count)
    require(array.all(), name)
    return array


def _positions(stored: dict[str, Any], name: str, width: int, *shape: int) -> np.ndarray:
    array = (
        numbers(stored, name, len(stored[name]), *shape) if stored[name] else np.zeros((0, *shape))
    )
    require(np.isin(array, np.arange(width)).all(), name)
    return array.astype(np.int64)


def texts(stored: dict[str, Any], name: str, count: int) -> list[str]:
    texts = stored[name]
    require(isinstance(texts, list) and [type(one) for one in texts] == [str] * count, name)
    return texts


def require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f'"{name}" does not fit the rest of the model')
