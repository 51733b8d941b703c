"""The one currency: a candidate's training loss, and its validation loss for each unit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from justright.metrics.estimate import Estimate


def mean_and_error(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean over independent units, and its standard error."""
    scored = weights > 0
    if not scored.any():
        return np.nan, np.nan
    values, shares = values[scored], weights[scored] / weights[scored].sum()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(shares @ values)
        count = 1 / (shares @ shares)
        variance = np.sum((shares * (values - mean)) ** 2) * count / max(count - 1, 1e-9)
    # Few units understate their own spread, as Student's t allows for.
    return mean, float(np.sqrt(variance) * (1 + 1.6 / max(count - 1, 1)))


def mean_loss(losses: np.ndarray, weights: np.ndarray) -> Estimate:
    least = 0 if losses.min() >= 0 else -np.inf
    return Estimate.around(*mean_and_error(losses, weights), least=least)


@dataclass(frozen=True, eq=False)
class Trial:
    losses: np.ndarray  # (n_units,): the mean validation loss, 0 where there is none
    weights: np.ndarray  # (n_units,): 0 where the unit was not scored
    train_losses: np.ndarray  # one for each fold that was fitted
    rows: float  # that a fold trained on, on average
    # Out-of-fold predictions for the rows of the problem's sample; NaN where there are none.
    predict: Callable[[], np.ndarray]
    converged: bool = True
    failure: str | None = None  # why a fit failed, if one did

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.predict()

    @cached_property
    def cv(self) -> Estimate:
        return mean_loss(self.losses, self.weights)

    @property
    def usable(self) -> bool:
        return self.failure is None and bool(np.isfinite(self.cv.value))

    def train(self, available: float) -> Estimate:
        """The training loss, where each fold's rows were drawn from `available`."""
        losses = self.train_losses
        if len(losses) == 0:
            return Estimate(np.nan, np.nan, np.nan)
        mean = float(losses.mean())
        if len(losses) == 1:
            error = abs(mean) * self.cv.error / (abs(self.cv.value) or 1.0)
        else:
            # Folds that share most of their rows differ less than fresh samples would.
            shared = min(self.rows / available, 1 - 1 / len(losses))
            error = losses.std(ddof=1) * np.sqrt(shared / (1 - shared) + 1 / len(losses))
        return Estimate.around(mean, error, least=0 if losses.min() >= 0 else -np.inf)


def pooled(trials: list[Trial]) -> Trial:
    """Trials of one candidate on several sets of folds, as one. It predicts as the last does."""
    weights = np.sum([trial.weights for trial in trials], axis=0)
    total = np.sum([trial.losses * trial.weights for trial in trials], axis=0)
    return replace(
        trials[-1],
        losses=per_weight(total, weights),
        weights=weights,
        train_losses=np.concatenate([trial.train_losses for trial in trials]),
        rows=float(np.mean([trial.rows for trial in trials])),
        converged=all(trial.converged for trial in trials),
    )


def on_common_units(trials: list[Trial]) -> list[Trial]:
    """Trials that reached different folds, each scored only where all of them were."""
    common = np.all([trial.weights > 0 for trial in trials], axis=0)
    if all(np.array_equal(trial.weights > 0, common) for trial in trials):
        return trials
    count = min(len(trial.train_losses) for trial in trials)
    return [
        replace(trial, weights=trial.weights * common, train_losses=trial.train_losses[:count])
        for trial in trials
    ]


def predicted(*predictions: np.ndarray) -> np.ndarray:
    """The rows for which each of these has a prediction."""
    firsts = [each if each.ndim == 1 else each[:, 0] for each in predictions]
    return np.flatnonzero(~np.isnan(firsts).any(axis=0))


def per_weight(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 0, weights, 1.0)
