"""Tell whether dated rows are a series, which shuffled folds would flatter.

Two things must hold: the rows are a record through time, and the target moves along it. A date
that merely predicts the target, such as a date of birth in an unsorted table, is not enough.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import fdtrc, ndtr

from justright.table.keys import date_columns
from justright.table.rows import take_columns, with_index_as_columns
from justright.table.stream import Stream
from justright.validation.leakage.association import (
    CHANCE,
    group_means,
    ranks,
    target_signals,
    within_groups,
)
from justright.validation.leakage.dependence.context import Dependence, SplitContext

LEAST_DRIFT = 0.03  # the share of the target's variance that time must explain
LEAST_ROWS = 20
CLASSES_EXAMINED = 6
STRETCHES, STRETCH_ROWS = 20, 500  # what is read of a long table
LOOKING_FORWARD = (
    "so folds look forward in time and the latest rows are the test rows; detect_series=False "
    "(--no-detect-series) shuffles them."
)


def check_dates(context: SplitContext) -> Dependence | None:
    data = context.data
    for name, times in date_columns(with_index_as_columns(data.memory.table)).items():
        if name != data.target_column and drifts(times, context.sample.y, data.n_classes):
            return drift_along(context.table, name, _read_dates)
    return None


def drift_along(table: Any, name: str, read: Callable[[Any, str], np.ndarray]) -> Dependence:
    """With the time of every row. `read` takes those of each part of the column."""
    column = take_columns(table, [name])
    parts = (part.read() for part in column.parts) if isinstance(column, Stream) else [column]
    times = np.concatenate([read(part, name) for part in parts])
    # A row without a time is taken to lie between its neighbours.
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < len(times):
        times = np.interp(np.arange(len(times)), known, times[known])
    return Dependence(f'The target drifts along "{name}", {LOOKING_FORWARD}', times=times)


def _read_dates(part: Any, name: str) -> np.ndarray:
    return date_columns(part).get(name, np.full(part.shape[0], np.nan))


def drifts(times: np.ndarray, y: np.ndarray, n_classes: int) -> bool:
    """Whether the target drifts along these times. `n_classes` is 0 for regression.

    Rows in time order, or in runs of it as in a panel, count with any drift: a trend, a season,
    a change of regime or a random walk. Rows in another order count only if the target wanders.
    """
    dated = np.isfinite(times)
    if not dated.all():
        times, y = times[dated], y[dated]
    if len(times) < LEAST_ROWS or times.min() == times.max():
        return False

    if drifts_in_order(times, y, n_classes):
        return True
    if _in_order(times[stretches(len(times))]):
        return False

    early = np.flatnonzero(times <= _end_of_sample(times))
    dates = np.unique(times[early], return_inverse=True)[1]
    by_date = group_means(target_signals(y[early], n_classes, CLASSES_EXAMINED), dates)
    # A function of the date, such as an age, is no series. So take out a steady rise, and ask for
    # roughness: over six steps a walk moves √6 times as far as over one, a smooth curve 6 times.
    by_date -= np.linspace(by_date[:, 0], by_date[:, -1], by_date.shape[1], axis=1)
    return _wanders(by_date.round(6), np.zeros(by_date.shape[1], dtype=int), smoothest=4)


def drifts_in_order(
    times: np.ndarray, y: np.ndarray, n_classes: int, least: float = LEAST_DRIFT
) -> bool:
    """Whether the rows are in time order, or in runs of it, and the target drifts along them."""
    read = stretches(len(times))
    times = times[read]
    signals = target_signals(y[read], n_classes, CLASSES_EXAMINED)
    if _in_order(times):
        return _differs_between_periods(times, signals, least)
    if (runs := _runs(times)) is None:
        return False
    return _wanders(signals, runs) or _differs_between_periods(
        times, within_groups(signals, runs), least
    )


def stretches(n: int) -> np.ndarray:
    """All rows, or unbroken stretches spread over a long table, so that neighbours stay so."""
    if n <= STRETCHES * STRETCH_ROWS:
        return np.arange(n)
    starts = np.linspace(0, n - STRETCH_ROWS, STRETCHES).astype(int)
    return (starts[:, None] + np.arange(STRETCH_ROWS)).ravel()


def _end_of_sample(times: np.ndarray) -> float:
    last = min(len(times), STRETCHES * STRETCH_ROWS) - 1
    return np.partition(times, last)[last]


def _in_order(times: np.ndarray) -> bool:
    """Nearly sorted, in either direction."""
    if times.min() == times.max():
        return False
    # Ties lower the correlation even of sorted times, so measure against those.
    order, position = ranks(times), np.arange(len(times)) - (len(times) - 1) / 2
    return bool(abs(order @ position) >= 0.9 * (np.sort(order) @ position))


def _runs(times: np.ndarray) -> np.ndarray | None:
    """Number the runs of a table whose times go one way and then start again, as a panel's do."""
    steps = np.diff(times)
    back, on = sorted((steps < 0, steps > 0), key=np.count_nonzero)
    n_back, n_on = np.count_nonzero(back), np.count_nonzero(on)
    # In a shuffled column, up and down steps differ in number with a variance of about n / 3.
    if n_on < 1.9 * n_back or n_on - n_back <= 5 * np.sqrt((n_on + n_back) / 3):
        return None
    return np.concatenate([[0], back.cumsum()])


def _differs_between_periods(times: np.ndarray, signals: np.ndarray, least: float) -> bool:
    """An analysis of variance between 2, 4, 8 … periods.

    Rows of one time share a period, so how they were sorted among themselves has no effect.
    """
    n = len(times)
    order = np.argsort(times)
    date_starts = np.searchsorted(times[order], times[order])
    for signal in signals[:, order]:
        centred = signal - signal.mean()
        total = centred @ centred
        if total == 0:
            continue
        # The F distribution holds only if a period can expect a few cases of a rare value.
        kurtosis = n * np.square(centred * centred).sum() / total**2
        sums = np.concatenate([[0], centred.cumsum()])
        for halvings in range(1, int(np.log2(n / max(2, kurtosis))) + 1):
            starts = date_starts[np.arange(2**halvings) * n // 2**halvings]
            edges = np.append(starts[np.diff(starts, prepend=-1) > 0], n)
            periods = len(edges) - 1
            if periods < 2:
                continue
            between = np.sum(np.diff(sums[edges]) ** 2 / np.diff(edges))
            noise = max(total - between, 1e-12 * total) / (n - periods)
            explained = 1 - noise * (n - 1) / total
            chance = fdtrc(periods - 1, n - periods, between / (periods - 1) / noise)
            if explained >= least and chance < CHANCE:
                return True
    return False


def _wanders(signals: np.ndarray, runs: np.ndarray, smoothest: float = np.inf) -> bool:
    """Whether values one step apart are much closer than values a few steps apart in their run.

    So it is in a random walk, and not in independent noise around a slow function of time.
    """
    lag = int(np.clip(len(runs) // (runs[-1] + 1) // 2, 2, 6))
    same_run = runs[lag:] == runs[:-lag]
    for signal in signals:
        start = signal[:-lag]
        near = np.abs(signal[1 : len(start) + 1] - start)[same_run]
        far = np.abs(signal[lag:] - start)[same_run]
        if far.sum() / smoothest <= near.sum() < 0.8 * far.sum():
            excess = far - near
            if ndtr(-excess.sum() / np.linalg.norm(excess)) < CHANCE:
                return True
    return False
