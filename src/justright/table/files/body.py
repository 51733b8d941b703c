"""The rows under the header: trim their cells, and drop those that are not data."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.column import MISSING_WORDS
from justright.table.files.header import Layout
from justright.table.files.log import ReadLog
from justright.table.files.options import Request
from justright.table.names import plain_name
from justright.table.parsing.cells import as_mask, is_placeholder, null_where
from justright.table.parsing.detection import is_value

_MISSING = pa.array(sorted(MISSING_WORDS))
TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|合计|합계", re.IGNORECASE)


def tidy(
    block: pa.Table,
    lines: np.ndarray,
    layout: Layout,
    request: Request,
    last: bool,
    log: ReadLog,
) -> pa.Table:
    """Missing values become null. `lines` numbers the rows, and `last` says they end the file."""
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in block.columns]
    n_filled = np.zeros(len(lines), np.int32)
    leading = None  # the first column that holds anything
    for column in columns:
        has_text = as_mask(pc.greater(pc.binary_length(column), 0))
        n_filled += has_text
        if leading is None and has_text.any():
            leading = column
    predicting = request.like is not None
    skip = _repeated_headers(columns, layout.names or [])
    if leading is not None and len(columns) > 1:
        skip |= _captions(leading, n_filled, by_shape=len(columns) > 2 and not predicting)
        if last and (rows := np.flatnonzero(n_filled * ~skip)).size:
            skip[rows[-1]] = _is_total(leading, int(rows[-1]))
    log.skipped += lines[skip].tolist()
    # An empty row still gets a prediction, so that the rows below it stay in place.
    if not predicting:
        skip |= n_filled == 0
    if log.kept is not None:
        log.kept.append(lines[~skip])
    table = pa.table(list(map(with_nulls, columns)), block.column_names)
    return table.filter(~skip) if skip.any() else table


def _repeated_headers(columns: list[pa.Array], names: list[str]) -> np.ndarray:
    """Rows that hold every name. Data can hold some: a ticked box often repeats its column's."""
    named = [(column, name) for column, name in zip(columns, names, strict=False) if name]
    repeated = np.zeros(len(columns[0]), bool)
    if is_value(pa.array([name for _, name in named], pa.string())).all():
        return repeated  # under the names 0, 1, 2, a row of 0, 1, 2 is data
    # Two columns find the few rows that are worth a closer look.
    for column, name in named[-2:]:
        repeated |= as_mask(pc.equal(column, name))
    rows = np.flatnonzero(repeated)
    repeated[:] = False
    for column, name in named:
        if not rows.size:
            break
        cells = column.take(rows).fill_null("").to_pylist()
        rows = rows[[_bare_name(cell) == _bare_name(name) for cell in cells]]
    repeated[rows] = True
    return repeated


def _bare_name(text: str) -> str:
    """Without the byte-order mark or the comment sign that starts each of several joined files."""
    return plain_name(text).lstrip("\ufeff# ").strip('"')


def _is_total(leading: pa.Array, row: int) -> bool:
    label = leading[row].as_py() or ""
    return bool(TOTAL.fullmatch(label) and as_mask(pc.equal(leading, label)).sum() == 1)


def with_nulls(texts: pa.Array) -> pa.Array:
    return null_where(texts, as_mask(pc.is_in(texts, _MISSING)))


def _captions(leading: pa.Array, n_filled: np.ndarray, by_shape: bool) -> np.ndarray:
    """Rows that hold nothing but words in the first column.

    They are captions where that column holds numbers or dates, or else only if `by_shape`.
    """
    captions = np.zeros(len(n_filled), bool)
    if (alone := np.flatnonzero(n_filled == 1)).size:
        texts = leading.take(alone)
        words = ~is_value(texts) & as_mask(with_nulls(texts).is_valid()) & ~is_placeholder(texts)
        captions[alone] = words & (by_shape or is_value(leading[:200]).mean() > 0.5)
    return captions
