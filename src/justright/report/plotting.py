"""A result's main chart on the user's own axes, in the user's own style."""

from matplotlib.axes import Axes

from justright.api.result import Result
from justright.report.charts.palette import INK
from justright.report.outline import main_chart


def plot(result: Result, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    main_chart(result).draw(ax)
    for text in ax.texts:
        if text.get_color() == INK:
            text.set_color(ax.xaxis.label.get_color())
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax
