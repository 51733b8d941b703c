"""Wrappers for a target that is never negative: amounts and counts."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from justright.errors import InputError
from justright.models.adapter import unfitted
from justright.models.families.registry import is_parametric
from justright.models.fitting import fit
from justright.table.rows import as_indexable, take_rows
from justright.table.sampling import checked_weights

# A prediction is held to this multiple of the largest target: exp() of a far-off row can explode.
MOST_GROWTH = 3
# Reweighted least squares stops when no log of a prediction moves by more, or after so many steps.
LINK_TOLERANCE, LINK_STEPS = 0.02, 12


class _OfAmounts(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    regressor: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _amounts(self, y: Any) -> np.ndarray:
        y = np.asarray(y, dtype=float).ravel()
        if not (y.min() >= 0 and 0 < y.max() < np.inf):
            raise InputError(f"{type(self).__name__} needs amounts of zero or more, not all zero.")
        self.highest_ = MOST_GROWTH * float(y.max())
        return y

    def _fitted(self, X: Any, y: np.ndarray, weight: np.ndarray | None) -> Any:
        return fit(unfitted(self.regressor), X, y, weight, None)

    def _exp(self, fitted: Any, X: Any) -> np.ndarray:
        return np.exp(np.minimum(np.ravel(fitted.predict(X)), np.log(self.highest_)))


class LogTargetRegressor(_OfAmounts):
    """Fit `regressor` to log(y + c), and predict y in its own units.

    c is 0 unless y has zeros. Undoing the logarithm gives about the median of y. With
    `correct_mean`, predictions are scaled up so that their mean is that of y.

    >>> import numpy as np, justright as jr
    >>> x = np.arange(10.0)[:, None]
    >>> model = jr.LogTargetRegressor(jr.PolynomialRegressor(lam=0)).fit(x, 2 ** x[:, 0])
    >>> model.predict([[10]]).round()
    array([1024.])
    """

    def __init__(self, regressor: Any, correct_mean: bool = True) -> None:
        self.regressor = regressor
        self.correct_mean = correct_mean

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = self._amounts(y)
        weight = checked_weights(sample_weight, len(y))
        # A small amount, in the units of y. For counts it is 1, as in log1p.
        self.offset_ = 0.0 if y.all() else float(np.quantile(y[y > 0], 0.05))
        shifted = y + self.offset_
        self.regressor_ = self._fitted(X, np.log(shifted), weight)
        self.factor_ = 1.0
        if self.correct_mean:
            predicted = self._as_if_unseen(X, np.log(shifted), weight)
            means = np.average([shifted, predicted], axis=1, weights=weight)
            self.factor_ = float(means[0] / means[1])
        return self

    def _as_if_unseen(self, X: Any, logs: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """A flexible model hides its errors on its own rows, so each half predicts the other."""
        if is_parametric(self.regressor):
            return self._exp(self.regressor_, X)
        predicted, table = np.empty(len(logs)), as_indexable(X)
        for half in (np.arange(len(logs)) % 2 == side for side in (0, 1)):
            weights = None if weight is None else weight[half]
            fitted = self._fitted(take_rows(table, half), logs[half], weights)
            predicted[~half] = self._exp(fitted, take_rows(table, ~half))
        return predicted

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.maximum(self.factor_ * self._exp(self.regressor_, X) - self.offset_, 0)


class LogLinkRegressor(_OfAmounts):
    """Let `regressor` model the log of the mean of y, which may have many zeros.

    It minimizes the Poisson deviance by iteratively reweighted least squares (McCullagh and
    Nelder, Generalized Linear Models), so `regressor` must take sample weights.

    >>> import justright as jr
    >>> model = jr.LogLinkRegressor(jr.PolynomialRegressor(lam=0))
    >>> model.fit([[0], [0], [1], [1]], [0, 2, 0, 6]).predict([[2]]).round(1)
    array([9.])
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = self._amounts(y)
        weight = checked_weights(sample_weight, len(y))
        level = float(np.average(y, weights=weight))
        mean = (y + level) / 2
        for _ in range(LINK_STEPS):
            # Relative to the level of y, so that a penalty means the same in any units.
            weights = mean / level if weight is None else weight * mean / level
            self.regressor_ = self._fitted(X, np.log(mean) + y / mean - 1, weights)
            before, mean = mean, np.maximum(self._exp(self.regressor_, X), 1e-6 * level)
            if np.abs(np.log(mean / before)).max() < LINK_TOLERANCE:
                break
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._exp(self.regressor_, X)


class NonNegativeRegressor(_OfAmounts):
    """Predict as `regressor` does, but never below `least`. The fitted one is `regressor_`.

    >>> import justright as jr
    >>> model = jr.NonNegativeRegressor(jr.PolynomialRegressor(lam=0)).fit([[1], [2]], [1, 2])
    >>> model.predict([[-5], [3]]).round()
    array([0., 3.])
    """

    def __init__(self, regressor: Any, least: float = 0.0) -> None:
        self.regressor = regressor
        self.least = least

    @classmethod
    def around(cls, fitted: Any, least: float = 0.0) -> Self:
        model = cls(unfitted(fitted), least)
        model.regressor_ = fitted
        return model

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.regressor_ = self._fitted(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.maximum(self.regressor_.predict(X), self.least)

    def __getattr__(self, name: str) -> Any:
        """Fitted attributes, such as `coef_`, are those of the model inside."""
        if name.endswith("_") and not name.startswith("_") and "regressor_" in vars(self):
            return getattr(self.regressor_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
