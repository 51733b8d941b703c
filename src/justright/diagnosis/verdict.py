"""From the parts of the loss to one of six verdicts, with its sentence."""

from collections.abc import Sequence

import numpy as np

from justright.diagnosis.attempts import AGAINST_VARIANCE
from justright.diagnosis.decomposition import BASELINE
from justright.diagnosis.remedies import Finding
from justright.diagnosis.results import Decomposition
from justright.diagnosis.study import Study
from justright.metrics.estimate import Estimate
from justright.models.families.registry import predicting_family
from justright.verdicts import Verdict

# A part is high when it is at least this share of the loss and of the other part, clear of noise.
HIGH_SHARE, SHARE_OF_OTHER = 0.06, 0.25
# Every fit has some variance, so more of it is allowed where no remedy does better.
HIGH_UNBEATEN_VARIANCE = 0.095
# A part this large that is not clear of noise leaves the verdict open.
DOUBTFUL_SHARE = 0.15
# Data is scarce below this many rows, groups or periods, or rows outside the commonest class.
FEW_ROWS, FEW_UNITS, FEW_OF_A_CLASS = 45, 12, 8
# With scarce data, a fault is named only if a remedy surely removes this share of the loss.
GLARING_GAIN = 0.3
# Classes are as good as separated at this share of a constant's loss.
SETTLED = 0.05
# A forest is too loose if a stiffer one gains this much.
TAMED = 0.02


def has_signal(study: Study, findings: Sequence[Finding]) -> bool:
    """Whether anything tried beats a constant."""
    trials = [finding.attempt.trial for finding in findings if finding.helps]
    if study.panel is not None:
        trials += study.panel.trials
    return study.shows_signal(trials)


def separates_classes(study: Study, parts: Decomposition, findings: Sequence[Finding]) -> bool:
    """Whether a classifier has next to no loss left, and no change lowers even that."""
    is_small = parts.loss.value < SETTLED * study.constant.cv.value
    return bool(study.problem.n_classes) and is_small and not any(f.helps for f in findings)


def _too_few(study: Study) -> str | None:
    """What there is too little of, if anything."""
    problem = study.problem
    if study.rows < FEW_ROWS:
        return f"{study.rows:.0f} rows are too few to tell"
    if (units := np.count_nonzero(study.trial.weights)) < FEW_UNITS:
        return f"{units} independent groups or periods are too few to tell"
    if problem.n_classes:
        counts = np.bincount(problem.y[problem.pool.rows])
        if (others := counts.sum() - counts.max()) < FEW_OF_A_CLASS:
            return f"{others} rows outside the commonest class are too few to tell"
    return None


def _faults(study: Study, parts: Decomposition, findings: Sequence[Finding]) -> tuple[bool, bool]:
    """Whether bias is high, and whether variance is."""
    loss, bias, variance = parts.loss.value, parts.bias, parts.variance
    helpful = [finding for finding in findings if finding.helps]
    beaten = any(finding.gain.value >= HIGH_SHARE for finding in helpful)
    beaten &= bias.value + variance.value >= HIGH_SHARE * loss

    def is_high(part: Estimate, other: Estimate, least: float) -> bool:
        large = part.value >= max(least * loss, SHARE_OF_OTHER * other.value)
        return large and (part.low > 0 or (beaten and part.value >= DOUBTFUL_SHARE * loss))

    high_bias = is_high(bias, variance, HIGH_SHARE)
    high_variance = is_high(variance, bias, HIGH_SHARE if helpful else HIGH_UNBEATEN_VARIANCE)
    if beaten and not high_bias and not high_variance:
        # Something is surely amiss, so it is the larger part.
        high_variance = variance.value > bias.value
        high_bias = not high_variance
    if parts.floor_source == BASELINE:
        return high_bias, high_variance
    # An estimated floor alone does not convict: some model must have come nearer to it.
    high_bias &= any(finding.gain.value >= HIGH_SHARE / 2 for finding in findings)
    if predicting_family(study.subject.estimator).averages:
        # A forest's trees are meant to vary. That is a fault only where less of it does better.
        tamed = any(f.attempt.kind in AGAINST_VARIANCE and f.gain.value >= TAMED for f in findings)
        high_variance = high_variance and tamed and beaten
        high_bias = beaten and (high_bias or (not tamed and bias.value >= HIGH_SHARE * loss))
    return high_bias, high_variance


def judge(study: Study, parts: Decomposition, findings: Sequence[Finding]) -> tuple[Verdict, str]:
    """The verdict, and a sentence with the numbers behind it."""
    loss, constant = parts.loss.value, study.constant.cv.value
    if study.is_perfect:
        return (
            Verdict.just_right,
            "The model fits just right: it predicts unseen rows without error.",
        )
    bias, variance = parts.bias.value / loss, parts.variance.value / loss
    shares = f"bias is {bias:z.0%} of its loss and variance {variance:z.0%}"
    few = _too_few(study)
    if few and not any(finding.gain.low >= GLARING_GAIN for finding in findings):
        return Verdict.inconclusive, f"{few.capitalize()}: {shares}, but either could be far off."
    has_baseline = parts.floor_source == BASELINE
    baseline_shows_signal = has_baseline and parts.noise.value < study.constant.cv.low
    if not baseline_shows_signal and not few and not has_signal(study, findings):
        return Verdict.no_signal, (
            "Nothing that was tried predicts the target clearly better than a constant: the model "
            f"loses {study.trial.cv.value:.4g} on unseen rows, and a constant {constant:.4g}."
        )
    if has_baseline and bias + variance == 0:
        return Verdict.just_right, (
            f"The model fits just right by your baseline: it loses only {loss:.4g} on unseen rows."
        )
    if separates_classes(study, parts, findings) and not baseline_shows_signal:
        return Verdict.just_right, (
            "The model fits just right: it all but separates the classes, and no change that was "
            "tried clearly does better. The shares and gains of so small a loss mean little."
        )
    high_bias, high_variance = _faults(study, parts, findings)
    longer = next((f for f in findings if f.attempt.kind == "train_longer" and f.helps), None)
    if high_bias and longer is not None and longer.gain.value >= bias / 2:
        return Verdict.inconclusive, (
            "The model has not converged, so its bias cannot be judged yet: training for longer "
            f"lowers its loss by {longer.gain.value:.0%}."
        )
    if high_bias and high_variance:
        sentence = f"The model both misses part of the pattern and fits noise: {shares}."
        return Verdict.high_bias_and_variance, sentence
    if high_bias:
        sentence = f"The model underfits, missing part of the pattern: {shares}."
        if variance > bias and predicting_family(study.subject.estimator).averages:
            sentence += " Its trees are meant to vary, and no stiffer forest does better."
        return Verdict.high_bias, sentence
    if high_variance:
        sentence = f"The model overfits, following noise in its training rows: {shares}."
        return Verdict.high_variance, sentence
    if few or (bias >= DOUBTFUL_SHARE and parts.bias.low <= 0):
        return Verdict.inconclusive, f"The rows are too few to tell: {shares}, within their noise."
    if max(bias, variance) < HIGH_SHARE:
        return Verdict.just_right, f"The model fits just right: {shares}. The rest is noise."
    if any(finding.helps for finding in findings):
        return Verdict.just_right, f"The model fits about right: {shares}."
    return Verdict.just_right, (
        f"The model fits about right: {shares}, and no change that was tried clearly does better."
    )
