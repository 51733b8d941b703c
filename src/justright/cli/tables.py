"""A file and the column flags, as the arguments of an analysis."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from justright.cli.flags import ColumnFlags, ReadingFlags
from justright.errors import InputError
from justright.persistence.inputs import Inputs
from justright.progress import announce
from justright.table.names import find_column, named_columns
from justright.table.reading import Loaded, read_table
from justright.table.rows import column_names, column_values, is_frame, take_columns


def read_file(path: str, flags: ReadingFlags, **arguments: Any) -> Loaded:
    """`arguments` are those of `read_table` that no reading flag sets."""
    announce("Reading the file")
    return read_table(path, flags.checked_options(), stream=flags.stream, **arguments)


@dataclass(frozen=True, eq=False)
class TrainingData:
    X: Any  # every column but the target
    y: pd.Series
    options: dict[str, Any]  # the column flags that were given, as exact names
    used: list[str]  # the columns that a model gets
    inputs: Inputs  # how to read a later file with the columns of X
    notes: list[str]
    lines: np.ndarray | None  # of the rows in the file, if they were asked for

    @classmethod
    def of(cls, loaded: Loaded, flags: ColumnFlags) -> "TrainingData":
        # Positions count the target too, so all names are settled before it is taken out.
        names = column_names(loaded.table)
        options: dict[str, Any] = {}
        for name, given in asdict(flags).items():
            if isinstance(given, str):
                options[name] = find_column(names, given)
            elif given:
                options[name] = named_columns(given, names)
        for name in ("target", "time", "sample_weight"):
            if name in options and options[name] in loaded.formats:
                loaded.formats[options[name]].refuse_if_ambiguous()
        target = options.pop("target")
        _exclude_target(target, options)
        others = [name for name in names if name != target]
        unused = {
            *options.get("ignore", ()),
            *map(options.get, ("split", "groups", "sample_weight")),
        }
        used = [name for name in options.get("features", others) if name not in unused]
        if not used:
            raise InputError(
                f'No column is left to predict "{target}" from. '
                f"Check {'--features and --ignore' if others else '--separator'}."
            )
        y = pd.Series(column_values(loaded.table, target), name=target, copy=False)
        X = take_columns(loaded.table, others)
        inputs = Inputs.of_table(X if is_frame(X) else X.take(np.arange(1)), loaded.formats)
        inputs.formats.update({name: None for name in others if name in unused})
        return cls(X, y, options, used, inputs, [*loaded.notes], loaded.lines)


def _exclude_target(target: str, options: dict[str, Any]) -> None:
    """Take the target out of the lists of columns. A categorical target means classification."""
    for name, chosen in list(options.items()):
        if chosen == target:
            flag = name.replace("_", "-")
            raise InputError(f'--{flag} cannot be the target, "{target}". Give another column.')
        if isinstance(chosen, list) and target in chosen:
            options[name] = [column for column in chosen if column != target]
            if name == "categorical":
                options["task"] = "classification"
