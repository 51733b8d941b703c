"""How the cells of a column are spelled: what detection finds, and a saved model records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from justright.errors import InputError

KINDS = {"i": "number", "u": "number", "f": "number", "M": "date"}  # by the kind of NumPy dtype
DATE_ORDERS = ("dmy", "mdy", "ymd")
# A few words among numbers or dates are missing values. More than this share make the column text.
UNPARSED_SHARE = 0.2
_MOST_MISSING_WORDS = 20


@dataclass(frozen=True)
class Format:
    """How the cells of one column are spelled."""

    kind: str = "text"  # or "number" or "date"
    decimal: str = "."
    date_order: str | None = None
    # The message to stop with if this ambiguous column is used. It stays text until then.
    ambiguity: str | None = None
    # Words such as "unknown" that stood for a missing value in training, and so may recur.
    missing_words: Sequence[str] = field(default=(), compare=False)
    # Until it is prepared: a column of timestamps has only one zone, and ranges may be classes.
    stays_text: bool = field(default=False, compare=False)
    # None for plain cells. Else numbers may come with units, or as ranges or clock times, and are
    # converted to this unit, which may be "". For dates, "days" admits a spreadsheet's serial days.
    unit: str | None = None
    na_is_label: bool = False  # as for North America; otherwise NA in a file is a missing value

    def refuse_if_ambiguous(self) -> None:
        if self.ambiguity:
            raise InputError(self.ambiguity)

    def with_missing_words(self, unparsed: Mapping[str, int]) -> Format:
        commonest = sorted(self.unexpected(unparsed), key=unparsed.__getitem__, reverse=True)
        return replace(self, missing_words=[*self.missing_words, *commonest][:_MOST_MISSING_WORDS])

    def unexpected(self, unparsed: Mapping[str, int]) -> dict[str, int]:
        return {word: count for word, count in unparsed.items() if word not in self.missing_words}
