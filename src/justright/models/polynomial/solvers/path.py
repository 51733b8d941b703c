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
    """How accurate the solutions must be, and how much work they may take."""

    tolerance: float  # of the fall in cost that is still expected, relative to the cost
    block_tolerance: float  # the same where the Hessian is only block diagonal, and so slower
    max_iter: int
    worst_condition: float = 1e10  # past which a Gram matrix is not trusted
    skips_singular: bool = False  # leave out the λ that are too small for it, and spare the QR
    widest_multinomial: int = 140  # with more coefficients, the Hessian has a block for each class
    batch_size: int = 4  # how many λ Newton's method solves at once, before the caller can stop


# A validation loss needs fewer digits than the coefficients of a model that is kept.
FOR_SEARCH = SolverOptions(1e-6, 3e-5, max_iter=150, skips_singular=True, batch_size=1)
FOR_CURVES = SolverOptions(1e-6, 1e-4, max_iter=150)
FOR_SCORING = SolverOptions(1e-9, 1e-7, max_iter=200, widest_multinomial=200)
FOR_FINAL_FIT = SolverOptions(
    1e-14, 1e-13, max_iter=500, worst_condition=1e7, widest_multinomial=450
)


@dataclass(frozen=True)
class Fits:
    """What a solver is asked for: one degree and some λ, on several sets of training cells."""

    degree: int
    train: np.ndarray  # (n_fits, n_cells): each fit's cells
    lambdas: np.ndarray  # descending
    options: SolverOptions
    start: np.ndarray | None = None  # (n_outputs, n_terms): a guess


class Solver(Protocol):
    def paths(self, fits: Fits) -> Iterator[Path]:
        """The solutions for a few λ at a time, so that a search can stop early."""
