"""What came of cross-validating a candidate: plain data."""

from dataclasses import dataclass, replace

import numpy as np

from justright.metrics.estimate import Estimate
from justright.metrics.units import UnitLosses
from justright.validation.candidate import Candidate


@dataclass(frozen=True, eq=False)
class Predictions:
    """Out-of-fold predictions: (n,) numbers, or (n, n_classes) probabilities."""

    ids: np.ndarray  # the rows' positions in the user's table, ascending
    values: np.ndarray

    @classmethod
    def joined(cls, parts: "list[tuple[np.ndarray, np.ndarray]]") -> "Predictions":
        """From the ids and values of each fold. A row that several predict keeps the last."""
        if not parts:
            return NO_PREDICTIONS
        ids, values = (np.concatenate(each)[::-1] for each in zip(*parts, strict=True))
        ids, last = np.unique(ids, return_index=True)
        return cls(ids, values[last])

    def at(self, ids: np.ndarray) -> np.ndarray:
        """The values of these rows, which must have been predicted."""
        return self.values if len(ids) == len(self.ids) else self.values[self.ids.searchsorted(ids)]


NO_PREDICTIONS = Predictions(np.zeros(0, dtype=np.intp), np.zeros(0))


@dataclass(frozen=True, eq=False)
class CVResult:
    """A candidate on the folds that it has met."""

    candidate: Candidate
    units: UnitLosses  # the validation losses
    folds: list[int]  # those that it was fitted on
    train_losses: np.ndarray  # one for each of `folds`
    n_train: float  # the rows that a fold trained on, on average
    # A polynomial keeps those of a large table's sample, and one of many in a search keeps none.
    predictions: Predictions = NO_PREDICTIONS
    converged: bool = True
    failure: str | None = None  # why the fit failed in some fold, if it did
    warnings: tuple[str, ...] = ()  # that the estimator gave

    @property
    def loss(self) -> Estimate:
        return self.units.mean

    @property
    def mean_train_loss(self) -> float:
        return float(self.train_losses.mean())

    @property
    def is_usable(self) -> bool:
        return self.failure is None and bool(np.isfinite(self.loss.value))

    def train_loss(self, n_available: float) -> Estimate:
        """With its interval, where each fold's rows were drawn from `n_available`."""
        losses = self.train_losses
        if len(losses) == 0:
            return Estimate(np.nan, np.nan, np.nan)
        if len(losses) == 1:
            error = abs(losses[0]) * self.loss.error / (abs(self.loss.value) or 1.0)
        else:
            # Folds that share most of their rows differ less than fresh samples would.
            shared = min(self.n_train / n_available, 1 - 1 / len(losses))
            error = losses.std(ddof=1) * np.sqrt(shared / (1 - shared) + 1 / len(losses))
        return Estimate.around(self.mean_train_loss, error, 0 if losses.min() >= 0 else -np.inf)


def pooled(results: list[CVResult]) -> CVResult:
    """One candidate on several shuffles of the folds, as one result. It predicts as the last."""
    return replace(
        results[-1],
        units=UnitLosses.pooled([result.units for result in results]),
        folds=[fold for result in results for fold in result.folds],
        train_losses=np.concatenate([result.train_losses for result in results]),
        n_train=float(np.mean([result.n_train for result in results])),
        converged=all(result.converged for result in results),
    )


def on_common_folds(results: list[CVResult]) -> list[CVResult]:
    """Results that reached different folds, each scored only where all of them were."""
    units = np.all([result.units.scored for result in results], axis=0)
    folds = list(set.intersection(*(set(result.folds) for result in results)))
    return [
        replace(
            result,
            units=result.units.only(units),
            folds=[fold for fold in result.folds if fold in folds],
            train_losses=result.train_losses[np.isin(result.folds, folds)],
        )
        for result in results
    ]
