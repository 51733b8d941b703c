"""One sentence for each chart, saying what it shows for this data."""

import numpy as np

from justright.analysis.plot_data import Agreement, Calibration, Fits, Recall
from justright.api.diagnosis import Decomposition
from justright.api.results import CoefficientPath, LearningCurve, Selection
from justright.metrics.loss_units import LossUnits
from justright.remedies.networks import NetworkStudy
from justright.remedies.remedy import Remedy
from justright.report.formatting import metric_name, number, percent, setting
from justright.report.sweeps import LossMap, Sweep, in_order

_MEANINGS = {
    "bias": "the pattern that it misses",
    "variance": "its dependence on the rows it happened to see",
    "mismatch": "the difference between its training rows and these",
}


def learning(curve: LearningCurve) -> str:
    fall = curve.forecast(2)
    if fall.low > 0 and fall.value >= 0.02:
        trend = "is still falling"
    else:
        trend = "has levelled off" if fall.high < 0.05 else "may still be falling"
    return (
        f"Validation {metric_name(curve.metric)} {trend}: by extrapolation, twice the"
        f" {curve.rows:,} rows given would lower it by {percent(fall)}"
        f" ({percent(fall.low)} to {percent(fall.high)})."
    )


def decomposition(parts: Decomposition) -> str:
    if not parts.loss.value > 0:
        return "The loss is zero, so there is nothing to split."
    shares = parts.shares
    larger = max(_MEANINGS, key=lambda name: shares.get(name, 0))
    units = LossUnits.of(parts.metric, parts.loss)
    start = f"Fitted on all rows, the model's {metric_name(units.metric)} would be"
    start += f" {number(units(parts.loss))}"
    whole = "its square" if units.is_root else "that"
    if parts.mismatch is not None:
        start = f"On the rows that differ, the {metric_name(parts.metric)} is {number(parts.loss)}"
    if shares[larger] < 0.005:
        return f"{start}, all of it noise."
    return (
        f"{start}: {shares['noise']:z.0%} of {whole} is noise, and most of the rest is {larger},"
        f" {_MEANINGS[larger]}."
    )


def choice(selection: Selection) -> str:
    count = len(selection.results["cv_loss"])
    if count == 1:
        return "It was the only candidate."
    if selection.rule == "simplest":
        return f"Of {count:,} candidates, it is the simplest that cannot be told from the best."
    return f"It did best in validation of {count:,} candidates."


def sweep(tried: Sweep) -> str:
    """Where validation loss is best, and how much worse it gets on either side."""
    best = tried.cv[tried.chosen]
    at = setting(tried.values[tried.chosen])
    at, word = (at, "with") if tried.name == "model" else (f"{tried.name} = {at}", "at")
    order = in_order(tried.values)
    split = order.index(tried.chosen)
    sides = (order[:split], order[split + 1 :]) if tried.sides else (order,)

    rises = []
    for positions, fault in zip(sides, tried.sides or [None], strict=True):
        worse = [i for i in positions if tried.cv[i] > best + 0.01 * abs(best)]
        if worse:
            worst = max(worse, key=lambda i: tried.cv[i])
            rise = f"{number(tried.cv[worst])} {word} {setting(tried.values[worst])}"
            rises.append(f"{rise} ({fault})" if fault else rise)
    start = f"Validation {metric_name(tried.metric)} is {number(best)} {word} {at}"
    if rises:
        return f"{start}, and rises to {' and to '.join(rises)}."
    return (
        f"{start}, and {'no other is over 1% worse' if len(order) > 1 else 'no other was tried'}."
    )


def remedies(tried: list[Remedy]) -> str:
    effects = [remedy.effect for remedy in tried]
    helpful, harmful = effects.count("helps"), effects.count("harms")
    harm = f", and {harmful} {'does' if harmful == 1 else 'do'} harm" if harmful else ""
    count = "the one remedy" if len(tried) == 1 else f"{len(tried)} remedies"
    if not helpful:
        return f"Of {count} tried, none clearly lowers the loss{harm}."
    best = percent(max(remedy.gain.value for remedy in tried if remedy.helps))
    lower = "lowers the loss, by" if helpful == 1 else "lower the loss, by up to"
    return f"Of {count} tried, {helpful} clearly {lower} {best}{harm}."


def loss_map(grid: LossMap) -> str:
    losses = np.concatenate([row.losses for row in grid.rows])
    close = int(np.sum(losses <= grid.lowest + 0.02 * abs(grid.lowest)))
    return (
        f"Of the {np.sum(~np.isnan(losses)):,} settings shown, {close:,}"
        f" {'is' if close == 1 else 'are'} within 2% of the lowest validation loss; the mark is at"
        f" {grid.name} {grid.rows[grid.chosen].label} with λ = {setting(grid.lam)}."
    )


def coefficients(path: CoefficientPath, lam: float) -> str:
    selected = np.nan_to_num(path.coef[np.abs(path.lambdas - lam).argmin()])
    largest = int(np.abs(selected).argmax())
    return (
        f"A larger λ shrinks the coefficients towards zero; at λ = {setting(lam)} the largest is"
        f" {number(selected[largest])}, for {path.names[largest]}."
    )


def epochs(study: NetworkStudy, metric: str) -> str:
    start = f"For the diagnosed network, on one fold, validation {metric_name(metric)}"
    if study.is_still_falling:
        return f"{start} is still falling after {study.epochs[-1]:,} epochs."
    return (
        f"{start} gets no lower, but for noise, after epoch {study.best_epoch:,}"
        f" of the {study.epochs[-1]:,} that were followed."
    )


def fits(shown: Fits, units: LossUnits) -> str:
    losses = [f"{number(units(fit.cv_loss))} ({fit.role})" for fit in shown.examples]
    return (
        f"Validation {metric_name(units.metric)} is {', '.join(losses)};"
        f" each is drawn as fitted to the same {shown.rows:,} rows."
    )


def agreement(pairs: Agreement) -> str:
    return (
        f"On {len(pairs.actual):,} rows that the fit had not seen, half of the predictions miss by"
        f" less than {number(pairs.median_miss)}, and nine in ten by less than"
        f" {number(pairs.large_miss)}."
    )


def calibration(bins: Calibration) -> str:
    if bins.event is None:
        return (
            f"On rows it had not seen, the model gives its predicted class"
            f" {percent(bins.mean_predicted)} on average and is right {percent(bins.mean_observed)}"
            " of the time."
        )
    return (
        f"On rows the model had not seen, its probability of {bins.event} matches the observed"
        f" share, within the interval, in {bins.agreeing} of {len(bins.predicted)} groups of rows."
    )


def recall(found: Recall) -> str:
    return (
        f"The hardest class is {found.classes[0]}: on rows it had not seen, the model finds"
        f" {percent(found.shares[0])} of it."
    )
