"""The rows under the header: tidy them, and give each column its type."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.column import GAP_WORDS, LARGEST_EXACT_INTEGER, to_datetimes
from justright.table.detection import Cells, detect_formats, parse_cells
from justright.table.files.header import Top, is_value
from justright.table.files.options import ReadOptions
from justright.table.formats import STRAY_NOTE, Format, describe_strays, refuse_many_strays
from justright.table.names import counted, distinct_names, match_columns, numbered_names
from justright.table.notes import ColumnNotes
from justright.table.number_text import cast_or_none, matches

_GAPS = pa.array(sorted(GAP_WORDS))
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|合计|합계", re.IGNORECASE)
_MOST_STRAYS = 1_000
NULL = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    like: Mapping[str, Format] | None = None  # the training columns, when reading for prediction


@dataclass
class Findings:
    """What reading came across, for the notes."""

    skipped: list[int] = field(default_factory=list)  # line numbers
    short: list[int] = field(default_factory=list)
    strays: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    fractional: set[str] = field(default_factory=set)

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


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def tidy(
    block: pa.Table, lines: np.ndarray, top: Top, request: Request, last: bool, found: Findings
) -> pa.Table:
    """Trim the cells, make gaps null, and drop the rows that are not data."""
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in block.columns]
    filled, as_header = np.zeros((2, len(lines)), np.int32)
    leading = None
    for position, column in enumerate(columns):
        has_text = _mask(pc.greater(pc.binary_length(column), 0))
        filled += has_text
        if leading is None and has_text.any():
            leading = column
        if top.names and position < len(top.names) and top.names[position]:
            as_header += _mask(pc.equal(column, top.names[position]))
    predicting = request.like is not None
    skip = (as_header >= min(2, len(columns))) & (2 * as_header > filled)
    if leading is not None and len(columns) > 1:
        skip |= _captions(leading, filled, by_shape=len(columns) > 2 and not predicting)
        if last and (rows := np.flatnonzero(filled * ~skip)).size:
            label = leading[int(rows[-1])]
            if _TOTAL.fullmatch(label.as_py() or "") and _mask(pc.equal(leading, label)).sum() == 1:
                skip[rows[-1]] = True
    found.skipped += lines[skip].tolist()
    # An empty row still gets a prediction, so that the rows below it stay in place.
    if not predicting:
        skip |= filled == 0
    table = pa.table(list(map(_null_gaps, columns)), block.column_names)
    return table.filter(~skip) if skip.any() else table


def _null_gaps(column: pa.Array) -> pa.Array:
    gaps = pc.is_in(column, _GAPS)
    return pc.if_else(gaps, NULL, column) if pc.any(gaps).as_py() else column


def _captions(leading: pa.Array, filled: np.ndarray, by_shape: bool) -> np.ndarray:
    """Rows that hold nothing but words in the first column."""
    captions = np.zeros(len(filled), bool)
    if (alone := np.flatnonzero(filled == 1)).size:
        texts = leading.take(alone)
        words = ~is_value(texts) & ~_mask(pc.is_in(texts, _GAPS)) & ~matches(texts, "-?")
        captions[alone] = words & (by_shape or is_value(leading[:200]).mean() > 0.5)
    return captions


@dataclass(frozen=True)
class Plan:
    """Which columns of a file are kept, under which names, and how each is read."""

    positions: list[int]
    formats: dict[str, Format]
    notes: list[str] = field(compare=False)

    def convert(self, block: pa.Table, found: Findings) -> pa.Table:
        columns = {}
        for position, (name, spelling) in zip(self.positions, self.formats.items(), strict=True):
            texts = columns[name] = block.column(position).combine_chunks()
            if spelling.kind == "text":
                continue
            values, stray = parse_cells(texts, spelling)
            if stray.any():
                _count_strays(texts.filter(stray), found.strays[name])
            if spelling.kind == "date" or not _all_whole(values):
                found.fractional.add(name)
            columns[name] = pa.array(to_datetimes(values) if spelling.kind == "date" else values)
        return pa.table(columns)

    def whole_columns(self, found: Findings) -> frozenset[str]:
        numbers = {name for name, spelling in self.formats.items() if spelling.kind == "number"}
        return frozenset(numbers - found.fractional)

    def refuse_unreadable(self, found: Findings, n_rows: int) -> None:
        for name, strays in found.strays.items():
            refuse_many_strays(name, self.formats[name].kind, strays, n_rows)


def _all_whole(values: np.ndarray) -> bool:
    return all(
        ((part == np.floor(part)) & (np.abs(part) <= LARGEST_EXACT_INTEGER)).all()
        for part in (values[:50], values)
    )


def _count_strays(texts: pa.Array, strays: Counter[str]) -> None:
    cells = distinct_cells(texts)
    for text, count in zip(cells.texts.to_pylist(), cells.counts.tolist(), strict=True):
        strays[text if text in strays or len(strays) < _MOST_STRAYS else next(iter(strays))] += (
            count
        )


def to_frame(table: pa.Table, whole: frozenset[str]) -> pd.DataFrame:
    columns = [
        column.cast(pa.int64()) if name in whole else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, table.column_names).to_pandas(use_threads=False)


def distinct_cells(texts: pa.Array) -> Cells:
    tally = texts.drop_null().value_counts()
    return Cells(tally.field("values"), tally.field("counts").to_numpy())


def _cells(column: pa.ChunkedArray) -> Cells:
    texts = column.combine_chunks().drop_null()
    # Counting the distinct cells of a column of measurements would cost more than it saves.
    if len(texts) > 2000 and len(texts[:1000].unique()) > 500:
        return Cells(texts, np.ones(len(texts), np.int64))
    return distinct_cells(texts)


def make_plan(
    body: pa.Table,
    top: Top,
    request: Request,
    separator: str,
    *,
    weight: float = 1,
    strays: Mapping[str, Mapping[str, int]] | None = None,
) -> Plan:
    """`body` may be a sample, each row standing for `weight`, with `strays` found elsewhere."""
    positions, names, lines = _name_columns(body, top, request)
    cells = {}
    for position, name in zip(positions, names, strict=True):
        one = _cells(body.column(position))
        if extra := (strays or {}).get(name):
            texts = pa.array(list(extra), pa.string())
            one = one.where(~_mask(pc.is_in(one.texts, texts)))
            counts = np.concatenate([one.counts * weight, list(extra.values())])
            one = Cells(pa.concat_arrays([one.texts, texts]), counts)
        cells[name] = one
    notes = ColumnNotes()
    if request.like is None:
        formats = _detect(cells, notes, request.options, separator)
        formats |= {name: Format("number") for name, one in cells.items() if not len(one.texts)}
    else:
        formats = _formats_like(cells, notes, request.like, request.options, separator)
    return Plan(positions, formats, lines + notes.lines())


def _detect(
    cells: Mapping[str, Cells], notes: ColumnNotes, options: ReadOptions, separator: str
) -> dict[str, Format]:
    return detect_formats(
        cells, notes, decimal=options.decimal, date_order=options.date_order, separator=separator
    )


def _formats_like(
    cells: Mapping[str, Cells],
    notes: ColumnNotes,
    like: Mapping[str, Format],
    options: ReadOptions,
    separator: str,
) -> dict[str, Format]:
    """The types of the training columns, and their conventions unless this file shows others."""
    names = list(cells)
    trained = {names[at]: like[name] for name, at in match_columns(names, list(like)).items()}
    trained = {name: one for name, one in trained.items() if one.kind != "text"}
    found: dict[str, Format] = {}
    for name, one in trained.items():
        guided = replace(
            options,
            decimal=options.decimal or one.decimal,
            date_order=options.date_order or one.date_order,
        )
        found |= _detect({name: cells[name]}, ColumnNotes(), guided, separator)
    if any(found[name] not in (one, Format()) for name, one in trained.items()):
        found = _detect({name: cells[name] for name in trained}, notes, options, separator)
    formats = dict.fromkeys(names, Format())
    for name, one in trained.items():
        formats[name] = found[name] if found[name].settled().kind == one.kind else one
    return formats


def _name_columns(
    body: pa.Table, top: Top, request: Request
) -> tuple[list[int], list[str], list[str]]:
    given = ((top.names or []) + [""] * body.num_columns)[: body.num_columns]
    given = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in given]
    positions = [at for at, name in enumerate(given) if name or body[at].null_count < len(body)]
    if top.names is None:
        if positions:  # only the margins go, so that the columns between keep their numbers
            positions = list(range(positions[0], positions[-1] + 1))
        if request.like and len(positions) < len(request.like) == body.num_columns:
            positions = list(range(body.num_columns))
        return positions, numbered_names("col", len(positions)), []
    notes = []
    if len(positions) > 1 and not given[positions[0]] and _is_index(body[positions[0]]):
        positions.pop(0)
        notes.append("Left out the first column, which has no name, as a saved index.")
    names = [given[at] or f"col{place}" for place, at in enumerate(positions)]
    if repeats := len(names) - len(set(names)):
        notes.append(f"Numbered {counted(repeats, 'repeated column name')}, as in a and a.1.")
    return positions, distinct_names(names), notes


def _is_index(column: pa.ChunkedArray) -> bool:
    """Row numbers or row names. An index of years, dates or measurements is data."""
    texts = column.combine_chunks()
    if (numbers := cast_or_none(texts, pa.int64())) is not None:
        low, high = (bound.as_py() for bound in pc.min_max(numbers).values())
        return not (low > 1500 and high < 2200) and low < 1900_01_01
    return len(texts.unique()) == len(texts) and not is_value(texts[:200]).any()
