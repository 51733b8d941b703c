"""Change a classifier's probabilities, or how often it predicts each class, after its fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from justright.errors import InputError
from justright.models.adapter import unfitted
from justright.models.estimator_checks import has_probabilities
from justright.models.fitting import fit, predict
from justright.models.losses import softmax
from justright.table.rows import as_indexable, take_rows
from justright.table.sampling import checked_weights

INNER_FOLDS = 5
MATCHING_PASSES = 20  # over more than two classes


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Of each class against the mean class. No votes at all mean "rare", and not "impossible"."""
    logs = np.log(np.where(probabilities > 0, probabilities, 1e-3).clip(1e-15))
    return logs - logs.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class Calibration:
    """softmax(a · z + b · asinh z + intercepts), for log odds z.

    This is Platt's scaling. The second term draws in overconfident odds, as those of naive Bayes.
    """

    slopes: np.ndarray  # a and b, never negative, so that the order of the rows stays
    intercepts: np.ndarray

    @classmethod
    def learn(cls, probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Self:
        # Each class is a row of these arrays, since sums along a short last axis are slow.
        z = np.ascontiguousarray(log_odds(probabilities).T)
        n_classes, n_rows = z.shape
        shares = np.full(n_rows, 1 / n_rows) if weight is None else weight / weight.sum()
        # Platt's smoothed targets keep the slopes finite where the classes are separated.
        counts, is_actual = np.bincount(y)[y], np.arange(n_classes)[:, None] == y
        targets = shares * (is_actual * counts + 1 / n_classes) / (counts + 1)
        terms = np.array([z, np.arcsinh(z)])
        means, scale = terms.mean(axis=2), terms.std(axis=2).max(axis=1) + 1e-12
        terms = ((terms - means[:, :, None]) / scale[:, None, None]).reshape(2, -1)

        def log_loss(coef: np.ndarray) -> tuple[float, np.ndarray]:
            found = softmax((coef[:2] @ terms).reshape(z.shape) + coef[2:, None], axis=0)
            errors = shares * found - targets
            loss = -np.sum(targets * np.log(found + 1e-300))
            return loss, np.concatenate([terms @ errors.ravel(), errors.sum(axis=1)])

        start = np.array([0.5, 0, *np.log(targets.sum(axis=1))])
        bounds = [(0, None)] * 2 + [(None, None)] * n_classes
        coef = minimize(log_loss, start, jac=True, bounds=bounds, tol=1e-6).x
        return cls(coef[:2] / scale, coef[2:] - coef[:2] / scale @ means)

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        z = log_odds(probabilities)
        return softmax(self.slopes[0] * z + self.slopes[1] * np.arcsinh(z) + self.intercepts, 1)


def shifted(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """With `offsets` added to the log odds. For two classes, that moves the threshold."""
    return softmax(log_odds(probabilities) + offsets, axis=1)


def predicted_shares(probabilities: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    counts = np.bincount(probabilities.argmax(axis=1), weight, probabilities.shape[1])
    return counts / counts.sum()


def offsets_for(probabilities: np.ndarray, shares: Any, weight: np.ndarray | None) -> np.ndarray:
    """Those after which each class is predicted for its share of the rows, as far as ties allow."""
    z, offsets = log_odds(probabilities), np.zeros(len(shares))
    for k in [1] if len(shares) == 2 else [*range(len(shares))] * MATCHING_PASSES:
        lacking = np.delete(z + offsets, k, axis=1).max(axis=1) - z[:, k]
        levels, level = np.unique(lacking, return_inverse=True)
        reached = np.cumsum([0, *np.bincount(level, weight)])
        cuts = np.concatenate([levels[:1] - 1, (levels[:-1] + levels[1:]) / 2, levels[-1:] + 1])
        offsets[k] = cuts[np.abs(reached / reached[-1] - shares[k]).argmin()]
    return offsets


class AdjustedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Calibrate the probabilities of `estimator`, move its threshold, or both.

    calibrate : make `predict_proba` true to how often each class occurs.
    shares : for each of the sorted classes, the share of new rows for which `predict` is to name
        it. `fit` finds the thresholds that do so. They leave `predict_proba` alone.

    Both are learned by cross-validation inside `fit`. `estimator_` is then fitted on all rows.

    >>> import numpy as np, justright as jr
    >>> X, y = np.arange(100.0)[:, None], np.arange(100) >= 90
    >>> model = jr.AdjustedClassifier(jr.PolynomialClassifier(), shares=[0.8, 0.2]).fit(X, y)
    >>> model.predict([[70], [85]]).tolist()
    [False, True]
    """

    def __init__(self, estimator: Any, calibrate: bool = False, shares: Any = None) -> None:
        self.estimator = estimator
        self.calibrate = calibrate
        self.shares = shares

    def fit(self, X: Any, y: Any, sample_weight: Any = None, row_groups: Any = None) -> Self:
        """Rows with equal `row_groups` stay together in the inner folds."""
        labels = np.ravel(y)
        self.classes_, y = np.unique(labels, return_inverse=True)
        if self.shares is not None and (
            len(self.shares) != len(self.classes_) or abs(sum(self.shares) - 1) > 0.02
        ):
            raise InputError(
                f"shares must be {len(self.classes_)} numbers that add up to 1, one for each "
                f"class, not {self.shares!r}."
            )
        weight = checked_weights(sample_weight, len(y))
        groups = None if row_groups is None else np.asarray(row_groups)
        unseen, self.n_rows_ = self._out_of_fold(X, y, weight, groups), len(y)
        self.estimator_ = fit(unfitted(self.estimator), X, labels, weight, groups)
        self.calibration_ = Calibration.learn(unseen, y, weight) if self.calibrate else None
        self.offsets_ = None if self.shares is None else offsets_for(unseen, self.shares, weight)
        return self

    def _out_of_fold(self, X: Any, y: np.ndarray, weight: Any, groups: Any) -> np.ndarray:
        table = as_indexable(X)
        if groups is not None and (n_groups := len(np.unique(groups))) > 1:
            folds = GroupKFold(min(INNER_FOLDS, n_groups)).split(y, y, groups)
        else:
            folds = StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=0).split(y, y)
        found = np.empty((len(y), len(self.classes_)))
        for train, held in folds:
            weights, own_groups = (None if v is None else v[train] for v in (weight, groups))
            rows, labels = take_rows(table, train), self.classes_[y[train]]
            fitted = fit(unfitted(self.estimator), rows, labels, weights, own_groups)
            found[held] = predict(fitted, take_rows(table, held), self.classes_, len(train))
        return found

    def _unadjusted(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return predict(self.estimator_, X, self.classes_, self.n_rows_)

    @available_if(lambda self: self.calibrate or has_probabilities(self.estimator))
    def predict_proba(self, X: Any) -> np.ndarray:
        found = self._unadjusted(X)
        return found if self.calibration_ is None else self.calibration_(found)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self.estimator_.decision_function(X)

    def predict(self, X: Any) -> np.ndarray:
        found = self._unadjusted(X)
        if self.offsets_ is not None:
            found = shifted(found, self.offsets_)
        elif self.calibration_ is not None:
            found = self.calibration_(found)
        return self.classes_[found.argmax(axis=1)]
