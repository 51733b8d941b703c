"""Model the logarithm of a skewed target, and keep predictions of an amount at zero or above."""

from collections.abc import Iterator
from math import comb
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from justright.metrics.regression import TweedieDeviance
from justright.models.families.registry import own_objective
from justright.models.introspection import layers
from justright.models.polynomial.estimators import PolynomialRegressor
from justright.models.reference import StepwiseRegressor
from justright.models.routing import weight_argument
from justright.models.target_transforms import (
    LogLinkRegressor,
    LogTargetRegressor,
    NonNegativeRegressor,
)
from justright.remedies.edits import wrapped_in
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator

# A target is skewed from this skewness on. An exponential distribution has 2.
LEAST_SKEWNESS = 0.75
# These metrics are lowest at a median or below, which a correction for the mean would miss.
MEDIAN_METRICS = ("mae", "mape", "rmsle")
# Each step of a log link is a fit, so its polynomial is kept to this many terms.
MOST_LINK_TERMS = 150
# A model may predict below zero if its lowest prediction is within this share of their range of it.
NEAR_ZERO = 0.1
_TRANSFORMED = (LogTargetRegressor, LogLinkRegressor, TransformedTargetRegressor)


def _skewed_amounts(evaluator: Evaluator) -> np.ndarray | None:
    """A sample of the target, if it is never negative and has a long right tail."""
    y = evaluator.data.y[evaluator.rows_in_memory(evaluator.splits.learning_cells)]
    is_amount = _is_never_negative(evaluator) and np.ptp(y) > 0
    return y if is_amount and skew(y) >= LEAST_SKEWNESS else None


def _is_never_negative(evaluator: Evaluator) -> bool:
    return evaluator.data.task == "regression" and evaluator.data.y.min() >= 0


def _log_settings(evaluator: Evaluator) -> dict[str, Any]:
    return {"correct_mean": False} if evaluator.metric.name in MEDIAN_METRICS else {}


def _small_polynomials(evaluator: Evaluator, columns: dict[str, Any]) -> list[PolynomialRegressor]:
    """A line and, if the columns are few, a lightly penalized curve that cannot explode."""
    width = len(evaluator.prepared(columns).preparation.names)
    most = min(MOST_LINK_TERMS, evaluator.splits.n_learning / 5)
    curves = comb(width + 2, 2) <= most and not evaluator.data.is_sparse
    return [PolynomialRegressor(), *[PolynomialRegressor(2, basis="bounded")] * curves]


def log_target(context: Context) -> Iterator[Proposal]:
    evaluator, candidate, kind = context.evaluator, context.candidate, RemedyKind.transform_target
    is_transformed = any(
        isinstance(each.estimator, _TRANSFORMED) for each in layers(candidate.estimator)
    )
    if is_transformed or own_objective(candidate.estimator) or _skewed_amounts(evaluator) is None:
        return
    originals = {"": candidate}
    if candidate.is_polynomial:
        # The degree and λ that suit the target say nothing of those that suit its logarithm.
        small = map(candidate.but, _small_polynomials(evaluator, candidate.columns))
        originals = {f" ({each.description})": each for each in small}
    for detail, original in originals.items():
        model = original.estimator
        edit = wrapped_in(model, LogTargetRegressor, **_log_settings(evaluator))
        yield Proposal.of(kind, f"Model the log of the target{detail}", original, edit)
        if (original.is_polynomial or original.family.linear) and weight_argument(model):
            edit = wrapped_in(model, LogLinkRegressor)
            yield Proposal.of(kind, f"Use a log link for the target{detail}", original, edit)


def log_references(evaluator: Evaluator, columns: dict[str, Any]) -> dict[str, Any]:
    """Further reference models by name, for a skewed target."""
    if (y := _skewed_amounts(evaluator)) is None:
        return {}
    curve = _small_polynomials(evaluator, columns)[-1]
    found: dict[str, Any] = {"a regression with a log link": LogLinkRegressor(curve)}
    if y.all() or evaluator.metric.name in MEDIAN_METRICS:
        on_log = LogTargetRegressor(StepwiseRegressor(), **_log_settings(evaluator))
        found["stepwise regression of the log"] = on_log
    return found


def never_negative(evaluator: Evaluator, candidate: Candidate, fitted: Any) -> Any:
    """The fitted model, held at zero or above if the target is, and if it might go below."""
    last = fitted[-1] if isinstance(fitted, Pipeline) else fitted
    # Trees, forests and neighbours predict means of targets, and ours see to it themselves.
    is_safe = candidate.family.memorizes or isinstance(last, LogTargetRegressor | LogLinkRegressor)
    is_safe = is_safe or getattr(last, "guard", False)
    # A deviance is infinite at zero, so it was measured with this in its place.
    least = evaluator.metric.least if isinstance(evaluator.metric, TweedieDeviance) else 0.0
    if not _is_never_negative(evaluator) or (is_safe and not least):
        return fitted
    predictions = evaluator.predict(fitted, evaluator.rows_in_memory(evaluator.splits.used_cells))
    if predictions.min() > NEAR_ZERO * np.ptp(predictions):
        return fitted
    if last is fitted:
        return NonNegativeRegressor.around(fitted, least)
    fitted.steps[-1] = (fitted.steps[-1][0], NonNegativeRegressor.around(last, least))
    return fitted
