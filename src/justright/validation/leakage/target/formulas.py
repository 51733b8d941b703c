"""Find the columns of which the target is the sum, difference, product or ratio.

Those are the identities of bookkeeping. A sum with uneven weights is a law to be learned.
"""

import numpy as np

from justright.validation.leakage.association import standardized

# The unexplained share of the variance that counts as exact, and the most that rounding may add.
_EXACT, _MOST_ROUNDING = 1e-7, 2e-3
_SHORTLIST = 40  # only so many columns, the most correlated, are examined
_MOST_TERMS = 5


def exact_formula(columns: dict[str, np.ndarray], y: np.ndarray) -> list[str]:
    """The names of its terms, or none."""
    if terms := _exact_sum(columns, y, in_logs=False):
        return terms
    positive = {name: x for name, x in columns.items() if x.min() > 0}
    return _exact_sum(positive, y, in_logs=True) if y.min() > 0 else []


def _exact_sum(columns: dict[str, np.ndarray], y: np.ndarray, in_logs: bool) -> list[str]:
    """Regress y on all the columns. If that is exact, drop each one that it can do without."""
    if len(columns) < 2:
        return []
    written = np.array([*columns.values(), y], float)
    X, y = (np.log(part) if in_logs else part for part in (written[:-1], written[-1]))
    strongest = np.argsort(-np.abs(standardized(X) @ standardized(y)))
    strongest = np.sort(strongest[: min(_SHORTLIST, len(y) // 3)])
    X, rows = X[strongest], np.ones(len(y), bool)
    rounding = np.array([_rounding(written[at], in_logs) for at in [*strongest, -1]])
    for _ in range(3):
        Z, z = standardized(X[:, rows]), standardized(y[rows])
        gram, moments = Z @ Z.T, Z @ z
        terms = list(range(len(X)))
        unexplained, weights = _fit(gram, moments, terms)
        limit = _EXACT + min(2 * rounding @ np.append(weights, 1) ** 2, _MOST_ROUNDING)
        if unexplained < limit:
            break
        if unexplained > 0.01:
            return []
        # Filled cells break an exact sum in a few rows: try without those that fit worst.
        errors = np.abs(z - weights @ Z)
        rows[rows] = errors <= np.quantile(errors, 0.98)
    else:
        return []
    for term in np.argsort(np.abs(weights)).tolist():
        rest = [other for other in terms if other != term]
        if rest and _fit(gram, moments, rest)[0] < limit:
            terms = rest
    sizes = np.abs(_fit(gram, moments, terms)[1]) / X[terms][:, rows].std(axis=1)
    is_even = np.allclose(sizes, sizes[0], rtol=0.01, atol=0)
    names = list(columns)
    found = [names[at] for at in strongest[terms]]
    return found if is_even and 1 < len(found) <= _MOST_TERMS else []


def _rounding(x: np.ndarray, in_logs: bool) -> float:
    """The share of the variance that comes of rounding to the smallest step: step² / 12."""
    steps = np.diff(np.unique(x))
    if not steps.size:
        return 0.0
    errors, values = (steps.min() / x, np.log(x)) if in_logs else (steps.min(), x)
    return float(np.mean(errors**2) / 12 / max(values.var(), np.finfo(float).tiny))


def _fit(gram: np.ndarray, moments: np.ndarray, terms: list[int]) -> tuple[float, np.ndarray]:
    """The unexplained share of the variance, and the weights, of least squares on some columns."""
    weights = np.linalg.solve(
        gram[np.ix_(terms, terms)] + 1e-11 * np.eye(len(terms)), moments[terms]
    )
    return float(1 - weights @ moments[terms]), weights
