"""Column preparation and column choice as steps of a scikit-learn pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from justright.errors import InputError
from justright.table.names import find_columns, locate_columns
from justright.table.preparation import Preparation
from justright.table.rows import as_table, column_names, is_frame, take_columns
from justright.table.target_encoding import TargetEncoding

Columns = Sequence[str | int]
_CHOICES = ("features", "ignore", "categorical")
_VALIDATING = ContextVar("validating", default=False)


@contextmanager
def unseen_labels_allowed() -> Iterator[None]:
    """For validation, where a fold may hold nothing but new groups or later periods."""
    token = _VALIDATING.set(True)
    try:
        yield
    finally:
        _VALIDATING.reset(token)


class _TakesAnyTable(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class PrepareColumns(_TakesAnyTable):
    """Turn any table into finite numbers: impute, and encode categories, dates and free text.

    Identifiers and constants are left out. Given y, free text and categories of hundreds of levels
    are encoded by their effect on it. As in scikit-learn's TargetEncoder, `fit_transform` then
    differs from `fit` and `transform`: it encodes no row by its own target.

    Parameters
    ----------
    features : the columns to use, by name or index. By default, all.
    ignore : columns to leave out.
    categorical : columns to take as categories, whatever they hold.
    task : "regression" or "classification", for encoding by y. By default it is guessed.
    handle_unknown : "error" refuses a column whose labels are mostly unseen in training, and
        warns of a few. "ignore" accepts them, as validation on new groups needs.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [1, 2, 3], "age": [30, None, 50], "sex": ["m", "f", "f"]})
    >>> PrepareColumns().set_output(transform="pandas").fit_transform(table)
        age  sex=m
    0  30.0    1.0
    1  40.0    0.0
    2  50.0    0.0
    """

    def __init__(
        self,
        features: Columns | None = None,
        ignore: Columns = (),
        categorical: Columns = (),
        task: str | None = None,
        handle_unknown: str = "error",
    ) -> None:
        self.features = features
        self.ignore = ignore
        self.categorical = categorical
        self.task = task
        self.handle_unknown = handle_unknown

    @classmethod
    def fitted(cls, preparation: Preparation, **params: Any) -> Self:
        return cls(**params)._adopt(preparation)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        matrix = self._fit(X, y)
        return self.preparation_.transform(X) if matrix is None else matrix

    def _fit(self, X: Any, y: Any) -> np.ndarray | None:
        """Returns the cross-fitted matrix, if any column is encoded by the target."""
        if self.handle_unknown not in ("error", "ignore"):
            raise InputError(f'handle_unknown is "error" or "ignore", not {self.handle_unknown!r}.')
        choices = {name: getattr(self, name) for name in _CHOICES}
        preparation, matrix = Preparation.learn(X, **choices), None
        if encoding := TargetEncoding.of(preparation, X, y, self.task):
            preparation, matrix = encoding.fit(np.arange(len(encoding.targets)))
        self._adopt(preparation)
        return matrix

    def _adopt(self, preparation: Preparation) -> Self:
        self.preparation_ = preparation
        self.n_features_in_ = preparation.n_columns
        if preparation.header is not None:
            self.feature_names_in_ = np.array(preparation.header, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        matrix = self.preparation_.transform(X)
        if self.handle_unknown == "error" and not _VALIDATING.get():
            self.preparation_.check_labels(X)
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.preparation_.names, object)


class KeepColumns(_TakesAnyTable):
    """Keep `columns`, or all but `drop`, by name or index, and pass the same kind of table on.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [30, 50], "town": ["Bath", "York"], "price": [5, 8]})
    >>> KeepColumns(drop=["price"]).fit_transform(table)
       age  town
    0   30  Bath
    1   50  York
    """

    def __init__(self, columns: Columns | None = None, drop: Columns | None = None) -> None:
        self.columns = columns
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        names = column_names(as_table(X))
        kept = names if self.columns is None else find_columns(names, self.columns)
        dropped = set() if self.drop is None else set(find_columns(names, self.drop))
        self.kept_ = [name for name in kept if name not in dropped]
        self.columns_in_ = names
        self.n_features_in_ = len(names)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_table(X)
        given = column_names(X)
        if not is_frame(X) and len(given) != self.n_features_in_:
            raise InputError(
                f"X has {len(given)} features, but KeepColumns is expecting "
                f"{self.n_features_in_} features as input."
            )
        positions = locate_columns(given, self.columns_in_, self.kept_)
        return take_columns(X, [given[position] for position in positions])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.kept_, object)


class DropOutputs(_TakesAnyTable):
    """Apply `transformer`, and `drop` some of the columns that it makes, by their names.

    Positions would not do: one-hot columns move with the categories that a fit has seen.

    >>> import pandas as pd, justright as jr
    >>> table = pd.DataFrame({"age": [30, 50], "rooms": [2, 5]})
    >>> jr.DropOutputs(jr.PrepareColumns(), drop=["age"]).fit_transform(table).tolist()
    [[2.0], [5.0]]
    """

    def __init__(self, transformer: Any, drop: Sequence[str] = ()) -> None:
        self.transformer = transformer
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        self.transformer_ = clone(self.transformer)
        made = self.transformer_.fit_transform(X, y)
        self.kept_ = np.flatnonzero(~np.isin(self.transformer_.get_feature_names_out(), self.drop))
        return self._kept_of(made)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._kept_of(self.transformer_.transform(X))

    def _kept_of(self, made: Any) -> Any:
        names = column_names(made := as_table(made))
        return take_columns(made, [names[position] for position in self.kept_])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return self.transformer_.get_feature_names_out(input_features)[self.kept_]


def column_choices(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `features`, `ignore` and `categorical` that name any column, each as a list."""
    choices = {}
    for name in _CHOICES:
        chosen = settings.get(name)
        if chosen is not None and (listed := [chosen] if np.isscalar(chosen) else list(chosen)):
            choices[name] = listed
    return choices


def offered_columns(table: Any, columns: dict[str, Any]) -> list[str]:
    """The columns that a model may read."""
    return KeepColumns(columns.get("features"), columns.get("ignore")).fit(table).kept_
