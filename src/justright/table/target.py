"""The target: which rows have one, and whether it holds numbers or classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.limits import MAX_CLASSES, refuse_above
from justright.table.column import Column, label_text, merge_spellings
from justright.table.encoding.missing_codes import describe_codes, find_codes, is_code, limits_of
from justright.table.keys import single_column
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.outliers import find_outliers
from justright.table.parsing.formats import describe_unparsed, read_labels, type_column
from justright.table.parsing.spelling import Format
from justright.table.preparation import Preparation
from justright.table.rows import is_sparse, n_rows, take_rows
from justright.table.sampling import thinned
from justright.table.task import FEW_VALUES, guess_task

TASKS = ("regression", "classification")
_MUCH_REPEATED = 5  # whole numbers may be classes if each occurs this often on average
_INSPECTED_ROWS, _INSPECTED_COLUMNS = 2_000, 500
_BLOCK = 1_000_000
Prepare = Callable[[np.ndarray], np.ndarray | None]  # from positions in X to their prepared columns


@dataclass(frozen=True, eq=False)
class Target:
    values: np.ndarray  # of the rows that have a target: float64, or positions in `classes`
    classes: np.ndarray | None
    task: str
    name: str
    present: np.ndarray | None  # which of the given rows have a target; None if all do
    notes: list[str]


def read_target(
    y: Any,
    task: str | None = None,
    *,
    name: str | None = None,
    X: Any = None,
    columns: Mapping[str, Any] | None = None,
    trusted: bool = False,
    scores_classes: bool = False,
) -> Target:
    """Without a `task`, the table `X` and its column choices help to guess it.

    Of a `trusted` target, no number is taken for a code or a mistake. If the metric
    `scores_classes`, whole numbers that recur are classes.
    """
    if task is not None and task not in TASKS:
        raise InputError(f'The task must be "regression" or "classification", not {task!r}.')
    column, own_name = single_column(y, "target")
    prepare = partial(_prepared, X, columns or {}, len(column.values))
    name = name or own_name or "y"
    notes: list[str] = []
    if column.kind == "label":
        column = _read_text(column, name, task, notes)
        column, respelled = merge_spellings(column)
        if respelled:
            joined = listing(respelled)
            notes.append(f"Joined {joined} to the classes that differ only in case or a full stop.")
    if column.kind == "date":
        raise InputError(f'The target "{name}" holds dates. Turn them into numbers, such as days.')

    known = column.values >= 0 if column.kind == "label" else np.isfinite(column.values)
    if absent := len(known) - int(np.count_nonzero(known)):
        notes.append(f'Left out {counted(absent, "row")} where the target "{name}" is missing.')
    if column.kind == "number" and known.any() and not trusted:
        known &= ~_holds_code(column.values, known, name, task, notes)
    if not known.all():
        column = replace(column, values=column.values[known])
    if not len(column.values):
        raise InputError(f'The target "{name}" is missing in every row. Choose another column.')
    if column.values.min() == column.values.max():
        only = column.values[0].item()
        only = column.levels[only] if column.kind == "label" else only
        raise InputError(
            f'The target "{name}" is {listing([label_text(only)])} in every row: with one class '
            "or value there is nothing to predict."
        )

    if task is None and column.kind != "label":
        task = _guess(column.values, known, prepare, name, notes, scores_classes)
    if column.kind == "label":
        values, classes = _label_classes(column, name)
    elif task == "classification":
        classes = _distinct(column.values, MAX_CLASSES)
        _refuse_many_classes(len(classes), name)
        values = _positions(column.values, classes)
    else:
        values, classes = column.floats(), None
        if not trusted and len(outliers := _absurd(values, known, prepare)):
            rows = np.flatnonzero(known)[outliers]
            notes.append(
                f'Left out {counted(len(rows), "row")} where the target "{name}" is too far from '
                f"all others to be believed: {_describe_rows(rows, values[outliers])}."
            )
            values, known[rows] = np.delete(values, outliers), False
    task = "regression" if classes is None else "classification"
    return Target(values, classes, task, name, None if known.all() else known, notes)


def _holds_code(
    values: np.ndarray, known: np.ndarray, name: str, task: str | None, notes: list[str]
) -> np.ndarray:
    """Which rows have a code for missing. Rows are precious, so in doubt they stay."""
    rows = thinned(len(values) if known.all() else np.flatnonzero(known))
    sample = np.sort(values[rows].astype(float))
    codes = find_codes(sample)
    honest = sample[~np.isin(sample, codes)]
    coded = is_code(values, codes, limits_of(float(honest[0]), float(honest[-1])))
    if task == "classification":  # Class 99 may be "other".
        coded &= values < 0
    if len(honest) < len(sample) / 2:  # A bet mostly loses its stake of 1 or 100.
        coded &= ~np.isin(values, [-1, -10, -100])
    if len(rows := np.flatnonzero(coded)):
        notes.append(
            f'Left out {counted(len(rows), "row")} where the target "{name}" is '
            f"{describe_codes(np.unique(values[rows]).tolist())}, taken as a code for missing: "
            f"{_describe_rows(rows, values[rows])}."
        )
    return coded


def _describe_rows(rows: np.ndarray, values: np.ndarray, most: int = 5) -> str:
    shown = zip(rows[:most].tolist(), values[:most].tolist(), strict=True)
    listed = ", ".join(f"{value:.10g} in row {row + 1} (position {row})" for row, value in shown)
    return listed + (f" and {len(rows) - most:,} more" if len(rows) > most else "")


def _may_be_classes(distinct: np.ndarray, n_values: int, most: int) -> bool:
    return len(distinct) <= min(most, n_values / _MUCH_REPEATED) and not (distinct % 1).any()


def _guess(
    y: np.ndarray,
    known: np.ndarray,
    prepare: Prepare,
    name: str,
    notes: list[str],
    scores_classes: bool,
) -> str:
    """The task for the numbers `y`, which belong to the `known` rows of X."""
    distinct = _distinct(y, MAX_CLASSES)
    if len(distinct) == 2:
        return "classification"
    if not _may_be_classes(distinct, len(y), MAX_CLASSES):
        return "regression"
    if scores_classes:
        return "classification"
    chosen = thinned(len(y), _INSPECTED_ROWS)
    rows = chosen if len(y) == len(known) else np.flatnonzero(known)[chosen]
    guess = guess_task(y[chosen], prepare(rows))
    task, other = TASKS if guess.is_quantity else TASKS[::-1]
    if guess.is_close or not guess.is_quantity or len(distinct) <= FEW_VALUES:
        meaning = {"regression": "a quantity", "classification": "classes"}
        doubt = ", in a close guess" if guess.is_close else ""
        notes.append(
            f'Took the {len(distinct)} whole numbers of the target "{name}" as {meaning[task]}'
            f'{doubt}; task="{other}" (--task {other}) takes them as {meaning[other]}.'
        )
    return task


def _absurd(y: np.ndarray, known: np.ndarray, prepare: Prepare) -> np.ndarray:
    """The outliers of y, unless a column sets the same rows apart, as it may a giant firm's."""
    if not len(outliers := find_outliers(y)):
        return outliers
    others = np.setdiff1d(thinned(len(y), _INSPECTED_ROWS), outliers)
    matrix = prepare(np.flatnonzero(known)[np.r_[outliers, others]])
    if matrix is None:
        return outliers
    apart, rest = np.split(np.abs(matrix - np.median(matrix, axis=0)), [len(outliers)])
    return outliers[:0] if (apart.min(axis=0) > 2 * rest.max(axis=0)).any() else outliers


def _prepared(X: Any, columns: Mapping[str, Any], count: int, rows: np.ndarray) -> Any:
    """Some rows of X as a dense matrix, or None if it does not have `count` rows to prepare."""
    if X is None or n_rows(X) != count:
        return None
    table = take_rows(X, rows)
    try:
        matrix = Preparation.learn(table, **columns).transform(table)
    except InputError:  # The user's own model may still read this table.
        return None
    if not is_sparse(matrix):
        return matrix[:, :_INSPECTED_COLUMNS]
    fullest = np.argsort(-np.bincount(matrix.indices, minlength=1))[:_INSPECTED_COLUMNS]
    return matrix[:, fullest].toarray()


def _read_text(column: Column, name: str, task: str | None, notes: list[str]) -> Column:
    """Turn labels into numbers where they spell a quantity. Classes keep the user's own labels."""
    if task == "regression" and all(isinstance(level, bool) for level in column.levels):
        return Column("number", column.spread(column.levels, np.nan, np.float64))
    if task == "classification" and len(column.levels) <= FEW_VALUES:
        return column
    if column.declared and task is None and not any(isinstance(x, str) for x in column.levels):
        return column
    found = ColumnNotes()
    typed, spelling = type_column(name, column, found)
    spelling.refuse_if_ambiguous()
    if task == "regression" and typed.kind == "label":
        typed, unparsed = read_labels(column, Format("number"))
        if unparsed:
            raise InputError(
                f'Regression needs numbers, but the target "{name}" holds text in '
                f"{describe_unparsed(unparsed)}. Correct or empty them, or use "
                "--task classification."
            )
    if typed.kind == "label" and task is None:
        _refuse_numbers_with_words(column, name)
        notes.extend(found.lines())
    if typed.kind == "label" or task == "classification":
        return column
    if typed.kind == "number" and task is None:
        numbers = typed.values[np.isfinite(typed.values)]
        all_read = len(numbers) == np.count_nonzero(column.values >= 0)
        distinct = _distinct(numbers, FEW_VALUES)
        # Bands such as "0-10" and "11-20" are classes too.
        is_banded = spelling.unit is not None and len(distinct) <= FEW_VALUES
        is_few = len(distinct) <= 2 or _may_be_classes(distinct, len(numbers), FEW_VALUES)
        if all_read and (is_few or is_banded):
            return column
    notes.extend(found.lines())
    return typed


def _refuse_numbers_with_words(column: Column, name: str) -> None:
    if len(column.levels) <= FEW_VALUES or not any(str(x)[-1].isdigit() for x in column.levels):
        return
    _, unparsed = read_labels(column, Format("number"))
    mostly_numbers = 2 * sum(unparsed.values()) < len(column.values)
    if unparsed and mostly_numbers and len(column.levels) - len(unparsed) > FEW_VALUES:
        raise InputError(
            f'The target "{name}" holds numbers, and text in {describe_unparsed(unparsed)}. '
            "Correct or empty those cells, or use --task classification."
        )


def _label_classes(column: Column, name: str) -> tuple[np.ndarray, np.ndarray]:
    used = np.flatnonzero(column.counts())
    _refuse_many_classes(len(used), name)
    labels = [column.levels[index] for index in used]
    if len(set(map(type, labels))) > 1 or not isinstance(labels[0], bool | int | float):
        labels = [label_text(label) for label in labels]
    classes, positions = np.unique(labels, return_inverse=True)
    per_level = np.zeros(len(column.levels), np.int16)
    per_level[used] = positions
    return column.spread(per_level, 0, np.int16), classes


def _refuse_many_classes(count: int, name: str) -> None:
    advice = "Merge the rare ones, choose another target, or give numbers for regression."
    refuse_above(MAX_CLASSES, count, f'classes in the target "{name}"', advice)


def _distinct(numbers: np.ndarray, most: int) -> np.ndarray:
    """The distinct values, sorted. It stops early, once it has found more than `most`."""
    found = np.unique(numbers[:1000])
    for start in range(1000, len(numbers), _BLOCK):
        if len(found) > most:
            break
        block = numbers[start : start + _BLOCK]
        nearest = found[np.searchsorted(found, block).clip(max=len(found) - 1)]
        found = np.union1d(found, block[nearest != block])
    return found


def _positions(numbers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    positions = np.empty(len(numbers), np.int16)
    for start in range(0, len(numbers), _BLOCK):
        block = slice(start, start + _BLOCK)
        positions[block] = np.searchsorted(classes, numbers[block])
    return positions
