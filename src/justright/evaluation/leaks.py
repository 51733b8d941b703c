"""Notice rows that a plain shuffle would leak between, and split them honestly."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.evaluation.copies import find_copies, row_hashes
from justright.evaluation.problem import Pool
from justright.evaluation.series import drifts
from justright.evaluation.splits import Request
from justright.table.keys import date_columns
from justright.table.preparation import Preparation
from justright.table.rows import take_columns
from justright.table.stream import Stream


def guard_against_leaks(
    request: Request,
    table: Any,
    pool: Pool,
    y: np.ndarray,
    columns: dict[str, Any],
    options: Mapping[str, Any],
    models: Sequence[Any],
) -> tuple[Request, str | None]:
    """The request, with the times or groups that were found, and a sentence on them."""
    told = any(options.get(name) is not None for name in ("split", "groups", "time"))
    if told or request.run_splitter is not None:
        return request, None
    if options.get("detect_series", True):
        n_classes = 0 if request.classes is None else int(y.max()) + 1
        for name, times in date_columns(pool.table).items():
            if drifts(times, y[pool.rows], n_classes):
                return replace(request, times=_all_times(table, name)), (
                    f'The target drifts along "{name}", so folds look forward in time and the '
                    "latest rows are the test rows (--no-detect-series shuffles them)."
                )
    if options.get("detect_copies", True):
        groups = _copies(table, pool, columns, request.seed, thorough=len(models) > 0)
        if groups is not None:
            sizes = np.bincount(groups)
            if np.count_nonzero(sizes) >= 2 * max(int(request.cv), 2):
                return replace(request, groups=groups), (
                    f"{sizes[sizes > 1].sum():,} rows are copies or near-copies of others, and "
                    "stay in one fold with them (--no-detect-copies parts them)."
                )
    return request, None


def _all_times(table: Any, name: str) -> np.ndarray:
    dates = take_columns(table, [name])
    parts = (part.read() for part in dates.parts) if isinstance(dates, Stream) else [dates]
    times = np.concatenate(
        [date_columns(part).get(name, np.full(part.shape[0], np.nan)) for part in parts]
    )
    # A row without a date is taken to lie between its neighbours.
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < len(times):
        times = np.interp(np.arange(len(times)), known, times[known])
    return times


def _copies(
    table: Any, pool: Pool, columns: dict[str, Any], seed: int, thorough: bool
) -> np.ndarray | None:
    """Group codes for every row. A large table is judged by the pool, unless `thorough`."""
    try:
        preparation = Preparation.learn(pool.table, **columns)
    except InputError:
        return _repeated_text(table)
    count, streamed = table.shape[0], isinstance(table, Stream)
    if thorough and not streamed and len(pool.rows) < count:
        return find_copies(preparation.transform(table), seed)
    found = find_copies(preparation.transform(pool.table), seed)
    if found is None:
        return None
    if len(pool.rows) < 0.5 * count and count > 10**5:
        parts = (part.read() for part in table.parts) if streamed else [table]
        hashes = np.concatenate([row_hashes(preparation.transform(part)) for part in parts])
        return np.unique(hashes, return_inverse=True)[1]
    if len(pool.rows) < count and count > 10**5:
        return find_copies(preparation.transform(table), seed)
    groups = np.arange(count) + found.max() + 1
    groups[pool.rows] = found
    return groups


def _repeated_text(table: Any) -> np.ndarray | None:
    """Free text has no columns to compare, but the same words are still a copy."""
    if isinstance(table, Stream) or table.shape[1] != 1:
        return None
    distinct, groups = np.unique(np.asarray(table).ravel().astype(str), return_inverse=True)
    return groups if len(distinct) < 0.99 * len(groups) else None
