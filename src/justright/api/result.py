"""What all results share: notes, JSON, and the hooks that display them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

from justright.plain_data import plain

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Work that is done on first use. A pickle holds its outcome, not the rows that it needs."""

    def __init__(self, work: Callable[[], Value] | None, value: Value | None = None) -> None:
        self._work, self._value = work, value

    @property
    def is_done(self) -> bool:
        return self._work is None

    def __call__(self) -> Value:
        if (work := self._work) is not None:
            self._value, self._work = work(), None
        return cast(Value, self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (None, self())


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
    # What repeats the run: see `settings_of`. Empty in a result that is part of another.
    settings: dict[str, Any] = field(default_factory=dict)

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
