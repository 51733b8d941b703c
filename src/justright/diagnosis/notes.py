"""What a reader should know of a study: on the model, its loss and the floor."""

import numpy as np

from justright.diagnosis.study import Study
from justright.evaluation.subject import BuiltIn
from justright.evaluation.trial import predicted
from justright.table.names import listing
from justright.table.rows import column_values


def study_notes(study: Study, floor_is_given: bool) -> list[str]:
    notes = [*study.remarks["notes"], *study.problem.notes, *_on_outliers(study)]
    return list(dict.fromkeys(notes if floor_is_given else notes + _on_floor(study)))


def _on_outliers(study: Study) -> list[str]:
    """Where squared error is mostly that of a few rows, so are the verdict and the gains."""
    sample, predictions = study.problem.sample, study.trial.predictions
    if sample.metric.name not in ("mse", "half_mse") or study.is_perfect:
        return []
    rows = predicted(predictions)
    losses, weights = sample.metric.per_row(sample.y[rows], predictions[rows]), sample.weights(rows)
    losses = np.sort(losses if weights is None else losses * weights)
    worst = len(rows) // 100
    if not worst or (held := losses[-worst:].sum()) <= losses.sum() / 2:
        return []
    return [
        f"The worst 1% of rows hold {held / losses.sum():.0%} of the validation loss. Check them "
        'for mistakes, or use metric="mae" (--metric mae), which they sway less.'
    ]


def _on_floor(study: Study) -> list[str]:
    problem, notes = study.problem, []
    unread = "this table" if study.panel is None else listing(_unread_text(study), 4)
    if unread:
        notes.append(f"The reference models cannot read {unread}, so the floor may be too high.")
    if study.panel is not None and problem.sample is not problem:
        notes.append(
            f"The reference models learned from a sample of {problem.sample.rows:,} rows, and are "
            "compared with the model on validation rows of that sample. With all rows, the floor "
            "may be lower."
        )
    return notes


def _unread_text(study: Study) -> list[str]:
    """Columns of text that the user's model is given, and the references leave out."""
    problem, subject = study.problem, study.subject
    if isinstance(subject, BuiltIn) or subject.on_matrix or problem.is_sparse:
        return []
    table, read = problem.pool.table, set(problem.preparation.inputs)
    unread = [name for name in problem.offered if name not in read]
    return [name for name in unread if np.asarray(column_values(table, name)).dtype.kind in "OUT"]
