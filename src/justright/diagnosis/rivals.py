"""The reference models, being fitted fold by fold."""

from collections.abc import Collection

from justright.diagnosis.attempts import Member
from justright.diagnosis.budget import Budget
from justright.diagnosis.spread import folds_for_spread
from justright.evaluation.problem import Problem
from justright.evaluation.refit import Entrant, begin, run
from justright.evaluation.subject import Refitted, Subject
from justright.evaluation.workers import Workers
from justright.models.reference import reference_models

# The share of the time budget that is spent when the references must be done.
PANEL_ENDS = 0.65
# A reference's training loss only steers a guess at its curve, so a few rows will do.
GLANCED_TRAINING_ROWS = 300
STAGE = "Fitting reference models"


class Rivals:
    """Worker processes that are running start on the first folds at once, in the background."""

    def __init__(self, sample: Problem, workers: Workers, budget: Budget) -> None:
        self.workers, self.budget = workers, budget
        shape = (sample.learning_rows, len(sample.preparation.names), sample.n_classes)
        self._entered = {
            Refitted(sample, each.estimator, workers, True, most_scored=GLANCED_TRAINING_ROWS): each
            for each in reference_models(sample.task, *shape, sample.is_sparse, sample.seed)
        }
        first = folds_for_spread(sample)[-2:]
        self._finish = begin(workers, self._entrants, STAGE, first, budget.deadline(PANEL_ENDS))

    @property
    def _entrants(self) -> list[Entrant]:
        return [subject.main for subject in self._entered]

    def first_tried(self) -> list[Member]:
        """All of them, on the folds that were begun."""
        self._finish()
        return self._members()

    def tried(self, folds: list[int]) -> list[Member]:
        """Those that are still in, with their trials on these folds and any earlier ones."""
        run(self.workers, self._entrants, STAGE, folds, self.budget.deadline(PANEL_ENDS))
        return self._members()

    def _members(self) -> list[Member]:
        return [Member(r.name, s, s.main.trial(), r.memorizes) for s, r in self._entered.items()]

    def keep(self, subjects: Collection[Subject]) -> None:
        self._entered = {s: reference for s, reference in self._entered.items() if s in subjects}
