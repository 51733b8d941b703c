"""Find the header and the first row of data among the top rows of a file."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from justright.table.column import MISSING_WORDS
from justright.table.names import counted, plain_name
from justright.table.parsing.cells import is_placeholder
from justright.table.parsing.detection import is_value

HEAD_ROWS = 300  # the layout is read from so many
_MOST_TITLES = 60
_MOST_CELLS = 4_000
_SENTENCE_WORDS = 4
_SYMBOL = (
    r"(?:[kMGcdmµμun]?(?:m|g|s|[lL]|W|Wh|V|A|N|Pa|J|Hz|bar|mol|cal|B)|°[CF]?|deg ?[CF]?|[CFK]|t|ha"
    r"|h|hrs?|min|sec|d|ft|in|mi|lbs?|oz|mph|rpm|psi|hp|hPa|mmHg|ppm|ppb|dB|sq ?(?:ft|m)"
    r"|(?:second|minute|hour|day|week|month|year)s?|yrs?|[%$€£¥]|USD|EUR|GBP|CHF)\^?-?[123²³]?"
)
_UNIT = re.compile(rf"-?|\(.*\)|\[.*\]|(?:1/)?{_SYMBOL}(?:[/·* ]{_SYMBOL})*")
# What people write in place of a number: a word for none, or a number with words around it.
_NO_NUMBER = re.compile(
    r"unknown|missing|none|nil|pending|tb[acd]|n\.?[ad]\.?|not .*|(.*\W)?\d.*", re.IGNORECASE
)


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # None if there is no header
    start: int  # the first record of the body
    width: int
    notes: list[str]
    nominal: Collection[str] = ()  # columns that the file declares to be categories

    @property
    def n_named(self) -> int:
        """The width without any nameless columns at the end."""
        return max((at + 1 for at, name in enumerate(self.names or ()) if name), default=self.width)


def usual_width(records: list[list[str]]) -> int:
    widths = Counter(len(record) for record in records if any(record))
    return max(widths, key=lambda width: (widths[width], width), default=0)


class _Rows:
    """The top rows as a grid, with what kind of thing each cell holds."""

    def __init__(self, records: list[list[str]], spaced: bool) -> None:
        usual = usual_width(records)
        records = records[: max(_MOST_TITLES + 10, _MOST_CELLS // usual) if usual < 2000 else 12]
        self.lengths = np.array([len(record) for record in records])
        self.cells = np.array([(record + [""] * usual)[:usual] for record in records], object)
        flat = pa.array(self.cells.ravel(), pa.string())
        self.filled = self.cells != ""
        self.value = is_value(flat).reshape(self.cells.shape)
        missing = np.array([cell in MISSING_WORDS for cell in self.cells.flat]) | is_placeholder(
            flat
        )
        self.word = ~self.value & ~missing.reshape(self.cells.shape)

        # A row is full if it has about as many cells as most, and so is no title.
        self.count = self.filled.sum(axis=1)
        self.typical = float(np.median(self.count[self.count > 0]))
        self.full = self.count >= max(min(2, self.typical), self.typical / 2)
        # Split at spaces, a title has as many cells as it has words.
        self.full &= (self.lengths == usual) | (not spaced)
        # Which columns hold numbers or dates is judged on rows that are surely below the header.
        body = np.flatnonzero(self.full)
        body = body[max(len(body) // 4, 1) :] if len(body) > 1 else body
        self.numeric = self.value[body].sum(axis=0) > self.word[body].sum(axis=0)
        self.usual = usual

    def recurs(self, row: int, columns: np.ndarray) -> np.ndarray:
        """Whether each of these cells turns up again further down, in a row of data."""
        below = self.cells[row + 1 :]
        below = below[(below != self.cells[row]).any(axis=1)]
        return (below[:, columns] == self.cells[row, columns]).any(axis=0)

    def has_names(self, row: int) -> bool:
        """Whether words stand here where the rows below have numbers."""
        words = self.word[row] & self.numeric
        if not words.any() or self.recurs(row, words).all():
            return False
        if not self.value[row, self.numeric].any():
            return True
        # Words beside numbers: a header such as "y,400,402", or a row of data with a slip in it.
        above = self.word[:row, self.numeric].sum(axis=1)[self.full[:row]]
        if (above >= words.sum()).any():
            return False
        mostly = words.sum() >= self.value[row, self.numeric].sum()
        return bool(mostly or not re.search(r"(?<!\w)\d", " ".join(self.cells[row, words])))

    def spells_units(self, row: int) -> bool:
        return all(map(_UNIT.fullmatch, self.cells[row]))

    def is_data_with_words(self, row: int) -> bool:
        """Whether the words that stand above numbers here are unparsed cells rather than names."""
        labels = self.word[row] & ~self.numeric
        if labels.any() and self.recurs(row, labels).mean() >= 0.5:
            return True
        return all(map(_NO_NUMBER.fullmatch, self.cells[row, self.word[row] & self.numeric]))

    def counts_up(self, row: int) -> bool:
        """Whether the numbers here are names, such as years or 0, 1, 2."""
        cells = self.cells[row, self.numeric & self.filled[row]]
        if len(cells) < 2 or not all(re.fullmatch(r"\d{1,9}", cell) for cell in cells):
            return False
        numbers = np.array(cells, int)
        years = bool(((numbers > 1800) & (numbers < 2100)).all())
        return set(np.diff(numbers)) == {1} and (years or (len(numbers) > 2 and numbers[0] <= 1))

    def heads_text(self, row: int) -> bool:
        """In a table without numbers: whether this row differs from those below it."""
        return bool(self.recurs(row, self.filled[row]).mean() < 0.5)


def find_layout(
    records: list[list[str]], header: bool | None, spaced: bool, trained: Collection[str] | None
) -> Layout:
    """Read the layout from trimmed records, of which at least one is not blank.

    `spaced` says that they were split at spaces. `trained` names the columns of the training
    table, if this one is for prediction.
    """
    rows = _Rows(records, spaced)
    first = _first_data_row(rows)
    at = None
    if header is not False and (at := _row_naming(records, trained or ())) is not None:
        first = max(first, at + 1)
    elif header is not False:
        at = _header_row(rows, records, first)
        if at is None and (header or _is_unlike_data(rows, first, predicting=trained is not None)):
            at, first = first, first + 1
    if at is None:
        start = _first_headerless_row(rows, first, forced=header is False)
        notes = _title_notes(rows, start)
        if header is None:
            notes.append(
                f"The file has no header, so its columns are col0 to col{rows.usual - 1}; "
                "--header takes the first row as names."
            )
        return Layout(None, start, rows.usual, notes)

    names, notes = _names(records[at], rows.usual, spaced), _title_notes(rows, at)
    if header is None and rows.value[at : at + 1, rows.numeric].any():
        notes.append("Took the first row as names, some being numbers; --no-header keeps it.")
    below = range(at + 1, min(first, len(rows.cells)))
    if trained is None and first < len(records) and set(records[first]) - {""} == {"-"}:
        below = range(at + 1, first + 1)  # no column has a unit
    if units := [row for row in below if _describes_columns(rows, row, trained is not None)]:
        notes.append("Skipped the row of units or descriptions under the header.")
    return Layout(names, max([at, *units]) + 1, max(len(names), rows.usual), notes)


def _describes_columns(rows: _Rows, row: int, predicting: bool) -> bool:
    n_words = rows.word[row, rows.numeric].sum()
    if (n_words or (rows.count[row] and not predicting)) and rows.spells_units(row):
        return True
    # A row to predict may be nearly empty, so it takes more than one word to skip it.
    enough = n_words >= (2 if predicting else 1)
    return enough and _is_all_words(rows, row) and not rows.is_data_with_words(row)


def _title_notes(rows: _Rows, top: int) -> list[str]:
    titles = int(np.count_nonzero(rows.count[:top]))
    return [f"Skipped {counted(titles, 'title line')} above the table."] if titles else []


def _row_naming(records: list[list[str]], trained: Collection[str]) -> int | None:
    """The row that names most of the training columns, if any does."""
    known = set(map(plain_name, trained))
    if not known:
        return None
    named = [len(known.intersection(map(plain_name, record))) for record in records[:_MOST_TITLES]]
    return int(np.argmax(named)) if 2 * max(named) > len(known) else None


def _is_unlike_data(rows: _Rows, row: int, predicting: bool) -> bool:
    """Whether a row is the header although no word in it stands above numbers."""
    if not rows.numeric.any():
        return not predicting and rows.heads_text(row)
    below = range(row + 1, min(len(rows.cells), row + 20))
    return rows.counts_up(row) and not any(map(rows.counts_up, below))


def _first_data_row(rows: _Rows) -> int:
    candidates = np.flatnonzero(rows.full[:_MOST_TITLES]).tolist()
    for row in candidates:
        # A preamble such as "Rows:,120" looks like data, but a fuller row of names follows it.
        later = [one for one in candidates if row < one <= row + 10]
        if not rows.has_names(row) and not any(
            rows.count[one] > rows.count[: row + 1].max() and _is_all_words(rows, one)
            for one in later
        ):
            return row
    return candidates[-1] + 1 if candidates else int(rows.count.argmax())


def _header_row(rows: _Rows, records: list[list[str]], first: int) -> int | None:
    """Of the rows above the first row of data, the one that best names the columns."""

    def names_in(row: int) -> list[str]:
        return [name for name in records[row] if name not in ("", "#")]

    def fits(row: int) -> bool:
        names = names_in(row)
        enough = rows.full[row] or len(names) >= max(rows.typical - 1, 1)
        if len(names) == 1 and rows.usual == 2 and rows.lengths[row] == 1:
            return False  # a title, far more often than one name over row names
        return bool(enough and (rows.has_names(row) or len(names) == rows.usual - 1 > 1))

    def merit(row: int) -> tuple[int, int, bool, int]:
        """Not far too many names, then most distinct names, then likest to names, then lowest."""
        names = names_in(row)
        surplus = max(len(names) - rows.usual - 2, 0)
        plain = {name for name in names if name[0] not in "([" and name not in ("%", "-")}
        is_prose = len(" ".join(names).split()) >= _SENTENCE_WORDS * len(names)
        unlike_names = is_prose or rows.spells_units(row) or rows.is_data_with_words(row)
        return -surplus, min(len(plain), rows.usual), not unlike_names, row

    above = [row for row in range(first) if rows.count[row] and fits(row)]
    # What stands above a blank line belongs to the title.
    blanks = [row for row in range(max(above, default=0)) if not rows.count[row]]
    return max([row for row in above if row > max(blanks, default=-1)], key=merit, default=None)


def _is_all_words(rows: _Rows, row: int) -> bool:
    """Whether several columns hold numbers, and this row has words but no numbers in them."""
    numeric = rows.numeric
    return bool(numeric.sum() >= 2 and rows.has_names(row) and not rows.value[row, numeric].any())


def _first_headerless_row(rows: _Rows, first: int, forced: bool) -> int:
    data = (rows.value & rows.numeric).any(axis=1) & (rows.lengths == rows.usual)
    data |= rows.full & forced
    return int(data[:first].argmax()) if data[:first].any() else first


def _names(record: list[str], usual: int, spaced: bool) -> list[str]:
    names = [" ".join(name.split()) for name in record]
    # NumPy writes its header as a comment.
    if spaced and names[0] == "#" and len(names) > usual:
        return names[1:]
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    return names
