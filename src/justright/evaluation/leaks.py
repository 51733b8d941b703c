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
from justright.linear.estimators import SAMPLE_ROWS, thinned_in_runs
from justright.table.keys import date_columns
from justright.table.preparation import Preparation
from justright.table.rows import take_columns
from justright.table.stream import Stream

# Past this, copies are looked for in a sample, and only exact ones are then kept together.
MOST_COMPARED_ROWS = 200_000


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
                    "latest rows are the test rows; detect_series=False (--no-detect-series) "
                    "shuffles them."
                )
    if options.get("detect_copies", True):
        groups = _copies(table, pool, columns, request.seed, thorough=len(models) > 0)
        if groups is not None:
            sizes = np.bincount(groups)
            if np.count_nonzero(sizes) >= 2 * max(int(request.cv), 2):
                return replace(request, groups=groups), (
                    f"{sizes[sizes > 1].sum():,} rows are copies or near-copies of others, and "
                    "stay in one fold with them; detect_copies=False (--no-detect-copies) parts "
                    "them."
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
    """Group codes for every row. A huge table is judged by a sample, unless `thorough`."""
    count, streamed = table.shape[0], isinstance(table, Stream)
    is_huge = count > MOST_COMPARED_ROWS and (streamed or not thorough)
    sample = pool.take(thinned_in_runs(pool.rows, SAMPLE_ROWS)) if is_huge else pool.table
    try:
        preparation = Preparation.learn(sample, **columns)
    except InputError:
        return _repeated_text(table)
    if not is_huge:
        return find_copies(preparation.transform(table), seed)
    if find_copies(preparation.transform(sample), seed) is None:
        return None
    parts = (part.read() for part in table.parts) if streamed else [table]
    hashes = np.concatenate([row_hashes(preparation.transform(part)) for part in parts])
    return np.unique(hashes, return_inverse=True)[1]


def _repeated_text(table: Any) -> np.ndarray | None:
    """Free text has no columns to compare, but the same words are still a copy."""
    if isinstance(table, Stream) or table.shape[1] != 1:
        return None
    distinct, groups = np.unique(np.asarray(table).ravel().astype(str), return_inverse=True)
    return groups if len(distinct) < 0.99 * len(groups) else None
