"""A model's parameter that is worth turning, and ways to read settings that are not numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Knob:
    """A parameter, with the values to try.

    `values` run from the stiffest model to the most flexible, and need not hold the current one.
    `rank` places a value that is not a plain number on the same scale as those that are. The X and
    y that `unit` and `resolve` get are those that the estimator sees, after any steps before it.
    """

    param: str
    role: Literal["penalty", "capacity"]
    values: Sequence[Any]
    rank: Callable[[Any], float] = float
    unit: Callable[[Any, np.ndarray], float] | None = None  # `values` are multiples of unit(X, y)
    resolve: Callable[[Any, Any], Any] | None = None  # what (value, X) stands for: "scale", say
    default: Any = None  # what None stands for, where a library fills that in late
    aliases: Sequence[str] = ()  # other names that override `param` when they are given
    applies: Callable[[Any], bool] | None = None  # to an estimator with these settings


def limit(value: Any) -> float:
    """Infinite for None, and for the 0 and -1 by which the boosting libraries mean no limit."""
    return np.inf if value is None or value <= 0 else float(value)


def rows_in_leaf(value: Any, X: Any) -> int:
    return int(value if value >= 1 else np.ceil(value * X.shape[0]))


def share_of_columns(value: Any, X: Any) -> float:
    width = X.shape[1]
    if value is None or isinstance(value, float):
        return value or 1.0
    count = {"sqrt": np.sqrt(width), "log2": np.log2(width)}.get(value, value)
    return round(max(int(count), 1) / width, 3)


def spread_of_y(X: Any, y: np.ndarray) -> float:
    return float(y.std()) or 1.0


def scaled_gamma(X: Any, y: Any = None) -> float:
    """scikit-learn's gamma="scale"."""
    if sparse.issparse(X):
        variance = X.multiply(X).mean() - X.mean() ** 2
    else:
        variance = np.asarray(X, dtype=float).var()
    return float(1 / (X.shape[1] * variance)) if variance else 1.0


def gamma_in_effect(value: Any, X: Any) -> float:
    if value not in ("scale", "auto", None):
        return float(value)
    return float(f"{scaled_gamma(X) if value == 'scale' else 1 / X.shape[1]:.2g}")


def network_size(hidden: Any) -> float:
    """About the number of weights, for ten inputs."""
    widths = [10, *np.atleast_1d(hidden), 1]
    return float(np.dot(widths[:-1], widths[1:]))
