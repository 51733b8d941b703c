"""Dataclasses as what strict JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np


def unlisted(**options: Any) -> Any:
    """A dataclass field that `to_dict` and `repr` leave out."""
    return field(repr=False, metadata={"listed": False}, **options)


def plain(value: Any) -> Any:
    """Convert to what strict JSON can hold: infinities and NaN become None."""
    if is_dataclass(value):
        listed = (f.name for f in fields(value) if f.metadata.get("listed", True))
        return {name: plain(getattr(value, name)) for name in listed}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
