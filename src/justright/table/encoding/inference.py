"""Decide, without looking at the target, what to make of each column."""

from collections.abc import Collection, Mapping

import numpy as np

from justright.table.column import DAY, Column, label_text, merge_spellings
from justright.table.encoding.encoders import (
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
    is_weekend,
)
from justright.table.encoding.identifiers import numbers_are_codes, why_not_categories
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import (
    YEAR,
    from_yyyymmdd,
    is_yyyymmdd,
    utc_and_local,
    zones_of,
)
from justright.table.parsing.formats import Format, type_columns

HANDFUL = 5  # so few gaps, or rows of a level, are too few to learn from
MOST_LEVELS = 300
MOST_LEVELS_IN_ALL = 1_500


def learn_encoders(
    columns: Mapping[str, Column],
    notes: ColumnNotes,
    *,
    categorical: Collection[str],
    chosen: bool,
    named: bool,
    formats: Mapping[str, Format],
) -> list[Encoder]:
    """An encoder for each column that is worth keeping.

    `chosen` says that the user asked for these columns, so no numbers among them are identifiers.
    `named` is false for an array, all of whose numeric columns are kept as numbers.
    `formats` holds the conventions that are already known.
    """
    unsettled = {name: one for name, one in columns.items() if name not in categorical}
    typed = type_columns(unsettled, notes, formats)
    may_be_codes = named and not chosen and len(columns) > 1
    encoders: dict[str, Encoder] = {}
    labels: dict[str, Column] = {}
    for name, given in columns.items():
        if name in categorical:
            labels[name] = given.as_labels()
            continue
        column, spelling = typed[name]
        if len(column.levels) > 1:  # a constant is left out however it is read
            spelling.refuse_if_ambiguous()
        if column.kind == "label":
            labels[name] = column
            continue
        values = column.floats()
        known = values[np.isfinite(values)]
        known.sort()
        n_gaps = len(values) - len(known)
        if named and _is_constant_or_tick(known, n_gaps):
            labels[name] = column.as_labels()
        elif column.kind == "date":
            encoders[name] = _date_encoder(name, column, spelling, notes)
        elif named and is_yyyymmdd(known):
            encoders[name] = _date_encoder(
                name, Column("date", from_yyyymmdd(values)), spelling, notes
            )
        elif may_be_codes and numbers_are_codes(name, known, len(columns)):
            labels[name] = given.as_labels()
        else:
            flag = _flags_gaps(name, len(known), n_gaps, notes)
            words = list(spelling.missing_words)
            encoders[name] = NumberEncoder(name, _median(known), flag, spelling.decimal, words)
    encoders |= _learn_categories(labels, notes, categorical)
    return [encoders[name] for name in columns if name in encoders]


def _is_constant_or_tick(known: np.ndarray, n_gaps: int) -> bool:
    """Whether sorted numbers hold one value. With many gaps it must be a 1, as in a ticked box.

    Any other value stays a number or a date, since a later file may spell it in another way.
    """
    return not known.size or (known[0] == known[-1] and (n_gaps <= HANDFUL or known[0] == 1))


def _flags_gaps(name: str, n_known: int, n_gaps: int, notes: ColumnNotes) -> bool:
    """Whether the gaps get an output of their own. Notes how they are filled."""
    flag = n_gaps > HANDFUL and n_known > 0
    if n_gaps:
        marked = ", and marked them in a column of their own" if flag else ""
        notes.add(f"Filled gaps with the median{marked}: {{}}.", name, counted(n_gaps, "row"))
    return flag


def _date_encoder(name: str, column: Column, spelling: Format, notes: ColumnNotes) -> DateEncoder:
    zones, known = zones_of(column), np.isfinite(column.values)
    utc, local = (seconds[known] for seconds in utc_and_local(column, zones))
    flag, parts = _flags_gaps(name, len(utc), len(known) - len(utc), notes), _calendar_parts(local)
    notes.add("Read as dates: {}.", name, ", ".join(["trend", *map(_describe, parts)]))
    words = list(spelling.missing_words)
    return DateEncoder(name, _median(np.sort(utc)), flag, parts, spelling.date_order, words, zones)


def middles(ordered: np.ndarray) -> np.ndarray:
    """The medians of values sorted along the last axis. A whole sort is quicker than np.median."""
    count = ordered.shape[-1]
    return (ordered.T[(count - 1) // 2] + ordered.T[count // 2]) / 2


def _median(ordered: np.ndarray) -> float:
    return float(middles(ordered)) if ordered.size else 0.0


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
            notes.add("Left out as constant or empty: {}.", name)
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
