"""Cross-validate polynomials: many degrees, λ and fits from a few passes over the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import compress, product

import numpy as np

from justright.metrics.losses import RowLoss
from justright.metrics.units import UnitLosses, per_weight
from justright.models.arrays import Array, add, namespace, sum_by
from justright.models.losses import Loss, loss_for
from justright.models.polynomial.polynomial import Polynomial
from justright.models.polynomial.solvers.dispatch import PolynomialSolver
from justright.models.polynomial.solvers.fit_groups import zip_paths
from justright.models.polynomial.solvers.path import Fits, Path, SolverOptions
from justright.models.polynomial.terms.basis import Basis, Columns
from justright.models.polynomial.terms.blocks import Block, Labels
from justright.models.polynomial.terms.columns import learn_columns, make_basis
from justright.models.polynomial.terms.loop import Loop, Piece, Runner
from justright.table.sampling import thinned
from justright.validation.candidate import Candidate
from justright.validation.cv_result import NO_PREDICTIONS, CVResult, Predictions
from justright.validation.prepared import PreparedTable
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds

# The Gram matrices of one pass may take this many bytes. Past that, each fit gets its own pass.
MOST_GRAM_BYTES = 500 * 2**20
# A training loss that the solvers cannot sum is read off this many rows.
TRAINING_ROWS = 5000


def add_losses(
    block: Block, rows: slice, scores: Array, loss: Loss, metric: RowLoss, n_units: int
) -> tuple[Array, Array]:
    """Weighted sums by unit: of the losses of scores (m, k, n_outputs), and of the weights."""
    xp, labels = namespace(scores), block.labels
    losses = metric.batch(labels.y[rows], loss.predict(scores))
    weight = block.weights[rows, None]
    if labels.weight is not None:
        losses *= weight
    if n_units == 1 or labels.unit is None:
        return xp.sum(losses, axis=0, keepdims=True), xp.sum(weight, axis=0, keepdims=True)
    return sum_by(labels.unit[rows], losses, n_units), sum_by(labels.unit[rows], weight, n_units)


# For each cell: the bins of the fits that score it, and each segment's coefficients for those fits.
CellCoefficients = dict[int, tuple[tuple[int, ...], list[Array]]]


def _cell_coefficients(member: np.ndarray, bins: np.ndarray, paths: list[Path]) -> CellCoefficients:
    """`member` (n_fits, n_cells) marks the cells that each fit scores."""
    by_cell = {}
    for cell in np.flatnonzero(member.any(axis=0)).tolist():
        fits = np.flatnonzero(member[:, cell])
        matrices = [path.coef[fits].reshape(-1, path.coef.shape[-1]) for path in paths]
        by_cell[cell] = (tuple(bins[fits].tolist()), matrices)
    return by_cell


def _score(
    block: Block, loss: Loss, metric: RowLoss, n_units: int, by_cell: CellCoefficients
) -> dict[tuple[int, ...], tuple[Array, Array]]:
    """Losses and weights by unit, under the bins. The losses' columns run by segment, bin and λ."""
    xp = namespace(block.labels.y)
    found: dict[tuple[int, ...], tuple[Array, Array]] = {}
    for cell, rows in block.runs:
        if cell in by_cell:
            bins, matrices = by_cell[cell]
            terms = block.terms[:, rows].T
            scores = [terms[:, : coef.shape[1]] @ coef.T for coef in matrices]
            stacked = xp.concat(scores, axis=1) if len(scores) > 1 else scores[0]
            stacked = xp.reshape(stacked, (stacked.shape[0], -1, loss.n_outputs))
            sums = add_losses(block, rows, stacked, loss, metric, n_units)
            found[bins] = add(found.get(bins), sums)
    return found


@dataclass(frozen=True, eq=False)
class Segment:
    """A piece of the regularization path: one basis and degree at some λ, for every fit."""

    basis: Basis
    paths: list[Path]  # one for each `Folds`

    @property
    def lambdas(self) -> np.ndarray:
        return self.paths[0].lambdas


@dataclass(frozen=True, eq=False)
class ScoredSegment:
    """A segment with its losses."""

    segment: Segment
    cv_losses: np.ndarray  # (n_lambdas,), of the first slot
    units: Callable[[int, int], UnitLosses]  # of a slot, and the position of a λ
    train_losses: np.ndarray  # (n_fits, n_lambdas)

    @cached_property
    def train(self) -> np.ndarray:
        return self.train_losses.mean(axis=0)

    @cached_property
    def converged(self) -> np.ndarray:
        """(n_fits, n_lambdas)"""
        return np.concatenate([path.converged for path in self.segment.paths])

    @cached_property
    def all_converged(self) -> np.ndarray:
        return np.asarray(self.converged.all(axis=0))


def _units_at(losses: np.ndarray, weights: np.ndarray, slot: int, step: int) -> UnitLosses:
    return UnitLosses(losses[slot, step], weights[slot])


class PathCV:
    """The polynomials of a prepared table, on one plan of fits."""

    def __init__(
        self,
        table: PreparedTable,
        scorer: Scorer,
        runner: Runner,
        standardize: bool,
        plan: list[Folds] | None = None,
        columns: Columns | None = None,
        origin: np.ndarray | None = None,
    ) -> None:
        """Without `columns`, their origin and scale are learned from the `origin` cells."""
        self.table, self.scorer, self.runner, self.standardize = table, scorer, runner, standardize
        self.data, self.splits = scorer.data, scorer.splits
        self.plan = self.splits.plan if plan is None else plan
        if table.encoding is not None:  # Each fit has a matrix of its own.
            self.plan = [fit for folds in self.plan for fit in folds.apart()]
        self.loss = loss_for(self.data.n_classes)
        self._loops: dict[Folds, Loop] = {}
        self._solvers: dict[tuple[str, Folds], PolynomialSolver] = {}
        self._bases: dict[str, Basis] = {}
        self._row_work = np.inf
        self._origin = self.splits.origin_cells if origin is None else origin
        self.columns = columns or self._learn_columns()

    def loop(self, folds: Folds) -> Loop:
        """The solvers' way to pass over the prepared rows, with sums kept by these cells."""
        loop = self._loops.get(folds) or self._new_loop(folds)
        # A loop holds a sorted copy of the rows: too much to keep for hundreds of folds.
        if len(self._loops) < 3 or self.splits.n_rows * len(self.plan) * loop.width < 10**7:
            self._loops[folds] = loop
        return loop

    def _new_loop(self, folds: Folds) -> Loop:
        data, preparation = self.data, self.table.preparation
        labels = Labels(data.y, folds.cell, data.weight, self.splits.unit)
        if not data.is_streamed:
            return Loop.over(self.matrix(folds), labels, folds.n_cells, self.runner, self._row_work)
        pieces = [
            Piece(slice(part.start, part.start + part.n_rows), part, preparation.transform)
            for part in data.X.parts
            if part.n_rows
        ]
        return Loop(pieces, len(preparation.names), labels, folds.n_cells, self.runner)

    def matrix(self, folds: Folds, rows: np.ndarray | None = None) -> Array:
        """All rows, or some of those in memory, encoded by no labels that `folds` validates on."""
        matrix = self.table.matrix if rows is None else self.table.take(rows)
        if self.table.encoding is None or folds not in self.plan:
            return matrix
        encoded = self.table.encoding.encoded(folds.rows(folds.train[0]))
        return np.hstack(
            [matrix[:, : -encoded.shape[1]], encoded if rows is None else encoded[rows]]
        )

    def _origin_rows(self) -> np.ndarray:
        return thinned(self.splits.rows(self._origin, self.data.memory.rows))

    def _learn_columns(self) -> Columns:
        loop, rows = self.loop(self.splits.plan[0]), self._origin_rows()
        return learn_columns(loop, self._origin, self.table.take(rows), self.data.weights(rows))

    def make_basis(self, kind: str, degree: int) -> Basis:
        raw = None if self.standardize else self.table.take(self._origin_rows())
        return make_basis(self.columns, kind, degree, raw)

    def set_top_degrees(self, tops: dict[str, int]) -> None:
        """Fix the highest degree of each basis, before anything is solved."""
        self._bases = {kind: self.make_basis(kind, degree) for kind, degree in tops.items()}
        size = max(basis.size for basis in self._bases.values())
        self._row_work = size * (self.loss.n_outputs if self.data.n_classes else size)
        held = 8 * size**2 * max(folds.n_cells for folds in self.plan)
        if held > MOST_GRAM_BYTES and size < self.splits.n_rows and not self.columns.stays_sparse:
            self.plan = [fit for folds in self.plan for fit in folds.apart()]

    def basis(self, kind: str, degree: int | None = None) -> Basis:
        return self._bases[kind].at_degree(degree or self._bases[kind].degree)

    def solver(self, kind: str, folds: Folds) -> PolynomialSolver:
        solver = self._solvers.get((kind, folds))
        if solver is None:
            solver = PolynomialSolver(
                self.loop(folds), self._bases[kind], folds.learning, self.loss
            )
            if len(self.plan) == 1:
                self._solvers[kind, folds] = solver
        return solver

    def solve(
        self,
        kind: str,
        degree: int,
        lambdas: np.ndarray,
        options: SolverOptions,
        start: np.ndarray | None = None,
    ) -> Iterator[Segment]:
        """Segments for descending `lambdas`, a few λ at a time."""
        basis = self.basis(kind, degree)

        def paths(folds: Folds) -> Iterator[Path]:
            return self.solver(kind, folds).paths(
                Fits(degree, folds.train, lambdas, options, start)
            )

        # With many passes to make, each is finished before the next, so that few are held at once.
        per_folds = [paths(f) if len(self.plan) == 1 else iter(list(paths(f))) for f in self.plan]
        return (Segment(basis, solved) for solved in zip_paths(per_folds))

    @property
    def slots(self) -> np.ndarray:
        return np.concatenate([folds.slot for folds in self.plan])

    def score(self, segments: Sequence[Segment]) -> list[ScoredSegment]:
        """One pass scores all the segments, which must be of one basis."""
        metric, slots = self.scorer.metric, self.slots
        if not isinstance(metric, RowLoss):
            return [self._score_predictions(segment) for segment in segments]
        sums, weights = self._totals(segments, "valid", slots, self.splits.n_units)
        train = None
        if metric.solver_scale is None:
            train = self._totals(segments, "train", np.arange(len(slots)), 1)
        scored = []
        for at, segment in enumerate(segments):
            if train is None:
                solved = np.concatenate([path.train_loss for path in segment.paths])
                train_losses = solved * metric.solver_scale
            else:
                train_losses = train[0][at][:, :, 0] / train[1]
            losses, scaled = (
                per_weight(sums[at], weights[:, None]),
                weights * self.scorer.unit_scale,
            )
            cv_losses, units = (
                losses[0] @ scaled[0] / scaled[0].sum(),
                partial(_units_at, losses, scaled),
            )
            scored.append(ScoredSegment(segment, cv_losses, units, train_losses))
        return scored

    def _score_predictions(self, segment: Segment) -> ScoredSegment:
        """For a metric that is no sum over rows. Intervals are worked out only when asked for."""
        scorer = self.scorer

        def values(side: str, fits: np.ndarray) -> np.ndarray:
            found = self._predicted(segment, side, fits, slice(None))
            return np.array([[scorer.value(rows, each) for each in own] for rows, own in found])

        @cache
        def units(slot: int, step: int) -> UnitLosses:
            found = self._predicted(segment, "valid", self.slots == slot, slice(step, step + 1))
            return scorer.pooled([scorer.score_fit(rows, own[0]) for rows, own in found])

        valid = values("valid", self.slots == self.slots.min())
        cv_losses = np.ma.masked_invalid(valid).mean(axis=0).filled(np.nan)
        return ScoredSegment(segment, cv_losses, units, values("train", self.slots >= 0))

    def _predicted(
        self, segment: Segment, side: str, fits: np.ndarray, steps: slice
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of these fits, its "train" or "valid" rows in memory, and predictions by λ."""
        among = self.data.memory.rows
        pairs = zip(self.plan, segment.paths, strict=True)
        every = [(folds, path, fit) for folds, path in pairs for fit in range(len(folds.train))]
        for folds, path, fit in compress(every, fits):
            rows = among[getattr(folds, side)[fit][folds.cell[among]]]
            rows = thinned(rows, TRAINING_ROWS) if side == "train" else rows
            coef = path.coef[fit, steps]
            stacked = replace(
                Polynomial.solved(segment.basis, path, fit), coef=np.concatenate(coef)
            )
            scores = stacked.scores(self.matrix(folds, rows)).reshape(len(rows), len(coef), -1)
            yield rows, self.loss.predict(scores).swapaxes(0, 1)

    def _totals(
        self, segments: Sequence[Segment], side: str, bins: np.ndarray, n_units: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each segment (n_bins, n_lambdas, n_units) of summed losses, and the weights.

        Each fit scores its "train" or "valid" `side`, and adds what it finds to its bin.
        """
        sums = [np.zeros((bins.max() + 1, len(segment.lambdas), n_units)) for segment in segments]
        weights = np.zeros((bins.max() + 1, n_units))
        basis = max((segment.basis for segment in segments), key=lambda basis: basis.degree)
        arguments = (self.loss, self.scorer.metric, n_units)
        first = 0
        for at, folds in enumerate(self.plan):
            by_cell = _cell_coefficients(
                getattr(folds, side), bins[first:], [r.paths[at] for r in segments]
            )
            first += len(folds.train)
            found = self.loop(folds).total(
                _score, basis, folds.learning, *arguments, by_cell, n_outputs=self.loss.n_outputs
            )
            for own, (losses, weight) in found.items():
                for place in own:
                    weights[place] += weight[:, 0]
                column = 0
                for total, place in product(sums, own):
                    total[place] += losses[:, column : column + total.shape[1]].T
                    column += total.shape[1]
        return sums, weights

    def result(
        self,
        candidate: Candidate,
        scored: ScoredSegment,
        step: int,
        slot: int = 0,
        predictions: Predictions = NO_PREDICTIONS,
    ) -> CVResult:
        """Of the λ at position `step`."""
        fits = self.slots == slot
        if not fits.any():
            return CVResult(candidate, self.scorer.pooled([]), [], np.zeros(0), 0)
        return CVResult(
            candidate,
            scored.units(slot, step),
            np.concatenate([folds.fold for folds in self.plan])[fits].tolist(),
            scored.train_losses[fits, step],
            float(np.concatenate([folds.sizes for folds in self.plan])[fits].mean()),
            predictions,
            bool(scored.converged[fits, step].all()),
        )

    def predict(self, segment: Segment, step: int, slot: int, rows: np.ndarray) -> Predictions:
        """Out of fold, for those of these rows in memory that are validated on."""
        parts, matrix = [], self.table.take(rows)
        for folds, path in zip(self.plan, segment.paths, strict=True):
            cell = folds.cell[rows]
            if self.table.encoding is not None and slot in folds.slot:
                matrix = self.matrix(folds, rows)
            for fit in np.flatnonzero(folds.slot == slot).tolist():
                own = np.flatnonzero(folds.valid[fit][cell])
                scores = Polynomial.solved(segment.basis, path, fit, step).scores(matrix[own])
                parts.append((self.data.row_ids(rows[own]), self.loss.predict(scores)))
        return Predictions.joined(parts)
