"""The notes that every analysis ends with."""

from collections.abc import Callable
from typing import Any

from justright.evaluation.problem import Problem
from justright.evaluation.scores import from_loss
from justright.evaluation.subject import BuiltIn, Subject
from justright.evaluation.trial import Trial
from justright.validation.leakage.target import giveaway_notes

GIVEAWAY_ROWS = 2000


def common_fields(
    subject: Subject, trial: Trial, shuffled_loss: Callable[[Problem], float] | None = None
) -> dict[str, Any]:
    """The fields of `Result`. `trial` is the subject's on whole folds.

    Where a leak was found, `shuffled_loss` scores the plainly shuffled problem that the note on
    it compares with. By default the subject itself is scored there.
    """
    problem = subject.problem
    notes = list(problem.notes)
    if isinstance(subject, BuiltIn) or subject.on_matrix:
        notes += problem.preparation.notes
    if problem.can_prepare and not problem.is_sparse:
        rows = problem.pooled_rows(problem.splits.plan[0].learning, GIVEAWAY_ROWS)
        matrix, y = problem.prepared(rows), problem.y[rows]
        notes += giveaway_notes(matrix, problem.preparation, y, problem.n_classes)
    if problem.leak is not None:
        shuffled = problem.changed(splits=problem.splits.plainly_shuffled())
        loss = shuffled_loss(shuffled) if shuffled_loss else subject.on(shuffled).trial().cv.value
        notes.append(
            f"{problem.leak} A plain shuffle would have scored {_spoken(problem, loss)}, "
            f"against {_spoken(problem, trial.cv.value)}."
        )
    if len(problem.pool.rows) < problem.rows:
        notes.append(
            "The model learned from every row. Columns were typed, and leaks looked for, on a "
            "sample from all along the table."
        )
    if not trial.converged:
        notes.append("The model stopped before it converged in some folds.")
    if trial.failure is not None:
        notes.append(f"The model failed in some folds, which are left out: {trial.failure}")
    return {
        "task": problem.task,
        "metric": problem.metric.name,
        "rows": problem.rows,
        "target": problem.target,
        "notes": list(dict.fromkeys(notes)),
    }


def _spoken(problem: Problem, loss: float) -> str:
    if scores := from_loss(problem, loss, 1.0):
        name, value = next(iter(scores.items()))
        return f"RMSE {value:.4g}" if name == "rmse" else f"accuracy {value:.1%}"
    return f"{problem.metric.name.replace('_', ' ')} {loss:.4g}"
