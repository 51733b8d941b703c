"""Attempts that turn one parameter of a known model."""

from collections.abc import Iterator
from math import comb
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, RidgeCV

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.edits import with_params
from justright.evaluation.families import Component, Knob, components, predictor, search_grids
from justright.evaluation.subject import Refitted

_KINDS = {
    ("penalty", False): "increase_lambda",
    ("penalty", True): "decrease_lambda",
    ("capacity", False): "smaller_model",
    ("capacity", True): "larger_model",
}
# A polynomial expansion is not tried past this many terms.
MOST_TERMS = 1000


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


def _scaled(knob: Knob, subject: Refitted) -> list[Any]:
    if not knob.in_units_of_y:
        return list(knob.values)
    problem = subject.problem
    spread = problem.y[problem.pooled_rows(problem.splits.plan[0].learning)].std()
    return [float(f"{value * spread:.2g}") for value in knob.values]


def _is_sensible(knob: Knob, value: Any, current: Any, subject: Refitted, width: int) -> bool:
    if knob.param == "n_neighbors":
        return bool(value <= subject.problem.splits.plan[0].sizes.min() / 2)
    if knob.param == "degree" and value > knob.rank(current):
        return comb(width + value, value) <= MOST_TERMS
    return knob.rank(value) != np.inf or knob.param != "ccp_alpha"


def knob_attempts(subject: Refitted, width: int, exhaustive: bool) -> Iterator[Attempt]:
    """`width` is the number of columns that the model's numeric steps get."""
    for component in components(subject.estimator):
        settings = component.estimator.get_params(deep=False)
        for position, knob in enumerate(component.family.knobs):
            if knob.param not in settings or (
                knob.applies and not knob.applies(component.estimator)
            ):
                continue
            tried = _searched_values(subject.estimator, component, knob) or [settings[knob.param]]
            stiffest, *_, loosest = sorted(tried * 2, key=lambda value: looseness(knob, value))
            ladder = [
                v for v in _scaled(knob, subject) if _is_sensible(knob, v, loosest, subject, width)
            ]
            stiffer = [
                v for v in reversed(ladder) if looseness(knob, v) < looseness(knob, stiffest)
            ]
            looser = [v for v in ladder if looseness(knob, v) > looseness(knob, loosest)]
            for loosens, current, values in ((False, stiffest, stiffer), (True, loosest, looser)):
                count = 3 if len(component.family.knobs) == 1 else 2 if position == 0 else 1
                for value in values if exhaustive else _spaced(values, count):
                    yield _turned(subject, component, knob, current, value, loosens)
    yield from _first_penalty(subject)


def _searched_values(model: Any, component: Component, knob: Knob) -> list[Any]:
    """What a search already tries for this parameter, where that is a plain list."""
    if knob.param not in component.searched:
        return []
    name = component.prefix + knob.param
    for path, search in _searches(model):
        given = [grid.get(name.removeprefix(path + "estimator__")) for grid in search_grids(search)]
        return [
            value
            for values in given
            if values is not None
            for value in (values.ppf([0.01, 0.99]) if hasattr(values, "ppf") else values)
        ]
    return []


def _searches(model: Any) -> Iterator[tuple[str, Any]]:
    inside = {f"{name}__": value for name, value in model.get_params().items()}
    return ((path, each) for path, each in {"": model, **inside}.items() if search_grids(each))


def _turned(
    subject: Refitted, component: Component, knob: Knob, current: Any, value: Any, loosens: bool
) -> Attempt:
    kind, name = _KINDS[knob.role, loosens], component.prefix + knob.param
    if loosens and knob.param == "degree":
        kind = "polynomial_features"
    change = {name: value}
    if knob.param in component.searched:
        # The search would overwrite the parameter, so its grid is what has to change.
        path, search = next(_searches(subject.estimator))
        field = "param_grid" if hasattr(search, "param_grid") else "param_distributions"
        key = name.removeprefix(path + "estimator__")
        grids = [{**grid, key: [value]} for grid in search_grids(search)]
        change = {path + field: grids[0] if len(grids) == 1 else grids}
        description = f"Set {knob.param} to {spoken(value)}, beyond the range that is searched"
    else:
        verb = "Raise" if knob.rank(value) > knob.rank(current) else "Lower"
        description = f"{verb} {knob.param} from {spoken(current)} to {spoken(value)}"
    edit = with_params(subject.estimator, **change)
    setting = None if knob.param in component.searched else (name, value)
    return Attempt.of(kind, description, subject, edit, setting=setting)


def spoken(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _first_penalty(subject: Refitted) -> Iterator[Attempt]:
    """Plain least squares has no λ to raise, but it can be given one."""
    last = predictor(subject.estimator)
    if last is None or type(last.estimator) is not LinearRegression or last.estimator.positive:
        return
    alphas = tuple(10.0**power for power in range(-3, 6))
    ridge = RidgeCV(alphas, fit_intercept=last.estimator.fit_intercept)
    description = "Add a penalty: use RidgeCV in place of LinearRegression"
    if last.prefix:
        edit = with_params(subject.estimator, **{last.prefix.removesuffix("__"): ridge})
        yield Attempt.of("increase_lambda", description, subject, edit)
    else:
        yield Attempt("increase_lambda", description, subject.but(ridge))


def longer_training(subject: Refitted) -> Iterator[Attempt]:
    """For a model that ran out of steps."""
    for name, most in reversed(subject.estimator.get_params().items()):
        if name.rpartition("__")[2] == "max_iter" and isinstance(most, int) and most > 0:
            more = max(5 * most, 500)
            edit = with_params(subject.estimator, **{name: more})
            description = f"Train for longer: raise max_iter from {most:,} to {more:,}"
            yield Attempt.of("train_longer", description, subject, edit)
            return
