"""Training and validation loss against rows, epochs or a setting; coefficients against λ."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from justright.api.results import CoefficientPath, LearningCurve
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.remedies.networks import NetworkStudy
from justright.report.charts.labels import measure, name_axes, width_of, write
from justright.report.charts.palette import BLUE, GREEN, GREY, ORANGE, SERIES
from justright.report.charts.scales import frame_losses, log_x, number_ticks, padded, spread_x
from justright.report.formatting import metric_name, setting
from justright.report.sweeps import Sweep

_FORECAST_REACH = 4  # times the rows given
_MOST_MARKERS = 16
_TRAINING: dict[str, Any] = {
    "color": BLUE,
    "marker": "s",
    "ms": 3.5,
    "zorder": 1.9,
    "label": "training",
}


def learning(ax: Axes, curve: LearningCurve, floor: Estimate | None = None) -> None:
    ahead = np.geomspace(curve.sizes[-1], _FORECAST_REACH * curve.rows, 12)
    forecast = [curve.loss_at(rows) for rows in ahead]
    units = LossUnits.of(curve.metric, curve.cv_losses[-1])
    expected, *band = units(np.array([(loss.value, loss.low, loss.high) for loss in forecast]).T)
    train, train_band = units(curve.train_losses), units(curve.train_band)
    cv, cv_band, floor = units(curve.cv_losses), units(curve.cv_band), units(floor)

    log_x(ax, curve.sizes[0], ahead[-1])
    frame_losses(ax, train, cv, train_band, cv_band, band, [floor.value] if floor else [])
    _trace(ax, curve.sizes, cv, cv_band, color=ORANGE, label="validation")
    _trace(ax, curve.sizes, train, train_band, **_TRAINING)
    _trace(ax, ahead, expected, np.array(band), color=ORANGE, ls="--", marker="", label="forecast")
    if floor:
        ax.axhline(floor.value, color=GREY, lw=1.4, ls=":", label="floor")
    _mark(ax, curve.rows, f"your {curve.rows:,} rows")
    name_axes(ax, "training rows", metric_name(units.metric))


def sweep(ax: Axes, tried: Sweep) -> None:
    places = spread_x(ax, tried.values)
    order = np.argsort(places)
    bands = [band for band in (tried.train_band, tried.cv_band) if band is not None]
    frame_losses(ax, tried.train, tried.cv, *bands, tried.held[1] if tried.held else [])

    def trace(losses: np.ndarray, band: np.ndarray | None, **style: Any) -> None:
        _trace(ax, places[order], losses[order], None if band is None else band[:, order], **style)

    trace(tried.cv, tried.cv_band, color=ORANGE, label="validation")
    trace(tried.train, tried.train_band, **_TRAINING)
    if tried.held:
        lam, losses = tried.held
        faint = {"color": ORANGE, "ls": ":", "lw": 1.4, "marker": ""}
        trace(losses, None, label=f"validation at λ = {setting(lam)}", **faint)

    chosen = places[tried.chosen]
    ax.plot(chosen, tried.cv[tried.chosen], "o", ms=11, mfc="none", mec=ORANGE, mew=1.5)
    _mark(ax, chosen)
    if tried.now is not None:
        on_axis: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(places[tried.now], 0, "D", color=GREEN, ms=6, mew=0, label="now", **on_axis)
    if tried.sides:
        if chosen > places.min():
            write(ax, 0, 1.03, f"← {tried.sides[0]}", va="bottom", transform=ax.transAxes)
        if chosen < places.max():
            right = {"ha": "right", "va": "bottom", "transform": ax.transAxes}
            write(ax, 1, 1.03, f"{tried.sides[1]} →", **right)
    name_axes(ax, tried.name, metric_name(tried.metric))


def epochs(ax: Axes, study: NetworkStudy, units: LossUnits) -> None:
    ax.set_xlim(padded(study.epochs[0], study.epochs[-1], 0.03))
    number_ticks(ax.xaxis, integer=True)
    train, cv = units(study.epoch_train_losses), units(study.epoch_cv_losses)
    frame_losses(ax, train, cv)
    _trace(ax, study.epochs, cv, None, color=ORANGE, label="validation")
    _trace(ax, study.epochs, train, None, **_TRAINING)
    if study.best_epoch is not None and not study.is_still_falling:
        _mark(ax, study.best_epoch, f"enough: epoch {study.best_epoch:,}")
    name_axes(ax, "epoch", metric_name(units.metric))


def coefficients(ax: Axes, path: CoefficientPath, lam: float) -> None:
    """The largest coefficients at the selected λ are named; the others are drawn in grey."""
    places = spread_x(ax, path.lambdas.tolist())
    sizes = np.nan_to_num(np.abs(path.coef))
    selected = sizes[np.abs(path.lambdas - lam).argmin()]
    # Near λ = 0 they can be huge, which would flatten the part that was selected from.
    reach = 3 * max(selected.max(), np.median(sizes.max(axis=1)))
    within = np.clip(np.nan_to_num(path.coef), -reach, reach)
    ax.set_ylim(padded(min(within.min(), 0), max(within.max(), 0)))
    number_ticks(ax.yaxis)

    ranked = np.argsort(-selected, kind="stable")
    ax.plot(places, path.coef[:, ranked[len(SERIES) :]], color=GREY, lw=0.8, alpha=0.4)
    for column, color, dashes in zip(ranked, SERIES, 3 * ["-"] + 3 * ["--"], strict=False):
        # The space keeps a name that starts with an underscore in the legend.
        label = f" {path.names[column]}"
        ax.plot(places, path.coef[:, column], color=color, ls=dashes, lw=1.7, label=label)
    _mark(ax, lam, f"λ = {setting(lam)}")
    name_axes(ax, "λ", "standardized coefficient")


def _trace(
    ax: Axes, x: np.ndarray, losses: np.ndarray, band: np.ndarray | None, **style: Any
) -> None:
    """One curve with its band, and an arrowhead for each point beyond the frame."""
    style = {"lw": 1.8, "ls": "-", "marker": "o", "ms": 4.5, "mew": 0, **style}
    if len(x) > _MOST_MARKERS:
        style["marker"] = ""
    low, high = ax.get_ylim()
    # Far points are brought to just above the frame, so that the line heads for its arrowhead.
    outside = (ax.transAxes + ax.transData.inverted()).transform((0, 1.04))[1]
    ax.plot(x, np.minimum(losses, outside), **style)
    if band is not None:
        ax.fill_between(x, *np.clip(band, low, outside), color=style["color"], alpha=0.14, lw=0)
    arrowheads = {"color": style["color"], "ms": 5, "mew": 0, "clip_on": False}
    for beyond, edge, arrow in ((x[losses > high], high, "^"), (x[losses < low], low, "v")):
        if style["marker"] and beyond.size:
            ax.plot(beyond, np.full(len(beyond), edge), arrow, **arrowheads)


def _mark(ax: Axes, x: float, label: str = "") -> None:
    """A vertical line, labelled above the frame where no curve can cross the words."""
    ax.axvline(x, color=GREY, lw=0.8, alpha=0.6, zorder=1)
    if label:
        across = (ax.transData + ax.transAxes.inverted()).transform((x, ax.get_ylim()[1]))[0]
        half = 0.6 * measure(label) / width_of(ax)
        across = min(max(across, half), 1 - half)
        write(ax, across, 1.03, label, ha="center", va="bottom", transform=ax.transAxes)
