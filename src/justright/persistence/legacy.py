"""Formats 1 and 2, as format 3. They have no checksum, so each field is checked."""

import sys
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

from justright.limits import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from justright.persistence.serialization import decode

Check = Callable[[Any], bool]
_BEYOND_ANY_OFFSET = 101 * 3600  # text can spell up to +99:99


def _of(kind: type) -> Check:
    return lambda value: type(value) is kind


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _among(*choices: str | None) -> Check:
    return lambda value: value in choices


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_zone(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < _BEYOND_ANY_OFFSET
    try:
        return bool(ZoneInfo(value))
    except (KeyError, OSError, TypeError, ValueError):
        return False


_TEXTS = _list_of(_of(str))
_PREPARATION: dict[str, Check] = {
    "n_columns": lambda value: type(value) is int and 0 < value <= MAX_SPARSE_COLUMNS,
    "header": _optional(_TEXTS),
    "encoders": _optional(_list_of(_of(dict))),
    "sparse_kept": _optional(_list_of(_of(int))),
    "is_identity": _of(bool),
    "notes": _TEXTS,
}
_ENCODERS: dict[str, dict[str, Check]] = {
    "number": {"median": _is_finite, "decimal": _among(".", ","), "gap_words": _TEXTS},
    "date": {
        "median": _is_finite,
        "parts": _list_of(_among("year", "week", "day", "weekend")),
        "date_order": _among("dmy", "mdy", "ymd", None),
        "gap_words": _TEXTS,
        "zones": _list_of(_is_zone),
    },
    "category": {
        "levels": lambda value: _TEXTS(value) and 0 < len(value) == len(set(value)),
        "reference": _optional(_of(str)),
        "usual": _of(bool),
        "pool": _of(bool),
    },
}
_ANY_ENCODER = {"kind": _among(*_ENCODERS), "column": _of(str), "flag": _of(bool)}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    model, prepare = stored["model"], stored["prepare"]
    kind = "polynomial_regressor" if model["task"] == "regression" else "polynomial_classifier"
    if prepare is not None:
        prepare = _upgraded_step(prepare, len(model["origin"]))
    added = {"inputs": None, "external": None}
    return stored | added | {"prepare": prepare, "model": model | {"kind": kind}}


def _upgraded_step(prepare: dict[str, Any], n_outputs: int) -> dict[str, Any]:
    columns = _checked(prepare["columns"], _PREPARATION)
    columns["kind"] = "preparation"
    width, header, encoders = columns["n_columns"], columns["header"], columns["encoders"]
    _require(header is None or len(header) == len(set(header)) == width, "the header does not fit")
    _require(all(0 <= j < width for j in columns["sparse_kept"] or ()), "a column is out of range")
    if encoders is not None:
        _require(bool(encoders) and width <= MAX_COLUMNS, "it has no or too many columns")
        columns["encoders"] = list(map(_upgraded_encoder, encoders))
    made = decode(columns, [])
    _require(set(made.inputs) <= set(made.columns), "it encodes an unknown column")
    _require(not made.is_identity or made.names == made.columns, '"is_identity" is not true')
    _require(len(made.names) == n_outputs, '"prepare" does not fit the rest of the model')
    step = prepare | {"kind": "prepare_columns", "columns": columns, "n_features_in_": width}
    if header is not None:
        step["feature_names_in_"] = {"kind": "objects", "shape": [width], "items": header}
    return step


def _upgraded_encoder(stored: dict[str, Any]) -> dict[str, Any]:
    common = _checked(stored, _ANY_ENCODER)
    # Format 1 has no zones: its dates follow UTC.
    return common | _checked({"zones": []} | stored, _ENCODERS[common["kind"]])


def _checked(stored: dict[str, Any], checks: dict[str, Check]) -> dict[str, Any]:
    for name, check in checks.items():
        _require(check(stored[name]), f'"{name}" cannot be {stored[name]!r:.60}')
    return {name: stored[name] for name in checks}


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
