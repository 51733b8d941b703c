"""Whether anything predicts the target at all."""

from collections.abc import Iterable
from dataclasses import replace

from justright.metrics.classification import RocAuc
from justright.metrics.comparison import LogRatio
from justright.metrics.registry import METRICS
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.incumbent import Incumbent
from justright.validation.scorer import Scorer

# A signal is a lead over a constant of this many standard errors.
SIGNAL_ERRORS = 4.0
# A model that is all but constant leads by its rounding errors, or by a solver's tolerance.
LEAST_LEAD = 1e-6


def shows_signal(base: Incumbent, others: Iterable[CVResult]) -> bool:
    """Whether the model, or else one of `others`, beats a constant."""
    squared = replace(base.scorer, metric=METRICS["brier" if base.scorer.data.n_classes else "mse"])
    mean = squared.constant.predictions
    # Of the metrics that ignore calibration, AUC shows a signal with the fewest rows.
    own = replace(squared, metric=RocAuc("auc")) if base.scorer.metric.is_ordinal else base.scorer
    return any(
        _beats_constant(base, own, base.constant.predictions, result, 1.0)
        # A small step from the mean towards a model gains even where the whole step loses, so
        # testing that finds a weak signal with a quarter of the rows (Clark and West's test).
        or any(_beats_constant(base, squared, mean, result, share) for share in (0.1, 1.0))
        for result in (base.result, *others)
    )


def _beats_constant(
    base: Incumbent, scorer: Scorer, constant: Predictions, result: CVResult, share: float
) -> bool:
    """With this share of the step from one to the other, on the rows that `result` predicted."""
    rows = scorer.rows_predicted(result.predictions, constant)
    if len(rows) == 0:
        return False
    start, own = (scorer.values(each, rows) for each in (constant, result.predictions))
    step = scorer.score(rows, (1 - share) * start + share * own)
    ratio = LogRatio.of(step, scorer.score(rows, start), base.tolerance)
    return -ratio.value > max(SIGNAL_ERRORS * ratio.error, LEAST_LEAD)
