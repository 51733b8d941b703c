"""Which rows count, and how much: even samples of a long table, and sample weights."""

import numpy as np
from numpy.typing import ArrayLike

from justright.errors import InputError

SAMPLE_ROWS = 20_000


def thinned(rows: np.ndarray | int, most: int = SAMPLE_ROWS) -> np.ndarray:
    """At most `most` of the rows (or of so many), from all along them, in no regular step."""
    if isinstance(rows, np.ndarray):
        return rows if len(rows) <= most else rows[thinned(len(rows), most)]
    if rows <= most:
        return np.arange(rows)
    edges = np.arange(most + 1) * rows // most
    return edges[:-1] + (np.random.default_rng(0).random(most) * np.diff(edges)).astype(int)


def thinned_in_runs(rows: np.ndarray | int, most: int, run: int = 4) -> np.ndarray:
    """The same in short runs of neighbours, among which duplicates are most often found."""
    count = len(rows) if isinstance(rows, np.ndarray) else rows
    chosen = np.arange(min(count, most))
    if count > most:
        chosen = (thinned(count // run, most // run)[:, None] * run + np.arange(run)).ravel()
    return rows[chosen] if isinstance(rows, np.ndarray) else chosen


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}.") from error
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {n_rows} rows.")
    if not np.isfinite(weight).all() or weight.min() < 0:
        raise InputError("Each sample_weight must be a finite number, zero or more.")
    if not weight.any():
        raise InputError("Every sample weight is zero.")
    return weight
