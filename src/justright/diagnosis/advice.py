"""The one thing to do next, in a sentence or two."""

from collections.abc import Sequence

from justright.diagnosis.results import Remedy, helpful_in_order
from justright.verdicts import Verdict

# A gain that is not clear of noise is still worth a mention from this size on.
PROMISING = 0.1
# A remedy is nearly as good as the best if it leaves at most this multiple of its loss.
NEARLY = 1.25


def advise(verdict: Verdict, remedies: Sequence[Remedy]) -> str:
    """`remedies` are ranked, best first."""
    if verdict is Verdict.no_signal:
        return "Only new columns can help: nothing that was tried found a signal in these."
    helpful = helpful_in_order(remedies)
    first = remedies[0]
    sure = helpful[0].gain.value if helpful else 0.0
    if not first.helps and first.gain.value >= max(PROMISING, 2 * sure):
        hope = f"The most promising, though not clear of noise: {_aside(first)}"
        return f"{hope} The surest: {_aside(helpful[0])}" if helpful else hope
    if not helpful:
        return _without_remedy(verdict)
    best, *others = helpful
    gain = best.gain
    between = f" ({_percent(gain.low)} to {_percent(gain.high)})" if gain.low <= 0.999 else ""
    advice = f"{best.description}. That should lower the loss by {_percent(gain.value)}{between}."
    if verdict is Verdict.just_right:
        return f"The model will do as it is. To do better still: {_continuing(advice)}"
    # A change to the model that the user has is less work than new rows or another model.
    if best.kind == "more_rows" and others:
        return f"{advice} With the rows at hand: {_aside(others[0])}"
    change = next((other for other in others if other.kind != "more_rows"), None)
    if best.kind == "other_model" and change is not None:
        is_near = 1 - change.gain.value <= NEARLY * (1 - gain.value)
        is_near &= change.gain.value >= gain.value / NEARLY
        return f"{advice} {'Nearly as good' if is_near else 'To keep this model'}: {_aside(change)}"
    return advice


def _without_remedy(verdict: Verdict) -> str:
    if verdict is Verdict.inconclusive:
        return "Collect more rows, and then ask again."
    if verdict is Verdict.high_variance:
        return "Nothing that was tried clearly helps. What is left for variance is more rows."
    opening = "Keep the model. " if verdict is Verdict.just_right else ""
    return f"{opening}Nothing that was tried clearly helps, so only new columns can."


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _aside(remedy: Remedy) -> str:
    return f"{_continuing(remedy.description)}, for a gain of {_percent(remedy.gain.value)}."


def _percent(share: float) -> str:
    if share > 0.999:
        return "over 99.9%"
    return f"{share:.1%}" if abs(share) < 0.0995 or share > 0.995 else f"{share:.0%}"
