"""Columns that name a row rather than describe it.

Values alone cannot tell a row number from a year or a price, so numbers are judged by their name.
"""

import re

import numpy as np

from justright.table.column import Column
from justright.table.encoding.text import mean_length

_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|(user|cust|customer|row|p|u)id")
_COUNTER_NAME = re.compile(
    r"|#|unnamed \d+|index|idx|level 0|index level 0|row ?names?|rows?|obs|no|nr|serial"
    r"|(row|serial|s|sl|sr|case|record|customer|client|account|invoice|order|patient|phone"
    r"|policy|sample code|ticket|transaction) ?(no|nr|num|number|index|key)"
)
_WORD, _CAMEL_HUMP = re.compile(r"[^\W_]+|#"), re.compile("(?<=[a-z])(?=[A-Z])")
_DIGITS = re.compile(r"\d+")
_SENTENCE_WORDS = 5


def name_words(name: str) -> str:
    return " ".join(_WORD.findall(_CAMEL_HUMP.sub(" ", name).lower()))


def numbers_are_codes(name: str, numbers: np.ndarray, n_columns: int) -> bool:
    """Whether these finite numbers are names of things, so that their size means nothing."""
    words = name_words(name)
    # A file without a header often starts with a row number.
    leads_file = name == "col0" and n_columns > 4 and 0 <= numbers.min() <= 5
    if not (_ID_NAME.fullmatch(words) or _COUNTER_NAME.fullmatch(words) or leads_file):
        return False
    distinct = np.unique(numbers)
    steps = np.diff(distinct)
    if not steps.size:
        return False
    # A counter moves in whole multiples of its smallest step, whatever its unit.
    multiples = steps / steps.min()
    counts_up = np.allclose(multiples, np.round(multiples), rtol=0, atol=1e-4)
    all_distinct = len(distinct) == len(numbers)
    if leads_file:
        return bool(all_distinct and steps.min() == 1 and counts_up and multiples.mean() < 2)
    discrete = counts_up or not (distinct % 1).any()
    return bool(discrete and (all_distinct or _ID_NAME.fullmatch(words)))


def holds_sentences(column: Column) -> bool:
    return mean_length(column) >= _SENTENCE_WORDS


def labels_are_serials(name: str, column: Column) -> bool:
    """Whether labels that seldom repeat are called identifiers, or differ in one number only."""
    if _ID_NAME.fullmatch(words := name_words(name)) or _COUNTER_NAME.fullmatch(words):
        return True
    return len({_DIGITS.sub("", str(level), count=1) for level in column.levels[:200]}) == 1
