"""Decide how candidates are refitted: after which shared steps, and with how many trees."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from justright.metrics.shifts import AfterAdjusting
from justright.models.fewer_trees import FewerTrees
from justright.models.fitting import fresh
from justright.models.introspection import transformers
from justright.table.target_encoding import TargetEncoding
from justright.validation.candidate import Candidate
from justright.validation.refits.fit_data import FitData
from justright.validation.refits.refits import Refits
from justright.validation.refits.shared_steps import SharedSteps
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds

# With fewer rows a fold's loss is too rough to extrapolate, and a whole forest is soon grown.
ROWS_FOR_FEWER_TREES = 1000
# A candidate's estimator, its data, and any encoding of that by the target.
Inputs = tuple[Any, FitData, TargetEncoding | None]


@dataclass(eq=False)
class RefitPlanner:
    """The part of an `Evaluator` that serves all models but polynomials."""

    scorer: Scorer
    _planned: dict[tuple[Candidate, FewerTrees | None], Refits] = field(default_factory=dict)
    _shared: SharedSteps | None = None  # those of the first pipeline

    def on_folds(self, candidate: Candidate, inputs: Inputs, fewer_trees: bool) -> Refits:
        """On the splits' own folds, with any fits that it has had there."""
        key = candidate, self._fewer_trees(candidate) if fewer_trees else None
        if key not in self._planned:
            plan, rough_slots = self.scorer.splits.plan, [0] if fewer_trees else []
            self._planned[key] = self._sharing(self.on_plan(candidate, inputs, plan, rough_slots))
        return self._planned[key]

    def on_plan(
        self, candidate: Candidate, inputs: Inputs, plan: list[Folds], rough_slots: Collection[int]
    ) -> Refits:
        """A forest grows fewer trees in the `rough_slots`."""
        estimator, data, encoding = inputs
        estimator = fresh(estimator, self.scorer.splits.seed, one_thread=True)
        fewer = self._fewer_trees(candidate)
        by_slot = {} if fewer is None else dict.fromkeys(rough_slots, fewer)
        return Refits(candidate, estimator, data, plan, self.scorer, encoding, fewer_trees=by_slot)

    def _fewer_trees(self, candidate: Candidate) -> FewerTrees | None:
        metric = self.scorer.metric
        # A threshold or a calibration is learned from the predictions, which must then be exact.
        is_adjusted = metric.reads == "labels" or isinstance(metric, AfterAdjusting)
        if is_adjusted or self.scorer.splits.n_learning < ROWS_FOR_FEWER_TREES:
            return None
        return FewerTrees.of(candidate.estimator)

    def _sharing(self, refits: Refits) -> Refits:
        if refits.candidate.takes_matrix:
            return refits
        if self._shared is None and transformers(refits.candidate.estimator):
            self._shared = SharedSteps.of(refits.estimator)
        rest = self._shared.rest_of(refits.estimator, refits.data.classes) if self._shared else None
        return refits if rest is None else replace(refits, estimator=rest, shared=self._shared)
