"""What the solvers return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np

from justright.linear.moments import Moments
from justright.linear.threads import thread_map


@dataclass(frozen=True)
class Path:
    """The solutions of several fits at several λ. A fit is a set of training cells."""

    lambdas: np.ndarray  # (n_lambdas,), descending
    coef: np.ndarray  # (n_fits, n_lambdas, n_outputs, n_terms), on the basis' terms as they are
    train_loss: np.ndarray  # (n_fits, n_lambdas): mean squared error or log loss, no penalty
    converged: np.ndarray  # (n_fits, n_lambdas)
    moments: Moments
    iterations: int = 1

    def at(self, steps: slice) -> "Path":
        """For some of the λ."""
        arrays = (self.coef[:, steps], self.train_loss[:, steps], self.converged[:, steps])
        return Path(self.lambdas[steps], *arrays, self.moments, self.iterations)


def in_step(walks: Sequence[Iterator[Path]], threads: int = 1) -> Iterator[list[Path]]:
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
        alike = (rows[left] >= 0.8 * rows[left[0]]) & (np.cumsum(rows[left] ** 2) <= most_squares)
        alike[0] = True
        groups.append(left[alike])
        left = left[~alike]
    return groups


def joined(paths: Sequence[Path], groups: Sequence[np.ndarray]) -> Path:
    """The paths of several groups of fits as one, with the fits in their first order."""
    order = np.argsort(np.concatenate(groups))

    def gathered(owners: Sequence[Any], name: str) -> np.ndarray:
        return np.concatenate([getattr(owner, name) for owner in owners])[order]

    each = [path.moments for path in paths]
    moments = Moments(*(gathered(each, field.name) for field in fields(Moments)))
    arrays = (gathered(paths, name) for name in ("coef", "train_loss", "converged"))
    coef, train_loss, converged = arrays
    iterations = max(path.iterations for path in paths)
    return Path(paths[0].lambdas, coef, train_loss, converged, moments, iterations)


@dataclass(frozen=True)
class Effort:
    """How hard a solver tries."""

    tolerance: float  # of the fall in cost that is still expected, relative to the cost
    worst_condition: float  # past which a Gram matrix is not trusted
    skips_singular: bool = False  # leave out the λ that are too small for it, and spare the QR
    max_iter: int = 500
    slow_tolerance: float = 0.0  # what will do where many classes make each digit dear
    # Past this many coefficients, Hessians treat the classes as if they did not interact.
    largest_coupled: int = 140
    widest_wave: int = 16  # how many λ are solved before the caller can stop


# A validation loss needs fewer digits than the coefficients of a model that is kept.
FOR_SEARCH = Effort(
    1e-6, 1e10, skips_singular=True, max_iter=150, slow_tolerance=3e-5, widest_wave=3
)
FOR_SKETCHING = Effort(1e-6, 1e10, slow_tolerance=1e-4, max_iter=150)
FOR_SCORING = Effort(1e-9, 1e10, slow_tolerance=1e-7, max_iter=200, largest_coupled=200)
FOR_KEEPING = Effort(1e-14, 1e7, slow_tolerance=1e-13, largest_coupled=450)


@dataclass(frozen=True)
class Fits:
    """What a solver is asked for."""

    degree: int
    train: np.ndarray  # (n_fits, n_cells): each fit's cells
    lambdas: np.ndarray  # descending
    effort: Effort
    start: np.ndarray | None = None  # (n_outputs, n_terms): a guess


class Solver(Protocol):
    def paths(self, fits: Fits) -> Iterator[Path]:
        """The solutions for a few λ at a time, so that a search can stop early."""
