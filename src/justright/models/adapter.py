"""Make any estimator behave as scikit-learn's do."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from justright.models.early_stopping import fit_stopping_early, stops_early
from justright.models.families.registry import library_of
from justright.models.introspection import layers, with_parts
from justright.models.routing import fit_with_metadata, weight_argument


def _offers(method: str) -> Any:
    return available_if(lambda adapter: hasattr(adapter.estimator, method))


class Adapter(BaseEstimator):
    """Make `estimator` fit with a plain `fit(X, y)`, also as the last step of a pipeline.

    A booster that stops early gets a fifth of the rows to stop on. A classifier that takes only
    the labels 0, 1, 2 … gets those, and predicts yours. An estimator without scikit-learn's tags
    gets them. `estimator_` is the fitted copy, whose fitted attributes show through.

    >>> import justright as jr
    >>> import numpy as np
    >>> from xgboost import XGBClassifier
    >>> X, y = np.arange(100).reshape(-1, 1), ["low"] * 50 + ["high"] * 50
    >>> model = jr.Adapter(XGBClassifier(early_stopping_rounds=5)).fit(X, y)
    >>> model.predict([[10], [90]]).tolist()
    ['low', 'high']
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, row_groups: Any = None) -> Self:
        """Rows with equal `row_groups` stay together in any split that the fit makes."""
        self.estimator_, y = unfitted(self.estimator), np.asarray(y)
        self.labels_ = labels_to_number(self.estimator_, y)
        is_weighted = sample_weight is not None and weight_argument(self.estimator_)
        weight = np.asarray(sample_weight) if is_weighted else None
        fit = fit_stopping_early if stops_early(self.estimator_) else fit_with_metadata
        fit(self.estimator_, X, self._numbered(y), weight, row_groups)
        return self

    def _numbered(self, y: Any) -> Any:
        return y if self.labels_ is None else np.searchsorted(self.labels_, y)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_ if self.labels_ is None else self.labels_

    def predict(self, X: Any) -> Any:
        found = self.estimator_.predict(X)
        return found if self.labels_ is None else self.labels_[found]

    @_offers("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    @_offers("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.estimator_.decision_function(X)

    @_offers("score")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self.estimator_.score(X, self._numbered(y), sample_weight=sample_weight)

    def set_params(self, **params: Any) -> Self:
        """The estimator's parameters may go without `estimator__`, so that its grid still works."""
        self.estimator = params.pop("estimator", self.estimator)
        if inner := {name.removeprefix("estimator__"): value for name, value in params.items()}:
            self.estimator.set_params(**inner)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_") or "estimator_" not in vars(self):
            raise AttributeError(name)
        return getattr(self.estimator_, name)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator) if has_tags(self.estimator) else super().__sklearn_tags__()


def labels_to_number(model: Any, y: np.ndarray) -> np.ndarray | None:
    """The sorted classes, if the model would refuse them as they are."""
    last = layers(model)[-1].estimator
    if not library_of(last).needs_class_numbers or not is_classifier(last):
        return None
    labels = np.unique(y)
    is_numbered = labels.dtype.kind in "biuf" and np.array_equal(labels, np.arange(len(labels)))
    return None if is_numbered else labels


def unfitted(model: Any) -> Any:
    """`sklearn.clone` of `model`, also where that fails, as for CatBoost with a list parameter.

    The copy survives `sklearn.clone` until it is pickled.

    >>> import justright as jr
    >>> from catboost import CatBoostRegressor
    >>> jr.unfitted(CatBoostRegressor(cat_features=["city"])).get_params()["cat_features"]
    ['city']
    """
    return clone(with_parts(model, lambda part: library_of(part).clonable(part)))


def has_tags(estimator: Any) -> bool:
    # A mixin without BaseEstimator has the method, which then fails.
    try:
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator) is not None
    except AttributeError:
        return False


def is_pairwise(model: Any) -> bool:
    """Whether its X is a kernel or distances, with a column for each training row."""
    return has_tags(model) and get_tags(model).input_tags.pairwise


def as_last_step(estimator: Any) -> Any:
    """A pipeline demands tags, and would not transform the rows that a booster stops on."""
    return estimator if has_tags(estimator) and not stops_early(estimator) else Adapter(estimator)
