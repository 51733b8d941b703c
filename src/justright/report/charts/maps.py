"""Validation loss over a grid of capacity × λ."""

import math
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from justright.report.charts.labels import literal, name_axes, shortened, write
from justright.report.charts.palette import BLUE, GREY, INK
from justright.report.charts.scales import slots_x, spread_x
from justright.report.formatting import number, setting
from justright.report.sweeps import LossMap

# Shades of opacity, not of colour, so that the same map reads on a light or a dark page.
_SHADES = ((BLUE, 0.75), (BLUE, 0.52), (BLUE, 0.33), (BLUE, 0.17), (GREY, 0.13))
# Where each shade ends, in multiples of the lowest loss: the first steps that cover half the cells.
_STEPS = ((1.02, 1.1, 1.3, 2), (1.1, 2, 5, 20), (1.1, 10, 100, 1000))
_MOST_LABELS = 10
_MOST_NUMBERED = 5  # columns: so few are spaced evenly, and have their losses written in


def loss_map(ax: Axes, grid: LossMap) -> None:
    lambdas = np.unique(np.concatenate([row.lambdas for row in grid.rows]))
    is_numbered = len(lambdas) <= _MOST_NUMBERED and len(grid.rows) <= _MOST_LABELS
    if is_numbered:
        places = slots_x(ax, [setting(lam) for lam in lambdas]).astype(float)
    else:
        places = spread_x(ax, lambdas.tolist())
    scale = ax.xaxis.get_transform()
    left, right = scale.transform(np.array(ax.get_xlim()))

    cells, losses = [], np.concatenate([row.losses for row in grid.rows])
    for y, row in enumerate(grid.rows):
        own = places[lambdas.searchsorted(row.lambdas)]
        edges = _edges(scale.transform(own), scale.transform(places))
        edges = scale.inverted().transform(np.clip(edges, left, right))
        cells += [
            [(start, y - 0.46), (end, y - 0.46), (end, y + 0.46), (start, y + 0.46)]
            for start, end in pairwise(edges)
        ]
        for x, loss in zip(own, row.losses, strict=True) if is_numbered else ():
            write(ax, x, y, number(loss), color=INK, ha="center")
    ratios = 1 + (losses - grid.lowest) / (abs(grid.lowest) or 1)
    steps = next((each for each in _STEPS if np.nanmedian(ratios) <= each[-1]), _STEPS[-1])
    labels = [f"up to {steps[0]:g}× the best", *(f"{step:,g}×" for step in steps[1:]), "worse"]
    shades = np.where(np.isnan(losses), -1, np.searchsorted(steps, ratios))
    for shade, ((color, alpha), label) in enumerate(zip(_SHADES, labels, strict=True)):
        # One path for all the cells of a shade, or hairlines would show between them.
        path = Path.make_compound_path_from_polys(np.array(cells)[shades == shade])
        ax.add_artist(PathPatch(path, facecolor=color, alpha=alpha, lw=0, label=label))

    x, y = places[lambdas.searchsorted(grid.lam)], grid.chosen
    if is_numbered:
        ax.add_artist(Rectangle((x - 0.5, y - 0.46), 1, 0.92, fill=False, ec=INK, lw=2))
    else:
        ax.plot(x, y, "o", ms=9, mfc="none", mec=INK, mew=2, clip_on=False)
    named = range(0, len(grid.rows), math.ceil(len(grid.rows) / _MOST_LABELS))
    ax.set_yticks(named, [shortened(grid.rows[y].label, 100) for y in named], **literal())
    ax.set_ylim(-0.5, len(grid.rows) - 0.5)
    ax.grid(False)
    name_axes(ax, "λ", grid.name)


def _edges(places: np.ndarray, everywhere: np.ndarray) -> np.ndarray:
    """Cells meet halfway, and a row ends halfway to the next λ that any row tried."""
    before, after = everywhere[everywhere < places[0]], everywhere[everywhere > places[-1]]
    ends = before.max(initial=-np.inf), after.min(initial=np.inf)
    neighbours = np.concatenate([ends[:1], places, ends[1:]])
    return (neighbours[:-1] + neighbours[1:]) / 2
