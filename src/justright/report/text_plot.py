"""A learning curve drawn in characters."""

import numpy as np

from justright.api.results import LearningCurve
from justright.metrics.loss_units import LossUnits
from justright.report.formatting import number, setting

Cell = tuple[str, str]  # text and its style

_VALIDATION = ("●", "yellow")
_TRAINING = ("○", "blue")
_FLOOR = ("┄", "dim")


def text_plot(
    curve: LearningCurve, floor: float | None, width: int, height: int
) -> list[list[Cell]]:
    """Lines of cells, `width` wide: a plot `height` lines high, its axis and its key."""
    units = LossUnits.of(curve.metric, curve.cv_losses[-1])
    train, cv, floor = units(curve.train_losses), units(curve.cv_losses), units(floor)
    losses = np.concatenate([train, cv, [] if floor is None else [floor]])
    losses = losses[np.isfinite(losses)]
    if len(curve.sizes) < 2 or not losses.size:
        return []
    # The smallest fits can be thousands of times worse, and would flatten all the rest.
    low, high = losses.min(), np.fmin(losses.max(), 3 * cv[-1])
    high = high if high > low else losses.max() if losses.max() > low else low + 1
    low = 0.0 if abs(low) < 1e-9 * abs(high) else low  # an exact fit, but for rounding
    labels = [number(high), *[""] * (height - 2), number(low)]
    margin = max(map(len, labels))
    columns = width - margin - 2

    grid = [[(" ", "")] * columns for _ in range(height)]
    positions = np.log(curve.sizes)
    across = np.linspace(positions[0], positions[-1], columns)

    def trace(values: np.ndarray, mark: Cell, among: range) -> None:
        heights = (np.interp(across, positions, values) - low) / (high - low) * (height - 1)
        for column in among:
            if -0.5 < heights[column] < height - 0.5:
                grid[height - 1 - round(heights[column])][column] = mark

    if floor is not None:
        trace(np.full(len(positions), floor), _FLOOR, range(columns))
    # The curves take alternate columns, so that both show where they meet.
    trace(train, _TRAINING, range(columns - 2, -1, -2))
    trace(cv, _VALIDATION, range(columns - 1, -1, -2))

    first, last = setting(curve.sizes[0]), f"{setting(curve.sizes[-1])} rows"
    axis = f"{'':{margin}} └{first} {' ' + last:─>{max(columns - len(first) - 1, 0)}}"
    key = [_VALIDATION, (" validation  ", "dim"), _TRAINING, (" training", "dim")]
    if floor is not None and width >= 33:
        key += [("  ", ""), _FLOOR, (" floor", "dim")]
    indent = " " * (width - sum(len(text) for text, _ in key))
    plot = [
        [(f"{label:>{margin}} {'┤' if label else '│'}", "dim"), *row]
        for label, row in zip(labels, grid, strict=True)
    ]
    return [[(indent, ""), *key], *plot, [(axis, "dim")]]
