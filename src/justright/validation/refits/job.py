"""A worker's job: one fit on one fold, and all that is read off it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.models.adapter import unfitted
from justright.models.fewer_trees import FewerTrees, by_halves
from justright.models.fitting import innermost, ran_out_of_steps
from justright.models.introspection import layers
from justright.models.nesting import Nest
from justright.thread_warnings import caught_warnings
from justright.validation.refits.fold import Fold
from justright.validation.refits.messages import failure_of, news
from justright.validation.refits.shared_steps import PreparedFold

# A forest is grown whole after all if its further trees would change the loss by a larger share.
MOST_EXTRAPOLATED = 0.12


@dataclass(frozen=True)
class Outcome:
    """Of one model on one fold."""

    predictions: np.ndarray | None = None  # of its validation rows; None if it failed
    train_loss: float = np.nan
    converged: bool = True
    failure: str | None = None
    warnings: tuple[str, ...] = ()
    by_halves: tuple[np.ndarray, ...] = ()  # the same by each half of a forest of `FewerTrees`


@dataclass(frozen=True)
class Job:
    estimators: list[Any]  # seeded. A fit of the first holds the others, as `nest` says
    nest: Nest
    fold: Fold
    deadline: float
    fewer_trees: FewerTrees | None = None
    threads: int = 1  # for a forest to grow in

    def __call__(self) -> tuple[list[Outcome], PreparedFold | None]:
        """An outcome for each estimator, or none if it is too late to begin.

        With them comes what a pipeline's steps made of the fold, if that is new and can be kept.
        """
        if time.time() >= self.deadline:
            return [], None
        outcomes = self._from_one_fit()
        for estimator in self.estimators[len(outcomes) :]:
            alone = replace(self, estimators=[estimator], nest=Nest([0]), fewer_trees=None)
            outcomes += alone._from_one_fit()
        return outcomes, self.fold.newly_prepared

    def _from_one_fit(self) -> list[Outcome]:
        """Of the first estimators: it stops short where a shortcut does not hold."""
        outcomes: list[Outcome] = []
        truncation = self.nest.truncation
        try:
            with caught_warnings() as warnings:
                fitted, predict = self._fit()
                for value in self.nest.values:
                    if truncation is not None:
                        truncation.cut(innermost(fitted), value)
                    if (outcome := self._read(fitted, predict)) is None:
                        break
                    outcomes.append(replace(outcome, warnings=news(warnings)))
        except Exception as error:  # A user's estimator can raise anything.
            if truncation is None and self.fewer_trees is None:
                return [Outcome(failure=failure_of(error))]
        return outcomes

    def _fit(self) -> tuple[Any, Callable[[Any], np.ndarray]]:
        model = unfitted(self.estimators[0])
        last = layers(model)[-1].estimator
        if self.nest.truncation is not None:
            self.nest.truncation.prepare(last, self.nest.values)
        if self.fewer_trees is not None:
            last.set_params(n_estimators=self.fewer_trees.n_grown)
        if self.threads > 1:
            last.set_params(n_jobs=self.threads)
        fitted, predict = self.fold.fit(model)
        if self.threads > 1:  # Threads would add up the trees' predictions in any order.
            innermost(fitted).set_params(n_jobs=1)
        return fitted, predict

    def _read(self, fitted: Any, predict: Callable[[Any], np.ndarray]) -> Outcome | None:
        fold, rows, converged = self.fold, self.fold.valid, not ran_out_of_steps(fitted)
        found = [predict(fitted), *(by_halves(fitted, predict) if self.fewer_trees else ())]
        if not np.isfinite(found).all():
            raise ValueError("its predictions are not all finite numbers")
        valid = [each[: len(rows)] for each in found]
        train_losses = [fold.train_loss(each[len(rows) :]) for each in found]
        if self.fewer_trees is None:
            return Outcome(valid[0], train_losses[0], converged)
        losses = [fold.data.loss(rows, each) for each in valid]
        change = abs(self.fewer_trees.extrapolated(*losses) - losses[0])
        if not change <= MOST_EXTRAPOLATED * losses[0]:
            return None
        train_loss = max(self.fewer_trees.extrapolated(*train_losses), 0.0)
        return Outcome(valid[0], train_loss, converged, by_halves=tuple(valid[1:]))
