"""Ridge regression on tables too wide for a Gram matrix, by conjugate gradients.

In the scaled terms λ only shifts the matrix, so every λ has the same Krylov space. One run for the
smallest λ gives them all (Jegerlehner, "Krylov space solvers for shifted linear systems").
"""

from collections.abc import Callable, Iterator

import numpy as np

from justright.models.arrays import Array
from justright.models.polynomial.solvers.objective import Objective, PrimalSolver
from justright.models.polynomial.solvers.path import Fits, Path, SolverOptions
from justright.models.polynomial.terms.blocks import Block

# Takes the positions of some fits and a vector for each, and applies each fit's matrix to its own.
Multiply = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _gram_times(block: Block, vectors: Array, train: Array) -> Array:
    scores = block.by_row @ vectors.T
    scores *= block.fit_weights(train).T
    return (block.terms @ scores).T


def gram_times(objective: Objective, fits: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each fit's Gram matrix times its own vector, as (n_fits, n_terms)."""
    return objective.total(_gram_times, fits, vectors, objective.train[fits].astype(float))


class ConjugateSolver(PrimalSolver):
    def paths(self, fits: Fits) -> Iterator[Path]:
        objective = Objective(self, fits.degree, fits.train)
        moments, constant, lambdas = objective.moments, objective.constant(), fits.lambdas
        inverse = moments.inverse_scale
        loss, gradient = objective.unpenalized(np.arange(len(constant)), constant)
        right = np.ascontiguousarray(-gradient[:, 0] * inverse)

        def on_terms(which: np.ndarray | slice, scaled: np.ndarray) -> np.ndarray:
            """The coefficients that give the same scores from terms that are not centred."""
            coef = scaled * inverse[which]
            coef[..., 0] = -np.vecdot(coef, moments.mean[which])
            return coef

        def multiply(which: np.ndarray, vectors: np.ndarray) -> np.ndarray:
            own = slice(None) if len(which) == len(constant) else which
            return gram_times(objective, which, on_terms(own, vectors)) * inverse[own]

        if moments.is_uneven:
            # Terms that do not vary have no equation, so any diagonal will do for them.
            diagonal = moments.weight[:, None] * (moments.spread / moments.penalty_scale) ** 2
            each = (_solve_uneven(multiply, right, lam, diagonal, fits.options) for lam in lambdas)
            solutions, finished, steps = zip(*each, strict=True)
            solved, converged, iterations = np.array(solutions), np.array(finished), max(steps)
        else:
            solved, converged, iterations = _solve_shifts(multiply, right, lambdas, fits.options)
        explained = np.vecdot(solved, right) + lambdas[:, None] * np.vecdot(solved, solved)
        train_loss = np.maximum(2 * loss - explained, 0) / moments.weight
        coef = (on_terms(slice(None), solved) + constant[:, 0]).swapaxes(0, 1)[:, :, None]
        yield Path(lambdas, coef, train_loss.T, converged.T, moments, iterations)


def _solve_uneven(
    multiply: Multiply, right: np.ndarray, lam: float, diagonal: np.ndarray, options: SolverOptions
) -> tuple[np.ndarray, np.ndarray, int]:
    """One λ, scaled to a unit diagonal, or the largest term alone would decide when to stop."""
    scale = 1 / np.sqrt(diagonal + lam)

    def balanced(fits: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        vectors = vectors * scale[fits]
        return (multiply(fits, vectors) + lam * vectors) * scale[fits]

    solved, converged, iterations = _solve_shifts(balanced, right * scale, np.zeros(1), options)
    return solved[0] * scale, converged[0], iterations


def _solve_shifts(
    multiply: Multiply, right: np.ndarray, lambdas: np.ndarray, options: SolverOptions
) -> tuple[np.ndarray, np.ndarray, int]:
    """Solutions (n_lambdas, n_fits, n_terms) of (A + λI) w = right, and which have converged.

    The residual of each λ stays a multiple, ζ, of that of the smallest.
    """
    shifts = (lambdas - lambdas[-1])[:, None]
    solved = np.zeros((len(lambdas), *right.shape))
    directions, residual = np.tile(right, (len(lambdas), 1, 1)), right.copy()
    square = np.vecdot(right, right)
    # The loss on other rows errs in proportion to the residual, not to its square.
    goal = square * options.tolerance**1.4
    zeta, last_zeta = np.ones((2, len(lambdas), len(right)))
    last_alpha, beta = np.ones(len(right)), np.zeros(len(right))
    iteration = 0
    while iteration < 10 * options.max_iter:
        iteration += 1
        is_open = zeta**2 * square > goal
        fits = np.flatnonzero(is_open[-1])
        if len(fits) == 0:
            break
        own = slice(None) if len(fits) == len(right) else fits
        direction = directions[-1, own]
        product = multiply(fits, direction) + lambdas[-1] * direction
        alpha = square[own] / np.vecdot(direction, product)
        residual[own] -= alpha[:, None] * product
        now, before = zeta[:, own].copy(), last_zeta[:, own]
        divisor = before * last_alpha[own] * (1 + shifts * alpha)
        divisor += alpha * beta[own] * (before - now)
        ratio = np.where(is_open[:, own], before * last_alpha[own] / divisor, 0.0)
        new_square = np.vecdot(residual[own], residual[own])
        beta[own], square[own], last_alpha[own] = new_square / square[own], new_square, alpha
        for step, fit in zip(*np.nonzero(ratio), strict=True):
            # One vector at a time, in place: these are far larger than the cache together.
            share, at = ratio[step, fit], fits[fit]
            vector = directions[step, at]
            solved[step, at] += alpha[fit] * share * vector
            vector *= beta[at] * share**2
            vector += now[step, fit] * share * residual[at]
        last_zeta[:, own] = np.where(ratio, now, 1.0)
        zeta[:, own] = now * ratio
    return solved, zeta**2 * square <= goal, iteration
