"""What the solvers return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from justright.linear.moments import Moments


@dataclass(frozen=True)
class Path:
    """The solutions of several fits at several λ. A fit is a set of training cells."""

    lambdas: np.ndarray  # (n_lambdas,), descending
    coef: np.ndarray  # (n_fits, n_lambdas, n_outputs, n_terms), on the basis' terms as they are
    train_loss: np.ndarray  # (n_fits, n_lambdas): mean squared error or log loss, no penalty
    converged: np.ndarray  # (n_fits, n_lambdas)
    moments: Moments
    iterations: int = 1


@dataclass(frozen=True)
class Effort:
    """How hard a solver tries."""

    tolerance: float  # of the fall in cost that is still expected, relative to the cost
    worst_condition: float  # past which a Gram matrix is not trusted
    skips_singular: bool = False  # leave out the λ that are too small for it, and spare the QR
    max_iter: int = 500


# A validation loss needs fewer digits than the coefficients of a model that is kept.
FOR_SEARCH = Effort(1e-7, 1e10, skips_singular=True, max_iter=150)
FOR_SCORING = Effort(1e-10, 1e10)
FOR_KEEPING = Effort(1e-14, 1e7)


class Solver(Protocol):
    def paths(
        self,
        degree: int,
        train: np.ndarray,
        lambdas: np.ndarray,
        effort: Effort,
        start: np.ndarray | None = None,
    ) -> Iterator[Path]:
        """Solve for descending `lambdas`, a few at a time, so that a search can stop early.

        `train` (n_fits, n_cells) marks each fit's cells. `start` (n_outputs, n_terms) is a guess.
        """
