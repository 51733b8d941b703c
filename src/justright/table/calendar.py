"""Calendar arithmetic on seconds since 1970."""

import numpy as np

from justright.table.column import DAY

YEAR = 365.2425 * DAY


def to_seconds(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Midnight of each date, and NaN where there is no such date."""
    valid = (year >= 1500) & (year <= 2300) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    first, following = (
        one.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for one in (months, months + 1)
    )
    return np.where(valid & (day <= following - first), (first + day - 1) * DAY, np.nan)


def from_yyyymmdd(numbers: np.ndarray) -> np.ndarray:
    numbers = np.where(np.isfinite(numbers) & (numbers == np.floor(numbers)), numbers, 0)
    return to_seconds(numbers // 10_000, numbers // 100 % 100, numbers % 100)


def is_yyyymmdd(numbers: np.ndarray) -> bool:
    for sample in (numbers[:20], numbers):  # the first few rule out most columns
        known = sample[np.isfinite(sample)]
        if known.size and not 1900_01_01 <= float(known.min()) <= float(known.max()) <= 2100_12_31:
            return False
    return bool(known.size and not np.isnan(from_yyyymmdd(known)).any())
