"""Whether a trial predicts the target at all."""

from dataclasses import replace

from justright.diagnosis.gains import comparable, compare
from justright.evaluation.problem import Problem
from justright.evaluation.trial import Trial
from justright.metrics.losses import METRICS

# A signal is a lead over a constant of this many standard errors.
SIGNAL_ERRORS = 4.0


def beats_constant(sample: Problem, trial: Trial, constant: Trial, least: float) -> bool:
    """By squared error, on the rows that `trial` has predicted.

    A small step from the constant towards a model gains even where the whole step loses, so
    testing that finds a weak signal with a quarter of the rows (Clark and West's test).
    """
    squared = replace(sample, metric=METRICS["brier" if sample.n_classes else "mse"], known=None)
    base = squared.scored(constant.predictions, constant)
    for share in (0.1, 1.0):
        step = squared.scored((1 - share) * constant.predictions + share * trial.predictions, trial)
        if comparable(step, base):
            ratio, error = compare(step, base, least)
            if -ratio > SIGNAL_ERRORS * error:
                return True
    return False
