"""Both losses against the number of training rows, or against one parameter."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Unpack

import numpy as np
from sklearn.base import clone

from justright.errors import InputError
from justright.evaluation.dealing import SLICES
from justright.evaluation.folds import Folds, Span
from justright.evaluation.forecast import Forecaster
from justright.evaluation.opening import Options, open_problem
from justright.evaluation.problem import Problem
from justright.evaluation.remarks import common_fields
from justright.evaluation.results import LearningCurve, ValidationCurve
from justright.evaluation.search import Grid
from justright.evaluation.selection import candidate, searched
from justright.evaluation.subject import BuiltIn, Refitted, Subject, subject_of, trials_of
from justright.evaluation.trial import Trial, on_common_units
from justright.models.families.registry import memorizes
from justright.models.parameters import resolve_parameter

CURVE_SPANS: list[Span] = [(0, end) for end in (1, 2, 4, 8, 12, SLICES)]


def learning_curve(
    X: Any,
    y: Any,
    *,
    model: Any,
    sizes: Iterable[float] | None = None,
    shuffle: bool = True,
    **options: Unpack[Options],
) -> LearningCurve:
    """Training and validation loss as the training rows grow. No rows are held out.

    `sizes` are numbers of rows, or shares of a fold's training rows. Subsets are shuffled, take
    whole groups first and hold every class; `shuffle=False` takes the first rows instead.
    """
    problem = open_problem(X, y, options, 0, [model])
    subject = whole_history(subject_of(problem, model))
    shuffled_loss = None
    if sizes is None and shuffle:
        trials = subject.trials(subject.problem.splits.within(CURVE_SPANS), len(CURVE_SPANS))
    else:
        counts = _counts(subject.problem, sizes)
        trials = subject.trials(_leading(subject.problem, counts, shuffle), len(counts))
        shuffled_loss = partial(_loss_at_size, subject, counts[-1])
    if isinstance(subject, Refitted) and not any(trial.weights.any() for trial in trials):
        raise subject.cannot_fit(str(trials[-1].failure))
    return curve_of(subject, trials, common_fields(subject, trials[-1], shuffled_loss))


def _loss_at_size(subject: Subject, count: int, problem: Problem) -> float:
    (trial,) = subject.on(problem).trials(_leading(problem, np.array([count]), shuffle=True), 1)
    return trial.cv.value


def whole_history(subject: Subject) -> Subject:
    """In time order only the last fold has all the history, so the curve is that fold's."""
    problem = subject.problem
    if not problem.splits.looks_forward or problem.splits.n_folds == 1:
        return subject
    return subject.on(problem.changed(splits=problem.splits.latest()))


def _counts(problem: Problem, sizes: Iterable[float] | None) -> np.ndarray:
    most = max(int(folds.sizes.max()) for folds in problem.splits.plan)
    given = [end / SLICES for _, end in CURVE_SPANS] if sizes is None else list(np.ravel([*sizes]))
    if not all(isinstance(size, Integral) for size in given) and max(given) <= 1:
        given = [max(round(share * most), 1) if share > 0 else 0 for share in given]
    if not given or not all(size % 1 == 0 and 1 <= size <= most for size in given):
        raise InputError(
            f"sizes must be shares, or whole numbers from 1 to {most:,}: the rows that a fold "
            "trains on."
        )
    return np.unique(np.array(given, dtype=int))


def _leading(problem: Problem, counts: np.ndarray, shuffle: bool) -> list[Folds]:
    request, rng = problem.splits.request, np.random.default_rng(problem.seed)
    plan = []
    for folds in problem.splits.plan:
        if shuffle:
            order = folds.shuffled_order(request.classes, request.groups, rng)
        else:
            when = np.arange(len(problem.y)) if request.times is None else request.times
            order = np.argsort(when, kind="stable")
        plan.append(folds.leading(order, counts))
    return plan


def _bands(problem: Problem, trials: Sequence[Trial]) -> dict[str, Any]:
    found = {}
    sides = {
        "train": [t.train(problem.learning_rows) for t in trials],
        "cv": [t.cv for t in trials],
    }
    for side, estimates in sides.items():
        found[f"{side}_losses"] = np.array([each.value for each in estimates])
        found[f"{side}_band"] = np.array([[each.low, each.high] for each in estimates]).T
    return found


def curve_of(subject: Subject, trials: Sequence[Trial], fields: dict[str, Any]) -> LearningCurve:
    """From trials of growing size. Sizes that failed, or that repeat another, are left out."""
    failed = [trial for trial in trials[:-1] if trial.failure not in (None, "no rows")]
    if failed:
        note = f"The curve leaves out sizes too small for the model: {failed[-1].failure}"
        fields = {**fields, "notes": [*fields["notes"], note]}
    complete = [trial for trial in trials[:-1] if trial.usable] + [trials[-1]]
    by_size = {round(trial.rows): trial for trial in complete if trial.weights.any()}
    sizes = np.array(sorted(by_size))
    kept = [by_size[size] for size in sizes]
    kept = on_common_units(kept)
    scored = kept[-1].weights > 0
    bands = _bands(subject.problem, kept)
    weights = kept[-1].weights[scored]
    forecaster = Forecaster.fit(
        sizes,
        np.array([trial.losses[scored] for trial in kept]),
        weights / weights.sum(),
        bands["train_losses"],
        memorizes=memorizes(subject.estimator),
        seed=subject.problem.seed,
    )
    return LearningCurve(**fields, sizes=sizes, **bands, _forecaster=forecaster)


def validation_curve(
    X: Any, y: Any, *, model: Any, param: str, values: Iterable[Any], **options: Unpack[Options]
) -> ValidationCurve:
    """Training and validation loss at each value of one parameter, on the same folds."""
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if not values:
        raise InputError("values must hold at least one value to try.")
    problem = open_problem(X, y, options, 0, [model])
    subject = subject_of(problem, model)
    problem, name = subject.problem, resolve_parameter(subject.estimator, param)
    if isinstance(subject, BuiltIn) and name in ("lam", "degree"):
        own = {**subject.estimator.get_params(), name: values}
        found = searched(
            problem, Grid.of(own["degree"], own["lam"], own["basis"], own["standardize"])
        )
        positions = [found.results[name].tolist().index(value) for value in values]
        subjects: list[Subject] = [candidate(found, position) for position in positions]
        trials = [found.trial(position) for position in positions]
    else:
        changed = (clone(subject.estimator).set_params(**{name: value}) for value in values)
        subjects = [subject.but(estimator) for estimator in changed]
        trials = trials_of(subjects, f"Trying values of {param}")
    if not any(trial.usable for trial in trials):
        raise InputError(f"The model cannot be fitted at any value of {param}: {trials[0].failure}")
    for value, trial in zip(values, trials, strict=True):
        if trial.failure is not None:
            problem.notes.append(f"{param}={value!r} failed to fit: {trial.failure}")
    best = _lowest(trials)
    return parameter_curve(
        problem, param, values, trials, common_fields(subjects[best], trials[best])
    )


def _lowest(trials: Sequence[Trial]) -> int:
    return int(np.argmin([trial.cv.value if trial.usable else np.inf for trial in trials]))


def parameter_curve(
    problem: Problem, param: str, values: list[Any], trials: Sequence[Trial], fields: dict[str, Any]
) -> ValidationCurve:
    bands = _bands(problem, trials)
    for array in bands.values():
        array[..., [not trial.usable for trial in trials]] = np.nan
    return ValidationCurve(
        **fields, param=param, values=values, best=values[_lowest(trials)], **bands
    )
