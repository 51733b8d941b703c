"""Score predictions, and sum their losses by unit. Nothing here fits a model."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from justright.metrics.losses import RowLoss
from justright.metrics.metric import Metric
from justright.metrics.units import UnitLosses
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.dataset import Dataset
from justright.validation.splitting.splits import Splits


@dataclass(frozen=True, eq=False)
class Scorer:
    """`rows` are positions in this dataset, and `ids` positions in the user's table."""

    data: Dataset
    splits: Splits
    metric: Metric

    def rows_predicted(self, *predictions: Predictions) -> np.ndarray:
        """The rows of the dataset that all of these have predicted."""
        known = [each.ids for each in predictions]
        if self.data.ids is not None:
            known.append(self.data.ids)
        ids = reduce(lambda a, b: a[np.isin(a, b, assume_unique=True, kind="table")], known)
        return ids if self.data.ids is None else self.data.ids.searchsorted(ids)

    def values(self, predictions: Predictions, rows: np.ndarray) -> np.ndarray:
        return predictions.at(self.data.row_ids(rows))

    def losses(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each row. A metric that is no mean over rows is taken within each fold."""
        y = self.data.y
        if isinstance(self.metric, RowLoss):
            return self.metric.losses(y[rows], values, None)
        losses, folds = np.empty(len(rows)), self.splits.fold_of_row[rows]
        for own in (folds == fold for fold in np.unique(folds)):
            weight = self.data.weights(rows[own])
            losses[own] = self.metric.losses(y[rows[own]], values[own], weight)
        return losses

    def by_unit(self, rows: np.ndarray, losses: np.ndarray) -> UnitLosses:
        unit, weight, count = self.splits.unit[rows], self.data.weights(rows), self.splits.n_units
        sums = np.bincount(unit, losses if weight is None else losses * weight, count)
        return UnitLosses.from_sums(sums, np.bincount(unit, weight, count).astype(float))

    def score(self, rows: np.ndarray, values: np.ndarray) -> UnitLosses:
        """Out-of-fold predictions, of any folds."""
        return self.by_unit(rows, self.losses(rows, values))

    def score_fit(self, rows: np.ndarray, values: np.ndarray) -> UnitLosses:
        """The predictions of one fit."""
        losses = self.metric.losses(self.data.y[rows], values, self.data.weights(rows))
        return self.by_unit(rows, losses)

    def pooled(self, parts: list[UnitLosses]) -> UnitLosses:
        return UnitLosses.pooled(parts or [UnitLosses(*np.zeros((2, self.splits.n_units)))])

    def rescore(self, result: CVResult) -> CVResult:
        """The same fits, scored on the rows of this dataset only."""
        rows = self.rows_predicted(result.predictions)
        return replace(result, units=self.score(rows, self.values(result.predictions, rows)))

    def best_constant(self, rows: np.ndarray) -> np.ndarray:
        data = self.data
        return self.metric.best_constant(data.y[rows], data.weights(rows), data.n_classes)

    def constant(self) -> CVResult:
        """Always predicting the same. On a long table, learned and scored on the rows in memory."""
        rows, units, predicted = self.data.memory.rows, [], []
        for folds in self.splits.plan:
            cell = folds.cell[rows]
            for train, valid in zip(folds.train, folds.valid, strict=True):
                constant, own = self.best_constant(rows[train[cell]]), rows[valid[cell]]
                values = np.broadcast_to(constant, (len(own), *np.shape(constant)))
                units.append(self.score_fit(own, values))
                predicted.append((self.data.row_ids(own), values))
        dummy = Candidate(DummyClassifier() if self.data.n_classes else DummyRegressor(), {})
        return CVResult(
            dummy, self.pooled(units), [], np.zeros(0), 0, Predictions.joined(predicted)
        )
