"""From the parts of the loss to a verdict and its sentence. docs/verdicts.md has the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from justright.analysis.decomposition import LossParts
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.remedies.remedy import (
    AGAINST_VARIANCE,
    COLLECTING_ROWS,
    LEAST_GAIN,
    Remedy,
    RemedyKind,
)
from justright.table.names import listing
from justright.verdicts import Verdict

# A part is high from this share of the loss on.
HIGH_SHARE = 0.06
# It takes this much for variance that no remedy removes, and for bias beside a larger variance.
AMPLE_SHARE = 0.095
# It must also be this share of the other part. Bias is what is left over, and far less certain.
VARIANCE_BESIDE_BIAS, BIAS_BESIDE_VARIANCE = 0.2, 0.4
# A part this large that is not clear of noise leaves the verdict open.
DOUBTFUL_SHARE = 0.15
# Data is scarce below this many rows, groups or periods, or rows outside the commonest class.
FEW_ROWS, FEW_UNITS, FEW_OF_A_CLASS = 45, 12, 8
# With scarce data, a fault is named only if a remedy surely removes this share of the loss.
GLARING_GAIN = 0.3
# Classes are as good as separated at this share of a constant's loss.
SEPARATED = 0.05
# Where the signal is weak, small shares of the loss are much of what can be learned: the way from
# a constant's loss down to the floor. No model that loses this much of it is just right.
LOST_SIGNAL = 0.35
# The summary says so if the references are heading this far below the floor.
STILL_FALLING = 0.3
_STIFFER = (RemedyKind.increase_lambda, RemedyKind.smaller_model)


@dataclass(frozen=True)
class Evidence:
    """What a verdict rests on, besides the parts of the loss and the remedies."""

    cv_loss: float
    constant_loss: Estimate
    n_rows: float
    n_units: int  # the independent rows, groups or periods that were validated on
    n_minority: int | None = None  # rows outside the commonest class; None for a regression
    units: LossUnits = field(default_factory=LossUnits)
    has_signal: bool = True  # something that was tried beats a constant
    was_hurried: bool = False  # there was no time for some reference models
    is_perfect: bool = False  # all that the model loses is rounding error
    floor_is_given: bool = False
    floor_limit: float | None = None  # where the references are heading, with ever more rows
    unused_columns: Sequence[str] = ()  # that may hold signal, but could not be used
    test_contradiction: str = ""  # a sentence, if the test rows contradict validation
    advice_contradiction: str = ""  # a sentence, if they do not bear out the advice
    mismatch: str = ""  # a sentence on the rows that differ, if the parts have a mismatch
    other_units: Sequence[str] = ()  # the columns that cause it by being in other units


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    summary: str  # a sentence with the numbers behind it
    is_final: bool = False  # so little loss is left that no remedy is worth advising
    advice: str | None = None  # what must be settled before any remedy


def judge(parts: LossParts, remedies: Sequence[Remedy], evidence: Evidence) -> Judgement:
    """By the validation rows, unless something else casts doubt on "just right"."""
    found = _judge_by_validation(parts, remedies, evidence)
    if parts.mismatch is not None:
        return _with_mismatch(found, parts, parts.mismatch.value, evidence)
    if found.verdict is Verdict.just_right and evidence.test_contradiction:
        advice = "Find out how the test rows differ from the others, and then ask again."
        found = Judgement(
            Verdict.inconclusive, "Validation finds no fault with the model.", advice=advice
        )
    elif found.verdict is Verdict.just_right and evidence.unused_columns and not found.is_final:
        names = listing(evidence.unused_columns)
        summary = f"The model suits the columns that it reads, but {names} could not be used."
        advice = f"Name {names} in features (--features) to read as text, or in ignore (--ignore)."
        found = Judgement(Verdict.inconclusive, summary, advice=advice)
    sentences = [found.summary, evidence.test_contradiction, evidence.advice_contradiction]
    if not found.is_final and found.verdict not in (Verdict.inconclusive, Verdict.no_signal):
        sentences += _caveats(found.verdict, parts, remedies, evidence)
    return replace(found, summary=" ".join(filter(None, sentences)))


def _with_mismatch(
    found: Judgement, parts: LossParts, mismatch: float, evidence: Evidence
) -> Judgement:
    if not evidence.has_signal:
        return found
    share = f"mismatch is {mismatch / parts.loss.value:.0%} of the loss. {evidence.mismatch}"
    leads = mismatch >= max(parts.bias.value, parts.variance.value)
    if leads or found.verdict is Verdict.just_right:
        summary = f"The training rows do not match: {share}"
        convert = f"Give {listing(evidence.other_units)} the same units in all rows, and ask again."
        return Judgement(
            Verdict.data_mismatch, summary, advice=convert if evidence.other_units else None
        )
    return replace(found, summary=f"{found.summary} Data {share}")


def _caveats(
    verdict: Verdict, parts: LossParts, remedies: Sequence[Remedy], evidence: Evidence
) -> Iterator[str]:
    """Whether the call is close, and whether the floor is still falling."""
    nearby = (_judge_by_validation(each, remedies, evidence).verdict for each in _nearby(parts))
    if other := next((each for each in nearby if each != verdict), None):
        yield f"It is a close call with {other.replace('_', ' ')}."
    limit = evidence.floor_limit
    if limit is not None and limit < (1 - STILL_FALLING) * parts.noise.value:
        lower = 1 - limit / parts.noise.value
        yield f"The references still gain from rows, so the floor may be {lower:.0%} lower."


def _nearby(parts: LossParts) -> Iterator[LossParts]:
    """The parts with bias or variance moved by a standard error, either way."""

    def moved(part: Estimate, sign: int) -> Estimate:
        return Estimate.around(part.value + sign * part.error, part.error, least=0)

    for sign in (-1, 1):
        yield replace(parts, bias=moved(parts.bias, sign))
        yield replace(parts, variance=moved(parts.variance, sign))


def _judge_by_validation(
    parts: LossParts, remedies: Sequence[Remedy], evidence: Evidence
) -> Judgement:
    if evidence.is_perfect:
        summary = "The model fits just right: it predicts unseen rows without error."
        return Judgement(Verdict.just_right, summary, is_final=True)
    changes = [remedy for remedy in remedies if remedy.kind not in COLLECTING_ROWS]
    any_helps = any(change.helps for change in changes)
    loss, constant = parts.loss.value, evidence.constant_loss
    bias, variance = parts.bias.value / loss, parts.variance.value / loss
    shares = f"bias is {bias:z.0%} of its loss and variance {variance:z.0%}"

    few = _too_few(evidence)
    if few and not any(change.gain.low >= GLARING_GAIN for change in changes):
        return Judgement(Verdict.inconclusive, f"{few}: {shares}, but either could be far off.")
    floor_shows_signal = evidence.floor_is_given and parts.noise.value < constant.low
    if not (evidence.has_signal or floor_shows_signal or few):
        if evidence.was_hurried:
            summary = "Time ran short before anything was found that beats a constant."
            advice = "Allow more seconds with time_budget (--time-budget), and ask again."
            return Judgement(Verdict.inconclusive, summary, advice=advice)
        summary = (
            "Nothing that was tried predicts the target clearly better than a constant: the model "
            f"loses {evidence.units.write(evidence.cv_loss)} on unseen rows, and a constant "
            f"{evidence.units.write(constant)}."
        )
        return Judgement(Verdict.no_signal, summary)
    separates = (
        evidence.n_minority is not None and loss < SEPARATED * constant.value and not any_helps
    )
    if evidence.floor_is_given and bias + variance == 0:
        summary = (
            f"The model fits just right by your baseline: it loses only {loss:.4g} on unseen rows."
        )
        return Judgement(Verdict.just_right, summary, is_final=separates)
    if separates and not floor_shows_signal:
        summary = (
            "The model fits just right: it all but separates the classes, and no change that was "
            "tried clearly does better. The shares and gains of so small a loss mean little."
        )
        return Judgement(Verdict.just_right, summary, is_final=True)
    if fault := _name_fault(parts, changes, evidence, shares):
        return fault
    if not few and (fault := _loses_signal(parts, remedies, constant.value)):
        return fault

    if few or (bias >= DOUBTFUL_SHARE and parts.bias.low <= 0):
        summary = f"The rows are too few to tell: {shares}, within their noise."
        return Judgement(Verdict.inconclusive, summary)
    if max(bias, variance) < HIGH_SHARE:
        summary = f"The model fits just right: {shares}. The rest is noise."
    else:
        unbeaten = "" if any_helps else ", and no change that was tried clearly does better"
        summary = f"The model fits about right: {shares}{unbeaten}."
    return Judgement(Verdict.just_right, summary, is_final=separates)


def _too_few(evidence: Evidence) -> str | None:
    """What there is too little of, if anything."""
    if evidence.n_rows < FEW_ROWS:
        return f"{evidence.n_rows:.0f} rows are too few to tell"
    if evidence.n_units < FEW_UNITS:
        return f"{evidence.n_units} independent groups or periods are too few to tell"
    if evidence.n_minority is not None and evidence.n_minority < FEW_OF_A_CLASS:
        return f"{evidence.n_minority} rows outside the commonest class are too few to tell"
    return None


def _name_fault(
    parts: LossParts, changes: Sequence[Remedy], evidence: Evidence, shares: str
) -> Judgement | None:
    high_bias, high_variance = _high_parts(parts, changes, evidence)
    longer = next((c for c in changes if c.kind == RemedyKind.train_longer and c.helps), None)
    if high_bias and longer and longer.gain.value >= parts.bias.value / parts.loss.value / 2:
        summary = (
            "The model has not converged, so its bias cannot be judged yet: training for longer "
            f"lowers its loss by {longer.gain.value:.0%}."
        )
        return Judgement(Verdict.inconclusive, summary)
    if high_bias and high_variance:
        summary = f"The model both misses part of the pattern and fits noise: {shares}."
        return Judgement(Verdict.high_bias_and_variance, summary)
    if high_bias:
        summary = f"The model underfits, missing part of the pattern: {shares}."
        return Judgement(Verdict.high_bias, summary)
    if high_variance:
        summary = f"The model overfits, following noise in its training rows: {shares}."
        return Judgement(Verdict.high_variance, summary)
    return None


def _loses_signal(
    parts: LossParts, remedies: Sequence[Remedy], constant: float
) -> Judgement | None:
    avoidable, learnable = parts.bias.value + parts.variance.value, constant - parts.noise.value
    if avoidable <= LOST_SIGNAL * learnable or avoidable < LEAST_GAIN * parts.loss.value:
        return None
    lost = f"{avoidable / learnable:.0%}" if avoidable < learnable else "all"
    summary = f"The signal is weak, and the model loses {lost} of what can be learned"
    if not any(remedy.helps for remedy in remedies):
        return Judgement(Verdict.inconclusive, f"{summary}, but the rows are too few to tell why.")
    if parts.variance.value > parts.bias.value:
        return Judgement(Verdict.high_variance, f"{summary}, mostly by following noise.")
    return Judgement(Verdict.high_bias, f"{summary}, mostly by missing part of the pattern.")


def _high_parts(
    parts: LossParts, changes: Sequence[Remedy], evidence: Evidence
) -> tuple[bool, bool]:
    """Whether bias is high, and whether variance is."""
    bias, variance = (part.value / parts.loss.value for part in (parts.bias, parts.variance))
    beaten = any(change.helps and change.gain.value >= HIGH_SHARE for change in changes)
    beaten &= bias + variance >= HIGH_SHARE
    least_variance = HIGH_SHARE if beaten else AMPLE_SHARE
    high_variance = variance >= max(least_variance, VARIANCE_BESIDE_BIAS * bias)
    high_bias = bias >= max(HIGH_SHARE, min(variance, AMPLE_SHARE), BIAS_BESIDE_VARIANCE * variance)
    high_bias &= parts.bias.low > 0 or (beaten and bias >= DOUBTFUL_SHARE)
    # As a second fault it must be high throughout its interval, or the seed would decide.
    high_bias &= not high_variance or parts.bias.low >= HIGH_SHARE * parts.loss.value
    # What a stiffer model removes was overfitting, as when probabilities are too confident.
    stiffer = max((each.gain.value for each in changes if each.kind in _STIFFER), default=0.0)
    high_bias &= not high_variance or stiffer < variance + bias / 2
    if beaten and not high_bias and not high_variance:
        # Something is surely amiss, so it is the larger part.
        return bias >= variance, variance > bias
    # Report bias only if a remedy reduces it: the floor is an estimate.
    # A slight gain that a remedy against variance gets too is no sign of it.
    simpler = [each.gain.value for each in changes if each.kind in AGAINST_VARIANCE and not beaten]
    needed = HIGH_SHARE / 2 + max([0.0, *simpler])
    is_reduced = any(change.gain.value >= needed for change in changes)
    return high_bias and (is_reduced or evidence.floor_is_given), high_variance
