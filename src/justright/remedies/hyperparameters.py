"""Proposals that change one parameter of a known model."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from math import comb
from typing import Any

import numpy as np

from justright.models.families.knob import Knob
from justright.models.families.registry import library_of, predicting_family
from justright.models.introspection import layers
from justright.models.parameters import Hyperparameter, hyperparameters
from justright.remedies.edits import with_estimator, with_grid, with_params
from justright.remedies.networks import grid_parameters
from justright.remedies.proposal import Context, ParameterChange, Proposal
from justright.remedies.remedy import RemedyKind
from justright.remedies.step_inputs import StepInputs
from justright.validation.candidate import Candidate

# By the knob's role, and whether the model becomes more flexible.
_KINDS = {
    ("penalty", False): RemedyKind.increase_lambda,
    ("penalty", True): RemedyKind.decrease_lambda,
    ("capacity", False): RemedyKind.smaller_model,
    ("capacity", True): RemedyKind.larger_model,
}
# A polynomial expansion is not tried past this many terms.
MOST_TERMS = 1000
ENOUGH_MEMBERS = 100


def flexibility(knob: Knob, value: Any) -> float:
    """Where a value lies, from stiff to flexible."""
    direction = np.sign(knob.rank(knob.values[-1]) - knob.rank(knob.values[0]))
    return float(direction * knob.rank(value))


def _spaced(values: list[Any], count: int) -> list[Any]:
    """Of values in order of distance, a near one, a far one and some between."""
    if len(values) <= count:
        return values
    shares = {1: [0.3], 2: [0.1, 0.7], 3: [0.05, 0.4, 0.8]}[count]
    return [values[at] for at in sorted({round(share * (len(values) - 1)) for share in shares})]


def _is_sensible(parameter: Hyperparameter, value: Any, current: Any, context: Context) -> bool:
    knob, n_rows = parameter.knob, context.evaluator.splits.plan[0].sizes.min()
    if knob.param == "degree" and value > knob.rank(current):
        width = len(context.inputs.names) if context.inputs else 1
        return comb(width + value, value) <= MOST_TERMS
    return library_of(parameter.layer.estimator).is_sensible(knob.param, value, n_rows)


def single_changes(context: Context) -> Iterator[Proposal]:
    """Each known parameter, both ways. A polynomial and a network have searches of their own."""
    candidate, exhaustive = context.candidate, context.base.is_cheap
    if candidate.is_polynomial:
        return
    predictor_inputs = cache(lambda: StepInputs.for_predictor(context.evaluator, candidate))
    in_grid = grid_parameters(candidate)
    found = [each for each in hyperparameters(candidate.estimator) if each.name not in in_grid]
    uses = Counter(parameter.param for parameter in found)
    for parameter in found:
        knob, tried = parameter.knob, parameter.searched or [parameter.value]
        values = list(knob.values)
        if knob.unit or knob.resolve:
            if (inputs := predictor_inputs()) is None:
                continue
            if knob.resolve:
                tried = [knob.resolve(value, inputs.table) for value in tried]
            if knob.unit:
                unit = knob.unit(inputs.table, inputs.y)
                values = [float(f"{value * unit:.2g}") for value in values]
        place = partial(flexibility, knob)
        try:
            stiffest, loosest = min(tried, key=place), max(tried, key=place)
        except (TypeError, ValueError):  # An array or a function has no place among the values.
            continue
        label = parameter.param if uses[parameter.param] == 1 else parameter.name
        values = [value for value in values if _is_sensible(parameter, value, loosest, context)]
        stiffer = [value for value in reversed(values) if place(value) < place(stiffest)]
        looser = [value for value in values if place(value) > place(loosest)]
        for current, further in ((stiffest, stiffer), (loosest, looser)):
            for value in further if exhaustive else _spaced(further, parameter.n_values):
                yield _changed(candidate, parameter, label, current, value)


def _changed(
    candidate: Candidate, parameter: Hyperparameter, label: str, current: Any, value: Any
) -> Proposal:
    knob = parameter.knob
    loosens = flexibility(knob, value) > flexibility(knob, current)
    kind = _KINDS[knob.role, loosens]
    if loosens and knob.param == "degree":
        kind = RemedyKind.polynomial_features
    if parameter.search is not None and parameter.searched:
        # The search would overwrite the parameter, so its grid is what has to change.
        edit = with_grid(candidate.estimator, parameter.search, parameter.key, value)
        description = f"Set {label} to {format_value(value)}, beyond the range that is searched"
        return Proposal.of(kind, description, candidate, edit)
    verb = "Raise" if knob.rank(value) > knob.rank(current) else "Lower"
    # max_features=1.0 is every column, and max_features=1 is one.
    say = partial(format_value, exactly=knob.resolve is not None)
    was = say(parameter.value) + ("" if current == parameter.value else f" (here {say(current)})")
    description = f"{verb} {label} from {was} to {say(value)}"
    edit = with_params(candidate.estimator, **{parameter.name: value})
    return Proposal.of(
        kind, description, candidate, edit, change=ParameterChange(parameter.name, current, value)
    )


def format_value(value: Any, exactly: bool = False) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return f"{value:g}" if isinstance(value, float) and not exactly else repr(value)


def first_penalty(context: Context) -> Iterator[Proposal]:
    """An unpenalized regression has no λ to raise, but it can be given one."""
    candidate, model = context.candidate, context.candidate.estimator
    last = layers(model)[-1]
    for words, change in library_of(last.estimator).first_penalties(last.estimator).items():
        if isinstance(change, dict):
            edit = with_params(model, **{last.prefix + name: change[name] for name in change})
        else:
            edit = with_estimator(model, last, change)
        yield Proposal.of(RemedyKind.increase_lambda, f"Add a penalty: {words}", candidate, edit)


def more_members(context: Context) -> Iterator[Proposal]:
    """For a forest too small to average out its trees. It grows, and yet sheds only variance."""
    candidate = context.candidate
    last = layers(candidate.estimator)[-1]
    count = getattr(last.estimator, "n_estimators", None) or ENOUGH_MEMBERS
    is_small = predicting_family(last.estimator).averages and count < ENOUGH_MEMBERS / 2
    if is_small and not context.evaluator.budget.is_slow:
        edit = with_params(candidate.estimator, **{f"{last.prefix}n_estimators": ENOUGH_MEMBERS})
        description = f"Raise n_estimators from {count} to {ENOUGH_MEMBERS}"
        yield Proposal.of(RemedyKind.larger_model, description, candidate, edit)


def longer_training(context: Context) -> Iterator[Proposal]:
    """For a model that ran out of steps."""
    candidate = context.candidate
    if context.base.result.converged or candidate.is_polynomial:
        return
    last = layers(candidate.estimator)[-1]
    most = last.estimator.get_params(deep=False).get("max_iter")
    if isinstance(most, int) and most > 0:
        more = max(5 * most, 500)
        edit = with_params(candidate.estimator, **{f"{last.prefix}max_iter": more})
        description = f"Train for longer, raising max_iter from {most:,} to {more:,}"
        yield Proposal.of(RemedyKind.train_longer, description, candidate, edit)
