"""Objects as strict JSON, and back. Whatever JSON lacks is an object with a "kind"."""

import base64
import io
import math
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from justright.persistence import networks, polynomials
from justright.persistence.kinds import ESTIMATOR_FIELDS, KINDS, kind_of


def is_ours(value: Any) -> bool:
    return type(value).__module__.startswith("justright.")


def encode(value: Any, external: list[Any]) -> Any:
    """Other libraries' objects are appended to `external`, and stored as their positions there."""

    def each(values: Any) -> list[Any]:
        return [encode(one, external) for one in values]

    if isinstance(value, np.number | np.bool | np.str_):
        value = value.item()
    cls: type = type(value)
    if cls is float and not math.isfinite(value):
        return {"kind": "float", "value": str(value)}
    if value is None or cls in (bool, int, float, str):
        return value
    if cls in (list, range, set, frozenset) or isinstance(value, pd.Index):
        return each(value)
    if cls is tuple:
        return {"kind": "tuple", "items": each(value)}
    if cls is dict:
        return {"kind": "dict", "keys": each(value), "values": each(value.values())}
    if cls is np.ndarray and value.dtype.hasobject:
        return {"kind": "objects", "shape": list(value.shape), "items": each(value.flat)}
    if cls is np.ndarray:
        np.save(npy := io.BytesIO(), value, allow_pickle=False)
        return {"kind": "array", "npy": to_text(npy.getvalue())}
    if name := kind_of(cls):
        return {"kind": name, **_encode_fields(value, name, external)}
    if name := networks.kind_of(cls):
        stored = networks.fields_of(value, name)
        return {"kind": name, **dict(zip(stored, each(stored.values()), strict=True))}
    if is_ours(value):
        raise TypeError(f"{cls.__name__} is missing from justright.persistence.kinds")
    external.append(value)
    return {"kind": "external", "position": len(external) - 1}


def _encode_fields(value: Any, name: str, external: list[Any]) -> dict[str, Any]:
    stored, attributes = {}, KINDS[name].attributes
    state = {one.name for one in fields(value)} if is_dataclass(value) else set()
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False)
        stored["parameters"] = {key: encode(one, external) for key, one in parameters.items()}
        if name in polynomials.KINDS:
            return stored | polynomials.encode_fit(value)
        attributes |= {one: one for one in ESTIMATOR_FIELDS}
        attributes = {key: one for key, one in attributes.items() if one in vars(value)}
        state = {one for one in vars(value) if one.endswith("_") and is_ours(value)}
    if lost := sorted(state - set(attributes.values())):
        raise TypeError(f'"{name}" in justright.persistence.kinds lacks {", ".join(lost)}')
    return stored | {key: encode(getattr(value, one), external) for key, one in attributes.items()}


def decode(stored: Any, external: list[Any]) -> Any:
    """The inverse of `encode`. It makes no class but those in `KINDS` or in `external`."""
    match stored:
        case list():
            return [decode(one, external) for one in stored]
        case {"kind": "float", "value": text}:
            return float(text)
        case {"kind": "tuple", "items": items}:
            return tuple(decode(items, external))
        case {"kind": "dict", "keys": keys, "values": values}:
            return dict(zip(decode(keys, external), decode(values, external), strict=True))
        case {"kind": "objects", "shape": shape, "items": items}:
            return np.fromiter(decode(items, external), object).reshape(shape)
        case {"kind": "array", "npy": text}:
            return np.load(io.BytesIO(from_text(text)), allow_pickle=False)
        case {"kind": "external", "position": position}:
            return external[position]
        case {"kind": kind} if kind in networks.KINDS:
            return networks.restored(kind, lambda name: decode(stored[name], external))
        case dict():
            return _decode_object(stored, external)
    return stored


def _decode_object(stored: dict[str, Any], external: list[Any]) -> Any:
    kind = KINDS[stored["kind"]]

    def decoded(attributes: dict[str, str]) -> dict[str, Any]:
        present = stored.keys() & attributes.keys()
        return {attributes[key]: decode(stored[key], external) for key in present}

    if not hasattr(kind.cls, "get_params"):
        return kind.cls(**decoded(kind.attributes))
    model = kind.cls(**{key: decode(one, external) for key, one in stored["parameters"].items()})
    if stored["kind"] in polynomials.KINDS:
        return polynomials.restore_fit(model, stored)
    vars(model).update(decoded(kind.attributes | {one: one for one in ESTIMATOR_FIELDS}))
    if kind.after_loading is not None:
        kind.after_loading(model)
    return model


def to_text(content: bytes) -> str:
    # The quickest level: higher ones gain little on arrays of numbers.
    return base64.b64encode(zlib.compress(content, level=1)).decode()


def from_text(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
