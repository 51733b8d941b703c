"""The loss of a fit on all the rows, split into noise, squared bias and variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import numpy as np

from justright.diagnosis.attempts import AGAINST_BIAS, AGAINST_VARIANCE
from justright.diagnosis.budget import Budget
from justright.diagnosis.gains import comparable
from justright.diagnosis.notes import study_notes
from justright.diagnosis.remedies import Finding
from justright.diagnosis.results import Decomposition
from justright.diagnosis.spread import HALVES, most_fall
from justright.diagnosis.study import Study
from justright.errors import InputError
from justright.evaluation.folds import WHOLE
from justright.evaluation.opening import Options, open_problem
from justright.evaluation.subject import subject_of, workers_for
from justright.evaluation.trial import mean_and_error
from justright.metrics.estimate import Estimate
from justright.models.families.registry import is_parametric
from justright.parallel import single_threaded_blas

# No floor is put further than this below a loss that some model has really reached.
MOST_OWN_VARIANCE = 0.5
BASELINE = "your baseline"


@dataclass(frozen=True)
class Floor:
    value: float
    error: float  # of its distance from the model's loss
    source: str


def decompose(
    X: Any, y: Any, *, model: Any, baseline: float | None = None, **options: Unpack[Options]
) -> Decomposition:
    """Split a model's loss into squared bias, variance and noise, which add up to it.

    Variance is the spread between fits on different rows. Noise is `baseline`, or the lowest loss
    that reference models come to once their own variance is taken off. Bias is what remains.
    """
    check_baseline(baseline)
    problem = open_problem(X, y, options, 0, [model])
    workers = workers_for(problem, model)
    subject = subject_of(problem, model, workers)
    study = Study.of(subject, subject.trial(), workers, Budget())
    with single_threaded_blas():
        return replace(split_loss(study, baseline), notes=study_notes(study, baseline is not None))


def check_baseline(baseline: Any) -> None:
    if baseline is not None and not (isinstance(baseline, Real) and 0 <= float(baseline) < np.inf):
        raise InputError(f"baseline must be a loss of zero or more, not {baseline!r}.")


def _floor(study: Study, variance: float, findings: Sequence[Finding]) -> Floor:
    """The lowest of what the model, the references and the remedies show to be within reach."""
    loss, halves = study.trial.cv.value, [study.on_span(span) for span in HALVES]
    removable = min(variance, most_fall(halves, study.on_span(WHOLE)), MOST_OWN_VARIANCE * loss)
    floors = [Floor(loss - removable, 0.0, "the model itself, without its variance")]
    panel, own_variance = study.panel, study.allowance.measure() if study.allowance else 0.0
    if panel is not None and comparable(panel.trial, base := study.base_for(study.problem.sample)):
        weights = base.weights * (panel.trial.weights > 0)
        lead, error = mean_and_error(base.losses - panel.trial.losses, weights)
        scale = study.scale_to_all(panel.trial, study.problem.sample)
        lead, error = lead * scale, error * scale
        allowance = min(own_variance, MOST_OWN_VARIANCE * (loss - lead))
        found = Floor(loss - lead - allowance, float(np.hypot(error, allowance / 2)), panel.name)
        # References that are far ahead know the floor better than the model's own spread does.
        floors = [found] if lead > min(variance, loss) / 2 else [*floors, found]
    for finding in findings:
        gain, kind = finding.gain, finding.attempt.kind
        source = f"the remedy {kind.replace('_', ' ')}"
        if kind == "other_model":
            source = finding.attempt.description.removeprefix("Use ")
        reached = loss * (1 - study.fall) * (1 - gain.value)
        floors.append(Floor(reached, loss * gain.error, source))
    return min(floors, key=lambda floor: floor.value)


def _removed(findings: Sequence[Finding], kinds: Sequence[str]) -> float:
    """The largest share of the loss that a remedy of these kinds removes on the folds."""
    telling = [f for f in findings if f.attempt.kind in kinds and not f.attempt.pulls_both_ways]
    return max([0.0, *(finding.on_folds.value for finding in telling)])


def _bounded_variance(
    study: Study, variance: float, noise: float, findings: Sequence[Finding]
) -> float:
    """The variance, held to what the loss above the floor and the remedies leave room for."""
    loss = study.trial.cv.value
    excess = loss - noise
    # Variance falls with the rows at least as fast as bias, so its share on half of them caps it.
    # Under a heavy penalty it is the other way round.
    if study.variance_on_half is not None and not study.is_held_back:
        on_half = np.mean([study.on_span(span).cv.value for span in HALVES]) - noise
        variance = min(variance, excess * study.variance_on_half.value / max(on_half, study.least))
    # A stiffer model can only remove variance, and a richer one only bias. Idle columns, though,
    # also blur what a model such as nearest neighbours can see.
    parametric = is_parametric(study.subject.estimator)
    stiffer = [kind for kind in AGAINST_VARIANCE if parametric or kind != "fewer_features"]
    least_bias = min(loss * _removed(findings, AGAINST_BIAS), excess)
    least_variance = min(loss * _removed(findings, stiffer), excess)
    return max(min(variance, excess - least_bias), least_variance)


def split_loss(
    study: Study, baseline: float | None, findings: Sequence[Finding] = ()
) -> Decomposition:
    """The parts are found on the folds, and then carried along the curve to all the rows."""
    trial, spread = study.trial, study.variance
    loss, variance = trial.cv.value, spread.at(trial.rows)
    variance_kept = spread.at(study.rows) / variance if variance else 1.0
    uncertainty = spread.error / (spread.value or 1.0)  # of the variance, as a share of it
    if baseline is None:
        floor = _floor(study, variance, findings)
    else:
        floor = Floor(float(baseline), trial.cv.error, BASELINE)
    noise = float(np.clip(floor.value, min(0.0, loss), loss))
    if study.is_perfect:
        noise = loss
    excess = loss - noise
    variance = _bounded_variance(study, variance, noise, findings)
    bias = excess - variance
    # Luck in the validation rows scales both parts, so bias bears only its share of that.
    share = max(bias / excess, 0.5) if excess else 1.0
    bias_error = float(np.hypot(share * floor.error, uncertainty * variance))

    # Variance follows its own law to all the rows. Whatever more the curve sheds comes off both
    # parts alike, or off the bias alone where it is a penalty that loses its hold.
    further = max(loss * study.fall - variance * (1 - variance_kept), 0)
    variance *= variance_kept
    falling = 0.0 if study.is_held_back else variance
    left = max(1 - further / (bias + falling or 1.0), 0.5)
    bias, variance = left * bias, variance - (1 - left) * falling
    total = noise + bias + variance
    relative_error = trial.cv.error / (abs(loss) or 1.0)
    noise_error = 0.0 if baseline is not None else noise * relative_error
    return Decomposition(
        **study.fields,
        loss=Estimate.around(total, total * relative_error, min(total, 0)),
        bias=Estimate.around(bias, left * bias_error, 0),
        variance=Estimate.around(variance, uncertainty * variance, 0),
        noise=Estimate.around(noise, noise_error, min(noise, 0)),
        floor_source=floor.source,
    )
