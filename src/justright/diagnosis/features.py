"""Attempts that take columns away, add unused ones, or derive new ones."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.code import Source
from justright.diagnosis.edits import column_reader, reading_steps, with_columns, with_step
from justright.diagnosis.knobs import MOST_TERMS
from justright.diagnosis.selector import SelectColumns
from justright.errors import InputError
from justright.evaluation.families import components, predictor
from justright.evaluation.problem import Problem
from justright.evaluation.refit import Data
from justright.evaluation.subject import Refitted
from justright.table.names import counted, listing
from justright.table.preparation import Preparation
from justright.table.rows import as_table, column_names, find_column, is_frame, take_columns
from justright.table.transformer import KeepColumns, PrepareColumns

SPLINED_COLUMNS = 60
MOST_SELECTED_FROM = 5000


@dataclass(frozen=True)
class Inputs:
    """The learning rows as they reach the point in a model where steps are added."""

    table: Any
    names: list[str]
    y: np.ndarray

    @classmethod
    def of(cls, subject: Refitted) -> "Inputs | None":
        """None where that point cannot be found, or holds no table."""
        problem = subject.problem
        data = Data.of(problem, subject.on_matrix)
        rows = problem.pooled_rows(problem.splits.tested_cells(problem.splits.plan[0]))
        table, y, names = data.rows(rows), data.labels(rows), None
        if subject.on_matrix:
            names = problem.preparation.names
        try:
            with warnings.catch_warnings(action="ignore"):
                for steps in (subject.front, reading_steps(subject.estimator)):
                    if steps is not None:
                        steps = clone(steps)
                        table, names = steps.fit_transform(table, y), _names_out(steps)
            table = as_table(table)
        except Exception:  # A user's transformer can raise anything.
            return None
        return cls(table, names or column_names(table), y)

    @property
    def are_plain_numbers(self) -> bool:
        if sparse.issparse(self.table):
            return False
        values = np.asarray(self.table)
        return values.dtype.kind in "biuf" and bool(np.isfinite(values).all())


def _names_out(steps: Any) -> list[str] | None:
    try:
        return [str(name).rpartition("__")[2] for name in steps.get_feature_names_out()]
    except (AttributeError, ValueError):
        return None


def fewer_features(subject: Refitted, inputs: Inputs, exhaustive: bool) -> Iterator[Attempt]:
    width, seen = len(inputs.names), {0}
    if not 1 < width <= MOST_SELECTED_FROM:
        return
    name_of = dict(zip(column_names(inputs.table), inputs.names, strict=True))
    for keep in (None, width // 2, max(3 * width // 4, 1)):
        try:
            found = SelectColumns(keep).fit(inputs.table, inputs.y)
        except InputError:
            return
        if len(found.dropped_) in seen:
            continue
        seen.add(len(found.dropped_))
        dropped = tuple(name_of[name] for name in found.dropped_)
        description = f"Drop {counted(len(dropped), 'column')}: {listing(dropped, 4)}"
        edit = with_step(subject.estimator, "select_columns", SelectColumns(keep))
        yield Attempt.of("fewer_features", description, subject, edit, columns=dropped)
        if not exhaustive:
            return


def splines() -> Any:
    return make_pipeline(make_union("passthrough", SplineTransformer()), StandardScaler())


def derived_features(subject: Refitted, inputs: Inputs) -> Iterator[Attempt]:
    last, width = predictor(subject.estimator), len(inputs.names)
    known = {type(component.estimator) for component in components(subject.estimator)}
    if not inputs.are_plain_numbers or known & {PolynomialFeatures, SplineTransformer}:
        return
    # Other models find curves and products for themselves, so they are tried only where cheap.
    straight = last is None or last.family.linear
    most = min(MOST_TERMS, 2 * len(inputs.y), 3e7 / len(inputs.y)) if straight else 30
    for degree in (2, 3, 5) if straight else (2,):
        if comb(width + degree, degree) <= most:
            terms = PolynomialFeatures(degree, include_bias=False)
            step = make_pipeline(StandardScaler(), terms, StandardScaler())
            edit = with_step(subject.estimator, "polynomial", step)
            description = f"Add polynomial features of degree {degree}"
            yield Attempt.of("polynomial_features", description, subject, edit)
    if straight and width <= SPLINED_COLUMNS:
        edit = with_step(subject.estimator, "splines", splines())
        yield Attempt.of("more_features", "Add splines of each column", subject, edit)


def read_by(model: Any, problem: Problem) -> list[str] | None:
    """The columns that a model's ColumnTransformer reads. None if it may read them all."""
    found = column_reader(model)
    if found is None:
        return None
    names, used = np.array(column_names(problem.X), dtype=object), set()
    for _, step, chosen in found[1].transformers:
        chosen = chosen(problem.X) if callable(chosen) else chosen
        if isinstance(chosen, slice) and isinstance(chosen.start or chosen.stop, str):
            return None
        if isinstance(chosen, slice) or np.asarray(chosen).dtype.kind in "biu":
            chosen = names[chosen]
        if not (isinstance(step, str) and step == "drop"):
            used.update(np.atleast_1d(chosen).tolist())
    return [name for name in names if name in used]


def unused_columns(problem: Problem) -> list[str]:
    """Usable columns of the table that are neither features nor ignored."""
    names = column_names(problem.X)
    if "features" not in problem.columns or problem.is_sparse:
        return []
    left_out = (*problem.columns["features"], *problem.columns.get("ignore", ()))
    spoken_for = {find_column(names, n) if isinstance(n, str) else names[n] for n in left_out}
    others = [name for name in names if name not in spoken_for]
    rows = problem.pooled_rows(problem.splits.plan[0].learning)
    try:
        return Preparation.learn(problem.pool.take(rows), features=others).inputs if others else []
    except InputError:
        return []


def more_columns(subject: Refitted) -> Iterator[Attempt]:
    """All the unused columns at once and, where they are few, each alone."""
    problem = subject.problem
    unused = unused_columns(problem)
    for added in [unused, *([name] for name in unused if 1 < len(unused) <= 6)] if unused else []:
        description = f"Add {counted(len(added), 'unused column')}: {listing(added, 4)}"
        features = [*problem.columns["features"], *added]
        wider = problem.with_columns({**problem.columns, "features": features})
        rest: dict[str, Any] = {"columns": tuple(added)}
        if subject.on_matrix:
            yield Attempt("more_features", description, subject.on(wider), **rest)
        elif column_reader(subject.estimator) and subject.front is None:
            step = make_pipeline(PrepareColumns(), StandardScaler())
            names = column_names(problem.X)
            chosen = added if is_frame(problem.X) else [names.index(name) for name in added]
            edit = with_columns(subject.estimator, step, chosen)
            attempt = Attempt.of("more_features", description, subject, edit, **rest)
            attempt.subject = attempt.subject.on(wider)
            yield attempt
        else:
            plain = Inputs(
                take_columns(problem.pool.table, added), added, problem.y
            ).are_plain_numbers
            front = KeepColumns(features) if plain else PrepareColumns(features)
            source = Source()
            line = f"model = {source.name(make_pipeline)}({source.of(front)}, model)"
            changed = replace(subject, problem=wider, front=front)
            yield Attempt("more_features", description, changed, source.program(line), **rest)
