"""Numbers that stand for a missing value, such as -999 among temperatures.

A code is a value at either end of a column that is cut off from all the others. The more it looks
like a code, and the more often it occurs, the narrower that gap may be.
"""

import re
from collections.abc import Sequence

import numpy as np

# Runs of nines (99, -999.25, 9998), and 7777 and 8888 as surveys use them.
_NINES = re.compile(r"9[6-9]|9{2,}[0-9](\.(9+|25))?|99\.9+|7{4,}|8{4,}")
# The ends of the integer and float types, and NetCDF's fill value.
_TYPE_LIMITS = (2.0**15, 2.0**16, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 3.4e38, 1.797e308, 9.969e36)
_REPEATED = 3  # rows
_MANY_VALUES = 10  # fewer may be settings that someone chose, which can lie anywhere
_MOST_PER_END = 4
SMALLEST_UNMISTAKABLE = 99

# The gap that makes a code, in ranges of the other values. Set to raise no alarm on the real tables
# of the benchmarks, where a top-coded 99999 lies 1.4 ranges out.
_GAP_OF_NEGATIVE, _GAP_OF_POSITIVE, _GAP_OF_RARE, _GAP_OF_ANY = 0.5, 2, 5, 100
_STEPS_BELOW_ZERO = 5  # the same for the only negative value, in typical steps between the others


def find_codes(ordered: np.ndarray) -> list[float]:
    """The codes among sorted finite numbers."""
    if len(ordered) < _MANY_VALUES or not _may_end_in_code(ordered):
        return []
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    values, counts = ordered[starts], np.diff(starts, append=len(ordered))
    low = _count_suspects(values, counts)
    high = len(values) - _count_suspects(values[::-1], counts[::-1])
    if high - low < 2:
        return []
    # Suspects that are not cut off rejoin the others, from the inside out.
    while True:
        others = values[low:high]
        if high < len(values) and not _is_cut_off(values[high], counts[high], others):
            high += 1
        elif low and not _is_cut_off(values[low - 1], counts[low - 1], others):
            low -= 1
        else:
            return [*values[:low].tolist(), *values[high:].tolist()]


def limits_of(least: float, greatest: float) -> list[float]:
    """Beyond these, a conventional code is missing even if training never showed it."""
    margin = _GAP_OF_RARE * (greatest - least)
    return [least - margin, greatest + margin] if 0 < margin < np.inf else []


def is_code(values: np.ndarray, codes: Sequence[float], limits: Sequence[float]) -> np.ndarray:
    """Which values are among the `codes`, or are conventional ones beyond the `limits`."""
    beyond = values[(values < limits[0]) | (values > limits[1])] if limits else values[:0]
    found = [*codes, *filter(_is_unmistakable, set(beyond.tolist()))]
    return np.isin(values, found) if found else np.zeros(len(values), bool)


def describe_codes(codes: Sequence[float]) -> str:
    return " and ".join(f"{code:.10g}" for code in codes)


def _may_end_in_code(ordered: np.ndarray) -> bool:
    repeats = ordered[0] == ordered[_REPEATED - 1] or ordered[-1] == ordered[-_REPEATED]
    return repeats or any(_is_conventional(v) or _is_round_negative(v) for v in ordered[[0, -1]])


def _count_suspects(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the first distinct values could be codes."""
    has_many = len(values) > _MANY_VALUES
    for at, value in enumerate(values[:_MOST_PER_END]):
        is_spike = at == 0 and value != 0 and counts[0] >= _REPEATED
        if not (_is_conventional(value) or (has_many and (is_spike or _is_round_negative(value)))):
            return at
    return min(len(values), _MOST_PER_END)


def _is_cut_off(value: float, count: int, others: np.ndarray) -> bool:
    least, greatest = float(others[0]), float(others[-1])
    gap = max(least - float(value), float(value) - greatest)
    ranges = gap / (greatest - least)
    is_conventional = _is_conventional(value) and not _are_prices(value, others)
    if not (is_conventional or _is_round_negative(value)):
        return count >= _REPEATED and ranges >= _GAP_OF_ANY
    if count < _REPEATED:
        return ranges >= _GAP_OF_RARE and (value < 0 or _is_unmistakable(value))
    if value < 0 <= least and gap >= _STEPS_BELOW_ZERO * np.median(np.diff(others)):
        return True
    if len(others) < _MANY_VALUES:
        return ranges >= _GAP_OF_RARE
    return ranges >= (_GAP_OF_NEGATIVE if value < 0 else _GAP_OF_POSITIVE)


def _digits(value: float) -> str:
    """Seven digits, which is what single precision keeps of -999.9."""
    return f"{abs(value):.0f}" if float(value).is_integer() else f"{abs(value):.7g}"


def _is_conventional(value: float) -> bool:
    size = abs(float(value))
    if size <= 9:
        return value == -9
    is_limit = any(abs(size - end) <= (1 if end < 1e10 else end / 1000) for end in _TYPE_LIMITS)
    is_huge_power = size >= 1e20 and f"{size:.5e}".startswith("1.00000")
    return is_limit or is_huge_power or bool(_NINES.fullmatch(_digits(value)))


def _is_unmistakable(value: float) -> bool:
    """Even in a single row. One 99 may well be a count."""
    return (value <= -SMALLEST_UNMISTAKABLE or value > 100) and _is_conventional(value)


def _is_round_negative(value: float) -> bool:
    """As -1 and -200 are."""
    return value <= -1 and value % 1 == 0 and len(_digits(value).rstrip("0")) == 1


def _are_prices(value: float, others: np.ndarray) -> bool:
    """Beside 19, 49 and 199, there is nothing odd about 999."""
    endings = [_digits(other)[-1] for other in others[-_MANY_VALUES:]]
    return 0 < value < 1e5 and endings.count("9") > 0.7 * len(endings)
