"""Attempts that take columns away, add unused ones, scale them, or derive new ones."""

from collections.abc import Iterator, Sequence
from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.edits import with_columns, with_step
from justright.diagnosis.inputs import Inputs, are_plain_numbers
from justright.diagnosis.knobs import MOST_TERMS
from justright.errors import InputError
from justright.evaluation.problem import Problem
from justright.evaluation.subject import Refitted
from justright.models.column_selection import ContinuousColumns, SelectColumns, continuous_columns
from justright.models.families.registry import predicting_family
from justright.models.introspection import column_reader, transformers
from justright.table.names import counted, find_columns, listing
from justright.table.preparation import Preparation
from justright.table.rows import column_names, is_frame, take_columns
from justright.table.transformer import KeepColumns, PrepareColumns

SPLINED_COLUMNS = 60
MOST_SELECTED_FROM = 5000
MOST_ADDED_ALONE = 6
MOST_EXPANDED_CELLS = 3e7
# Scales differ widely if one column's standard deviation is this many times another's.
UNEVEN_SCALES = 10
# A description names fewer columns where they would take more characters than this.
LONGEST_LISTING = 70
_SCALERS = ("Scaler", "PowerTransformer", "QuantileTransformer")


def _first_few(names: Sequence[str]) -> str:
    listings = [listing(names, most) for most in (4, 3, 2, 1)]
    return next((each for each in listings if len(each) <= LONGEST_LISTING), listings[-1])


def fewer_features(subject: Refitted, inputs: Inputs, exhaustive: bool) -> Iterator[Attempt]:
    """Keep the columns that carry signal, the better half, or the better three quarters."""
    width, counts_dropped = len(inputs.names), {0}
    if not 1 < width <= MOST_SELECTED_FROM:
        return
    name_of = dict(zip(column_names(inputs.table), inputs.names, strict=True))
    try:
        found = SelectColumns(task=subject.problem.task).fit(inputs.table, inputs.y)
    except InputError:
        return
    for keep in (None, width // 2, max(3 * width // 4, 1)):
        kept = set(found.kept_ if keep is None else found.ranking_[:keep])
        dropped = tuple(shown for name, shown in name_of.items() if name not in kept)
        if len(dropped) in counts_dropped:
            continue
        counts_dropped.add(len(dropped))
        selector = SelectColumns(keep, subject.problem.task)
        description = f"Drop {counted(len(dropped), 'column')}: {_first_few(dropped)}"
        edit = with_step(subject.estimator, "select_columns", selector)
        yield Attempt.of("fewer_features", description, subject, edit, columns=dropped)
        if not exhaustive:
            return


def _has_scaler(model: Any) -> bool:
    steps = [step for step in transformers(model) if hasattr(step, "get_params")]
    parts = [part for step in steps for part in (step, *step.get_params().values())]
    return any(type(part).__name__.endswith(_SCALERS) for part in parts)


def scaled_features(subject: Refitted, inputs: Inputs) -> Iterator[Attempt]:
    """For a model that is swayed by the columns' units, where nothing evens them out."""
    model = subject.estimator
    is_swayed = predicting_family(model).needs_scaling and not _has_scaler(model)
    if not is_swayed or not are_plain_numbers(inputs.table):
        return
    values = np.asarray(inputs.table, dtype=float)
    spreads = values.std(axis=0)[np.ptp(values, axis=0) > 0]
    if len(spreads) and spreads.max() >= UNEVEN_SCALES * spreads.min():
        edit = with_step(model, "scale", StandardScaler())
        yield Attempt.of("scale_features", "Standardize the columns", subject, edit)


def _beside_the_rest(*steps: Any) -> Any:
    """All the columns, and what these steps make of the continuous ones."""
    return make_union("passthrough", make_pipeline(ContinuousColumns(), *steps))


def splines(has_flags: bool) -> tuple[Any, str]:
    """The step, and what it adds. A flag's two values leave nothing to curve."""
    if has_flags:
        return _beside_the_rest(SplineTransformer()), "splines of each continuous column"
    return make_union("passthrough", SplineTransformer()), "splines of each column"


def derived_features(subject: Refitted, inputs: Inputs) -> Iterator[Attempt]:
    family, width = predicting_family(subject.estimator), len(inputs.names)
    steps = subject.estimator.get_params().values()
    expands = any(isinstance(step, PolynomialFeatures | SplineTransformer) for step in steps)
    is_sparse = sparse.issparse(inputs.table)
    if expands or not are_plain_numbers(inputs.table.tocsr().data if is_sparse else inputs.table):
        return

    def adding(kind: str, name: str, step: Any, added: str) -> Attempt:
        before, after = (StandardScaler(with_mean=not is_sparse) for _ in range(2))
        edit = with_step(subject.estimator, name, make_pipeline(before, step, after))
        return Attempt.of(kind, f"Add {added}", subject, edit)

    # Other models find curves and products for themselves, so they are tried only where cheap.
    straight = family.linear or not family.classes
    most = (
        min(MOST_TERMS, 2 * len(inputs.y), MOST_EXPANDED_CELLS / len(inputs.y)) if straight else 30
    )
    curved = len(continuous_columns(inputs.table)) if straight else 0
    takes_all = not is_sparse and comb(width + 2, 2) <= most
    for degree in (2, 3, 5) if straight else (2,):
        if takes_all and comb(width + degree, degree) <= most:
            step = PolynomialFeatures(degree, include_bias=False)
            added = f"polynomial features of degree {degree}"
            yield adding("polynomial_features", "polynomial", step, added)
    if curved and not takes_all and comb(curved + 2, 2) <= most:
        step = _beside_the_rest(StandardScaler(), PolynomialFeatures((2, 2), include_bias=False))
        added = "squares and products of the continuous columns"
        yield adding("polynomial_features", "polynomial", step, added)
    if 0 < curved <= SPLINED_COLUMNS:
        yield adding("more_features", "splines", *splines(is_sparse or curved < width))


def unused_columns(problem: Problem) -> list[str]:
    """Usable columns of the table that are neither features nor ignored."""
    names = column_names(problem.X)
    if "features" not in problem.columns or problem.is_sparse:
        return []
    left_out = (*problem.columns["features"], *problem.columns.get("ignore", ()))
    spoken_for = set(find_columns(names, left_out))
    others = [name for name in names if name not in spoken_for]
    rows = problem.pooled_rows(problem.splits.plan[0].learning)
    try:
        return Preparation.learn(problem.pool.take(rows), features=others).inputs if others else []
    except InputError:
        return []


def more_columns(subject: Refitted) -> Iterator[Attempt]:
    """All the unused columns at once and, where they are few, each alone."""
    unused = unused_columns(subject.problem)
    if unused:
        yield _with_unused(subject, unused)
    if 1 < len(unused) <= MOST_ADDED_ALONE:
        yield from (_with_unused(subject, [name]) for name in unused)


def _with_unused(subject: Refitted, added: list[str]) -> Attempt:
    problem, names = subject.problem, column_names(subject.problem.X)
    features = [*find_columns(names, problem.columns["features"]), *added]
    wider = subject.on(problem.with_columns({**problem.columns, "features": features}))
    code = None
    if column_reader(subject.estimator):
        if subject.front is not None:
            wider.front, names = KeepColumns(features), features
        # A ColumnTransformer knows a column by name only if its label is text.
        chosen = added if _has_labels(problem.X, added) else [names.index(name) for name in added]
        step = make_pipeline(PrepareColumns(), StandardScaler())
        edit = with_columns(subject.estimator, step, chosen)
        wider.estimator, code = edit.estimator, edit.code
    elif not subject.on_matrix:
        is_plain = are_plain_numbers(take_columns(problem.pool.table, added))
        keeps = is_plain and isinstance(subject.front, KeepColumns)
        wider.front, code = KeepColumns(features) if keeps else PrepareColumns(features), ""
    description = f"Add {counted(len(added), 'unused column')}: {_first_few(added)}"
    return Attempt("more_features", description, wider, code, tuple(added))


def _has_labels(X: Any, names: list[str]) -> bool:
    # Only pandas allows labels that are not text.
    return is_frame(X) and (not hasattr(X, "iloc") or set(names) <= set(X.columns))
