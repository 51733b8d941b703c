"""All that is measured of a model before any remedy: its curve, its variance and the floor."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.diagnosis.allowance import Allowance
from justright.diagnosis.budget import Budget
from justright.diagnosis.gains import comparable, compare
from justright.diagnosis.panel import Panel
from justright.diagnosis.rivals import Rivals
from justright.diagnosis.signal import beats_constant
from justright.diagnosis.spread import (
    HALVES,
    THREE_QUARTERS,
    PenalizedVariance,
    Variance,
    folds_for_spread,
)
from justright.evaluation.curves import CURVE_SPANS, curve_of, whole_history
from justright.evaluation.folds import WHOLE, Span
from justright.evaluation.problem import Problem
from justright.evaluation.refit import run
from justright.evaluation.remarks import common_fields
from justright.evaluation.results import LearningCurve
from justright.evaluation.scores import constant_trial
from justright.evaluation.search import Grid, Search
from justright.evaluation.selection import searched
from justright.evaluation.subject import BuiltIn, Refitted, Subject
from justright.evaluation.trial import Trial, mean_and_error, pooled
from justright.evaluation.workers import Workers
from justright.models.families.registry import is_parametric, predicting_family
from justright.models.introspection import layers
from justright.models.polynomial.solvers.path import FOR_CURVES

# The share of the time budget that is spent when the curve must be done.
CURVE_ENDS = 0.5
# Up to this many rows, one shuffle shows the spread between fits too roughly, so more are made.
REPEATED_ROWS, REPEATS = 1500, 3
# A model that is cheap at this many cells is repeated, and tried at every value of a parameter.
CHEAP_CELLS = 150_000
SCORED_TRAINING_ROWS = 2000
# Past this many rows × terms × classes, a curve is drawn from a single fold.
DEAR_LOGISTIC = 3e7
# A loss this small beside a constant's is rounding error.
PERFECT = 1e-12
# The references' lead is settled once its standard error is this share of the model's loss,
SETTLED_ERROR = 0.008
# or this share of the lead itself.
SETTLED_SHARE = 0.08
# Fewer groups cannot be trusted to show that error, however many rows they hold.
SETTLING_UNITS = 50
# Variance of this share of the loss means that a linear model has few rows for each term.
CROWDED = 0.1
# Steps from these modules cost little beside a quick estimator. Any other may cost much more.
_QUICK_STEPS = (
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.pipeline",
    "sklearn.preprocessing",
    "justright.table",
)


def _is_quick(model: Any) -> bool:
    *wrappers, last = (layer.estimator for layer in layers(model))
    steps = [each for each in model.get_params().values() if hasattr(each, "fit")]
    return predicting_family(model).quick and all(
        each is last or type(each).__module__.startswith(_QUICK_STEPS) for each in wrappers + steps
    )


@dataclass(eq=False)
class Study:
    subject: Subject
    trial: Trial
    constant: Trial
    remarks: dict[str, Any]  # the fields of every `Result`, with the notes on the model's trial
    workers: Workers
    budget: Budget
    known_search: Search | None = None  # the default search, if it has been made
    begun_rivals: Rivals | None = None  # the references, if their fits have been begun

    @classmethod
    def of(cls, subject: Subject, trial: Trial, workers: Workers, budget: Budget) -> "Study":
        constant, remarks = constant_trial(subject.problem), common_fields(subject, trial)
        return cls(subject, trial, constant, remarks, workers, budget)

    @property
    def problem(self) -> Problem:
        return self.subject.problem

    @property
    def fields(self) -> dict[str, Any]:
        """For a result that is part of another, which holds the notes."""
        return {**self.remarks, "notes": []}

    @property
    def least(self) -> float:
        """A loss too small to be told from none."""
        return PERFECT * abs(self.constant.cv.value) + 1e-300

    @property
    def is_perfect(self) -> bool:
        """Whether all that the model loses is rounding error."""
        return abs(self.trial.cv.value) <= self.least

    @property
    def rows(self) -> float:
        """The size of the fit that is judged: all rows, or the "train" rows of a given split."""
        given = self.problem.splits.request.validates is not None
        return self.trial.rows if given else self.problem.rows

    def is_cheap(self, subject: Subject) -> bool:
        problem = self.problem
        small = problem.rows * problem.X.shape[1] * max(problem.n_classes - 1, 1) <= CHEAP_CELLS
        return small and _is_quick(subject.estimator) and not self.budget.is_slow

    @cached_property
    def default_search(self) -> Search | None:
        if not self.problem.can_prepare:
            return None
        return self.known_search or searched(self.problem, Grid())

    @cached_property
    def panel(self) -> Panel | None:
        if not self.problem.can_prepare:
            return None
        rivals = self.begun_rivals or Rivals(self.problem.sample, self.workers, self.budget)
        assert self.default_search is not None
        return Panel.convene(self.problem, self.default_search, rivals, self._shortfall)

    @cached_property
    def allowance(self) -> Allowance | None:
        return None if self.panel is None else Allowance(self.panel, self.budget)

    def _shortfall(self, panel: Panel) -> float:
        """How many times its validation rows the panel needs to settle its lead over the model."""
        rival, own = panel.trial, self.base_for(self.problem.sample)
        # A wide lead over a model that is worse than a constant leaves open if there is a signal.
        if not comparable(rival, own) or not self.shows_signal(panel.trials):
            return np.inf
        lead, error = compare(rival, own, self.least)
        # Where the model explains next to nothing, even a slight lead may be all the signal.
        explained = 1 - self.trial.cv.value / max(self.constant.cv.value, self.least)
        allowed = max(SETTLED_SHARE * abs(lead), min(SETTLED_ERROR, explained / 4), 1e-9)
        return max((error / allowed) ** 2, SETTLING_UNITS / int(np.count_nonzero(rival.weights)))

    def shows_signal(self, others: list[Trial]) -> bool:
        """Whether the model, or else one of `others`, beats a constant."""
        return self._has_own_signal or any(map(self._beats_constant, others))

    @cached_property
    def _has_own_signal(self) -> bool:
        return self._beats_constant(self.trial)

    def _beats_constant(self, trial: Trial) -> bool:
        return beats_constant(self.problem.sample, trial, self.constant, self.least)

    @cached_property
    def _runs(self) -> list[dict[Span, Trial]]:
        """For each shuffle of the folds, the model's trial on each span of the training rows."""
        cheap = self.is_cheap(self.subject) and self.problem.rows <= REPEATED_ROWS
        problem, repeats = self.problem, range(1, REPEATS if cheap else 1)
        others = (problem.changed(splits=problem.splits.again(repeat)) for repeat in repeats)
        subjects = [self.subject, *(self.subject.on(other) for other in others)]
        return [self._on_spans(subject, cheap) for subject in subjects]

    def _on_spans(self, subject: Subject, cheap: bool) -> dict[Span, Trial]:
        spans = [*CURVE_SPANS[:-1], HALVES[1], THREE_QUARTERS[1]]
        if not cheap and isinstance(subject, Refitted):
            spans = spans[1:]
        if subject is not self.subject:
            spans.append(WHOLE)
        plan = subject.problem.splits.within(spans)
        if not cheap and (isinstance(subject, Refitted) or subject.problem.n_classes):
            # The curve needs only one of each pair, and a few folds show a spread well enough.
            partners = [spans.index(HALVES[1]), spans.index(THREE_QUARTERS[1])]
            some = folds_for_spread(subject.problem)
            plan = [f.only(~np.isin(f.slot, partners) | np.isin(f.fold, some)) for f in plan]
        if isinstance(subject, BuiltIn):
            size = subject.sweep.basis(subject.estimator.basis, subject.estimator.degree).size
            if size * subject.problem.n_classes * subject.problem.rows > DEAR_LOGISTIC:
                plan = [f.only(np.isin(f.fold, folds_for_spread(subject.problem))) for f in plan]
            plan = [folds for folds in plan if len(folds.fold)]
            trials = subject.trials(plan, len(spans), FOR_CURVES)
        else:
            entrant = subject.entrant(plan, most_scored=SCORED_TRAINING_ROWS)
            stage, last = "Measuring the learning curve", subject.problem.splits.fold_numbers[-1:]
            if self.budget.seconds is not None:
                run(self.workers, [entrant], stage, last)
            run(self.workers, [entrant], stage, None, self.budget.deadline(CURVE_ENDS))
            self.budget.check(CURVE_ENDS)
            trials = entrant.trials(len(spans))
        return {WHOLE: self.trial, **dict(zip(spans, trials, strict=True))}

    def on_span(self, span: Span) -> Trial:
        return pooled([trials[span] for trials in self._runs])

    @cached_property
    def fold_curve(self) -> LearningCurve:
        """On the same folds as everything else."""
        trials = [self.on_span(span) for span in CURVE_SPANS if span in self._runs[0]]
        return curve_of(self.subject, trials, self.fields)

    @cached_property
    def curve(self) -> LearningCurve:
        latest = whole_history(self.subject)
        if latest is self.subject or not self.budget.check(CURVE_ENDS):
            return self.fold_curve
        trials = latest.trials(latest.problem.splits.within(CURVE_SPANS), len(CURVE_SPANS))
        return curve_of(latest, trials, self.fields)

    def _variance_between(self, spans: list[Span], own_share: float) -> Variance | None:
        pairs = [(trials[spans[0]], trials[spans[1]]) for trials in self._runs]
        return Variance.between(self.problem.sample, pairs, own_share)

    @cached_property
    def variance_on_half(self) -> Variance | None:
        return self._variance_between(HALVES, 1)

    def _fits_whole_more_closely(self) -> bool:
        """A penalty on the summed loss does that: it shrinks a fit on half twice as hard."""
        whole, *halves = (self.on_span(span).train_losses.mean() for span in (WHOLE, *HALVES))
        return is_parametric(self.subject.estimator) and bool(whole < np.mean(halves))

    @property
    def is_held_back(self) -> bool:
        """Whether the model's penalty is heavy beside its rows."""
        return isinstance(self.variance, PenalizedVariance)

    @cached_property
    def variance(self) -> Variance:
        gap = Variance.from_gap(self.on_span(WHOLE))
        overlapping = self._variance_between(THREE_QUARTERS, 1 / 3)
        if self.variance_on_half is None:
            return overlapping or gap
        # A penalty keeps the variance below what the gap implies. Outlying rows do not.
        if overlapping and overlapping.value < gap.value and self._fits_whole_more_closely():
            gap_on_half = Variance.from_gap(self.on_span(HALVES[0]))
            return PenalizedVariance.of(self.variance_on_half, gap_on_half)
        spread = self.variance_on_half.towards(overlapping)
        if not is_parametric(self.subject.estimator) or spread.at(gap.rows) <= gap.value:
            return spread
        # With few rows for each term, fits on part of them scatter far more than a fold's does.
        is_crowded = gap.value > CROWDED * self.trial.cv.value
        # Such a model's variance falls with the rows, so that of half of them is too high.
        is_of_half = spread is self.variance_on_half
        return gap if is_crowded or is_of_half else spread

    @cached_property
    def fall(self) -> float:
        """The share of its loss that the model sheds between a fold's rows and `rows`."""
        return self.fold_curve.fall_between(self.trial.rows, self.rows).value

    def base_for(self, other: Problem) -> Trial:
        """The model's trial on the rows that a trial of `other` was scored on."""
        return self.trial if len(other.y) == len(self.problem.y) else self._on_sample

    def scale_to_all(self, trial: Trial, other: Problem) -> float:
        """What carries a loss from the rows of `other` that `trial` scored to all validation rows.

        Some folds, or a sample, may be easier or harder than the rest. The model shows by how much.
        """
        base = self.base_for(other)
        on_same_rows = mean_and_error(base.losses, base.weights * (trial.weights > 0))[0]
        return self.trial.cv.value / on_same_rows if on_same_rows else 1.0

    @cached_property
    def _on_sample(self) -> Trial:
        return self.problem.on_sample(self.trial)

    def moved_to(self, subject: Subject, trial: Trial) -> "Study":
        """A study of a changed model, with the same references."""
        moved = replace(self, subject=subject, trial=trial, budget=self.budget.renewed())
        if subject.problem.columns == self.problem.columns:
            vars(moved).update(default_search=self.default_search, panel=self.panel)
        else:
            moved.known_search = moved.begun_rivals = None
        return moved
