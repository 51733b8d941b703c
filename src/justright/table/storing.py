"""A column preparation as strict JSON: part of the saved-model format."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from justright.errors import InputError
from justright.limits import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from justright.table.encoding.encoders import (
    CALENDAR_PARTS,
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
)
from justright.table.names import numbered_names
from justright.table.parsing.formats import DATE_ORDERS

if TYPE_CHECKING:
    from justright.table.preparation import Preparation

Check = Callable[[Any], bool]
_ENCODERS: dict[str, type[Encoder]] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
}
_BEYOND_ANY_OFFSET = 101 * 3600  # text can spell up to +99:99
_KINDS = {encoder: kind for kind, encoder in _ENCODERS.items()}
_FIELDS = {encoder: [one.name for one in fields(encoder)] for encoder in _KINDS}


def _of(kind: type) -> Check:
    return lambda value: type(value) is kind


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _among(*choices: str) -> Check:
    return lambda value: value in choices


def _is_zone(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < _BEYOND_ANY_OFFSET
    try:
        return bool(ZoneInfo(value))
    except (KeyError, OSError, TypeError, ValueError):
        return False


_CHECKS: dict[str, Check] = {
    "n_columns": lambda value: type(value) is int and 0 < value <= MAX_SPARSE_COLUMNS,
    "header": _optional(_list_of(_of(str))),
    "encoders": _optional(_list_of(_of(dict))),
    "sparse_kept": _optional(_list_of(_of(int))),
    "is_identity": _of(bool),
    "notes": _list_of(_of(str)),
    "kind": _among(*_ENCODERS),
    "column": _of(str),
    "median": lambda value: type(value) in (int, float) and abs(value) <= sys.float_info.max,
    "flag": _of(bool),
    "decimal": _among(".", ","),
    "gap_words": _list_of(_of(str)),
    "parts": _list_of(_among(*CALENDAR_PARTS)),
    "date_order": _optional(_among(*DATE_ORDERS)),
    "zones": _list_of(_is_zone),
    "levels": lambda value: _list_of(_of(str))(value) and 0 < len(value) == len(set(value)),
    "reference": _optional(_of(str)),
    "usual": _of(bool),
    "pool": _of(bool),
}
_TOP_FIELDS = ("n_columns", "header", "encoders", "sparse_kept", "is_identity", "notes")


def encode_preparation(preparation: Preparation) -> dict[str, Any]:
    stored = {name: getattr(preparation, name) for name in _TOP_FIELDS}
    if preparation.encoders is not None:
        stored["encoders"] = list(map(_encode_encoder, preparation.encoders))
    return _copied(stored)


def _encode_encoder(encoder: Encoder) -> dict[str, Any]:
    own = {name: getattr(encoder, name) for name in _FIELDS[type(encoder)]}
    return _copied({"kind": _KINDS[type(encoder)], **own})


def _copied(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: list(v) if isinstance(v, list) else v for name, v in stored.items()}


def decode_preparation(stored: Any) -> dict[str, Any]:
    """The checked fields of a Preparation."""
    _require(isinstance(stored, dict), "it is not a JSON object")
    found = {name: _field(stored, name) for name in _TOP_FIELDS}
    width, header = found["n_columns"], found["header"]
    _require(header is None or len(header) == len(set(header)) == width, "the header does not fit")
    _require(all(0 <= j < width for j in found["sparse_kept"] or ()), "a column is out of range")
    if found["encoders"] is None:
        return found
    _require(bool(found["encoders"]) and width <= MAX_COLUMNS, "it has no or too many columns")
    encoders = found["encoders"] = [_decode_encoder(one) for one in found["encoders"]]
    columns = header or numbered_names("x", width)
    _require({e.column for e in encoders} <= set(columns), "it encodes an unknown column")
    if found["is_identity"]:
        _require([n for e in encoders for n in e.names] == columns, '"is_identity" is not true')
    return found


def _decode_encoder(stored: dict[str, Any]) -> Encoder:
    encoder = _ENCODERS[_field(stored, "kind")]
    stored = {"zones": []} | stored  # models saved without zones follow UTC
    return encoder(**{name: _field(stored, name) for name in _FIELDS[encoder]})


def _field(stored: dict[str, Any], name: str) -> Any:
    if name not in stored:
        _require(False, f'"{name}" is missing')
    if not _CHECKS[name](stored[name]):
        _require(False, f'"{name}" cannot be {stored[name]!r:.60}')
    return stored[name]


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(f"The saved column preparation is damaged: {fault}. Save the model again.")
