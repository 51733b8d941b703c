"""Feature selection that happens inside `fit`, and so inside each fold."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from justright.errors import InputError
from justright.models.arrays import dense
from justright.models.reference import rank_columns
from justright.table.preparation import Preparation
from justright.table.rows import as_table, column_names, take_columns
from justright.table.target_encoding import TargetEncoding

# Without a task, more distinct whole numbers than this are taken for a quantity.
_MOST_CLASSES = 30


class SelectColumns(TransformerMixin, BaseEstimator):
    """Keep the columns that carry signal, alone or in a pair, or else the best `keep` of them.

    It takes any table, and passes the same kind on. `kept_` and `dropped_` name the columns,
    and `ranking_` lists the usable ones from best to worst.
    `task` is "regression" or "classification", and by default is guessed from y.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> SelectColumns().fit(X, X[:, 0] + X[:, 2] * X[:, 3]).kept_
    ['x0', 'x2', 'x3']
    """

    def __init__(self, keep: int | None = None, task: str | None = None) -> None:
        self.keep = keep
        self.task = task

    def fit(self, X: Any, y: Any) -> Self:
        X, y = as_table(X), np.asarray(y).ravel()
        classes, codes = np.unique(y, return_inverse=True)
        is_quantity = self._is_quantity(y, len(classes))
        target = (y.astype(float), 0) if is_quantity else (codes, len(classes))
        preparation = Preparation.learn(X)
        task = "regression" if is_quantity else "classification"
        if encoding := TargetEncoding.of(preparation, X, y, task):
            preparation, matrix = encoding.fit(np.arange(len(y)))
        else:
            matrix = preparation.transform(X)
        sources = np.array(preparation.sources)
        ranking, n_useful = rank_columns(matrix, *target)
        self.ranking_ = list(dict.fromkeys(sources[ranking].tolist()))
        useful = sources[ranking[: max(n_useful, 1)]]
        chosen = set(useful if self.keep is None else self.ranking_[: self.keep])
        names = column_names(X)
        self.n_features_in_ = len(names)
        self.kept_ = [name for name in names if name in chosen]
        self.dropped_ = [name for name in names if name not in chosen]
        return self

    def _is_quantity(self, y: np.ndarray, n_values: int) -> bool:
        if self.task not in (None, "regression", "classification"):
            raise InputError(f'task must be "regression" or "classification", not {self.task!r}.')
        if self.task is not None:
            return self.task == "regression"
        return y.dtype.kind in "fiu" and n_values > (2 if y.dtype.kind == "f" else _MOST_CLASSES)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return take_columns(as_table(X), self.kept_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.kept_, dtype=object)


def continuous_columns(table: Any) -> np.ndarray:
    """The positions of the columns with a value between their least and their greatest."""
    if not sparse.issparse(table):
        values = np.asarray(table, dtype=float)
        return np.flatnonzero(((values > values.min(0)) & (values < values.max(0))).any(axis=0))
    cells = sparse.coo_array(table)
    low, high = (np.ravel(end.toarray())[cells.col] for end in (cells.min(0), cells.max(0)))
    return np.unique(cells.col[(cells.data > low) & (cells.data < high)])


class ContinuousColumns(SelectorMixin, BaseEstimator):
    """Keep the columns of numbers that are not binary, as a dense array.

    They are found in each fit, since one-hot columns move with the categories that were seen.

    >>> ContinuousColumns().fit_transform([[0, 1.5], [1, 2.5], [1, 4.0]]).tolist()
    [[1.5], [2.5], [4.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        found = continuous_columns(validate_data(self, X, accept_sparse="csr"))
        # A few rows may show none, and the next step needs a column.
        self.columns_ = found if len(found) else np.array([0])
        return self

    def _get_support_mask(self) -> np.ndarray:
        return np.isin(np.arange(self.n_features_in_), self.columns_)

    def transform(self, X: Any) -> Any:
        return dense(super().transform(X))
