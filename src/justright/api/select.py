"""Choose a polynomial's basis, degree and λ, or one of several estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from justright.api.notes import model_notes, result_fields, weight_notes
from justright.api.result import Deferred
from justright.api.results import CoefficientPath, Selection
from justright.api.scores import Tested, fit_and_test
from justright.api.settings import settings_of
from justright.api.setup import Options, Setup, set_up, with_shared_options
from justright.errors import InputError
from justright.metrics.estimate import Estimate
from justright.metrics.shifts import AfterAdjusting, true_to_the_classes
from justright.models.families.registry import shifts_probabilities
from justright.remedies.codegen import rebuilding
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.paths.search import RULES, Grid, Search, choose
from justright.validation.user_model import make_candidate

DEFAULT_RULE = "lowest"
SHOWN_COEFFICIENTS = 8
# The note on a leak says what a plain shuffle would have scored. Up to this many rows the whole
# search is run again for that, and beyond it only the selected model.
SEARCHED_TWICE_ROWS = 3000


@with_shared_options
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

    Parameters
    ----------
    X : an array, a pandas, Polars or Arrow table, a sparse matrix or a Dask data frame.
    y : one value for each row, or the name of a column of X.
    degrees : one or several. By default, as many as the size of the table allows.
    lambdas : one or several, or "classic". By default, from a constant model to no penalty.
    basis : "plain" or "bounded". By default, both.
    standardize : scale the columns, and the terms.
    rule : "lowest" takes the lowest validation loss, and "simplest" the simplest candidate that
        cannot be told from it.
    models : estimators or names to compare instead of polynomials, simplest first; or a dict.
    test_size : the share of rows that are held out to test the choice.
    {options}

    Examples
    --------
    >>> import numpy as np, justright as jr
    >>> x = np.linspace(-2, 2, 100)
    >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
    >>> jr.select(x, y, basis="plain", rule="simplest").degree
    2
    """
    arguments = dict(locals())
    check_rule(rule)
    grid = Grid.of(degrees, lambdas, basis, standardize)
    if models is None:
        setup = set_up(X, y, options, test_size=test_size)
        selection, tested = select_polynomial(setup, grid, rule)
    else:
        if isinstance(models, str) or hasattr(models, "fit"):
            models = [models]
        if grid != Grid() or len(models) == 0:
            raise InputError(
                "Give one or more models, or degrees, lambdas and basis, but not both."
            )
        listed = list(models.values() if isinstance(models, Mapping) else models)
        names = list(map(str, models)) if isinstance(models, Mapping) else None
        setup = set_up(X, y, options, listed, test_size=test_size, n_fits=5 * len(listed))
        if options.get("metric") is None and len(listed) > 1:
            setup = _without_shifts(setup, listed)
        selection, tested = _select_model(setup, listed, names, rule)
    settings = settings_of(select, arguments, setup.evaluator, tested.result.candidate)
    return replace(selection, settings=settings)


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f'rule must be "lowest" or "simplest", not {rule!r}.')


def select_polynomial(setup: Setup, grid: Grid, rule: str) -> tuple[Selection, Tested]:
    evaluator, columns = setup.evaluator, setup.evaluator.data.columns
    search = evaluator.search(columns, grid)
    chosen = search.choose(rule)
    result = evaluator.evaluate(search.candidate(chosen))
    tested, model = fit_and_test(evaluator, result), result.candidate.estimator

    def shuffled_loss(shuffled: Evaluator, flattered: Candidate) -> float:
        again = shuffled.search(flattered.columns, grid)
        return float(again.results["cv_loss"][again.choose(rule)])

    is_small = evaluator.splits.n_rows <= SEARCHED_TWICE_ROWS
    notes = model_notes(setup, result, shuffled_loss if is_small else None)
    if grid.lambdas is not None and (count := np.count_nonzero(~search.converged)):
        notes.append(
            f"{count} of the candidates did not converge, as happens at λ = 0 when classes "
            "can be separated. Those that did were preferred."
            if search.converged.any()
            else "At λ = 0 a fit cannot converge if the classes can be separated."
        )
    selection = Selection(
        **result_fields(evaluator, notes),
        **tested.fields(evaluator),
        degree=model.degree,
        lam=model.lam,
        basis=model.basis,
        rule=rule,
        description=result.candidate.description,
        code=str(rebuilding(result.candidate.model)),
        results={name: values.copy() for name, values in search.results.items()},
        chosen=chosen,
        coefficient_path=_coefficient_path(search, chosen),
        _final_model=Deferred(partial(evaluator.fit, result.candidate, everything=True)),
    )
    return selection, tested


def _coefficient_path(found: Search, chosen: int) -> CoefficientPath | None:
    best, best_step = found.tried[chosen]
    basis = best.segment.basis
    if basis.columns.stays_sparse:
        return None
    own = sorted(
        ((scored.segment, step) for scored, step in found.tried if scored.segment.basis is basis),
        key=lambda entry: entry[0].lambdas[entry[1]],
    )
    spread = best.segment.paths[0].moments.spread[0, 1:]
    size = np.abs(best.segment.paths[0].coef[0, best_step, :, 1:] * spread)
    # With several classes, each term is shown for the class that it bears on most.
    terms = np.argsort(-size.max(axis=0), kind="stable")[:SHOWN_COEFFICIENTS]
    outputs = size.argmax(axis=0)[terms]
    coef = np.array([segment.paths[0].coef[0, step, outputs, terms + 1] for segment, step in own])
    names = basis.names(found.cv.table.preparation.names, terms)
    lambdas = np.array([segment.lambdas[step] for segment, step in own])
    return CoefficientPath(lambdas, names, coef * spread[terms])


def _without_shifts(setup: Setup, models: list[Any]) -> Setup:
    """A metric that nobody asked for must not hold a deliberate shift against a model."""
    metric, shift = (
        setup.evaluator.metric,
        next(filter(None, map(shifts_probabilities, models)), ""),
    )
    if not shift or metric.reads != "probabilities":
        return setup
    evaluator = setup.evaluator.with_metric(AfterAdjusting.of(metric, true_to_the_classes))
    note = f"{shift} favours a class on purpose, so the models are scored without such shifts."
    return replace(setup, evaluator=evaluator, notes=[*setup.notes, note])


def _select_model(
    setup: Setup, models: list[Any], names: list[str] | None, rule: str
) -> tuple[Selection, Tested]:
    evaluator = setup.evaluator
    candidates = [make_candidate(evaluator, model) for model in models]
    names = names or [candidate.description for candidate in candidates]
    results = evaluator.evaluate_all(candidates, "Cross-validating the models")
    if not any(result.is_usable for result in results):
        raise InputError(f"None of the models can be fitted: {results[0].failure}")
    losses = np.array([each.loss.value if each.is_usable else np.nan for each in results])
    chosen = choose(rule, losses, np.arange(len(results)), lambda at: results[at].units)
    tested = fit_and_test(evaluator, results[chosen])

    notes = model_notes(setup, results[chosen])
    notes += weight_notes(evaluator, dict(zip(candidates, names, strict=True)))
    for name, result in zip(names, results, strict=True):
        if result.failure is not None:
            notes.append(f"Skipped {name}, which failed to fit: {result.failure}")
    train = np.array([each.train_loss(evaluator.splits.n_learning).value for each in results])
    is_named = isinstance(models[chosen], str)
    selection = Selection(
        **result_fields(evaluator, notes),
        **tested.fields(evaluator),
        rule=rule,
        description=names[chosen],
        code=str(rebuilding(candidates[chosen].model)) if is_named else None,
        results={
            "model": np.array(names),
            "train_loss": train,
            "cv_loss": losses,
            **_differences(results, results[int(np.nanargmin(losses))]),
        },
        chosen=chosen,
        _final_model=Deferred(partial(evaluator.fit, candidates[chosen], everything=True)),
    )
    return selection, tested


def _differences(results: list[CVResult], best: CVResult) -> dict[str, np.ndarray]:
    """By how much each loss exceeds the best on the same rows, with the ends of its interval."""
    pairs = [each.units.minus(best.units) if each.is_usable else (np.nan,) * 2 for each in results]
    columns = np.array([astuple(Estimate.around(*pair)) for pair in pairs]).T
    return dict(zip(("difference", "difference_low", "difference_high"), columns, strict=True))
