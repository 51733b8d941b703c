"""Text files: rows of cells between separators, or aligned with spaces."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import IO

import numpy as np
import pyarrow as pa

from justright.errors import InputError
from justright.limits import MAX_COLUMNS, refuse_above
from justright.table.files import arff
from justright.table.files.body import tidy
from justright.table.files.header import HEAD_ROWS, Layout, find_layout, usual_width
from justright.table.files.log import ReadLog
from justright.table.files.options import Request
from justright.table.files.schema import NO_ROWS
from justright.table.files.separators import Splitter, find_splitter
from justright.table.names import plain_name

Opener = Callable[[], IO[bytes]]
# The layout is read from at least so many characters and lines.
_HEAD, _HEAD_LINES = 50_000, 70
# Characters per block, in turn. The small blocks alone make a sample from all over the file.
BLOCK_SIZES = (8_000_000, 200_000)


@contextmanager
def _text(opener: Opener, encoding: str | None) -> Iterator[IO[str]]:
    try:
        with io.TextIOWrapper(opener(), encoding or "utf-8-sig") as text:
            yield text
    except UnicodeError as error:
        raise _wrong_encoding(encoding) from error


def _wrong_encoding(encoding: str | None) -> InputError:
    return InputError(
        f"The file is not {encoding or 'UTF-8'} text. Give its encoding with --encoding, "
        "such as cp1252, utf-16, gbk or cp949."
    )


def _read_lines(text: IO[str], size: int) -> str:
    """About `size` characters, up to the end of a line that is not inside quotes."""
    pieces = [text.read(size), text.readline()]
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    # An odd quote may only be a sign for inches, so give up on its partner at some point.
    while quotes % 2 and len(pieces) < 2000 and (line := text.readline()):
        pieces.append(line)
        quotes += line.count('"')
    return "".join(pieces)


def _is_whole_head(head: str) -> bool:
    if arff.is_arff(head):
        return (data := arff.DATA_LINE.search(head)) is not None and data.end() < len(head)
    return head.count("\n") >= _HEAD_LINES


@dataclass(frozen=True)
class TextFile:
    opener: Opener
    request: Request
    splitter: Splitter
    layout: Layout
    first_line: int  # of the body, counted from 1
    is_arff: bool = False

    @classmethod
    def open(cls, opener: Opener, request: Request) -> "TextFile":
        options = request.options
        with _text(opener, options.encoding) as text:
            head = _read_lines(text, _HEAD).removeprefix("\ufeff")
            while not _is_whole_head(head) and (more := _read_lines(text, _HEAD)):
                head += more
        if arff.is_arff(head):
            return cls._open_arff(opener, request, head)
        if "\0" in head:
            line = head.count("\n", 0, head.index("\0")) + 1
            raise InputError(f"Line {line:,} holds a NUL byte. {_wrong_encoding(options.encoding)}")
        if re.match(r'\s*(<[!?a-zA-Z][^,;\t]*>\s*\n|\[\s*\{|\{\s*")', head):
            raise InputError("The file holds JSON or markup, not a table. Save it as CSV.")
        separator = options.delimiter
        if declared := re.match(r'"?sep=(.)"?\n', head):  # as Excel reads it
            separator, head = separator or declared[1], head[declared.end() - 1 :]
        if list(map(plain_name, request.like or ())) == [plain_name(head.partition("\n")[0])]:
            separator = separator or "\t"  # one column, so any comma is part of a number
        splitter = Splitter(separator) if separator else find_splitter(head)
        numbered = list(islice(splitter.records(head), HEAD_ROWS))
        records = [record for _, record in numbered]
        if not usual_width(records):
            raise InputError("The file is empty.")
        refuse_above(MAX_COLUMNS, usual_width(records), "columns", "Choose some of them.")
        layout = find_layout(records, options.header, splitter.separator == " ", request.like)
        if layout.start >= len(records):
            raise InputError(NO_ROWS)
        return cls(
            opener, request, splitter, _add_row_names(layout, records), numbered[layout.start][0]
        )

    @classmethod
    def _open_arff(cls, opener: Opener, request: Request, head: str) -> "TextFile":
        header = head[: data.end()] if (data := arff.DATA_LINE.search(head)) else ""
        names, nominal = arff.attributes(header)
        has_commas = "," in arff.as_csv(head[len(header) :]) or len(names) == 1
        splitter = Splitter(request.options.delimiter or ("," if has_commas else " "))
        layout = Layout(names, 0, len(names), [], nominal)
        return cls(opener, request, splitter, layout, header.count("\n") + 1, is_arff=True)

    def top(self) -> pa.Table | None:
        """The first rows as text, if Arrow can split the file as it lies and they are tidy."""
        separator, log = self.splitter.separator, ReadLog()
        if self.is_arff or self.request.options.encoding or separator == " " or separator > "~":
            return None
        rows = next(self.blocks(log, sizes=(_HEAD, 1)))
        return rows if len(rows) and log == ReadLog() and self.layout.width > 1 else None

    def blocks(
        self, log: ReadLog, sample: bool = False, sizes: tuple[int, int] | None = None
    ) -> Iterator[pa.Table]:
        """The body as tidy tables of text. A sample leaves out the large blocks after the first."""
        with _text(self.opener, self.request.options.encoding) as text:
            for _ in range(self.first_line - 1):
                text.readline()
            line = self.first_line
            turns = cycle(sizes or BLOCK_SIZES)
            piece = _read_lines(text, size := next(turns)).removeprefix("\ufeff")
            while piece:
                wanted = not sample or size == BLOCK_SIZES[1] or line == self.first_line
                following = _read_lines(text, size := next(turns))
                if wanted:
                    block, lines = self._split(
                        piece if following else piece.rstrip("\n"), line, log
                    )
                    yield tidy(block, lines, self.layout, self.request, not following, log)
                line += piece.count("\n")
                piece = following

    def _split(self, text: str, first_line: int, log: ReadLog) -> tuple[pa.Table, np.ndarray]:
        width = self.layout.width
        text = arff.as_csv(text) if self.is_arff else text
        if width > 1 and (table := self.splitter.split_regular(text, width)) is not None:
            return table, first_line + np.arange(table.num_rows)
        rows, lines = [], []
        for line, record in self.splitter.records(text, first_line):
            if width > 1 and len(record) <= 1 and not any(record):
                continue
            if len(record) != width:
                record = self._mend(record, line, log)
            rows.append(record)
            lines.append(line)
        columns = zip(*rows, strict=True) if rows else [()] * width
        arrays = [pa.array(column, pa.string()) for column in columns]
        return pa.table(arrays, [str(at) for at in range(width)]), np.array(lines, int)

    def _mend(self, record: list[str], line: int, log: ReadLog) -> list[str]:
        """Give a record the width of the table, or refuse it if its cells could be misplaced."""
        width = self.layout.width
        spaced = self.splitter.separator == " "
        joined = " ".join(record)
        if joined.startswith("#") or (spaced and not re.search(r"(^| )[-+.]?\d", joined)):
            record = [joined]  # a comment
        elif any(record[width:]) or (spaced and record):
            way_out = (
                "Quote cells that hold spaces, and write NA in empty ones"
                if spaced
                else "Quote cells that hold the separator"
            )
            raise InputError(
                f"Line {line:,} has {len(record):,} cells, but the table has {width:,} columns. "
                f"{way_out}, or give the right --separator."
            )
        elif 1 < len(record) < self.layout.n_named:
            log.short.append(line)
        return (record + [""] * width)[:width]


def _add_row_names(layout: Layout, records: list[list[str]]) -> Layout:
    """R writes row names with no name above them, which leaves the header one cell short."""
    if layout.names is None or len(layout.names) != layout.width - 1:
        return layout
    body = [record for record in records[layout.start :] if len(record) == layout.width]
    if not any(record[-1] for record in body):
        return layout  # the rows merely end in a separator
    if len({record[0] for record in body}) < len(body) or any(
        re.fullmatch(r"[-+]?\d*[.,]\d+", record[0]) for record in body
    ):
        raise InputError(
            f"The header has {len(layout.names):,} names, but the rows have {layout.width:,} "
            "cells. Add the missing name, or give the right --separator."
        )
    return replace(layout, names=["", *layout.names])
