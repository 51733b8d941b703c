"""Any scikit-learn scorer as a metric. It is only ever called, on a stand-in for the model."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from justright.errors import InputError
from justright.metrics.losses import clipped
from justright.metrics.metric import Metric, Reads, row_shares, weighted_quantile
from justright.metrics.regression import LEAST_SHARE_OF_MEAN
from justright.table.sampling import thinned
from justright.thread_warnings import caught_warnings

JACKKNIFE_GROUPS = 10  # in each fold, so that five folds give 45 degrees of freedom
PROBED_ROWS = 200
# A scorer that takes no weights gets each row repeated instead, to about this many in all.
REPEATED_ROWS = 2000


class _StandIn(BaseEstimator):
    """A fitted model that gives predictions which were made before."""

    def __init__(self, predictions: np.ndarray, classes: Any) -> None:
        self.predictions, self.classes_ = predictions, classes

    def predict(self, X: None) -> np.ndarray:
        found = self.predictions
        return found if self.classes_ is None else self.classes_[found.argmax(axis=1)]

    def predict_proba(self, X: None) -> np.ndarray:
        return self.predictions

    def decision_function(self, X: None) -> np.ndarray:
        logs = np.log(clipped(self.predictions))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def __sklearn_tags__(self) -> Tags:
        kind = "regressor" if self.classes_ is None else "classifier"
        return replace(super().__sklearn_tags__(), estimator_type=kind)


@dataclass(frozen=True, kw_only=True)
class ScorerMetric(Metric):
    """How far the score falls short of that of perfect predictions."""

    scorer: Callable[..., Any]
    classes: tuple[Any, ...] | None
    takes_weights: bool = True
    best: float | None = None  # None if it depends on the rows, as a profit does

    def score(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        if weight is not None and not self.takes_weights:
            counts = np.round(REPEATED_ROWS * weight / weight.sum()).astype(int)
            y, predictions, weight = y.repeat(counts), predictions.repeat(counts, axis=0), None
        classes = None if self.classes is None else np.array(self.classes)
        model = _StandIn(predictions, classes)
        weights = {} if weight is None else {"sample_weight": weight}
        with caught_warnings():
            return float(self.scorer(model, None, y if classes is None else classes[y], **weights))

    def perfect(self, y: np.ndarray) -> np.ndarray:
        if self.classes is not None:
            return np.eye(len(self.classes))[y]
        return np.where(y == 0, np.finfo(float).tiny, y)  # A deviance refuses a prediction of 0.

    def value(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None) -> float:
        try:
            best = self.score(y, self.perfect(y), weight) if self.best is None else self.best
            return best - self.score(y, predictions, weight)
        except ValueError:  # A class is lacking, or a prediction is outside the scorer's domain.
            if self.classes is not None or predictions.min() > 0 or y.mean() <= 0:
                return np.nan
            least = LEAST_SHARE_OF_MEAN * y.mean()
            return self.value(y, np.where(predictions > 0, predictions, least), weight)

    def losses(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        return self.losses_in_units(y, predictions, weight, np.arange(len(y)))

    def losses_in_units(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None, unit: np.ndarray
    ) -> np.ndarray:
        """By the jackknife, leaving out groups of whole units (Busing et al., 1999)."""
        value, shares = self.value(y, predictions, weight), row_shares(len(y), weight)
        influence, group = np.zeros(len(y)), np.unique(unit, return_inverse=True)[1]
        for own in (group % JACKKNIFE_GROUPS == number for number in range(JACKKNIFE_GROUPS)):
            if own.any() and not own.all():
                rest = self.value(
                    y[~own], predictions[~own], None if weight is None else weight[~own]
                )
                # The units count as independent, so each gets √n times the mean of the n.
                spread = np.sqrt(len(np.unique(unit[own]))) * (1 / shares[own].sum() - 1)
                influence[own] = spread * np.nan_to_num(value - rest, posinf=0, neginf=0)
        return value + influence - shares @ influence

    def best_constant(self, y: np.ndarray, weight: np.ndarray | None, n_classes: int) -> np.ndarray:
        usual = super().best_constant(y, weight, n_classes)
        if n_classes:
            return usual
        quantiles = weighted_quantile(y, np.linspace(0.05, 0.95, 19), weight)
        return self.lowest_constant([usual, *quantiles], y, weight)


def is_scorer(function: Callable[..., Any]) -> bool:
    """Whether it takes (estimator, X, y), and not y and the predictions."""
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters) == 3


def scorer_metric(
    metric: ScorerMetric, y: np.ndarray, is_weighted: bool, known: Iterable[Metric]
) -> Metric:
    """Find out what a scorer reads by trying it. One of the `known` that equals it is quicker."""
    y, trials = _trials(y, len(metric.classes or ()))
    try:
        best = metric.score(y, metric.perfect(y), None)
        scores = [metric.score(y, each, None) for each in trials]
    except Exception as error:  # A user's scorer can raise anything.
        raise InputError(
            f"The scorer {metric.name} fails as a metric for {metric.task}, given the predictions "
            f"but not X. {type(error).__name__}: {error}"
        ) from error
    if not np.isfinite(best) or best < max(scores):
        raise InputError(
            f"The scorer {metric.name} must have a best score, for perfect predictions. "
            "For an error, give make_scorer greater_is_better=False."
        )
    for each in known:
        losses = [each.value(y, trial, None) for trial in trials]
        if np.allclose(losses, best - np.array(scores), rtol=1e-9, atol=0):
            return each
    metric = replace(metric, best=next((v for v in (0.0, 1.0) if abs(best - v) < 1e-9), None))
    try:
        metric.score(y, trials[0], np.ones(len(y)))
    except (TypeError, ValueError) as error:
        if is_weighted:
            raise InputError(f"The scorer {metric.name} takes no sample_weight.") from error
        metric = replace(metric, takes_weights=False)
    return replace(metric, reads=_reads(metric, y, trials[0]))


def _trials(y: np.ndarray, n_classes: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Some targets, with a poor and a fair prediction of them."""
    rng = np.random.default_rng(0)
    if n_classes:
        y = np.concatenate([np.arange(n_classes).repeat(5), rng.integers(n_classes, size=50)])
        truth, noise = np.eye(n_classes)[y], rng.dirichlet(np.ones(n_classes), len(y))
    else:
        y = truth = thinned(y, PROBED_ROWS)
        noise = (rng.permutation(y) + y.mean()) / 2
    return y, [noise, 0.2 * truth + 0.8 * noise]


def _reads(metric: ScorerMetric, y: np.ndarray, trial: np.ndarray) -> Reads:
    """By which changes to the predictions leave the score as it is."""
    if metric.classes is None:
        return "values"
    score = metric.score(y, trial, None)
    if metric.score(y, metric.perfect(trial.argmax(axis=1)), None) == score:
        return "labels"
    flatter = (trial + 1 / trial.shape[1]) / 2
    if np.isclose(metric.score(y, flatter, None), score):
        return "ranks"
    return "probabilities"
