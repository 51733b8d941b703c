"""From the user's options to splits, with every decision noted."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.limits import MIN_ROWS
from justright.table.names import counted
from justright.validation.dataset import Dataset
from justright.validation.splitting.given import (
    is_splitter,
    parts_groups,
    with_fixed_folds,
    with_split,
    with_splitter,
)
from justright.validation.splitting.splits import LEARN, UNUSED, SplitRequest, Splits, split_rows

DEFAULT_FOLDS = 5


def request_splits(data: Dataset, options: Mapping[str, Any], test_size: float) -> SplitRequest:
    """What the user asks for, checked against the table."""
    cv = options.get("cv")
    request = SplitRequest(
        role=np.where(data.used, np.int8(LEARN), np.int8(UNUSED)),
        classes=data.y if data.n_classes else None,
        groups=data.groups,
        times=data.times,
        validates=None,
        cv=DEFAULT_FOLDS if cv is None else cv,
        test_size=test_size,
        seed=_seed(options.get("random_state", 0)),
    )
    if data.parts is not None:
        request = with_split(request, data.parts)
    if data.n_used < MIN_ROWS and request.validates is None:
        raise InputError(
            f"There are too few rows: {data.n_used}, where at least {MIN_ROWS} are needed."
        )
    if isinstance(request.cv, Real | str):
        is_count = isinstance(request.cv, Integral) and int(request.cv) >= 2
        if not is_count and request.validates is None:
            raise InputError(f"cv must be 2 or more folds, or a splitter, not {request.cv!r}.")
        return request
    if is_splitter(request.cv):
        return with_splitter(request, data.X, data.labels(slice(None)), data.group_labels)
    return with_fixed_folds(request)


def make_splits(data: Dataset, request: SplitRequest, test_size: float) -> tuple[Splits, list[str]]:
    """With the dataset's groups and times, which a leakage check may have added."""
    splits = split_rows(replace(request, groups=data.groups, times=data.times))
    notes = _split_notes(splits, len(data.y) - data.n_used)
    if test_size and not request.test_size and data.parts is None:
        notes.insert(0, "The given folds name rows by position, so none were held out to test.")
    if data.classes is not None:
        notes += _rare_class_notes(data.y[data.used], data.classes, splits.n_folds)
    return splits, notes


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
