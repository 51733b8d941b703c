"""Proposals on a built-in model. Other degrees and λ are read off a search, not refitted."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from justright.metrics.comparison import NEGLIGIBLE
from justright.remedies.features import SPLINED_COLUMNS, splines
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.validation.paths.search import Grid, Search

# The best few of each kind are enough to tell how much luck there is in picking the best.
KEPT_OF_A_KIND = 12
# A loss is clearly below another at this share of it.
CLEARLY = 0.9
# Every refit with splines also solves for the binary columns, so these are limited too.
WIDEST_SPLINED = 500


def _proposals(
    found: Search, kind: RemedyKind, allowed: np.ndarray, before: Any
) -> Iterator[Proposal]:
    positions = np.flatnonzero(allowed & found.converged)
    for position in positions[np.argsort(found.results["cv_loss"][positions])[:KEPT_OF_A_KIND]]:
        result = found.result(position)
        after = result.candidate.estimator
        if after.degree == before.degree:
            verb = "Raise" if after.lam > before.lam else "Lower"
            description = f"{verb} λ from {before.lam:g} to {after.lam:g}"
        else:
            verb = "Raise" if after.degree > before.degree else "Lower"
            changes = [f"λ = {after.lam:g}"]
            if after.basis != before.basis and after.degree > 1:
                changes.append(f"{after.basis} basis")
            if after.standardize and not before.standardize:
                changes.append("standardized")
            description = f"{verb} the degree from {before.degree} to {after.degree}"
            description += f" ({', '.join(changes)})"
        yield Proposal(kind, description, result.candidate, result=result)


def other_degrees_and_lambdas(context: Context) -> Iterator[Proposal]:
    """A larger and a smaller λ at the same degree, and a lower and a higher degree."""
    if not context.candidate.is_polynomial:
        return
    model, base, own = context.candidate.estimator, context.base, context.base.result
    search = partial(context.evaluator.search, context.candidate.columns)
    default = along = search(Grid())

    def at_degree(degree: int, lambdas: list[float] | None) -> Search:
        return search(Grid([degree], lambdas, [model.basis], model.standardize))

    def same(found: Search) -> np.ndarray:
        results = found.results
        same_basis = (results["basis"] == model.basis) | (model.degree == 1)
        return same_basis & (results["degree"] == model.degree)

    if not same(default).any() or not model.standardize:
        along = at_degree(model.degree, None)
    # Many λ near zero give the same fit, and would crowd out those that change it.
    differs = same(along) & (abs(along.results["cv_loss"] - base.loss) >= NEGLIGIBLE * base.loss)
    stiffer = differs & (along.results["lam"] > model.lam)
    looser = differs & (along.results["lam"] < model.lam)
    yield from _proposals(along, RemedyKind.increase_lambda, stiffer, model)
    yield from _proposals(along, RemedyKind.decrease_lambda, looser, model)

    # Another degree comes with the λ that suits it, but must not take the credit for that λ.
    # So a lower degree should fit the training rows less closely than the model does,
    degree, train = default.results["degree"], default.results["train_loss"]
    lower, higher = degree < model.degree, degree > model.degree
    if (really_lower := lower & (train >= own.mean_train_loss)).any():
        lower = really_lower
    yield from _proposals(default, RemedyKind.smaller_model, lower, model)
    # and a higher one keeps the model's λ, if a larger λ alone would do about as well.
    by_lambda = _lowest(along, stiffer)
    lambda_helps = by_lambda < CLEARLY * own.loss.value
    if lambda_helps and higher.any() and _lowest(default, higher) > CLEARLY * by_lambda:
        default, higher = at_degree(model.degree + 1, [model.lam]), np.ones(1, dtype=bool)
    yield from _proposals(default, RemedyKind.polynomial_features, higher, model)


def _lowest(found: Search, allowed: np.ndarray) -> float:
    return float(np.nanmin(found.results["cv_loss"][allowed], initial=np.inf))


def splines_instead(context: Context) -> Iterator[Proposal]:
    """Splines take the place of the powers, at the λ that suits a model of about their size."""
    if not context.candidate.is_polynomial:
        return
    default = context.evaluator.search(context.candidate.columns, Grid())
    data, results = context.evaluator.data, default.results
    width, curved = len(default.cv.table.preparation.names), len(default.cv.columns.continuous)
    outputs = max(data.n_classes - 1, 1)
    is_affordable = curved * outputs <= SPLINED_COLUMNS and width * outputs <= WIDEST_SPLINED
    if data.is_sparse or not is_affordable or curved == 0:
        return
    near = np.where(
        results["degree"] == min(2, results["degree"].max()), results["cv_loss"], np.inf
    )
    lam = max(float(results["lam"][near.argmin()]), 0.1)
    straight = clone(context.candidate.estimator).set_params(
        degree=1, basis="plain", lam=lam, guard=False, standardize=True
    )
    step, added = splines(curved < width)
    changed = context.candidate.but(make_pipeline(step, straight))
    instead = " instead of the polynomial" if context.candidate.estimator.degree > 1 else ""
    yield Proposal(RemedyKind.more_features, f"Use {added}{instead}", changed)
