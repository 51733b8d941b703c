"""Which rows are tested, and how the others are folded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.evaluation.dealing import deal_groups, deal_rows, deal_slices
from justright.evaluation.folds import Folds, Span, from_indices

LEARN, TEST, UNUSED = 0, 1, 2
# Losses are kept for at most this many units; rows or groups beyond that are pooled.
MOST_UNITS, MOST_STRETCHES = 1024, 120


@dataclass(frozen=True, eq=False)
class Request:
    """How the rows are to be split. Each array has an entry for every row of the table."""

    role: np.ndarray  # LEARN, or already TEST or UNUSED
    classes: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    validates: np.ndarray | None  # the "cv" rows of a given split
    cv: Any
    test_size: float
    seed: int
    repeat: int = 0
    # Runs the user's splitter on some rows, and gives positions among them.
    run_splitter: Callable[[np.ndarray], list[tuple[np.ndarray, np.ndarray]]] | None = None


@dataclass(frozen=True, eq=False)
class Splits:
    plan: list[Folds]
    request: Request
    description: str
    looks_forward: bool = False
    first_units: np.ndarray | None = None  # of the first shuffle, if this is a later one

    @cached_property
    def role(self) -> np.ndarray:
        folds = self.plan[0]
        return np.maximum(folds.cell - (folds.n_cells - 3), 0).astype(np.int8, copy=False)

    @property
    def n_folds(self) -> int:
        return sum(len(folds.train) for folds in self.plan)

    @property
    def fold_numbers(self) -> list[int]:
        return [fold for folds in self.plan for fold in folds.fold.tolist()]

    def tested_cells(self, folds: Folds) -> np.ndarray:
        """What the tested fit trains on: all but the test rows, or a given split's "train"."""
        return folds.learning if self.request.validates is None else folds.train[0]

    @property
    def origin_cells(self) -> np.ndarray:
        """Of the first folds: the rows that label-free preparation may learn from."""
        folds = self.plan[0]
        return folds.train[folds.sizes.argmin()] if self.looks_forward else self.tested_cells(folds)

    @cached_property
    def unit(self) -> np.ndarray:
        """For each row, the independent unit that its loss counts towards."""
        n_rows, request = len(self.role), self.request
        if self.first_units is not None:
            return self.first_units
        if self.looks_forward and request.groups is None:
            times = np.arange(n_rows) if request.times is None else request.times
            count = min(max(n_rows // 5, 10), MOST_STRETCHES)
            edges = np.quantile(times[:: n_rows // 10**5 + 1], np.arange(1, count) / count)
            return np.searchsorted(edges, times).astype(np.int16)
        groups, folds = request.groups, self.plan[0]
        if (n_rows if groups is None else groups.max() + 1) <= MOST_UNITS:
            return (np.arange(n_rows) if groups is None else groups).astype(np.int16)
        # A pool stays inside one cell, so that a trial on only some folds is still paired.
        pools = MOST_UNITS // folds.n_cells
        if groups is None:
            within = np.tile(np.arange(pools, dtype=np.int16), n_rows // pools + 1)[:n_rows]
        else:
            within = (groups % pools).astype(np.int16)
        return folds.cell.astype(np.int16) * np.int16(pools) + within

    @cached_property
    def n_units(self) -> int:
        return int(self.unit.max()) + 1

    def within(self, spans: Sequence[Span]) -> list[Folds]:
        """The folds, trained on each span of the slices of their training rows."""
        request = self.request
        seed = [request.seed, request.repeat]
        return [
            folds.within(
                deal_slices(folds.cell, folds.learning, request.classes, request.groups, seed),
                spans,
            )
            for folds in self.plan
        ]

    def latest(self) -> "Splits":
        """Only the fold that trains on the longest history."""
        folds = self.plan[-1]
        return replace(self, plan=[folds.only(np.array([folds.sizes.argmax()]))])

    def again(self, repeat: int) -> "Splits":
        """The same test rows, with all that we shuffled ourselves shuffled anew."""
        request = replace(self.request, repeat=repeat)
        if request.run_splitter is not None or request.validates is not None or self.looks_forward:
            return replace(self, request=request)
        shuffled = make_splits(replace(request, role=self.role, test_size=0))
        return replace(shuffled, first_units=self.unit)

    def plainly_shuffled(self) -> "Splits":
        plain = replace(self.request, role=self.role, test_size=0, groups=None, times=None)
        return make_splits(plain)

    def on_rows(self, rows: np.ndarray) -> "Splits":
        request = self.request
        arrays = ("role", "classes", "groups", "times", "validates")
        taken = {name: _at(getattr(request, name), rows) for name in arrays}
        plan = [replace(folds, cell=folds.cell[rows]).filled() for folds in self.plan]
        return replace(self, plan=plan, request=replace(request, **taken), first_units=None)


def _at(values: np.ndarray | None, rows: np.ndarray | slice) -> Any:
    return None if values is None else values[rows]


def make_splits(request: Request) -> Splits:
    if not isinstance(request.test_size, Real) or not 0 <= request.test_size < 1:
        raise InputError(f"test_size must be a share from 0 to below 1, not {request.test_size!r}.")
    if request.validates is not None:
        splits = _as_given(request, request.validates)
    elif request.run_splitter is not None:
        splits = _by_splitter(request, request.run_splitter)
    elif not isinstance(request.cv, Integral) or request.cv < 2:
        raise InputError(f"cv must be 2 or more folds, or a splitter, not {request.cv!r}.")
    elif request.times is not None:
        splits = _forward(request, request.times)
    else:
        splits = _shuffled(request)
    plan = [folds for folds in splits.plan if len(folds.train)]
    if not plan:
        raise InputError("No fold has both training and validation rows. Split them another way.")
    return splits if len(plan) == len(splits.plan) else replace(splits, plan=plan)


def _deal(request: Request, folds: int) -> np.ndarray:
    """A fold for each learning row, then one number for test rows and one for unused rows."""
    everything = not request.role.any()
    rows = slice(None) if everything else np.flatnonzero(request.role == LEARN)
    classes, groups = _at(request.classes, rows), _at(request.groups, rows)
    count = len(request.role[rows])
    seed = [request.seed, request.repeat]
    available, what = count, "rows"
    if groups is not None:
        available, what = int(np.count_nonzero(np.bincount(groups))), "groups"
    if available < folds:
        raise InputError(f"Cannot make {folds} folds from {available} {what}. Use fewer folds.")
    if groups is None:
        hands = deal_rows(classes, count, folds, request.test_size, seed)
    else:
        hands = deal_groups(groups, classes, folds, request.test_size, seed)
    if everything:
        return hands
    cell = request.role.astype(hands.dtype) + (folds - 1)
    cell[rows] = hands
    return cell


def _shuffled(request: Request) -> Splits:
    count = int(request.cv)
    cell = _deal(request, count)
    if count <= 16:
        valid = np.eye(count, dtype=bool)
        plan = [Folds.of(cell, ~valid, valid).filled()]
    else:
        role = np.maximum(cell - (count - 1), 0)
        plan = list(from_indices(((cell != k, cell == k) for k in range(count)), role))
    kind = "shuffled" if request.classes is None else "shuffled, stratified"
    whole = "" if request.groups is None else " that keep each group together"
    return Splits(plan, request, f"{sum(len(folds.train) for folds in plan)} {kind} folds{whole}")


def _forward(request: Request, times: np.ndarray) -> Splits:
    """The first half of the history only trains. Each fold validates on a stretch of the rest."""
    count, learning = int(request.cv), request.role == LEARN
    shares = np.linspace(0.5, 1, count + 1) * (1 - request.test_size)
    # Rows of the same moment stay together, so the edges are times, not positions.
    edges = np.quantile(times[learning], shares, method="inverted_cdf")
    moments = np.unique(times[learning][:: len(times) // 10**5 + 1])
    if request.test_size and len(moments) > 2:
        edges = np.minimum(edges, moments[-2])
    cell = np.searchsorted(edges, times).astype(np.int16)
    cell[~learning] = count + request.role[~learning]
    if request.groups is not None:
        start = np.full(request.groups.max() + 1, count + 2, dtype=cell.dtype)
        np.minimum.at(start, request.groups, cell)
        cell[cell != start[request.groups]] = count + UNUSED
    stretch, fold = np.arange(count + 1), np.arange(count)[:, None]
    folds = Folds.of(cell, stretch <= fold, stretch == fold + 1).filled()
    if len(folds.train) == 0:
        raise InputError(
            "The rows cannot be split forward in time: there are too few distinct times."
            if request.groups is None
            else "No group starts after the first half of the history, so no split can keep both "
            "groups and time. Give only the one that new rows will differ in."
        )
    return Splits([folds], request, f"{len(folds.train)} folds that look forward in time", True)


def _as_given(request: Request, validates: np.ndarray) -> Splits:
    cell = np.where(request.role == LEARN, validates, request.role + 1).astype(np.int8)
    parts = [rows for rows in (cell == 0, cell == 1, cell == 2) if rows.any()]
    for earlier, later in ((a, b) for at, a in enumerate(parts) for b in parts[at + 1 :]):
        if (groups := request.groups) is not None and np.isin(groups[later], groups[earlier]).any():
            raise InputError(
                "The given split puts rows of one group in two parts. Drop one of them."
            )
        if (times := request.times) is not None and times[later].min() < times[earlier].max():
            raise InputError(
                'In time order, "train" must come before "cv", and "cv" before "test".'
            )
    folds = Folds.of(cell, np.array([[True, False]]), np.array([[False, True]])).filled()
    return Splits([folds], request, "the given split", request.times is not None)


def _by_splitter(request: Request, run: Callable[[np.ndarray], list[Any]]) -> Splits:
    role, rows = request.role.copy(), np.flatnonzero(request.role == LEARN)
    pairs = run(rows)
    when = rows if request.times is None else request.times[rows]
    forward = all(len(a) and len(b) and when[a].max() <= when[b].min() for a, b in pairs)
    if request.times is not None and not forward:
        raise InputError("The splitter's folds train on later times than they validate on.")
    if request.test_size:
        if forward:
            role[rows[when > np.quantile(when, 1 - request.test_size)]] = TEST
        else:
            role = np.maximum(_deal(request, 2) - 1, 0)
        rows = np.flatnonzero(role == LEARN)
        pairs = run(rows)
    plan = list(from_indices(((rows[a], rows[b]) for a, b in pairs), role))
    return Splits(plan, request, f"{len(pairs)} given folds", forward)
