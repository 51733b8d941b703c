"""Proposals that read a column in another way, or read one that was left out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri
from sklearn.compose import ColumnTransformer

from justright.errors import InputError
from justright.models.constraints import column_parameters, names_columns
from justright.models.introspection import column_reader, parts, preparing_step, transformers
from justright.remedies.codegen import Code
from justright.remedies.edits import Edit, with_columns, with_params
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.table.encoding.encoders import CategoryEncoder, NumberEncoder
from justright.table.encoding.missing_codes import describe_codes
from justright.table.names import counted, find_columns, listing
from justright.table.preparation import Preparation
from justright.table.rows import column_names, columns_at, is_frame
from justright.table.transformer import PrepareColumns, column_choices, offered_columns
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid

# A reading is tried only if the residuals depend on it at this level, which chance seldom passes.
SCREENING_LEVEL = 1e-4
MOST_SCREENED_COLUMNS, MOST_TRIED_ALONE = 500, 3
# Effects of neighbouring numbers that correlate more than this form a curve, and are no codes.
SMOOTH_EFFECTS = 0.5


def other_readings(context: Context) -> Iterator[Proposal]:
    evaluator, columns = context.evaluator, context.candidate.columns
    if evaluator.data.is_sparse or not evaluator.can_prepare(columns):
        return
    learned = evaluator.prepared(columns).learned
    given = {key: find_columns(learned.columns, chosen) for key, chosen in columns.items()}
    categorical = given.get("categorical", [])

    codes = _likely_codes(learned, context.base)
    alone = [[name] for name in codes] if 1 < len(codes) <= MOST_TRIED_ALONE else []
    for chosen in filter(None, [codes, *alone]):
        description = f"Read {listing(chosen, 3)} as categories"
        choices = given | {"categorical": categorical + chosen}
        yield from _reading(context, description, choices, chosen)

    if added := _left_out(context, learned) + unread_columns(evaluator, context.base):
        # Among `features`, numbers that were taken for codes would become numbers again.
        levelled = [each.column for each in learned.encoders_of(CategoryEncoder)]
        choices = {
            "features": learned.inputs + added,
            "ignore": [name for name in given.get("ignore", ()) if name not in added],
            "categorical": [*dict.fromkeys(categorical + _numeric(context, levelled))],
        }
        description = f"Add {counted(len(added), 'unused column')}: {listing(added, 3)}"
        yield from _reading(context, description, choices, added)

    coded = [each for each in learned.encoders_of(NumberEncoder) if each.codes]
    if coded and not context.candidate.takes_matrix and _takes_any_numbers(context):
        found = describe_codes(sorted({code for each in coded for code in each.codes}))
        description = f"Read {found} in {listing([each.column for each in coded], 3)} as missing"
        yield from _reading(context, description, given, [])


def unread_columns(evaluator: Evaluator, base: Incumbent) -> list[str]:
    """Columns that were left out as identifiers, but whose parts predict the model's residuals."""
    columns = base.candidate.columns
    if not evaluator.can_prepare(columns) or not evaluator.prepared(columns).learned.unused:
        return []
    table, residuals = _residuals(base)
    found = []
    for name in evaluator.prepared(columns).learned.unused:
        encoder = PrepareColumns([name], task="regression")
        try:
            effects = encoder.fit_transform(table, residuals)[:, 0]
        except InputError:  # In these rows, its parts do not repeat.
            continue
        # Cross-fitting uses each pair of rows twice, which doubles the variance of this statistic.
        z = effects @ residuals / np.sqrt(2 * effects @ effects + 1e-300)
        if z > np.sqrt(chdtri(1, SCREENING_LEVEL)):
            found.append(name)
    return found


def _residuals(base: Incumbent) -> tuple[Any, np.ndarray]:
    """Some rows of X, and their standardized residuals: for classes, those of the commonest."""
    data, predictions = base.scorer.data, base.on_sample.predictions
    rows = base.scorer.rows_predicted(predictions)
    y, predicted = data.y[rows], base.scorer.values(predictions, rows)
    if data.n_classes:
        commonest = np.bincount(y).argmax()
        y, predicted = y == commonest, predicted[:, commonest]
    residuals = y - predicted
    # One large residual must not speak for its level.
    residuals = residuals.clip(*np.quantile(residuals, [0.02, 0.98]))
    return data.memory.take(rows), (residuals - residuals.mean()) / (residuals.std() or 1)


def _likely_codes(learned: Preparation, base: Incumbent) -> list[str]:
    """Columns of whole numbers, from one of which to the next the mean residual jumps about."""
    names = [each.column for each in learned.encoders_of(NumberEncoder)]
    if not 0 < len(names) <= MOST_SCREENED_COLUMNS or base.is_perfect:
        return []
    table, residuals = _residuals(base)
    return [
        name
        for name, column in zip(names, learned.read(table, names), strict=True)
        if column.kind == "number" and _jumps_about(column.floats(), residuals)
    ]


def _jumps_about(numbers: np.ndarray, residuals: np.ndarray) -> bool:
    """One-way analysis of variance, of what a parabola in the numbers leaves unexplained."""
    known = np.isfinite(numbers)
    if (numbers[known] % 1).any():
        return False
    values, level, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if not 3 < len(values) <= len(level) / 2:
        return False
    effects = np.bincount(level, residuals[known]) / np.sqrt(counts)
    parabola = np.sqrt(counts)[:, None] * np.vander((values - values[0]) / np.ptp(values), 3)
    effects -= parabola @ np.linalg.lstsq(parabola, effects)[0]
    total = effects @ effects
    is_smooth = effects[1:] @ effects[:-1] > SMOOTH_EFFECTS * total
    return total > chdtri(len(values) - 3, SCREENING_LEVEL) and not is_smooth


def _left_out(context: Context, learned: Preparation) -> list[str]:
    """The usable columns that the model's own `PrepareColumns` leaves out."""
    data, candidate = context.evaluator.data, context.candidate
    if candidate.columns == data.columns or not (
        candidate.takes_matrix or preparing_step(candidate.estimator)
    ):
        return []
    if not context.evaluator.can_prepare(data.columns):
        return []
    usable = context.evaluator.prepared(data.columns).learned.inputs
    return [name for name in usable if name not in (*learned.inputs, data.target)]


def _numeric(context: Context, names: list[str]) -> list[str]:
    table = context.evaluator.data.memory.table
    read = columns_at(table, list(map(column_names(table).index, names)))
    return [name for name, column in zip(names, read, strict=True) if column.kind == "number"]


def _takes_any_numbers(context: Context) -> bool:
    """Whether the model knows no column by its name or position, and so takes prepared ones."""
    model, table = context.candidate.estimator, context.evaluator.data.memory.table
    readers = (ColumnTransformer, PrepareColumns)
    if any(isinstance(part, readers) or column_parameters(part) for part in parts(model)):
        return False
    offered = offered_columns(table, context.candidate.columns)
    return not transformers(model) or _numeric(context, offered) == offered


def _reading(
    context: Context, description: str, choices: dict[str, Any], affected: list[str]
) -> Iterator[Proposal]:
    """The model with these column choices, if there is a way to give them to it."""
    evaluator, candidate, model = context.evaluator, context.candidate, context.candidate.estimator
    columns, code, result = column_choices(choices), None, None
    if candidate.is_polynomial:
        # The λ that suited the old reading may hide what the new one gains.
        grid = Grid([model.degree], None, [model.basis], model.standardize)
        try:
            search = evaluator.search(columns, grid)
        except InputError:  # There would be too many terms.
            return
        result = search.result(search.choose("lowest"))
        changed = result.candidate
    elif candidate.takes_matrix:
        changed = evaluator.prepared(columns).candidate(model)
    elif _takes_any_numbers(context):
        changed, code = replace(candidate, front=PrepareColumns(**columns), columns=columns), Code()
    elif edit := _edit(context, columns, affected):
        changed, code = replace(candidate, estimator=edit.estimator, columns=columns), edit.code
    else:
        return
    yield Proposal(
        RemedyKind.more_features, description, changed, code, tuple(affected), result=result
    )


def _edit(context: Context, columns: dict[str, Any], affected: list[str]) -> Edit | None:
    """Change the step with which the user's pipeline reads its columns."""
    model, data = context.candidate.estimator, context.evaluator.data
    if names_columns(model):
        return None
    # Names hold only where the labels are text, or no step before has renumbered the columns.
    has_labels = is_frame(data.X) and all(isinstance(label, str) for label in data.X.columns)
    if (step := preparing_step(model)) and (has_labels or context.candidate.front is None):
        offered = offered_columns(data.memory.table, data.columns)
        own = {key: [name for name in names if name in offered] for key, names in columns.items()}
        before = {"ignore": ()} if step.estimator.ignore else {}
        changes = before | {key: names for key, names in own.items() if names}
        return with_params(model, **{step.prefix + key: value for key, value in changes.items()})
    if column_reader(model) and has_labels:
        codes = [name for name in affected if name in columns.get("categorical", ())]
        return with_columns(model, PrepareColumns(affected, categorical=codes), affected)
    return None
