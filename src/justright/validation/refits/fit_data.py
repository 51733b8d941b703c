"""The rows as an estimator takes them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.metrics.metric import Metric
from justright.models.adapter import is_pairwise
from justright.models.fitting import fit, predict
from justright.table.rows import take_rows
from justright.table.target_encoding import TargetEncoding
from justright.table.transformer import KeepColumns
from justright.validation.frozen import GivenPredictions
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds


@dataclass(frozen=True)
class FitData:
    """What a worker needs of a dataset. X is the user's table, or the prepared matrix."""

    X: Any
    y: np.ndarray
    classes: np.ndarray | None
    weight: np.ndarray | None
    groups: np.ndarray | None
    is_flat: bool
    metric: Metric
    seed: int
    y_like: np.ndarray | None
    given: np.ndarray | None  # the predictions of a frozen model
    encoded: np.ndarray | None = None  # the matrix's last columns, as one training set encodes them

    @classmethod
    def of(cls, scorer: Scorer, matrix: Any = None) -> "FitData":
        data, metric, seed = scorer.data, scorer.metric, scorer.splits.seed
        X, is_flat = (data.X, data.is_flat) if matrix is None else (matrix, False)
        y_like = data.y_like if matrix is None else None
        per_row = (data.y, data.classes, data.weight, data.groups)
        return cls(X, *per_row, is_flat, metric, seed, y_like, data.predictions)

    def for_training(self, encoding: TargetEncoding | None, folds: Folds, at: int) -> "FitData":
        """With a matrix that holds no labels but those of this fit's training rows."""
        if encoding is None:
            return self
        return replace(self, encoded=encoding.encoded(folds.rows(folds.train[at])))

    def take(self, rows: np.ndarray) -> Any:
        table = take_rows(self.X, rows)
        if self.encoded is not None:
            table[:, -self.encoded.shape[1] :] = self.encoded[rows]
        return np.asarray(table)[:, 0] if self.is_flat else table

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """With the user's classes."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def target(self, rows: np.ndarray) -> np.ndarray:
        """y as the user gave it: PyTorch needs its dtype, and would broadcast another shape."""
        y, like = self.labels(rows), self.y_like
        if like is None or like.dtype.kind not in "biuf":
            return y
        return y.astype(like.dtype, copy=False).reshape(-1, *like.shape[1:])

    def fit(self, estimator: Any, rows: np.ndarray, X: Any = None) -> Any:
        """`X` stands for these rows, if a pipeline's steps have already transformed them."""
        weight, groups = (None if v is None else v[rows] for v in (self.weight, self.groups))
        X, y = self.take(rows) if X is None else X, self.target(rows)
        if not is_pairwise(estimator) or len(rows) == X.shape[1]:
            return fit(estimator, X, y, weight, groups, self.seed)
        # A precomputed kernel has a column for each row, and a fit reads those of its own rows.
        front = KeepColumns(rows.tolist()).fit(X)
        fitted = fit(estimator, front.transform(X), y, weight, groups, self.seed)
        return Pipeline([("columns", front), ("model", fitted)])

    def predict(self, fitted: Any, rows: np.ndarray, n_fitted: int) -> np.ndarray:
        if self.given is not None and isinstance(fitted, GivenPredictions):
            return self.given[rows]
        return self.predict_table(fitted, self.take(rows), n_fitted)

    def predict_table(self, fitted: Any, X: Any, n_fitted: int) -> np.ndarray:
        return predict(fitted, X, self.classes, n_fitted, self.metric.reads == "labels")

    def loss(self, rows: np.ndarray, predictions: np.ndarray) -> float:
        weight = None if self.weight is None else self.weight[rows]
        return self.metric.value(self.y[rows], predictions, weight)
