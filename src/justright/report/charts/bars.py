"""A bar for each of a few named things: slices, columns or rows."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from justright.report.charts.labels import name_axes, width_of, write
from justright.report.charts.palette import BLUE
from justright.report.charts.rows import WIDE, name_rows


class Bar(NamedTuple):
    name: str
    value: float
    label: str


def bars(ax: Axes, shown: Sequence[Bar], meaning: str) -> None:
    wide = width_of(ax) >= WIDE
    places = name_rows(ax, [bar.name for bar in shown], 0.41 if wide else None)
    start, end = (0.44, 0.88) if wide else (0, 0.76)
    lengths = [max(bar.value, 0) for bar in shown]
    scale = (max(lengths) or 1) / (end - start)
    ax.barh(places, lengths, 10, color=BLUE, lw=0)
    for bar, y in zip(shown, places, strict=True):
        write(ax, 1, y, bar.label, transform=ax.get_yaxis_transform(), ha="right")
    ax.set(xlim=(-start * scale, (1 - start) * scale), xticks=[])
    name_axes(ax, meaning)
    ax.xaxis.label.set_x((start + 1) / 2)
