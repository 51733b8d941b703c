"""A neural network's losses, epoch by epoch."""

import warnings
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.evaluation.fitting import fresh, innermost
from justright.evaluation.layers import layers
from justright.evaluation.refit import Data
from justright.evaluation.subject import Refitted
from justright.linear.estimators import thinned
from justright.linear.threads import single_threaded_blas
from justright.progress import announce

FEWEST_EPOCHS, MOST_EPOCHS = 100, 500
SCORED_ROWS = 1000
# Training stops this many epochs after twice the best one.
PATIENCE = 40


def _as_the_network_sees(fitted: Any, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    if isinstance(fitted, Pipeline):
        transformed = fitted[:-1].transform(X) if len(fitted) > 1 else X
        return _as_the_network_sees(fitted[-1], transformed, y)
    if hasattr(fitted, "regressor_"):
        target = np.ravel(fitted.transformer_.transform(y[:, None]))
        return _as_the_network_sees(fitted.regressor_, X, target)
    return X, y


def epoch_losses(subject: Refitted) -> np.ndarray:
    """Training and validation loss (2, n_epochs) on one fold, for twice the epochs allowed."""
    entrant, problem = subject.main, subject.problem
    model = fresh(entrant.estimator, problem.seed)
    network = layers(model)[-1].estimator
    if network.solver == "lbfgs":
        return np.zeros((2, 0))
    count = int(np.clip(2 * network.max_iter, FEWEST_EPOCHS, MOST_EPOCHS))
    # With a number for a seed, every `partial_fit` would shuffle the rows in the same way.
    shuffler = np.random.RandomState(problem.seed)
    network.set_params(max_iter=1, early_stopping=False, random_state=shuffler)

    data, (folds, at) = Data.of(problem, subject.on_matrix), entrant.fits[-1]
    train, valid = folds.rows(folds.train[at]), folds.rows(folds.valid[at])
    scored = thinned(train, SCORED_ROWS), thinned(valid, SCORED_ROWS)
    losses: list[list[float]] = []
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        network = innermost(data.fit(model, train))
        if not hasattr(network, "partial_fit"):
            return np.zeros((2, 0))
        seen = _as_the_network_sees(model, data.rows(train), data.labels(train))
        for epoch in range(count):
            announce("Following the epochs", epoch, count)
            found = data.predict(model, np.concatenate(scored), len(train))
            sides = zip(scored, np.split(found, [len(scored[0])]), strict=True)
            losses.append([data.mean_loss(rows, predictions) for rows, predictions in sides])
            if epoch > 2 * np.argmin([validation for _, validation in losses]) + PATIENCE:
                break
            network.partial_fit(*seen)
    return np.array(losses).T
