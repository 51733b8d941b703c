"""Numbers as people write them: 1,234.5 or 1.234,5 or (US$ 3.00) or 12%."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.parsing.cells import cast_or_none, matches

CURRENCY = (
    r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|RUB"
    r"|kr\.?|zł|Kč|Rs\.?|元|円|원)"
)
UNIT = rf"(?:{CURRENCY}|%)"
_SPACE = r"[\s\p{Zs}]*"
_GROUP = r"['’\p{Zs}]"


def bare_numbers(texts: pa.Array) -> pa.Array:
    """Drop currency and percent signs and grouping spaces, and put a minus sign in front."""
    unusual = texts.filter(pc.match_substring_regex(texts, r"[^-+\d.,eE]|\d-$"))
    # No unit has four letters. The patterns below take milliseconds to compile.
    if matches(unusual, r"(?s).*[a-zA-Z]{4}.*").all():
        return texts
    texts = pc.utf8_normalize(texts, "NFKC")
    for pattern, replacement in (
        (r"[−–]", "-"),
        # Accountants write a dash for zero and brackets for a loss.
        (rf"^(?:{UNIT}{_SPACE}-|-{_SPACE}{UNIT})$", "0"),
        (rf"^([-+(]?){_SPACE}{UNIT}{_SPACE}|{_SPACE}{UNIT}(\)?)$", r"\1\2"),
        (rf"^\({_SPACE}([\d.,].*?){_SPACE}\)$|^([\d.,]+)-$", r"-\1\2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    grouped = matches(texts, rf"[-+]?\d{{1,3}}(?:{_GROUP}\d{{3}})+(?:[.,]\d*)?")
    return pc.if_else(grouped, pc.replace_substring_regex(texts, _GROUP, ""), texts)


def readable(bare: pa.Array, decimal: str) -> np.ndarray:
    """Which cells are numbers if `decimal` is the decimal mark and the other mark groups digits."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    # The second form of grouping is India's: 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    digits = rf"(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return matches(bare, rf"[-+]?(?:{digits}|(?i:inf|infinity))")


def parse_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """float64, with NaN for gaps and for cells that are not numbers."""
    numbers = cast_or_none(texts, pa.float64()) if decimal == "." else None
    if numbers is None:
        bare = bare_numbers(texts)
        bare = pc.if_else(readable(bare, decimal), bare, pa.scalar(None, bare.type))
        bare = pc.replace_substring(bare, "," if decimal == "." else ".", "")
        numbers = pc.replace_substring(bare, ",", ".").cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)
