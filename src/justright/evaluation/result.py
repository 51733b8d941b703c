"""What all results share: notes, JSON, and the hooks that display them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from types import ModuleType
from typing import Any

import numpy as np

from justright.errors import InputError


def unlisted(**options: Any) -> Any:
    """A dataclass field that `to_dict` and `repr` leave out."""
    return field(repr=False, metadata={"listed": False}, **options)


class Deferred:
    """Work that a result may still do. It holds the rows, so a pickled result leaves it behind."""

    def __init__(self, work: Callable[[], Any] | None = None) -> None:
        self._work = work

    def __call__(self) -> Any:
        if self._work is None:
            raise InputError("A copy of a result has no rows to fit on. Ask the original first.")
        return self._work()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Deferred, ()


def plain(value: Any) -> Any:
    """Convert to what strict JSON can hold: infinities and NaN become None."""
    if is_dataclass(value):
        listed = (f.name for f in fields(value) if f.metadata.get("listed", True))
        return {name: plain(getattr(value, name)) for name in listed}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def reporter() -> ModuleType:
    """The report package, imported late because it stands above the results it draws."""
    from justright import report

    return report


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    task: str  # "regression" or "classification"
    metric: str  # the name of the metric that all losses are in
    rows: int  # how many rows were used, test rows included
    target: str  # the name of y
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return plain(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw the main chart on Matplotlib axes, and return them."""
        return reporter().plot(self, ax)

    def __repr__(self) -> str:
        return reporter().one_line(self)

    def __str__(self) -> str:
        return reporter().as_text(self)

    def _repr_html_(self) -> str:
        return reporter().notebook_html(self)
