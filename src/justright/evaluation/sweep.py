"""Trials of the built-in models: many degrees, λ and fits from a few passes over the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from justright.evaluation.folds import Folds
from justright.evaluation.problem import Problem
from justright.evaluation.trial import Trial, per_weight
from justright.metrics.losses import Metric
from justright.models.arrays import Array, add, namespace, sum_by
from justright.models.losses import Loss, loss_for
from justright.models.polynomial.polynomial import Polynomial
from justright.models.polynomial.solvers.dispatch import PolynomialSolver
from justright.models.polynomial.solvers.fit_groups import zip_paths
from justright.models.polynomial.solvers.path import Fits, Path, SolverOptions
from justright.models.polynomial.terms.basis import Basis, Columns
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.columns import learn_columns, make_basis
from justright.models.polynomial.terms.loop import Loop

# The Gram matrices of one pass may take this many bytes. Past that, each fit gets its own pass.
MOST_GRAM_BYTES = 500 * 2**20


def add_losses(
    block: Block, rows: slice, scores: Array, loss: Loss, metric: Metric, n_units: int
) -> tuple[Array, Array]:
    """Weighted sums by unit: of the losses of scores (m, k, n_outputs), and of the weights."""
    xp, labels = namespace(scores), block.labels
    losses = metric.losses(labels.y[rows], loss.predict(scores))
    weight = block.weights[rows, None]
    if labels.weight is not None:
        losses *= weight
    if n_units == 1 or labels.unit is None:
        return xp.sum(losses, axis=0, keepdims=True), xp.sum(weight, axis=0, keepdims=True)
    return sum_by(labels.unit[rows], losses, n_units), sum_by(labels.unit[rows], weight, n_units)


# For each cell: the bins of the fits that score it, and each rung's coefficients for those fits.
Scorers = dict[int, tuple[tuple[int, ...], list[Array]]]


def _scorers(member: np.ndarray, bins: np.ndarray, paths: list[Path]) -> Scorers:
    """`member` (n_fits, n_cells) marks the cells that each fit scores."""
    scorers = {}
    for cell in np.flatnonzero(member.any(axis=0)).tolist():
        fits = np.flatnonzero(member[:, cell])
        matrices = [path.coef[fits].reshape(-1, path.coef.shape[-1]) for path in paths]
        scorers[cell] = (tuple(bins[fits].tolist()), matrices)
    return scorers


def _score(
    block: Block, loss: Loss, metric: Metric, n_units: int, scorers: Scorers
) -> dict[tuple[int, ...], tuple[Array, Array]]:
    """Losses and weights by unit, under the bins. The losses' columns run by rung, bin and λ."""
    xp = namespace(block.labels.y)
    found: dict[tuple[int, ...], tuple[Array, Array]] = {}
    for cell, rows in block.runs:
        if cell in scorers:
            bins, matrices = scorers[cell]
            terms = block.terms[:, rows].T
            scores = [terms[:, : coef.shape[1]] @ coef.T for coef in matrices]
            stacked = xp.concat(scores, axis=1) if len(scores) > 1 else scores[0]
            stacked = xp.reshape(stacked, (stacked.shape[0], -1, loss.n_outputs))
            sums = add_losses(block, rows, stacked, loss, metric, n_units)
            found[bins] = add(found.get(bins), sums)
    return found


@dataclass(frozen=True, eq=False)
class Rung:
    """One basis and degree at some λ, solved for every fit of the plan."""

    basis: Basis
    paths: list[Path]  # one for each `Folds`

    @property
    def lambdas(self) -> np.ndarray:
        return self.paths[0].lambdas


@dataclass(frozen=True, eq=False)
class Scored:
    """A rung with its losses. Arrays are (n_slots, n_lambdas, ...) or (n_slots, ...)."""

    rung: Rung
    losses: np.ndarray  # (n_slots, n_lambdas, n_units)
    weights: np.ndarray  # (n_slots, n_units)
    train_losses: np.ndarray  # (n_fits, n_lambdas)
    converged: np.ndarray  # (n_fits, n_lambdas)

    @cached_property
    def train(self) -> np.ndarray:
        return self.train_losses.mean(axis=0)

    @cached_property
    def settled(self) -> np.ndarray:
        return np.asarray(self.converged.all(axis=0))

    @cached_property
    def cv_losses(self) -> np.ndarray:
        """Of the first slot."""
        return self.losses[0] @ self.weights[0] / self.weights[0].sum()


class Sweep:
    """The built-in models on one plan of fits."""

    def __init__(
        self,
        problem: Problem,
        plan: list[Folds] | None = None,
        standardize: bool = True,
        columns: Columns | None = None,
        origin: np.ndarray | None = None,
    ) -> None:
        """Without `columns`, they are learned from the `origin` cells of the problem's folds."""
        self.problem, self.standardize = problem, standardize
        self.plan = problem.splits.plan if plan is None else plan
        self.loss = loss_for(problem.n_classes)
        self._loops: dict[int, Loop] = {}
        self._solvers: dict[tuple[str, int], PolynomialSolver] = {}
        self._bases: dict[str, Basis] = {}
        self._row_work = np.inf
        self._origin = problem.splits.origin_cells if origin is None else origin
        self.columns = columns or self._learn_columns()

    def loop(self, folds: Folds) -> Loop:
        loop = self._loops.get(id(folds)) or self.problem.loop(folds, self._row_work)
        # A loop holds a sorted copy of the rows: too much to keep for hundreds of folds.
        if len(self._loops) < 3 or self.problem.rows * len(self.plan) * loop.width < 10**7:
            self._loops[id(folds)] = loop
        return loop

    def _learn_columns(self) -> Columns:
        problem, loop = self.problem, self.loop(self.problem.splits.plan[0])
        rows = problem.pooled_rows(self._origin)
        return learn_columns(loop, self._origin, problem.prepared(rows), problem.weights(rows))

    def make_basis(self, kind: str, degree: int) -> Basis:
        problem = self.problem
        raw = None if self.standardize else problem.prepared(problem.pooled_rows(self._origin))
        return make_basis(self.columns, kind, degree, raw)

    def reach(self, tops: dict[str, int]) -> None:
        """Fix the highest degree of each basis, before anything is solved."""
        self._bases = {kind: self.make_basis(kind, degree) for kind, degree in tops.items()}
        size = max(basis.size for basis in self._bases.values())
        self._row_work = size * (self.loss.n_outputs if self.problem.n_classes else size)
        held = 8 * size**2 * max(folds.n_cells for folds in self.plan)
        if held > MOST_GRAM_BYTES and size < self.problem.rows and not self.columns.stays_sparse:
            self.plan = [fit for folds in self.plan for fit in folds.apart()]

    def basis(self, kind: str, degree: int | None = None) -> Basis:
        return self._bases[kind].at_degree(degree or self._bases[kind].degree)

    def solver(self, kind: str, folds: Folds) -> PolynomialSolver:
        solver = self._solvers.get((kind, id(folds)))
        if solver is None:
            solver = PolynomialSolver(
                self.loop(folds), self._bases[kind], folds.learning, self.loss
            )
            if len(self.plan) == 1:
                self._solvers[kind, id(folds)] = solver
        return solver

    def solve(
        self,
        kind: str,
        degree: int,
        lambdas: np.ndarray,
        options: SolverOptions,
        start: np.ndarray | None = None,
    ) -> Iterator[Rung]:
        """Rungs for descending `lambdas`, a few λ at a time."""
        basis = self.basis(kind, degree)

        def paths(folds: Folds) -> Iterator[Path]:
            return self.solver(kind, folds).paths(
                Fits(degree, folds.train, lambdas, options, start)
            )

        # With many passes to make, each is finished before the next, so that few are held at once.
        walks = [paths(f) if len(self.plan) == 1 else iter(list(paths(f))) for f in self.plan]
        return (Rung(basis, wave) for wave in zip_paths(walks))

    @property
    def slots(self) -> np.ndarray:
        return np.concatenate([folds.slot for folds in self.plan])

    def score(self, rungs: Sequence[Rung]) -> list[Scored]:
        """One pass scores all the rungs, which must be of one basis."""
        metric, slots = self.problem.metric, self.slots
        sums, weights = self._totals(rungs, "valid", slots, self.problem.splits.n_units)
        train = None
        if metric.solver_scale is None:
            train = self._totals(rungs, "train", np.arange(len(slots)), 1)
        scored = []
        for at, rung in enumerate(rungs):
            solved, converged = (
                np.concatenate([getattr(path, name) for path in rung.paths])
                for name in ("train_loss", "converged")
            )
            if train is None:
                train_losses = solved * metric.solver_scale
            else:
                train_losses = train[0][at][:, :, 0] / train[1]
            losses = per_weight(sums[at], weights[:, None])
            scored.append(Scored(rung, losses, weights, train_losses, converged))
        return scored

    def _totals(
        self, rungs: Sequence[Rung], side: str, bins: np.ndarray, n_units: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each rung (n_bins, n_lambdas, n_units) of summed losses, and the weights.

        Each fit scores its "train" or "valid" `side`, and adds what it finds to its bin.
        """
        sums = [np.zeros((bins.max() + 1, len(rung.lambdas), n_units)) for rung in rungs]
        weights = np.zeros((bins.max() + 1, n_units))
        basis = max((rung.basis for rung in rungs), key=lambda basis: basis.degree)
        arguments = (self.loss, self.problem.metric, n_units)
        first = 0
        for at, folds in enumerate(self.plan):
            scorers = _scorers(getattr(folds, side), bins[first:], [r.paths[at] for r in rungs])
            first += len(folds.train)
            found = self.loop(folds).total(
                _score, basis, folds.learning, *arguments, scorers, n_outputs=self.loss.n_outputs
            )
            for own, (losses, weight) in found.items():
                for place in own:
                    weights[place] += weight[:, 0]
                column = 0
                for total, place in product(sums, own):
                    total[place] += losses[:, column : column + total.shape[1]].T
                    column += total.shape[1]
        return sums, weights

    def trial(self, scored: Scored, rung_step: int, slot: int = 0) -> Trial:
        """Of the λ at position `rung_step`."""
        fits = self.slots == slot
        if not fits.any():
            nothing = np.zeros(self.problem.splits.n_units)
            return Trial(nothing, nothing, nothing[:0], 0, lambda: nothing, failure="no rows")
        sizes = np.concatenate([folds.sizes for folds in self.plan])
        return Trial(
            scored.losses[slot, rung_step],
            scored.weights[slot],
            scored.train_losses[fits, rung_step],
            float(sizes[fits].mean()),
            partial(self._predict, scored.rung, rung_step, slot),
            bool(scored.converged[fits, rung_step].all()),
        )

    def _predict(self, rung: Rung, rung_step: int, slot: int) -> np.ndarray:
        sample, rows = self.problem.sample, self.problem.sample_rows
        predictions = sample.blank_predictions(len(rows))
        for folds, path in zip(self.plan, rung.paths, strict=True):
            cell = folds.cell[rows]
            for fit in np.flatnonzero(folds.slot == slot).tolist():
                own = np.flatnonzero(folds.valid[fit][cell])
                polynomial = Polynomial.solved(rung.basis, path, fit, rung_step)
                predictions[own] = self.loss.predict(polynomial.scores(sample.matrix[own]))
        return predictions
