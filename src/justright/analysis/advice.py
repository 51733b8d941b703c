"""The one thing to do next, in a sentence or two."""

from collections.abc import Sequence

from justright.remedies.remedy import (
    ADJUSTMENTS,
    PROMISING,
    Remedy,
    RemedyKind,
    advised_change,
    helpful_in_order,
    promising_change,
)
from justright.verdicts import Verdict

# A remedy is nearly as good as the best if it leaves at most this multiple of its loss.
NEARLY = 1.25


def advise(verdict: Verdict, remedies: Sequence[Remedy], keep_model: bool = False) -> str:
    """`remedies` are ranked, best first. The words always name their `advised_change`."""
    helpful, change = helpful_in_order(remedies), advised_change(remedies)
    if verdict is Verdict.no_signal:
        advice = "Find new columns: nothing that was tried found a signal in these."
        return advice + _aside("To stop fitting their noise", change)
    opening = "The model will do as it is." if verdict is Verdict.just_right else ""
    best = helpful[0] if helpful else None
    if verdict is Verdict.data_mismatch:
        best = next((each for each in helpful if each.kind == RemedyKind.matching_rows), best)
    at_hand = _aside("With the rows at hand", change) if change is not best else ""
    # `best_model` takes this chance where no change is sure to help.
    promising = promising_change(remedies) if verdict.is_fault else None
    worth_a_try = _aside("Worth a try, though not clear of noise", promising)
    largest, sure_gain = next(iter(remedies), None), best.gain.value if best else 0.0
    if largest and not largest.helps and largest.gain.value >= max(PROMISING, 2 * sure_gain):
        hope = _aside("The most promising, though not clear of noise", largest)
        if change is None and largest.code is None:
            at_hand = worth_a_try
        return (opening + hope + _aside("The surest", best) + at_hand).lstrip()
    if best is None:
        return _without_remedy(verdict, keep_model) + worth_a_try
    gain = best.gain
    between = f" ({_percent(gain.low)} to {_percent(gain.high)})" if gain.low <= 0.999 else ""
    between += f": {best.score}" if best.score else ""
    advice = f"{best.description}. That should lower the loss by {_percent(gain.value)}{between}."
    if opening and best.kind in ADJUSTMENTS:
        advice = f"Keep the model, but {_continuing(advice)}"
    elif opening:
        advice = f"{opening} To do better still, {_continuing(advice)}"
    elif best.kind == RemedyKind.other_model:
        own = advised_change(helpful[1:])
        return advice + _keeping_the_model(best, own) + _scaling(helpful, own)
    elif best.kind == RemedyKind.more_rows and verdict is Verdict.high_bias:
        advice += " Rows seldom cure bias, but this learning curve is still falling."
    if change is None:
        return advice + (worth_a_try or " No change to the model clearly helps.")
    return advice + at_hand + _scaling(helpful, change) + _passed_over(remedies, change)


def _passed_over(remedies: Sequence[Remedy], change: Remedy) -> str:
    """A simpler change may be advised ahead of the one that heads the table."""
    first = next(each for each in remedies if each.helps and each.code is not None)
    is_ahead = first.gain.value > NEARLY * change.gain.value
    return _aside("A larger change gains more", first) if is_ahead else ""


def _scaling(helpful: Sequence[Remedy], named: Remedy | None) -> str:
    """Other remedies bring scalers of their own, which may be what does most of their work."""
    scaling = next((each for each in helpful if each.kind == RemedyKind.scale_features), None)
    if scaling is None or named is None or named is scaling:
        return ""
    is_most = scaling.gain.value > named.gain.value / 2
    return _aside("Simpler, with most of that gain", scaling) if is_most else ""


def _keeping_the_model(other: Remedy, change: Remedy | None) -> str:
    """A change to the model that the user has is less work than another model."""
    if change is None:
        return ""
    own, best = change.gain.value, other.gain.value
    is_near = 1 - own <= NEARLY * (1 - best) and own >= best / NEARLY
    return _aside("Nearly as good" if is_near else "To keep this model", change)


def _without_remedy(verdict: Verdict, keep_model: bool) -> str:
    if verdict is Verdict.inconclusive:
        return "Collect more rows, and then ask again."
    if verdict is Verdict.high_variance:
        return "Nothing that was tried clearly helps. What is left for variance is more rows."
    if verdict is Verdict.just_right:
        return "Keep the model. Nothing that was tried clearly helps, but new columns might."
    another = "" if keep_model else "another kind of model, or "
    return f"Nothing that was tried clearly helps. Try {another}new columns."


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _aside(lead: str, remedy: Remedy | None) -> str:
    """A further sentence, with the space before it; nothing without a remedy."""
    if remedy is None:
        return ""
    gain = _percent(remedy.gain.value)
    return f" {lead}: {_continuing(remedy.description)}, for a gain of {gain}."


def _percent(share: float) -> str:
    if share > 0.999:
        return "over 99.9%"
    return f"{share:.1%}" if abs(share) < 0.0995 or share > 0.995 else f"{share:.0%}"
