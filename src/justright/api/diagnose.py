"""The main job: a verdict on a model, and remedies ranked by what they gain."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Unpack

from justright.analysis.decomposition import split_loss
from justright.analysis.floor import fit_floor, given_floor
from justright.analysis.gains import measure_gains
from justright.analysis.learning_curve import fit_latest_curve, fit_learning_curve
from justright.analysis.operating_point import OperatingPoint
from justright.analysis.references import fit_references
from justright.analysis.subsets import evaluate_subsets
from justright.analysis.variance import estimate_variance
from justright.analysis.verdict import judge
from justright.api.decompose import check_baseline
from justright.api.diagnosed import Diagnosed, fit_diagnosed
from justright.api.diagnosis import Diagnosis
from justright.api.error_analysis import analyse_errors
from justright.api.findings import Findings, as_diagnosis, gather_evidence
from justright.api.leakage import find_leakage
from justright.api.select import DEFAULT_RULE, check_rule
from justright.api.settings import settings_of
from justright.api.setup import Options, set_up, with_shared_options
from justright.errors import InputError
from justright.parallel import single_threaded_blas
from justright.remedies.trials import Trials
from justright.validation.budget import Budget
from justright.validation.evaluator import Evaluator
from justright.validation.frozen import GivenPredictions
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid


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
        X,
        y,
        options,
        models,
        test_size=test_size,
        n_fits=100,
        budget=budget,
        given=predictions,
        judges=True,
    )
    flattered = diagnosed = fit_diagnosed(setup, model, grid, rule)
    leakage = find_leakage(setup, diagnosed.tested, bool(models))
    if leakage and predictions is None:
        without = leakage.removed_from(setup)
        # The leak may be all that there is to read, or a model may insist on it.
        with suppress(InputError):
            hidden = leakage.hidden_from(model, setup.evaluator, without.evaluator)
            diagnosed, setup = fit_diagnosed(without, hidden, grid, rule), without

    candidate = diagnosed.tested.result.candidate
    settings = settings_of(diagnose, arguments, setup.evaluator, candidate)
    keep_model = keep_model or bool(candidate.constraints)
    with single_threaded_blas():
        found = _measure(setup.evaluator, diagnosed, baseline)
        judgement = judge(
            found.parts, found.ranked(found.scored), gather_evidence(found, keep_model)
        )
        diagnosis = as_diagnosis(found, judgement, keep_model, settings)
    return leakage.reported(diagnosis, diagnosed is not flattered) if leakage else diagnosis


def _measure(evaluator: Evaluator, diagnosed: Diagnosed, baseline: float | None) -> Findings:
    """The method, stage by stage."""
    # The model, apart from any deliberate shift of its probabilities.
    tested = diagnosed.tested
    point = OperatingPoint.of(evaluator, Incumbent.of(evaluator, tested.result, tested.constant))
    evaluator, base = point.judged()
    if base.loss < 0:
        raise InputError(
            f"The metric averages {base.loss:.4g}, but a diagnosis measures shares of a loss. "
            "Use a metric that is 0 for a perfect prediction, and larger for a worse one."
        )

    # The first remedies are fitted by whatever threads the next stages leave idle.
    trials = Trials(evaluator, base, diagnosed.network)
    with trials.meanwhile():
        # How it does on fewer rows.
        subsets = evaluate_subsets(evaluator, base)
        curve = fit_learning_curve(evaluator, subsets.growing)
        latest_curve = fit_latest_curve(evaluator, base.candidate) or curve
        is_cross_fitted = evaluator.is_cross_fitted(base.candidate)
        variance = estimate_variance(subsets, base.scorer, is_cross_fitted)

        # How other models do, and where they do better.
        references = fit_references(evaluator, base)
        errors = analyse_errors(evaluator, base, tested.model, subsets, latest_curve, references)
        if errors.harder_by:
            curve = latest_curve = fit_learning_curve(evaluator, subsets.growing, errors.harder_by)
        if baseline is None:
            floor = fit_floor(evaluator, references, base, errors.harder_by)
        else:
            floor = given_floor(baseline, base)

    # What each change gains.
    tried = trials.run(references.proposals(base.candidate) if references else ())
    scored = measure_gains(tried, base, curve)
    advisable = point.as_used(scored, curve)

    # What all that says of the loss.
    parts = errors.parts(split_loss(base, variance, curve, floor, scored))
    return Findings(
        diagnosed=diagnosed,
        point=point,
        evaluator=evaluator,
        base=base,
        curve=curve,
        latest_curve=latest_curve,
        references=references,
        floor=floor,
        baseline=baseline,
        errors=errors,
        tried=tried,
        scored=scored,
        advisable=advisable,
        parts=parts,
    )
