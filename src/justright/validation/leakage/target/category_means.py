"""Find a column that holds each category's mean target, taken from the very rows to be predicted.

An honest predictor misses the mean of the rows that share its value by that mean's sampling
error. Such a column does not: it fits too well, and the lack-of-fit F ratio is far below 1.
"""

import numpy as np
from scipy.special import fdtr

from justright.validation.leakage.association import (
    correlation,
    group_means,
    standardized,
    within_groups,
)
from justright.validation.leakage.sample import Leak, Sample

FEWEST_LEVELS, FEWEST_IN_OTHER_UNITS = 6, 25
TOO_GOOD, TOO_GOOD_BY_CHANCE = 0.1, 1e-7  # the F ratio, and its p-value
# A row's own target weighs 1 / n in the mean of n rows. Less than this cannot move a score.
LEAST_OWN_WEIGHT = 0.01
MOST_KEYS = 10


def find_target_means(sample: Sample) -> Leak | None:
    targets = sample.signals if sample.n_classes else sample.y[None]
    # The category that was averaged over may still be in the table, though perhaps not read.
    sizes = {name: codes.max() + 1 for name, codes in sample.codes.items()}
    keys = [name for name in sizes if FEWEST_LEVELS <= sizes[name] <= 0.8 * len(sample.y)]
    keys = sorted(keys, key=lambda name: (name in sample.numbers, -sizes[name]))[:MOST_KEYS]
    found = [
        name
        for name in sample.inputs
        if name in sample.numbers
        and sizes[name] >= FEWEST_LEVELS
        and (_is_target_mean(sample, name, targets, keys) or _is_target_median(sample, name))
    ]
    sentence = "{columns} hold{s} an average of the target, taken before the rows were split."
    return Leak(sentence, found) if found else None


def _is_target_mean(sample: Sample, name: str, targets: np.ndarray, keys: list[str]) -> bool:
    x = sample.numbers[name]
    y = targets[np.abs(standardized(targets) @ standardized(x)).argmax()]
    groupings, is_binary = [sample.codes[name]], sample.n_classes == 2
    for codes in (sample.codes[key] for key in keys if key != name):
        x_within, y_within = within_groups(np.array([x, y]), codes)
        if np.abs(x_within).max() <= 1e-9 * np.abs(x).max():
            groupings.insert(0, codes)
            continue
        # A mean that leaves the row out falls by 1 / (n − 1) of its target, within the category.
        between = correlation(x - x_within, y - y_within)
        within = correlation(x_within * (np.bincount(codes)[codes] - 1), y_within)
        sign = np.sign(between) if is_binary else 1  # it may be the share of either class
        if sign * within < -0.98 and sign * between > 0.5 and np.mean(x_within != 0) > 0.3:
            return True
    return _fits_too_well(x, 1 - y if is_binary and correlation(x, y) < 0 else y, groupings[0])


def _is_target_median(sample: Sample, name: str) -> bool:
    """An honest column may equal the middle target of its rows, but not lie halfway between two."""
    codes = sample.codes[name]
    n = np.bincount(codes)
    if sample.n_classes or not LEAST_OWN_WEIGHT < len(n) / len(codes) < 0.8:
        return False
    order, starts = np.lexsort((sample.y, codes)), n.cumsum() - n
    low, high = (sample.y[order[starts + middle]] for middle in ((n - 1) // 2, n // 2))
    misses = np.abs(sample.numbers[name][order[starts]] - (low + high) / 2)
    is_halfway = (misses < 0.01 * (high - low))[high > low]
    return bool(len(is_halfway) >= FEWEST_LEVELS and is_halfway.mean() > 0.8)


def _fits_too_well(x: np.ndarray, y: np.ndarray, codes: np.ndarray) -> bool:
    n = np.bincount(codes)
    x_means, y_means = group_means(np.array([x, y]), codes)
    variances = np.bincount(codes, np.square(y - y_means[codes]))[n > 1] / (n[n > 1] - 1)
    # Rare classes give many categories the same mean, 0, and so one level.
    own_weight = max(len(n), n[n > 1][variances == 0].sum()) / len(y)
    if np.count_nonzero(variances) < FEWEST_LEVELS - 2 or own_weight < LEAST_OWN_WEIGHT:
        return False
    # An experiment's settings fit too well by design. They are few, or evenly spaced.
    is_in_units = abs(x.mean() - y.mean()) < 0.1 * y.std()
    if (np.ptp(n) <= 1 and _is_grid(x)) or (len(n) < FEWEST_IN_OTHER_UNITS and not is_in_units):
        return False
    # A mean that was shrunk towards the overall mean is a line in x whose slope depends on 1 / n.
    z, shrunk = standardized(x_means), len(n) >= 2 * FEWEST_LEVELS
    design = np.transpose([n**0, 1 / n, z, z / n] if shrunk else [n**0, z]) * np.sqrt(n)[:, None]
    means = y_means * np.sqrt(n)
    without_x, misfit = (
        np.square(means - terms @ np.linalg.lstsq(terms, means)[0]).sum()
        for terms in (design[:, : 1 + shrunk], design)
    )
    freedom = len(n) - design.shape[1]
    ratio = misfit / freedom / variances.mean()
    fits_well = ratio < TOO_GOOD and misfit < TOO_GOOD * without_x - 1e-9 * y.var()
    return bool(fits_well and fdtr(freedom, len(y) - len(n), ratio) < TOO_GOOD_BY_CHANCE)


def _is_grid(x: np.ndarray) -> bool:
    steps = np.diff(np.unique(x))
    return np.allclose(steps, steps[0])
