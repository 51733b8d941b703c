"""What a reader should know of an analysis, beside its numbers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from justright.analysis.references import References
from justright.api.setup import Setup
from justright.metrics.losses import SquaredError
from justright.metrics.names import as_score, score_name
from justright.models.routing import weight_argument
from justright.remedies.proposal import Proposal
from justright.table.names import counted, listing
from justright.table.rows import column_values
from justright.table.transformer import column_choices, offered_columns
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.leakage.sample import Leak

# A model that draws on a copy of the target loses less than this share of a constant's loss.
WITH_A_COPY = 0.2
MOST_WARNINGS = 3
NOT_CONVERGED = "The model stopped before it converged in some folds."


def result_fields(evaluator: Evaluator, notes: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of every `Result`."""
    return {
        "task": evaluator.data.task,
        "metric": evaluator.metric.name,
        "rows": evaluator.splits.n_rows,
        "target": evaluator.data.target,
        "notes": list(dict.fromkeys(notes)),
    }


def weight_notes(evaluator: Evaluator, candidates: dict[Candidate, str]) -> list[str]:
    """On those of these named models that cannot take the weights."""
    if evaluator.data.weight is None:
        return []
    names = [name for each, name in candidates.items() if weight_argument(each.estimator) is None]
    return [f"{name} takes no sample weights, so they count in its losses only." for name in names]


def constraint_notes(candidate: Candidate) -> list[str]:
    if not candidate.constraints:
        return []
    return [
        f"Only remedies that keep {listing(candidate.constraints, 3)} are advised. The floor is "
        "that of models without it, so any loss that it costs counts as bias."
    ]


def model_notes(
    setup: Setup,
    result: CVResult,
    shuffled_loss: Callable[[Evaluator, Candidate], float] | None = None,
) -> list[str]:
    """On the table and on one model.

    Where rows depend on each other, `shuffled_loss` fits on the plainly shuffled folds that the
    note compares with. By default the model itself is cross-validated there.
    """
    evaluator, candidate, notes = setup.evaluator, result.candidate, list(setup.notes)
    data, splits = evaluator.data, evaluator.splits
    if candidate.takes_matrix:
        notes += evaluator.prepared(candidate.columns).preparation.notes
    if setup.is_thorough or result.loss.value < WITH_A_COPY * evaluator.scorer.constant.loss.value:
        notes += [f"{leak.cause} {how_to_remove(leak)}" for leak in setup.leaks(candidate)]
    if setup.dependence is not None:
        shuffled = evaluator.with_splits(splits.plainly_shuffled())
        # It would also have read the column that names the subjects.
        ignored = [c for c in candidate.columns.get("ignore", ()) if c != setup.dependence.unread]
        flattered = replace(
            candidate, columns=column_choices(candidate.columns | {"ignore": ignored})
        )
        loss = (
            shuffled_loss(shuffled, flattered)
            if shuffled_loss
            else shuffled.evaluate(flattered).loss.value
        )
        notes.append(
            f"{setup.dependence.reason} A plain shuffle would have scored "
            f"{_as_score(evaluator, loss)}, against {_as_score(evaluator, result.loss.value)}."
        )
    if len(data.memory.rows) < splits.n_rows:
        notes.append(
            "The model learned from every row. Columns were typed, and leaks looked for, on a "
            "sample from all along the table."
        )
    if not result.converged:
        notes.append(NOT_CONVERGED)
    notes += [f"The model warned: {text}" for text in result.warnings[:MOST_WARNINGS]]
    if result.failure is not None:
        notes.append(f"The model failed in some folds, which are left out: {result.failure}")
    return notes


def how_to_remove(leak: Leak) -> str:
    if leak.rows is not None:
        return "Make such rows within each fold, as a step of an imbalanced-learn pipeline."
    return "If that is not known at prediction time, leave it out with ignore (--ignore)."


def _as_score(evaluator: Evaluator, loss: float) -> str:
    metric = evaluator.metric
    if not metric.averages_folds and (scores := metric.scores(loss, 1.0)):
        name, value = next(iter(scores.items()))
        if name != "rmse":
            return f"accuracy {value:.1%}"
        return f"RMSE {value:,.0f}" if value >= 1000 else f"RMSE {value:.4g}"
    return f"{score_name(metric.name)} {as_score(metric.name, loss):.4g}"


def outlier_notes(base: Incumbent) -> list[str]:
    """Where squared error is mostly that of a few rows, so are the verdict and the gains."""
    scorer, predictions = base.scorer, base.result.predictions
    if not isinstance(scorer.metric, SquaredError) or base.is_perfect:
        return []
    rows = scorer.rows_predicted(predictions)
    losses, weights = (
        scorer.losses(rows, scorer.values(predictions, rows)),
        scorer.data.weights(rows),
    )
    losses = np.sort(losses if weights is None else losses * weights)
    worst = len(rows) // 100
    if not worst or (held := losses[-worst:].sum()) <= losses.sum() / 2:
        return []
    return [
        f"The worst 1% of rows hold {held / losses.sum():.0%} of the validation loss. Check them "
        'for mistakes, or use metric="mae" (--metric mae), which they sway less.'
    ]


def floor_notes(
    evaluator: Evaluator, candidate: Candidate, references: References | None
) -> list[str]:
    if references is None:
        return ["The reference models cannot read this table, so the floor may be too high."]
    notes = list(references.notes)
    if unread := listing(_unread_text(evaluator, candidate), 4):
        notes.append(f"The reference models cannot read {unread}, so the floor may be too high.")
    if evaluator.has_sample:
        notes.append(
            f"The reference models are compared with the model on a sample of "
            f"{len(evaluator.sample_rows):,} rows. Only boosting and the polynomial learned "
            "from the rest too."
        )
    return notes


def _unread_text(evaluator: Evaluator, candidate: Candidate) -> list[str]:
    """Columns of text that the user's model is given, and the references leave out."""
    if candidate.takes_matrix or evaluator.data.is_sparse:
        return []
    table = evaluator.data.memory.table
    read = set(evaluator.prepared(candidate.columns).preparation.inputs)
    unread = [name for name in offered_columns(table, candidate.columns) if name not in read]
    return [name for name in unread if np.asarray(column_values(table, name)).dtype.kind in "OUT"]


def failure_notes(results: dict[Proposal, CVResult]) -> list[str]:
    """One note on all the proposals that failed to fit, if any did."""
    failed = [(each, result.failure) for each, result in results.items() if result.failure]
    if not failed:
        return []
    (first, failure), *others = failed
    more = f" {counted(len(others), 'other change')} failed too." if others else ""
    return [
        f"Skipped a change that failed to fit. {first.description}: {failure.rstrip('.')}.{more}"
    ]
