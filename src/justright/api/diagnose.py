"""The main job: a verdict on a model, and remedies ranked by what they gain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from justright.analysis.advice import advise
from justright.analysis.contradictions import against_advice, against_validation
from justright.analysis.decomposition import split_loss
from justright.analysis.example_fits import fit_showcase
from justright.analysis.floor import Floor, fit_floor, given_floor
from justright.analysis.gains import ScoredProposal, measure_gains, rank_remedies
from justright.analysis.learning_curve import curve_splits, evaluate_curve, fit_learning_curve
from justright.analysis.operating_point import OperatingPoint
from justright.analysis.references import References, fit_references
from justright.analysis.signal import shows_signal
from justright.analysis.subsets import evaluate_subsets
from justright.analysis.validation_curves import along_parameters, along_polynomial
from justright.analysis.variance import estimate_variance
from justright.analysis.verdict import Evidence, judge
from justright.api.curves import as_validation_curve, diagnosed_curve
from justright.api.decompose import check_baseline
from justright.api.diagnosis import Decomposition, Diagnosis
from justright.api.error_analysis import analyse_errors
from justright.api.improvement import advised_step, further_steps, improve, try_remedies
from justright.api.leakage import find_leakage
from justright.api.notes import (
    constraint_notes,
    failure_notes,
    floor_notes,
    model_notes,
    outlier_notes,
    result_fields,
    weight_notes,
)
from justright.api.result import Deferred
from justright.api.results import Selection
from justright.api.scores import Tested, fit_and_test, with_scores
from justright.api.select import DEFAULT_RULE, check_rule, select_polynomial
from justright.api.settings import settings_of
from justright.api.setup import Options, Setup, set_up, with_shared_options
from justright.errors import InputError
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.parallel import single_threaded_blas
from justright.remedies.networks import NetworkGrid
from justright.remedies.readings import unread_columns
from justright.remedies.remedy import may_advise
from justright.validation.budget import Budget
from justright.validation.evaluator import Evaluator
from justright.validation.frozen import GivenPredictions
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid
from justright.validation.user_model import make_candidate


@dataclass(frozen=True)
class Diagnosed:
    """The model that is diagnosed."""

    tested: Tested
    notes: list[str]
    selection: Selection | None = None  # if it was selected
    network: NetworkGrid | None = None  # if it is a network


@with_shared_options
def diagnose(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    predictions: Any = None,
    keep_model: bool = False,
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

    Parameters
    ----------
    X : an array, a pandas, Polars or Arrow table, a sparse matrix or a Dask data frame.
    y : one value for each row, or the name of a column of X.
    model : a scikit-learn-compatible estimator, which is never modified, or a name such as
        "forest". Without one, a polynomial is selected.
    predictions : in place of a model that cannot be refitted, its value or class probabilities
        for each row, or the names of the columns that hold them. It needs `split`.
    keep_model : advise changes to this model only, and never another model.
    baseline : the lowest loss within reach, in the metric's units, if you know it.
    test_size : the share of rows that are held out, and choose nothing.
    time_budget : seconds, after which no more remedies or reference models are tried.
    degrees, lambdas, basis, standardize, rule : how the polynomial is selected, as in `select`.
    {options}

    Examples
    --------
    >>> import numpy as np, justright as jr
    >>> x = np.linspace(-2, 2, 100)
    >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
    >>> d = jr.diagnose(x, y, degrees=1)
    >>> print(d.verdict, d.next_step.kind)
    high_bias polynomial_features
    """
    arguments = dict(locals())
    check_baseline(baseline)
    check_rule(rule)
    budget, grid = Budget(time_budget), Grid.of(degrees, lambdas, basis, standardize)
    if model is not None and grid != Grid():
        raise InputError("Give a model, or a polynomial's degree, λ and basis, but not both.")
    if predictions is not None:
        if model is not None or grid != Grid():
            raise InputError("Give predictions, or a model to be fitted, but not both.")
        model = GivenPredictions()
    models = [] if model is None else [model]
    setup = set_up(
        X, y, options, models, test_size=test_size, n_fits=100, budget=budget, given=predictions
    )
    flattered = diagnosed = _fitted(setup, model, grid, rule)
    leakage = find_leakage(setup, diagnosed.tested, bool(models))
    if leakage and predictions is None:
        without = leakage.removed_from(setup)
        # The leak may be all that there is to read, or a model may insist on it.
        with suppress(InputError):
            diagnosed, setup = _fitted(without, leakage.hidden_from(model), grid, rule), without

    candidate = diagnosed.tested.result.candidate
    settings = settings_of(diagnose, arguments, setup.evaluator, candidate)
    keep_model = keep_model or bool(candidate.constraints)
    with single_threaded_blas():
        found = _diagnose(setup.evaluator, diagnosed, baseline, keep_model, settings)
    return leakage.reported(found, diagnosed is not flattered) if leakage else found


def _diagnose(
    evaluator: Evaluator,
    diagnosed: Diagnosed,
    baseline: float | None,
    keep_model: bool,
    settings: dict[str, Any],
) -> Diagnosis:
    tested, network, seed = diagnosed.tested, diagnosed.network, evaluator.splits.seed
    point = OperatingPoint.of(evaluator, Incumbent.of(evaluator, tested.result, tested.constant))
    evaluator, base = point.judged()
    if base.loss < 0:
        raise InputError(
            f"The metric averages {base.loss:.4g}, but a diagnosis measures shares of a loss. "
            "Use a metric that is 0 for a perfect prediction, and larger for a worse one."
        )

    # How the model does on fewer rows.
    subsets = evaluate_subsets(evaluator, base)
    curve = shown_curve = fit_learning_curve(subsets.growing, seed)
    variance = estimate_variance(subsets, base.scorer, evaluator.is_cross_fitted(base.candidate))
    if curve_splits(evaluator.splits) is not evaluator.splits:
        shown_curve = fit_learning_curve(evaluate_curve(evaluator, base.candidate), seed)

    # How other models do, and changes to this one.
    references = fit_references(evaluator, base)
    floor = (
        fit_floor(evaluator, references, base) if baseline is None else given_floor(baseline, base)
    )
    errors = analyse_errors(evaluator, base, tested.model, subsets, shown_curve, references)
    tried = try_remedies(evaluator, base, references, network)
    scored = measure_gains(tried, base, curve)
    remedies = errors.remedies(rank_remedies(scored, base, shown_curve))
    advisable = point.as_used(scored, curve)

    # What that says of the loss.
    parts = errors.parts(split_loss(base, variance, curve, floor, scored))
    step = advised_step(advisable, keep_model)
    on_all_rows = parts.loss.value * (point.base.loss / base.loss if base.loss else 1)
    evidence = replace(
        _evidence(evaluator, base, references, scored, floor),
        test_contradiction=against_validation(point.base, on_all_rows, tested.test_loss),
        advice_contradiction=against_advice(point.evaluator, step, tested.test_loss),
    )
    judgement = judge(parts, remedies, errors.evidence(evidence))

    # What the report shows.
    remedies = errors.remedies(rank_remedies(advisable, base, shown_curve))
    remedies = [each for each in remedies if may_advise(each.kind, keep_model)]
    remedies = with_scores(remedies, evaluator.metric.name, point.base.loss)
    parameters = along_parameters(base.result, tried)
    if base.candidate.is_polynomial:
        searched = diagnosed.selection.results if diagnosed.selection else {}
        parameters = along_polynomial(evaluator, base.result, searched)
    study = None if network is None else network.study(evaluator, base.result)
    shown_floor = parts.noise if baseline is None else Estimate(*[float(baseline)] * 3)
    at_floor = evaluator.metric.scores(shown_floor.value, base.constant.loss.value)
    tested = replace(tested, scores=tested.scores | ({"floor": at_floor} if at_floor else {}))
    notes = diagnosed.notes + point.notes(base) + errors.notes + outlier_notes(base)
    if baseline is None:
        notes += floor_notes(evaluator, base.candidate, references)
    elif baseline > base.loss:
        notes.append(f"The model already does better than your baseline of {baseline:g}.")
    step = advised_step(advisable, keep_model, judgement.verdict.is_fault)
    follow = partial(further_steps, evaluator, base, references, keep_model=keep_model)
    return Diagnosis(
        **result_fields(evaluator, notes + failure_notes(tried) + evaluator.budget.notes()),
        **tested.fields(evaluator),
        **errors.fields,
        verdict=judgement.verdict,
        summary=judgement.summary,
        advice="Keep the model."
        if judgement.is_final
        else judgement.advice or advise(judgement.verdict, remedies, keep_model),
        description=base.candidate.description,
        floor=shown_floor,
        curve=None
        if base.candidate.is_frozen
        else diagnosed_curve(evaluator, shown_curve, base.result),
        decomposition=Decomposition(**result_fields(evaluator), **vars(parts)),
        remedies=remedies,
        selection=diagnosed.selection,
        parameter_curves=[as_validation_curve(evaluator, each) for each in parameters],
        network=study,
        settings=settings,
        showcase=fit_showcase(evaluator, base, parameters, network, judgement.verdict, shown_floor),
        _improvement=Deferred(partial(improve, point, curve, step, follow, tested.test_loss)),
    )


def _fitted(setup: Setup, model: Any, grid: Grid, rule: str) -> Diagnosed:
    return _selected(setup, grid, rule) if model is None else _given(setup, model)


def _selected(setup: Setup, grid: Grid, rule: str) -> Diagnosed:
    if grid.degrees is not None and len(grid.degrees) == 1 and grid.bases is None:
        # Whoever asks about one degree means the polynomial of that degree.
        grid = replace(grid, bases=["plain"])
    selection, tested = select_polynomial(setup, grid, rule)
    return Diagnosed(tested, selection.notes, selection=selection)


def _given(setup: Setup, model: Any) -> Diagnosed:
    evaluator = setup.evaluator
    candidate = make_candidate(evaluator, model)
    network = NetworkGrid.around(candidate)
    if network is not None and isinstance(model, str):
        network = network.best(evaluator)
        candidate = network.own
    tested = fit_and_test(evaluator, evaluator.evaluate(candidate))
    notes = model_notes(setup, tested.result) + weight_notes(evaluator, {candidate: "The model"})
    return Diagnosed(tested, notes + constraint_notes(candidate), network=network)


def _evidence(
    evaluator: Evaluator,
    base: Incumbent,
    references: References | None,
    scored: list[ScoredProposal],
    floor: Floor | None,
) -> Evidence:
    data = evaluator.data
    others = [each.result for each in scored if each.helps]
    others += references.ensemble.results if references else []
    counts = np.bincount(data.y[data.memory.rows]) if data.n_classes else None
    return Evidence(
        cv_loss=base.loss,
        constant_loss=base.constant.loss,
        n_rows=base.n_rows,
        n_units=int(np.count_nonzero(base.result.units.scored)),
        n_minority=None if counts is None else int(counts.sum() - counts.max()),
        units=LossUnits.of(evaluator.metric.name, base.loss),
        has_signal=shows_signal(base, others),
        is_perfect=base.is_perfect,
        floor_is_given=floor is not None and floor.is_given,
        floor_limit=None if floor is None else floor.limit,
        unused_columns=unread_columns(evaluator, base),
    )
