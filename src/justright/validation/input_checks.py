"""From what the user gives to a `Dataset`, with every decision noted."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.metrics.registry import scores_classes
from justright.table.keys import check_same_order, read_groups, read_times
from justright.table.names import counted, find_column, find_columns
from justright.table.parsing.formats import with_formats
from justright.table.rows import as_table, column_names, column_values, n_rows, take_rows
from justright.table.sampling import checked_weights, thinned_in_runs
from justright.table.stream import Stream
from justright.table.target import read_target
from justright.table.transformer import column_choices
from justright.validation.dataset import Dataset, MemoryRows

MEMORY_ROWS = 100_000  # of a longer table; see `MemoryRows`


def make_dataset(
    X: Any, y: Any, options: Mapping[str, Any], task: str | None, can_stream: bool
) -> tuple[Dataset, list[str]]:
    """A `task` of None leaves it to the target. Without `can_stream`, a stream is loaded whole."""
    table = as_table(X)
    # A result fits its last model on first use, by when the caller may have changed the table.
    table = with_formats(table if isinstance(table, Stream) else deepcopy(table))
    if isinstance(table, Stream) and not can_stream:
        table = take_rows(table, slice(None))
    count = n_rows(table)
    columns, given = _per_row_options(table, y, options)

    target_column = find_column(column_names(table), y) if isinstance(y, str) else None
    trust = options.get("trust")
    trusted = trust is not None and target_column in find_columns(column_names(table), trust)
    target = read_target(
        given["y"],
        task,
        name=target_column,
        X=table,
        columns=columns,
        trusted=trusted,
        scores_classes=scores_classes(options.get("metric")),
    )
    used = np.ones(count, dtype=bool) if target.present is None else target.present
    _check_length("y", target.values if target.present is None else used, count)
    values = np.zeros(count, dtype=target.values.dtype)
    values[used] = target.values

    notes = list(target.notes)
    weight = deepcopy(checked_weights(given.get("sample_weight"), count))
    if weight is not None and not weight.all():
        notes.append(f"Left out {counted(int((weight == 0).sum()), 'row')} of weight zero.")
        used = used & (weight > 0)
        if not used.any() or np.ptp(values[used]) == 0:
            raise InputError(
                f'The target "{target.name}" has only one value in the rows of weight above zero.'
            )
    groups = np.array(read_groups(given["groups"])) if "groups" in given else None
    times = np.array(read_times(given["time"])) if "time" in given else None
    parts = np.array(given["split"], ndmin=1) if "split" in given else None
    for name, array in (("groups", groups), ("time", times), ("split", parts)):
        _check_length(name, array, count)
    data = Dataset(
        X=table,
        y=values,
        classes=target.classes,
        target=target.name,
        used=used,
        columns=columns,
        memory=_memory_rows(table, used),
        weight=weight,
        groups=groups,
        group_labels=given.get("groups"),
        times=times,
        parts=parts,
        target_column=target_column,
        y_like=None if can_stream else np.asarray(given["y"])[:0].copy(),
        is_flat=table.shape[1] == 1 and np.ndim(X) == 1 and np.asarray(X).dtype.kind in "OUT",
    )
    return data, notes


def _check_length(name: str, values: np.ndarray | None, count: int) -> None:
    if values is not None and len(values) != count:
        raise InputError(f"X has {count:,} rows, but {name} has {len(values):,}.")


def _memory_rows(table: Any, used: np.ndarray) -> MemoryRows:
    rows = thinned_in_runs(len(used) if used.all() else np.flatnonzero(used), MEMORY_ROWS)
    is_whole = len(rows) == len(used) and not isinstance(table, Stream)
    return MemoryRows(rows, table if is_whole else take_rows(table, rows))


def _per_row_options(
    table: Any, y: Any, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The column choices, and the values given for each row, which may be named columns of X."""
    columns, given = column_choices(options), {"y": y}
    for name in ("split", "groups", "time", "sample_weight"):
        if options.get(name) is not None:
            given[name] = options.get(name)
    for name, values in given.items():
        check_same_order(table, values, name)
        if isinstance(values, str):
            column = find_column(column_names(table), values)
            given[name] = column_values(table, column)
            # A time can be a fair feature. The others would give away y, or how rows are split.
            if name != "time":
                columns["ignore"] = [*columns.get("ignore", ()), column]
    return columns, given
