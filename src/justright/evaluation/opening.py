"""From what the user gives to a `Problem`, with every decision noted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np

from justright.errors import InputError
from justright.evaluation.given_splits import (
    is_splitter,
    parts_groups,
    with_fixed_folds,
    with_split,
    with_splitter,
)
from justright.evaluation.leaks import guard_against_leaks
from justright.evaluation.problem import Pool, Problem
from justright.evaluation.splits import LEARN, UNUSED, Request, Splits, make_splits
from justright.limits import MIN_ROWS
from justright.metrics.losses import choose_metric
from justright.models.arrays import device_namespace
from justright.models.estimator_checks import agreed_task, check_model, has_probabilities
from justright.models.fitting import is_built_in, unwrapped
from justright.models.polynomial.terms.cluster import ClusterRunner, active_client
from justright.models.polynomial.terms.loop import LocalRunner, Runner
from justright.parallel import thread_count
from justright.table.keys import read_groups, read_times
from justright.table.names import counted
from justright.table.parsing.formats import with_formats
from justright.table.rows import (
    as_table,
    column_names,
    column_values,
    find_column,
    n_rows,
    take_rows,
)
from justright.table.sampling import checked_weights, thinned_in_runs
from justright.table.stream import Stream
from justright.table.target import read_target
from justright.table.transformer import column_choices

POOL_ROWS = 100_000  # see `Pool`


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
    for model in models:
        check_model(model)
    threads = thread_count(options.get("n_jobs"))
    runner = _runner(options.get("device", "cpu"), threads)
    table = with_formats(as_table(X))
    count = n_rows(table)
    if isinstance(table, Stream) and not all(is_built_in(unwrapped(m)[0]) for m in models):
        # Only the polynomial models can learn from a stream. Any other needs its rows in memory.
        table = take_rows(table, slice(None))
    columns, given = _per_row_options(table, y, options)
    target_column = find_column(column_names(table), y) if isinstance(y, str) else None
    target = read_target(given["y"], agreed_task(options.get("task"), models), name=target_column)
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
        if not present.any() or np.ptp(values[present]) == 0:
            raise InputError(
                f'The target "{target.name}" has only one value in the rows of weight above zero.'
            )
    request = _request(present, given, options, test_size)
    if target.classes is not None:
        request = replace(request, classes=values)
    used = int(np.count_nonzero(present))
    if used < MIN_ROWS and request.validates is None:
        raise InputError(f"There are too few rows: {used}, where at least {MIN_ROWS} are needed.")
    if isinstance(request.cv, Real | str):
        is_count = isinstance(request.cv, Integral) and int(request.cv) >= 2
        if not is_count and request.validates is None:
            raise InputError(f"cv must be 2 or more folds, or a splitter, not {request.cv!r}.")
    elif is_splitter(request.cv):
        labels = values if target.classes is None else target.classes[values]
        request = with_splitter(request, table, labels, given.get("groups"))
    else:
        if request.test_size:
            notes.append("The given folds name rows by position, so none were held out to test.")
        request = with_fixed_folds(request)

    pooled = thinned_in_runs(count if used == count else np.flatnonzero(present), POOL_ROWS)
    whole = len(pooled) == count and not isinstance(table, Stream)
    pool = Pool(pooled, table if whole else take_rows(table, pooled))
    request, leak = guard_against_leaks(
        request,
        table,
        pool,
        values,
        columns,
        options,
        target_column=target_column,
        own_model=len(models) > 0,
    )
    splits = make_splits(request)
    notes += _split_notes(splits, count - used)
    if target.classes is not None:
        notes += _rare_class_notes(values[present], target.classes, splits.n_folds)
    probabilities = all(map(has_probabilities, models))
    return Problem(
        X=table,
        pool=pool,
        columns=columns,
        y=values,
        classes=target.classes,
        target=target.name,
        weight=weight,
        metric=choose_metric(options.get("metric"), target.task, probabilities),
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


def _check_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise InputError(f"X has {count:,} rows, but {name} has {length:,}.")


def _per_row_options(table: Any, y: Any, options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    """The column choices, and the values given for each row, which may be named columns of X."""
    columns, given = column_choices(options), {"y": y}
    for name in ("split", "groups", "time", "sample_weight"):
        if options.get(name) is not None:
            given[name] = options.get(name)
    for name, values in given.items():
        if isinstance(values, str):
            column = find_column(column_names(table), values)
            given[name] = column_values(table, column)
            # A time can be a fair feature. The others would give away y, or how rows are split.
            if name != "time":
                columns["ignore"] = [*columns.get("ignore", ()), column]
    return columns, given


def _request(
    used: np.ndarray, given: dict[str, Any], options: Options, test_size: float
) -> Request:
    groups = read_groups(given["groups"]) if "groups" in given else None
    times = read_times(given["time"]) if "time" in given else None
    split = np.atleast_1d(given["split"]) if "split" in given else None
    for name, values in (("groups", groups), ("time", times), ("split", split)):
        if values is not None:
            _check_length(name, len(values), len(used))
    cv = options.get("cv")
    request = Request(
        role=np.where(used, np.int8(LEARN), np.int8(UNUSED)),
        classes=None,
        groups=groups,
        times=times,
        validates=None,
        cv=5 if cv is None else cv,
        test_size=test_size,
        seed=_seed(options.get("random_state", 0)),
    )
    return request if split is None else with_split(request, split)


def _seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random.RandomState()).randint(2**31))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise InputError(
            f"random_state must be a whole number from 0 to 2**32 - 1, not {random_state!r}."
        )
    return int(random_state)


def _split_notes(splits: Splits, n_unused: int) -> list[str]:
    request, notes = splits.request, []
    n_tested, n_left_out = splits.plan[0].counts[-2:].tolist()
    if lost := n_left_out - n_unused:
        notes.append(f"Left out {counted(lost, 'row')} of groups that began in an earlier period.")
    if request.run_splitter is not None and request.validates is None and parts_groups(splits):
        notes.append(
            "The given folds validate on groups that they also train on, which flatters a model. "
            "A number of folds for cv keeps each group together."
        )
    if request.test_size and not n_tested:
        notes.append("There are too few rows, groups or distinct times to hold any out to test.")
    return notes


def _rare_class_notes(codes: np.ndarray, classes: np.ndarray, n_folds: int) -> list[str]:
    counts = np.bincount(codes, minlength=len(classes))
    rare = np.flatnonzero((counts > 0) & (counts < min(n_folds, 5)))
    if len(rare) == 0:
        return []
    shown = ", ".join(f'"{classes[k]}" ({counted(counts[k], "row")})' for k in rare[:5])
    more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
    return [f"Too few rows to be in every fold, and so barely learned: class {shown}{more}."]
