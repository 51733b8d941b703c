"""The main job: a verdict on a model, and remedies ranked by what they gain."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from justright._version import __version__
from justright.diagnosis.budget import Budget
from justright.diagnosis.decomposition import check_baseline, split_loss
from justright.diagnosis.exhibits import ladders, parameter_curves, showcase
from justright.diagnosis.features import read_by
from justright.diagnosis.improvement import improve
from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.race import RACE_ENDS
from justright.diagnosis.remedies import findings_of, ranked, try_remedies
from justright.diagnosis.results import Diagnosis
from justright.diagnosis.study import Study
from justright.diagnosis.verdict import advise, judge
from justright.errors import InputError
from justright.evaluation.describe import describe
from justright.evaluation.estimate import Estimate
from justright.evaluation.opening import Options, open_problem
from justright.evaluation.problem import Problem
from justright.evaluation.remarks import common_fields
from justright.evaluation.result import Deferred
from justright.evaluation.scores import constant_trial, from_loss, shown_scores
from justright.evaluation.search import Grid
from justright.evaluation.selection import DEFAULT_RULE, check_rule, select_polynomial
from justright.evaluation.subject import Refitted, subject_of
from justright.evaluation.workers import Workers
from justright.linear.threads import single_threaded_blas
from justright.progress import announce


def diagnose(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    baseline: float | None = None,
    test_size: float = 0.2,
    time_budget: float | None = None,
    degrees: Sequence[int] | int | None = None,
    lambdas: Sequence[float] | float | str | None = None,
    basis: Sequence[str] | str | None = None,
    standardize: bool = True,
    rule: str = DEFAULT_RULE,
    **options: Unpack[Options],
) -> Diagnosis:
    """Say whether a model underfits or overfits, and measure each remedy.

    `model` is any scikit-learn-compatible estimator, which is never modified, or a name such as
    "forest". Without one, a polynomial is selected as `select` would. `baseline` is the lowest
    loss within reach, if you know it, and `time_budget` is in seconds. See docs/python.md for the
    options that all analyses share.
    """
    check_baseline(baseline)
    check_rule(rule)
    budget, grid = Budget(time_budget), Grid.of(degrees, lambdas, basis, standardize)
    if model is not None and grid != Grid():
        raise InputError("Give a model, or a polynomial's degree, λ and basis, but not both.")
    problem = open_problem(X, y, options, test_size, [] if model is None else [model])
    if model is None:
        study, tested, network = _selected(problem, grid, rule, budget)
    else:
        study, tested, network = _given(problem, model, budget)

    with single_threaded_blas():
        curve = study.curve
        attempts = try_remedies(study, network)
        findings = findings_of(study, attempts)
        parts = split_loss(study, baseline, findings)
    verdict, summary = judge(study, parts, findings)
    remedies, steps = ranked(study, findings), ladders(study, attempts)
    floor = parts.noise if baseline is None else Estimate(*[float(baseline)] * 3)
    if shown := from_loss(problem, floor.value, study.constant.cv.value):
        tested["scores"] = {**tested["scores"], "floor": shown}
    networks = None
    if network is not None and isinstance(study.subject, Refitted):
        networks = network.study(study.subject, study.trial.converged, budget.check(RACE_ENDS))
    given = {"baseline": baseline, "time_budget": time_budget, **options}
    given |= {"degrees": grid.degrees, "lambdas": grid.lambdas, "basis": grid.bases}
    usual = {"test_size": 0.2, "standardize": True, "rule": DEFAULT_RULE}
    chosen = {"test_size": test_size, "standardize": standardize, "rule": rule}
    given |= {name: value for name, value in chosen.items() if value != usual[name]}
    return Diagnosis(
        **{**study.fields, "notes": _notes(study, baseline, parts.loss.value)},
        **tested,
        verdict=verdict,
        summary=summary,
        advice=advise(verdict, remedies),
        description=describe(study.subject.estimator),
        train_loss=study.trial.train(problem.learning_rows),
        cv_loss=study.trial.cv,
        constant_loss=study.constant.cv,
        floor=floor,
        curve=curve,
        decomposition=replace(parts, notes=[]),
        remedies=remedies,
        parameter_curves=parameter_curves(study, steps),
        network=networks,
        settings=_settings(problem, given),
        showcase=showcase(study, steps, network),
        _improve=Deferred(partial(improve, study, findings, tested["test_loss"])),
    )


def _selected(
    problem: Problem, grid: Grid, rule: str, budget: Budget
) -> tuple[Study, dict[str, Any], None]:
    if grid.degrees is not None and len(grid.degrees) == 1 and grid.bases is None:
        # Whoever asks about one degree means the polynomial of that degree.
        grid = replace(grid, bases=["plain"])
    found = select_polynomial(problem, grid, rule)
    selection = found.selection
    fields = {name: getattr(selection, name) for name in ("task", "metric", "rows", "target")}
    fields["notes"] = list(selection.notes)
    search = found.search if grid == Grid() else None
    workers = Workers(problem.threads)
    study = Study(found.subject, found.trial, found.constant, fields, workers, budget, search)
    tested = {name: getattr(selection, name) for name in ("model", "test_loss", "scores")}
    return study, {**tested, "selection": selection}, None


def _given(
    problem: Problem, model: Any, budget: Budget
) -> tuple[Study, dict[str, Any], NetworkGrid | None]:
    workers = Workers(problem.threads)
    subject = subject_of(problem, model, workers)
    used = None if "features" in problem.columns else read_by(subject.estimator, problem)
    if used and isinstance(subject, Refitted):
        # The references may read only what the model does, or they would set an unfair floor.
        wanted = problem.with_columns({**problem.columns, "features": used})
        subject = replace(subject, problem=wanted, front=None)
    network = NetworkGrid.around(subject)
    if network is not None and isinstance(model, str):
        subject = network.best(budget.deadline(0.3))
    announce("Fitting the model")
    started = time.perf_counter()
    fitted = subject.fit()
    if isinstance(subject, Refitted):
        budget.fit_seconds = time.perf_counter() - started
    problem, trial = subject.problem, subject.trial()
    constant, test_loss = constant_trial(problem), subject.test_loss(fitted)
    study = Study(subject, trial, constant, common_fields(subject, trial), workers, budget)
    scores = shown_scores(problem, fitted, trial, constant, test_loss)
    tested = {"model": fitted, "test_loss": test_loss, "scores": scores, "selection": None}
    return study, tested, network


def _notes(study: Study, baseline: float | None, loss: float) -> list[str]:
    problem = study.problem
    notes = [*study.fields["notes"], *problem.notes]
    if study.panel is None:
        notes.append("The reference models cannot read this table, so the floor may be too high.")
    elif problem.sample is not problem:
        notes.append(
            f"The reference models learned from a sample of {problem.sample.rows:,} rows, and are "
            "compared with the model on that sample's validation rows. With all rows they would "
            "do no worse."
        )
    if baseline is not None and baseline > loss:
        notes.append(f"The model already does better than your baseline of {baseline:g}.")
    if study.budget.was_short:
        notes.append(
            "Time ran short, so some things were tried on fewer folds or not at all; "
            "--time-budget allows more."
        )
    return list(dict.fromkeys(notes))


def _settings(problem: Problem, given: dict[str, Any]) -> dict[str, Any]:
    def is_plain(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return (
                0 < len(value) <= 30 and len(value) != len(problem.y) and all(map(is_plain, value))
            )
        return isinstance(value, str | int | float)

    held_out = int(problem.splits.plan[0].counts[-2])
    return {
        "version": __version__,
        "random_state": problem.seed,
        "splits": f"Validated on {problem.splits.description}, and tested on {held_out:,} rows.",
        "options": {name: value for name, value in given.items() if is_plain(value)},
    }
