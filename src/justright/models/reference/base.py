"""The scikit-learn side of the reference models, written once for all of them."""

from numbers import Real
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from justright.errors import InputError
from justright.models.reference.inputs import (
    Scaling,
    class_shares,
    effective_weights,
    mean_and_spread,
    most_columns,
    one_hot,
)
from justright.table.sampling import thinned

_MIN_ROWS = 5  # with fewer, the model is a constant
_MAX_CELLS = 20_000_000  # a fit holds a few copies of them
_ROWS_PER_BLOCK = 8192


class Fitted(Protocol):
    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """Predictions laid out like the targets, from standardized columns."""


class SelfTuningModel(BaseEstimator):
    """Standardizes the input, and leaves the learning to `_learn`."""

    _max_rows = 100_000  # of a longer table, it learns from a sample

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Fitted:
        raise NotImplementedError

    def _encode(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        defaults = type(self)().get_params()
        for name, value in self.get_params().items():
            is_free = name == "random_state" or value is defaults[name]
            if not is_free and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} is {value!r}; give a number above zero.")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        weights = effective_weights(sample_weight, len(y))
        targets = self._encode(y, weights)
        most = min(self._max_rows, _MAX_CELLS // min(X.shape[1], most_columns(X)))
        if len(rows := thinned(np.flatnonzero(weights), most)) < len(weights):
            X, targets, weights = X[rows], targets[:, rows], weights[rows]
        self.scaling_ = Scaling.learn(X, targets, weights)
        self.constant_ = (targets @ weights / weights.sum())[:, None]
        self.varying_ = np.ptp(targets, axis=1) > 0  # not a class whose rows have no weight
        self.model_ = None
        if len(weights) >= _MIN_ROWS and self.scaling_.kept.size and self.varying_.any():
            self.model_ = self._learn(self.scaling_(X), targets[self.varying_], weights)
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        outputs = np.repeat(self.constant_, X.shape[0], axis=1)
        if self.model_ is not None:
            for first in range(0, X.shape[0], _ROWS_PER_BLOCK):
                rows = slice(first, first + _ROWS_PER_BLOCK)
                outputs[self.varying_, rows] = self.model_(self.scaling_(X[rows]))
        return outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SelfTuningRegressor(RegressorMixin, SelfTuningModel):
    def _encode(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        values = y.astype(float)[None]
        counted = values[:, weights > 0]
        center, spread = mean_and_spread(counted, weights[weights > 0])
        self.center_, self.spread_ = center.item(), spread.item()
        margin = np.ptp(counted) / 2
        lowest = counted.min() - margin
        self.bounds_ = (max(lowest, 0.0) if counted.min() >= 0 else lowest, counted.max() + margin)
        return (values - center) / spread

    def predict(self, X: Any) -> np.ndarray:
        return np.clip(self._outputs(X)[0] * self.spread_ + self.center_, *self.bounds_)


class SelfTuningClassifier(ClassifierMixin, SelfTuningModel):
    def _encode(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        targets = one_hot(positions, len(self.classes_))
        # n rows cannot show that a class is much less likely than 1 in n.
        self.doubt_ = class_shares(targets, weights) / (2 * weights.sum())
        return targets

    def predict_proba(self, X: Any) -> np.ndarray:
        chances = self._outputs(X).T + self.doubt_
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
