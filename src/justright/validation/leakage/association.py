"""What the checks share: how values are ordered, and how the target goes with a grouping."""

import numpy as np
from scipy.special import fdtrc

CHANCE = 2e-5  # of each test passing on independent rows; a table meets a dozen or so
CLASSES_EXAMINED = 30
FINE_LEVELS = 20  # a column with this many values is a measurement, and not a category
FEWEST_RUNS = 10  # of one class; with fewer, the table is merely sorted


def ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes]


def is_sorted(values: np.ndarray) -> bool:
    """In either direction, and not constant."""
    steps = np.diff(values)
    return bool((steps > 0).any() != (steps < 0).any())


def is_counter(values: np.ndarray) -> bool:
    """Distinct whole numbers of which few are skipped."""
    if not 0 < np.ptp(values) < 1.5 * len(values) or (values % 1).any():
        return False
    return len(np.unique(values)) == len(values)


def count_runs(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(values)))


def target_signals(y: np.ndarray, n_classes: int, most: int = CLASSES_EXAMINED) -> np.ndarray:
    """(n_signals, n): the target's ranks, or an indicator for each of the commonest classes."""
    if n_classes == 0:
        return ranks(y)[None]
    counts = np.bincount(y)
    present = np.count_nonzero(counts)
    commonest = np.argsort(-counts)[: min(present if present > 2 else present - 1, most)]
    return (y == commonest[:, None]).astype(float)


def group_means(signals: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(n_signals, n_groups). A code that no row has gets 0."""
    counts = np.bincount(codes)
    sums = [np.bincount(codes, signal) for signal in signals]
    return np.reshape(sums, (len(signals), len(counts))) / np.maximum(counts, 1)


def within_groups(signals: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The signals less the mean of each row's group."""
    return signals - group_means(signals, codes)[:, codes]


def variance_explained(signals: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """One-way analysis of variance: the adjusted R² of the groups, and the F test's p-value."""
    n, groups = len(codes), np.count_nonzero(np.bincount(codes))
    total = signals.var(axis=1).sum() * n
    if total == 0 or not 1 < groups < n:
        return 0.0, 1.0
    within = max(np.square(within_groups(signals, codes)).sum(), 1e-12 * total)
    noise, between = within / (n - groups), max(total - within, 0) / (groups - 1)
    return 1 - noise * (n - 1) / total, fdtrc(groups - 1, n - groups, between / noise)


def standardized(values: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and length 1, so that products of rows are correlations."""
    centred = values - values.mean(axis=-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(length > 0, length, 1)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(standardized(a) @ standardized(b))
