"""Numbers with more in the cell: 1248 CC, 735-739, < 1 year, $1.2M, 2h 50m, 10:30 PM.

A cell is split into its numbers and a template such as "#h #m". A column has few templates, and
each gives the low and the high end of a range as weighted sums of the numbers. The value is the
midpoint. Saved models read their cells by these rules, so they may grow but not change.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.notes import ColumnNotes
from justright.table.parsing.cells import Cells, matches
from justright.table.parsing.dates import DAY_ZERO
from justright.table.parsing.numbers import (
    CURRENCY,
    FEW_VALUES,
    Numbers,
    examine_marks,
    mostly_numbers,
    parse_numbers,
)
from justright.table.parsing.spelling import UNPARSED_SHARE


def _scale(sizes: dict[str, float]) -> dict[str, float]:
    return {w.replace("_", " "): size for words, size in sizes.items() for w in words.split()}


_DAY, _YEAR = 24, 24 * 365.25  # in hours
# Units that convert into each other. The first spelling of each size is the one that is recorded.
_SCALES = [
    _scale({"m meter metre": 1, "mm": 1e-3, "cm": 0.01, "km kilometer kilometre": 1e3})
    | _scale({'in inch inche "': 0.0254, "ft foot feet '": 0.3048, "mi mile": 1609.344}),
    _scale({"month mo m M": 1, "year yr y": 12}),
    _scale({"ms": 1 / 3.6e6, "s sec second": 1 / 3600, "min minute m M": 1 / 60})
    | _scale({"h hr hour am pm": 1, "day d": _DAY, "week wk w": 7 * _DAY})
    | _scale({"month mo": _YEAR / 12, "year yr y": _YEAR}),
    _scale({"mg": 1e-3, "g gram": 1, "kg": 1e3, "t tonne": 1e6})
    | _scale({"oz ounce": 28.349523125, "lb pound": 453.59237}),
    _scale({"ml cc cm³": 1, "cl": 10, "l liter litre": 1e3}),
    _scale({"m² sqm sq_m square_meter square_metre": 1, "ha hectare": 1e4, "km² sq_km": 1e6})
    | _scale({"ft² sqft sq_ft sf square_foot square_feet": 0.09290304, "acre ac": 4046.8564224})
    | _scale({"yd² sq_yd sq_yard square_yard": 0.83612736}),
    _scale({"kb": 1, "mb": 2**10, "gb": 2**20, "tb": 2**30}),
]
_MAGNITUDES = _scale({"k thousand": 1e3, "lakh lac": 1e5, "M m mn million": 1e6})
_MAGNITUDES |= _scale({"crore cr": 1e7, "B bn billion": 1e9})
_MOST_NUMBERS = 4  # as in 2 days 03:00:00
_MOST_TEMPLATES = 50  # in a sample of the cells; addresses and sentences have more
_NOTE = "Read amounts, ranges or times as numbers in {}."
_NUMBER = r"\d+(?:[.,]\d+|[ '’]\d{3})*|\.\d+"
_WORDS = r"""(?:[^\W\d_]|[°/'"])[^ #:()-]{0,11}(?: [^\W\d_][^ #:()-]{0,11})?"""
_TERM = re.compile(rf"# ?({_WORDS})? ?")
_BELOW = re.compile(r"(?i)^(?:[<≤]=?|under|below|up to|less than) ?| (?:or|and) (?:less|under)$")
_ABOVE = re.compile(
    r"(?i)^(?:[>≥]=?|over|above|more than) ?|\+|-$| (?:or|and) (?:more|over|above|older)$"
)
_TO = re.compile(r"(?<=[^ ]) ?(?:-|to) ?(?=-?#)")
_PLAIN = r"[-+]?[\d,]*(?:\.\d{3})*(?:[.,]\d*)?"
_STARTS_AS_AMOUNT = (
    r"(?i)(?:under|over|below|above|up to|\w+ than|approx|about|[a-z]{2,3})?[^a-z]*\d.*"
)
_REWRITES = (
    (r"[−–—]", "-"),
    (r"\p{Zs}+", " "),
    # Remarks around an amount: its precision, a footnote, its conditions, the top of its scale.
    (r"(?i)^(?:[~≈]|approx\.?|about) ?| ?(?:±|\+/-|@ ?\d).*$|\*+$", ""),
    (r"^(.*\d) \(.*\d.*\)$|^(.*\d ?\pL+) ?\(.*\)$", r"\1\2"),
    (r"(?i)^([\d.,]+) ?(?:/|out of) ?(?:5|10|100)(?: \pL+)?$", r"\1"),
    (r"^(\d\d?:\d\d) \d\d? \pL{3}$", r"\1"),  # an arrival on another day
    (r"^\((-?[\d.]+), (-?[\d.]+)\]$|^\[(-?[\d.]+)(?:, |-)(-?[\d.]+)\)$", r"\1\3 to \2\4"),
    (rf"^([-<>]? ?){CURRENCY} ?| ?{CURRENCY}$|\p{{Sc}}|%", r"\1"),
    (r"(m|ft)2$", r"\1²"),
    (r"(m|ft)3$", r"\1³"),
    (r"^(\d' ?\d\d?)(?:'')?$", r'\1"'),
    (f"^{DAY_ZERO}", ""),
    (r"^1900-01-(\d\d)[ T]", r"\1 d "),
    (r"^([012]\d)\.([0-5]\d)\.([0-5]\d)$", r"\1:\2:\3"),
    (r"^.*(?::(?:[6-9]|\d\b|\d{3})|(?:^|-)0\d{3}).*$", ""),  # ratios such as 16:9, and codes
)


class Quantities:
    """Cells, taken apart."""

    def __init__(self, texts: pa.Array) -> None:
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        encoded = pc.replace_substring_regex(texts, _NUMBER, "#").dictionary_encode()
        self.templates: list[str] = encoded.dictionary.to_pylist()
        self.codes = encoded.indices.to_numpy()
        most = min(max(template.count("#") for template in ["#", *self.templates]), _MOST_NUMBERS)
        groups = "".join(rf"(?:\D*?(?P<n{at}>{_NUMBER}))?" for at in range(most))
        self.numbers: list[pa.Array] = pc.extract_regex(texts, f"^{groups}").flatten()

    def holds(self, pattern: str | re.Pattern[str]) -> np.ndarray:
        """Which cells have the pattern in their template."""
        return np.array([bool(re.search(pattern, one)) for one in self.templates])[self.codes]

    def ends(self, decimal: str, unit: str) -> np.ndarray:
        """(2, cells): the low and the high end of each. NaN where it is no amount of `unit`."""
        numbers = np.array([parse_numbers(one, decimal) for one in self.numbers])
        weights = np.array([_weights(one, unit)[:, : len(numbers)] for one in self.templates])
        terms = weights[self.codes].transpose(1, 2, 0)
        low, high = np.where(terms == 0, 0, terms * numbers).sum(axis=1)
        return np.where(low <= high, [low, high], np.nan)

    def values(self, decimal: str, unit: str) -> np.ndarray:
        values = self.ends(decimal, unit).mean(axis=0)
        hours = values % 12 + 12 * self.holds(r"(?i)pm$")
        return np.where(self.holds(r"(?i)# ?[ap]m$") & (unit == "h"), hours, values)

    def are_amounts(self, unit: str) -> np.ndarray:
        known = [np.isfinite(_weights(template, unit)).all() for template in self.templates]
        return np.array(known)[self.codes]

    def likely_unit(self, counts: np.ndarray) -> str:
        """Of the meanings that the commonest unit has, the one that reads most cells."""
        if self.holds(":#").any():
            return "min" if self._has_minutes_first() else "h"
        rows = np.bincount(self.codes, counts).tolist()
        tally: Counter[str] = Counter()
        for template, count in zip(self.templates, rows, strict=True):
            if ends := _parse(template, ""):
                tally[ends[-1][1][0]] += count
        word = max(filter(None, tally), key=tally.__getitem__, default="")
        units = [next(w for w in scale if scale[w] == scale[word]) for scale in _holding(word)]
        # Rare letters after a number are slips, and 1st and 2nd are labels.
        if 2 * tally[word] >= sum(rows) and word not in ("st", "nd", "rd", "th"):
            units.append(word)
        # 5k, 5M and 5 million are magnitudes, but 5m and 5 K are likelier metres and kelvins.
        if word != "m" and not self.holds(r"# \w$").any() and word.split(" ")[0] in _MAGNITUDES:
            units.insert(0, word.partition(" ")[2])
        return max([*units, ""], key=lambda unit: counts[self.are_amounts(unit)].sum())

    def _has_minutes_first(self) -> bool:
        """Whether 12:30 is minutes and seconds: beside 1:02:10, or where it says so."""
        first, long = parse_numbers(self.numbers[0], "."), self.holds(":#:#")
        short = self.holds(":#") & ~long
        if long.any() and short.any():
            return bool(first[short].max() > 24 or first[long].max() < 3)
        return bool(self.holds(r"(?i):# ?min").any())


def examine_quantities(
    name: str, cells: Cells, sample: pa.Array, notes: ColumnNotes
) -> Numbers | None:
    """None unless the column holds amounts, of which some are more than plain numbers."""
    if matches(sample, _STARTS_AS_AMOUNT).mean() < 0.5 or matches(cells.texts, _PLAIN).all():
        return None
    found = Quantities(sample)
    if len(found.templates) > _MOST_TEMPLATES:
        return None
    found = found if len(sample) == len(cells.texts) else Quantities(cells.texts)
    numbers = pa.concat_arrays(found.numbers)
    marks = examine_marks(Cells(numbers, np.tile(cells.counts, len(found.numbers))), numbers)
    decimal, unit = marks.decimal or ".", found.likely_unit(cells.counts)
    low, high = found.ends(decimal, unit)
    plain = ~np.isnan(parse_numbers(cells.texts, decimal))
    read = ~np.isnan(low) & ~plain
    bounds, few = found.holds(_BELOW) | found.holds(_ABOVE), len(read) <= FEW_VALUES
    # Labels such as 3+ or >50K are as well kept, where there are few of them.
    if not (read & ~(bounds & few)).any() or not mostly_numbers(cells, read | plain):
        return None
    # Among plain numbers, a few cells with units are believed only if they all agree.
    other_units = cells.share(~read & ~plain & found.holds("#"))
    if other_units > (UNPARSED_SHARE if cells.share(read) > 0.5 else 0):
        return None
    pairs = read & matches(cells.texts, r"\d+-\d+")
    if cells.share(pairs) > 0.5 and not _rise_together(low[pairs], high[pairs]):
        return None
    example = f"{cells.example(read)} as {round(found.values(decimal, unit)[read][0], 3):.12g}"
    notes.add(_NOTE, name, "" if marks.unclear_mark else example)
    bands = few and (read & (bounds | (low < high))).any() and cells.counts.mean() >= 2
    return replace(marks, unit=unit, are_bands=bool(bands))


def _rise_together(low: np.ndarray, high: np.ndarray) -> bool:
    """The two ends of ranges do. The two halves of telephone or part numbers do not."""
    return bool(np.ptp(low) and np.ptp(high) and np.corrcoef(low, high)[0, 1] > 0.5)


def _holding(word: str) -> list[dict[str, float]]:
    return [scale for scale in _SCALES if word in scale]


def _parse(template: str, unit: str) -> list[tuple[int, list[str]]]:
    """The sign and the units of each end of a range, or of one amount. Empty if it is neither."""
    if template.count("#") > _MOST_NUMBERS:
        return []
    text = _ABOVE.sub("", _BELOW.sub("", template))
    text = re.sub(r"(?i)(?<=:#) ?(?:[ap]m|h|hrs|uhr|mins?)\b", "", text)
    text = text.replace("#:#:#", "#h#min#s").replace("#:#", "#min#s" if unit == "min" else "#h#min")
    ends = _TO.split(text)
    if len(ends) > 2 or not all(re.fullmatch(f"-?(?:{_TERM.pattern})+", end) for end in ends):
        return []
    return [(-1 if end[0] == "-" else 1, list(map(_singular, _TERM.findall(end)))) for end in ends]


def _singular(words: str) -> str:
    if words in ("M", "B"):
        return words
    return re.sub(r"(?<=\w\w)s\b|[.,]| and$", "", words.casefold())


def _weights(template: str, unit: str) -> np.ndarray:
    """(2, numbers): what each number adds to the low end and to the high end."""
    weights, at = np.zeros((2, _MOST_NUMBERS)), 0
    if not (ends := _parse(template, unit)):
        return weights + np.nan
    shared = ends[1][1][0] if len(ends) == 2 else ""  # in 5-10 kg, both ends have the unit
    for row, (sign, words) in enumerate(ends):
        sizes = [_size(word or shared, unit) for word in words]
        # Terms add up only as 2h 50m does, from the largest unit down.
        if not all(larger > smaller for larger, smaller in pairwise(sizes)):
            return weights + np.nan
        weights[row, at : at + len(sizes)] = np.multiply(sign, sizes)
        at += len(sizes)
    if len(ends) == 1:
        weights[1] = weights[0]
        if _BELOW.search(template):  # a range from 0: half a detection limit is its usual value
            weights[0] = weights[0].clip(max=0)
    return weights


def _size(word: str, unit: str) -> float:
    """How many of `unit` make one `word`; NaN if they measure different things."""
    if word in ("", unit):
        return 1
    for scale in _holding(word):
        if unit in scale:
            return scale[word] / scale[unit]
    magnitude, _, rest = word.partition(" ")
    if magnitude in _MAGNITUDES and (rest or not unit):
        return _MAGNITUDES[magnitude] * _size(rest, unit)
    return np.nan
