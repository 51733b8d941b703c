"""Fit and test a model, and give the familiar scores that are shown beside its losses."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.analysis.operating_point import validation_confusion
from justright.api.results import Scores
from justright.metrics.classification import RocAuc
from justright.metrics.confusion import Confusion
from justright.metrics.estimate import Estimate
from justright.metrics.losses import SquaredError
from justright.metrics.names import ScoreChange, as_score, is_score
from justright.progress import announce
from justright.remedies.remedy import Remedy
from justright.validation.cv_result import CVResult
from justright.validation.dataset import Dataset
from justright.validation.evaluator import Evaluator

# Accuracy on the training rows is read off this many of them.
SHOWN_TRAINING_ROWS = 5000


@dataclass(frozen=True)
class Tested:
    """A model that has been validated, and then fitted once more and tested."""

    result: CVResult
    constant: CVResult
    model: Any
    test_loss: Estimate | None
    scores: Scores
    confusion: Confusion | None

    def fields(self, evaluator: Evaluator) -> dict[str, Any]:
        """Those that a `Selection` and a `Diagnosis` share."""
        return {
            "model": self.model,
            "train_loss": self.result.train_loss(evaluator.splits.n_learning),
            "cv_loss": self.result.loss,
            "test_loss": self.test_loss,
            "constant_loss": self.constant.loss,
            "scores": self.scores,
            "confusion": self.confusion,
        }


def fit_and_test(evaluator: Evaluator, result: CVResult) -> Tested:
    announce("Fitting the model")
    candidate, constant = result.candidate, evaluator.scorer.constant
    # Timed after the folds, since a first fit also pays for loading its library.
    timed = evaluator.budget.timing_a_fit(evaluator.threads_for(candidate))
    with nullcontext() if candidate.is_polynomial else timed:
        model = evaluator.fit(candidate)
    test_loss = evaluator.test(candidate, model)
    if isinstance(evaluator.metric, SquaredError):
        scores = _from_losses(evaluator, result, constant, test_loss)
    else:
        deciding = evaluator.deciding(candidate)
        decided = result if deciding is evaluator else deciding.evaluate(candidate)
        scores = _from_predictions(deciding, decided, constant, model)
    if confusion := validation_confusion(evaluator, result):
        scores["cv"] |= confusion.scores
    if (metric := evaluator.metric).averages_folds:
        estimates = {"cv": result.loss, "constant": constant.loss, "test": test_loss}
        losses = {side: each.value for side, each in estimates.items() if each is not None}
        names = [metric.name, *["auc"] * (metric.name == "roc_auc")]
        for side, loss in (losses | {"train": result.mean_train_loss}).items():
            scores[side] |= dict.fromkeys(names, as_score(metric.name, loss))
    return Tested(result, constant, model, test_loss, scores, confusion)


def with_scores(remedies: list[Remedy], metric: str, loss: float) -> list[Remedy]:
    """Each with the score that its gain would bring, if the metric is a score."""
    if not is_score(metric):
        return remedies
    return [
        replace(each, score=ScoreChange(metric, 1 - loss, 1 - loss * (1 - each.gain.value)))
        for each in remedies
    ]


def _from_losses(
    evaluator: Evaluator, result: CVResult, constant: CVResult, test_loss: Estimate | None
) -> Scores:
    metric, data, level = evaluator.metric, evaluator.data, constant.loss.value
    losses = {"train": result.mean_train_loss, "cv": result.loss.value, "constant": level}
    scores = {name: metric.scores(loss, level) for name, loss in losses.items()}
    if test_loss is not None:
        # Against the test rows' own spread, as R² is usually given.
        rows = evaluator.splits.rows(evaluator.splits.test_cells)
        mean = np.broadcast_to(evaluator.scorer.best_constant(rows), len(rows))
        spread = metric.value(data.y[rows], mean, data.weights(rows))
        scores["test"] = metric.scores(test_loss.value, spread)
    return scores


def _from_predictions(
    evaluator: Evaluator, result: CVResult, constant: CVResult, model: Any
) -> Scores:
    splits, scorer = evaluator.splits, evaluator.sample.scorer

    def of_model(rows: np.ndarray) -> dict[str, float]:
        return _scores(evaluator.data, rows, evaluator.predict(model, rows))

    def out_of_fold(result: CVResult) -> dict[str, float]:
        rows = scorer.rows_predicted(result.predictions)
        return _scores(scorer.data, rows, scorer.values(result.predictions, rows))

    scores = {
        "train": of_model(evaluator.rows_in_memory(splits.training_cells, SHOWN_TRAINING_ROWS)),
        "cv": out_of_fold(result),
        "constant": out_of_fold(constant),
    }
    if evaluator.is_cross_fitted(result.candidate):
        # The training loss is of rows that were encoded without their own targets. These are not.
        scores["train"] = dict.fromkeys(scores["train"], np.nan)
    if "auc" in scores["constant"]:
        # Within a fold a constant ranks nothing. Only the folds' slight differences could.
        scores["constant"]["auc"] = 0.5
    if len(test_rows := evaluator.rows_in_memory(splits.test_cells)):
        scores["test"] = of_model(test_rows)
    return scores


def _scores(data: Dataset, rows: np.ndarray, found: np.ndarray) -> dict[str, float]:
    y, weight = data.y[rows], data.weights(rows)
    weight = np.ones(len(y)) if weight is None else weight
    if not data.n_classes:
        mse, spread = (
            np.average(d**2, weights=weight) for d in (y - found, y - y @ weight / weight.sum())
        )
        return {"rmse": float(np.sqrt(mse)), "r2": float(1 - mse / spread) if spread else np.nan}
    scores = {"accuracy": float(np.average(found.argmax(axis=1) == y, weights=weight))}
    if len(np.unique(y)) > 1:
        auc = RocAuc("auc", positive=1 if data.n_classes == 2 else None)
        scores["auc"] = 1 - auc.value(y, found, weight)
    return scores
