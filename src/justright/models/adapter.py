"""Pipelines around any estimator, also one that does not inherit from scikit-learn's."""

from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if


def _offers(method: str) -> Any:
    return available_if(lambda adapter: hasattr(adapter.estimator, method))


class Adapter(BaseEstimator):
    """Give an estimator the tags that a scikit-learn pipeline demands of its last step."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **arguments: Any) -> Self:
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(X, y, **arguments)
        return self

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)

    @_offers("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    @_offers("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.estimator_.decision_function(X)


def has_tags(estimator: Any) -> bool:
    # A mixin without BaseEstimator has the method, which then fails.
    try:
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator) is not None
    except AttributeError:
        return False


def as_last_step(estimator: Any) -> Any:
    return estimator if has_tags(estimator) else Adapter(estimator)
