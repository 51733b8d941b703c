"""Column preparation and column choice as steps of a scikit-learn pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from justright.errors import InputError
from justright.table.names import find_columns, locate_columns
from justright.table.preparation import Preparation
from justright.table.rows import as_table, column_names, is_frame, take_columns

Columns = Sequence[str | int]


class _TakesAnyTable(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class PrepareColumns(_TakesAnyTable):
    """Turn any table into finite numbers: fill gaps, encode categories and dates, drop the rest."""

    def __init__(
        self, features: Columns | None = None, ignore: Columns = (), categorical: Columns = ()
    ) -> None:
        self.features = features
        self.ignore = ignore
        self.categorical = categorical

    @classmethod
    def fitted(cls, preparation: Preparation, **params: Any) -> Self:
        return cls(**params)._adopt(preparation)

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._adopt(
            Preparation.learn(
                X, features=self.features, ignore=self.ignore, categorical=self.categorical
            )
        )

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
        return self.preparation_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.preparation_.names, object)


class KeepColumns(_TakesAnyTable):
    """Keep `columns`, or all but `drop`, by name or index, and pass the same kind of table on."""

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


def column_choices(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `features`, `ignore` and `categorical` that name any column, each as a list."""
    choices = {}
    for name in ("features", "ignore", "categorical"):
        chosen = settings.get(name)
        if chosen is not None and (listed := [chosen] if np.isscalar(chosen) else list(chosen)):
            choices[name] = listed
    return choices


def offered_columns(table: Any, columns: dict[str, Any]) -> list[str]:
    """The columns that a model may read."""
    return KeepColumns(columns.get("features"), columns.get("ignore")).fit(table).kept_
