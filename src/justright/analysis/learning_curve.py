"""Both losses against the number of training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.analysis.extrapolation import Forecaster
from justright.analysis.subsets import CURVE_SPANS
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, on_common_folds
from justright.validation.evaluator import Evaluator
from justright.validation.splitting.splits import Splits


@dataclass(frozen=True)
class Curve:
    results: list[CVResult]  # by growing size, on the same folds
    forecaster: Forecaster
    failure: str | None  # why some sizes are left out, if any are

    def fall(self, rows: float, more_rows: float) -> float:
        return self.forecaster.fall(rows, more_rows).value


def curve_splits(splits: Splits) -> Splits:
    """In time order only the last fold has all the history, so the curve is that fold's."""
    return splits.latest() if splits.looks_forward and splits.n_folds > 1 else splits


def evaluate_curve(evaluator: Evaluator, candidate: Candidate) -> list[CVResult]:
    plan = curve_splits(evaluator.splits).within(CURVE_SPANS)
    return evaluator.evaluate_subsets([candidate], plan, len(CURVE_SPANS))[0]


def fit_learning_curve(
    evaluator: Evaluator, results: Sequence[CVResult], harder_by: float = 0.0
) -> Curve:
    """From results of growing size. Sizes that failed, or that repeat another, are left out.

    `harder_by` is what noisier validation rows add to the gap, which no rows would close.
    """
    *smaller, largest = results
    complete = [each for each in smaller if each.is_usable] + [largest]
    by_size = {round(each.n_train): each for each in complete if each.folds}
    kept = on_common_folds([by_size[size] for size in sorted(by_size)])
    units, candidate = kept[-1].units, largest.candidate
    forecaster = Forecaster.fit(
        np.array(sorted(by_size)),
        np.array([each.units.losses[units.scored] for each in kept]),
        units.weights[units.scored] / units.weights.sum(),
        np.array([each.mean_train_loss + harder_by for each in kept]),
        # Under cross-fitting too, the training loss says nothing of how far the curve may fall.
        memorizes=candidate.family.memorizes or evaluator.is_cross_fitted(candidate),
        seed=evaluator.splits.seed,
    )
    failure = next((each.failure for each in reversed(smaller) if each.failure), None)
    return Curve(kept, forecaster, failure)


def fit_latest_curve(evaluator: Evaluator, candidate: Candidate) -> Curve | None:
    """Of the fold with the whole history. None unless there are several folds in time order."""
    if curve_splits(evaluator.splits) is evaluator.splits:
        return None
    return fit_learning_curve(evaluator, evaluate_curve(evaluator, candidate))
