"""What reading a file came across, gathered block by block."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells
from justright.table.parsing.formats import UNPARSED_NOTE, describe_unparsed
from justright.table.parsing.spelling import Format

_MOST_UNPARSED = 1_000


@dataclass
class ReadLog:
    sheet: str = ""  # a note on the sheet that was chosen among several
    skipped: list[int] = field(default_factory=list)  # numbers of the lines that are not data
    short: list[int] = field(default_factory=list)  # numbers of the lines with too few cells
    # By column, the cells that are not the numbers or dates that it holds.
    unparsed: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    not_whole: set[str] = field(default_factory=set)  # numeric columns with fractions or nulls
    kept: list[np.ndarray] | None = None  # if given, it gathers the numbers of the rows' lines

    def count_unparsed(self, name: str, texts: pa.Array) -> None:
        unparsed, cells = self.unparsed[name], Cells.distinct(texts)
        for text, count in zip(cells.texts.to_pylist(), cells.counts.tolist(), strict=True):
            if text not in unparsed and len(unparsed) >= _MOST_UNPARSED:
                text = next(reversed(unparsed))  # keeps the total right, in bounded memory
            unparsed[text] += count

    def notes(self, formats: Mapping[str, Format]) -> list[str]:
        notes = ColumnNotes()
        for name, unparsed in self.unparsed.items():
            notes.add(
                UNPARSED_NOTE.format(kind=formats[name].kind), name, describe_unparsed(unparsed)
            )
        lines = notes.lines()
        if self.skipped:
            lines.append(f"Skipped titles, totals or repeated headers on {_lines(self.skipped)}.")
        if self.short:
            lines.append(f"Cells are lacking on {_lines(self.short)}; the last count as missing.")
        return lines


def _lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
