"""The rows of one fit: those that it trains on, and those that it predicts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from justright.table.sampling import thinned
from justright.validation.refits.fit_data import FitData
from justright.validation.refits.shared_steps import PreparedFold
from justright.validation.splitting.folds import Folds


@dataclass(eq=False)
class Fold:
    data: FitData
    folds: Folds
    at: int  # the fit's position in `folds`
    n_scored: int  # the training loss is read off up to so many rows
    steps: list[Any] | None = None  # a pipeline's, which come before the model
    prepared: PreparedFold | None = None  # by those steps, with every training row
    most_kept_bytes: float = 0
    newly_prepared: PreparedFold | None = field(default=None, init=False)

    @property
    def train(self) -> np.ndarray:
        return self.folds.rows(self.folds.train[self.at])

    @property
    def valid(self) -> np.ndarray:
        return self.folds.rows(self.folds.valid[self.at])

    def _scored(self, train: np.ndarray) -> np.ndarray:
        return thinned(train, self.n_scored) if self.n_scored else train[:0]

    def fit(self, model: Any) -> tuple[Any, Callable[[Any], np.ndarray]]:
        """The fit, and how a fit predicts the validation rows and then some training rows.

        One call predicts both sets: for small tables the call costs more than the rows.
        """
        data, train = self.data, self.train
        predicted = np.concatenate([self.valid, self._scored(train)])
        if self.steps is None:
            predict = partial(data.predict, rows=predicted, n_fitted=len(train))
            return data.fit(model, train), predict
        tables = self._through_steps(self.steps, train, predicted)
        predict = partial(data.predict_table, X=tables.predicted, n_fitted=len(train))
        return data.fit(model, train, tables.training), predict

    def _through_steps(
        self, steps: list[Any], train: np.ndarray, predicted: np.ndarray
    ) -> PreparedFold:
        data, n_valid = self.data, len(self.valid)
        if self.prepared is None:
            X, y, X_new = data.take(train), data.target(train), data.take(predicted)
            tables = PreparedFold.of(steps, X, y, X_new, data.seed)
            if len(train) > self.n_scored or tables.n_bytes > self.most_kept_bytes:
                return tables
            self.prepared = self.newly_prepared = tables
        scored = n_valid + self._scored(np.arange(len(train)))
        return self.prepared.copy(np.concatenate([np.arange(n_valid), scored]))

    def train_loss(self, predictions: np.ndarray) -> float:
        return self.data.loss(self._scored(self.train), predictions) if self.n_scored else np.nan
