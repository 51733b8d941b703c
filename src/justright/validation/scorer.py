"""Score predictions, and sum their losses by unit. Nothing here fits a model."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from justright.errors import InputError
from justright.metrics.losses import RowLoss
from justright.metrics.metric import Metric
from justright.metrics.units import UnitLosses, per_weight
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
        if isinstance(self.metric, RowLoss):
            return self._of_fit(rows, values)
        losses, folds = np.empty(len(rows)), self.splits.fold_of_row[rows]
        for own in (folds == fold for fold in np.unique(folds)):
            losses[own] = self._of_fit(rows[own], values[own])
        return losses

    def _of_fit(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        y, weight, unit = self.data.y[rows], self.data.weights(rows), self.splits.unit[rows]
        return self.metric.losses_in_units(y, values, weight, unit)

    def value(self, rows: np.ndarray, values: np.ndarray) -> float:
        """Of the predictions of one fit, without the cost of an interval."""
        return self.metric.value(self.data.y[rows], values, self.data.weights(rows))

    @cached_property
    def unit_scale(self) -> np.ndarray | float:
        """The factor on each unit's weight that makes the folds count alike, if they are to."""
        if not self.metric.averages_folds:
            return 1.0
        fold, unit, weight = self.splits.fold_of_row + 1, self.splits.unit, self.data.weight
        sizes = np.bincount(fold, weight)
        scale = per_weight(sizes[1:].mean(), sizes)[fold] * (fold > 0)
        counts = np.bincount(unit, fold > 0)
        return np.where(counts > 0, per_weight(np.bincount(unit, scale), counts), 1.0)

    def by_unit(self, rows: np.ndarray, losses: np.ndarray) -> UnitLosses:
        if not isinstance(self.metric, RowLoss):
            # A fold that lacks a class has no AUC, say, and is left out.
            rows, losses = rows[~np.isnan(losses)], losses[~np.isnan(losses)]
        unit, weight, count = self.splits.unit[rows], self.data.weights(rows), self.splits.n_units
        sums = np.bincount(unit, losses if weight is None else losses * weight, count)
        weights = np.bincount(unit, weight, count).astype(float)
        return UnitLosses(per_weight(sums, weights), weights * self.unit_scale)

    def check_metric(self) -> None:
        if not isinstance(self.metric, RowLoss) and not self.constant.is_usable:
            raise InputError(
                f"No fold's validation rows define {self.metric.name}, as happens when each has "
                "only one class. Use fewer folds, or another metric."
            )

    def score(self, rows: np.ndarray, values: np.ndarray) -> UnitLosses:
        """Out-of-fold predictions, of any folds."""
        return self.by_unit(rows, self.losses(rows, values))

    def score_fit(self, rows: np.ndarray, values: np.ndarray) -> UnitLosses:
        """The predictions of one fit."""
        return self.by_unit(rows, self._of_fit(rows, values))

    def pooled(self, parts: list[UnitLosses]) -> UnitLosses:
        return UnitLosses.pooled(parts or [UnitLosses(*np.zeros((2, self.splits.n_units)))])

    def rescore(self, result: CVResult) -> CVResult:
        """The same fits, scored on the rows of this dataset only."""
        rows = self.rows_predicted(result.predictions)
        return replace(result, units=self.score(rows, self.values(result.predictions, rows)))

    def best_constant(self, rows: np.ndarray) -> np.ndarray:
        data = self.data
        return self.metric.best_constant(data.y[rows], data.weights(rows), data.n_classes)

    @cached_property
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
