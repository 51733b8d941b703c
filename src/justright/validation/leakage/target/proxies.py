"""Find columns that hold the target itself in another form.

A strong predictor is no leak, and nor is the cause in a noiseless table such as y = 2a + 3b. What
tells them apart is the rest of the table. Other columns predict a real target, and have nothing
to add once a column that was made from it is known.
"""

import numpy as np

from justright.table.encoding.identifiers import name_words
from justright.table.sampling import thinned
from justright.validation.leakage.association import (
    correlation,
    is_sorted,
    ranks,
    standardized,
    variance_explained,
    within_groups,
)
from justright.validation.leakage.sample import Leak, Sample
from justright.validation.leakage.target.formulas import exact_formula

TARGET_LEAKAGE_ROWS, FEWEST_ROWS = 5000, 20
# Shares of the target's variance that a column leaves unexplained. The best single column of 60
# real tables leaves 0.07 of a quantity, and the odour of a mushroom 0.06 of its class.
EXACT, NOISY_COPY, NOISY_LABEL = 1.5e-4, 0.015, 0.05
TOO_CLOSE_FOR_A_CAUSE = 3e-3
FAINT = 0.5  # a correlation that no copy has both in its values and in their order
PREDICTS_BY_CHANCE = 1e-3
FEWEST_FILLED, LEAST_FILLED = 50, 0.3  # cells of a column, and their share


def find_target_proxies(whole: Sample) -> Leak | None:
    if len(whole.y) < FEWEST_ROWS or len(whole.inputs) < 2:
        return None  # the only column is surely meant to be used
    sample = whole.take(thinned(len(whole.y), TARGET_LEAKAGE_ROWS))
    if np.unique(sample.y, return_counts=True)[1].max() > len(sample.y) - 5:
        return None
    # In a series yesterday's value is close to today's, and honest. A leak is closer still.
    signal = whole.signals[0]
    is_series = not whole.n_classes and not is_sorted(signal)
    tolerance = NOISY_COPY
    if is_series:
        tolerance = min(tolerance, np.diff(signal).var() / signal.var() / 10)

    tests = {name: _unexplained(sample, name, tolerance) for name in sample.inputs}
    suspects = {name: residuals for name, residuals in tests.items() if residuals is not None}
    others = other_predictors(sample, besides=list(suspects)) if suspects else np.zeros(0)
    certain = [
        name
        for name, residuals in suspects.items()
        if _is_restated(sample, name)
        or (len(others) and not _is_cause(residuals, others, sample.signals[0]))
    ]
    found = certain or [name for name, residuals in suspects.items() if residuals.var() < EXACT]
    sentence = "{columns} give{s} the target away."
    return Leak(sentence, found, is_certain=bool(certain)) if found else _find_formula(sample)


def _find_formula(sample: Sample) -> Leak | None:
    names = [name for name in sample.inputs if name in sample.numbers]
    if sample.n_classes or len(names) < 2:
        return None
    is_whole = ~np.any([sample.is_missing(name) for name in names], axis=0)
    rows = is_whole if is_whole.sum() >= FEWEST_FILLED else slice(None)
    terms = exact_formula({name: sample.numbers[name][rows] for name in names}, sample.y[rows])
    if not terms:
        return None
    sentence = "{columns} give{s} the target away, as a sum, difference, product or ratio."
    return Leak(sentence, terms, is_certain=len(other_predictors(sample, besides=terms)) > 0)


def _unexplained(sample: Sample, name: str, tolerance: float) -> np.ndarray | None:
    """What the column holds besides the target, in standard deviations, if that is little."""
    y, codes, x = sample.y, sample.codes[name], sample.numbers.get(name)
    nothing = np.zeros(len(y))
    if 0 < 5 * codes.max() < len(y):
        if sample.n_classes and (x is None or codes.max() <= sample.n_classes):
            is_label = variance_explained(sample.signals, codes)[0] >= 1 - NOISY_LABEL
            return nothing if is_label else None
        if not sample.n_classes and _is_cut(y, codes):
            return nothing
    if x is None:
        return None
    if sample.n_classes:
        is_class = np.mean(np.square(x - y)) < NOISY_LABEL * y.var()
        return nothing if is_class or _is_cut(x, y) else None
    if np.mean(x == y) > 0.95:
        return nothing
    if codes.max() < FEWEST_FILLED and codes.max() < len(np.unique(y)) - 1:
        return None
    # A copy with blanks, or with zeros for them, still gives the other rows away.
    filled = ~sample.is_missing(name) & (x != 0)
    is_partial = max(FEWEST_FILLED, LEAST_FILLED * len(y)) <= filled.sum() < len(y)
    strength = max(abs(correlation(x, y)), abs(correlation(codes, sample.signals[0])))
    if not is_partial and strength < FAINT:
        return None
    for rows in [slice(None), filled][: 1 + is_partial]:
        # In other units, or after any function that keeps the order.
        for pair in ([x[rows], y[rows]], [ranks(x[rows]), ranks(y[rows])]):
            a, b = standardized(np.array(pair))
            if 1 - (a @ b) ** 2 < tolerance:
                nothing[rows] = (a * np.sign(a @ b) - abs(a @ b) * b) * np.sqrt(len(y))
                return nothing.round(6)
    return None


def _is_cut(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the groups are bands that were cut from the values, or one value each.

    Kinds of thing that merely differ, each with its spread and some room between, are not.
    """
    low, high = np.full((2, codes.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    order = np.argsort(low)[: np.isfinite(low).sum()]
    gaps, spreads = low[order][1:] - high[order][:-1], (high - low)[order]
    if gaps.min() <= 0:
        return False
    # Bands touch each other, up to the step in which the values are recorded.
    by_sampling = 4 * len(order) / len(values) * spreads.sum()
    by_rounding = 1.01 * len(gaps) * np.diff(np.unique(values)).min()
    touch = gaps.sum() <= by_sampling + by_rounding
    is_fixed = (high == low)[codes].mean() > 0.2  # as an amount that is 0 for one class
    return bool((len(values) >= 100 and touch) or is_fixed)


def _is_restated(sample: Sample, name: str) -> bool:
    """Whether the column is plainly the target again: by its name, its values or its bands."""
    # A target that was worked out from a column in pandas has that column's very name.
    if name != sample.target and f" {name_words(sample.target)} " in f" {name_words(name)} ":
        return True
    if not sample.n_classes:
        codes = sample.codes[name]
        is_banded = 2 * codes.max() < len(np.unique(sample.y)) and _is_cut(sample.y, codes)
        return bool(is_banded or np.mean(sample.numbers.get(name) == sample.y) > 0.95)
    return bool(sample.codes[name].max() < sample.n_classes)


def other_predictors(sample: Sample, besides: list[str]) -> np.ndarray:
    """(k, n): the other columns that go with the target, without being a function of it."""
    y, found = sample.y, []
    bands = y if sample.n_classes else (10 * sample.signals[0] / len(y)).astype(int)
    for name in (name for name in sample.inputs if name not in besides):
        codes = sample.codes[name]
        if name in sample.numbers:
            values = ranks(sample.numbers[name])
            share, chance = variance_explained(values[None], bands)
            chance = min(
                chance, variance_explained(sample.signals, (values > values.mean()) * 1)[1]
            )
        else:
            values = sample.signals[0] - within_groups(sample.signals[:1], codes)[0]
            share, chance = variance_explained(sample.signals, codes)
        if share < 0.9 and chance < PREDICTS_BY_CHANCE / len(sample.inputs):
            found.append(values)
    return np.array(found)


def _is_cause(residuals: np.ndarray, others: np.ndarray, target: np.ndarray) -> bool:
    """Once the target is known, a cause still goes with other columns. A copy's noise does not."""
    others, noise, target = map(standardized, (others, ranks(residuals), target))
    root_n = np.sqrt(len(noise))
    if np.abs(others @ noise).max() * root_n > 4:
        return True
    # If the others tell of the target only through this column, the correlation to expect is
    # known. It is small, so take the nearer of it and zero, unless chance gives as much.
    predicted = standardized(np.linalg.lstsq(others.T, target)[0] @ others)
    strength = predicted @ target
    expected = residuals.std() * strength / np.sqrt(1.001 - strength**2)
    found = standardized(predicted - strength * target) @ noise
    return bool(residuals.var() > TOO_CLOSE_FOR_A_CAUSE and found > max(expected / 2, 1.5 / root_n))
