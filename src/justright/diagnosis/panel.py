"""The reference models on the problem's folds, their average, and the floor that they suggest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor

from justright.diagnosis.attempts import Attempt, Member
from justright.diagnosis.gains import compare
from justright.diagnosis.rivals import PANEL_ENDS, Rivals
from justright.diagnosis.spread import last_folds
from justright.evaluation.problem import Problem
from justright.evaluation.search import Search
from justright.evaluation.selection import candidate
from justright.evaluation.subject import BuiltIn, Refitted, Subject
from justright.evaluation.trial import Trial, predicted
from justright.evaluation.workers import Workers
from justright.models.describe import describe
from justright.models.reference import blend_weights

# A member with less weight than this is not worth its place in the average.
LEAST_WEIGHT = 0.1
# A reference without weight stays in while it trails the average by less than this share.
CLOSE_BEHIND = 0.02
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
        rivals: Rivals,
        shortfall: Callable[["Panel"], float],
    ) -> "Panel":
        """Fit the references on the last few folds, and the hopeful ones on as many as it takes.

        `shortfall` says how many times its validation rows a panel needs. Up to 1, it is done.
        """
        sample, best = problem.sample, default.choose("lowest")
        polynomial = candidate(default, best)
        name = f"a {describe(polynomial.estimator)}"
        first = Member(name, polynomial, problem.on_sample(default.trial(best)), False)

        def panel_of(members: list[Member]) -> "Panel":
            usable = [member for member in members if member.trial.usable]
            return cls(problem, [first, *usable], rivals.workers)

        members = rivals.first_tried()
        for member in members:
            if failure := member.trial.failure:
                problem.notes.append(f"Skipped {member.name}, which failed: {failure}")
        early = panel_of(members)
        hopeful = [member.subject for member in early.members if early.is_hopeful(member)]
        rivals.keep(hopeful)
        numbers = sample.splits.fold_numbers
        # One stretch of time does not speak for the others.
        folds = numbers if sample.splits.looks_forward else last_folds(sample, SETTLING_ROWS)
        panel = panel_of(rivals.tried(folds))
        if folds != numbers and (factor := shortfall(panel)) > 1:
            count = ceil(min(factor * len(folds), len(numbers)))
            panel = panel_of(rivals.tried(numbers[-count:]))
        rivals.budget.check(PANEL_ENDS)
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
            predictions[own] = np.tensordot(
                weights, [m.trial.predictions[own] for m in self.members], 1
            )
        train = self.weights @ [member.trial.train_losses.mean() for member in self.members]
        like = replace(self.members[-1].trial, train_losses=np.array([train]))
        return sample.scored(predictions, like)

    @property
    def trials(self) -> list[Trial]:
        """Of the average, and of each member. They need not cover every fold."""
        return [self.trial, *(member.trial for member in self.members)]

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


def _is_a_setting_of(own: Subject, other: Subject) -> bool:
    """Whether `other` is the model itself or, for a polynomial, another degree or λ of it."""
    mine, theirs = own.estimator, other.estimator
    if isinstance(own, BuiltIn) and isinstance(other, BuiltIn):
        return bool(mine.degree != theirs.degree or mine.basis == theirs.basis or mine.degree == 1)
    return repr(mine) == repr(theirs)
