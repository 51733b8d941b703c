"""A neural network's losses, epoch by epoch."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.models.fitting import fresh, innermost, weight_argument
from justright.models.introspection import layers
from justright.parallel import single_threaded_blas
from justright.progress import announce
from justright.table.sampling import thinned
from justright.thread_warnings import caught_warnings
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator
from justright.validation.refit import FitData

FEWEST_EPOCHS, MOST_EPOCHS = 100, 500
SCORED_ROWS = 1000
# Training stops this many epochs after twice the best one.
PATIENCE = 40


def _as_the_network_sees(fitted: Any, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    if isinstance(fitted, Pipeline):
        # Not `transform`, which for a TargetEncoder would show each row its own target.
        transformed = fitted[:-1].fit_transform(X, y) if len(fitted) > 1 else X
        return _as_the_network_sees(fitted[-1], transformed, y)
    if hasattr(fitted, "regressor_"):
        target = np.ravel(fitted.transformer_.transform(y[:, None]))
        return _as_the_network_sees(fitted.regressor_, X, target)
    return X, y


def _epochs(model: Any, data: FitData, rows: np.ndarray, seed: int) -> Iterator[Any]:
    """The model after each epoch on these rows."""
    # With a number for a seed, every `partial_fit` would shuffle the rows in the same way.
    shuffler = np.random.RandomState(seed)
    layers(model)[-1].estimator.set_params(max_iter=1, early_stopping=False, random_state=shuffler)
    network = innermost(data.fit(model, rows))
    if not hasattr(network, "partial_fit"):
        return
    X, y = _as_the_network_sees(model, data.take(rows), data.labels(rows))
    weights = {}
    if data.weight is not None and weight_argument(model):
        weights["sample_weight"] = data.weight[rows]
    while True:
        yield model
        network.partial_fit(X, y, **weights)


def epoch_losses(evaluator: Evaluator, candidate: Candidate) -> np.ndarray:
    """Training and validation loss (2, n_epochs) on one fold, for twice the epochs allowed."""
    (estimator, data), seed = evaluator.fit_data(candidate), evaluator.splits.seed
    model = fresh(estimator, seed)
    network = layers(model)[-1].estimator
    if network.solver == "lbfgs":
        return np.zeros((2, 0))
    count = int(np.clip(2 * network.max_iter, FEWEST_EPOCHS, MOST_EPOCHS))
    folds = evaluator.splits.plan[-1]
    data = data.for_training(evaluator.encoding(candidate), folds, -1)
    train, valid = folds.rows(folds.train[-1]), folds.rows(folds.valid[-1])
    scored = thinned(train, SCORED_ROWS), thinned(valid, SCORED_ROWS)
    losses: list[list[float]] = []
    # A network that diverges raises ValueError, and its curve ends there.
    with caught_warnings(), single_threaded_blas(), suppress(ValueError):
        for epoch, fitted in enumerate(islice(_epochs(model, data, train, seed), count)):
            announce("Following the epochs", epoch, count)
            found = data.predict(fitted, np.concatenate(scored), len(train))
            sides = zip(scored, np.split(found, [len(scored[0])]), strict=True)
            both = [data.loss(rows, predictions) for rows, predictions in sides]
            if not np.isfinite(both).all():
                break
            losses.append(both)
            if epoch > 2 * np.argmin([validation for _, validation in losses]) + PATIENCE:
                break
    return np.reshape(losses, (-1, 2)).T
