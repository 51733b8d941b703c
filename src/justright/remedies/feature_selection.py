"""Proposals that drop the columns of least signal.

The columns that are named were chosen on rows that the folds validate on. So the gain is measured
with a step that chooses anew in each fold, while users get a step that drops just those named.
"""

from collections.abc import Iterator
from dataclasses import replace

from sklearn.pipeline import make_pipeline

from justright.errors import InputError
from justright.models.column_selection import SelectColumns
from justright.models.constraints import names_columns
from justright.remedies.edits import reading_steps, with_columns_changed, with_reader, with_step
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.remedies.step_inputs import StepInputs
from justright.table.names import counted, short_listing
from justright.table.rows import column_names
from justright.table.transformer import DropOutputs, KeepColumns
from justright.validation.candidate import Candidate

MOST_SELECTED_FROM = 5000


def fewer_features(context: Context) -> Iterator[Proposal]:
    """Keep the columns that carry signal, the better half, or the better three quarters."""
    candidate, inputs, task = context.candidate, context.inputs, context.evaluator.data.task
    if inputs is None or not 1 < len(inputs.names) <= MOST_SELECTED_FROM:
        return
    try:
        found = SelectColumns(task=task).fit(inputs.table, inputs.y)
    except InputError:
        return
    width, counts_dropped = len(inputs.names), {0}
    for keep in (None, width // 2, max(3 * width // 4, 1)):
        kept = set(found.kept_ if keep is None else found.ranking_[:keep])
        dropped = [at for at, name in enumerate(column_names(inputs.table)) if name not in kept]
        if len(dropped) in counts_dropped or not (proposal := _without(candidate, inputs, dropped)):
            continue
        counts_dropped.add(len(dropped))
        if names_columns(candidate.estimator):  # Its parameters could not follow a new choice.
            yield proposal
        else:
            choosing = with_step(candidate.estimator, "select_columns", SelectColumns(keep, task))
            yield replace(proposal, measured_by=candidate.but(choosing.estimator))
        if not context.base.is_cheap:
            return


def _without(candidate: Candidate, inputs: StepInputs, dropped: list[int]) -> Proposal | None:
    """None if a constraint of the model could not follow."""
    model, kind = candidate.estimator, RemedyKind.fewer_features
    shown = [inputs.names[at] for at in dropped]
    description = f"Drop {counted(len(shown), 'column')}: {short_listing(shown)}"
    readers = reading_steps(model)
    if candidate.takes_matrix and candidate.front is not None and not readers:
        whole = make_pipeline(DropOutputs(candidate.front, shown), model)
        changed = replace(candidate, estimator=whole, front=None, takes_matrix=False)
        return Proposal(kind, description, changed, columns=tuple(shown))
    if readers and inputs.reader_names and not names_columns(model):
        edit = with_reader(model, DropOutputs, drop=[inputs.reader_names[at] for at in dropped])
        return Proposal.of(kind, description, candidate, edit, columns=tuple(shown))
    names = column_names(inputs.table)
    step = KeepColumns(drop=[names[at] for at in dropped])
    after = [name for at, name in enumerate(names) if at not in dropped]
    if found := with_columns_changed(model, "drop_columns", step, names, after):
        return Proposal.of(kind, description, candidate, found, columns=tuple(shown))
    return None
