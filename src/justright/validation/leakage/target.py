"""Name the columns that hold the target itself in another form.

Only exact relations and near-copies count. A strong predictor is not a leak.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from justright.table.names import listing
from justright.table.preparation import Preparation

_ADVICE = "If that is not known at prediction time, leave it out with ignore (--ignore)."
_MOST_CELLS = 400_000
_FEWEST_ROWS = 20
# The unexplained share of the variance, or of the rows, that still counts as exact.
_ROUNDING = 1e-7
_NEAR_COPY = 1.5e-4
_SLIPS = 0.002
_SHORTLIST = 40  # only so many columns, the most correlated, are examined
_MOST_TERMS = 5


def giveaway_notes(
    matrix: Any, preparation: Preparation, target_values: np.ndarray, n_classes: int
) -> list[str]:
    """`matrix` is prepared rows; `target_values` are numbers, or positions among `n_classes`."""
    if len(target_values) < _FEWEST_ROWS or not isinstance(matrix, np.ndarray):
        return []
    if len(preparation.inputs) == 1:
        return []  # the only column is surely meant to be used
    step = 1 + len(matrix) // max(500, min(2000, _MOST_CELLS // matrix.shape[1]))
    X, y = matrix[::step], np.asarray(target_values[::step], np.float64)
    if y.min() == y.max():
        return []
    outputs = defaultdict(list)
    for output, source in enumerate(preparation.sources):
        outputs[source].append(output)
    binary = ((X == 0) | (X == 1)).all(axis=0)
    correlation = _standardized(X).T @ _standardized(y)

    culprits = []
    for source, own in outputs.items():
        flags = [output for output in own if binary[output]]
        if flags and _levels_tell(X[:, flags] @ np.arange(1, len(flags) + 1), y, n_classes):
            culprits.append(source)
    measured = np.flatnonzero(~binary)
    strongest = measured[np.argsort(-np.abs(correlation[measured]))[:_SHORTLIST]]
    for output in strongest:
        x = X[:, output]
        if _separates(x, y) if n_classes else _same_quantity(x, y, correlation[output]):
            culprits.append(preparation.sources[output])
    if culprits := list(dict.fromkeys(culprits)):
        verb = "gives" if len(culprits) == 1 else "each give"
        return [f"{listing(culprits)} {verb} the target away. {_ADVICE}"]
    if not n_classes and (terms := _exact_combination(X[:, strongest], y)):
        names = [preparation.sources[output] for output in sorted(strongest[terms])]
        return [
            f"Together {listing(names)} give the target away: it is a formula of them. {_ADVICE}"
        ]
    return []


def _standardized(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and length 1."""
    centred = values - values.mean(axis=0)
    length = np.sqrt((centred**2).sum(axis=0))
    return centred / np.where(length > 0, length, 1)


def _levels_tell(levels: np.ndarray, y: np.ndarray, n_classes: int) -> bool:
    """Whether each level, of far fewer than there are rows, goes with one value of the target."""
    codes = levels.astype(np.intp)
    if len(y) < 5 * np.count_nonzero(np.bincount(codes)):
        return False
    one_of_level = np.zeros(codes.max() + 1)
    one_of_level[codes] = y
    slips = np.count_nonzero(one_of_level[codes] != y)
    return bool(slips <= (_SLIPS * _minority(y) if n_classes else 0)) and _minority(y) >= 5


def _minority(y: np.ndarray) -> int:
    """How many rows do not hold the commonest value."""
    return int(len(y) - np.unique(y, return_counts=True)[1].max())


def _separates(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is the class in disguise, or the quantity that was cut up to make the classes.

    Two kinds of thing that merely differ, each with its spread and some room between, are not.
    """
    classes = np.flatnonzero(np.bincount(codes := y.astype(np.intp)))
    low, high = np.full((2, classes[-1] + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, codes, x)
    np.maximum.at(high, codes, x)
    order = classes[np.argsort(low[classes])]
    gaps, spreads = low[order][1:] - high[order][:-1], (high - low)[order]
    if gaps.min() <= 0 or _minority(y) < 5:
        return False
    # Classes cut from x touch each other, up to the step in which x is recorded.
    cut = len(y) >= 100 and gaps.max() <= 0.02 * np.ptp(x) + 1.01 * np.diff(np.unique(x)).min()
    return bool(cut or spreads.min() == 0 or gaps.min() > spreads.max())


def _same_quantity(x: np.ndarray, y: np.ndarray, correlation: float) -> bool:
    """Whether x is the target in other units, or a function of it that keeps its order."""
    if abs(correlation) < 0.3:
        return False
    if 1 - correlation**2 < _NEAR_COPY or np.mean(x == y) > 0.95:
        return True
    along = y[np.lexsort((y, x * np.sign(correlation)))]
    return bool((np.diff(along) >= 0).all()) and len(np.unique(x)) >= len(np.unique(y)) >= 50


def _exact_combination(X: np.ndarray, y: np.ndarray) -> list[int]:
    """A few columns of which y is a weighted sum, or the product or ratio of two; else none."""
    if terms := _exact_sum(X, y):
        return terms
    positive = np.flatnonzero((X > 0).all(axis=0))
    if y.min() <= 0 or len(terms := _exact_sum(np.log(X[:, positive]), np.log(y))) != 2:
        return []
    return positive[terms].tolist()


def _exact_sum(X: np.ndarray, y: np.ndarray) -> list[int]:
    """Regress y on all the columns. If that is exact, drop each one that it can do without."""
    if X.shape[1] < 2:
        return []
    X = X[:, : len(y) // 3]
    rows = np.ones(len(y), bool)
    for _ in range(3):
        Z, z = _standardized(X[rows]), _standardized(y[rows])
        gram, moments = Z.T @ Z, Z.T @ z
        terms = list(range(X.shape[1]))
        unexplained, weights = _fit(gram, moments, terms)
        if unexplained < _ROUNDING:
            break
        if unexplained > 0.01:
            return []
        # Filled gaps break an exact sum in a few rows: try without those that fit worst.
        errors = np.abs(z - Z @ weights)
        rows[rows] = errors <= np.quantile(errors, 0.98)
    else:
        return []
    for term in np.argsort(np.abs(weights)).tolist():
        rest = [other for other in terms if other != term]
        if rest and _fit(gram, moments, rest)[0] < _ROUNDING:
            terms = rest
    return terms if 2 <= len(terms) <= _MOST_TERMS else []


def _fit(gram: np.ndarray, moments: np.ndarray, terms: list[int]) -> tuple[float, np.ndarray]:
    """The unexplained share of the variance, and the weights, of least squares on some columns."""
    weights = np.linalg.solve(
        gram[np.ix_(terms, terms)] + 1e-11 * np.eye(len(terms)), moments[terms]
    )
    return float(1 - weights @ moments[terms]), weights
