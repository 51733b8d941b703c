"""Attempts on a built-in model. Other degrees and λ are read off a search, not refitted."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.features import SPLINED_COLUMNS, splines
from justright.diagnosis.results import Contrast
from justright.evaluation.search import Grid, Search
from justright.evaluation.selection import candidate, searched
from justright.evaluation.subject import BuiltIn, Refitted
from justright.evaluation.trial import Trial
from justright.models.describe import describe

# The best few of each kind are enough to tell how much luck there is in picking the best.
KEPT_OF_A_KIND = 12
# A loss is clearly below another at this share of it.
CLEARLY = 0.9
# Every refit with splines also solves for the flags, so these are limited too.
WIDEST_SPLINED = 500


def _attempts(found: Search, kind: str, allowed: np.ndarray, own: BuiltIn) -> Iterator[Attempt]:
    positions = np.flatnonzero(allowed & found.converged)
    for position in positions[np.argsort(found.results["cv_loss"][positions])[:KEPT_OF_A_KIND]]:
        subject, before = candidate(found, position), own.estimator
        after = subject.estimator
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
        yield Attempt(kind, description, subject, measured=found.trial(position))


def neighbours(subject: BuiltIn, own: Trial, default: Search) -> Iterator[Attempt]:
    """A larger and a smaller λ at the same degree, and a lower and a higher degree."""
    model, along = subject.estimator, default

    def at_degree(degree: int, lambdas: list[float] | None) -> Search:
        return searched(subject.problem, Grid([degree], lambdas, [model.basis], model.standardize))

    def same(found: Search) -> np.ndarray:
        results = found.results
        same_basis = (results["basis"] == model.basis) | (model.degree == 1)
        return same_basis & (results["degree"] == model.degree)

    if not same(default).any() or not model.standardize:
        along = at_degree(model.degree, None)
    stiffer = same(along) & (along.results["lam"] > model.lam)
    looser = same(along) & (along.results["lam"] < model.lam)
    yield from _attempts(along, "increase_lambda", stiffer, subject)
    yield from _attempts(along, "decrease_lambda", looser, subject)

    # Another degree comes with the λ that suits it, but must not take the credit for that λ.
    # So a lower degree should fit the training rows less closely than the model does,
    degree, train = default.results["degree"], default.results["train_loss"]
    lower, higher = degree < model.degree, degree > model.degree
    if (really_lower := lower & (train >= own.train_losses.mean())).any():
        lower = really_lower
    yield from _attempts(default, "smaller_model", lower, subject)
    # and a higher one keeps the model's λ, if a larger λ alone would do about as well.
    by_lambda = _lowest(along, stiffer)
    lambda_helps = by_lambda < CLEARLY * own.cv.value
    if lambda_helps and higher.any() and _lowest(default, higher) > CLEARLY * by_lambda:
        default, higher = at_degree(model.degree + 1, [model.lam]), np.ones(1, dtype=bool)
    yield from _attempts(default, "polynomial_features", higher, subject)


def _lowest(found: Search, allowed: np.ndarray) -> float:
    return float(np.nanmin(found.results["cv_loss"][allowed], initial=np.inf))


def with_splines(stand_in: Refitted, default: Search) -> Iterator[Attempt]:
    """Splines take the place of the powers, at the λ that suits a model of about their size."""
    problem, results = stand_in.problem, default.results
    width, curved = len(problem.preparation.names), len(default.sweep.columns.continuous)
    outputs = max(problem.n_classes - 1, 1)
    is_affordable = curved * outputs <= SPLINED_COLUMNS and width * outputs <= WIDEST_SPLINED
    if problem.is_sparse or not is_affordable or curved == 0:
        return
    near = np.where(
        results["degree"] == min(2, results["degree"].max()), results["cv_loss"], np.inf
    )
    lam = max(float(results["lam"][near.argmin()]), 0.1)
    straight = clone(stand_in.estimator).set_params(
        degree=1, basis="plain", lam=lam, guard=False, standardize=True
    )
    step, added = splines(curved < width)
    changed = stand_in.but(make_pipeline(step, straight))
    instead = " instead of the polynomial" if stand_in.estimator.degree > 1 else ""
    yield Attempt("more_features", f"Use {added}{instead}", changed)


def contrasts(found: Search) -> list[Contrast]:
    """A fit that is too stiff, the best one, and one that is too loose."""
    results, best = found.results, found.choose("lowest")
    degree, train, cv = results["degree"], results["train_loss"], results["cv_loss"]
    lowest = np.flatnonzero(degree == degree.min())
    if degree[best] > degree.min():
        stiff = lowest[cv[lowest].argmin()]
    else:
        # A line is already right, so only too large a λ can underfit.
        stiff = lowest[np.abs(train[lowest] - (train[best] + train.max()) / 2).argmin()]
    # Of those that fit the training rows more closely, one that does about twice as badly.
    closer = np.flatnonzero(train <= train[best])
    loose = closer[np.abs(np.log((cv[closer] + 1e-300) / (2 * cv[best] + 1e-300))).argmin()]
    shown = []
    for role, position in (("underfit", stiff), ("just right", best), ("overfit", loose)):
        subject = candidate(found, position)
        shown.append(Contrast.of(role, describe(subject.estimator), subject, found.trial(position)))
    return shown
