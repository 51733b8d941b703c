"""A parameter that is worth tuning, and ways to read settings that are not numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

# Values that the boosting libraries share.
ROUNDS = (10, 30, 100, 300, 1000)
LEAVES = (2, 4, 8, 16, 31, 63, 127)
BOOSTED_LEAF_ROWS = (100, 50, 20, 10, 5, 2)
RATES = (0.01, 0.03, 0.1, 0.3)
L2_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.0)
NETWORK_SIZES = ((4,), (16,), (64,), (64, 64))


@dataclass(frozen=True)
class Knob:
    """A parameter of a `Family`, with the values to try.

    param: its name.
    role: "penalty" or "capacity".
    values: from the stiffest model to the most flexible. They need not hold the current one.
    rank: places a value that is not a plain number, such as None, among those that are.
    unit: if given, `values` are multiples of unit(X, y).
    resolve: resolve(value, X) is the number that a setting such as "scale" stands for.
    default: what None stands for, where a library fills that in late.
    aliases: other names that override `param` when they are given.
    applies: a function of the estimator, which says whether the parameter has any effect on it.

    The X and y are those that the estimator sees, after any steps before it.

    >>> import justright as jr
    >>> depth = jr.Knob("max_depth", "capacity", (2, 6, None), rank=lambda depth: depth or 99)
    >>> max(depth.values, key=depth.rank) is None
    True
    """

    param: str
    role: Literal["penalty", "capacity"]
    values: Sequence[Any]
    rank: Callable[[Any], float] = float
    unit: Callable[[Any, np.ndarray], float] | None = None
    resolve: Callable[[Any, Any], Any] | None = None
    default: Any = None
    aliases: Sequence[str] = ()
    applies: Callable[[Any], bool] | None = None


def powers(first: int, last: int, steps: Sequence[int] = (1, 3)) -> list[float]:
    """Round numbers from 10^first to 10^last, which may be the smaller."""
    low, high = sorted((first, last))
    values = [float(f"{s}e{power}") for power in range(low, high) for s in steps] + [10.0**high]
    return values if first < last else values[::-1]


def limit(value: Any) -> float:
    """Infinite for None, and for the 0 and -1 by which the boosting libraries mean no limit."""
    return np.inf if value is None or value <= 0 else float(value)


def limits_depth(model: Any) -> bool:
    return limit(model.max_depth) < np.inf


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
