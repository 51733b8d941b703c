"""Whether a target of whole numbers is a quantity, or codes for classes.

A quantity is ordered: the mean of each column moves smoothly along its values, and its histogram
mostly has one peak. From one class to the next, the means jump about.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, chdtri

FEW_VALUES = 12  # unless the columns say otherwise, so many are classes, and more are a quantity
_TOO_FEW_FOR_ORDER = 3  # any three means lie near some curve
_SIGNIFICANCE = 0.01
_BY_CHANCE = 0.001  # how often many codes may pass for ordered
_LEAST_ROWS = 5  # of a value, or of the rarer side of a binary column, to have a mean
# Bounds on `_Trend.smoothness`, set on simulated targets and on columns of 200 real tables.
_JUMPY, _UNCLEAR, _SMOOTH = 0.3, 0.5, 0.75
_STRONG = 0.1  # a `_Trend.strength` that can overrule the histogram
_AMPLE = 40  # `_Trend.strength` × rows: with less, a few class means line up by chance


@dataclass(frozen=True)
class Guess:
    is_quantity: bool
    is_close: bool


@dataclass(frozen=True)
class _Trend:
    """How the means of the columns change from one value of the target to the next."""

    smoothness: float  # 1 if they follow a smooth curve, and 0 if no better than in a random order
    strength: float  # the largest share of a column's variance that the values explain
    is_ordered: bool  # some column's means rise or fall with the values, as in no random order


def guess_task(y: np.ndarray, matrix: np.ndarray | None) -> Guess:
    """From whole numbers that repeat, and the prepared columns of the same rows, if any."""
    values, positions, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(values) <= _TOO_FEW_FOR_ORDER:
        return Guess(is_quantity=False, is_close=True)
    trend = None
    if matrix is not None:
        columns = _standardized(matrix)
        # Absolute values show a target that depends only on squares or products.
        trend = _trend(columns, positions, counts) or _trend(np.abs(columns), positions, counts)
    steps = np.diff(values.astype(float))
    sparsity = steps.mean() / steps.min()  # 1 if no value is skipped
    if len(values) > FEW_VALUES:
        if trend is None or trend.smoothness > _JUMPY or trend.is_ordered:
            return Guess(is_quantity=True, is_close=trend is None and _is_flat(counts))
        # Ages of a few dozen people, each in many rows, jump about too. They leave a few holes.
        is_numbered = sparsity <= (1.25 if values[0] in (0, 1) else 1)
        like_codes = is_numbered or (sparsity >= 5 and counts.max() < len(y) / 4)
        return Guess(is_quantity=not like_codes or trend.strength < _STRONG, is_close=True)
    like_counts = sparsity < 1.5 and _has_one_peak(counts) and not _is_flat(counts)
    if trend is None:
        return Guess(is_quantity=like_counts, is_close=True)
    if like_counts:
        is_quantity = trend.smoothness >= _UNCLEAR or trend.strength < _STRONG
        return Guess(is_quantity, is_close=trend.smoothness < _SMOOTH)
    is_smooth = trend.smoothness >= _SMOOTH and trend.strength * len(y) >= _AMPLE
    return Guess(is_smooth, is_close=trend.smoothness > _JUMPY)


def _is_flat(counts: np.ndarray) -> bool:
    return bool(np.abs(counts - counts.mean()).max() < counts.mean() / 4 + 3 * counts.mean() ** 0.5)


def _has_one_peak(counts: np.ndarray) -> bool:
    """Up to two standard errors. The ends of a long scale are ignored: ratings heap up there."""
    counts = counts[1:-1] if len(counts) >= 7 else counts
    rises, peak = np.diff(counts) / np.sqrt(counts[1:] + counts[:-1]), counts.argmax()
    return bool((rises[:peak] > -2).all() and (rises[peak:] < 2).all())


def _trend(columns: np.ndarray, positions: np.ndarray, counts: np.ndarray) -> _Trend | None:
    """One-way analysis of variance of each column, with polynomial contrasts in the target's rank.

    None if no column depends on the target.
    """
    common = np.flatnonzero(counts >= _LEAST_ROWS)
    if len(common) < _TOO_FEW_FOR_ORDER:
        return None
    member = positions == common[:, None]
    rows, counts = member.any(axis=0), counts[common]
    columns = _standardized(columns[rows].clip(-4, 4))
    n_rows, n_columns = columns.shape
    if not n_columns:
        return None
    effects = member[:, rows] @ columns / np.sqrt(counts)[:, None]
    ranks = (np.cumsum(counts) - counts / 2) / n_rows
    dof, degree = len(counts) - 1, 1 if len(counts) < 6 else 2 if len(counts) <= FEW_VALUES else 3
    powers = np.vander(ranks, degree + 1, increasing=True)
    contrasts = np.linalg.qr(np.sqrt(counts)[:, None] * powers)[0][:, 1:]
    between, smooth = (effects**2).sum(axis=0), ((contrasts.T @ effects) ** 2).sum(axis=0)

    level = _SIGNIFICANCE / n_columns
    depends = (between > chdtri(dof, level)) | (smooth > chdtri(degree, level))
    if not depends.any():
        return None
    between, smooth = between[depends], smooth[depends]
    noise = (n_rows - between) / (n_rows - len(counts))
    signal = between - dof * noise
    smooth_signal = (smooth - degree * noise).sum()
    share, by_chance = smooth_signal / max(signal.sum(), smooth_signal), degree / dof
    return _Trend(
        smoothness=float((share - by_chance) / (1 - by_chance)),
        strength=float(signal.max() / n_rows),
        is_ordered=_follows_order(effects[:, depends] / np.sqrt(counts)[:, None]),
    )


def _follows_order(means: np.ndarray) -> bool:
    """Whether a column of `means`, with a row for each value, correlates with their order."""
    n_values, n_columns = means.shape
    centred, order = means - means.mean(axis=0), np.arange(n_values) - (n_values - 1) / 2
    r_squared = (order @ centred) ** 2 / (order @ order) / (centred**2).sum(axis=0)
    # In a random order, 1 − r² is about Beta((n − 2) / 2, 1 / 2).
    return bool(1 - r_squared.max() < betaincinv(n_values / 2 - 1, 0.5, _BY_CHANCE / n_columns))


def _standardized(columns: np.ndarray) -> np.ndarray:
    """Without the columns that are constant but for a few rows."""
    differing = np.count_nonzero(np.abs(columns - np.median(columns, axis=0)) > 0, axis=0)
    columns = columns[:, differing >= _LEAST_ROWS]
    columns = (columns - columns.mean(axis=0)) / np.ptp(columns, axis=0)
    return columns / columns.std(axis=0)
