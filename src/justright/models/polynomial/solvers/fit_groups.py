"""Solve groups of fits apart, and put their paths together again.

A *walk* is what a solver returns: paths for a few λ at a time, from large to small.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from justright.models.polynomial.solvers.path import Path
from justright.models.polynomial.terms.moments import Moments
from justright.parallel import thread_map

# A fit with this share of the rows or more loses little by passing over all of them.
ALIKE = 0.8


def zip_paths(walks: Sequence[Iterator[Path]], threads: int = 1) -> Iterator[list[Path]]:
    """From walks along the same λ in strides of their own, paths for the same λ at a time."""
    ahead: list[Path | None] = [None] * len(walks)
    while True:
        pairs = list(zip(ahead, walks, strict=True))
        paths = thread_map(lambda pair: pair[0] or next(pair[1], None), pairs, threads)
        found = [path for path in paths if path is not None]
        if len(found) < len(walks):
            return
        count = min(len(path.lambdas) for path in found)
        yield [path.at(slice(count)) for path in found]
        ahead = [p.at(slice(count, None)) if len(p.lambdas) > count else None for p in found]


def by_size(rows: np.ndarray, most_squares: float = np.inf) -> list[np.ndarray]:
    """The positions of fits with these numbers of rows, in groups of about one size.

    The squares of a group's rows add up to at most `most_squares`, unless it is a single fit.
    """
    groups, left = [], np.argsort(-rows, kind="stable")
    while len(left):
        alike = (rows[left] >= ALIKE * rows[left[0]]) & (np.cumsum(rows[left] ** 2) <= most_squares)
        alike[0] = True
        groups.append(left[alike])
        left = left[~alike]
    return groups


def _joined(paths: Sequence[Path], groups: Sequence[np.ndarray]) -> Path:
    def gathered(owners: Sequence[Any], name: str) -> np.ndarray:
        parts = [getattr(owner, name) for owner in owners]
        whole = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        for group, part in zip(groups, parts, strict=True):
            whole[group] = part
        return whole

    each = [path.moments for path in paths]
    moments = Moments(*(gathered(each, field.name) for field in fields(Moments)))
    arrays = (gathered(paths, name) for name in ("coef", "train_loss", "converged"))
    coef, train_loss, converged = arrays
    iterations = max(path.iterations for path in paths)
    return Path(paths[0].lambdas, coef, train_loss, converged, moments, iterations)


def as_one(
    walks: Sequence[Iterator[Path]], groups: Sequence[np.ndarray], threads: int = 1
) -> Iterator[Path]:
    """The walks of several groups of fits as one, with the fits in their first order."""
    return (_joined(paths, groups) for paths in zip_paths(walks, threads))
