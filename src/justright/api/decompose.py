"""Bias, variance and noise, without any remedy."""

from numbers import Real
from typing import Any, Unpack

import numpy as np

from justright.analysis.decomposition import split_loss
from justright.analysis.floor import fit_floor, given_floor
from justright.analysis.learning_curve import fit_learning_curve
from justright.analysis.operating_point import OperatingPoint
from justright.analysis.references import fit_references
from justright.analysis.subsets import evaluate_subsets
from justright.analysis.variance import estimate_variance
from justright.api.diagnosis import Decomposition
from justright.api.notes import floor_notes, model_notes, outlier_notes, result_fields, weight_notes
from justright.api.settings import settings_of
from justright.api.setup import Options, set_up, with_shared_options
from justright.errors import InputError
from justright.parallel import single_threaded_blas
from justright.validation.incumbent import Incumbent
from justright.validation.user_model import make_candidate


@with_shared_options
def decompose(
    X: Any, y: Any, *, model: Any, baseline: float | None = None, **options: Unpack[Options]
) -> Decomposition:
    """Split a model's loss into squared bias, variance and noise, which add up to it.

    Variance is the spread between fits on different rows. Noise is the lowest loss that reference
    models come to once their own variance is taken off. Bias is what remains.

    Parameters
    ----------
    X : an array, a pandas, Polars or Arrow table, a sparse matrix or a Dask data frame.
    y : one value for each row, or the name of a column of X.
    model : a scikit-learn-compatible estimator, or a name such as "forest".
    baseline : the noise, in the metric's units, if you know it.
    {options}

    Examples
    --------
    >>> import numpy as np, justright as jr
    >>> x = np.linspace(-2, 2, 100)
    >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
    >>> jr.decompose(x, y, model="linear").shares["bias"] > 0.9
    True
    """
    arguments = dict(locals())
    check_baseline(baseline)
    setup = set_up(X, y, options, [model], n_fits=30)
    evaluator = setup.evaluator
    result = evaluator.evaluate(make_candidate(evaluator, model))
    notes = model_notes(setup, result) + weight_notes(evaluator, {result.candidate: "The model"})
    with single_threaded_blas():
        point = OperatingPoint.of(
            evaluator, Incumbent.of(evaluator, result, evaluator.scorer.constant)
        )
        evaluator, base = point.judged()
        notes += point.notes(base) + outlier_notes(base)
        subsets = evaluate_subsets(evaluator, base)
        curve = fit_learning_curve(evaluator, subsets.growing)
        variance = estimate_variance(
            subsets, base.scorer, evaluator.is_cross_fitted(base.candidate)
        )
        if baseline is None:
            references = fit_references(evaluator, base)
            floor = fit_floor(evaluator, references, base)
            notes += floor_notes(evaluator, base.candidate, references)
        else:
            floor = given_floor(baseline, base)
        parts = split_loss(base, variance, curve, floor)
    settings = settings_of(decompose, arguments, evaluator, result.candidate)
    fields = result_fields(evaluator, notes)
    return Decomposition(**fields, settings=settings, **vars(parts))


def check_baseline(baseline: Any) -> None:
    if baseline is not None and not (isinstance(baseline, Real) and 0 <= float(baseline) < np.inf):
        raise InputError(f"baseline must be a loss of zero or more, not {baseline!r}.")
