"""Whether anything predicts the target at all."""

from collections.abc import Iterable
from dataclasses import replace

from justright.metrics.comparison import LogRatio
from justright.metrics.registry import METRICS
from justright.validation.cv_result import CVResult
from justright.validation.incumbent import Incumbent

# A signal is a lead over a constant of this many standard errors.
SIGNAL_ERRORS = 4.0
# A model that is all but constant leads by its rounding errors, or by a solver's tolerance.
LEAST_LEAD = 1e-6


def shows_signal(base: Incumbent, others: Iterable[CVResult]) -> bool:
    """Whether the model, or else one of `others`, beats a constant."""
    return any(_beats_constant(base, result) for result in (base.result, *others))


def _beats_constant(base: Incumbent, result: CVResult) -> bool:
    """By squared error, on the rows that `result` has predicted.

    A small step from the constant towards a model gains even where the whole step loses, so
    testing that finds a weak signal with a quarter of the rows (Clark and West's test).
    """
    scorer = replace(base.scorer, metric=METRICS["brier" if base.scorer.data.n_classes else "mse"])
    rows = scorer.rows_predicted(result.predictions, base.constant.predictions)
    if len(rows) == 0:
        return False
    constant, own = (scorer.values(each.predictions, rows) for each in (base.constant, result))
    at_constant = scorer.score(rows, constant)
    for share in (0.1, 1.0):
        step = scorer.score(rows, (1 - share) * constant + share * own)
        ratio = LogRatio.of(step, at_constant, base.tolerance)
        if -ratio.value > max(SIGNAL_ERRORS * ratio.error, LEAST_LEAD):
            return True
    return False
