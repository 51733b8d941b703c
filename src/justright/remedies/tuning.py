"""Change several parameters together, going by what each change did alone."""

from collections.abc import Iterator
from typing import Any

from justright.models.families.knob import ROUNDS
from justright.models.parameters import Hyperparameter, hyperparameters
from justright.remedies.edits import with_params
from justright.remedies.hyperparameters import format_value
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import RemedyKind
from justright.validation.cv_result import CVResult
from justright.validation.incumbent import Incumbent

# Boosting gains from smaller steps and more of them, though from neither alone (Friedman, 2001).
SLOWER = 3
MOST_ROUNDS = 1000


def joint_changes(base: Incumbent, tried: dict[Proposal, CVResult]) -> Iterator[Proposal]:
    candidate, helpful = base.candidate, _helpful_changes(base, tried)
    own = {each.name: each for each in hyperparameters(candidate.estimator) if not each.searched}
    ranked = list(helpful.items())
    settings = [dict(ranked[:2]), helpful, *_slower_boosting(list(own.values()), helpful)]
    for at, setting in enumerate(settings):
        changes = {name: value for name, value in setting.items() if value != own[name].value}
        if len(changes) > 1 and setting not in settings[:at]:
            listed = ", ".join(
                f"{own[name].param}={format_value(value)}" for name, value in changes.items()
            )
            edit = with_params(candidate.estimator, **changes)
            yield Proposal.of(RemedyKind.tune, f"Set together: {listed}", candidate, edit)


def _helpful_changes(base: Incumbent, tried: dict[Proposal, CVResult]) -> dict[str, Any]:
    """The best value of each parameter that gained anything alone, by falling gain."""
    ratios = [
        (ratio.value, proposal.change)
        for proposal, result in tried.items()
        if proposal.change and (ratio := base.compare(result)) and ratio.value < 0
    ]
    best: dict[str, Any] = {}
    for _, change in sorted(ratios, key=lambda entry: entry[0]):
        best.setdefault(change.param, change.after)
    return best


def _slower_boosting(
    own: list[Hyperparameter], helpful: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    rate = next((each for each in own if each.knob.param == "learning_rate"), None)
    rounds = next((each for each in own if each.knob.values == ROUNDS), None)
    if rate is None or rounds is None:
        return
    trees = {name: value for name, value in helpful.items() if name not in (rate.name, rounds.name)}
    slower = {rate.name: float(f"{rate.value / SLOWER:.1g}")}
    longer = {rounds.name: min(SLOWER * rounds.value, max(MOST_ROUNDS, rounds.value))}
    # Rate × rounds is how far boosting goes: as far as now, and as far as did best alone.
    yield trees | slower | longer
    if helpful.get(rounds.name, 0) > rounds.value or helpful.get(rate.name, 0) > rate.value:
        yield trees | longer
    else:
        yield trees | slower
        yield dict(list(trees.items())[:1]) | slower | longer
