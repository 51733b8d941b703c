"""Calibrate a classifier, or move its threshold. Both are measured without any further fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from justright.metrics.shifts import Learner
from justright.models.adjustment import AdjustedClassifier
from justright.remedies.codegen import Code
from justright.remedies.edits import wrapped_in
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import RemedyKind
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.evaluator import Evaluator
from justright.validation.scorer import Scorer

PARTS = 5  # into which one or two folds are cut


def out_of_fold(evaluator: Evaluator, result: CVResult) -> tuple[Scorer, np.ndarray, np.ndarray]:
    """The scorer, the rows and their predictions. A polynomial keeps only those of the sample."""
    candidate = result.candidate
    if not len(result.predictions.ids):
        result = evaluator.evaluate(candidate)
    on_sample = candidate.on_sample or candidate.is_polynomial or evaluator.data.is_streamed
    scorer = (evaluator.sample if on_sample else evaluator).scorer
    rows = scorer.rows_predicted(result.predictions)
    return scorer, rows, scorer.values(result.predictions, rows)


def cross_fitted(evaluator: Evaluator, result: CVResult, learn: Learner | None) -> CVResult:
    """Scored again, each fold after the adjustment that the other folds teach."""
    scorer, rows, values = out_of_fold(evaluator, result)
    part, adjusted = scorer.splits.fold_of_row[rows], values.copy()
    if len(np.unique(part)) < 3:
        part = scorer.splits.unit[rows] % PARTS
    for held in (part == number for number in np.unique(part)):
        if learn is not None and not held.all():
            others = rows[~held]
            adjust = learn(values[~held], scorer.data.y[others], scorer.data.weights(others))
            adjusted[held] = adjust(values[held])
    candidate = result.candidate
    return replace(
        result,
        candidate=candidate if scorer is evaluator.scorer else evaluator.on_sample(candidate),
        units=scorer.score(rows, adjusted),
        predictions=Predictions(scorer.data.row_ids(rows), adjusted),
    )


def unchanged(kind: RemedyKind, candidate: Candidate) -> Proposal:
    """The model as it is, as a start for `adjusted`."""
    return Proposal(kind, "", candidate, None if candidate.takes_matrix else Code())


def adjusted(proposal: Proposal, words: str, **settings: Any) -> Proposal:
    """The same change, inside an `AdjustedClassifier`. `words` continue its description."""
    description = proposal.description
    if words:
        description = f"{description}, and {words}" if description else words[0].upper() + words[1:]
    if proposal.candidate.is_frozen:
        return replace(proposal, description=description)
    edit = wrapped_in(proposal.candidate.estimator, AdjustedClassifier, **settings)
    return replace(
        proposal,
        description=description,
        candidate=proposal.candidate.but(edit.estimator),
        edit=proposal.edit and proposal.edit + edit.code,
    )
