"""The one thing that fits models: polynomials by the path solvers, and all others by refits."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.limits import MAX_ROWS
from justright.metrics.estimate import Estimate
from justright.metrics.losses import RowLoss
from justright.metrics.metric import Metric
from justright.metrics.registry import METRICS
from justright.models.families.registry import has_threshold
from justright.models.fitting import fresh, in_threads
from justright.models.introspection import preparing_step
from justright.models.polynomial.solvers.path import FOR_SCORING, SolverOptions
from justright.models.polynomial.terms.loop import Runner
from justright.table.sampling import SAMPLE_ROWS, thinned
from justright.table.target_encoding import TargetEncoding
from justright.thread_warnings import caught_warnings
from justright.validation.budget import Budget
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.dataset import Dataset
from justright.validation.paths.evaluator import PathEvaluator
from justright.validation.paths.search import Grid, Search
from justright.validation.prepared import PreparedTable
from justright.validation.refits.fit_data import FitData
from justright.validation.refits.messages import cannot_fit, failure_of
from justright.validation.refits.planner import Inputs, RefitPlanner
from justright.validation.refits.refits import Refits
from justright.validation.refits.schedule import refits_meanwhile, run_refits
from justright.validation.scorer import Scorer
from justright.validation.splitting.folds import Folds
from justright.validation.splitting.splits import Splits
from justright.workers import Workers


@dataclass(eq=False)
class Evaluator:
    """No candidate is fitted twice on one fold."""

    data: Dataset
    splits: Splits
    metric: Metric
    workers: Workers  # for refits
    runner: Runner  # for the solvers' passes over the rows
    budget: Budget
    parent: "Evaluator | None" = None  # whose column preparation this one shares
    _paths: dict[str, PathEvaluator] = field(default_factory=dict, init=False)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.data, self.splits, self.metric)

    @cached_property
    def _planner(self) -> RefitPlanner:
        return RefitPlanner(self.scorer)

    def with_splits(self, splits: Splits) -> "Evaluator":
        return replace(self, splits=splits, parent=self)

    def with_metric(self, metric: Metric) -> "Evaluator":
        return replace(self, metric=metric, parent=self)

    def deciding(self, candidate: Candidate) -> "Evaluator":
        """One in whose predictions the likeliest class is the candidate's own `predict`."""
        is_plain = self.metric.reads == "labels" or not has_threshold(candidate.estimator)
        return self if is_plain else self._by_labels

    @cached_property
    def _by_labels(self) -> "Evaluator":
        return self.with_metric(METRICS["error_rate"])

    # A large table has a sample, for models and analyses that would take too long on all of it.

    def rows_in_memory(self, cells: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
        """Up to `most` rows of these cells, from all along the table."""
        return thinned(self.splits.rows(cells, self.data.memory.rows), most)

    @property
    def has_sample(self) -> bool:
        return self.splits.n_learning > SAMPLE_ROWS or self.data.is_streamed

    @cached_property
    def sample_rows(self) -> np.ndarray:
        if self.has_sample:
            return self.rows_in_memory(self.splits.learning_cells)
        return np.arange(len(self.data.y))

    @cached_property
    def sample(self) -> "Evaluator":
        """On `sample_rows`, with the same folds."""
        return self._on_rows(self.data, self.sample_rows) if self.has_sample else self

    def on_sample(self, candidate: Candidate) -> Candidate:
        return replace(candidate, on_sample=True) if self.has_sample else candidate

    @cached_property
    def _in_memory(self) -> "Evaluator":
        """For models that cannot stream."""
        data = self.data.with_more_in_memory()
        return self._on_rows(data, data.memory.rows)

    def _on_rows(self, whole: Dataset, rows: np.ndarray) -> "Evaluator":
        data, splits = whole.take(rows), self.splits.on_rows(rows)
        return replace(self, data=data, splits=splits, parent=self)

    def serving(self, candidate: Candidate) -> "Evaluator":
        """The evaluator whose rows the candidate learns from. Only polynomials stream."""
        if candidate.on_sample:
            return self.sample
        return self._in_memory if self.data.is_streamed and not candidate.is_polynomial else self

    # Columns are prepared once, for each choice of them.

    def prepared(self, columns: dict[str, Any]) -> PreparedTable:
        return self._paths_for(columns).table

    def can_prepare(self, columns: dict[str, Any]) -> bool:
        """False for a table that only the user's own model can read."""
        try:
            return len(self.prepared(columns).learned.names) > 0
        except InputError:
            return False

    def _paths_for(self, columns: dict[str, Any]) -> PathEvaluator:
        key = repr(sorted(columns.items()))
        if key not in self._paths:
            data, splits, cells = self.data, self.splits, self.splits.origin_cells
            if self.parent is None:
                table = PreparedTable.learn(data, columns, splits, cells)
            else:
                table = replace(
                    self.parent.prepared(columns), data=data, splits=splits, cells=cells
                )
            self._paths[key] = PathEvaluator(table, self.scorer, self.runner)
        return self._paths[key]

    def fit_data(self, candidate: Candidate) -> tuple[Any, FitData]:
        """An estimator for the candidate's folds, and the data in the form that it takes."""
        if not candidate.takes_matrix:
            return candidate.model, FitData.of(self.scorer)
        matrix = self.prepared(candidate.columns).matrix
        return candidate.estimator, FitData.of(self.scorer, matrix)

    def encoding(self, candidate: Candidate) -> TargetEncoding | None:
        """For `FitData.for_training`, if the candidate's matrix depends on labels."""
        return self.prepared(candidate.columns).encoding if candidate.takes_matrix else None

    def is_cross_fitted(self, candidate: Candidate) -> bool:
        """Whether it encodes columns by the target, on our matrix or in a step of its own."""
        prepares = candidate.takes_matrix or preparing_step(candidate.model) is not None
        columns = candidate.columns
        return prepares and self.can_prepare(columns) and bool(self.prepared(columns).encoding)

    # Cross-validation.

    def search(self, columns: dict[str, Any], grid: Grid) -> Search:
        """Many polynomials at once."""
        return self._paths_for(columns).search(grid)

    def evaluate(self, candidate: Candidate) -> CVResult:
        """On every fold. It must fit on at least one."""
        (result,) = self.evaluate_all([candidate], "Cross-validating the model")
        if result.failure is not None and not result.folds:
            raise cannot_fit(candidate, result.failure)
        return result

    def evaluate_all(
        self,
        candidates: Sequence[Candidate],
        stage: str,
        folds: Collection[int] | None = None,
        deadline: float = inf,
        n_scored: int = MAX_ROWS,
        fewer_trees: bool = False,
    ) -> list[CVResult]:
        """Each on these folds and any that it has met before. A failure is recorded, not raised.

        No fit begins after the `deadline`. A training loss is read off up to `n_scored` rows.
        With `fewer_trees`, a forest's losses are extrapolated, and its predictions are rougher.
        """
        refits = self._refits_of(candidates, fewer_trees)
        run_refits(self.workers, list(refits.values()), stage, folds, deadline, n_scored)
        return [
            self._polynomial(each) if each.is_polynomial else refits[each].result()
            for each in candidates
        ]

    def meanwhile(
        self,
        candidates: Sequence[Candidate],
        stage: str,
        folds: Collection[int],
        deadline: float,
        n_scored: int,
        fewer_trees: bool = False,
    ) -> AbstractContextManager[None]:
        """Let threads that the block leaves idle make the fits of a later `evaluate_all`."""
        refits = list(self._refits_of(candidates, fewer_trees).values())
        return refits_meanwhile(self.workers, refits, stage, folds, deadline, n_scored)

    def _refits_of(
        self, candidates: Sequence[Candidate], fewer_trees: bool
    ) -> dict[Candidate, Refits]:
        served = {each: self.serving(each) for each in candidates if not each.is_polynomial}
        return {
            each: own._planner.on_folds(each, own._inputs(each), fewer_trees)
            for each, own in served.items()
        }

    def _inputs(self, candidate: Candidate) -> Inputs:
        return *self.fit_data(candidate), self.encoding(candidate)

    def _polynomial(self, candidate: Candidate) -> CVResult:
        own = self.serving(candidate)
        return own._paths_for(candidate.columns).evaluate(candidate, own.sample_rows)

    def evaluate_subsets(
        self,
        candidates: Sequence[Candidate],
        plan: list[Folds],
        n_slots: int,
        stage: str = "Measuring the learning curve",
        *,
        deadline: float = inf,
        n_scored: int = MAX_ROWS,
        options: SolverOptions = FOR_SCORING,
        predicted_slots: Collection[int] = (),
        rough_slots: Collection[int] = (),
    ) -> list[list[CVResult]]:
        """For each candidate, a result for each slot of a plan that trains on parts of the folds.

        A polynomial keeps predictions only for the `predicted_slots`, and a forest grows fewer
        trees in the `rough_slots`.
        """
        refits = {
            each: self._planner.on_plan(each, self._inputs(each), plan, rough_slots)
            for each in candidates
            if not each.is_polynomial
        }
        run_refits(self.workers, list(refits.values()), stage, None, deadline, n_scored)
        rows = [self.sample_rows if slot in predicted_slots else None for slot in range(n_slots)]
        return [
            self._paths_for(each.columns).evaluate_plan(each, plan, rows, options)
            if each.is_polynomial
            else [refits[each].result(slot) for slot in range(n_slots)]
            for each in candidates
        ]

    # Single fits, which take the user's X.

    def fit(self, candidate: Candidate, everything: bool = False) -> Any:
        """The fit that is tested, or one on `everything`: every row, test rows included."""
        own = self.serving(candidate)
        cells = own.splits.used_cells if everything else own.splits.training_cells
        if candidate.is_polynomial:
            return own._paths_for(candidate.columns).fit(candidate, cells)
        return own.fit_rows(candidate, own.splits.rows(cells))

    def fit_rows(self, candidate: Candidate, rows: np.ndarray) -> Any:
        model, data = fresh(candidate.model, self.splits.seed), FitData.of(self.scorer)
        data = replace(data, y_like=None) if candidate.takes_matrix else data
        try:
            with caught_warnings(), in_threads(model, self.threads_for(candidate)):
                return data.fit(model, rows)
        except Exception as error:  # A user's estimator can raise anything.
            raise cannot_fit(candidate, f"{type(error).__name__}: {error}") from error

    def threads_for(self, candidate: Candidate) -> int:
        """For a single fit, which leaves the workers idle.

        A booster's threads meet at every split. On few rows that gains little, and on a busy
        machine it costs many times the fit. A forest's trees wait for nothing.
        """
        is_worthwhile = candidate.family.averages or self.splits.n_learning > SAMPLE_ROWS
        return self.workers.n_jobs if is_worthwhile else 1

    def predict(self, fitted: Any, rows: np.ndarray) -> np.ndarray:
        """Rows in memory, or any rows of a table that is not streamed."""
        own, at = self, rows
        if self.data.is_streamed:
            own, at = self._on_rows(self.data, rows), np.arange(len(rows))
        with caught_warnings():
            return FitData.of(own.scorer).predict(fitted, at, self.splits.n_learning)

    def test(self, candidate: Candidate, fitted: Any) -> Estimate | None:
        """The loss on the test rows, if there are any."""
        splits = self.splits
        if splits.n_rows == splits.n_learning:
            return None
        if candidate.is_polynomial and isinstance(self.metric, RowLoss):
            return self._paths_for(candidate.columns).test(fitted, self.metric).mean
        rows = splits.rows(
            splits.test_cells, self.data.memory.rows if self.data.is_streamed else None
        )
        try:
            predictions = self.predict(fitted, rows)
        except Exception as error:  # A user's estimator can raise anything.
            raise InputError(
                f"The model cannot predict the test rows: {failure_of(error).rstrip('.')}. It must "
                'accept values that it was not trained on, as with handle_unknown="ignore".'
            ) from error
        return self.scorer.score_fit(rows, predictions).mean
