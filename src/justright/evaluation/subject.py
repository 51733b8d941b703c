"""A model under study, whichever way its trials are made: by the path solvers or by refits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from justright.errors import InputError
from justright.evaluation.folds import Folds
from justright.evaluation.problem import Problem
from justright.evaluation.refit import Data, Entrant, failure_of, run
from justright.evaluation.sweep import Sweep, add_losses
from justright.evaluation.trial import Trial, mean_loss, per_weight
from justright.evaluation.workers import Workers
from justright.limits import MAX_ROWS
from justright.metrics.estimate import Estimate
from justright.metrics.losses import Metric
from justright.models.adapter import as_last_step
from justright.models.arrays import Array
from justright.models.fitting import fresh, is_built_in, unfitted, unwrapped, weight_argument
from justright.models.introspection import column_reader, columns_read
from justright.models.losses import Loss
from justright.models.polynomial.estimators import (
    PolynomialClassifier,
    PolynomialModel,
    PolynomialRegressor,
)
from justright.models.polynomial.polynomial import Polynomial
from justright.models.polynomial.solvers.dispatch import PolynomialSolver
from justright.models.polynomial.solvers.path import FOR_SCORING, SolverOptions
from justright.models.polynomial.terms.blocks import Block
from justright.models.presets import named_model
from justright.parallel import no_warnings, single_threaded_blas
from justright.progress import announce
from justright.table.names import listing
from justright.table.transformer import KeepColumns, PrepareColumns


def prepared_model(problem: Problem, estimator: Any) -> Any:
    """An estimator of the prepared matrix, as one that takes the user's X."""
    if not problem.needs_preparing:
        return estimator
    return Pipeline([("prepare", PrepareColumns(**problem.columns)), ("model", estimator)])


def polynomial_model(problem: Problem, **parameters: Any) -> PolynomialModel:
    return (PolynomialClassifier if problem.n_classes else PolynomialRegressor)(**parameters)


def _estimate(sums: np.ndarray, weights: np.ndarray) -> Estimate:
    return mean_loss(per_weight(sums, weights), weights)


def _test_losses(
    block: Block, polynomial: Polynomial, loss: Loss, metric: Metric, n_units: int
) -> tuple[Array, Array]:
    scores = polynomial.of_terms(block.terms)[:, None, :]
    return add_losses(block, slice(None), scores, loss, metric, n_units)


@dataclass(eq=False)
class Refitted:
    """Any estimator. `estimator` takes the user's X or, if `on_matrix`, the prepared matrix."""

    problem: Problem
    estimator: Any
    workers: Workers
    on_matrix: bool = False
    front: Any = None  # a step that picks the estimator's columns from X
    most_scored: int = MAX_ROWS  # of a fit's training rows

    @property
    def model(self) -> Any:
        """Unfitted, and taking the user's X."""
        if self.on_matrix:
            return prepared_model(self.problem, self.estimator)
        if self.front is None:
            return self.estimator
        return Pipeline([("columns", self.front), ("model", as_last_step(self.estimator))])

    def entrant(self, plan: list[Folds] | None = None, most_scored: int | None = None) -> Entrant:
        estimator = self.estimator if self.on_matrix else self.model
        most = self.most_scored if most_scored is None else most_scored
        return Entrant(self.problem, estimator, self.on_matrix, plan, most)

    def on(self, problem: Problem) -> "Refitted":
        return replace(self, problem=problem)

    def but(self, estimator: Any) -> "Refitted":
        return replace(self, estimator=estimator)

    @cached_property
    def main(self) -> Entrant:
        return self.entrant()

    def trial(self) -> Trial:
        run(self.workers, [self.main], "Cross-validating the model")
        trial = self.main.trial()
        if trial.failure is not None and not trial.weights.any():
            raise self.cannot_fit(trial.failure)
        return trial

    def cannot_fit(self, failure: str) -> InputError:
        hint = ""
        if not self.on_matrix and any(sign in failure for sign in ("string", "NaN", "dtype")):
            hint = (
                " For text or missing cells, use make_pipeline(justright.PrepareColumns(), model)."
            )
        return InputError(f"The model cannot be fitted: {failure.rstrip('.')}.{hint}")

    def trials(self, plan: list[Folds], n_slots: int) -> list[Trial]:
        entrant = self.entrant(plan)
        run(self.workers, [entrant], "Measuring the learning curve")
        return entrant.trials(n_slots)

    def fit(self, everything: bool = False) -> Any:
        """The tested fit, or one on every row, test rows included."""
        problem, folds = self.problem, self.problem.splits.plan[0]
        rows = problem.used_rows() if everything else folds.rows(problem.splits.tested_cells(folds))
        try:
            with no_warnings():
                return Data.of(problem).fit(fresh(self.model, problem.seed), rows)
        except Exception as error:  # A user's estimator can raise anything.
            raise self.cannot_fit(f"{type(error).__name__}: {error}") from error

    def test_loss(self, fitted: Any) -> Estimate | None:
        problem, folds = self.problem, self.problem.splits.plan[0]
        rows = folds.rows(folds.testing)
        if len(rows) == 0:
            return None
        try:
            predictions = Data.of(problem).predict(fitted, rows, problem.learning_rows)
        except Exception as error:  # A user's estimator can raise anything.
            raise InputError(
                f"The model cannot predict the test rows: {failure_of(error).rstrip('.')}. It must "
                'accept values that it was not trained on, as with handle_unknown="ignore".'
            ) from error
        return _estimate(
            *problem.by_unit(rows, problem.metric.per_row(problem.y[rows], predictions))
        )


@dataclass(eq=False)
class BuiltIn:
    """A polynomial model of the prepared matrix, tried by the path solvers."""

    problem: Problem
    estimator: PolynomialModel
    sweep: Sweep  # on the problem's own folds, and reaching this basis and degree
    start: np.ndarray | None = None  # coefficients near the solution, if some are known

    @classmethod
    def of(cls, problem: Problem, estimator: PolynomialModel) -> "BuiltIn":
        estimator.check_parameters()
        sweep = Sweep(problem, standardize=estimator.standardize)
        sweep.reach({estimator.basis: estimator.degree})
        return cls(problem, estimator, sweep)

    @property
    def model(self) -> Any:
        return prepared_model(self.problem, self.estimator)

    def on(self, problem: Problem) -> "BuiltIn":
        return replace(self, problem=problem, sweep=self._sweep(problem, problem.splits.plan))

    def but(self, estimator: PolynomialModel) -> "BuiltIn":
        return BuiltIn.of(self.problem, estimator)

    def _sweep(self, problem: Problem, plan: list[Folds]) -> Sweep:
        sweep = Sweep(problem, plan, self.estimator.standardize, self.sweep.columns)
        sweep.reach({self.estimator.basis: self.estimator.degree})
        return sweep

    def trial(self) -> Trial:
        return self._trials(self.sweep, 1)[0]

    def trials(
        self, plan: list[Folds], n_slots: int, options: SolverOptions = FOR_SCORING
    ) -> list[Trial]:
        announce("Measuring the learning curve")
        return self._trials(self._sweep(self.problem, plan), n_slots, options)

    def _trials(
        self, sweep: Sweep, n_slots: int, options: SolverOptions = FOR_SCORING
    ) -> list[Trial]:
        model, lambdas = self.estimator, np.array([float(self.estimator.lam)])
        with single_threaded_blas():
            rungs = sweep.solve(model.basis, model.degree, lambdas, options, self.start)
            (scored,) = sweep.score(list(rungs))
        return [sweep.trial(scored, 0, slot) for slot in range(n_slots)]

    def fit(self, everything: bool = False) -> Any:
        problem, sweep, folds = self.problem, self.sweep, self.problem.splits.plan[0]
        model = clone(self.estimator)
        if problem.classes is not None:
            model.classes_ = problem.classes
        cells = problem.splits.tested_cells(folds)
        if everything:
            cells = np.arange(folds.n_cells) < folds.n_cells - 1
        if np.array_equal(cells, problem.splits.origin_cells):
            model.fit_with(sweep.solver(model.basis, folds), cells, self.start)
        else:
            # These rows have an origin and a preparation of their own.
            problem = problem.relearned(cells)
            sweep = Sweep(problem, standardize=model.standardize, origin=cells)
            basis = sweep.make_basis(model.basis, model.degree)
            model.fit_with(PolynomialSolver(sweep.loop(folds), basis, cells, sweep.loss), cells)
        if not problem.needs_preparing:
            return model
        model.input_names_ = problem.preparation.names
        prepare = PrepareColumns.fitted(problem.preparation, **problem.columns)
        return Pipeline([("prepare", prepare), ("model", model)])

    def test_loss(self, fitted: Any) -> Estimate | None:
        problem, folds = self.problem, self.problem.splits.plan[0]
        if not folds.counts[folds.testing].any():
            return None
        loop = self.sweep.loop(folds)
        if isinstance(fitted, Pipeline):
            preparation, fitted = fitted[0].preparation_, fitted[-1]
            if preparation is not problem.preparation:
                loop = problem.prepared_by(preparation).loop(folds)
        polynomial = fitted.polynomial_
        sums, weights = loop.total(
            _test_losses,
            polynomial.basis,
            folds.testing,
            polynomial,
            self.sweep.loss,
            problem.metric,
            problem.splits.n_units,
        )
        return _estimate(sums[:, 0], weights[:, 0])


Subject = Refitted | BuiltIn


def workers_for(problem: Problem, model: Any) -> Workers:
    """With a built-in model only references and remedies are refitted, and those on a sample."""
    return Workers(problem.threads, is_brief=is_built_in(unwrapped(model)[0]))


def subject_of(problem: Problem, model: Any, workers: Workers | None = None) -> Subject:
    """`model` is the user's estimator, or the name of a family."""
    workers = workers or Workers(problem.threads)
    if isinstance(model, str):
        counts = np.bincount(problem.y[problem.used_rows()]) if problem.n_classes else None
        named = named_model(model, counts, problem.splits.plan[0].sizes.min(), problem.is_sparse)
        return Refitted(problem, named, workers, on_matrix=True)
    model = unfitted(model)
    bare, columns = unwrapped(model)
    if columns is not None:
        problem = problem.with_columns({**problem.columns, **columns})
    if is_built_in(bare):
        return BuiltIn.of(problem, clone(bare))
    if problem.weight is not None and weight_argument(model) is None:
        problem.notes.append("The model takes no sample weights, so they count in its losses only.")
    if columns is not None:
        return Refitted(problem, bare, workers, on_matrix=True)
    return _on_its_columns(problem, model, workers)


def _on_its_columns(problem: Problem, model: Any, workers: Workers) -> Refitted:
    """The user's model, behind a step that hides the columns that it must not read, if need be."""
    kept, dropped = problem.columns.get("features"), problem.columns.get("ignore")
    front = KeepColumns(kept, dropped) if kept or dropped else None
    reader = column_reader(model)
    if reader is None:
        return Refitted(problem, model, workers, front=front)
    offered = problem.offered
    try:
        read = columns_read(reader.estimator, problem.pool.table, offered)
    except (ValueError, IndexError):  # The model's own fit will say what is wrong.
        return Refitted(problem, model, workers, front=front)
    if hidden := [name for name in read if name not in offered]:
        raise InputError(
            f"The model reads {listing(hidden, 4)}, which is left out of the features. If it is "
            "meant to, do not ignore that column, and give groups, split or weights as values."
        )
    # A transformer that names its columns hides the rest itself, and its positions must not move.
    selects = any(callable(chosen) for *_, chosen in reader.estimator.transformers)
    # The references may read only what the model does, or they would set an unfair floor.
    narrowed = problem.with_columns({**problem.columns, "features": read}) if read else problem
    return Refitted(narrowed, model, workers, front=front if selects else None)


def trials_of(subjects: Sequence[Subject], stage: str) -> list[Trial]:
    """Each subject on its whole folds. A failure is recorded in the trial, not raised."""
    refitted = [subject for subject in subjects if isinstance(subject, Refitted)]
    if refitted:
        run(refitted[0].workers, [subject.main for subject in refitted], stage)
    return [s.main.trial() if isinstance(s, Refitted) else s.trial() for s in subjects]
