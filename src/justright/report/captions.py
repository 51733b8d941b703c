"""One sentence for each chart, saying what it shows for this data."""

import numpy as np

from justright.diagnosis.results import Decomposition
from justright.evaluation.results import LearningCurve, Selection, ValidationCurve
from justright.report.words import metric_name, number, percent, setting

_MEANINGS = {
    "bias": "the pattern that the model misses",
    "variance": "the model's dependence on the rows it happened to see",
    "noise": "which no model tried could predict",
}


def learning(curve: LearningCurve) -> str:
    fall = curve.forecast(2)
    outlook = (
        f"twice the {curve.rows:,} rows given would lower it by about {percent(fall)}"
        f" ({percent(fall.low)} to {percent(fall.high)})"
        if fall.high >= 0.01
        else "twice the rows would lower it by less than 1%"
    )
    return (
        f"With {setting(curve.sizes[-1])} training rows, {metric_name(curve.metric)} is"
        f" {number(curve.cv_losses[-1])} in validation against {number(curve.train_losses[-1])}"
        f" in training; by extrapolation, {outlook}."
    )


def decomposition(parts: Decomposition) -> str:
    if not parts.loss.value > 0:
        return "The loss is zero, so there is nothing to split."
    shares = parts.shares
    largest = max(shares, key=lambda name: shares[name])
    return (
        f"Fitted on all rows, the model's {metric_name(parts.metric)} would be"
        f" {number(parts.loss)}, and the largest part of it ({percent(shares[largest])}) is"
        f" {largest}, {_MEANINGS[largest]}."
    )


def choice(selection: Selection) -> str:
    count = len(selection.results["cv_loss"])
    if count == 1:
        return "It was the only candidate."
    if selection.chosen == np.nanargmin(selection.results["cv_loss"]):
        return f"It has the lowest validation loss of {count:,} candidates."
    return f"Of {count:,} candidates, it was chosen by the rule “{selection.rule}”."


def parameter(curve: ValidationCurve) -> str:
    worst = int(np.nanargmax(curve.cv_losses))
    lowest = number(np.nanmin(curve.cv_losses))
    start = f"Validation {metric_name(curve.metric)} is"
    if number(curve.cv_losses[worst]) == lowest:
        return f"{start} {lowest} at every value of {curve.param} that was fitted."
    return (
        f"{start} lowest, {lowest}, with {curve.param} = {setting(curve.best)},"
        f" and rises to {number(curve.cv_losses[worst])} with {setting(curve.values[worst])}."
    )
