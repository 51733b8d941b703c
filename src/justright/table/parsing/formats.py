"""Read a frame's columns of text as a file's are read. Arrow is imported only if there are any."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import Column, label_text
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import (
    SERIAL_NOTE,
    are_serial_days,
    names_a_date,
    numbers_as_dates,
)
from justright.table.parsing.spelling import UNPARSED_SHARE, Format
from justright.table.rows import (
    attribute,
    column_at,
    column_names,
    columns_at,
    is_frame,
    take_columns,
    take_rows,
    text_candidates,
    with_attributes,
)

UNPARSED_NOTE = "Cells that are not {kind}s count as missing in {{}}."
_SAMPLE_ROWS = 100_000
_ATTRIBUTE = "justright.formats"


def formats_attribute(formats: Mapping[str, Format]) -> dict[str, str]:
    """A table's conventions, for its `attrs`: a model learned from any of its rows keeps them."""
    unusual = {
        name: asdict(one)
        for name, one in formats.items()
        if one != Format("number") or one.missing_words
    }
    # One string, because pandas deep-copies attrs at every step.
    return {_ATTRIBUTE: json.dumps(unusual)} if unusual else {}


def attached_formats(X: Any) -> dict[str, Format]:
    stored = json.loads(attribute(X, _ATTRIBUTE) or "{}")
    return {name: Format(**fields) for name, fields in stored.items()}


def type_columns(
    columns: Mapping[str, Column],
    notes: ColumnNotes,
    known: Mapping[str, Format] | None = None,
    **options: str | None,
) -> dict[str, tuple[Column, Format]]:
    """Read text as numbers or dates where it spells them, just as in a file.

    `known` holds what the whole table showed, which counts for more than these rows of it.
    `options` are those of `detect_formats`.
    """
    known = known or {}
    words = {name for name, one in known.items() if one.kind == "text"}
    texts = {n: one for n, one in columns.items() if n not in words and _may_spell_values(one)}
    formats: dict[str, Format] = {}
    if texts:
        from justright.table.parsing.detection import detect_formats

        cells = {name: _cells(one) for name, one in texts.items()}
        formats = detect_formats(cells, notes, **options)
    typed = {}
    for name, column in columns.items():
        if column.kind == "number" and names_a_date(name) and are_serial_days(column.floats()):
            notes.add(SERIAL_NOTE, name)
            dates = Column("date", numbers_as_dates(column.floats(), "days"))
            typed[name] = dates, Format("date", unit="days")
            continue
        found = formats.get(name, Format("text" if column.kind == "label" else column.kind))
        if name in known and (found.ambiguity or found.kind == known[name].kind):
            found = known[name]
        if name in formats and found.kind != "text":
            column, unparsed = read_labels(column, found)
            if unparsed:
                notes.add(UNPARSED_NOTE.format(kind=found.kind), name, describe_unparsed(unparsed))
                found = found.with_missing_words(unparsed)
        typed[name] = column, found
    return typed


def type_column(name: str, column: Column, notes: ColumnNotes) -> tuple[Column, Format]:
    """One column by itself. Categories that spell numbers or dates are read too."""
    return type_columns({name: replace(column, declared=False)}, notes)[name]


def with_formats(X: Any) -> Any:
    """A frame that remembers how all its rows spell numbers and dates; else X itself.

    A fold may lack the one cell, such as 13/01/2020, that settles how a column is read.
    """
    if not is_frame(X) or attached_formats(X) or not (positions := text_candidates(X)):
        return X
    names, rows = column_names(X), np.arange(0, len(X), 1 + len(X) // _SAMPLE_ROWS)
    heads = columns_at(take_rows(X, rows[:200]), positions)
    chosen = [
        names[at] for at, head in zip(positions, heads, strict=True) if _may_spell_values(head)
    ]
    if not chosen:
        return X
    sample = take_rows(take_columns(X, chosen), rows)
    columns = {name: column_at(sample, position) for position, name in enumerate(chosen)}
    typed = type_columns(columns, ColumnNotes())
    settled = {name: found for name, (_, found) in typed.items() if not found.ambiguity}
    return with_attributes(X, formats_attribute(settled))


def _may_spell_values(column: Column) -> bool:
    if column.kind != "label" or column.declared:
        return False
    sample = column.levels[:: max(1, len(column.levels) // 200)]
    return any(character.isdigit() for level in sample for character in str(level)[:40])


def _cells(column: Column) -> Any:
    from justright.table.parsing.cells import Cells

    return Cells.of(list(map(label_text, column.levels)), column.counts())


def read_labels(column: Column, spelling: Format) -> tuple[Column, dict[str, int]]:
    """Read labels as numbers or dates. Those that are neither come back with their counts."""
    from justright.table.parsing.dates import utc_offsets
    from justright.table.parsing.detection import parse_cells

    cells = _cells(column)
    values, failed = parse_cells(cells.texts, spelling)
    counts = cells.counts * failed
    unparsed = {str(column.levels[at]): int(counts[at]) for at in np.flatnonzero(counts)}
    if spelling.kind == "date":
        return column.as_dates(values, utc_offsets(cells.texts)), unparsed
    return Column("number", column.spread(values, np.nan, np.float64)), unparsed


def describe_unparsed(unparsed: Mapping[str, int]) -> str:
    return f"{counted(sum(unparsed.values()), 'cell')}: {listing(unparsed, 3)}"


def refuse_many_unparsed(
    name: str, spelling: Format, unparsed: Mapping[str, int], n_rows: int
) -> None:
    """Stop where a column that should hold numbers or dates plainly holds something else."""
    kind, unparsed = spelling.kind, spelling.unexpected(unparsed)
    if sum(unparsed.values()) > UNPARSED_SHARE * n_rows:
        raise InputError(
            f'Column "{name}" should hold {kind}s, but other things fill '
            f"{describe_unparsed(unparsed)}. Correct or empty them, or give "
            f"{'--date-order' if kind == 'date' else '--decimal'} if they are only spelled "
            "another way."
        )
