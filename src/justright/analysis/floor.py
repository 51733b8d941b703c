"""The floor: the lowest loss within reach from these columns."""

from dataclasses import dataclass

import numpy as np

from justright.analysis.ensemble import Member
from justright.analysis.references import References
from justright.analysis.subsets import HALVES
from justright.analysis.variance import Variance, gap_share, variance_between
from justright.validation.budget import REFERENCES_END
from justright.validation.cv_result import Predictions
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.splitting.folds import only_folds

# No floor is put further than this below a loss that the references have really reached.
MOST_OWN_VARIANCE = 0.5
# A doubling of the rows lowers the log of a nonparametric model's loss by about its variance share.
# The references' limit is where this many doublings would lead, but at least this share of their
# loss. Both were chosen on the development tables of the benchmarks.
DOUBLINGS, LEAST_LIMIT = 14, 1 / 3
# Their variance is measured on one fold, or two if it has fewer validation rows than this.
VARIANCE_ROWS = 150


@dataclass(frozen=True)
class Floor:
    value: float
    error: float  # of its distance from the model's loss
    source: str
    limit: float = np.inf  # where its source is heading, with ever more rows
    is_given: bool = False


def given_floor(baseline: float, base: Incumbent) -> Floor:
    return Floor(float(baseline), base.result.loss.error, "your baseline", is_given=True)


def fit_floor(
    evaluator: Evaluator, references: References | None, base: Incumbent, harder_by: float = 0.0
) -> Floor | None:
    """The loss of the references' ensemble, less its own variance. None if they have no result.

    `harder_by` is what noisier validation rows add to a gap, and so is no variance.
    """
    if references is None or base.compare(references.ensemble.result) is None:
        return None
    ensemble = references.ensemble
    scale = base.scale_to_all_rows(ensemble.result)
    lead, error = (scale * each for each in base.on_sample.units.minus(ensemble.result.units))
    loss = base.loss - lead
    # A polynomial's halves can explode, so its variance is read off its gap.
    polynomial, weight = ensemble.members[0], ensemble.weights[0]
    share, limit = weight * gap_share(polynomial.result, harder_by), np.inf
    others = [(own, member) for own, member in ensemble.chosen if member is not polynomial]
    if others and (variance := _fit_variance(evaluator.sample, others)):
        rows = np.average([m.result.n_train for _, m in others], weights=[w for w, _ in others])
        their_share = variance.share_at(rows)
        share += (1 - weight) * their_share
        growing = sum(own for own, member in others if member.result.candidate.is_nonparametric)
        fall = DOUBLINGS * growing * their_share
        limit = loss * max(float(np.exp(-fall)), LEAST_LIMIT)
    own_variance = loss * min(share, MOST_OWN_VARIANCE)
    error = float(np.hypot(error, own_variance / 2))
    return Floor(loss - own_variance, error, ensemble.name, limit)


def _fit_variance(sample: Evaluator, weighted: list[tuple[float, Member]]) -> Variance | None:
    """The variance of an average of references, from fits on two halves of a fold or two."""
    scorer, splits = sample.scorer, sample.splits
    weights, members = zip(*weighted, strict=True)
    halves = sample.evaluate_subsets(
        [member.result.candidate for member in members],
        only_folds(splits.within(HALVES), splits.last_folds(VARIANCE_ROWS)[-2:]),
        len(HALVES),
        "Measuring the floor",
        deadline=sample.budget.deadline(REFERENCES_END),
        n_scored=0,
    )
    fits = [[*pair, member.result] for pair, member in zip(halves, members, strict=True)]
    if not all(result.is_usable for each in fits for result in each):
        return None
    rows = scorer.rows_predicted(*(result.predictions for each in fits for result in each))
    values = [[scorer.values(result.predictions, rows) for result in each] for each in fits]
    averaged = [Predictions(scorer.data.row_ids(rows), v) for v in np.average(values, 0, weights)]
    return variance_between(scorer, [averaged], halves[0][0].n_train)
