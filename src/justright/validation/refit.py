"""Cross-validate any estimator, by fitting it again on each fold."""

import textwrap
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from justright.errors import InputError
from justright.metrics.metric import Metric
from justright.metrics.units import UnitLosses
from justright.models.adapter import is_pairwise, unfitted
from justright.models.families.registry import library_of
from justright.models.fitting import fit, predict, ran_out_of_steps
from justright.models.introspection import layers
from justright.parallel import Workers
from justright.progress import announce
from justright.table.rows import take_rows
from justright.table.sampling import thinned
from justright.table.target_encoding import TargetEncoding
from justright.table.transformer import KeepColumns
from justright.thread_warnings import caught_warnings
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.frozen import GivenPredictions
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds

LONGEST_MESSAGE = 200
# scikit-learn's `Parallel` can mistake another thread's warning filters for none, and its
# calibration cannot see that weights reach a pipeline's step.
_SPURIOUS_WARNINGS = ("sklearn.utils.parallel", "Since Pipeline does not appear")


@dataclass(frozen=True)
class FitData:
    """What a worker needs of a dataset. X is the user's table, or the prepared matrix."""

    X: Any
    y: np.ndarray
    classes: np.ndarray | None
    weight: np.ndarray | None
    groups: np.ndarray | None
    is_flat: bool
    metric: Metric
    seed: int
    y_like: np.ndarray | None
    given: np.ndarray | None  # the predictions of a frozen model
    encoded: np.ndarray | None = None  # the matrix's last columns, as one training set encodes them

    @classmethod
    def of(cls, scorer: Scorer, matrix: Any = None) -> "FitData":
        data, metric, seed = scorer.data, scorer.metric, scorer.splits.seed
        X, is_flat = (data.X, data.is_flat) if matrix is None else (matrix, False)
        y_like = data.y_like if matrix is None else None
        per_row = (data.y, data.classes, data.weight, data.groups)
        return cls(X, *per_row, is_flat, metric, seed, y_like, data.predictions)

    def for_training(self, encoding: TargetEncoding | None, folds: Folds, at: int) -> "FitData":
        """With a matrix that holds no labels but those of this fit's training rows."""
        if encoding is None:
            return self
        return replace(self, encoded=encoding.encoded(folds.rows(folds.train[at])))

    def take(self, rows: np.ndarray) -> Any:
        table = take_rows(self.X, rows)
        if self.encoded is not None:
            table[:, -self.encoded.shape[1] :] = self.encoded[rows]
        return np.asarray(table)[:, 0] if self.is_flat else table

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """With the user's classes."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def target(self, rows: np.ndarray) -> np.ndarray:
        """y as the user gave it: PyTorch needs its dtype, and would broadcast another shape."""
        y, like = self.labels(rows), self.y_like
        if like is None or like.dtype.kind not in "biuf":
            return y
        return y.astype(like.dtype, copy=False).reshape(-1, *like.shape[1:])

    def fit(self, estimator: Any, rows: np.ndarray) -> Any:
        weight, groups = (None if v is None else v[rows] for v in (self.weight, self.groups))
        X, y = self.take(rows), self.target(rows)
        if not is_pairwise(estimator) or len(rows) == X.shape[1]:
            return fit(estimator, X, y, weight, groups, self.seed)
        # A precomputed kernel has a column for each row, and a fit reads those of its own rows.
        front = KeepColumns(rows.tolist()).fit(X)
        fitted = fit(estimator, front.transform(X), y, weight, groups, self.seed)
        return Pipeline([("columns", front), ("model", fitted)])

    def predict(self, fitted: Any, rows: np.ndarray, n_fitted: int) -> np.ndarray:
        if self.given is not None and isinstance(fitted, GivenPredictions):
            return self.given[rows]
        return predict(
            fitted, self.take(rows), self.classes, n_fitted, self.metric.reads == "labels"
        )

    def loss(self, rows: np.ndarray, predictions: np.ndarray) -> float:
        weight = None if self.weight is None else self.weight[rows]
        return self.metric.value(self.y[rows], predictions, weight)


@dataclass(frozen=True)
class Outcome:
    """Of one fit."""

    predictions: np.ndarray | None = None  # of its validation rows; None if it failed
    train_loss: float = np.nan
    converged: bool = True
    failure: str | None = None
    warnings: tuple[str, ...] = ()


def one_line(message: str) -> str:
    """Short enough for a note."""
    return textwrap.shorten(message.strip().partition("\n")[0], LONGEST_MESSAGE, placeholder=" …")


def failure_of(error: Exception) -> str:
    return f"{type(error).__name__}: {one_line(str(error))}"


def _is_news(warning: Warning) -> bool:
    """Whether it is about the model or the data, and has no note of its own."""
    is_spurious = any(text in str(warning) for text in _SPURIOUS_WARNINGS)
    is_relevant = isinstance(warning, UserWarning | RuntimeWarning)
    return is_relevant and not is_spurious and not isinstance(warning, ConvergenceWarning)


def cannot_fit(candidate: Candidate, failure: str) -> InputError:
    library = library_of(layers(candidate.estimator)[-1].estimator)
    hint = "" if candidate.takes_matrix else library.hint(failure)
    return InputError(f"The model cannot be fitted: {failure.rstrip('.')}. {hint}".rstrip())


def _refit(
    estimator: Any, data: FitData, folds: Folds, at: int, n_scored: int, deadline: float
) -> Outcome | None:
    """Make the fit at this position of `folds`, unless it is too late to begin.

    The training loss is read off up to `n_scored` rows.
    """
    if time.time() >= deadline:
        return None
    train, valid = folds.rows(folds.train[at]), folds.rows(folds.valid[at])
    scored = thinned(train, n_scored) if n_scored else train[:0]
    try:
        with caught_warnings() as warnings:
            fitted = data.fit(unfitted(estimator), train)
            # One call predicts both sets: for small tables the call costs more than the rows.
            found = data.predict(fitted, np.concatenate([valid, scored]), len(train))
        if not np.isfinite(found).all():
            raise ValueError("its predictions are not all finite numbers")
    except Exception as error:  # A user's estimator can raise anything.
        return Outcome(failure=failure_of(error))
    return Outcome(
        predictions=found[: len(valid)],
        train_loss=data.loss(scored, found[len(valid) :]) if n_scored else np.nan,
        converged=not ran_out_of_steps(fitted),
        warnings=tuple(one_line(str(each)) for each in warnings if _is_news(each)),
    )


@dataclass(eq=False)
class Refits:
    """A candidate on a plan of fits, with the outcomes so far. A fit is known by (fold, slot)."""

    candidate: Candidate
    estimator: Any  # seeded, and taking `data`
    data: FitData
    plan: list[Folds]
    scorer: Scorer
    encoding: TargetEncoding | None = None
    outcomes: dict[tuple[int, int], Outcome] = field(default_factory=dict)
    _units: dict[tuple[int, int], UnitLosses] = field(default_factory=dict)

    @cached_property
    def fits(self) -> dict[tuple[int, int], tuple[Folds, int]]:
        return {
            (int(folds.fold[at]), int(folds.slot[at])): (folds, at)
            for folds in self.plan
            for at in range(len(folds.train))
        }

    def task(self, key: tuple[int, int], n_scored: int, deadline: float) -> Any:
        folds, at = self.fits[key]
        data = self.data.for_training(self.encoding, folds, at)
        return partial(_refit, self.estimator, data, folds, at, n_scored, deadline)

    def result(self, slot: int = 0) -> CVResult:
        """Over the folds that have been fitted."""
        made = {
            key: self.outcomes[key] for key in self.fits if key[1] == slot and key in self.outcomes
        }
        fitted, predicted, sizes = {}, [], []
        for key, outcome in made.items():
            if outcome.predictions is not None:
                folds, at = self.fits[key]
                rows = folds.rows(folds.valid[at])
                if key not in self._units:
                    self._units[key] = self.scorer.score_fit(rows, outcome.predictions)
                fitted[key] = outcome
                predicted.append((self.scorer.data.row_ids(rows), outcome.predictions))
                sizes.append(folds.sizes[at])
        return CVResult(
            self.candidate,
            units=self.scorer.pooled([self._units[key] for key in fitted]),
            folds=[fold for fold, _ in fitted],
            train_losses=np.array([each.train_loss for each in fitted.values()]),
            n_train=float(np.mean(sizes or [0])),
            predictions=Predictions.joined(predicted),
            converged=all(each.converged for each in fitted.values()),
            failure=next((each.failure for each in made.values() if each.failure), None),
            warnings=tuple(dict.fromkeys(text for each in made.values() for text in each.warnings)),
        )


def run_refits(
    workers: Workers,
    refits: Sequence[Refits],
    stage: str,
    folds: Collection[int] | None,
    deadline: float,
    n_scored: int,
) -> None:
    """Make the fits that are still lacking, on these folds or on all."""
    lacking = [
        (key, each)
        for each in dict.fromkeys(refits)
        for key in each.fits
        if key not in each.outcomes and (folds is None or key[0] in folds)
    ]
    # Fold by fold, so that all have been compared on something when time runs out. The largest
    # fit comes first, so that the workers end together.
    lacking.sort(key=lambda item: (item[0][0], -item[0][1]))
    tasks = [each.task(key, n_scored, deadline) for key, each in lacking]
    announce(stage, 0, len(tasks))
    for done, outcome in enumerate(workers.run(tasks)):
        key, each = lacking[done]
        if outcome is not None:
            each.outcomes[key] = outcome
        announce(stage, done + 1, len(tasks))
