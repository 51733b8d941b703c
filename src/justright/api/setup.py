"""The stages that every analysis begins with."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict, TypeVar

import numpy as np

from justright.metrics.registry import choose_metric
from justright.models.arrays import device_namespace
from justright.models.estimator_checks import agreed_task, check_model
from justright.models.families.registry import predicting_family, releases_gil
from justright.models.fitting import is_built_in, unwrapped
from justright.models.polynomial.terms.cluster import ClusterRunner, active_client
from justright.models.polynomial.terms.loop import LocalRunner, Runner
from justright.parallel import thread_count
from justright.table.names import find_columns
from justright.table.rows import column_names
from justright.table.transformer import offered_columns
from justright.validation.budget import Budget
from justright.validation.candidate import Candidate
from justright.validation.evaluator import Evaluator
from justright.validation.frozen import stand_in, with_predictions
from justright.validation.input_checks import make_dataset
from justright.validation.leakage.dependence.checks import find_dependence
from justright.validation.leakage.dependence.context import Dependence, SplitContext
from justright.validation.leakage.sample import Leak, Sample
from justright.validation.leakage.target.checks import (
    COLUMN_CHECKS,
    ROW_CHECKS,
    find_copies,
    find_leaks,
)
from justright.validation.splitting.options import make_splits, request_splits
from justright.workers import Workers

Analysis = TypeVar("Analysis", bound=Callable[..., Any])
# Worker processes take seconds to start, which pays from about this many fits × rows.
PROCESS_WORK = 20_000
# From about this many rows, growing a tree takes longer than the Python code around it.
COMPILED_ROWS = 2000


class Options(TypedDict, total=False):
    """task : "regression" or "classification". By default, from the model or the target.
    metric : a name such as "rmse", "roc_auc" or "f1", any scikit-learn scorer or its name, or a
        function that gives a loss for each row. By default, what the model minimizes.
    cv : a number of folds (5), a splitter, or a list of index pairs.
    split : "train", "train_dev", "cv" or "test" for each row, or the name of such a column.
    groups : values or a column name. Rows that share a value stay in one fold.
    time : values or a column name. Folds look forward along it.
    sample_weight : values or a column name. They weigh the losses and the fits.
    features, ignore, categorical : columns to use, to leave out, and to take as categories.
    trust : columns that you vouch for. They are no leak, and name no subjects. The target's
        column keeps its absurd values and codes for missing.
    detect_copies, detect_series : False turns off that search for leaks between folds.
    random_state : the seed (0). None draws a new one.
    n_jobs : how many cores to use. By default, all.
    device : "cpu", or "cuda" to fit polynomials on a GPU."""

    task: str | None
    metric: str | Callable[..., Any] | None
    cv: Any
    split: Any
    groups: Any
    time: Any
    sample_weight: Any
    features: Sequence[str | int] | None
    ignore: Sequence[str | int]
    categorical: Sequence[str | int]
    trust: Sequence[str | int]
    detect_copies: bool
    detect_series: bool
    random_state: int | None
    n_jobs: int | None
    device: str


def with_shared_options(analysis: Analysis) -> Analysis:
    """Put the text on the `Options` into the docstring of an analysis."""
    if analysis.__doc__ and Options.__doc__:
        text = inspect.cleandoc(Options.__doc__)
        analysis.__doc__ = inspect.cleandoc(analysis.__doc__).replace("{options}", text)
    return analysis


@dataclass(frozen=True)
class Setup:
    evaluator: Evaluator
    dependence: Dependence | None  # between rows, which the splits respect
    notes: list[str]
    find_leaks: Callable[[tuple[str, ...]], list[Leak]]  # among these columns
    is_thorough: bool  # or it finds only copies of the target

    def leaks(self, candidate: Candidate) -> list[Leak]:
        """The target leakage in what this model reads."""
        data, columns = self.evaluator.data, candidate.columns
        if data.is_sparse:
            return []
        if candidate.takes_matrix:
            return self.find_leaks(tuple(self.evaluator.prepared(columns).preparation.inputs))
        return self.find_leaks(tuple(offered_columns(data.memory.table, columns)))


def set_up(
    X: Any,
    y: Any,
    options: Options,
    models: Sequence[Any] = (),
    *,
    test_size: float = 0,
    n_fits: int = 0,
    budget: Budget | None = None,
    given: Any = None,
    judges: bool = False,
) -> Setup:
    """The user's `models` settle the task and the metric, and get about `n_fits` fits in all.

    A frozen model's predictions are `given`. What `judges` no model, on the user's own folds, gets
    only a quick check for leaks.
    """
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"Unknown option {unknown[0]!r}. The shared options are {known}.")
    for model in models:
        check_model(model)
    n_jobs = thread_count(options.get("n_jobs"))
    xp = device_namespace(options.get("device", "cpu"))

    task = agreed_task(options.get("task"), models)
    can_stream = all(is_built_in(unwrapped(model)[0]) for model in models)
    data, notes = make_dataset(X, y, options, task, can_stream)
    if data.is_sparse and xp is not np:
        xp, notes = np, [*notes, "A sparse matrix is fitted on the CPU, so the GPU was not used."]
    if given is not None:
        data = with_predictions(data, given)
        models = [stand_in(data.predictions)]
    request = request_splits(data, options, test_size)
    sample = Sample.of(data) if judges or request.is_plain else None
    dependence, trust = None, options.get("trust")
    trusted = find_columns(column_names(data.X), trust) if trust is not None else []
    if sample is not None and request.is_plain:
        prepares = all(isinstance(m, str) or is_built_in(unwrapped(m)[0]) for m in models)
        context = SplitContext(
            data, sample, trusted, request.cv, request.seed, bool(models), prepares
        )
        dependence = find_dependence(context, options)
    if dependence is not None:
        data = dependence.applied_to(data)
    splits, split_notes = make_splits(data, request, test_size)

    targets, is_weighted = data.y[data.used], data.weight is not None
    metric = choose_metric(options.get("metric"), targets, data.classes, models, is_weighted)
    workers = _workers(n_jobs, models, n_fits, splits.n_rows)
    evaluator = Evaluator(data, splits, metric, workers, _runner(xp, n_jobs), budget or Budget())
    evaluator.scorer.check_metric()
    # The user's own split may well keep made-up rows out of validation.
    compares_rows = (
        options.get("detect_copies", True) and data.parts is None and request.validates is None
    )
    checks = COLUMN_CHECKS + ROW_CHECKS if compares_rows else COLUMN_CHECKS

    @cache
    def leaks(read: tuple[str, ...]) -> list[Leak]:
        if sample is None:
            return find_copies(data, read, trusted)
        return find_leaks(data, sample.reading(read), trusted, checks)

    return Setup(evaluator, dependence, notes + split_notes, leaks, sample is not None)


def _runner(xp: Any, n_jobs: int) -> Runner:
    client = active_client() if xp is np else None
    return LocalRunner(n_jobs, xp) if client is None else ClusterRunner(client)


def _workers(n_jobs: int, models: Sequence[Any], n_fits: int, n_rows: int) -> Workers:
    """Threads start at once and copy no data, but wait on each other in a model's Python code."""
    if active_client() is not None:
        return Workers(n_jobs, "dask")
    suit_threads = n_fits * n_rows < PROCESS_WORK or all(_suits_threads(m, n_rows) for m in models)
    return Workers(n_jobs, "threading" if suit_threads else "loky")


def _suits_threads(model: Any, n_rows: int) -> bool:
    if isinstance(model, str):
        is_quick, is_compiled = model in ("linear", "neighbours", "tree"), model == "forest"
    else:
        is_quick, is_compiled = predicting_family(model).quick, releases_gil(model)
    return is_quick or (is_compiled and n_rows >= COMPILED_ROWS)
