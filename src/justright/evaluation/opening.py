"""From what the user gives to a `Problem`, with every decision noted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypedDict

import numpy as np
from sklearn.base import is_classifier, is_regressor

from justright.errors import InputError
from justright.evaluation.fitting import is_built_in, unwrapped
from justright.evaluation.leaks import guard_against_leaks
from justright.evaluation.metrics import choose_metric
from justright.evaluation.problem import Pool, Problem
from justright.evaluation.splits import LEARN, TEST, UNUSED, Request, make_splits
from justright.limits import MIN_ROWS
from justright.linear.arrays import device_namespace
from justright.linear.cluster import ClusterRunner, active_client
from justright.linear.estimators import checked_weights, thinned_in_runs
from justright.linear.loop import LocalRunner, Runner
from justright.linear.threads import thread_count
from justright.table.keys import read_groups, read_times
from justright.table.names import counted, listing
from justright.table.rows import (
    as_table,
    column_names,
    column_values,
    find_column,
    n_rows,
    take_rows,
)
from justright.table.stream import Stream
from justright.table.target import read_target

POOL_ROWS = 100_000


class Options(TypedDict, total=False):
    """What the five analyses share. docs/python.md describes each."""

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
    detect_copies: bool
    detect_series: bool
    random_state: int | None
    n_jobs: int | None
    device: str


def open_problem(
    X: Any, y: Any, options: Options, test_size: float, models: Sequence[Any] = ()
) -> Problem:
    """`models` are the user's own: they settle the task and the default metric."""
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"Unknown option {unknown[0]!r}. The shared options are {known}.")
    threads = thread_count(options.get("n_jobs"))
    runner = _runner(options.get("device", "cpu"), threads)
    table = as_table(X)
    count = n_rows(table)
    if isinstance(table, Stream) and not all(is_built_in(unwrapped(m)[0]) for m in models):
        # Only the polynomial models can learn from a stream. Any other needs its rows in memory.
        table = take_rows(table, slice(None))
    columns, given = _per_row_options(table, y, options)
    name = y if isinstance(y, str) else None
    target = read_target(given["y"], _task(options.get("task"), models), name=name)
    present = np.ones(count, dtype=bool) if target.present is None else target.present
    _check_length("y", len(target.values if target.present is None else present), count)
    values = target.values
    if target.present is not None:
        values = np.zeros(count, dtype=values.dtype)
        values[present] = target.values

    notes = list(target.notes)
    weight = checked_weights(given.get("sample_weight"), count)
    if weight is not None and not weight.all():
        notes.append(f"Left out {counted(int((weight == 0).sum()), 'row')} of weight zero.")
        present = present & (weight > 0)
    request = _request(present, given, options, test_size)
    if target.classes is not None:
        request = replace(request, classes=values)
    used = int(np.count_nonzero(present))
    if used < MIN_ROWS and request.validates is None:
        raise InputError(f"There are too few rows: {used}, where at least {MIN_ROWS} are needed.")
    if not isinstance(request.cv, Integral | float | str):
        labels = values if target.classes is None else target.classes[values]
        request = _with_splitter(request, table, labels, notes)

    pooled = thinned_in_runs(count if used == count else np.flatnonzero(present), POOL_ROWS)
    whole = len(pooled) == count and not isinstance(table, Stream)
    pool = Pool(pooled, table if whole else take_rows(table, pooled))
    request, leak = guard_against_leaks(request, table, pool, values, columns, options, models)
    splits = make_splits(request)
    if lost := int(splits.plan[0].counts[-1]) - (count - used):
        notes.append(f"Left out {counted(lost, 'row')} of groups that began in an earlier period.")
    if target.classes is not None:
        notes += _rare_class_notes(values[present], target.classes, splits.n_folds)
    has_probabilities = all(_has_probabilities(model) for model in models)
    return Problem(
        X=table,
        pool=pool,
        columns=columns,
        y=values,
        classes=target.classes,
        target=target.name,
        weight=weight,
        metric=choose_metric(options.get("metric"), target.task, has_probabilities),
        splits=splits,
        runner=runner,
        threads=threads,
        notes=notes,
        is_flat=table.shape[1] == 1 and np.ndim(X) == 1 and np.asarray(X).dtype.kind in "OUT",
        leak=leak,
    )


def _runner(device: str, threads: int) -> Runner:
    xp = device_namespace(device)
    client = active_client() if xp is np else None
    return LocalRunner(threads, xp) if client is None else ClusterRunner(client)


def _has_probabilities(model: Any) -> bool:
    return isinstance(model, str) or hasattr(model, "predict_proba")


def _task(task: str | None, models: Sequence[Any]) -> str | None:
    for model in models:
        if isinstance(model, str):
            continue
        if isinstance(model, type):
            raise InputError(f"The model must be an instance: write {model.__name__}().")
        if not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
            raise InputError(
                "The model must be a scikit-learn estimator, with fit, predict and get_params; "
                f"a {type(model).__name__} is not."
            )
        own = _task_of(model)
        if own and task and own != task:
            raise InputError(f"The task is {task}, but {type(model).__name__} is for {own}.")
        task = task or own
    return task


def _task_of(model: Any) -> str | None:
    if not hasattr(model, "__sklearn_tags__"):
        return "classification" if hasattr(model, "predict_proba") else None
    if is_classifier(model):
        return "classification"
    return "regression" if is_regressor(model) else None


def _check_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise InputError(f"X has {count:,} rows, but {name} has {length:,}.")


def _per_row_options(table: Any, y: Any, options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    """The column choices, and the values given for each row, which may be named columns of X."""
    columns: dict[str, Any] = {}
    for name in ("features", "ignore", "categorical"):
        chosen: Any = options.get(name)
        if chosen is not None and len(chosen):
            columns[name] = [chosen] if isinstance(chosen, str) else list(chosen)
    given = {"y": y}
    for name in ("split", "groups", "time", "sample_weight"):
        if options.get(name) is not None:
            given[name] = options.get(name)
    for name, values in given.items():
        if isinstance(values, str):
            column = find_column(column_names(table), values)
            given[name] = column_values(table, column)
            # A time can be a fair feature. The others would tell a model how rows are split.
            if name != "time":
                columns["ignore"] = [*columns.get("ignore", ()), column]
    return columns, given


def _request(present: np.ndarray, given: dict[str, Any], options: Options, share: float) -> Request:
    role = np.zeros(len(present), dtype=np.int8)
    groups = read_groups(given["groups"]) if "groups" in given else None
    times = read_times(given["time"]) if "time" in given else None
    for name, values in (("groups", groups), ("time", times), ("split", given.get("split"))):
        if values is not None:
            _check_length(name, len(values), len(role))
    validates = None
    if "split" in given:
        parts = np.char.lower(np.char.strip(np.asarray(given["split"]).astype(str)))
        if odd := np.setdiff1d(parts[present], ["train", "cv", "test"]).tolist():
            raise InputError(f'split takes "train", "cv" or "test" per row, not {listing(odd, 3)}.')
        if not (parts[present] == "train").any():
            raise InputError('split marks no row as "train".')
        role[parts == "test"], share = TEST, 0
        validates = parts == "cv" if (parts[present] == "cv").any() else None
    role[~present] = UNUSED
    seed = options.get("random_state", 0)
    if seed is None or isinstance(seed, np.random.RandomState):
        seed = int((seed or np.random.RandomState()).randint(2**31))
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"random_state must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    cv = options.get("cv")
    return Request(role, None, groups, times, validates, 5 if cv is None else cv, share, int(seed))


def _with_splitter(request: Request, table: Any, labels: np.ndarray, notes: list[str]) -> Request:
    from sklearn.model_selection import PredefinedSplit

    splitter = request.cv
    if hasattr(splitter, "split") and not isinstance(splitter, PredefinedSplit):

        def run(rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
            whole = len(rows) == len(labels)
            X = rows if isinstance(table, Stream) else table if whole else take_rows(table, rows)
            groups = () if request.groups is None else (request.groups[rows],)
            try:
                return list(splitter.split(X, labels[rows], *groups))
            except ValueError as error:
                raise InputError(f"The splitter cannot split these rows: {error}") from error

        return replace(request, run_splitter=run)

    # These folds name rows by position, so none can be taken out beforehand for a test.
    pairs = list(splitter.split() if hasattr(splitter, "split") else splitter)
    if request.test_size:
        notes.append("The given folds cover the rows as they are, so none were held out to test.")

    def fixed(rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        position = np.cumsum(request.role == LEARN) - 1
        position[request.role != LEARN] = -1
        try:
            return [
                (a[a >= 0], b[b >= 0]) for a, b in ((position[a], position[b]) for a, b in pairs)
            ]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"cv must give pairs of row positions in X: {error}.") from error

    return replace(request, run_splitter=fixed, test_size=0)


def _rare_class_notes(codes: np.ndarray, classes: np.ndarray, n_folds: int) -> list[str]:
    counts = np.bincount(codes, minlength=len(classes))
    rare = np.flatnonzero((counts > 0) & (counts < min(n_folds, 5)))
    if len(rare) == 0:
        return []
    shown = ", ".join(f'"{classes[k]}" ({counted(counts[k], "row")})' for k in rare[:5])
    more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
    return [f"Too few rows to be in every fold, and so barely learned: class {shown}{more}."]
