"""Numbers as people write them: 1,234.5 or 1.234,5 or (US$ 3.00) or 12%."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import (
    Cells,
    as_mask,
    cast_or_none,
    is_placeholder,
    matches,
    null_where,
)
from justright.table.parsing.spelling import UNPARSED_SHARE

CURRENCY = (
    r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|RUB"
    r"|kr\.?|zł|Kč|Rs\.?|元|円|원)"
)
UNIT = rf"(?:{CURRENCY}|%)"
_SPACE = r"[\s\p{Zs}]*"
_GROUP = r"['’\p{Zs}]"
FEW_VALUES = 12
_ENOUGH_TO_COMPARE = 3  # distinct numbers
_NOT_KNOWN = r"(?i)unknown|unk|missing|tb[acd]|not (?:known|available|given|recorded|stated)|\?+"
# A sign in front, from a country that writes a decimal point.
_DOLLARS_OR_POUNDS = r"[-+(]?(?:(?:US|AU?|CA?|NZ|HK)?\$|[£¥₹]|USD|GBP).*"
_COMMA_NOTE = "Read the comma as the decimal mark in {}; --decimal . says otherwise."
_GROUPING_NOTES = {
    ".": "Read the comma as a thousands separator in {}; --decimal , says otherwise.",
    ",": "Read the dot as a thousands separator in {}; --decimal . says otherwise.",
}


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


def looks_like_number(texts: pa.Array) -> np.ndarray:
    bare = bare_numbers(texts)
    return readable(bare, ".") | readable(bare, ",")


def parse_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """float64, with NaN for cells that are missing or are not numbers."""
    numbers = cast_or_none(texts, pa.float64()) if decimal == "." else None
    if numbers is None and (missing := is_placeholder(texts)).any():
        return parse_numbers(null_where(texts, missing), decimal)
    if numbers is None:
        bare = bare_numbers(texts)
        bare = null_where(bare, ~readable(bare, decimal))
        bare = pc.replace_substring(bare, "," if decimal == "." else ".", "")
        numbers = pc.replace_substring(bare, ",", ".").cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Numbers:
    """What a column of numbers shows of its decimal mark."""

    decimal: str | None = None  # proved by some cell
    unclear_mark: str | None = None  # the mark of cells like 1,395, which prove nothing
    example: str = ""
    widest_unmarked: int = 0  # digits in the longest whole number without a mark
    is_money_in_thousands: bool = False
    unit: str | None = None  # as in Format
    are_bands: bool = False  # a few much-repeated ranges, which may be the classes of a target


def plain_numbers(cells: Cells) -> Numbers | None:
    """The quick way with the usual column: numbers that can be read in one way only."""
    texts = cells.texts
    if cast_or_none(texts, pa.float64()) is None:
        return None
    for some in (texts[:100], texts):  # the first few settle most columns
        width = pc.binary_length(some).to_numpy()
        point = pc.find_substring(some, ".").to_numpy()
        zero_first = as_mask(pc.starts_with(some, "0"))
        # A dot cannot mark thousands in 0.395, 1234.395 or 1.39.
        if ((point >= 0) & (zero_first | (point > 4) | (width - point != 4))).any():
            return Numbers(decimal=".")
    may_be_codes = (zero_first & (width > 3)).any() or width.max() > 15
    return None if may_be_codes or (point >= 0).any() else Numbers()


def examine_numbers(name: str, cells: Cells, notes: ColumnNotes) -> Numbers | None:
    bare = bare_numbers(cells.texts)
    fits = max(readable(bare, "."), readable(bare, ","), key=cells.share)
    if not mostly_numbers(cells, fits):
        if cells.share(fits) >= 0.5:
            notes.add(
                "Read as text, because words stand among the numbers: {}.",
                name,
                cells.example(~fits),
            )
        return None
    whole = matches(bare, r"[-+]?\d+")
    if (whole == fits).all() and (codes := matches(bare, r"0\d{3,}|\d{16,}")).any():
        notes.add("Kept as codes, digit for digit: {}.", name, cells.example(codes))
        return None
    if bare is not cells.texts and matches(cells.texts, f".*{UNIT}.*")[fits].any():
        notes.add("Dropped the currency or percent signs in {}.", name)
    return examine_marks(cells, bare)


def examine_marks(cells: Cells, bare: pa.Array) -> Numbers:
    by_dot, by_comma = readable(bare, "."), readable(bare, ",")
    dots, commas = cells.share(by_dot), cells.share(by_comma)
    if dots != commas:
        return Numbers(decimal="." if dots > commas else ",")
    whole = matches(bare, r"[-+]?\d+")
    widest = pc.max(pc.binary_length(pc.utf8_ltrim(bare.filter(whole), "+-0"))).as_py() or 0
    for mark in ",.":
        if (marked := by_dot & matches(bare, rf".*[{mark}].*")).any():
            if widest > 3 and _are_thousands_beside(bare, marked, whole, mark):
                widest = 3  # The long ones were typed without their separator.
            money = _is_money_in_thousands(cells.texts, bare, mark)
            return Numbers(None, mark, cells.example(marked), widest, money)
    return Numbers()


def _are_thousands_beside(bare: pa.Array, marked: np.ndarray, whole: np.ndarray, mark: str) -> bool:
    """Whether cells such as 1,395 are nearer to the whole numbers as 1395 than as 1.395."""
    sizes = np.abs(parse_numbers(bare, mark))
    is_nearer = np.median(sizes[whole]) > 1000**0.5 * np.median(sizes[marked])
    return bool(is_nearer and whole.sum() >= _ENOUGH_TO_COMPARE)


def _is_money_in_thousands(texts: pa.Array, bare: pa.Array, mark: str) -> bool:
    """Money seldom has three decimals, except in quotes ($12.125) and small prices (1,659 €)."""
    if matches(texts, _DOLLARS_OR_POUNDS).any():
        return mark == ","
    ten_or_more = matches(bare, r"[-+]?\d{2,3}(?:[.,]\d{3})?")
    return bool((matches(texts, f".*{CURRENCY}.*") & ten_or_more).any())


def mostly_numbers(cells: Cells, fits: np.ndarray) -> bool:
    if fits.all():
        return True
    n_numbers, n_words = (len(cells.texts.filter(mask).unique()) for mask in (fits, ~fits))
    unparsed = cells.share(~fits)
    if n_numbers > 2 and matches(cells.texts, _NOT_KNOWN)[~fits].all():
        return True
    if n_numbers > FEW_VALUES:
        return unparsed <= UNPARSED_SHARE or n_words <= 3
    if cells.counts[fits].sum() < 2 * n_numbers:  # a short column of measurements
        return unparsed < 0.5
    # Among a few much-repeated values, a frequent word is one more level: 0, 1, 2, 3+.
    return unparsed <= 0.02 or (unparsed <= UNPARSED_SHARE and cells.counts[~fits].sum() <= 2)


def choose_decimal(
    name: str, numbers: Numbers, notes: ColumnNotes, marks: set[str], separator: str | None
) -> str | None:
    """The decimal mark, or None if it is ambiguous. `marks` are those that any column proves."""
    elsewhere = next(iter(marks)) if len(marks) == 1 else None
    if numbers.decimal == ",":
        notes.add("Read the comma as the decimal mark in {}.", name)
    if not numbers.unclear_mark:
        return numbers.decimal or elsewhere or "."
    decimal = _likely_decimal(numbers, elsewhere, separator)
    if decimal and decimal != numbers.unclear_mark:
        notes.add(_GROUPING_NOTES[decimal], name, numbers.example)
    elif decimal == ",":
        notes.add(_COMMA_NOTE, name, numbers.example)
    elif decimal and "," in marks:
        doubtful = "Read the dot as the decimal mark in {}; with --decimal , it marks thousands."
        notes.add(doubtful, name, numbers.example)
    return decimal


def _likely_decimal(numbers: Numbers, elsewhere: str | None, separator: str | None) -> str | None:
    """The decimal mark of a column whose marks are all followed by three digits."""
    if numbers.widest_unmarked > 3:
        return numbers.unclear_mark  # a thousands separator would stand in 1395 too
    if numbers.is_money_in_thousands:
        return "." if numbers.unclear_mark == "," else ","
    beside_hundreds = numbers.widest_unmarked == 3
    if numbers.unclear_mark == ".":
        if elsewhere == ",":
            return "," if beside_hundreds or separator != "," else "."
        return "," if beside_hundreds and separator == ";" and not elsewhere else "."
    if beside_hundreds:
        return "."
    if elsewhere or separator == ";":
        return elsewhere or ","
    # 45,000 km is seldom 45 km to the metre.
    return "." if numbers.widest_unmarked or numbers.unit is not None else None
