"""Proposals that add unused columns, scale them, or derive new ones."""

from collections.abc import Iterator
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from justright.errors import InputError
from justright.models.column_selection import ContinuousColumns, continuous_columns
from justright.models.constraints import (
    columns_named,
    constraints,
    names_columns,
    only_monotone,
    renumbered,
)
from justright.models.introspection import column_reader, preparing_step, transformers
from justright.remedies.codegen import Code
from justright.remedies.edits import with_columns, with_columns_changed, with_params, with_step
from justright.remedies.hyperparameters import MOST_TERMS
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.remedies.step_inputs import are_plain_numbers
from justright.table.names import counted, find_columns, short_listing
from justright.table.preparation import Preparation
from justright.table.rows import column_names, is_frame, take_columns
from justright.table.transformer import KeepColumns, PrepareColumns, offered_columns
from justright.validation.candidate import Candidate, changed_columns

SPLINED_COLUMNS = 60
MOST_ADDED_ALONE = 6
MOST_EXPANDED_CELLS = 3e7
# Models that find curves and products for themselves are given them only up to this many terms.
FEW_TERMS = 30
# Scales differ widely if one column's standard deviation is this many times another's.
UNEVEN_SCALES = 10
_SCALERS = ("Scaler", "PowerTransformer", "QuantileTransformer")


def _has_scaler(model: Any) -> bool:
    steps = [step for step in transformers(model) if hasattr(step, "get_params")]
    parts = [part for step in steps for part in (step, *step.get_params().values())]
    return any(type(part).__name__.endswith(_SCALERS) for part in parts)


def scaled_features(context: Context) -> Iterator[Proposal]:
    """For a model that is swayed by the columns' units, where nothing evens them out."""
    candidate, inputs, model = context.candidate, context.inputs, context.candidate.estimator
    is_swayed = candidate.family.needs_scaling and not _has_scaler(model)
    if not is_swayed or inputs is None or not are_plain_numbers(inputs.table):
        return
    values = np.asarray(inputs.table, dtype=float)
    spreads = values.std(axis=0)[np.ptp(values, axis=0) > 0]
    if len(spreads) and spreads.max() >= UNEVEN_SCALES * spreads.min():
        edit = with_step(model, "scale", StandardScaler())
        yield Proposal.of(RemedyKind.scale_features, "Standardize the columns", candidate, edit)


def _beside_the_rest(*steps: Any) -> Any:
    """All the columns, and what these steps make of the continuous ones."""
    return make_union("passthrough", make_pipeline(ContinuousColumns(), *steps))


def splines(has_binary: bool) -> tuple[Any, str]:
    """The step, and what it adds. A binary column leaves nothing to curve."""
    if has_binary:
        return _beside_the_rest(SplineTransformer()), "splines of each continuous column"
    return make_union("passthrough", SplineTransformer()), "splines of each column"


def derived_features(context: Context) -> Iterator[Proposal]:
    candidate, inputs = context.candidate, context.inputs
    if inputs is None or candidate.is_polynomial:
        return
    family, width = candidate.family, len(inputs.names)
    steps = candidate.estimator.get_params().values()
    expands = any(isinstance(step, PolynomialFeatures | SplineTransformer) for step in steps)
    is_sparse = sparse.issparse(inputs.table)
    if expands or not are_plain_numbers(inputs.table.tocsr().data if is_sparse else inputs.table):
        return
    if constraints(candidate.estimator) or names_columns(candidate.estimator):
        names = [] if is_sparse else column_names(inputs.table)
        yield from _products_of_free_columns(candidate, names)
        return

    def adding(kind: RemedyKind, name: str, step: Any, added: str) -> Proposal:
        before, after = (StandardScaler(with_mean=not is_sparse) for _ in range(2))
        edit = with_step(candidate.estimator, name, make_pipeline(before, step, after))
        return Proposal.of(kind, f"Add {added}", candidate, edit)

    straight = family.linear or not family.classes
    most = (
        min(MOST_TERMS, 2 * len(inputs.y), MOST_EXPANDED_CELLS / len(inputs.y))
        if straight
        else FEW_TERMS
    )
    curved = len(continuous_columns(inputs.table)) if straight else 0
    takes_all = not is_sparse and comb(width + 2, 2) <= most
    for degree in (2, 3, 5) if straight else (2,):
        if takes_all and comb(width + degree, degree) <= most:
            step = PolynomialFeatures(degree, include_bias=False)
            added = f"polynomial features of degree {degree}"
            yield adding(RemedyKind.polynomial_features, "polynomial", step, added)
    if curved and not takes_all and comb(curved + 2, 2) <= most:
        step = _beside_the_rest(StandardScaler(), PolynomialFeatures((2, 2), include_bias=False))
        added = "squares and products of the continuous columns"
        yield adding(RemedyKind.polynomial_features, "polynomial", step, added)
    if 0 < curved <= SPLINED_COLUMNS:
        yield adding(RemedyKind.more_features, "splines", *splines(is_sparse or curved < width))


def _products_of_free_columns(candidate: Candidate, names: list[str]) -> Iterator[Proposal]:
    """A term made of a monotone column would escape its constraint."""
    model = candidate.estimator
    held = columns_named(model, names, "signs")
    n_terms = comb(len(names) - len(held) + 1, 2)
    if not only_monotone(model) or not 0 < n_terms <= FEW_TERMS:
        return
    products = StandardScaler(), PolynomialFeatures((2, 2), include_bias=False)
    step = make_union("passthrough", make_pipeline(KeepColumns(drop=held), *products))
    if edit := with_columns_changed(model, "polynomial", step, names, names + [""] * n_terms):
        description = "Add squares and products of the unconstrained columns"
        yield Proposal.of(RemedyKind.polynomial_features, description, candidate, edit)


def _unused_columns(context: Context) -> list[str]:
    """Usable columns of the table that are neither features nor ignored."""
    evaluator, columns = context.evaluator, context.candidate.columns
    if "features" not in columns or evaluator.data.is_sparse:
        return []
    if columns != evaluator.data.columns and preparing_step(context.candidate.estimator):
        return []  # That step must be changed too: see `readings.py`.
    names = column_names(evaluator.data.X)
    spoken_for = set(find_columns(names, (*columns["features"], *columns.get("ignore", ()))))
    others = [name for name in names if name not in spoken_for]
    table = evaluator.data.memory.take(evaluator.rows_in_memory(evaluator.splits.learning_cells))
    try:
        return Preparation.learn(table, features=others).inputs if others else []
    except InputError:
        return []


def more_columns(context: Context) -> Iterator[Proposal]:
    """All the unused columns at once and, where they are few, each alone."""
    unused = _unused_columns(context)
    if unused:
        yield from _with_unused(context, unused)
    if 1 < len(unused) <= MOST_ADDED_ALONE:
        for name in unused:
            yield from _with_unused(context, [name])


def _with_unused(context: Context, added: list[str]) -> Iterator[Proposal]:
    candidate, table = context.candidate, context.evaluator.data.memory.table
    estimator, front, names = candidate.estimator, candidate.front, column_names(table)
    features = [*find_columns(names, candidate.columns["features"]), *added]
    columns = changed_columns(candidate.columns, features=features)
    keeps = are_plain_numbers(take_columns(table, added)) and isinstance(front, KeepColumns)
    code: Code | None
    if candidate.takes_matrix:
        front, code = PrepareColumns(**columns), None
    elif names_columns(estimator):
        changes = renumbered(estimator, offered_columns(table, candidate.columns), features)
        if not changes or not keeps or transformers(estimator):
            return
        edit = with_params(estimator, **changes)
        front, estimator, code = KeepColumns(features), edit.estimator, edit.code
    elif column_reader(estimator):
        if front is not None:
            front, names = KeepColumns(features), features
        # A ColumnTransformer knows a column by name only if its label is text.
        chosen = added if _has_labels(table, added) else [names.index(name) for name in added]
        edit = with_columns(estimator, make_pipeline(PrepareColumns(), StandardScaler()), chosen)
        estimator, code = edit.estimator, edit.code
    else:
        front, code = KeepColumns(features) if keeps else PrepareColumns(features), Code()
    wider = replace(candidate, estimator=estimator, columns=columns, front=front)
    description = f"Add {counted(len(added), 'unused column')}: {short_listing(added)}"
    yield Proposal(RemedyKind.more_features, description, wider, code, tuple(added))


def _has_labels(X: Any, names: list[str]) -> bool:
    # Only pandas allows labels that are not text.
    return is_frame(X) and (not hasattr(X, "iloc") or set(names) <= set(X.columns))
