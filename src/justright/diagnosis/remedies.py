"""Try every kind of remedy that applies, and rank the best of each by what it gains."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.features import (
    derived_features,
    fewer_features,
    more_columns,
    scaled_features,
)
from justright.diagnosis.gains import as_gain, best_of, comparable, log_ratio
from justright.diagnosis.inputs import Inputs
from justright.diagnosis.knobs import knob_attempts, longer_training, more_members
from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.polynomials import neighbours, with_splines
from justright.diagnosis.race import FEW_FOR_ONE_FOLD, LEAST_SEEN_GAIN, RACE_ENDS, race
from justright.diagnosis.results import Remedy
from justright.diagnosis.study import SCORED_TRAINING_ROWS, Study
from justright.evaluation.forecast import prior_fall
from justright.evaluation.subject import BuiltIn, Refitted
from justright.evaluation.trial import Trial
from justright.metrics.estimate import Estimate
from justright.models.families.registry import is_parametric
from justright.table.names import counted

# Smaller gains are not worth a change, or the collecting of rows, however sure they are.
LEAST_GAIN, LEAST_GAIN_FROM_ROWS = 0.005, 0.02
# With all the rows, an attempt is taken to shed at most this share, or as much as the model does.
MOST_GUESSED_FALL = 0.15


@dataclass(frozen=True)
class Finding:
    """The best attempt of its kind."""

    attempt: Attempt
    gain: Estimate  # for a fit on all the rows
    on_folds: Estimate

    @property
    def helps(self) -> bool:
        # Some of the gain must have been measured, and not only guessed for the further rows.
        is_seen = self.on_folds.value >= LEAST_SEEN_GAIN
        return is_seen and self.gain.low > 0 and self.gain.value >= LEAST_GAIN

    def remedy(self, complete: bool = True) -> Remedy:
        attempt = self.attempt
        return Remedy(
            attempt.kind,
            attempt.description,
            self.gain,
            self.helps,
            attempt.code(complete),
            attempt.subject.model,
            attempt.columns,
        )


def try_remedies(study: Study, network: NetworkGrid | None) -> list[Attempt]:
    subject = study.subject
    exhaustive = study.is_cheap(subject)
    attempts = list(_proposals(study, network, exhaustive))
    for attempt in attempts:
        if attempt.measured is None and isinstance(attempt.subject, Refitted):
            attempt.subject.main.most_scored = SCORED_TRAINING_ROWS

    def base_of(attempt: Attempt) -> Trial:
        return study.base_for(attempt.subject.problem)

    # A parameter's curve needs every fold. A polynomial's comes from its search instead.
    race(attempts, base_of, study.least, study.budget, exhaustive and isinstance(subject, Refitted))
    return attempts


def _proposals(study: Study, network: NetworkGrid | None, exhaustive: bool) -> Iterator[Attempt]:
    subject, search = study.subject, study.default_search
    if study.panel is not None:
        yield from study.panel.attempts(subject)
    if isinstance(subject, BuiltIn):
        assert search is not None
        yield from neighbours(subject, study.trial, search)
        subject = Refitted(study.problem.sample, subject.estimator, study.workers, on_matrix=True)
        yield from with_splines(subject, search)
    elif not study.trial.converged:
        yield from longer_training(subject)
    yield from more_columns(subject)
    inputs = Inputs.for_new_steps(subject)
    if network is not None:
        if study.problem.learning_rows < FEW_FOR_ONE_FOLD and not study.budget.is_slow:
            network.fit(study.budget.deadline(RACE_ENDS))
        yield from network.attempts(subject)
    elif isinstance(study.subject, Refitted):
        yield from knob_attempts(subject, len(inputs.names) if inputs else 1, exhaustive)
        if not study.budget.is_slow:
            yield from more_members(subject)
    if inputs is not None:
        yield from fewer_features(subject, inputs, exhaustive)
        if isinstance(study.subject, Refitted):
            yield from scaled_features(subject, inputs)
            yield from derived_features(subject, inputs)


def _prior_fall(study: Study, trial: Trial, memorizes: bool) -> float:
    """The share of its loss that a model would shed with all the rows, going by its gap alone."""
    factor = study.rows / trial.rows
    if memorizes:
        # A reference that saw only a sample is not credited with rows that it never saw.
        factor = min(factor, study.rows / study.trial.rows)
    train = max(float(trial.train_losses.mean()), 0.0)
    return prior_fall(train, trial.cv.value, max(factor, 1.0), memorizes=memorizes)


def _shift(study: Study, attempt: Attempt, trial: Trial, resemblance: float) -> float:
    """How log(attempt's loss / model's) changes from a fold's rows to all the rows.

    Only the model has a learning curve. The attempt's fall is guessed from its gap, and corrected
    by how far the same guess is off for the model. `resemblance` is how much of that correction
    applies: 1 if the attempt gains nothing, and 0 if it gains all that is within reach.
    """
    if study.is_perfect:
        return 0.0
    if attempt.parts:
        fall = sum(w * _prior_fall(study, m.trial, m.memorizes) for w, m in attempt.parts)
    else:
        fall = _prior_fall(study, trial, not is_parametric(attempt.subject.estimator))
    guess = _prior_fall(study, study.trial, not is_parametric(study.subject.estimator))
    fall += (study.fall - guess) * resemblance * (0.5 if attempt.parts else 1.0)
    # A wide gap under a penalty promises less than it would for least squares.
    own = float(np.clip(study.fall, 0, 0.95))
    return float(np.log1p(-np.clip(fall, 0, max(own, MOST_GUESSED_FALL))) - np.log1p(-own))


def findings_of(study: Study, attempts: list[Attempt]) -> list[Finding]:
    """The best of each kind, best first. Attempts that failed are left out."""
    scored = []
    for attempt in attempts:
        trial, base = attempt.trial, study.base_for(attempt.subject.problem)
        if comparable(trial, base):
            scored.append((attempt, trial, base, log_ratio(trial, base, study.least)[0]))
    gains = [-np.expm1(min(ratio, 0)) for *_, ratio in scored]
    by_kind, reducible = defaultdict(list), max([study.fall, *gains, 1e-9])
    for (attempt, trial, base, ratio), gain in zip(scored, gains, strict=True):
        shift = _shift(study, attempt, trial, resemblance=1 - gain / reducible)
        # A guess may soften a measured result, but must not make a gain out of nothing.
        shift = max(shift, -0.7 * ratio if ratio > 0 else ratio - (0.02 if attempt.parts else 0))
        by_kind[attempt.kind].append((attempt, (trial, base), shift))
    findings = []
    for entries in by_kind.values():
        tried, pairs, shifts = zip(*entries, strict=True)
        best, ratio, error = best_of(pairs, shifts, study.least)
        gain = as_gain(ratio, float(np.hypot(error, shifts[best] / 4)))
        findings.append(Finding(tried[best], gain, as_gain(ratio - shifts[best], error)))
    return sorted(findings, key=lambda finding: -finding.gain.value)


def failure_notes(attempts: list[Attempt]) -> list[str]:
    """One note on all the attempts that failed to fit, if any did."""
    failed = [(each, failure) for each in attempts if (failure := each.trial.failure)]
    if not failed:
        return []
    (first, failure), *others = failed
    more = f" {counted(len(others), 'other change')} failed too." if others else ""
    return [
        f"Skipped a change that failed to fit. {first.description}: {failure.rstrip('.')}.{more}"
    ]


def ranked(study: Study, findings: list[Finding]) -> list[Remedy]:
    """The findings as remedies, with that of collecting more rows, best first."""
    gain = study.curve.fall_between(study.rows, 2 * study.rows)
    which = "rows" if study.rows == study.problem.rows else "training rows"
    description = f"Collect twice the {which}: {2 * study.rows:,.0f} (an extrapolation)"
    helps = gain.low > 0 and gain.value >= LEAST_GAIN_FROM_ROWS
    more_rows = Remedy("more_rows", description, gain, helps, None, None)
    return sorted([*(each.remedy() for each in findings), more_rows], key=lambda r: -r.gain.value)
