"""What a result records of how it came about, so that the run can be repeated and checked."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from justright._version import __version__
from justright.plain_data import plain
from justright.table.rows import columns_at, is_numeric_array, is_sparse, take_rows
from justright.table.sampling import thinned
from justright.validation.candidate import Candidate
from justright.validation.dataset import Dataset
from justright.validation.evaluator import Evaluator

LONGEST_LIST = 30
FINGERPRINT_CELLS = 500_000  # of X, which hash in a fraction of a second


def settings_of(
    analysis: Callable[..., Any], arguments: dict[str, Any], evaluator: Evaluator, model: Candidate
) -> dict[str, Any]:
    """`arguments` are those of the call. Models, functions and long arrays are only named."""
    data, splits = evaluator.data, evaluator.splits
    defaults = {name: each.default for name, each in inspect.signature(analysis).parameters.items()}
    given = {
        name: value
        for name, value in (arguments | arguments["options"]).items()
        if name not in ("X", "options") and value is not None
    }
    short = {name: plain(value) for name, value in given.items() if _is_short(value, data)}
    n_tested = splits.n_rows - splits.n_learning
    tested = f"and tested on {n_tested:,} rows" if n_tested else "with no test rows"
    return {
        "version": __version__,
        "function": analysis.__name__,
        "random_state": splits.seed,
        "splits": f"Validated on {splits.description}, {tested}.",
        "options": {
            name: value for name, value in short.items() if value not in (defaults.get(name), [])
        },
        "objects": [name for name in given if name not in (*short, "y")],
        "model": {"class": type(model.estimator).__name__, "parameters": _parameters(model, data)},
        "data": {"shape": list(data.X.shape), "fingerprint": fingerprint(data)},
    }


def _is_short(value: Any, data: Dataset) -> bool:
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        # A value for each row is the user's data, however few the rows are.
        is_brief = len(value) <= LONGEST_LIST and len(value) != len(data.y)
        return is_brief and all(_is_short(item, data) for item in value)
    return isinstance(value, str | int | float | np.number | np.bool_ | None)


def _parameters(model: Candidate, data: Dataset) -> dict[str, Any]:
    """All of them, by their names in `set_params`. A step or a function is only named."""

    def recorded(value: Any) -> Any:
        if isinstance(value, dict) and len(value) <= LONGEST_LIST:
            return {str(key): recorded(item) for key, item in value.items()}
        if _is_short(value, data):
            return plain(value)
        return str(getattr(value, "__name__", type(value).__name__))

    return {name: recorded(value) for name, value in model.estimator.get_params().items()}


def fingerprint(data: Dataset) -> str:
    """A hash of the shape, of y and of X's cells: for a large table, of rows from all along it."""
    table = data.memory.table
    n_rows, n_columns = table.shape
    row_cells = table.nnz // n_rows + 1 if is_sparse(table) else n_columns
    sample = take_rows(table, thinned(n_rows, max(FINGERPRINT_CELLS // row_cells, 1)))
    if is_sparse(sample):
        cells = sample.sorted_indices()
        arrays = [cells.indptr, cells.indices, cells.data]
    elif is_numeric_array(sample):
        arrays = list(sample.T)
    else:
        arrays = [column.to_array() for column in columns_at(sample, range(n_columns))]
    found = hashlib.sha256(repr((data.X.shape, plain(data.classes))).encode())
    for values in (data.y, *arrays):
        if is_numeric_array(values):
            found.update(np.ascontiguousarray(values, dtype=np.float64).data)
        else:
            found.update(ascii(values.tolist()).encode())
    return found.hexdigest()[:16]
