"""Axes that stay readable for losses of any size and for settings that include zero."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from justright.report.charts.labels import literal, measure, width_of
from justright.report.formatting import printable, setting
from justright.report.sweeps import are_numbers

_LOG_ABOVE = 20  # the ratio of the ends from which a linear axis hides the small values


def number_ticks(axis: Axis, most: int = 6, *, integer: bool = False) -> None:
    """Few round ticks, written out in full, for an axis whose limits are set."""
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer)
    if axis is axis.axes.xaxis:
        ticks = locator.tick_values(*axis.get_view_interval())
        room = max(measure(_tick(tick, axis)) for tick in ticks) + 8
        if (fitting := int(0.7 * width_of(axis.axes) / room)) < most:
            locator.set_params(nbins=max(fitting, 1), min_n_ticks=1)
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, axis)))


def _tick(value: float, axis: Axis) -> str:
    low, high = axis.get_view_interval()
    # On a narrow range far from zero, such as years or coordinates, the late digits matter.
    if abs(high - low) < abs(value) / 10:
        return f"{value:.10g}"
    return setting(0 if abs(value) < abs(high - low) * 1e-9 else value)


def _log_ticks(axis: Axis, low: float, high: float, most: int, zero: bool = False) -> None:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for leads in ((1, 2, 5), (1, 3), (1,)):
        ticks = [float(f"{lead}e{decade}") for decade in decades for lead in leads]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) <= most:
            break
    stride = math.ceil(len(ticks) / most) or 1
    # Zero is drawn one decade below `low`, so its neighbour must stand further off.
    ticks = [0, *ticks[stride - 1 :: stride]] if zero else ticks[::stride] or [low, high]
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: setting(value)))


def log_x(ax: Axes, low: float, high: float, zero: bool = False) -> None:
    """From `low` to `high`, both positive, with a place for zero on the left if asked."""
    if zero:
        ax.set_xscale("symlog", linthresh=low)
    else:
        ax.set_xscale("log")
    pad = max(high / low, 2) ** 0.04
    ax.set_xlim(-low * math.log10(pad) * 1.5 if zero else low / pad, high * pad)
    _log_ticks(ax.xaxis, low, high, max(int(width_of(ax) / 54), 2), zero)


def spread_x(ax: Axes, values: list[Any]) -> np.ndarray:
    """Lay settings out along x and return their places: to scale if they are all numbers."""
    if not are_numbers(values):
        return slots_x(ax, [setting(value) for value in values])
    places = np.array(values, dtype=float)
    positive = places[places > 0]
    if len(places) == 1:
        ax.set(xlim=padded(places[0], places[0]))
        ax.set_xticks(places, [setting(values[0])])
    elif places.min() >= 0 and positive.size > 1 and positive.max() > _LOG_ABOVE * positive.min():
        log_x(ax, positive.min(), positive.max(), zero=places.min() == 0)
    else:
        ax.set_xlim(padded(places.min(), places.max()))
        number_ticks(ax.xaxis, 8 if np.ptp(places) < 20 else 5, integer=not (places % 1).any())
    return places


def slots_x(ax: Axes, labels: list[str]) -> np.ndarray:
    """One even slot for each label, naming as many as there is room for, and the last."""
    places = np.arange(len(labels))
    widths = [measure(label) for label in labels]
    needed = max(map(sum, pairwise([0, *widths]))) / 2 + 6
    stride = math.ceil(len(labels) * needed / (0.8 * width_of(ax)))
    named = places[::-stride][::-1]
    ax.set_xticks(named, [printable(labels[place]) for place in named], **literal())
    ax.set_xlim(-0.5, len(labels) - 0.5)
    return places


def padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    pad = share * ((high - low) or abs(high) or 1)
    return low - pad, high + pad


def frame_losses(
    ax: Axes, train: np.ndarray, cv: np.ndarray, *others: Any, along: str = "y"
) -> tuple[float, float]:
    """Scale an axis to the losses that matter, and return its limits.

    An overfitted candidate can be 1e10 times worse than the best, and is left off the chart.
    Underfitting, which training loss shows too, and half of the validation losses stay on it.
    """
    train, cv = train[np.isfinite(train)], cv[np.isfinite(cv)]
    losses = np.concatenate([train, cv, *map(np.ravel, others)])
    losses = losses[np.isfinite(losses)]
    if not cv.size:
        return 0, 1
    best, low, high = cv.min(), losses.min(), losses.max()
    ceiling = max(3 * np.median(cv), 1.5 * train.max(initial=0))
    high = min(high, ceiling) if ceiling > 0 else high

    axis = ax.yaxis if along == "y" else ax.xaxis
    if best > 0 and high > _LOG_ABOVE * best:
        # Training loss stays on the chart unless it is all but zero.
        fitted = train.max(initial=0)
        low = max(low, (min(best, fitted) if fitted > best / 1e9 else best) / _LOG_ABOVE)
        pad = (high / low) ** 0.05
        limits = low / pad, high * pad
        ax.set(**{f"{along}scale": "log", f"{along}lim": limits})
        _log_ticks(axis, *limits, most=5)
    else:
        low = 0 if 0 < low < high / 3 else low
        # At least a tenth of the loss, so that differences in rounding do not look like cliffs.
        spare = max(abs(high) / 10 - (high - low), 0) / 2
        limits = padded(low - spare, high + spare) if low or high else (-0.05, 1)
        ax.set(**{f"{along}lim": limits})
        number_ticks(axis)
    return limits
