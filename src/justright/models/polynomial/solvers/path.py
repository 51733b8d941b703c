"""What a solver is asked for, and what it returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from justright.models.polynomial.terms.moments import Moments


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


@dataclass(frozen=True)
class SolverOptions:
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
FOR_SEARCH = SolverOptions(
    1e-6, 1e10, skips_singular=True, max_iter=150, slow_tolerance=3e-5, widest_wave=3
)
FOR_CURVES = SolverOptions(1e-6, 1e10, slow_tolerance=1e-4, max_iter=150)
FOR_SCORING = SolverOptions(1e-9, 1e10, slow_tolerance=1e-7, max_iter=200, largest_coupled=200)
FOR_FINAL_FIT = SolverOptions(1e-14, 1e7, slow_tolerance=1e-13, largest_coupled=450)


@dataclass(frozen=True)
class Fits:
    """What a solver is asked for."""

    degree: int
    train: np.ndarray  # (n_fits, n_cells): each fit's cells
    lambdas: np.ndarray  # descending
    options: SolverOptions
    start: np.ndarray | None = None  # (n_outputs, n_terms): a guess


class Solver(Protocol):
    def paths(self, fits: Fits) -> Iterator[Path]:
        """The solutions for a few λ at a time, so that a search can stop early."""
