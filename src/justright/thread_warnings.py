"""Catch the warnings of one thread, and leave those of other threads alone.

Before Python 3.14, `warnings.catch_warnings` acts on the whole process. The filter and the hook
here act only in a thread that is catching.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_caught: ContextVar[list[Warning] | None] = ContextVar("caught", default=None)


class _WhileCatching(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _caught.get() is not None


class _AnyWarning(Warning, metaclass=_WhileCatching):
    """In a thread that is catching, every warning is of this category. Elsewhere none is."""


_FILTER = ("always", None, _AnyWarning, None, 0)


@dataclass(frozen=True)
class _Hook:
    show: Callable[..., None]

    def __call__(self, message: Any, *arguments: Any, **keywords: Any) -> None:
        if (caught := _caught.get()) is None:
            self.show(message, *arguments, **keywords)
        else:
            caught.append(message)


@contextmanager
def routed_warnings() -> Iterator[None]:
    """Hold the filter and the hook in place, for any threads that catch inside the block.

    It also undoes what estimators leave behind when their own `catch_warnings` blocks overlap.
    """
    filters: Any = warnings.filters
    show = warnings.showwarning
    if isinstance(show, _Hook):
        yield
        return
    filters.insert(0, _FILTER)
    warnings.showwarning = _Hook(show)
    try:
        yield
    finally:
        warnings.filters, warnings.showwarning = filters, show
        with suppress(ValueError):  # The filters have been reset meanwhile.
            filters.remove(_FILTER)


@contextmanager
def caught_warnings() -> Iterator[list[Warning]]:
    """Silence this thread's warnings, and give a list that collects them."""
    caught: list[Warning] = []
    token = _caught.set(caught)
    try:
        with routed_warnings():
            yield caught
    finally:
        _caught.reset(token)
