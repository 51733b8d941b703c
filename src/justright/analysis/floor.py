"""The floor: the lowest loss within reach from these columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.analysis.ensemble import Ensemble
from justright.analysis.gains import ScoredProposal
from justright.analysis.learning_curve import Curve
from justright.analysis.references import References
from justright.analysis.subsets import HALVES, ROWS_FOR_VARIANCE, Subsets
from justright.analysis.variance import Variance, most_fall, spread
from justright.models.polynomial.solvers.path import FOR_CURVES
from justright.validation.budget import REFERENCES_END
from justright.validation.cv_result import Predictions
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.splitting.folds import WHOLE, only_folds

# No floor is put further than this below a loss that some model has really reached.
MOST_OWN_VARIANCE = 0.5


@dataclass(frozen=True)
class Floor:
    value: float
    error: float  # of its distance from the model's loss
    source: str
    is_given: bool = False


def given_floor(baseline: float, base: Incumbent) -> Floor:
    return Floor(float(baseline), base.result.loss.error, "your baseline", is_given=True)


def fit_reference_floor(
    evaluator: Evaluator, references: References | None, base: Incumbent
) -> "tuple[Floor, float] | None":
    """The ensemble's loss less its own variance, and its lead over the model."""
    if references is None or base.compare(references.ensemble.result) is None:
        return None
    ensemble = references.ensemble
    scale = base.scale_to_all_rows(ensemble.result)
    lead, error = (scale * each for each in base.on_sample.units.minus(ensemble.result.units))
    variance = min(
        _fit_variance(evaluator.sample, ensemble), MOST_OWN_VARIANCE * (base.loss - lead)
    )
    value = base.loss - lead - variance
    return Floor(value, float(np.hypot(error, variance / 2)), ensemble.name), lead


def _fit_variance(sample: Evaluator, ensemble: Ensemble) -> float:
    """The ensemble's variance, from fits on two halves of the rows."""
    scorer, splits = sample.scorer, sample.splits
    halves = sample.evaluate_subsets(
        [member.result.candidate for _, member in ensemble.chosen],
        only_folds(splits.within(HALVES), splits.last_folds(ROWS_FOR_VARIANCE)[-2:]),
        len(HALVES),
        "Measuring the floor",
        deadline=sample.budget.deadline(REFERENCES_END),
        n_scored=0,
        options=FOR_CURVES,
        predicted_slots=(0, 1),
    )
    if not all(result.is_usable for pair in halves for result in pair):
        return 0.0
    rows = scorer.rows_predicted(*(result.predictions for pair in halves for result in pair))
    values = [[scorer.values(result.predictions, rows) for result in pair] for pair in halves]
    first, second = np.average(values, axis=0, weights=[weight for weight, _ in ensemble.chosen])
    ids = scorer.data.row_ids(rows)
    on_half = spread(scorer, [(Predictions(ids, first), Predictions(ids, second))])[0]
    # Variance falls as 1 / rows at best, and then by no more than the loss itself does.
    fall = most_fall([scorer.score(rows, each) for each in (first, second)], ensemble.result.units)
    return min(on_half / 2, fall)


def estimate_floor(
    base: Incumbent,
    subsets: Subsets,
    variance: Variance,
    curve: Curve,
    by_references: tuple[Floor, float] | None,
    scored: Sequence[ScoredProposal],
) -> Floor:
    """The lowest of what the model, the references and the remedies show to be within reach."""
    loss, own_variance = base.loss, variance.at(base.result.n_train)
    fallen = most_fall([subsets.on(span).units for span in HALVES], subsets.on(WHOLE).units)
    removable = min(own_variance, fallen, MOST_OWN_VARIANCE * loss)
    floors = [Floor(loss - removable, 0.0, "the model itself, without its variance")]
    if by_references is not None:
        found, lead = by_references
        # References that are far ahead know the floor better than the model's own spread does.
        floors = [found] if lead > min(own_variance, loss) / 2 else [*floors, found]
    on_all_rows = loss * (1 - curve.fall(base.result.n_train, base.n_rows))
    for each in scored:
        source = each.proposal.name or f"the remedy {each.proposal.kind.replace('_', ' ')}"
        floors.append(Floor(on_all_rows * (1 - each.gain.value), loss * each.gain.error, source))
    return min(floors, key=lambda floor: floor.value)
