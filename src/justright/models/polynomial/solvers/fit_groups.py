"""Solve groups of fits apart, and put their paths together again."""

from collections.abc import Iterator, Sequence

import numpy as np

from justright.models.polynomial.solvers.path import Path
from justright.models.polynomial.terms.moments import Moments
from justright.parallel import thread_map

# A fit with this share of the rows or more loses little by passing over all of them.
SIMILAR_SIZE = 0.8


def zip_paths(sources: Sequence[Iterator[Path]], threads: int = 1) -> Iterator[list[Path]]:
    """Like `zip`, for solvers that go along the same λ in batches of different sizes."""
    ahead: list[Path | None] = [None] * len(sources)
    while True:
        pairs = list(zip(ahead, sources, strict=True))
        paths = thread_map(lambda pair: pair[0] or next(pair[1], None), pairs, threads)
        found = [path for path in paths if path is not None]
        if len(found) < len(sources):
            return
        count = min(len(path.lambdas) for path in found)
        yield [path.at(slice(count)) for path in found]
        ahead = [p.at(slice(count, None)) if len(p.lambdas) > count else None for p in found]


def by_size(rows: np.ndarray, most_squares: float) -> list[np.ndarray]:
    """The positions of fits with these numbers of rows, in groups of about one size.

    The squares of a group's rows add up to at most `most_squares`, unless it is a single fit.
    """
    groups, left = [], np.argsort(-rows, kind="stable")
    while len(left):
        sizes = rows[left]
        joins = (sizes >= SIMILAR_SIZE * sizes[0]) & (np.cumsum(sizes**2) <= most_squares)
        joins[0] = True
        groups.append(left[joins])
        left = left[~joins]
    return groups


def merge_paths(
    sources: Sequence[Iterator[Path]], groups: Sequence[np.ndarray], threads: int = 1
) -> Iterator[Path]:
    """The paths of several groups of fits as one, with the fits in their first order."""
    order = np.argsort(np.concatenate(groups))

    def joined(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(owner, name) for owner in owners])[order]

    for paths in zip_paths(sources, threads):
        each = [path.moments for path in paths]
        moments = Moments(*(joined(each, name) for name in vars(each[0])))
        coef, loss, converged = (joined(paths, n) for n in ("coef", "train_loss", "converged"))
        iterations = max(path.iterations for path in paths)
        yield Path(paths[0].lambdas, coef, loss, converged, moments, iterations)
