"""Mend a model's predictions by what other rows show of its errors, without refitting it."""

from collections.abc import Iterator

import numpy as np

from justright.analysis.errors.additive import AdditiveModel, as_targets
from justright.analysis.errors.features import Columns, Features
from justright.metrics.losses import RowLoss
from justright.models.adjustment import Calibration
from justright.table.column import Column
from justright.validation.cv_result import Predictions
from justright.validation.dataset import Dataset
from justright.validation.scorer import Scorer

# A correction lowers no probability below this, as log loss punishes a wrong zero without bound.
LEAST_CORRECTED = 0.02
MOST_CLASSES_READ = 10


def residuals(data: Dataset, predictions: Predictions) -> np.ndarray:
    targets = as_targets(data.y[predictions.ids], data.n_classes)
    return targets - predictions.values.reshape(targets.shape)


def comparable(scorer: Scorer, predictions: Predictions, rows: np.ndarray) -> np.ndarray:
    """The values at these rows, calibrated if the metric is blind to that, as the AUC is."""
    values, data = scorer.values(predictions, rows), scorer.data
    if not data.n_classes or isinstance(scorer.metric, RowLoss):
        return values
    return Calibration.learn(values, data.y[rows], data.weights(rows))(values)


def corrected(
    data: Dataset, features: Features, known: Predictions, wanted: Predictions
) -> Predictions:
    """`wanted`, plus an additive model of the residuals of `known`."""

    def inputs(predictions: Predictions) -> Columns:
        values = predictions.values.reshape(len(predictions.ids), -1).T[-MOST_CLASSES_READ:]
        # No column of the user's has a name with a line break in front.
        own = {f"\n{k}": Column("number", each) for k, each in enumerate(values)}
        return own | features.at(predictions.ids)

    change = AdditiveModel.fit(inputs(known), residuals(data, known)).predict(inputs(wanted))
    if not data.n_classes:
        y = data.y[known.ids]
        return Predictions(wanted.ids, np.clip(wanted.values + change.ravel(), y.min(), y.max()))
    shares = np.maximum(wanted.values + change, np.minimum(wanted.values, LEAST_CORRECTED))
    return Predictions(wanted.ids, shares / shares.sum(axis=1, keepdims=True))


def softened(predictions: Predictions) -> Iterator[Predictions]:
    """Probabilities as they would be under more noise: in the labels, or in the log odds."""
    shares = predictions.values
    for kept in (0.95, 0.85, 0.7, 0.5, 0.3):
        yield Predictions(predictions.ids, kept * shares + (1 - kept) / shares.shape[1])
        yield Predictions(predictions.ids, shares**kept / (shares**kept).sum(axis=1, keepdims=True))
