"""Split lines of text into cells."""

import csv
import io
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from justright.errors import InputError
from justright.table.files.header import usual_width

_SEPARATORS = "\t;|,"  # when two split a file equally well, the earlier is meant
_LONGEST_CELL = 2**31 - 1  # the most that every platform allows
_limit_lock = threading.Lock()


@dataclass(frozen=True)
class Splitter:
    separator: str  # a space stands for any run of spaces and tabs
    cuts: tuple[int, ...] = ()  # where the columns start, if cells go by position

    def records(self, text: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Trimmed cells, with the number of the line on which each record starts."""
        lines = text.removesuffix("\n").split("\n")
        if self.cuts:
            yield from enumerate(map(self._cut, lines), first_line)
            return
        if self.separator == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        reader = self._reader(lines, strict=False)
        start = 0
        try:
            while (record := _next_record(reader)) is not None:
                if reader.line_num > start + 1:
                    # A cell may span lines, but a lone quote must not swallow them.
                    _next_record(self._reader(lines[start : reader.line_num], strict=True))
                yield first_line + start, [cell.strip() for cell in record]
                start = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"Line {first_line + start:,} opens a quote that is not properly closed."
            ) from error

    def _reader(self, lines: list[str], strict: bool) -> Any:
        ended = (line + "\n" for line in lines)
        return csv.reader(ended, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _cut(self, line: str) -> list[str]:
        if any(line[cut - 1 : cut].strip() for cut in self.cuts[1:]):
            return [line.strip()]  # out of line with the columns
        return [line[start:stop].strip() for start, stop in pairwise((*self.cuts, None))]

    def split_regular(self, text: str, width: int) -> pa.Table | None:
        """The quick way, for text with one row of `width` cells on each line; else None."""
        quoted = '"' in text
        if self.cuts or not self.separator.isascii() or (quoted and self.separator == " "):
            return None
        if quoted and f'{self.separator} "' in text:
            return None
        if self.separator == " ":
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        data = text.rstrip("\n").encode()
        names = [str(position) for position in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(data) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table if table.num_rows == data.count(b"\n") + 1 else None


def _next_record(reader: Iterator[list[str]]) -> list[str] | None:
    """csv refuses a cell of 128 KB. That limit is the whole process's, so it is put back."""
    with _limit_lock:
        limit = csv.field_size_limit(_LONGEST_CELL)
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(limit)


def find_splitter(head: str) -> Splitter:
    """The way of splitting under which most lines have the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "q", head)
    lines = [line for line in unquoted.split("\n") if line.strip() and line[:1] != "#"][:300]
    lines = lines or unquoted.split("\n")
    shares = {mark: _regularity([line.split(mark) for line in lines]) for mark in _SEPARATORS}
    best = max(_SEPARATORS, key=shares.__getitem__)
    spaced = _regularity([line.split() for line in lines])
    body = lines[len(lines) // 2 :]
    if shares[best] >= 0.3 and not (spaced >= shares[best] and _spaces_part_numbers(body, best)):
        return Splitter(best)
    if spaced == 1:
        return Splitter(" ")
    cuts = _aligned_cuts(head)
    regular = _regularity([line.split() for line in body]) == 1
    if len(cuts) > 1 and (not regular or _has_gutters(lines[0], len(cuts))):
        return Splitter(" ", cuts)
    return Splitter(" " if spaced >= 0.5 else best if shares[best] else ",")


def _regularity(records: list[list[str]]) -> float:
    """The share of records that have the usual width; 0 if that is a single cell."""
    width = usual_width(records)
    return sum(len(record) == width for record in records) / len(records) if width > 1 else 0.0


def _spaces_part_numbers(lines: list[str], other: str) -> bool:
    """Whether spaces separate the columns although `other` is regular too, as in 1,5 2,25."""
    if other == "\t":
        return all(re.search(r"[\d.?] {2,}[-\d.?]", line) for line in lines)
    words = [word for line in lines for word in line.split() if other in word]
    return other == "," and all(re.fullmatch(r"[-+]?\d+,\d+", word) for word in words)


def _has_gutters(line: str, n_columns: int) -> bool:
    """Whether runs of two or more spaces cut the line into so many cells."""
    return len(re.split(r" {2,}", line.strip())) == n_columns


def _aligned_cuts(head: str) -> tuple[int, ...]:
    """Where columns start, in a table whose cells may be blank or hold spaces."""
    lines = [line.rstrip() for line in head.split("\n")]
    top = next((row for row, line in enumerate(lines) if "  " in line.strip()), len(lines))
    lines = [line for line in lines[top:] if line]
    if not lines or any("\t" in line for line in lines):
        return ()
    width = max(map(len, lines))
    inked = np.array([line.ljust(width) for line in lines]).view("U1").reshape(-1, width) != " "
    used = inked.any(axis=0)
    starts = np.flatnonzero(used & ~np.r_[False, used[:-1]]).tolist()
    # One space that happens to line up parts nothing, unless the top row has a name on each side.
    cuts = [
        start
        for before, start, stop in zip(starts, starts[1:], [*starts[2:], width], strict=False)
        if not used[start - 2]
        or (
            inked[0, start:stop].any()
            and inked[1:, start:stop].any()
            and inked[0, before:start].any()
        )
    ]
    return (0, *cuts)
