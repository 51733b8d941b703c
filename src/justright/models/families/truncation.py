"""A parameter for which one fit holds the fits at all its stiffer values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any


def count(value: Any) -> float | None:
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
    return float(value) if is_count else None


@dataclass(frozen=True)
class Truncation:
    """A booster of 300 rounds, say, is also one of 100 if its last trees are ignored."""

    param: str
    # cut(fitted, value) changes the fit in place. It gets the fitted value and then ever smaller
    # ones, and each time the model predicts the same rows.
    cut: Callable[[Any, Any], None]
    # A fit holds those of a smaller size. None for a value that the library must judge itself.
    size: Callable[[Any], float | None] = count
    # prepare(estimator, values) makes the fit keep what `cut` will need.
    prepare: Callable[[Any, Sequence[Any]], None] = lambda estimator, values: None
