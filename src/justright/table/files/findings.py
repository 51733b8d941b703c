"""What reading a file came across, gathered block by block."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells
from justright.table.parsing.formats import STRAY_NOTE, Format, describe_strays

_MOST_STRAYS = 1_000


@dataclass
class Findings:
    skipped: list[int] = field(default_factory=list)  # numbers of the lines that are not data
    short: list[int] = field(default_factory=list)  # numbers of the lines with too few cells
    # By column, the cells that are not the numbers or dates that it holds.
    strays: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    not_whole: set[str] = field(default_factory=set)  # numeric columns with fractions or gaps

    def count_strays(self, name: str, texts: pa.Array) -> None:
        strays, cells = self.strays[name], Cells.distinct(texts)
        for text, count in zip(cells.texts.to_pylist(), cells.counts.tolist(), strict=True):
            if text not in strays and len(strays) >= _MOST_STRAYS:
                text = next(reversed(strays))  # keeps the total right, in bounded memory
            strays[text] += count

    def notes(self, formats: Mapping[str, Format]) -> list[str]:
        notes = ColumnNotes()
        for name, strays in self.strays.items():
            notes.add(STRAY_NOTE.format(kind=formats[name].kind), name, describe_strays(strays))
        lines = notes.lines()
        if self.skipped:
            lines.append(f"Skipped titles, totals or repeated headers on {_lines(self.skipped)}.")
        if self.short:
            lines.append(f"Cells are lacking on {_lines(self.short)}; the last count as missing.")
        return lines


def _lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
