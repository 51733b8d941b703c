"""What a report draws of a user's own model: its parameter curves, and the fit itself."""

from collections import defaultdict
from typing import Any

from justright.diagnosis.attempts import AGAINST_VARIANCE, Attempt
from justright.diagnosis.dials import dials
from justright.diagnosis.knobs import spoken
from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.polynomials import contrasts
from justright.diagnosis.results import Contrast, Showcase
from justright.diagnosis.study import Study
from justright.evaluation.curves import parameter_curve
from justright.evaluation.results import ValidationCurve
from justright.evaluation.subject import BuiltIn, Subject
from justright.evaluation.trial import Trial, on_common_units, predicted
from justright.linear.estimators import thinned
from justright.table.rows import take_rows

SHOWN_ROWS = 3000
SLOWEST_DRAWN = 0.3  # seconds for a fit: the report makes three of them
Point = tuple[Any, Subject, Trial]


def ladders(study: Study, attempts: list[Attempt]) -> dict[str, list[Point]]:
    """For each parameter that was tried at several values: stiffest first, on the same folds."""
    stiffer: dict[str, list[Point]] = defaultdict(list)
    looser: dict[str, list[Point]] = defaultdict(list)
    for attempt in attempts:
        if attempt.setting is not None:
            (name, value), trial = attempt.setting, attempt.trial
            if trial.usable:
                side = stiffer if attempt.kind in AGAINST_VARIANCE else looser
                side[name].append((value, attempt.subject, trial))
    found = {}
    for dial in dials(study.subject.estimator):
        name = dial.name
        if len(stiffer[name]) + len(looser[name]) >= 2:
            own = (dial.value, study.subject, study.trial)
            values, subjects, trials = zip(*stiffer[name][::-1], own, *looser[name], strict=True)
            found[name] = list(zip(values, subjects, on_common_units(list(trials)), strict=True))
    return found


def parameter_curves(study: Study, found: dict[str, list[Point]]) -> list[ValidationCurve]:
    curves = []
    for name, points in found.items():
        values, _, trials = zip(*points, strict=True)
        curves.append(parameter_curve(study.problem, name, list(values), trials, study.fields))
    return curves


def _along(name: str, points: list[Point]) -> list[Contrast]:
    best = min(range(len(points)), key=lambda at: points[at][2].cv.value)
    if not 0 < best < len(points) - 1:
        return []
    shown = {"underfit": points[0], "just right": points[best], "overfit": points[-1]}
    return [
        Contrast.of(role, f"{name.rpartition('__')[2]} = {spoken(value)}", subject, trial)
        for role, (value, subject, trial) in shown.items()
    ]


def showcase(study: Study, found: dict[str, list[Point]], network: NetworkGrid | None) -> Showcase:
    sample, predictions = study.problem.sample, study.trial.predictions
    rows = thinned(predicted(predictions), SHOWN_ROWS)
    shown = next(filter(None, (_along(name, points) for name, points in found.items())), [])
    if isinstance(study.subject, BuiltIn) and study.default_search is not None:
        shown = contrasts(study.default_search)
    elif study.budget.fit_seconds > SLOWEST_DRAWN:
        shown = []
    elif network is not None:
        shown = network.contrasts()
    return Showcase(
        X=take_rows(sample.X, rows),
        y=sample.y[rows],
        classes=sample.classes,
        predictions=predictions[rows],
        has_probabilities=hasattr(study.subject.estimator, "predict_proba"),
        contrasts=shown,
    )
