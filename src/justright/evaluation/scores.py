"""What is shown beside the losses: a constant's loss, RMSE and R², or accuracy and AUC."""

from typing import Any

import numpy as np

from justright.evaluation.problem import Problem
from justright.evaluation.results import Scores
from justright.evaluation.trial import Trial, per_weight, predicted
from justright.metrics.estimate import Estimate
from justright.models.fitting import predict

# Accuracy on the training rows is read off this many of them.
SHOWN_TRAINING_ROWS = 5000


def constant_trial(problem: Problem) -> Trial:
    """Always predicting the same, on the rows of the problem's sample."""
    rows = problem.sample_rows
    predictions = problem.blank_predictions(len(rows))
    sums, weights = np.zeros((2, problem.splits.n_units))
    # A large table's constant is learned and scored on the pool.
    pooled = problem.pool.rows
    for folds in problem.splits.plan:
        cell, sampled = folds.cell[pooled], folds.cell[rows]
        for train, valid in zip(folds.train, folds.valid, strict=True):
            constant, own = problem.constant(pooled[train[cell]]), pooled[valid[cell]]
            predictions[valid[sampled]] = constant
            same = np.broadcast_to(constant, (len(own), *np.shape(constant)))
            more = problem.by_unit(own, problem.metric.per_row(problem.y[own], same))
            sums, weights = sums + more[0], weights + more[1]
    return Trial(per_weight(sums, weights), weights, np.zeros(0), 0, lambda: predictions)


def from_loss(problem: Problem, loss: float, constant: float) -> dict[str, float]:
    """The scores that follow from a loss alone."""
    metric = problem.metric
    if metric.task == "regression" and metric.solver_scale is not None:
        r2 = 1 - loss / constant if constant > 0 else np.nan
        return {"rmse": float(np.sqrt(max(loss, 0) / metric.solver_scale)), "r2": r2}
    return {"accuracy": 1 - loss} if metric.name == "error_rate" else {}


def _auc(positive: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    level = np.unique(score, return_inverse=True)[1]
    hits, misses = (np.bincount(level, weight * side) for side in (positive, ~positive))
    return float(hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum()))


def _from_predictions(problem: Problem, rows: np.ndarray, found: np.ndarray) -> dict[str, float]:
    known = predicted(found)
    rows, found = rows[known], found[known]
    y, weight = problem.y[rows], problem.weights(rows)
    weight = np.ones(len(y)) if weight is None else weight
    if problem.classes is None:
        mse, spread = (
            np.average(d**2, weights=weight) for d in (y - found, y - y @ weight / weight.sum())
        )
        return {"rmse": float(np.sqrt(mse)), "r2": float(1 - mse / spread) if spread else np.nan}
    scores = {"accuracy": float(np.average(found.argmax(axis=1) == y, weights=weight))}
    present = np.flatnonzero(np.bincount(y))
    if len(present) > 1:
        against_rest = present[1:] if problem.n_classes == 2 else present
        scores["auc"] = float(np.mean([_auc(y == k, found[:, k], weight) for k in against_rest]))
    return scores


def shown_scores(
    problem: Problem, fitted: Any, trial: Trial, constant: Trial, test: Estimate | None
) -> Scores:
    folds = problem.splits.plan[0]
    level = constant.cv.value
    if "rmse" in from_loss(problem, 0, 1):
        losses = {
            "train": float(trial.train_losses.mean()),
            "cv": trial.cv.value,
            "constant": level,
        }
        scores = {name: from_loss(problem, loss, level) for name, loss in losses.items()}
        if test is not None:
            # Against the test rows' own spread, as R² is usually given.
            test_rows = folds.rows(folds.testing)
            own = np.broadcast_to(problem.constant(test_rows), len(test_rows))
            losses_there = problem.metric.per_row(problem.y[test_rows], own)
            spread = np.average(losses_there, weights=problem.weights(test_rows))
            scores["test"] = from_loss(problem, test.value, float(spread))
        return scores

    def of_fitted(rows: np.ndarray) -> dict[str, float]:
        X = problem.model_input(problem.pool.take(rows))
        return _from_predictions(problem, rows, predict(fitted, X, problem.classes, problem.rows))

    trained = problem.pooled_rows(problem.splits.tested_cells(folds), SHOWN_TRAINING_ROWS)
    scores = {
        "train": of_fitted(trained),
        "cv": _from_predictions(problem, problem.sample_rows, trial.predictions),
        "constant": _from_predictions(problem, problem.sample_rows, constant.predictions),
    }
    if "auc" in scores["constant"]:
        # Within a fold a constant ranks nothing. Only the folds' slight differences could.
        scores["constant"]["auc"] = 0.5
    if test is not None and len(test_rows := problem.pooled_rows(folds.testing)):
        scores["test"] = of_fitted(test_rows)
    return scores
