"""Decide, without looking at the target, what to make of each column."""

from collections.abc import Collection, Mapping

import numpy as np

from justright.table.calendar import YEAR, from_yyyymmdd, is_yyyymmdd
from justright.table.column import DAY, Column, label_text, merge_spellings
from justright.table.encoders import (
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
    is_weekend,
)
from justright.table.formats import Format, read_labels, type_columns
from justright.table.identifiers import numbers_are_codes, why_not_categories
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes

HANDFUL = 5
MOST_LEVELS = 300
MOST_LEVELS_IN_ALL = 1_500
_CONSTANT = "Left out as constant or empty: {}."


def learn_encoders(
    columns: Mapping[str, Column],
    notes: ColumnNotes,
    *,
    categorical: Collection[str],
    chosen: bool,
    named: bool,
    conventions: Mapping[str, Format],
) -> list[Encoder]:
    """`chosen` columns were asked for by name, and columns of an array are not `named`."""
    untyped = columns.keys() - {*categorical, *conventions}
    typed = type_columns({name: one for name, one in columns.items() if name in untyped}, notes)
    encoders: dict[str, Encoder | None] = {}
    labels: dict[str, Column] = {}
    for name, given in columns.items():
        if name in categorical:
            labels[name] = given.as_labels()
            continue
        column, spelling = typed.get(name) or (given, conventions[name])
        if len(column.levels) > 1:  # a constant is left out however it is read
            spelling.settled()
        if column.kind == "label":
            labels[name] = column
            continue
        values = column.floats()
        known = values[np.isfinite(values)]
        n_gaps = len(values) - len(known)
        constant = not known.size or known.min() == known.max()
        if named and constant:
            labels[name] = column.as_labels()  # its gaps may still tell something
            continue
        is_date = column.kind == "date" or (named and is_yyyymmdd(known))
        judged = named and not chosen and not is_date and len(columns) > 1
        if judged and numbers_are_codes(name, known, len(columns)):
            labels[name] = column.as_labels()
            continue
        flag = n_gaps > HANDFUL and known.size > 0
        if n_gaps:
            marked = ", and marked them in a column of their own" if flag else ""
            notes.add(f"Filled gaps with the median{marked}: {{}}.", name, counted(n_gaps, "row"))
        words = list(read_labels(given, spelling)[1])[:20] if n_gaps and given.levels else []
        if is_date:
            seconds = known if column.kind == "date" else from_yyyymmdd(known)
            parts = _calendar_parts(seconds)
            notes.add("Read as dates: {}.", name, ", ".join(["trend", *map(_describe, parts)]))
            encoders[name] = DateEncoder(
                name, _median(seconds), flag, parts, spelling.date_order, words
            )
        else:
            encoders[name] = NumberEncoder(name, _median(known), flag, spelling.decimal, words)
    encoders |= _learn_categories(labels, notes, categorical)
    return [encoder for name in columns if (encoder := encoders.get(name))]


def _median(known: np.ndarray) -> float:
    return float(np.median(known)) if known.size else 0.0


def _describe(part: str) -> str:
    return part if part == "weekend" else f"time of {part}"


def _calendar_parts(seconds: np.ndarray) -> list[str]:
    """The cycles that the dates run through more than once, in steps fine enough to show them."""
    span = np.ptp(seconds)
    days = np.unique(seconds // DAY)
    parts = []
    if span >= 1.5 * YEAR and len(np.unique(days * DAY % YEAR // (YEAR / 12))) >= 4:
        parts.append("year")
    if len(days) >= 14 and np.median(np.diff(days)) < 7 and len(np.unique(days % 7)) >= 3:
        parts.append("week")
        if 0 < is_weekend(days * DAY).mean() < 1:
            parts.append("weekend")
    if span >= 2 * DAY and len(np.unique(seconds % DAY // 3600)) >= 3:
        parts.append("day")
    return parts


def _learn_categories(
    labels: Mapping[str, Column], notes: ColumnNotes, declared: Collection[str]
) -> dict[str, Encoder]:
    merged, counts, frequent = {}, {}, {}
    for name, given in labels.items():
        column, respelled = merge_spellings(given)
        tally = column.counts()
        n_levels = np.count_nonzero(tally)
        if n_levels == 0 or (n_levels == 1 and len(column.values) - tally.sum() <= HANDFUL):
            notes.add(_CONSTANT, name)
        elif name not in declared and (reason := why_not_categories(column, tally)):
            notes.add(f"Left out as {reason}: {{}}.", name)
        elif not (common := _frequent_levels(column, tally)):
            notes.add("Left out because no level repeats: {}.", name)
        else:
            merged[name], counts[name], frequent[name] = column, tally, common
            if respelled:
                notes.add(
                    "Joined labels that differ only in case: {}.", name, listing(respelled, 3)
                )
    allowance = _allowance([len(common) for common in frequent.values()])
    return {
        name: _category_encoder(name, merged[name], counts[name], common[:allowance], notes)
        for name, common in frequent.items()
    }


def _frequent_levels(column: Column, counts: np.ndarray) -> list[int]:
    """The levels that deserve an output, commonest first, whatever the order of the rows."""
    n_levels = np.count_nonzero(counts)
    least = 1 if n_levels <= 2 else 2
    if n_levels > 12 and 2 * counts[counts >= HANDFUL].sum() > counts.sum():
        least = HANDFUL
    frequent = np.flatnonzero(counts >= least).tolist()
    return sorted(frequent, key=lambda level: (-counts[level], label_text(column.levels[level])))


def _allowance(sizes: list[int]) -> int:
    """The most levels that a column may keep, so that all together stay within the budget."""
    caps = np.arange(4, MOST_LEVELS + 1)
    totals = np.minimum.outer(caps, np.array(sizes, int)).sum(axis=1)
    return int(caps[totals <= MOST_LEVELS_IN_ALL].max(initial=caps[0]))


def _category_encoder(
    name: str, column: Column, counts: np.ndarray, kept: list[int], notes: ColumnNotes
) -> CategoryEncoder:
    n_levels = int(np.count_nonzero(counts))
    n_gaps = len(column.values) - int(counts.sum())
    flag = n_gaps > HANDFUL and n_levels > 1
    texts = [label_text(column.levels[level]) for level in kept]
    levels = sorted(set(texts))
    detail = counted(n_levels, "level")
    if len(kept) < n_levels:
        detail += f", the rarest {n_levels - len(kept):,} pooled"
    if n_gaps:
        detail += f", {counted(n_gaps, 'gap')}"
    notes.add("Read as categories: {}.", name, detail)
    if n_levels == len(levels) == 2:
        return CategoryEncoder(name, levels[1:], levels[0], texts[0] == levels[1], False, flag)
    return CategoryEncoder(name, levels, None, False, len(kept) < n_levels, flag)
