"""Charts with one named row for each thing: remedies, parts of the loss, models, classes.

Their y axis counts points down from the top, so that its length is the height that they need.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from justright.analysis.plot_data import Recall
from justright.api.diagnosis import Decomposition
from justright.metrics.loss_units import LossUnits
from justright.remedies.remedy import Remedy
from justright.report.charts.labels import LINE, measure, name_axes, width_of, wrapped, write
from justright.report.charts.palette import BLUE, GREEN, GREY, INK, ORANGE, PINK, RULE
from justright.report.charts.scales import frame_losses
from justright.report.formatting import interval, metric_name, number, percent, setting
from justright.report.summary import RemedyLine
from justright.report.sweeps import Sweep

WIDE = 520  # points: from here on, names go beside their rows and not above them
_EFFECTS = {"helps": GREEN, "harms": ORANGE, "unclear": GREY}
_PARTS: dict[str, dict[str, Any]] = {
    "mismatch": {"color": PINK},
    "bias": {"color": BLUE},
    "variance": {"color": ORANGE},
    "noise": {"color": GREY, "alpha": 0.5},
}


def remedies(ax: Axes, tried: list[Remedy]) -> None:
    lines = [RemedyLine.of(remedy) for remedy in tried]
    wide = width_of(ax) >= WIDE
    places = name_rows(ax, [line.description for line in lines], 0.41 if wide else None)
    start, end = (0.44, 0.75) if wide else (0.06, 0.53)

    gains = np.array([(remedy.gain.value, remedy.gain.low, remedy.gain.high) for remedy in tried])
    # A remedy can do unlimited harm, and would squeeze the ones that help against zero.
    high = max(np.nanmax(gains), 0.052)
    low = np.clip(np.nanmin(gains), -max(high, 0.2), -0.1 * high)
    scale = (high - low) / (end - start)
    ticks = MaxNLocator(6 if wide else 4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ax.set_xticks([tick for tick in ticks if low <= tick <= high])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda gain, _: f"{100 * gain:zg}%"))
    ax.set_xlim(low - start * scale, high + (1 - end) * scale)
    ax.set_xlabel("fall in loss", x=(start + end) / 2)
    if wide:
        ax.axvline(0, color=GREY, lw=0.8)
    else:
        ax.vlines(np.zeros(len(places)), places - 8, places + 8, color=GREY, lw=0.8)

    if np.nanmin(gains) < low:
        ax.plot([], [], "<", color=GREY, label="the interval runs off the chart")

    across: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "ha": "right"}
    for line, (value, *ends), y in zip(lines, gains, places, strict=True):
        color = _EFFECTS[line.effect]
        ax.plot(
            np.clip(ends, low, high), [y, y], color=color, lw=6, alpha=0.3, solid_capstyle="round"
        )
        if ends[0] < low:
            ax.plot(low, y, "<", color=color, ms=9, mew=0)
        if value >= low:
            ax.plot(value, y, "o", color=color, ms=7.5, mew=0)
        # Figures too long for their column leave the interval to the list under the chart.
        column = (1 - end) * width_of(ax) - 56
        roomy = measure(line.interval) <= column and measure(line.gain) <= 46
        if roomy:
            write(ax, 1, y, line.interval, **across)
        x = 1 - (column + 6) / width_of(ax) if roomy else 1
        write(ax, x, y, line.gain, color=color, weight="bold", **across)


def decomposition(ax: Axes, whole: Decomposition) -> None:
    """A waterfall: each part starts where the one above it ends, and the last ends at the loss."""
    wide = width_of(ax) >= WIDE
    names = [f"{name.capitalize()} {share:z.0%}" for name, share in whole.shares.items()]
    places = name_rows(ax, names, 0.41 if wide else None)
    values = np.array([part.value for part in whole.parts.values()])
    edges = np.concatenate([[0], values.cumsum()])
    in_shares = LossUnits.of(whole.metric, whole.loss).is_root  # roots would not add up
    low, high = edges.min(), edges.max() or 1

    across: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "ha": "right"}
    for (name, part), left, y in zip(whole.parts.items(), edges, places, strict=False):
        ax.barh(y, high - low, 12, low, color=GREY, alpha=0.1, lw=0)
        ax.barh(y, part.value, 12, left, lw=0, **_PARTS[name])
        x, line = (0.42, y) if wide else (1, y - 16.5)
        text = f"{number(part)} ({interval(part)})"
        if in_shares:
            text = " to ".join(percent(end / whole.loss.value) for end in (part.low, part.high))
        write(ax, x, line, text, **across)
    total = "100%" if in_shares else number(whole.loss)
    ax.set_xticks([0, high], ["0", total if edges.max() else ""])
    first, last = ax.get_xticklabels()
    first.set_horizontalalignment("left")
    last.set_horizontalalignment("right")
    start = 0.44 if wide else 0
    ax.set_xlim(low - (high - low) * start / (1 - start), high)
    name_axes(ax, metric_name(whole.metric))
    ax.xaxis.label.set_x((start + 1) / 2)


def candidates(ax: Axes, tried: Sweep) -> None:
    """Both losses of candidates that have no order, or names too long for an axis."""
    places = name_rows(ax, [setting(value) for value in tried.values], None)
    limits = frame_losses(ax, tried.train, tried.cv, along="x")
    train, cv = np.clip([tried.train, tried.cv], *limits)
    ax.hlines(places, train, cv, color=GREY, lw=1, alpha=0.6)
    beyond = tried.cv > limits[1]
    dots: dict[str, Any] = {"mew": 0, "clip_on": False, "in_layout": False}
    ax.plot(cv[~beyond], places[~beyond], "o", color=ORANGE, ms=7, label="validation", **dots)
    ax.plot(cv[beyond], places[beyond], ">", color=ORANGE, ms=7, **dots)
    ax.plot(train, places, "s", color=BLUE, ms=5.5, label="training", **dots)
    ax.plot(cv[tried.chosen], places[tried.chosen], "o", ms=13, mfc="none", mec=ORANGE, mew=1.5)
    name_axes(ax, metric_name(tried.metric))


def recall(ax: Axes, found: Recall) -> None:
    places = name_rows(ax, found.classes, 0.24)
    ax.barh(places, found.shares, 10, color=BLUE, lw=0)
    ax.set(xlim=(-0.4, 1.1), xticks=[0, 0.5, 1])
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    name_axes(ax, "share predicted correctly")
    ax.xaxis.label.set_x(0.6)


def name_rows(ax: Axes, names: list[str], beside: float | None) -> np.ndarray:
    """Write each name above its row, or in the `beside` share of the width; return the rows' y."""
    places, top = [], 0.0
    for name in names:
        lines = wrapped(name, width_of(ax) * (beside or 0.97))
        if top:
            ax.axhline(top, color=RULE, lw=0.8, zorder=0)
        for position, line in enumerate(lines):
            y = top + 7 + (position + 0.5) * LINE
            write(ax, 0, y, line, color=INK, transform=ax.get_yaxis_transform())
        height = len(lines) * LINE + (14 if beside else 29)
        places.append(top + height / 2 if beside else top + height - 13)
        top += height
    ax.set_ylim(top, 0)
    ax.set_yticks([])
    ax.set_frame_on(False)
    return np.array(places)
