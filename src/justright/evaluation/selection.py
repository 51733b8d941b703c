"""Choose a polynomial's basis, degree and λ, or one of several estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from justright.errors import InputError
from justright.evaluation.opening import Options, open_problem
from justright.evaluation.problem import Problem
from justright.evaluation.remarks import common_fields
from justright.evaluation.result import Deferred
from justright.evaluation.results import CoefficientPath, Selection
from justright.evaluation.scores import constant_trial, shown_scores
from justright.evaluation.search import RULES, Grid, Search, choose, search
from justright.evaluation.subject import BuiltIn, Subject, polynomial_model, subject_of, trials_of
from justright.evaluation.sweep import Sweep
from justright.evaluation.trial import Trial
from justright.evaluation.workers import Workers
from justright.models.describe import describe
from justright.parallel import single_threaded_blas
from justright.progress import announce

DEFAULT_RULE = "lowest"
SHOWN_COEFFICIENTS = 8
# The note on a leak says what a plain shuffle would have scored. Up to this many rows the whole
# search is run again for that, and beyond it only the selected model.
SEARCHED_TWICE_ROWS = 3000


@dataclass(frozen=True)
class Selected:
    """A selection, with the working that a diagnosis goes on from."""

    selection: Selection
    subject: Subject
    trial: Trial
    constant: Trial
    search: Search | None


def select(
    X: Any,
    y: Any,
    *,
    degrees: Sequence[int] | int | None = None,
    lambdas: Sequence[float] | float | str | None = None,
    basis: Sequence[str] | str | None = None,
    standardize: bool = True,
    rule: str = DEFAULT_RULE,
    models: Sequence[Any] | Mapping[str, Any] | None = None,
    test_size: float = 0.2,
    **options: Unpack[Options],
) -> Selection:
    """Try each basis, degree and λ on validation rows, choose one, and test that one once.

    By default the degrees fit the size of the table, and λ runs from a constant model to no
    penalty. `rule="lowest"` takes the lowest validation loss, and `"simplest"` the simplest
    candidate that cannot be told from it. `models`, simplest first, are compared instead of
    polynomials. See docs/python.md for the options that all analyses share.
    """
    check_rule(rule)
    grid = Grid.of(degrees, lambdas, basis, standardize)
    if models is None:
        return select_polynomial(open_problem(X, y, options, test_size), grid, rule).selection
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    if grid != Grid() or len(models) == 0:
        raise InputError("Give one or more models, or degrees, lambdas and basis, but not both.")
    listed = list(models.values() if isinstance(models, Mapping) else models)
    names = list(map(str, models)) if isinstance(models, Mapping) else None
    return _select_model(open_problem(X, y, options, test_size, listed), listed, names, rule)


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f'rule must be "lowest" or "simplest", not {rule!r}.')


def searched(problem: Problem, grid: Grid) -> Search:
    with single_threaded_blas():
        return search(Sweep(problem, standardize=grid.standardize), grid)


def candidate(found: Search, position: int) -> BuiltIn:
    """A candidate of the search, ready to be fitted from the work already done."""
    scored, step = found.candidates[position]
    basis, problem = scored.rung.basis, found.sweep.problem
    estimator = polynomial_model(
        problem,
        degree=basis.degree,
        lam=float(scored.rung.lambdas[step]),
        basis=basis.kind,
        standardize=found.grid.standardize,
        guard=found.grid.guard and basis.degree > 1,
    )
    return BuiltIn(problem, estimator, found.sweep, scored.rung.paths[0].coef[:, step].mean(axis=0))


def select_polynomial(problem: Problem, grid: Grid, rule: str) -> Selected:
    found = searched(problem, grid)
    chosen = found.choose(rule)
    subject, trial = candidate(found, chosen), found.trial(chosen)

    def shuffled_loss(shuffled: Problem) -> float:
        again = searched(shuffled, grid)
        return float(again.results["cv_loss"][again.choose(rule)])

    with single_threaded_blas():
        fields = common_fields(
            subject, trial, shuffled_loss if problem.rows <= SEARCHED_TWICE_ROWS else None
        )
        if grid.lambdas is not None and (count := np.count_nonzero(~found.converged)):
            fields["notes"].append(
                f"{count} of the candidates did not converge, as happens at λ = 0 when classes "
                "can be separated. Those that did were preferred."
            )
        model = subject.estimator
        fields |= {"degree": model.degree, "lam": model.lam, "basis": model.basis}
        fields |= {"results": found.results, "coefficient_path": _coefficient_path(found, chosen)}
        selection, constant = _tested(subject, trial, rule, chosen, describe(model), fields)
    return Selected(selection, subject, trial, constant, found)


def _tested(
    subject: Subject, trial: Trial, rule: str, chosen: int, name: str, fields: dict[str, Any]
) -> tuple[Selection, Trial]:
    announce("Fitting the selected model")
    problem, fitted = subject.problem, subject.fit()
    test_loss, constant = subject.test_loss(fitted), constant_trial(problem)
    selection = Selection(
        **fields,
        rule=rule,
        description=name,
        model=fitted,
        train_loss=trial.train(problem.learning_rows),
        cv_loss=trial.cv,
        test_loss=test_loss,
        constant_loss=constant.cv,
        scores=shown_scores(problem, fitted, trial, constant, test_loss),
        chosen=chosen,
        _refit=Deferred(partial(subject.fit, everything=True)),
    )
    return selection, constant


def _coefficient_path(found: Search, chosen: int) -> CoefficientPath | None:
    best, best_step = found.candidates[chosen]
    basis = best.rung.basis
    if basis.columns.stays_sparse:
        return None
    own = sorted(
        ((scored.rung, step) for scored, step in found.candidates if scored.rung.basis is basis),
        key=lambda entry: entry[0].lambdas[entry[1]],
    )
    spread = best.rung.paths[0].moments.spread[0, 1:]
    size = np.abs(best.rung.paths[0].coef[0, best_step, :, 1:] * spread)
    # With several classes, each term is shown for the class that it bears on most.
    terms = np.argsort(-size.max(axis=0), kind="stable")[:SHOWN_COEFFICIENTS]
    outputs = size.argmax(axis=0)[terms]
    coef = np.array([rung.paths[0].coef[0, step, outputs, terms + 1] for rung, step in own])
    names = basis.names(found.sweep.problem.preparation.names, terms)
    lambdas = np.array([rung.lambdas[step] for rung, step in own])
    return CoefficientPath(lambdas, names, coef * spread[terms])


def _select_model(
    problem: Problem, models: list[Any], names: list[str] | None, rule: str
) -> Selection:
    workers = Workers(problem.threads)
    subjects = [subject_of(problem, model, workers) for model in models]
    names = names or [describe(subject.estimator) for subject in subjects]
    trials = trials_of(subjects, "Cross-validating the models")
    for name, trial in zip(names, trials, strict=True):
        if trial.failure is not None:
            problem.notes.append(f"Skipped {name}, which failed to fit: {trial.failure}")
    if not any(trial.usable for trial in trials):
        raise InputError(f"None of the models can be fitted: {trials[0].failure}")
    losses = np.array([trial.cv.value if trial.usable else np.nan for trial in trials])
    weights = next(trial.weights for trial in trials if trial.usable)
    chosen = choose(rule, losses, np.arange(len(trials)), [t.losses for t in trials], weights)
    train = np.array([trial.train(problem.learning_rows).value for trial in trials])
    fields = common_fields(subjects[chosen], trials[chosen])
    fields |= dict.fromkeys(("degree", "lam", "basis", "coefficient_path"))
    fields["results"] = {"model": np.array(names), "train_loss": train, "cv_loss": losses}
    return _tested(subjects[chosen], trials[chosen], rule, chosen, names[chosen], fields)[0]
