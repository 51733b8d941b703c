"""Evaluate polynomials by the path solvers, from work already done where there is any."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from justright.metrics.losses import RowLoss
from justright.metrics.units import UnitLosses
from justright.models.arrays import Array
from justright.models.losses import Loss
from justright.models.polynomial.polynomial import Polynomial
from justright.models.polynomial.solvers.dispatch import PolynomialSolver
from justright.models.polynomial.solvers.path import SolverOptions
from justright.models.polynomial.terms.blocks import Block
from justright.models.polynomial.terms.loop import Runner
from justright.parallel import single_threaded_blas
from justright.table.transformer import PrepareColumns
from justright.validation.candidate import Candidate
from justright.validation.cv_result import NO_PREDICTIONS, CVResult
from justright.validation.paths.cross_validation import PathCV, add_losses
from justright.validation.paths.search import Grid, Search, run_search
from justright.validation.prepared import PreparedTable
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds


class PathEvaluator:
    """The part of an `Evaluator` that serves the polynomials of one prepared table."""

    def __init__(self, table: PreparedTable, scorer: Scorer, runner: Runner) -> None:
        self.table, self.scorer, self.runner = table, scorer, runner
        self._searches: list[Search] = []

    def search(self, grid: Grid) -> Search:
        found = next((each for each in self._searches if each.grid == grid), None)
        if found is None:
            with single_threaded_blas():
                cv = PathCV(self.table, self.scorer, self.runner, grid.standardize)
                found = run_search(cv, grid)
            self._searches.append(found)
        return found

    def _known(self, estimator: Any) -> tuple[Search, int] | None:
        """A search that has tried this polynomial, and its position there."""
        positions = ((each, each.position_of(estimator)) for each in self._searches)
        return next(((each, at) for each, at in positions if at is not None), None)

    def _solved(self, estimator: Any) -> tuple[Search, int]:
        grid = Grid.at(estimator)
        return self._known(estimator) or (self.search(grid), 0)

    def evaluate(self, candidate: Candidate, predicted_rows: np.ndarray) -> CVResult:
        search, position = self._solved(candidate.estimator)
        scored, step = search.tried[position]
        predictions = search.cv.predict(scored.segment, step, 0, predicted_rows)
        return search.cv.result(candidate, scored, step, 0, predictions)

    def evaluate_plan(
        self,
        candidate: Candidate,
        plan: list[Folds],
        predicted_rows: Sequence[np.ndarray | None],
        options: SolverOptions,
    ) -> list[CVResult]:
        """A result for each slot of the plan, with predictions of its `predicted_rows`."""
        model, columns, start = candidate.estimator, None, None
        model.check_parameters()
        if known := self._known(model):
            columns, start = known[0].cv.columns, known[0].coefficients(known[1])
        with single_threaded_blas():
            cv = PathCV(self.table, self.scorer, self.runner, model.standardize, plan, columns)
            cv.set_top_degrees({model.basis: model.degree})
            segments = cv.solve(
                model.basis, model.degree, np.array([model.lam], float), options, start
            )
            (scored,) = cv.score(list(segments))
        results = []
        for slot, rows in enumerate(predicted_rows):
            found = NO_PREDICTIONS if rows is None else cv.predict(scored.segment, 0, slot, rows)
            results.append(cv.result(candidate, scored, 0, slot, found))
        return results

    def fit(self, candidate: Candidate, cells: np.ndarray) -> Any:
        data, splits, table = self.scorer.data, self.scorer.splits, self.table
        model, folds = clone(candidate.estimator), splits.plan[0]
        if data.classes is not None:
            model.classes_ = data.classes
        with single_threaded_blas():
            if np.array_equal(cells, splits.origin_cells):
                search, position = self._solved(model)
                solver = search.cv.solver(model.basis, folds)
                model.fit_with(solver, cells, search.coefficients(position))
            else:
                # These rows have an origin and a preparation of their own.
                if not table.is_unchanged:
                    table = PreparedTable.learn(data, table.columns, splits, cells)
                cv = PathCV(table, self.scorer, self.runner, model.standardize, origin=cells)
                basis = cv.make_basis(model.basis, model.degree)
                model.fit_with(PolynomialSolver(cv.loop(folds), basis, cells, cv.loss), cells)
        if candidate.front is None:
            return model
        model.input_names_ = table.preparation.names
        prepare = PrepareColumns.fitted(table.preparation, **candidate.front.get_params())
        return Pipeline([("prepare", prepare), ("model", model)])

    def test(self, fitted: Any, metric: RowLoss) -> UnitLosses:
        """In one pass, since the test rows of a stream need not fit in memory."""
        model = fitted[-1] if isinstance(fitted, Pipeline) else fitted
        cv, splits = self._solved(model)[0].cv, self.scorer.splits
        if model is not fitted and fitted[0].preparation_ is not self.table.preparation:
            table = replace(self.table, learned=fitted[0].preparation_)
            cv = PathCV(table, self.scorer, self.runner, cv.standardize, columns=cv.columns)
        polynomial = model.polynomial_
        arguments = (polynomial, cv.loss, metric, splits.n_units)
        loop = cv.loop(splits.plan[0])
        sums, weights = loop.total(_test_losses, polynomial.basis, splits.test_cells, *arguments)
        return UnitLosses.from_sums(sums[:, 0], weights[:, 0])


def _test_losses(
    block: Block, polynomial: Polynomial, loss: Loss, metric: RowLoss, n_units: int
) -> tuple[Array, Array]:
    scores = polynomial.of_terms(block.terms)[:, None, :]
    return add_losses(block, slice(None), scores, loss, metric, n_units)
