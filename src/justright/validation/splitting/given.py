"""Take in the user's own `split`, splitter or folds, and check them against groups and time."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.table.names import listing
from justright.table.rows import take_rows
from justright.table.stream import Stream
from justright.validation.splitting.splits import LEARN, TEST, Pairs, SplitRequest, Splits

PARTS = ("train", "train_dev", "cv", "test")


def part_names(split: Any) -> np.ndarray:
    return np.char.lower(np.char.strip(np.asarray(split).astype(str).ravel()))


def with_split(request: SplitRequest, split: Any) -> SplitRequest:
    """`split` names one of the parts for each row."""
    used, names = request.role == LEARN, part_names(split)
    if odd := np.setdiff1d(names[used], PARTS).tolist():
        raise InputError(
            f'split takes "train", "train_dev", "cv" or "test" per row, not {listing(odd, 3)}.'
        )
    train, train_dev, cv, test = (used & (names == part) for part in PARTS)
    if not cv.any():
        cv, train_dev = train_dev, cv
    if not train.any():
        raise InputError('split marks no row as "train".')
    groups, times = request.groups, request.times
    for earlier, later in combinations([rows for rows in (train, cv, test) if rows.any()], 2):
        if groups is not None and np.isin(groups[later], groups[earlier]).any():
            raise InputError(
                "The given split puts rows of one group in two parts. Give only split or groups."
            )
        if times is not None and times[later].min() < times[earlier].max():
            raise InputError(
                'In time order, "train" must come before "cv", and "cv" before "test".'
            )
    role = np.where(test, np.int8(TEST), request.role)
    validates, like = (rows if rows.any() else None for rows in (cv, train_dev))
    return replace(request, role=role, validates=validates, train_dev=like, test_size=0)


def is_splitter(cv: Any) -> bool:
    """Whether it can fold any rows. Other folds name their rows by position in the whole table."""
    from sklearn.model_selection import PredefinedSplit

    if isinstance(cv, type):
        raise InputError(f"The splitter must be an instance: write {cv.__name__}().")
    return hasattr(cv, "split") and not isinstance(cv, PredefinedSplit)


def with_splitter(
    request: SplitRequest, table: Any, labels: np.ndarray, groups: Any
) -> SplitRequest:
    """`labels` and `groups` are as the user gave them, since a splitter may sort or read them."""
    if groups is not None:
        import pandas as pd

        groups = np.asarray(groups).ravel()
        groups = request.groups if pd.isna(groups).any() else groups

    def run(rows: np.ndarray) -> Pairs:
        whole = len(rows) == len(labels)
        X = rows if isinstance(table, Stream) else table if whole else take_rows(table, rows)
        keys = None if groups is None else groups[rows]
        try:
            return list(request.cv.split(X, labels[rows], groups=keys))
        except (TypeError, ValueError) as error:
            raise InputError(f"The splitter cannot split these rows: {error}") from error

    return replace(request, run_splitter=run)


def with_fixed_folds(request: SplitRequest) -> SplitRequest:
    """Folds that name rows by position leave none to be taken out beforehand for a test."""
    folds, learning = request.cv, request.role == LEARN
    if hasattr(folds, "test_fold"):
        if len(folds.test_fold) != len(learning):
            raise InputError(f"X has {len(learning):,} rows, but cv has {len(folds.test_fold):,}.")
        folds = folds.split()
    if not isinstance(folds, Iterable):
        raise InputError(f"cv must be 2 or more folds, or a splitter, not {folds!r}.")
    position = np.where(learning, np.cumsum(learning) - 1, -1)
    try:
        moved = [(position[train], position[valid]) for train, valid in folds]
        pairs = [(train[train >= 0], valid[valid >= 0]) for train, valid in moved]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"cv must give pairs of row positions in X: {error}.") from error
    return replace(request, run_splitter=lambda rows: pairs, test_size=0)


def parts_groups(splits: Splits) -> bool:
    """Whether a given fold validates on a group that it also trains on."""
    groups = splits.request.groups
    return groups is not None and any(
        np.isin(groups[valid[folds.cell]], groups[train[folds.cell]]).any()
        for folds in splits.plan
        for train, valid in zip(folds.train, folds.valid, strict=True)
    )
