"""The main job: a verdict on a model, and remedies ranked by what they gain."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Unpack

from justright.diagnosis.advice import advise
from justright.diagnosis.budget import Budget
from justright.diagnosis.decomposition import check_baseline, split_loss
from justright.diagnosis.exhibits import ladders, parameter_curves, showcase
from justright.diagnosis.improvement import improve
from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.notes import study_notes
from justright.diagnosis.race import RACE_ENDS
from justright.diagnosis.remedies import failure_notes, findings_of, ranked, try_remedies
from justright.diagnosis.results import Diagnosis
from justright.diagnosis.rivals import Rivals
from justright.diagnosis.settings import settings_of
from justright.diagnosis.study import Study
from justright.diagnosis.verdict import judge, separates_classes
from justright.errors import InputError
from justright.evaluation.opening import Options, open_problem
from justright.evaluation.problem import Problem
from justright.evaluation.result import Deferred, Result
from justright.evaluation.results import Scores, Selection
from justright.evaluation.scores import from_loss, shown_scores
from justright.evaluation.search import Grid
from justright.evaluation.selection import DEFAULT_RULE, check_rule, select_polynomial
from justright.evaluation.subject import Refitted, subject_of, workers_for
from justright.evaluation.workers import Workers
from justright.metrics.estimate import Estimate
from justright.models.describe import describe
from justright.parallel import single_threaded_blas
from justright.progress import announce
from justright.verdicts import Verdict

# The share of the time budget that is spent when a network's size must have been chosen.
SIZING_ENDS = 0.3


@dataclass(frozen=True)
class Tested:
    """The model that is diagnosed, once it has been validated, fitted and tested."""

    study: Study
    model: Any
    test_loss: Estimate | None
    scores: Scores
    selection: Selection | None = None
    network: NetworkGrid | None = None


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
        tested = _selected(problem, grid, rule, budget)
    else:
        tested = _given(problem, model, budget)
    study, network = tested.study, tested.network
    if study.trial.cv.value < 0:
        raise InputError(
            f"The metric averages {study.trial.cv.value:.4g}, but a diagnosis measures shares of a "
            "loss. Use a metric that is 0 for a perfect prediction, and larger for a worse one."
        )

    with single_threaded_blas():
        curve = study.curve
        if baseline is None and not budget.is_slow:
            _ = study.allowance  # Its fits fill the gaps between the rounds of the remedies.
        attempts = try_remedies(study, network)
        findings = findings_of(study, attempts)
        parts = split_loss(study, baseline, findings)
    verdict, summary = judge(study, parts, findings)
    is_done = study.is_perfect or (
        verdict is Verdict.just_right and separates_classes(study, parts, findings)
    )
    remedies, turned = ranked(study, findings), ladders(study, attempts)
    floor = parts.noise if baseline is None else Estimate(*[float(baseline)] * 3)
    at_floor = from_loss(problem, floor.value, study.constant.cv.value)
    networks = None
    if network is not None and isinstance(study.subject, Refitted):
        networks = network.study(study.subject, study.trial.converged, budget.check(RACE_ENDS))
    notes = [*study_notes(study, baseline is not None), *failure_notes(attempts), *budget.notes()]
    if baseline is not None and baseline > study.trial.cv.value:
        notes.append(f"The model already does better than your baseline of {baseline:g}.")
    given = {"model": model, "baseline": baseline, "time_budget": time_budget, **options}
    given |= {"degrees": grid.degrees, "lambdas": grid.lambdas, "basis": grid.bases}
    given |= {"test_size": test_size, "standardize": standardize, "rule": rule}
    return Diagnosis(
        **{**study.fields, "notes": notes},
        verdict=verdict,
        summary=summary,
        advice="Keep the model." if is_done else advise(verdict, remedies),
        description=describe(study.subject.estimator),
        train_loss=study.trial.train(problem.learning_rows),
        cv_loss=study.trial.cv,
        test_loss=tested.test_loss,
        constant_loss=study.constant.cv,
        floor=floor,
        scores={**tested.scores, "floor": at_floor} if at_floor else tested.scores,
        curve=curve,
        decomposition=parts,
        remedies=remedies,
        selection=tested.selection,
        parameter_curves=parameter_curves(study, turned),
        network=networks,
        settings=settings_of(problem, given),
        model=tested.model,
        showcase=showcase(study, turned, network),
        _improve=Deferred(partial(improve, study, findings, tested.test_loss)),
    )


def _selected(problem: Problem, grid: Grid, rule: str, budget: Budget) -> Tested:
    if grid.degrees is not None and len(grid.degrees) == 1 and grid.bases is None:
        # Whoever asks about one degree means the polynomial of that degree.
        grid = replace(grid, bases=["plain"])
    workers = Workers(problem.threads, is_brief=True)
    # Begun before the search, so that worker processes have something to do during it.
    rivals = Rivals(problem.sample, workers, budget)
    found = select_polynomial(problem, grid, rule)
    selection = found.selection
    common = {field.name: getattr(selection, field.name) for field in fields(Result)}
    search = found.search if grid == Grid() else None
    tried = (found.subject, found.trial, found.constant)
    study = Study(*tried, common, workers, budget, search, rivals)
    return Tested(study, selection.model, selection.test_loss, selection.scores, selection)


def _given(problem: Problem, model: Any, budget: Budget) -> Tested:
    workers = workers_for(problem, model)
    subject = subject_of(problem, model, workers)
    network = NetworkGrid.around(subject)
    if network is not None and isinstance(model, str):
        subject = network.best(budget.deadline(SIZING_ENDS))
    trial = subject.trial()
    announce("Fitting the model")
    # Timed after the folds, since a first fit also pays for loading its library.
    with budget.timing_a_fit() if isinstance(subject, Refitted) else nullcontext():
        fitted = subject.fit()
    study, test_loss = Study.of(subject, trial, workers, budget), subject.test_loss(fitted)
    scores = shown_scores(subject.problem, fitted, trial, study.constant, test_loss)
    return Tested(study, fitted, test_loss, scores, network=network)
