"""What error analysis adds to a diagnosis: a part of the loss, remedies, and rows to look at."""

from dataclasses import dataclass, replace
from typing import Any

from justright.analysis.decomposition import LossParts
from justright.analysis.errors.features import Features
from justright.analysis.errors.frozen import split_by_gap
from justright.analysis.errors.importances import measure_importances
from justright.analysis.errors.mismatch import Mismatch, measure_mismatch
from justright.analysis.errors.out_of_fold import OutOfFold
from justright.analysis.errors.slices import find_slices
from justright.analysis.errors.suspects import find_suspects
from justright.analysis.learning_curve import Curve
from justright.analysis.references import References
from justright.analysis.subsets import Subsets
from justright.analysis.verdict import Evidence
from justright.models.estimator_checks import has_probabilities
from justright.remedies.remedy import Remedy, RemedyKind
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent

NOT_REFITTED = (
    "The model was not refitted, so its learning curve, its importances and changes to it were not "
    "measured, and its variance is read off the gap between training and validation."
)


@dataclass(frozen=True, eq=False)
class ErrorAnalysis:
    base: Incumbent
    mismatch: Mismatch | None
    fields: dict[str, Any]  # of the `Diagnosis`

    @property
    def harder_by(self) -> float:
        """The part of the gap from training to validation loss that comes of noisier rows."""
        found = self.mismatch
        if not (found and found.remedy) or found.avoidable or found.rows != "validation":
            return 0.0
        return found.loss.value - found.train_dev_loss.value

    def remedies(self, ranked: list[Remedy]) -> list[Remedy]:
        if self.base.candidate.is_frozen:
            ranked = [each for each in ranked if each.kind != RemedyKind.more_rows]
        matching = [self.mismatch.remedy] if self.mismatch and self.mismatch.remedy else []
        return sorted([*ranked, *matching], key=lambda each: -each.gain.value)

    def parts(self, parts: LossParts) -> LossParts:
        if self.base.candidate.is_frozen:
            parts = split_by_gap(parts, self.base)
        return self.mismatch.split(parts) if self.mismatch else parts

    def evidence(self, evidence: Evidence) -> Evidence:
        if self.mismatch is None or self.mismatch.avoidable is None:
            return evidence
        return replace(
            evidence,
            has_signal=evidence.has_signal or self.mismatch.has_signal,
            mismatch=self.mismatch.sentence,
            other_units=[each.column for each in self.mismatch.drift[:1] if each.kind == "units"],
        )

    @property
    def notes(self) -> list[str]:
        notes, found = [NOT_REFITTED] if self.base.candidate.is_frozen else [], self.mismatch
        if found and found.remedy and found.avoidable is None:
            notes.append(f"{found.sentence} They may only be noisier: no clear part is avoidable.")
            notes += [f"In those rows, {each.description}." for each in found.drift[:1]]
        return notes


def analyse_errors(
    evaluator: Evaluator,
    base: Incumbent,
    model: Any,
    subsets: Subsets,
    curve: Curve,
    references: References | None,
) -> ErrorAnalysis:
    """`model` is the tested fit."""
    features = Features.of(evaluator, base.candidate.columns)
    mismatch = measure_mismatch(evaluator, base, model, features, curve, references)
    probabilities = has_probabilities(base.candidate.estimator)
    # The references stand for each row's floor only where they have learned from such rows.
    differ = mismatch and mismatch.avoidable and mismatch.rows != "test"
    fields = {
        "mismatch": mismatch,
        "drift": mismatch.drift if mismatch else [],
        "slices": []
        if differ
        else find_slices(base, references, subsets, features, evaluator.splits.n_rows),
        "suspects": find_suspects(base, references),
        "importances": measure_importances(evaluator, base, model, features),
        "_out_of_fold": OutOfFold.of(evaluator.data, base.result.predictions, probabilities),
    }
    return ErrorAnalysis(base, mismatch, fields)
