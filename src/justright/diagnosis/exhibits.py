"""What a report draws of a user's own model: its parameter curves, and the fit itself."""

from dataclasses import replace
from typing import Any

from justright.diagnosis.attempts import AGAINST_VARIANCE, Attempt
from justright.diagnosis.knobs import spoken
from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.polynomials import contrasts
from justright.diagnosis.results import Contrast, Showcase
from justright.diagnosis.study import Study
from justright.evaluation.curves import parameter_curve
from justright.evaluation.results import ValidationCurve
from justright.evaluation.subject import BuiltIn, Subject
from justright.evaluation.trial import Trial, on_common_units, predicted
from justright.models.estimator_checks import has_probabilities
from justright.models.fitting import fresh
from justright.table.rows import take_rows
from justright.table.sampling import thinned

SHOWN_ROWS = 3000
SLOWEST_DRAWN = 0.3  # seconds for a fit: the report makes three of them
# A fit is shown as underfit or overfit only if it loses this multiple of what the best one does.
CLEARLY_WORSE = 1.02
Point = tuple[Any, Subject, Trial]  # a parameter's value, the model with it, and how that did


def ladders(study: Study, attempts: list[Attempt]) -> dict[str, list[Point]]:
    """For each parameter that was tried at several values: stiffest first, on the same folds."""
    points: dict[str, list[Point]] = {}
    for attempt in attempts:
        if (turn := attempt.turn) and (trial := attempt.trial).usable:
            ladder = points.setdefault(turn.param, [(turn.before, study.subject, study.trial)])
            # Each way, attempts come in order of their distance from the model's own value.
            end = 0 if attempt.kind in AGAINST_VARIANCE else len(ladder)
            ladder.insert(end, (turn.after, attempt.subject, trial))
    found = {}
    for name, ladder in points.items():
        if len(ladder) > 2:
            values, subjects, trials = zip(*ladder, strict=True)
            found[name] = list(zip(values, subjects, on_common_units(list(trials)), strict=True))
    return found


def parameter_curves(study: Study, found: dict[str, list[Point]]) -> list[ValidationCurve]:
    curves = []
    for name, points in found.items():
        values, _, trials = zip(*points, strict=True)
        curves.append(parameter_curve(study.problem, name, list(values), trials, study.fields))
    return curves


def _along(name: str, points: list[Point]) -> list[Contrast]:
    best = min(points, key=lambda point: point[2].cv.value)
    shown = {"underfit": points[0], "best tried": best, "overfit": points[-1]}
    return [
        Contrast.of(role, f"{name.rpartition('__')[2]} = {spoken(value)}", subject, trial)
        for role, (value, subject, trial) in shown.items()
    ]


def _telling(candidates: list[Contrast]) -> list[Contrast]:
    """Of a stiff, a best and a loose fit, those that earn their label; nothing if only one does."""
    if not candidates:
        return []
    stiff, best, loose = candidates
    worse = CLEARLY_WORSE * best.cv_loss
    under = [stiff] if stiff.cv_loss > worse and stiff.train_loss > best.train_loss else []
    over = [loose] if loose.cv_loss > worse and loose.train_loss <= best.train_loss else []
    return [*under, best, *over] if under or over else []


def _contrasts(
    study: Study, found: dict[str, list[Point]], network: NetworkGrid | None
) -> list[Contrast]:
    if isinstance(study.subject, BuiltIn) and study.default_search is not None:
        return _telling(contrasts(study.default_search))
    if study.budget.fit_seconds > SLOWEST_DRAWN:
        return []
    if network is not None:
        return _telling(network.contrasts())
    return max((_telling(_along(*ladder)) for ladder in found.items()), key=len, default=[])


def showcase(study: Study, found: dict[str, list[Point]], network: NetworkGrid | None) -> Showcase:
    sample, predictions = study.problem.sample, study.trial.predictions
    rows = thinned(predicted(predictions), SHOWN_ROWS)
    # Seeded, so that the report draws the same fits every time.
    shown = [
        replace(each, estimator=fresh(each.estimator, sample.seed))
        for each in _contrasts(study, found, network)
    ]
    return Showcase(
        X=take_rows(sample.X, rows),
        features=sample.offered,
        y=sample.y[rows],
        classes=sample.classes,
        predictions=predictions[rows],
        has_probabilities=has_probabilities(study.subject.estimator),
        contrasts=shown,
    )
