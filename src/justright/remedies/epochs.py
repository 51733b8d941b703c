"""A neural network's losses, epoch by epoch."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from scipy.ndimage import median_filter
from sklearn.pipeline import Pipeline

from justright.models.early_stopping import fit_steps
from justright.models.families.library import Network
from justright.models.fitting import fresh, innermost, seeded
from justright.models.introspection import layers
from justright.models.routing import weight_argument
from justright.parallel import single_threaded_blas
from justright.progress import announce
from justright.table.sampling import thinned
from justright.thread_warnings import caught_warnings
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator
from justright.validation.refits.fit_data import FitData

FEWEST_EPOCHS, MOST_EPOCHS = 100, 500
SCORED_ROWS = 1000
# Training stops this many epochs after twice the best one.
PATIENCE = 40
# An epoch is as good as the best within noise, or this share of the best loss and of the fall.
AS_GOOD = 0.02


def _as_the_network_sees(fitted: Any, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    if isinstance(fitted, Pipeline):
        X, y = fit_steps([step for _, step in fitted.steps[:-1]], X, y)
        return _as_the_network_sees(fitted[-1], X, y)
    if hasattr(fitted, "regressor_"):
        target = fitted.transformer_.transform(y.reshape(-1, 1)).reshape(y.shape)
        return _as_the_network_sees(fitted.regressor_, X, target)
    return X, y


def _epochs(model: Any, data: FitData, rows: np.ndarray) -> Iterator[Any]:
    """The model after each epoch on these rows."""
    network = innermost(data.fit(model, rows))
    if not hasattr(network, "partial_fit"):
        return
    X, y = _as_the_network_sees(model, data.take(rows), data.target(rows))
    weights = {}
    if data.weight is not None and weight_argument(model):
        weights["sample_weight"] = data.weight[rows]
    while True:
        yield model
        network.partial_fit(X, y, **weights)


def epoch_losses(evaluator: Evaluator, candidate: Candidate, network: Network) -> np.ndarray:
    """Training and validation loss (2, n_epochs) on one fold, for twice the epochs allowed."""
    if network.one_epoch is None:
        return np.zeros((2, 0))
    (estimator, data), seed = evaluator.fit_data(candidate), evaluator.splits.seed
    model = fresh(estimator, seed)
    last = layers(model)[-1].estimator
    count = int(np.clip(2 * getattr(last, network.epochs), FEWEST_EPOCHS, MOST_EPOCHS))
    last.set_params(**network.one_epoch)
    folds = evaluator.splits.plan[-1]
    data = data.for_training(evaluator.encoding(candidate), folds, -1)
    train, valid = folds.rows(folds.train[-1]), folds.rows(folds.valid[-1])
    scored = thinned(train, SCORED_ROWS), thinned(valid, SCORED_ROWS)
    losses: list[list[float]] = []
    # A network that diverges raises ValueError, and its curve ends there.
    with caught_warnings(), single_threaded_blas(), seeded(model, seed), suppress(ValueError):
        for epoch, fitted in enumerate(islice(_epochs(model, data, train), count)):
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


def best_epoch(losses: np.ndarray) -> int:
    """The first that is as good as any, by a running median: one lucky epoch would not recur."""
    smooth = median_filter(losses, 2 * (len(losses) // 20) + 1, mode="mirror")
    lowest = smooth.min()
    noise = np.abs(losses - smooth)[len(losses) // 2 :].mean()
    tolerance = max(noise, AS_GOOD * min(abs(lowest), smooth[0] - lowest))
    return int(np.argmax(smooth <= lowest + tolerance)) + 1
