"""What a diagnosis records of how it was run, so that it can be run again."""

from typing import Any

import numpy as np

from justright._version import __version__
from justright.api.select import DEFAULT_RULE
from justright.plain_data import plain
from justright.validation.evaluator import Evaluator

_DEFAULTS = {"test_size": 0.2, "standardize": True, "keep_model": False, "rule": DEFAULT_RULE}
_LONGEST_LIST = 30


def settings_of(evaluator: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    """Short values are kept under "options". Models, functions and arrays are only named."""

    def is_short(value: Any) -> bool:
        if not isinstance(value, list | tuple):
            return isinstance(value, str | int | float | np.number | np.bool_)
        # A value for each row is the user's data, however few the rows are.
        is_data = len(value) == len(evaluator.data.y)
        return len(value) <= _LONGEST_LIST and not is_data and all(map(is_short, value))

    given = {name: value for name, value in arguments.items() if value is not None}
    short = {name: plain(value) for name, value in given.items() if is_short(value)}
    splits = evaluator.splits
    n_tested = splits.n_rows - splits.n_learning
    tested = f"and tested on {n_tested:,} rows" if n_tested else "with no test rows"
    return {
        "version": __version__,
        "random_state": splits.seed,
        "splits": f"Validated on {splits.description}, {tested}.",
        "options": {
            name: value for name, value in short.items() if value not in (_DEFAULTS.get(name), [])
        },
        "objects": [name for name in given if name not in short],
    }
