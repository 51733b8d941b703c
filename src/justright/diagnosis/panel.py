"""The reference models on the problem's folds, their average, and the floor that they suggest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor

from justright.diagnosis.attempts import Attempt, Member
from justright.diagnosis.budget import Budget
from justright.diagnosis.gains import compare
from justright.diagnosis.references import blend_weights, reference_models
from justright.diagnosis.spread import HALVES, folds_for_spread, last_folds, spread
from justright.evaluation.describe import describe
from justright.evaluation.problem import Problem
from justright.evaluation.refit import run
from justright.evaluation.search import Search
from justright.evaluation.selection import candidate
from justright.evaluation.subject import BuiltIn, Refitted, Subject
from justright.evaluation.trial import Trial, mean_and_error, predicted
from justright.evaluation.workers import Workers
from justright.linear.path import FOR_SKETCHING

# The share of the time budget that is spent when the references must be done.
PANEL_ENDS = 0.65
# A member with less weight than this is not worth its place in the average.
LEAST_WEIGHT = 0.1
# A reference without weight stays in while it trails the average by less than this share.
CLOSE_BEHIND = 0.02
# A reference's training loss only steers a guess at its curve, so a few rows will do.
GLANCED_TRAINING_ROWS = 300
# The references stop no sooner than this many validation rows: fewer may hide their own error.
SETTLING_ROWS = 1200


@dataclass(frozen=True)
class Panel:
    problem: Problem
    members: list[Member]  # the best polynomial, and then the references
    workers: Workers
    dropped: Sequence[Member] = ()  # found hopeless on the first folds

    @classmethod
    def convene(
        cls,
        problem: Problem,
        default: Search,
        workers: Workers,
        budget: Budget,
        shortfall: Callable[["Panel"], float],
    ) -> "Panel":
        """Fit the references on the last few folds, and the hopeful ones on as many as it takes.

        `shortfall` says how many times its validation rows a panel needs. Up to 1, it is done.
        """
        sample, best = problem.sample, default.choose("lowest")
        polynomial = candidate(default, best)
        name = f"a {describe(polynomial.estimator)}"
        first = Member(name, polynomial, problem.on_sample(default.trial(best)), False)
        shape = (sample.learning_rows, len(sample.preparation.names), sample.n_classes)
        references = reference_models(sample.task, *shape, sample.is_sparse, sample.seed)
        subjects = [
            Refitted(sample, each.estimator, workers, True, most_scored=GLANCED_TRAINING_ROWS)
            for each in references
        ]
        entered = list(zip(references, subjects, strict=True))

        def tried(folds: list[int]) -> "Panel":
            entrants = [subject.main for _, subject in entered]
            run(workers, entrants, "Fitting reference models", folds, budget.deadline(PANEL_ENDS))
            found = (Member(r.name, s, s.main.trial(), r.memorizes) for r, s in entered)
            return cls(problem, [first, *(each for each in found if each.trial.usable)], workers)

        early = tried(folds_for_spread(sample)[-2:])
        for reference, subject in entered:
            if failure := subject.main.trial().failure:
                problem.notes.append(f"Skipped {reference.name}, which failed: {failure}")
        hopeful = [member.subject for member in early.members if early.is_hopeful(member)]
        entered = [(reference, subject) for reference, subject in entered if subject in hopeful]
        numbers = sample.splits.fold_numbers
        # One stretch of time does not speak for the others.
        folds = numbers if sample.splits.looks_forward else last_folds(sample, SETTLING_ROWS)
        panel = tried(folds)
        if folds != numbers and (factor := shortfall(panel)) > 1:
            count = ceil(min(factor * len(folds), len(numbers)))
            panel = tried(numbers[-count:])
        budget.check(PANEL_ENDS)
        return replace(panel, dropped=[m for m in early.members[1:] if m.subject not in hopeful])

    def is_hopeful(self, member: Member) -> bool:
        """Whether it has a part in the average, or could yet earn one."""
        ratio, error = compare(member.trial, self.trial, 1e-300)
        return bool(self.weights[self.members.index(member)] or ratio < max(error, CLOSE_BEHIND))

    @cached_property
    def _rows(self) -> np.ndarray:
        """The rows of the sample that every member has predicted."""
        return predicted(*(member.trial.predictions for member in self.members))

    def _weights_on(self, rows: np.ndarray) -> np.ndarray:
        sample = self.problem.sample
        predictions = [member.trial.predictions[rows] for member in self.members]
        weights = blend_weights(predictions, sample.y[rows], sample.weights(rows), sample.n_classes)
        weights = np.where(weights >= min(LEAST_WEIGHT, weights.max()), weights, 0.0)
        return weights / weights.sum()

    @cached_property
    def weights(self) -> np.ndarray:
        return self._weights_on(self._rows)

    @cached_property
    def trial(self) -> Trial:
        """Of the average. Each row is predicted with weights that were learned on other rows."""
        sample, rows = self.problem.sample, self._rows
        predictions = sample.blank_predictions(len(sample.y))
        # Three parts, each of whole units.
        part = np.unique(sample.splits.unit[rows], return_inverse=True)[1] % 3
        for held in range(part.max() + 1):
            own = rows[part == held]
            weights = self._weights_on(rows[part != held]) if part.max() else self.weights
            predictions[own] = self._average(
                weights, [m.trial.predictions[own] for m in self.members]
            )
        train = self.weights @ [member.trial.train_losses.mean() for member in self.members]
        like = replace(self.members[-1].trial, train_losses=np.array([train]))
        return sample.scored(predictions, like)

    @property
    def trials(self) -> list[Trial]:
        """Of the average, and of each member. They need not cover every fold."""
        return [self.trial, *(member.trial for member in self.members)]

    @staticmethod
    def _average(weights: np.ndarray, predictions: list[Any]) -> np.ndarray:
        return np.tensordot(weights, predictions, 1)

    @property
    def chosen(self) -> list[tuple[float, Member]]:
        pairs = zip(self.weights.round(2).tolist(), self.members, strict=True)
        return sorted((pair for pair in pairs if pair[0]), key=lambda pair: -pair[0])

    @property
    def name(self) -> str:
        names = [m.name if m is not self.members[0] else "a polynomial" for _, m in self.chosen]
        if len(names) == 1:
            return self.chosen[0][1].name
        return f"an average of {', '.join(names[:-1])} and {names[-1]}"

    def attempts(self, own: Subject) -> list[Attempt]:
        """The average. If that is only the model itself, retuned, each other member instead."""
        chosen = self.chosen
        if len(chosen) == 1:
            member = chosen[0][1]
            if _is_a_setting_of(own, member.subject):
                others = [each for each in (*self.members, *self.dropped) if each is not member]
                return [self._alone(each) for each in others]
            return [self._alone(member)]
        named = [(f"model{at}", m.subject.estimator) for at, (_, m) in enumerate(chosen, 1)]
        weights = [weight for weight, _ in chosen]
        if self.problem.n_classes:
            average = VotingClassifier(named, voting="soft", weights=weights)
        else:
            average = VotingRegressor(named, weights=weights)
        subject = Refitted(self.problem.sample, average, self.workers, on_matrix=True)
        return [
            Attempt("other_model", f"Use {self.name}", subject, measured=self.trial, parts=chosen)
        ]

    def _alone(self, member: Member) -> Attempt:
        subject = member.subject
        if subject.problem is not self.problem.sample:
            subject = Refitted(self.problem.sample, subject.estimator, self.workers, on_matrix=True)
        description = f"Use {member.name}"
        return Attempt(
            "other_model", description, subject, measured=member.trial, parts=[(1.0, member)]
        )

    def own_variance(self, budget: Budget) -> float:
        """How much of the average's loss is its own variance, which a floor must not count."""
        sample = self.problem.sample
        some = folds_for_spread(sample)[-2:]
        plan = [folds.only(np.isin(folds.fold, some)) for folds in sample.splits.within(HALVES)]
        plan = [folds for folds in plan if len(folds.fold)]
        subjects = [member.subject.on(sample) for _, member in self.chosen]
        entrants = [s.entrant(plan, most_scored=0) for s in subjects if isinstance(s, Refitted)]
        run(self.workers, entrants, "Measuring the floor", None, budget.deadline(PANEL_ENDS))
        refits = iter(entrants)
        halves = [
            next(refits).trials(2)
            if isinstance(subject, Refitted)
            else subject.trials(plan, 2, FOR_SKETCHING)
            for subject in subjects
        ]
        if not all(trial.usable for pair in halves for trial in pair):
            return 0.0
        weights = np.array([weight for weight, _ in self.chosen])
        first, second = (
            self._average(weights / weights.sum(), [pair[side].predictions for pair in halves])
            for side in (0, 1)
        )
        on_half = [sample.scored(each, self.trial) for each in (first, second)]
        # Variance falls as 1 / rows at best, and then by no more than the loss itself does.
        return min(spread(sample, [(first, second)])[0] / 2, most_fall(on_half, self.trial))


def _is_a_setting_of(own: Subject, other: Subject) -> bool:
    """Whether `other` is the model itself or, for a polynomial, another degree or λ of it."""
    mine, theirs = own.estimator, other.estimator
    if isinstance(own, BuiltIn) and isinstance(other, BuiltIn):
        return bool(mine.degree != theirs.degree or mine.basis == theirs.basis or mine.degree == 1)
    return repr(mine) == repr(theirs)


def most_fall(halves: list[Trial], whole: Trial) -> float:
    """A generous bound on how far the loss fell from half of the rows to all of them."""
    weights = whole.weights * np.all([half.weights > 0 for half in halves], axis=0)
    fall, error = mean_and_error(
        np.mean([h.losses for h in halves], axis=0) - whole.losses, weights
    )
    return max(float(np.nan_to_num(fall + error)), 0.0)
