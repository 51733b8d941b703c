"""Both losses against the number of training rows, or against one parameter."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Unpack

import numpy as np
from sklearn.base import clone

from justright.analysis.learning_curve import (
    Curve,
    curve_splits,
    evaluate_curve,
    fit_learning_curve,
)
from justright.analysis.subsets import CURVE_SPANS
from justright.analysis.validation_curves import ParameterResults
from justright.api.notes import model_notes, result_fields, weight_notes
from justright.api.results import LearningCurve, ValidationCurve
from justright.api.settings import settings_of
from justright.api.setup import Options, set_up, with_shared_options
from justright.errors import InputError
from justright.models.parameters import resolve_parameter
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.paths.search import Grid
from justright.validation.refits.messages import cannot_fit
from justright.validation.splitting.fold_assignment import SLICES
from justright.validation.splitting.splits import Splits
from justright.validation.user_model import make_candidate


@with_shared_options
def learning_curve(
    X: Any,
    y: Any,
    *,
    model: Any,
    sizes: Iterable[float] | None = None,
    shuffle: bool = True,
    **options: Unpack[Options],
) -> LearningCurve:
    """Training and validation loss as the training rows grow. No rows are held out.

    Parameters
    ----------
    X : an array, a pandas, Polars or Arrow table, a sparse matrix or a Dask data frame.
    y : one value for each row, or the name of a column of X.
    model : a scikit-learn-compatible estimator, or a name such as "forest".
    sizes : numbers of rows, or shares of a fold's training rows. By default, 1/16 to all.
    shuffle : subsets are random, take whole groups first and hold every class. False takes the
        first rows.
    {options}

    Examples
    --------
    >>> import justright as jr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> curve = jr.learning_curve(X, y, model="linear", sizes=[20, 300])
    >>> bool(curve.cv_losses[1] < curve.cv_losses[0])
    True
    """
    arguments = dict(locals())
    setup = set_up(X, y, options, [model], n_fits=15)
    evaluator = setup.evaluator
    candidate = make_candidate(evaluator, model)
    if sizes is None and shuffle:
        results = evaluate_curve(evaluator, candidate)
        notes = model_notes(setup, results[-1])
    else:
        counts = _counts(curve_splits(evaluator.splits), sizes)
        results = _on_leading_rows(evaluator, candidate, counts, shuffle)

        def shuffled_loss(shuffled: Evaluator, flattered: Candidate) -> float:
            return _on_leading_rows(shuffled, flattered, counts[-1:], shuffle=True)[0].loss.value

        notes = model_notes(setup, results[-1], shuffled_loss)
    if not any(result.folds for result in results):
        raise cannot_fit(candidate, str(results[-1].failure))
    notes += weight_notes(evaluator, {candidate: "The model"})
    curve = as_learning_curve(evaluator, fit_learning_curve(evaluator, results), notes)
    return replace(curve, settings=settings_of(learning_curve, arguments, evaluator, candidate))


def _counts(splits: Splits, sizes: Iterable[float] | None) -> np.ndarray:
    most = max(int(folds.sizes.max()) for folds in splits.plan)
    given = [end / SLICES for _, end in CURVE_SPANS] if sizes is None else list(np.ravel([*sizes]))
    if not all(isinstance(size, Integral) for size in given) and max(given) <= 1:
        given = [max(round(share * most), 1) if share > 0 else 0 for share in given]
    if not given or not all(size % 1 == 0 and 1 <= size <= most for size in given):
        raise InputError(
            f"sizes must be shares, or whole numbers from 1 to {most:,}: the rows that a fold "
            "trains on."
        )
    return np.unique(np.array(given, dtype=int))


def _on_leading_rows(
    evaluator: Evaluator, candidate: Candidate, counts: np.ndarray, shuffle: bool
) -> list[CVResult]:
    splits = curve_splits(evaluator.splits)
    request, rng, plan = splits.request, np.random.default_rng(splits.seed), []
    for folds in splits.plan:
        if shuffle:
            order = folds.shuffled_order(request.classes, request.groups, rng)
        else:
            when = np.arange(len(folds.cell)) if request.times is None else request.times
            order = np.argsort(when, kind="stable")
        plan.append(folds.leading(order, counts))
    return evaluator.evaluate_subsets([candidate], plan, len(counts))[0]


def as_learning_curve(
    evaluator: Evaluator, curve: Curve, notes: Sequence[str] = ()
) -> LearningCurve:
    if curve.failure is not None:
        notes = [*notes, f"The curve leaves out sizes too small for the model: {curve.failure}"]
    return LearningCurve(
        **result_fields(evaluator, notes),
        **_bands(evaluator, curve.results),
        sizes=np.array([round(result.n_train) for result in curve.results]),
        _forecaster=curve.forecaster,
    )


def diagnosed_curve(evaluator: Evaluator, measured: Curve, whole: CVResult) -> LearningCurve:
    """The curve of a diagnosis, which ends at the losses of the `whole` folds.

    It may come from more shuffles than they do, or from fewer folds. Its validation losses are
    scaled together, so every forecast of a relative fall stands.
    """
    if curve_splits(evaluator.splits) is not evaluator.splits:
        note = "Only the latest fold has all the history, so these losses are that fold's alone."
        return as_learning_curve(evaluator, measured, [note])
    curve = as_learning_curve(evaluator, measured)
    train, cv = whole.train_loss(evaluator.splits.n_learning), whole.loss
    last = curve.cv_losses[-1]
    scale = cv.value / last if 0 < last < np.inf else 1.0
    return replace(
        curve,
        train_losses=np.append(curve.train_losses[:-1], train.value),
        train_band=np.c_[curve.train_band[:, :-1], [train.low, train.high]],
        cv_losses=np.append(scale * curve.cv_losses[:-1], cv.value),
        cv_band=np.c_[scale * curve.cv_band[:, :-1], [cv.low, cv.high]],
        _forecaster=replace(curve._forecaster, levels=scale * curve._forecaster.levels),
    )


def _bands(evaluator: Evaluator, results: Sequence[CVResult]) -> dict[str, Any]:
    found = {}
    sides = {
        "train": [result.train_loss(evaluator.splits.n_learning) for result in results],
        "cv": [result.loss for result in results],
    }
    for side, estimates in sides.items():
        found[f"{side}_losses"] = np.array([each.value for each in estimates])
        found[f"{side}_band"] = np.array([[each.low, each.high] for each in estimates]).T
    return found


@with_shared_options
def validation_curve(
    X: Any, y: Any, *, model: Any, param: str, values: Iterable[Any], **options: Unpack[Options]
) -> ValidationCurve:
    """Training and validation loss at each value of one parameter, on the same folds.

    Parameters
    ----------
    X : an array, a pandas, Polars or Arrow table, a sparse matrix or a Dask data frame.
    y : one value for each row, or the name of a column of X.
    model : a scikit-learn-compatible estimator, or a name such as "forest".
    param : the parameter. A step's name may be left off, if only one step has that parameter.
    values : what to try.
    {options}

    Examples
    --------
    >>> import justright as jr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> jr.validation_curve(X, y, model="tree", param="max_depth", values=[1, 3]).best
    3
    """
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    arguments = dict(locals())
    if not values:
        raise InputError("values must hold at least one value to try.")
    setup = set_up(X, y, options, [model], n_fits=5 * len(values))
    evaluator = setup.evaluator
    candidate = make_candidate(evaluator, model)
    name = resolve_parameter(candidate.estimator, param)
    if candidate.is_polynomial and name in ("lam", "degree"):
        own = {**candidate.estimator.get_params(), name: values}
        grid = Grid.of(own["degree"], own["lam"], own["basis"], own["standardize"])
        search = evaluator.search(candidate.columns, grid)
        results = [search.result(search.results[name].tolist().index(value)) for value in values]
    else:
        changed = [
            candidate.but(clone(candidate.estimator).set_params(**{name: value}))
            for value in values
        ]
        results = evaluator.evaluate_all(changed, f"Trying values of {param}")
    if not any(result.is_usable for result in results):
        raise InputError(
            f"The model cannot be fitted at any value of {param}: {results[0].failure}"
        )

    notes = model_notes(setup, results[_lowest(results)])
    notes += weight_notes(evaluator, {candidate: "The model"})
    for value, result in zip(values, results, strict=True):
        if result.failure is not None:
            notes.append(f"{param}={value!r} failed to fit: {result.failure}")
    curve = as_validation_curve(evaluator, ParameterResults(param, values, results), notes)
    return replace(curve, settings=settings_of(validation_curve, arguments, evaluator, candidate))


def _lowest(results: Sequence[CVResult]) -> int:
    return int(np.argmin([each.loss.value if each.is_usable else np.inf for each in results]))


def as_validation_curve(
    evaluator: Evaluator, tried: ParameterResults, notes: Sequence[str] = ()
) -> ValidationCurve:
    bands = _bands(evaluator, tried.results)
    for array in bands.values():
        array[..., [not result.is_usable for result in tried.results]] = np.nan
    best = tried.values[_lowest(tried.results)]
    fields = result_fields(evaluator, notes)
    return ValidationCurve(
        **fields, **bands, param=tried.param, values=tried.values, best=best, now=tried.now
    )
