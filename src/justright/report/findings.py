"""What error analysis found, each as a question, a few bars and a sentence. Many find nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from justright.api.diagnosis import Diagnosis
from justright.metrics.loss_units import LossUnits
from justright.report.charts.bars import Bar
from justright.report.formatting import metric_name, number, percent, setting
from justright.table.names import counted, listing

MOST_BARS = 6
# Suspect rows are shown only if the worst is this surprising.
_GLARING = {"classification": 0.9, "regression": 4.5}


@dataclass(frozen=True)
class Finding:
    question: str
    bars: list[Bar]
    meaning: str  # of the bars' length
    sentence: str


def findings(result: Diagnosis) -> Iterator[Finding]:
    for find in (_drift, _slices, _importances, _suspects):
        yield from find(result)


def _drift(result: Diagnosis) -> Iterator[Finding]:
    if (mismatch := result.mismatch) is None or not result.drift:
        return
    question, drift = f"How do the {mismatch.rows} rows differ?", result.drift[:MOST_BARS]
    if mismatch.avoidable is None:
        bars = [Bar(each.description, each.distance, percent(each.distance)) for each in drift]
        sentence = "They differ from the training rows, but that has no clear, avoidable cost."
        yield Finding(question, bars, "share of rows with other values", sentence)
    else:
        bars = [Bar(each.description, each.cost, percent(each.cost)) for each in drift]
        yield Finding(question, bars, "share of the loss", mismatch.sentence)


def _slices(result: Diagnosis) -> Iterator[Finding]:
    if slices := result.slices:
        bars = [Bar(each.description, each.gain.value, percent(each.gain)) for each in slices]
        first = slices[0]
        needs = f", with {first.needs}" if first.needs else ""
        sentence = (
            f"Most can be gained where {first.description} ({counted(first.rows, 'row')}): "
            f"{percent(first.gain)} of the loss{needs}."
        )
        yield Finding("Where does the model fail?", bars, "fall in loss within reach", sentence)


def _importances(result: Diagnosis) -> Iterator[Finding]:
    shown = list(result.importances.items())[:MOST_BARS]
    if len(shown) > 1 and shown[0][1] > 2 * result.cv_loss.error:
        meaning = f"rise in {metric_name(result.metric)} when shuffled"
        sentence = f"On unseen rows, the model relies most on {listing([shown[0][0]])}."
        loss = result.cv_loss.value
        in_shares = LossUnits.of(result.metric, loss).is_root
        bars = [Bar(name, x, percent(x / loss) if in_shares else number(x)) for name, x in shown]
        yield Finding("Which columns matter?", bars, meaning, sentence)


def _suspects(result: Diagnosis) -> Iterator[Finding]:
    found, is_class = result.suspects, result.task == "classification"
    if len(found.rows) == 0 or found.surprise[0] < _GLARING[result.task]:
        return
    if result.decomposition.mismatch is not None:
        return  # The predictions are what is wrong.
    shown, measured = (str, percent) if is_class else (setting, number)
    worst = zip(found.rows[:MOST_BARS], found.actual, found.expected, found.surprise, strict=False)
    bars = [
        Bar(f"Row {row} has {shown(actual)}, not {shown(expected)}", surprise, measured(surprise))
        for row, actual, expected, surprise in worst
    ]
    meaning = "chance of another class" if is_class else "standard deviations off"
    sentence = (
        f"The target is far from what was expected in {counted(len(found.rows), 'row')}, counted "
        "here from 0, so check the worst for mistakes."
    )
    yield Finding("Which targets may be wrong?", bars, meaning, sentence)
