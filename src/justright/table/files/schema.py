"""Which columns of a file are kept, under which names, and how each is read."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from justright.errors import InputError
from justright.table.column import LARGEST_EXACT_INTEGER, to_datetimes
from justright.table.files.header import Layout
from justright.table.files.log import ReadLog
from justright.table.files.options import ReadOptions, Request
from justright.table.names import (
    counted,
    distinct_names,
    match_columns,
    named_columns,
    numbered_names,
    plain_name,
)
from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import (
    Cells,
    as_mask,
    cast_or_none,
    is_placeholder,
    is_text,
    matches,
    null_where,
)
from justright.table.parsing.detection import detect_formats, is_value, parse_cells
from justright.table.parsing.spelling import Format

NO_ROWS = "The file has a header but no rows."


@dataclass(frozen=True)
class Schema:
    positions: list[int]  # in the file, of the columns that are kept
    formats: dict[str, Format]  # of the same columns, by name
    notes: list[str] = field(compare=False)

    def convert(self, block: pa.Table, log: ReadLog) -> pa.Table:
        columns = {}
        for position, (name, spelling) in zip(self.positions, self.formats.items(), strict=True):
            column = columns[name] = block.column(position)
            if not is_text(column.type):  # Arrow has parsed it
                if column.null_count or (column.type == pa.float64() and not _all_whole(column)):
                    log.not_whole.add(name)
                continue
            texts = columns[name] = _decoded(column)
            if spelling.kind == "text" or spelling.stays_text:
                if not spelling.na_is_label:
                    columns[name] = null_where(texts, as_mask(pc.equal(texts, "NA")))
                continue
            values, failed = parse_cells(texts, spelling)
            if failed.any():
                log.count_unparsed(name, texts.filter(failed))
            if spelling.kind == "number" and not _all_whole(values):
                log.not_whole.add(name)
            columns[name] = pa.array(to_datetimes(values) if spelling.kind == "date" else values)
        return pa.table(columns)

    def to_frame(self, body: pa.Table, log: ReadLog) -> pd.DataFrame:
        return to_frame(self.convert(body, log), self.whole_columns(log))

    def whole_columns(self, log: ReadLog) -> frozenset[str]:
        parsed = {name: one for name, one in self.formats.items() if not one.stays_text}
        numbers = {name for name, spelling in parsed.items() if spelling.kind == "number"}
        return frozenset(numbers - log.not_whole)

    def formats_with_missing_words(self, log: ReadLog) -> dict[str, Format]:
        return {
            name: spelling.with_missing_words(log.unparsed.get(name, {}))
            for name, spelling in self.formats.items()
        }


def _decoded(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _all_whole(values: np.ndarray | pa.ChunkedArray) -> bool:
    return all(
        ((part == np.floor(part)) & (np.abs(part) <= LARGEST_EXACT_INTEGER)).all()
        for part in map(np.asarray, (values[:50], values))  # the first few settle most columns
    )


def to_frame(table: pa.Table, whole: frozenset[str]) -> pd.DataFrame:
    columns = [
        column.cast(pa.int64()) if name in whole else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, table.column_names).to_pandas(use_threads=False)


def _cells(column: pa.ChunkedArray) -> Cells:
    texts = column.combine_chunks().drop_null()
    # Counting the distinct cells of a column of measurements would cost more than it saves.
    if len(texts) > 2000 and len(texts[:1000].unique()) > 500:
        return Cells(texts.cast(pa.string()), np.ones(len(texts), np.int64))
    return Cells.distinct(texts)


def infer_schema(
    body: pa.Table,
    layout: Layout,
    request: Request,
    separator: str,
    *,
    top: pa.Table | None = None,
    weight: float = 1,
    unparsed: Mapping[str, Mapping[str, int]] | None = None,
) -> Schema:
    """`body` may be a sample, each row standing for `weight`, with `unparsed` found elsewhere.

    Columns of it that Arrow has parsed already are judged by their text in `top`.
    """
    if not len(body):
        raise InputError(NO_ROWS)
    positions, names, lines = _name_columns(body, layout, request)
    cells = {}
    for position, name in zip(positions, names, strict=True):
        column = body.column(position)
        one = _cells(column if top is None or is_text(column.type) else top.column(position))
        if extra := (unparsed or {}).get(name):
            texts = pa.array(list(extra), pa.string())
            one = one.where(~as_mask(pc.is_in(one.texts, texts)))
            counts = np.concatenate([one.counts * weight, list(extra.values())])
            one = Cells(pa.concat_arrays([one.texts, texts]), counts)
        cells[name] = one
    notes = ColumnNotes()
    if request.like is None:
        formats = _formats_afresh(cells, notes, request, separator, layout.nominal)
    else:
        formats = _formats_like(cells, notes, request.like, request.options, separator)
    return Schema(positions, formats, lines + notes.lines())


def _detect(
    cells: Mapping[str, Cells], notes: ColumnNotes, options: ReadOptions, separator: str
) -> dict[str, Format]:
    return detect_formats(
        cells, notes, decimal=options.decimal, date_order=options.date_order, separator=separator
    )


def _formats_afresh(
    cells: Mapping[str, Cells],
    notes: ColumnNotes,
    request: Request,
    separator: str,
    nominal: Collection[str],
) -> dict[str, Format]:
    # Categories are matched by their text in a later file, so $5 or 01/02/2020 must stay as it is.
    categorical = named_columns(request.categorical, list(cells))
    labels = {name for name in categorical if not _are_plain_numbers(cells[name].texts)}
    labels.update(nominal)
    others = {name: one for name, one in cells.items() if name not in labels}
    formats = dict.fromkeys(cells, Format()) | _detect(others, notes, request.options, separator)
    for name, one in cells.items():
        found = formats[name]
        if found.kind == "text":
            is_na = as_mask(pc.equal(one.texts, "NA"))
            if is_na.all():
                formats[name] = Format("number")
            elif is_na.any() and _are_codes(one.where(~is_na)):
                formats[name] = Format(na_is_label=True)
                notes.add('Kept "NA" as a label, among others like it, in {}.', name)
        elif found.unit is not None and plain_name(name) == plain_name(request.target or ""):
            formats[name] = replace(found, stays_text=found.kind == "number")  # it may be classes
    return formats


def _are_codes(cells: Cells) -> bool:
    """Short labels in capitals, such as EU and APAC, that are not plain words."""
    codes = matches(cells.texts, "[A-Z]{2,5}")
    words = matches(cells.texts, "YES|NO|TRUE|FALSE|LOW|HIGH|MALE|PASS|FAIL|OK|ON|OFF")
    return cells.share(codes) > 0.8 and cells.share(words) < 0.2


def _are_plain_numbers(texts: pa.Array) -> bool:
    return cast_or_none(texts.filter(~is_placeholder(texts)), pa.float64()) is not None


def _formats_like(
    cells: Mapping[str, Cells],
    notes: ColumnNotes,
    like: Mapping[str, Format],
    options: ReadOptions,
    separator: str,
) -> dict[str, Format]:
    """The types of the training columns, and their conventions unless this file shows others."""
    names = list(cells)
    trained = {
        names[at]: _overruled(like[name], options)
        for name, at in match_columns(names, list(like)).items()
    }
    formats = dict.fromkeys(names, Format()) | trained
    trained = {name: one for name, one in trained.items() if one.kind != "text"}
    if any(_departs(cells[name], one, separator) for name, one in trained.items()):
        # The file comes from elsewhere, so training says nothing of its other columns either.
        shown = _detect({name: cells[name] for name in trained}, notes, options, separator)
        for name, found in shown.items():
            found.refuse_if_ambiguous()
            if found.kind == trained[name].kind:
                formats[name] = replace(
                    trained[name], decimal=found.decimal, date_order=found.date_order
                )
    return formats


def _overruled(trained: Format, options: ReadOptions) -> Format:
    if trained.kind == "text":
        return Format(na_is_label=trained.na_is_label)
    if trained.kind == "date":
        return replace(trained, date_order=options.date_order or trained.date_order)
    return replace(trained, decimal=options.decimal or trained.decimal)


def _departs(cells: Cells, trained: Format, separator: str) -> bool:
    """Whether cells show another convention than training did, or need one where it had none."""
    guided = ReadOptions(decimal=trained.decimal, date_order=trained.date_order)
    found = _detect({"": cells}, ColumnNotes(), guided, separator)[""]
    differs = (found.decimal, found.date_order) != (trained.decimal, trained.date_order)
    return found.ambiguity is not None or (found.kind == trained.kind and differs)


def _name_columns(
    body: pa.Table, layout: Layout, request: Request
) -> tuple[list[int], list[str], list[str]]:
    """The positions of the columns to keep, their names, and notes."""
    given = ((layout.names or []) + [""] * body.num_columns)[: body.num_columns]
    given = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in given]
    positions = [at for at, name in enumerate(given) if name or body[at].null_count < len(body)]
    if layout.names is None:
        if positions:  # only the margins go, so that the columns between keep their numbers
            positions = list(range(positions[0], positions[-1] + 1))
        # A margin that makes up the width of the training table is an empty column.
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
    texts = _decoded(column)
    if texts.type not in (pa.string(), pa.int64()):
        return False
    if (numbers := cast_or_none(texts, pa.int64())) is not None:
        low, high = (bound.as_py() for bound in pc.min_max(numbers).values())
        return not (low > 1500 and high < 2200) and low < 1900_01_01
    return len(texts.unique()) == len(texts) and not is_value(texts[:200]).any()
