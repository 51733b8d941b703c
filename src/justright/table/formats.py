"""How each column of text is to be read. Files and frames share this."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.column import Column, label_text
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes

# A few words among numbers or dates are gaps. More than this share make the column text.
STRAY_SHARE = 0.2
STRAY_NOTE = "Cells that are not {kind}s count as missing in {{}}."
_ATTRIBUTE = "justright.formats"


@dataclass(frozen=True)
class Format:
    kind: str = "text"  # or "number" or "date"
    decimal: str = "."
    date_order: str | None = None
    # The message to stop with if this ambiguous column is used. It stays text until then.
    doubt: str | None = None

    def settled(self) -> Format:
        if self.doubt:
            raise InputError(self.doubt)
        return self


def formats_attribute(formats: Mapping[str, Format]) -> dict[str, str]:
    """A file's conventions, for the `attrs` of its table: a model learned from it keeps them."""
    unusual = {name: asdict(one) for name, one in formats.items() if one != Format("number")}
    # One string, because pandas deep-copies attrs at every step.
    return {_ATTRIBUTE: json.dumps(unusual)} if unusual else {}


def file_formats(X: Any) -> dict[str, Format]:
    stored = json.loads(getattr(X, "attrs", {}).get(_ATTRIBUTE, "{}"))
    return {name: Format(**fields) for name, fields in stored.items()}


def type_columns(
    columns: Mapping[str, Column], notes: ColumnNotes
) -> dict[str, tuple[Column, Format]]:
    """Read text as numbers or dates where it spells them, just as in a file."""
    texts = {name: column for name, column in columns.items() if _may_spell_values(column)}
    formats: dict[str, Format] = {}
    if texts:
        from justright.table.detection import Cells, detect_formats

        cells = {name: Cells(_level_texts(one), one.counts()) for name, one in texts.items()}
        formats = detect_formats(cells, notes)
    typed = {}
    for name, column in columns.items():
        found = formats.get(name, Format("text" if column.kind == "label" else column.kind))
        if name in formats and found.kind != "text":
            column, strays = read_labels(column, found)
            if strays:
                notes.add(STRAY_NOTE.format(kind=found.kind), name, describe_strays(strays))
        typed[name] = column, found
    return typed


def _may_spell_values(column: Column) -> bool:
    if column.kind != "label" or column.declared:
        return False
    sample = column.levels[:: max(1, len(column.levels) // 200)]
    return any(character.isdigit() for level in sample for character in str(level)[:40])


def _level_texts(column: Column) -> Any:
    import pyarrow as pa

    return pa.array([label_text(level) for level in column.levels], pa.string())


def read_labels(column: Column, spelling: Format) -> tuple[Column, dict[str, int]]:
    """Read labels as numbers or dates. Those that are neither come back with their counts."""
    from justright.table.detection import parse_cells

    values, stray = parse_cells(_level_texts(column), spelling)
    strays = {}
    if stray.any():
        counts = column.counts()
        strays = {str(column.levels[i]): int(counts[i]) for i in np.flatnonzero(stray * counts)}
    spread = column.spread(values, np.nan, np.float64)
    return Column("date" if spelling.kind == "date" else "number", spread), strays


def describe_strays(strays: Mapping[str, int]) -> str:
    return f"{counted(sum(strays.values()), 'cell')}: {listing(strays, 3)}"


def refuse_many_strays(name: str, kind: str, strays: Mapping[str, int], n_rows: int) -> None:
    """Stop where a column that should hold numbers or dates plainly holds something else."""
    if sum(strays.values()) > STRAY_SHARE * n_rows:
        raise InputError(
            f'Column "{name}" should hold {kind}s, but other things fill '
            f"{describe_strays(strays)}. Correct or empty them, or give "
            f"{'--date-order' if kind == 'date' else '--decimal'} if they are only spelled "
            "another way."
        )
