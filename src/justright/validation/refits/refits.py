"""One candidate's fits: those that are planned, and what came of those that were made."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.metrics.units import UnitLosses
from justright.models.fewer_trees import FewerTrees
from justright.table.target_encoding import TargetEncoding
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.refits.fit_data import FitData
from justright.validation.refits.fold import Fold
from justright.validation.refits.job import Outcome
from justright.validation.refits.shared_steps import MOST_KEPT_BYTES, SharedSteps
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds

Key = tuple[int, int]  # a fit's fold and slot


@dataclass(eq=False)
class Refits:
    candidate: Candidate
    estimator: Any  # seeded, and taking `data`, or what the `shared` steps make of it
    data: FitData
    plan: list[Folds]
    scorer: Scorer
    encoding: TargetEncoding | None = None
    shared: SharedSteps | None = None
    # The slots in which a forest's loss may come from fewer trees.
    fewer_trees: dict[int, FewerTrees] = field(default_factory=dict)
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    _units: dict[Key, UnitLosses] = field(default_factory=dict)

    @cached_property
    def fits(self) -> dict[Key, tuple[Folds, int]]:
        return {
            (int(folds.fold[at]), int(folds.slot[at])): (folds, at)
            for folds in self.plan
            for at in range(len(folds.train))
        }

    def fold(self, key: Key, n_scored: int) -> Fold:
        folds, at = self.fits[key]
        data = self.data.for_training(self.encoding, folds, at)
        if self.shared is None:
            return Fold(data, folds, at, n_scored)
        steps, prepared = self.shared.steps, self.shared.folds.get(key)
        return Fold(data, folds, at, n_scored, steps, prepared, MOST_KEPT_BYTES / len(self.fits))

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
                    self._units[key] = self._score(
                        rows, outcome.predictions, outcome.by_halves, slot
                    )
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

    def _score(
        self,
        rows: np.ndarray,
        predictions: np.ndarray,
        by_halves: tuple[np.ndarray, ...],
        slot: int,
    ) -> UnitLosses:
        units = self.scorer.score_fit(rows, predictions)
        if not by_halves:
            return units
        halves = (self.scorer.score_fit(rows, each).losses for each in by_halves)
        return replace(units, losses=self.fewer_trees[slot].extrapolated(units.losses, *halves))
