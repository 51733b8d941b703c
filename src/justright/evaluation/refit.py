"""Trials of any estimator, by fitting it again on each fold."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from justright.evaluation.folds import Folds
from justright.evaluation.problem import Problem
from justright.evaluation.trial import Trial, per_weight
from justright.evaluation.workers import Workers
from justright.limits import MAX_ROWS
from justright.metrics.losses import Metric
from justright.models.fitting import fit, fresh, predict, ran_out_of_steps, unfitted
from justright.progress import announce
from justright.table.rows import take_rows
from justright.table.sampling import thinned

LONGEST_FAILURE = 200


@dataclass(frozen=True)
class Data:
    """What a worker needs of a problem."""

    X: Any
    y: np.ndarray
    classes: np.ndarray | None
    weight: np.ndarray | None
    groups: np.ndarray | None
    metric: Metric
    is_flat: bool

    @classmethod
    def of(cls, problem: Problem, on_matrix: bool = False) -> "Data":
        X, groups = problem.matrix if on_matrix else problem.X, problem.splits.request.groups
        flat = problem.is_flat and not on_matrix
        return cls(X, problem.y, problem.classes, problem.weight, groups, problem.metric, flat)

    def rows(self, rows: np.ndarray) -> Any:
        table = take_rows(self.X, rows)
        return np.asarray(table)[:, 0] if self.is_flat else table

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """y as the user gave it."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def fit(self, estimator: Any, rows: np.ndarray) -> Any:
        weight, groups = (None if v is None else v[rows] for v in (self.weight, self.groups))
        return fit(estimator, self.rows(rows), self.labels(rows), weight, groups)

    def predict(self, fitted: Any, rows: np.ndarray, n_fitted: int) -> np.ndarray:
        return predict(fitted, self.rows(rows), self.classes, n_fitted)

    def mean_loss(self, rows: np.ndarray, predictions: np.ndarray) -> float:
        weight = None if self.weight is None else self.weight[rows]
        return float(np.average(self.metric.per_row(self.y[rows], predictions), weights=weight))


@dataclass(frozen=True)
class Outcome:
    """Of one fit."""

    predictions: np.ndarray | None = None
    train_loss: float = np.nan
    converged: bool = True
    failure: str | None = None


def failure_of(error: Exception) -> str:
    """On one line, and short enough for a note."""
    first_line = str(error).strip().partition("\n")[0]
    return (
        f"{type(error).__name__}: {textwrap.shorten(first_line, LONGEST_FAILURE, placeholder=' …')}"
    )


def _refit(estimator: Any, data: Data, folds: Folds, at: int, most_scored: int) -> Outcome:
    train, valid = folds.rows(folds.train[at]), folds.rows(folds.valid[at])
    try:
        fitted = data.fit(unfitted(estimator), train)
        # One call predicts both sets: for small tables the call costs more than the rows.
        scored = thinned(train, most_scored) if most_scored else train[:0]
        found = data.predict(fitted, np.concatenate([valid, scored]), len(train))
        if not np.isfinite(found).all():
            raise ValueError("its predictions are not all finite numbers")
    except Exception as error:  # A user's estimator can raise anything.
        return Outcome(failure=failure_of(error))
    train_loss = data.mean_loss(scored, found[len(valid) :]) if most_scored else np.nan
    return Outcome(found[: len(valid)], train_loss, not ran_out_of_steps(fitted))


@dataclass(eq=False)
class Entrant:
    """An estimator on a plan of fits, with the outcomes so far."""

    problem: Problem
    estimator: Any
    on_matrix: bool = False  # it takes the prepared matrix, not the user's X
    plan: list[Folds] | None = None
    most_scored: int = MAX_ROWS  # of the training rows
    outcomes: dict[tuple[int, int], Outcome] = field(default_factory=dict)

    @cached_property
    def fits(self) -> list[tuple[Folds, int]]:
        plan = self.problem.splits.plan if self.plan is None else self.plan
        return [(folds, at) for folds in plan for at in range(len(folds.train))]

    @cached_property
    def _ready(self) -> tuple[Any, Data]:
        estimator = fresh(self.estimator, self.problem.seed, one_thread=True)
        return estimator, Data.of(self.problem, self.on_matrix)

    def tasks(self, folds_wanted: Collection[int] | None) -> dict[tuple[int, int], Any]:
        keyed = {(int(f.fold[at]), int(f.slot[at])): (f, at) for f, at in self.fits}
        return {
            key: partial(_refit, *self._ready, folds, at, self.most_scored)
            for key, (folds, at) in keyed.items()
            if key not in self.outcomes and (folds_wanted is None or key[0] in folds_wanted)
        }

    def trials(self, n_slots: int) -> list[Trial]:
        return [self.trial(slot) for slot in range(n_slots)]

    def trial(self, slot: int = 0) -> Trial:
        """Over the folds that have been fitted."""
        problem = self.problem
        sums, weights = np.zeros((2, problem.splits.n_units))
        done: list[tuple[np.ndarray, np.ndarray, Outcome]] = []
        sizes, failure = [], None
        for folds, at in self.fits:
            outcome = self.outcomes.get((int(folds.fold[at]), slot))
            if outcome is None or folds.slot[at] != slot:
                continue
            if outcome.predictions is None:
                failure = outcome.failure
                continue
            rows = folds.rows(folds.valid[at])
            more = problem.by_unit(
                rows, problem.metric.per_row(problem.y[rows], outcome.predictions)
            )
            sums, weights = sums + more[0], weights + more[1]
            done.append((rows, outcome.predictions, outcome))
            sizes.append(folds.sizes[at])

        def predictions() -> np.ndarray:
            found = problem.blank_predictions(len(problem.y))
            for rows, values, _ in done:
                found[rows] = values
            return found[problem.sample_rows]

        return Trial(
            per_weight(sums, weights),
            weights,
            np.array([outcome.train_loss for _, _, outcome in done]),
            float(np.mean(sizes or [0])),
            predictions,
            all(outcome.converged for _, _, outcome in done),
            failure,
        )


Work = list[tuple[tuple[int, int], Entrant, Callable[[], Outcome]]]


def _lacking(entrants: Sequence[Entrant], folds: Collection[int] | None) -> Work:
    work = [(key, e, task) for e in entrants for key, task in e.tasks(folds).items()]
    # Fold by fold, so that all have been compared on something when time runs out. The largest
    # fit comes first, so that the workers end together.
    return sorted(work, key=lambda item: (item[0][0], -item[0][1]))


def _record(work: Work, outcomes: Iterable[Outcome | None], stage: str) -> None:
    for done, outcome in enumerate(outcomes, 1):
        key, entrant, _ = work[done - 1]
        if outcome is not None:
            entrant.outcomes[key] = outcome
        announce(stage, done, len(work))


def run(
    workers: Workers,
    entrants: Sequence[Entrant],
    stage: str,
    folds: Collection[int] | None = None,
    deadline: float = float("inf"),
) -> None:
    """Make the fits that these entrants still lack, on all folds or some."""
    work = _lacking(entrants, folds)
    announce(stage, 0, len(work))
    _record(work, workers.run([task for *_, task in work], deadline), stage)


def begin(
    workers: Workers, entrants: Sequence[Entrant], stage: str, folds: list[int], deadline: float
) -> Callable[[], None]:
    """`run` in two steps: the fits start now if the workers can, and the function ends them."""
    work = _lacking(entrants, folds)
    wait = workers.begin([task for *_, task in work], deadline)

    def finish() -> None:
        _record(work, wait(), stage)
        run(workers, entrants, stage, folds, deadline)

    return finish
