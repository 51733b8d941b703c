"""Validation loss over a grid of capacity × λ."""

import math
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from justright.report.charts.labels import literal, name_axes, shortened
from justright.report.charts.palette import BLUE, GREY, INK
from justright.report.charts.scales import spread_x
from justright.report.sweeps import LossMap

# Shades of opacity, not of colour, so that the same map reads on a light or a dark page.
_SHADES = (
    (0.02, BLUE, 0.9, "within 2% of best"),
    (0.1, BLUE, 0.6, "10%"),
    (0.3, BLUE, 0.36, "30%"),
    (1.0, BLUE, 0.18, "100%"),
    (math.inf, GREY, 0.13, "worse"),
)
_MOST_LABELS = 10


def loss_map(ax: Axes, grid: LossMap) -> None:
    lambdas = np.unique(np.concatenate([row.lambdas for row in grid.rows]))
    spread_x(ax, lambdas.tolist())
    scale = ax.xaxis.get_transform()
    left, right = scale.transform(np.array(ax.get_xlim()))

    cells, losses = [], np.concatenate([row.losses for row in grid.rows])
    for y, row in enumerate(grid.rows):
        edges = _edges(scale.transform(row.lambdas), scale.transform(lambdas))
        edges = scale.inverted().transform(np.clip(edges, left, right))
        cells += [
            [(start, y - 0.46), (end, y - 0.46), (end, y + 0.46), (start, y + 0.46)]
            for start, end in pairwise(edges)
        ]
    ceilings = [grid.lowest + excess * abs(grid.lowest) for excess, *_ in _SHADES[:-1]]
    shades = np.where(np.isnan(losses), -1, np.searchsorted(ceilings, losses))
    for shade, (_, color, alpha, label) in enumerate(_SHADES):
        # One path for all the cells of a shade, or hairlines would show between them.
        path = Path.make_compound_path_from_polys(np.array(cells)[shades == shade])
        ax.add_artist(PathPatch(path, facecolor=color, alpha=alpha, lw=0, label=label))

    ax.plot(grid.lam, grid.chosen, "o", ms=9, mfc="none", mec=INK, mew=2, clip_on=False)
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
