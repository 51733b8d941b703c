"""What each result says, as words and tables that the terminal and the page both lay out."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import numpy as np

from justright.analysis.plot_data import MOST_DRAWN_CLASSES
from justright.api.diagnosis import Decomposition, Diagnosis, Improvement
from justright.api.result import Result
from justright.api.results import LearningCurve, Scores, Selection, ValidationCurve
from justright.metrics.confusion import Confusion, is_rare
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.metrics.names import as_score, is_score, score_name
from justright.remedies.remedy import Remedy
from justright.report import captions
from justright.report.formatting import (
    MISSING,
    capitalized,
    gain_interval,
    interval,
    metric_name,
    number,
    percent,
    setting,
)
from justright.report.sweeps import along_parameter
from justright.verdicts import Verdict

_VERDICTS = {
    Verdict.high_bias: ("High bias", "under"),
    Verdict.high_variance: ("High variance", "over"),
    Verdict.high_bias_and_variance: ("High bias and high variance", "both"),
    Verdict.data_mismatch: ("Data mismatch", "plain"),
    Verdict.just_right: ("Just right", "good"),
    Verdict.no_signal: ("No signal", "plain"),
    Verdict.inconclusive: ("Inconclusive", "plain"),
    Verdict.leakage: ("Leakage", "both"),
}
_SCORES = ("rmse", "r2", "accuracy", "auc")
_LOSSES = {"train": "training", "cv": "validation"}
INTERVAL = "90% interval"


@dataclass(frozen=True)
class Table:
    header: list[str]  # the first column names the row; the others hold numbers
    rows: list[list[str]]
    marked: int | None = None  # the row to look at first

    def without(self, name: str) -> "Table":
        column = self.header.index(name)
        header, *rows = (row[:column] + row[column + 1 :] for row in [self.header, *self.rows])
        return Table(header, rows, self.marked)


@dataclass(frozen=True)
class Summary:
    title: str
    text: str  # the finding, in a sentence or two
    one_line: str  # a few words, for `repr`
    context: list[str]  # what was measured, on what
    losses: Table | None = None  # of one model, shown with the summary
    details: Table | None = None  # the numbers behind the chart
    confusion: Table | None = None
    is_imbalanced: bool = False  # then even a terminal has room for the confusion matrix
    tone: str = "plain"  # or "under", "over", "both", "good": the colour of the title
    advice: str | None = None
    code: str | None = None
    remedies: list["RemedyLine"] = field(default_factory=list)
    improvement: str | None = None
    is_root: bool = False  # the table is in RMSE, while gains and shares are of the MSE
    weakest: str | None = None  # the slice with most to gain


@dataclass(frozen=True)
class RemedyLine:
    kind: str
    description: str
    gain: str
    interval: str
    effect: str  # "helps", "harms" or "unclear"
    code: str | None

    @classmethod
    def of(cls, remedy: Remedy) -> "RemedyLine":
        gain, ends = percent(remedy.gain, signed=True), gain_interval(remedy.gain)
        words = remedy.description + (f": {remedy.score}" if remedy.score and remedy.helps else "")
        return cls(remedy.kind, words, gain, ends, remedy.effect, remedy.code)


@singledispatch
def summarize(result: Result) -> Summary:
    raise TypeError(f"There is no report for a {type(result).__name__}.")


@summarize.register
def _diagnosis(result: Diagnosis) -> Summary:
    title, tone = _VERDICTS[result.verdict]
    losses = {**_measured_losses(result), "floor": result.floor}
    # Asking for the improvement would work it out, which takes longer than the diagnosis.
    improvement = result.improvement if result._improvement.is_done else None
    return Summary(
        title=title,
        tone=tone,
        text=result.summary,
        advice=result.advice,
        code=result.next_step.code if result.next_step else None,
        one_line=f"{result.verdict}, {_validation_loss(result)}",
        context=[result.description, *_context(result)],
        losses=_loss_table(losses, result.scores, result.metric),
        **_confusion_fields(result.confusion),
        remedies=[RemedyLine.of(remedy) for remedy in result.remedies],
        improvement=_improved(improvement, result.metric) if improvement else None,
        is_root=LossUnits.of(result.metric, result.cv_loss).is_root,
        weakest=next((f"{s.description} ({percent(s.gain)})" for s in result.slices), None),
    )


@summarize.register
def _selection(result: Selection) -> Summary:
    return Summary(
        title="Selected model",
        text=f"{capitalized(result.description)}. {captions.choice(result)}",
        one_line=f"{result.description}, {_validation_loss(result)}",
        context=_context(result),
        code=result.code,
        losses=_loss_table(_measured_losses(result), result.scores, result.metric),
        details=_candidate_table(result),
        **_confusion_fields(result.confusion),
    )


@summarize.register
def _learning_curve(result: LearningCurve) -> Summary:
    units = LossUnits.of(result.metric, result.cv_losses[-1])
    sizes = [setting(size) for size in result.sizes]
    return Summary(
        title="Learning curve",
        text=captions.learning(result),
        one_line=f"validation {metric_name(units.metric)} {number(units(result.cv_losses[-1]))}"
        f" at {sizes[-1]} rows",
        context=_context(result),
        details=_curve_table("rows", sizes, result, units, marked=None),
    )


@summarize.register
def _validation_curve(result: ValidationCurve) -> Summary:
    values, sweep = [setting(value) for value in result.values], along_parameter(result)
    units = LossUnits.of(result.metric, result.cv_losses[sweep.chosen])
    return Summary(
        title="Validation curve",
        text=captions.sweep(sweep),
        one_line=f"best {result.param} = {setting(result.best)} of {len(values)} values",
        context=_context(result),
        details=_curve_table(result.param, values, result, units, sweep.chosen),
    )


@summarize.register
def _decomposition(result: Decomposition) -> Summary:
    shares = result.shares
    rows = [
        [name, number(part), interval(part), f"{shares[name]:z.0%}"]
        for name, part in result.parts.items()
    ]
    rows.append(["loss", number(result.loss), interval(result.loss), ""])
    return Summary(
        title="Bias, variance and noise",
        text=captions.decomposition(result),
        one_line=", ".join(f"{name} {number(part)}" for name, part in result.parts.items()),
        context=_context(result),
        details=Table(["", metric_name(result.metric), INTERVAL, "share"], rows, len(rows) - 1),
    )


def _context(result: Result) -> list[str]:
    return [f"predicting {result.target}", f"{result.rows:,} rows"]


def _validation_loss(result: Diagnosis | Selection) -> str:
    return f"validation {_as_known(result.metric, result.cv_loss)}"


def _as_known(metric: str, loss: Estimate) -> str:
    units = LossUnits.of(metric, loss)
    return f"{score_name(units.metric)} {number(as_score(metric, units(loss.value)))}"


def _measured_losses(result: Diagnosis | Selection) -> dict[str, Estimate]:
    losses = {
        "train": result.train_loss,
        "cv": result.cv_loss,
        "test": result.test_loss,
        "constant": result.constant_loss,
    }
    return {name: loss for name, loss in losses.items() if loss is not None}


def _loss_table(losses: dict[str, Estimate], scores: Scores, metric: str) -> Table:
    units = LossUnits.of(metric, losses["cv"])
    metric, losses = units.metric, {name: units(loss) for name, loss in losses.items()}
    # The metric's own score takes the place of the accuracy, which would only distract from it.
    named = (metric, "auc") if is_score(metric) else _SCORES
    shown = [s for s in named if s in scores["cv"] and score_name(s) != metric_name(metric)]
    shown = shown[:1] if metric == "roc_auc" else shown
    rows = [
        [_LOSSES.get(name, name), number(loss), interval(loss)]
        + [_score(score, scores.get(name, {}).get(score, np.nan)) for score in shown]
        for name, loss in losses.items()
    ]
    header = ["", metric_name(metric), INTERVAL, *map(score_name, shown)]
    return Table(header, rows, marked=list(losses).index("cv"))


def _confusion_fields(confusion: Confusion | None) -> dict[str, Any]:
    if confusion is None or len(confusion.classes) > MOST_DRAWN_CLASSES:
        return {}
    columns = (confusion.classes, confusion.counts, confusion.precision, confusion.recall)
    rows = [
        [name, *map(setting, counts), percent(precision), percent(recall)]
        for name, counts, precision, recall in zip(*columns, strict=True)
    ]
    header = [
        "validation rows",
        *(f"as {name}" for name in confusion.classes),
        "precision",
        "recall",
    ]
    is_imbalanced = is_rare(confusion.counts.sum(axis=1)).any()
    return {"confusion": Table(header, rows, confusion.positive), "is_imbalanced": is_imbalanced}


def _score(name: str, value: float) -> str:
    if not np.isfinite(value):
        return MISSING
    if name == "accuracy":
        return f"{value:.1%}"
    return number(value) if name == "rmse" or value < -1 else f"{value:z.3f}"


def _candidate_table(result: Selection) -> Table:
    """Every model that was compared, or for each degree the selected or else the best candidate."""
    results, units = result.results, LossUnits.of(result.metric, result.cv_loss)
    train, cv = units(results["train_loss"]), units(results["cv_loss"])
    if result.degree is None:
        shown = list(range(len(results["cv_loss"])))
        header, names = ["model"], [[str(name)] for name in results["model"]]
    else:
        shown = result.best_by_degree()
        header = ["degree", "basis", "λ"]
        names = [[setting(results[key][i]) for key in ("degree", "basis", "lam")] for i in shown]
    rows = [[*name, number(train[i]), number(cv[i])] for name, i in zip(names, shown, strict=True)]
    header += _LOSSES.values()
    if "difference" in results:
        header += ["behind the best", INTERVAL]
        for i, row in enumerate(rows):
            gaps = np.array([results[f"difference{end}"][i] for end in ("", "_low", "_high")])
            if units.is_root:
                gaps = units(np.nanmin(results["cv_loss"]) + gaps) - np.nanmin(cv)
            behind = Estimate(*gaps.tolist())
            row += [number(behind), interval(behind)] if behind.high else ["", ""]
    return Table(header, rows, shown.index(result.chosen))


def _curve_table(
    name: str,
    labels: list[str],
    curve: LearningCurve | ValidationCurve,
    units: LossUnits,
    marked: int | None,
) -> Table:
    points = zip(labels, *units([curve.train_losses, curve.cv_losses, *curve.cv_band]), strict=True)
    rows = [
        [label, number(train), number(cv), interval(Estimate(cv, low, high))]
        for label, train, cv, low, high in points
    ]
    header = [f"{side} RMSE" if units.is_root else side for side in _LOSSES.values()]
    return Table([name, *header, INTERVAL], rows, marked)


def _improved(improvement: Improvement, metric: str) -> str:
    losses = f"validation {_as_known(metric, improvement.cv_loss)}"
    if improvement.test_loss is not None:
        test = LossUnits.of(metric, improvement.cv_loss)(improvement.test_loss.value)
        losses += f", test {number(as_score(metric, test))}"
    return f"{improvement.description}, with {losses}."
