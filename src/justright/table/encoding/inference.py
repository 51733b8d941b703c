"""Decide, without looking at the target, what to make of each column."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from justright.table.column import DAY, Column, label_text, merge_spellings
from justright.table.encoding.encoders import (
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
    is_weekend,
)
from justright.table.encoding.identifiers import (
    holds_sentences,
    labels_are_serials,
    numbers_are_codes,
)
from justright.table.encoding.missing_codes import describe_codes, find_codes, limits_of
from justright.table.encoding.text import TextEncoder, holds_lists, learn_terms, mean_length
from justright.table.names import counted, listing
from justright.table.notes import ColumnNotes
from justright.table.parsing.calendar import (
    YEAR,
    from_yyyymmdd,
    is_yyyymmdd,
    utc_and_local,
    zones_of,
)
from justright.table.parsing.formats import type_columns
from justright.table.parsing.spelling import Format

HANDFUL = 5  # so few missing values, or rows of a level, are too few to learn from
MOST_LEVELS = 300
MOST_LEVELS_IN_ALL = 1_500
_SELDOM_REPEATED, _MOSTLY_DISTINCT = 0.5, 0.75  # distinct labels per cell
_ROWS_PER_TERM = 10  # of the terms that get an output of their own


def learn_encoders(
    columns: Mapping[str, Column],
    notes: ColumnNotes,
    *,
    categorical: Collection[str],
    chosen: bool,
    named: bool,
    formats: Mapping[str, Format],
) -> tuple[list[Encoder], list[str]]:
    """An encoder for each column that is worth keeping, and the others that could be read as text.

    `chosen` says that the user asked for these columns, so those that can be read are kept.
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
        n_missing = len(values) - len(known)
        if named and _is_constant_or_checkbox(known, n_missing):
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
            encoders[name] = _number_encoder(name, known, n_missing, spelling, notes)

    unused = []
    for name in [name for name in labels if name not in categorical]:
        column = labels[name]
        share = _distinct_share(column)
        is_varied = len(column.levels) > MOST_LEVELS and holds_sentences(column)
        if share <= _SELDOM_REPEATED and not is_varied and not holds_lists(column):
            continue
        text = None if labels_are_serials(name, column) else _text_encoder(name, column)
        is_identifier = share > _MOSTLY_DISTINCT
        # A single word, such as a file's name, is more often a leak than a feature.
        if text and (mean_length(column) >= 2 or (chosen and is_identifier)):
            notes.add("Read as free text: {}.", name, counted(len(text.terms), "term"))
            encoders[name] = text
        elif is_identifier:
            notes.add("Left out as identifiers: {}.", name)
            unused += [name] if text else []
        if is_identifier or name in encoders:
            del labels[name]
    encoders |= _learn_categories(labels, notes)
    return [encoders[name] for name in columns if name in encoders], unused


def _distinct_share(column: Column) -> float:
    """Distinct labels per cell. A few labels are categories, however short the table."""
    counts = column.counts()
    n_levels = np.count_nonzero(counts)
    return float(n_levels / counts.sum()) if n_levels >= HANDFUL else 0.0


def _text_encoder(name: str, column: Column) -> TextEncoder | None:
    terms, idf = learn_terms(column)
    n_dense = min(len(terms), MOST_LEVELS, 1 + len(column.values) // _ROWS_PER_TERM)
    return TextEncoder(name, terms, idf, n_dense) if terms else None


def _number_encoder(
    name: str, ordered: np.ndarray, n_missing: int, spelling: Format, notes: ColumnNotes
) -> NumberEncoder:
    if codes := find_codes(ordered):
        coded = np.isin(ordered, codes)
        ordered, n_missing = ordered[~coded], n_missing + int(coded.sum())
        detail = f"{describe_codes(codes)} in {counted(int(coded.sum()), 'row')}"
        notes.add("Took numbers far from all others as codes for missing: {}.", name, detail)
    return replace(
        plain_encoder(name, ordered),
        indicator=_needs_indicator(name, len(ordered), n_missing, notes),
        decimal=spelling.decimal,
        missing_words=list(spelling.missing_words),
        unit=spelling.unit,
        codes=codes,
    )


def plain_encoder(name: str, ordered: np.ndarray) -> NumberEncoder:
    """For sorted numbers, none of them missing."""
    limits = limits_of(float(ordered[0]), float(ordered[-1])) if ordered.size else []
    return NumberEncoder(name, _median(ordered), limits=limits)


def _is_constant_or_checkbox(known: np.ndarray, n_missing: int) -> bool:
    """Whether sorted numbers hold one value. If many are missing it must be 1, as in a checkbox.

    Any other value stays a number or a date, since a later file may spell it in another way.
    """
    return not known.size or (known[0] == known[-1] and (n_missing <= HANDFUL or known[0] == 1))


def _needs_indicator(name: str, n_known: int, n_missing: int, notes: ColumnNotes) -> bool:
    """Whether the missing values get an output of their own. Notes how they are filled."""
    indicator = n_missing > HANDFUL and n_known > 0
    if n_missing:
        marked = ", and marked them in a column of their own" if indicator else ""
        decision = f"Filled missing values with the median{marked}: {{}}."
        notes.add(decision, name, counted(n_missing, "row"))
    return indicator


def _date_encoder(name: str, column: Column, spelling: Format, notes: ColumnNotes) -> DateEncoder:
    zones, known = zones_of(column), np.isfinite(column.values)
    utc, local = (seconds[known] for seconds in utc_and_local(column, zones))
    indicator = _needs_indicator(name, len(utc), len(known) - len(utc), notes)
    parts, median = _calendar_parts(local), _median(np.sort(utc))
    notes.add("Read as dates: {}.", name, ", ".join(["trend", *map(_describe, parts)]))
    order, words = spelling.date_order, list(spelling.missing_words)
    return DateEncoder(name, median, indicator, parts, order, words, zones, spelling.unit)


def _median(ordered: np.ndarray) -> float:
    count = len(ordered)
    return float(ordered[(count - 1) // 2] / 2 + ordered[count // 2] / 2) if count else 0.0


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


def _learn_categories(labels: Mapping[str, Column], notes: ColumnNotes) -> dict[str, Encoder]:
    merged, counts, frequent = {}, {}, {}
    for name, given in labels.items():
        column, respelled = merge_spellings(given)
        tally = column.counts()
        n_levels = np.count_nonzero(tally)
        if n_levels == 0 or (n_levels == 1 and len(column.values) - tally.sum() <= HANDFUL):
            notes.add("Left out as constant or empty: {}.", name)
        elif not (common := _frequent_levels(column, tally)):
            notes.add("Left out because no level repeats: {}.", name)
        else:
            merged[name], counts[name], frequent[name] = column, tally, common
            if respelled:
                note = "Joined labels that differ only in case or a full stop: {}."
                notes.add(note, name, listing(respelled, 3))
    most = _most_levels([len(common) for common in frequent.values()])
    return {
        name: _category_encoder(name, merged[name], counts[name], common, most, notes)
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


def _most_levels(sizes: list[int]) -> int:
    """The most levels that a column may keep, so that all together stay within the budget."""
    caps = np.arange(4, MOST_LEVELS + 1)
    totals = np.minimum.outer(caps, np.array(sizes, int)).sum(axis=1)
    return int(caps[totals <= MOST_LEVELS_IN_ALL].max(initial=caps[0]))


def _category_encoder(
    name: str, column: Column, counts: np.ndarray, common: list[int], most: int, notes: ColumnNotes
) -> CategoryEncoder:
    n_levels, n_known = int(np.count_nonzero(counts)), int(counts.sum())
    n_missing = len(column.values) - n_known
    texts = [label_text(column.levels[level]) for level in common[:most]]
    levels = sorted(set(texts))
    rare = sorted({label_text(column.levels[at]) for at in np.flatnonzero(counts)} - set(texts))
    is_wide = len(common) > most or n_levels > MOST_LEVELS
    detail = counted(n_levels, "level")
    if rare and not is_wide:
        detail += f", the rarest {len(rare):,} pooled"
    if n_missing:
        detail += f", {n_missing:,} missing"
    notes.add("Read as categories: {}.", name, detail)
    is_binary = n_levels == len(levels) == 2
    return CategoryEncoder(
        name,
        levels[1:] if is_binary else levels,
        reference=levels[0] if is_binary else None,
        usual=is_binary and texts[0] == levels[1],
        pool=bool(rare),
        indicator=n_missing > HANDFUL and n_levels > 1,
        rare=rare,
        unseen_share=int(np.count_nonzero(counts == 1)) / n_known,
        is_wide=is_wide,
    )
