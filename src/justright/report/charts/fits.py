"""The fit itself: curves and boundaries over the rows, or predictions against the truth."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from justright.analysis.plot_data import Agreement, Calibration, Fits
from justright.report.charts.labels import name_axes
from justright.report.charts.palette import BLUE, GREY, ORANGE, SERIES
from justright.report.charts.scales import number_ticks, padded
from justright.report.formatting import number

_MARKERS = "o^sDvP"
# From low to high: a colour for the rows, and its opacity for the surface under them.
_LEVELS = ((BLUE, 0.42), (BLUE, 0.2), (GREY, 0.08), (ORANGE, 0.2), (ORANGE, 0.42))


def fit(ax: Axes, fits: Fits, which: int, target: str) -> None:
    """One of the example fits, over the same rows and on the same scale as the others."""
    predictions = fits.examples[which].predictions
    if len(fits.grids) == 2:
        (_surface if fits.classes is None else _regions)(ax, fits, predictions)
        ax.set_ylim(fits.grids[1][0], fits.grids[1][-1])
        ax.grid(False)
        name_axes(ax, *fits.features)
    elif fits.classes is None:
        _dots(ax, fits.X[:, 0], fits.y, color=GREY, alpha=0.55)
        ax.plot(fits.grids[0], predictions, color=BLUE, lw=2)
        ax.set_ylim(padded(fits.y.min(), fits.y.max(), 0.12))
        name_axes(ax, fits.features[0], target)
    else:
        _probabilities(ax, fits, predictions)
        name_axes(ax, fits.features[0], "probability")
    ax.set_xlim(fits.grids[0][0], fits.grids[0][-1])
    number_ticks(ax.xaxis, 4)
    number_ticks(ax.yaxis, 5)


def agreement(ax: Axes, pairs: Agreement, target: str) -> None:
    low, high = padded(pairs.actual.min(), pairs.actual.max())
    ax.plot([low, high], [low, high], color=GREY, lw=1, ls="--", label="a perfect prediction")
    # The frame grows by at most half for wild predictions, which then sit on its edge.
    predicted = np.clip(pairs.predicted, *padded(low, high, 0.25))
    _dots(ax, pairs.actual, predicted, color=BLUE, alpha=0.6)
    ax.set_xlim(low, high)
    ax.set_ylim(padded(min(low, np.nanmin(predicted)), max(high, np.nanmax(predicted)), 0.02))
    number_ticks(ax.xaxis, 5)
    number_ticks(ax.yaxis)
    name_axes(ax, f"actual {target}", "predicted")


def calibration(ax: Axes, bins: Calibration) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--", label="perfect calibration")
    ax.vlines(bins.predicted, *bins.band, color=BLUE, lw=4, alpha=0.25)
    ax.plot(bins.predicted, bins.observed, "o-", color=BLUE, lw=1.5, ms=5, mew=0)
    # The probabilities of a rare class all lie near zero.
    limits = padded(0, min(1.15 * max(bins.predicted.max(), bins.band.max()), 1), 0.04)
    ax.set(xlim=limits, ylim=limits)
    for axis in (ax.xaxis, ax.yaxis):
        number_ticks(axis)
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if limits[1] > 0.05 else 1))
    if bins.event is None:
        name_axes(ax, "probability given to the predicted class", "share that was right")
    else:
        name_axes(ax, f"predicted probability of {bins.event}", "observed share")


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, marker: str = "o", **style: Any) -> None:
    ax.plot(x, y, marker, ms=3.4, mew=0, **style)


def _class_dots(ax: Axes, fits: Fits, y: np.ndarray) -> None:
    for position, name in enumerate(fits.classes or []):
        rows = fits.y == position
        # The space keeps a name that starts with an underscore in the legend.
        style = {"color": SERIES[position], "alpha": 0.9, "label": f" {name}"}
        _dots(ax, fits.X[rows, 0], y[rows], _MARKERS[position], **style)


def _probabilities(ax: Axes, fits: Fits, probabilities: np.ndarray) -> None:
    count = probabilities.shape[1]
    # Two classes sit at 0 and 1 around one curve; more get a curve and a rug each.
    heights = fits.y if count == 2 else -0.05 * (fits.y + 1)
    _class_dots(ax, fits, heights)
    for position in range(count == 2, count):
        ax.plot(fits.grids[0], probabilities[:, position], color=SERIES[position], lw=2)
    ax.set_ylim(padded(heights.min(), 1))


def _regions(ax: Axes, fits: Fits, probabilities: np.ndarray) -> None:
    # Log odds change smoothly across a boundary, where probabilities jump between grid points.
    logs = np.log(np.maximum(probabilities, 1e-12))
    for position in range(logs.shape[-1]):
        lead = logs[..., position] - np.delete(logs, position, -1).max(-1)
        if lead.max() > 0:
            ax.contourf(
                *fits.grids, lead, [0, lead.max() + 1], colors=[SERIES[position]], alpha=0.17
            )
            if position and lead.min() < 0:
                ax.contour(*fits.grids, lead, [0], colors=[GREY], linewidths=1)
    _class_dots(ax, fits, fits.X[:, 1])


def _surface(ax: Axes, fits: Fits, predictions: np.ndarray) -> None:
    """The target in fifths: rows by their own value, the ground by the prediction."""
    cuts = np.quantile(fits.y, [0.2, 0.4, 0.6, 0.8])
    edges = [min(predictions.min(), cuts[0]) - np.ptp(fits.y), *cuts]
    edges.append(max(predictions.max(), cuts[-1]) + np.ptp(fits.y))
    for (color, alpha), ends in zip(_LEVELS, pairwise(edges), strict=True):
        if ends[0] < ends[1]:
            ax.contourf(*fits.grids, predictions, ends, colors=[color], alpha=alpha)
    low, high = fits.y <= cuts[1], fits.y > cuts[2]
    for rows, marker, color, label in (
        (low, "v", BLUE, f"up to {number(cuts[1])}"),
        (~low & ~high, "o", GREY, "between"),
        (high, "^", ORANGE, f"above {number(cuts[2])}"),
    ):
        _dots(ax, fits.X[rows, 0], fits.X[rows, 1], marker, color=color, label=label)
