"""Attempts that turn one parameter of a known model."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from math import comb
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV

from justright.diagnosis.attempts import Attempt, Turn
from justright.diagnosis.edits import with_estimator, with_grid, with_params
from justright.diagnosis.inputs import Inputs
from justright.evaluation.subject import Refitted
from justright.models.families.knob import Knob
from justright.models.families.registry import predicting_family
from justright.models.introspection import layers
from justright.models.parameters import Hyperparameter, hyperparameters

# By the knob's role, and whether the model becomes more flexible.
_KINDS = {
    ("penalty", False): "increase_lambda",
    ("penalty", True): "decrease_lambda",
    ("capacity", False): "smaller_model",
    ("capacity", True): "larger_model",
}
# A polynomial expansion is not tried past this many terms.
MOST_TERMS = 1000
ENOUGH_MEMBERS = 100


def looseness(knob: Knob, value: Any) -> float:
    """Where a value lies, from stiff to flexible."""
    direction = np.sign(knob.rank(knob.values[-1]) - knob.rank(knob.values[0]))
    return float(direction * knob.rank(value))


def _spaced(values: list[Any], count: int) -> list[Any]:
    """Of values in order of distance, a near one, a far one and some between."""
    if len(values) <= count:
        return values
    shares = {1: [0.3], 2: [0.1, 0.7], 3: [0.05, 0.4, 0.8]}[count]
    return [values[at] for at in sorted({round(share * (len(values) - 1)) for share in shares})]


def _is_sensible(knob: Knob, value: Any, current: Any, subject: Refitted, width: int) -> bool:
    if knob.param == "n_neighbors":
        return bool(value <= subject.problem.splits.plan[0].sizes.min() / 2)
    if knob.param == "degree" and value > knob.rank(current):
        return comb(width + value, value) <= MOST_TERMS
    # Pruning has no scale to choose values on: its infinity only shows which way is stiffer.
    return knob.param != "ccp_alpha" or knob.rank(value) != np.inf


def knob_attempts(subject: Refitted, width: int, exhaustive: bool) -> Iterator[Attempt]:
    """`width` is the number of columns that the model's numeric steps get."""
    predictor_inputs = cache(lambda: Inputs.for_predictor(subject))
    found = hyperparameters(subject.estimator)
    uses = Counter(dial.param for dial in found)
    for dial in found:
        knob, tried, values = dial.knob, dial.searched or [dial.value], list(dial.knob.values)
        if knob.unit or knob.resolve:
            if (inputs := predictor_inputs()) is None:
                continue
            if knob.resolve:
                tried = [knob.resolve(value, inputs.table) for value in tried]
            if knob.unit:
                unit = knob.unit(inputs.table, inputs.y)
                values = [float(f"{value * unit:.2g}") for value in values]
        place = partial(looseness, knob)
        try:
            stiffest, loosest = min(tried, key=place), max(tried, key=place)
        except (TypeError, ValueError):  # An array or a function has no place among the values.
            continue
        label = dial.param if uses[dial.param] == 1 else dial.name
        values = [value for value in values if _is_sensible(knob, value, loosest, subject, width)]
        stiffer = [value for value in reversed(values) if place(value) < place(stiffest)]
        looser = [value for value in values if place(value) > place(loosest)]
        for current, further in ((stiffest, stiffer), (loosest, looser)):
            for value in further if exhaustive else _spaced(further, dial.n_values):
                yield _turned(subject, dial, label, current, value)
    yield from _first_penalty(subject)


def _turned(
    subject: Refitted, dial: Hyperparameter, label: str, current: Any, value: Any
) -> Attempt:
    knob = dial.knob
    loosens = looseness(knob, value) > looseness(knob, current)
    kind = _KINDS[knob.role, loosens]
    if loosens and knob.param == "degree":
        kind = "polynomial_features"
    if dial.search is not None and dial.searched:
        # The search would overwrite the parameter, so its grid is what has to change.
        edit = with_grid(subject.estimator, dial.search, dial.key, value)
        description = f"Set {label} to {spoken(value)}, beyond the range that is searched"
        return Attempt.of(kind, description, subject, edit)
    verb = "Raise" if knob.rank(value) > knob.rank(current) else "Lower"
    # max_features=1.0 is every column, and max_features=1 is one.
    say = partial(spoken, exactly=knob.resolve is not None)
    was = say(dial.value) + ("" if current == dial.value else f" (here {say(current)})")
    description = f"{verb} {label} from {was} to {say(value)}"
    edit = with_params(subject.estimator, **{dial.name: value})
    return Attempt.of(kind, description, subject, edit, turn=Turn(dial.name, current, value))


def spoken(value: Any, exactly: bool = False) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return f"{value:g}" if isinstance(value, float) and not exactly else repr(value)


def _first_penalty(subject: Refitted) -> Iterator[Attempt]:
    """An unpenalized regression has no λ to raise, but it can be given one."""
    last = layers(subject.estimator)[-1]
    plain = last.estimator
    if type(plain) is LinearRegression and not plain.positive:
        alphas = tuple(10.0**power for power in range(-3, 6))
        ridge = RidgeCV(alphas, fit_intercept=plain.fit_intercept)
        edit = with_estimator(subject.estimator, last, ridge)
        description = "Add a penalty: use RidgeCV in place of LinearRegression"
        yield Attempt.of("increase_lambda", description, subject, edit)
    elif type(plain) is LogisticRegression and getattr(plain, "penalty", "l2") is None:
        for C in (10.0, 1.0, 0.1, 0.01):
            changes = {f"{last.prefix}penalty": "l2", f"{last.prefix}C": C}
            edit = with_params(subject.estimator, **changes)
            description = f"Add a penalty: use C={C:g} in place of penalty=None"
            yield Attempt.of("increase_lambda", description, subject, edit)


def more_members(subject: Refitted) -> Iterator[Attempt]:
    """For a forest too small to average out its trees. It grows, and yet sheds only variance."""
    last = layers(subject.estimator)[-1]
    count = getattr(last.estimator, "n_estimators", None) or ENOUGH_MEMBERS
    if predicting_family(last.estimator).averages and count < ENOUGH_MEMBERS / 2:
        edit = with_params(subject.estimator, **{f"{last.prefix}n_estimators": ENOUGH_MEMBERS})
        description = f"Raise n_estimators from {count} to {ENOUGH_MEMBERS}"
        yield Attempt.of("larger_model", description, subject, edit, pulls_both_ways=True)


def longer_training(subject: Refitted) -> Iterator[Attempt]:
    """For a model that ran out of steps."""
    last = layers(subject.estimator)[-1]
    most = last.estimator.get_params(deep=False).get("max_iter")
    if isinstance(most, int) and most > 0:
        more = max(5 * most, 500)
        edit = with_params(subject.estimator, **{f"{last.prefix}max_iter": more})
        description = f"Train for longer, raising max_iter from {most:,} to {more:,}"
        yield Attempt.of("train_longer", description, subject, edit)
