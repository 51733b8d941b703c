"""A model that cannot be refitted, and is known only by its predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from justright.errors import InputError
from justright.table.column import Column, label_text
from justright.table.keys import check_same_order
from justright.table.names import counted, find_columns, listing
from justright.table.rows import as_table, column_names, columns_at, take_columns
from justright.validation.dataset import Dataset
from justright.validation.splitting.given import part_names

# Probabilities that were rounded when saved may add up to this much more or less than one.
ROUNDING = 0.02
# Among so many training rows, a correlation so many standard errors below 0 is no accident.
FEWEST_CHECKED, REVERSED_ERRORS = 20, 4


class GivenPredictions(BaseEstimator):
    """Stands in for the model. A fit changes nothing, and the evaluator looks predictions up."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "GivenPredictions":
        return self

    def predict(self, X: Any) -> np.ndarray:
        raise InputError("Only this model's predictions were given, so it cannot predict new rows.")


class GivenProbabilities(GivenPredictions):
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predict(X)


def stand_in(predictions: Any) -> GivenPredictions:
    has_probabilities = predictions.ndim == 2 and not np.isin(predictions, (0, 1)).all()
    return GivenProbabilities() if has_probabilities else GivenPredictions()


def with_predictions(data: Dataset, predictions: Any) -> Dataset:
    """`predictions` holds values for each row, or names columns, which are then no features."""
    parts = np.array([]) if data.parts is None else part_names(data.parts)
    if not np.isin(parts, ("train_dev", "cv", "test")).any():
        raise InputError(
            'With predictions, give split (--split): "train" for each row that the model learned '
            'from, and "cv" for each that it did not.'
        )
    if not np.isin(parts, ("train_dev", "cv")).any():
        parts = np.where(parts == "test", "cv", parts)  # the training rows cannot be folded
    names, columns = [predictions] if isinstance(predictions, str) else predictions, data.columns
    is_short_list = isinstance(names, list | tuple) and 0 < len(names) <= data.X.shape[1]
    if is_short_list and len(names) != len(data.y) and all(isinstance(n, str) for n in names):
        names = find_columns(column_names(data.X), names)
        table = take_columns(data.X, names)
        columns = columns | {"ignore": [*columns.get("ignore", ()), *names]}
    else:
        table = _as_table(data, predictions)
    given = dict(zip(column_names(table), columns_at(table, range(table.shape[1])), strict=True))
    values = _checked(given, data.classes, data.used)
    _check_meaning(values, data, data.used & (parts == "train"))
    return replace(data, predictions=values, parts=parts, columns=columns)


def _as_table(data: Dataset, predictions: Any) -> Any:
    check_same_order(data.X, predictions, "predictions")
    try:
        table = as_table(predictions)
    except InputError as error:
        raise InputError(
            "predictions must hold a value, or a row of class probabilities, for each row of X."
        ) from error
    if table.shape[0] != len(data.y):
        raise InputError(
            f"X has {len(data.y):,} rows, but predictions has {table.shape[0]:,}. "
            "It must cover the training rows too."
        )
    return table


def _checked(given: dict[str, Column], classes: np.ndarray | None, used: np.ndarray) -> np.ndarray:
    """(n,) numbers, or (n, n_classes) probabilities. Rows that are not `used` may lack them."""
    for column in given.values():
        is_missing = column.values < 0 if column.kind == "label" else ~np.isfinite(column.floats())
        if len(rows := np.flatnonzero(is_missing & used)):
            raise InputError(
                f"predictions is missing or infinite in {counted(len(rows), 'row')}, the first at "
                f"position {rows[0]:,}. The training rows need their predictions too."
            )
    if classes is not None:
        return _probabilities(given, [label_text(each) for each in classes.tolist()], used)
    if len(given) > 1:
        raise InputError(
            f"The target is a number, but predictions has {len(given):,} columns. If they are "
            'probabilities, give task="classification".'
        )
    return _numbers(given, used)[:, 0]


def _check_meaning(values: np.ndarray, data: Dataset, trained: np.ndarray) -> None:
    """No model is this wrong on the rows that it learned from, so they were saved otherwise."""
    values, y = values[trained], data.y[trained]
    if len(y) < FEWEST_CHECKED or not np.ptp(y):
        return
    if data.classes is None and (values.max() < y.min() or values.min() > y.max()):
        raise InputError(
            f"In the training rows predictions runs from {values.min():.4g} to {values.max():.4g}, "
            f"and the target from {y.min():.4g} to {y.max():.4g}. Give them in the target's units, "
            "and not as logarithms or scaled."
        )
    if data.classes is not None and len(data.classes) == 2:
        z = np.corrcoef(values[:, 1], y)[0, 1] * np.sqrt(len(y)) if np.ptp(values[:, 1]) else 0.0
        if z < -REVERSED_ERRORS:
            first, second = (listing([label_text(each)]) for each in data.classes.tolist())
            raise InputError(
                f"In the training rows predictions mostly takes {first} for {second}. Give the "
                f"probability of {second}, or a column for each class in that order."
            )


def _numbers(given: dict[str, Column], used: np.ndarray) -> np.ndarray:
    for column in given.values():
        if column.kind != "number":
            found = listing(column.as_labels().levels, 3)
            raise InputError(f"predictions must be numbers here, but holds {found}.")
    return np.where(used[:, None], np.column_stack([one.floats() for one in given.values()]), 0)


def _probabilities(given: dict[str, Column], classes: list[str], used: np.ndarray) -> np.ndarray:
    """From a column for each class, the second class's probability, or the predicted classes."""
    if len(given) == 1:
        (column,) = given.values()
        labels = column.as_labels()
        texts = [label_text(level) for level in labels.levels]
        positions = labels.spread(
            [classes.index(t) if t in classes else -1 for t in texts], -1, int
        )
        if (positions[used] >= 0).all():
            return np.eye(len(classes))[positions]
        is_share = column.kind == "number" and (abs(column.floats()[used] - 0.5) <= 0.5).all()
        if len(classes) > 2 or not is_share:
            stray = texts[labels.values[used & (positions < 0)][0]]
            raise InputError(
                f'predictions holds "{stray}", but must hold the classes {listing(classes)} or '
                'their probabilities, a column for each. If y is a number, give task="regression".'
            )
        shares = np.column_stack([1 - (one := _numbers(given, used)), one])
        return shares[:, ::-1] if _class_named(next(iter(given)), classes) == 0 else shares
    if len(given) != len(classes):
        raise InputError(
            f"predictions has {len(given):,} columns, but the target has {len(classes):,} classes."
        )
    shares, named = _numbers(given, used), [_class_named(name, classes) for name in given]
    totals = np.where(used, shares.sum(axis=1), 1)
    if len(wrong := np.flatnonzero((shares < 0).any(axis=1) | (abs(totals - 1) > ROUNDING))):
        raise InputError(
            "Each row of predictions must hold probabilities that add up to 1, but the one at "
            f"position {wrong[0]:,} is {shares[wrong[0]].round(3).tolist()}."
        )
    order = np.argsort(named) if sorted(named) == [*range(len(classes))] else slice(None)
    return (shares / totals[:, None])[:, order]


def _class_named(name: str, classes: list[str]) -> int:
    """The position of the class that a column such as "probability_yes" is of, or -1."""
    is_named = [name == each or name.endswith((f"_{each}", f".{each}")) for each in classes]
    return is_named.index(True) if sum(is_named) == 1 else -1
