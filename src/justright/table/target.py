"""The target: which rows have one, and whether it holds numbers or classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.limits import MAX_CLASSES, refuse_above
from justright.table.column import Column, label_text, merge_spellings
from justright.table.keys import single_column
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.formats import Format, describe_unparsed, read_labels, type_column

TASKS = ("regression", "classification")
# Whole numbers are classes if there are at most this many, each seen this often on average.
_FEW_NUMBERS = 12
_MUCH_REPEATED = 5
_BLOCK = 1_000_000


@dataclass(frozen=True, eq=False)
class Target:
    values: np.ndarray  # of the rows that have a target: float64, or positions in `classes`
    classes: np.ndarray | None
    task: str
    name: str
    present: np.ndarray | None  # which of the given rows have a target; None if all do
    notes: list[str]


def read_target(y: Any, task: str | None = None, *, name: str | None = None) -> Target:
    if task is not None and task not in TASKS:
        raise InputError(f'The task must be "regression" or "classification", not {task!r}.')
    column, own_name = single_column(y, "target")
    name = name or own_name or "y"
    notes: list[str] = []
    if column.kind == "label":
        column = _read_text(column, name, task, notes)
        column, respelled = merge_spellings(column)
        if respelled:
            notes.append(f"Joined {listing(respelled)} to the classes that differ only in case.")
    if column.kind == "date":
        raise InputError(f'The target "{name}" holds dates. Turn them into numbers, such as days.')

    known = column.values >= 0 if column.kind == "label" else np.isfinite(column.values)
    present = None if known.all() else known
    if present is not None:
        absent = len(known) - int(np.count_nonzero(known))
        notes.append(f'Left out {counted(absent, "row")} where the target "{name}" is missing.')
        column = replace(column, values=column.values[present])
    if not len(column.values):
        raise InputError(f'The target "{name}" is missing in every row. Choose another column.')
    if column.values.min() == column.values.max():
        only = column.values[0].item()
        only = column.levels[only] if column.kind == "label" else only
        raise InputError(
            f'The target "{name}" is {listing([label_text(only)])} in every row: with one class '
            "or value there is nothing to predict."
        )

    if column.kind == "label":
        values, classes = _label_classes(column, name)
    elif (numbers := _numeric_classes(column.values, name, task, notes)) is None:
        return Target(column.floats(), None, "regression", name, present, notes)
    else:
        values, classes = _positions(column.values, numbers), numbers
    return Target(values, classes, "classification", name, present, notes)


def _read_text(column: Column, name: str, task: str | None, notes: list[str]) -> Column:
    """Turn labels into numbers where they spell a quantity. Classes keep the user's own labels."""
    if task == "regression" and all(isinstance(level, bool) for level in column.levels):
        return Column("number", column.spread(column.levels, np.nan, np.float64))
    if task == "classification" and len(column.levels) <= _FEW_NUMBERS:
        return column
    if column.declared and task is None and not any(isinstance(x, str) for x in column.levels):
        return column
    found = ColumnNotes()
    typed, spelling = type_column(name, column, found)
    spelling.refuse_if_ambiguous()
    if task == "regression" and typed.kind == "label":
        typed, strays = read_labels(column, Format("number"))
        if strays:
            raise InputError(
                f'Regression needs numbers, but the target "{name}" holds text in '
                f"{describe_unparsed(strays)}. Correct or empty them, or use --task classification."
            )
    if typed.kind == "label" and task is None:
        _refuse_numbers_with_words(column, name)
        notes.extend(found.lines())
    if typed.kind == "label" or task == "classification":
        return column
    if typed.kind == "number" and task is None:
        numbers = typed.values[np.isfinite(typed.values)]
        all_read = len(numbers) == np.count_nonzero(column.values >= 0)
        if all_read and _numeric_classes(numbers, name, None, []) is not None:
            return column
    notes.extend(found.lines())
    return typed


def _refuse_numbers_with_words(column: Column, name: str) -> None:
    if len(column.levels) <= _FEW_NUMBERS or not any(str(x)[-1].isdigit() for x in column.levels):
        return
    _, strays = read_labels(column, Format("number"))
    mostly_numbers = 2 * sum(strays.values()) < len(column.values)
    if strays and mostly_numbers and len(column.levels) - len(strays) > _FEW_NUMBERS:
        raise InputError(
            f'The target "{name}" holds numbers, and text in {describe_unparsed(strays)}. '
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


def _numeric_classes(
    numbers: np.ndarray, name: str, task: str | None, notes: list[str]
) -> np.ndarray | None:
    """The classes that the numbers stand for, or None if they are a quantity."""
    if task == "regression":
        return None
    distinct = _distinct(numbers, MAX_CLASSES if task else _FEW_NUMBERS)
    if task:
        _refuse_many_classes(len(distinct), name)
    elif len(distinct) > 2:
        repeated = len(numbers) >= _MUCH_REPEATED * len(distinct)
        if len(distinct) > _FEW_NUMBERS or not repeated or (distinct % 1).any():
            return None
        notes.append(
            f'Took the {len(distinct)} whole numbers of the target "{name}" as classes; '
            'task="regression" (--task regression) takes them as a quantity.'
        )
    return distinct


def _positions(numbers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    positions = np.empty(len(numbers), np.int16)
    for start in range(0, len(numbers), _BLOCK):
        block = slice(start, start + _BLOCK)
        positions[block] = np.searchsorted(classes, numbers[block])
    return positions
