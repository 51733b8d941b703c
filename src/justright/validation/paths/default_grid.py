"""The degrees and λ that a table gets when the user names none."""

import numpy as np

from justright.models.polynomial.terms.basis import Basis
from justright.validation.paths.cross_validation import PathCV

# The default degrees keep rows × terms² within this, where the rows are not too many for that.
RIDGE_WORK, LOGISTIC_WORK = 6e9, 1.2e9
ALWAYS_AFFORDABLE_TERMS, MOST_DEFAULT_TERMS = 170, 800


def default_degrees(cv: PathCV, kind: str) -> list[int]:
    """As high as the rows can support and a few seconds can pay for."""
    columns = cv.columns
    if columns.stays_sparse:
        return [1]
    rows, outputs = cv.splits.n_learning, cv.loss.n_outputs
    work = LOGISTIC_WORK / outputs if cv.data.n_classes else RIDGE_WORK
    affordable = max(np.sqrt(work / rows), ALWAYS_AFFORDABLE_TERMS)
    most = min(affordable, MOST_DEFAULT_TERMS / np.sqrt(outputs))
    highest = {0: 2, 1: 10, 2: 8}.get(len(columns.continuous), 6)
    degrees = [1]
    for degree in range(2, min(highest, max(rows // 3, 2)) + 1):
        size = Basis(columns, kind, degree).size
        # λ can tame a quadratic of more terms than rows, but higher degrees are then only noise.
        if size > min(most, rows * (3 if degree == 2 else 1)):
            break
        if size > Basis(columns, kind, degree - 1).size:
            degrees.append(degree)
    return degrees


def default_lambdas(cv: PathCV, basis: Basis) -> np.ndarray:
    """Round numbers, descending from a model that is all but constant to no penalty."""
    data, total = cv.data, float(cv.splits.n_learning)
    if data.weight is not None:
        total *= data.weight.mean()
    variances = np.ones(1) if basis.spread is None else basis.spread[1 : basis.size] ** 2
    top, bottom = total * variances.max() * 1e3, total * variances.min() * 1e-8
    if data.n_classes:
        top /= 30
    # The more rows there are, the dearer each λ, and the less the exact one matters.
    work = cv.splits.n_rows * (data.n_classes * 30 or 1)
    steps = (1, 2, 5) if work <= 1e5 else (1, 3) if work <= 3e7 else (1,)
    powers = range(int(np.floor(np.log10(bottom))), int(np.ceil(np.log10(top))) + 1)
    grid = np.array([float(f"{step}e{power}") for power in powers for step in steps])
    return np.append(grid[(grid >= bottom) & (grid <= top)][::-1], 0.0)
