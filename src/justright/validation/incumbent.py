"""The diagnosed model's result, as what every other result is compared with."""

from dataclasses import dataclass

from justright.metrics.comparison import LogRatio
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.scorer import Scorer

# A loss this small beside a constant's is rounding error.
PERFECT = 1e-12
# Up to this many cells, a quick model is repeated, and tried at every value of a parameter.
CHEAP_CELLS = 150_000


@dataclass(frozen=True, eq=False)
class Incumbent:
    result: CVResult
    on_sample: CVResult  # the same fits, scored on the sample of a large table
    constant: CVResult
    scorer: Scorer  # of the sample
    n_rows: float  # of the fit that is judged: all rows, or the "train" rows of a given split
    is_cheap: bool

    @classmethod
    def of(cls, evaluator: Evaluator, result: CVResult, constant: CVResult) -> "Incumbent":
        data, splits, scorer = evaluator.data, evaluator.splits, evaluator.sample.scorer
        cells = splits.n_rows * data.X.shape[1] * max(data.n_classes - 1, 1)
        is_quick = result.candidate.is_quick and not evaluator.budget.is_slow
        return cls(
            result=result,
            on_sample=scorer.rescore(result) if evaluator.has_sample else result,
            constant=constant,
            scorer=scorer,
            n_rows=result.n_train if splits.is_given else splits.n_rows,
            is_cheap=is_quick and cells <= CHEAP_CELLS,
        )

    @property
    def candidate(self) -> Candidate:
        return self.result.candidate

    @property
    def loss(self) -> float:
        return self.result.loss.value

    @property
    def tolerance(self) -> float:
        """A loss too small to be told from none."""
        return PERFECT * abs(self.constant.loss.value) + 1e-300

    @property
    def is_perfect(self) -> bool:
        return abs(self.loss) <= self.tolerance

    def paired_with(self, other: CVResult) -> CVResult:
        """On the same rows and units as `other`."""
        return self.on_sample if other.candidate.on_sample else self.result

    def compare(self, other: CVResult) -> LogRatio | None:
        """None if `other` failed, or met none of the same rows."""
        own = self.paired_with(other).units
        if not other.is_usable or not (own.scored & other.units.scored).any():
            return None
        return LogRatio.of(other.units, own, self.tolerance)

    def scale_to_all_rows(self, other: CVResult) -> float:
        """What carries a loss from the rows that `other` was scored on to all validation rows.

        Some folds, or a sample, may be easier or harder than the rest. The model shows by how much.
        """
        on_same_rows = self.paired_with(other).units.only(other.units.scored).mean.value
        return self.loss / on_same_rows if on_same_rows else 1.0
