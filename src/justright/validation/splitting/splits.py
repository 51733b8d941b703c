"""Which rows are tested, and how the others are folded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.validation.splitting.fold_assignment import assign_groups, assign_rows, assign_slices
from justright.validation.splitting.folds import MOST_CELLS, Folds, Span, from_indices

LEARN, TEST, UNUSED = 0, 1, 2  # a row's role: learning rows are those that are folded
MOST_UNITS = 1024  # for which losses are kept; rows or groups beyond that are pooled
MOST_STRETCHES = 120  # of time, which are the units of a series
LONE_UNIT_PARTS = 20
Pairs = list[tuple[np.ndarray, np.ndarray]]  # each fold's training and validation rows


@dataclass(frozen=True, eq=False)
class SplitRequest:
    """How the rows are to be split. Each array has an entry for every row of the table."""

    role: np.ndarray  # LEARN, or already TEST or UNUSED
    classes: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    validates: np.ndarray | None  # the "cv" rows of a given split
    cv: Any
    test_size: float
    seed: int
    repeat: int = 0  # counts the fresh shuffles of the same seed
    # Runs the user's splitter on some rows, and gives positions among them.
    run_splitter: Callable[[np.ndarray], Pairs] | None = None
    train_dev: np.ndarray | None = None  # rows like a given split's "train", which no fold uses

    @property
    def is_plain(self) -> bool:
        """Whether nothing was said of how the rows go together, so that they would be shuffled."""
        given = (self.groups, self.times, self.validates, self.run_splitter)
        return all(each is None for each in given) and not (self.role == TEST).any()


@dataclass(frozen=True, eq=False)
class Splits:
    plan: list[Folds]  # more than one only if there are too many folds for one pass
    request: SplitRequest
    description: str
    looks_forward: bool = False  # every fold validates on later rows than it trains on
    first_units: np.ndarray | None = None  # of the splits that these were derived from

    @cached_property
    def role(self) -> np.ndarray:
        folds = self.plan[0]
        return np.maximum(folds.cell - (folds.n_cells - 3), 0).astype(np.int8, copy=False)

    @property
    def n_folds(self) -> int:
        return sum(len(folds.train) for folds in self.plan)

    @property
    def seed(self) -> int:
        return self.request.seed

    @cached_property
    def n_rows(self) -> int:
        """How many rows are used, test rows included."""
        return int(self.plan[0].counts[:-1].sum())

    @cached_property
    def n_learning(self) -> int:
        return int(self.plan[0].counts[:-2].sum())

    @property
    def is_given(self) -> bool:
        """Whether the user named the training and the validation rows."""
        return self.request.validates is not None

    @property
    def fold_numbers(self) -> list[int]:
        return [fold for folds in self.plan for fold in folds.fold.tolist()]

    def last_folds(self, n_rows: int) -> list[int]:
        """Enough folds to hold this many validation rows, or else all."""
        return self.fold_numbers[-ceil(self.n_folds * n_rows / self.n_learning) :]

    @cached_property
    def fold_of_row(self) -> np.ndarray:
        """The last fold that validates on each row, or -1."""
        found = np.full(len(self.role), -1, dtype=np.int32)
        for folds in self.plan:
            by_cell = np.where(folds.valid, folds.fold[:, None], -1).max(axis=0, initial=-1)
            np.maximum(found, by_cell[folds.cell], out=found)
        return found

    @property
    def learning_cells(self) -> np.ndarray:
        """This and the following sets of cells are those of `plan[0]`."""
        return self.plan[0].learning

    @property
    def test_cells(self) -> np.ndarray:
        return self.plan[0].testing

    @property
    def used_cells(self) -> np.ndarray:
        return self.learning_cells | self.test_cells

    @property
    def training_cells(self) -> np.ndarray:
        """What the tested fit trains on: all but the test rows, or a given split's "train"."""
        return self.plan[0].train[0] if self.is_given else self.learning_cells

    @property
    def origin_cells(self) -> np.ndarray:
        """The cells that label-free preparation may learn from."""
        folds = self.plan[0]
        return folds.train[folds.sizes.argmin()] if self.looks_forward else self.training_cells

    def rows(self, cells: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """The rows in these cells: all of them, or those `among` some rows."""
        folds = self.plan[0]
        return folds.rows(cells) if among is None else among[cells[folds.cell[among]]]

    @cached_property
    def unit(self) -> np.ndarray:
        """For each row, the unit that its loss counts towards. Units are taken as independent."""
        if self.first_units is not None:
            return self.first_units
        by_time = self.looks_forward and self.request.groups is None
        unit = self._stretches() if by_time else self._rows_or_groups()
        if by_time or self.request.groups is not None:
            validated = np.zeros(len(unit), dtype=bool)
            for folds in self.plan:
                validated |= (folds.valid.sum(axis=0) > 0)[folds.cell]
            for rows in (validated, self.role == TEST):
                # One year or one group shows no spread, so the spread of its rows must serve.
                if len(own := unit[rows]) and own.min() == own.max():
                    unit[rows] = unit.max() + 1 + np.arange(len(own)) % LONE_UNIT_PARTS
        return unit

    def _stretches(self) -> np.ndarray:
        times = np.arange(len(self.role)) if self.request.times is None else self.request.times
        used = times[self.role != UNUSED]
        count = min(max(len(used) // 5, 10), MOST_STRETCHES)
        edges = np.quantile(used[:: len(used) // 10**5 + 1], np.arange(1, count) / count)
        return np.searchsorted(edges, times).astype(np.int16)

    def _rows_or_groups(self) -> np.ndarray:
        groups, folds = self.request.groups, self.plan[0]
        n_rows = len(folds.cell)
        if (n_rows if groups is None else groups.max() + 1) <= MOST_UNITS:
            return (np.arange(n_rows) if groups is None else groups).astype(np.int16)
        # A unit stays inside one cell, so that a trial on only some folds is still paired.
        per_cell = MOST_UNITS // folds.n_cells
        if groups is None:
            within = np.tile(np.arange(per_cell, dtype=np.int16), n_rows // per_cell + 1)[:n_rows]
        else:
            within = (groups % per_cell).astype(np.int16)
        return folds.cell.astype(np.int16) * np.int16(per_cell) + within

    @cached_property
    def n_units(self) -> int:
        return int(self.unit.max()) + 1

    def within(self, spans: Sequence[Span]) -> list[Folds]:
        """Each fold once for each span, trained on only that part of its training rows."""
        request = self.request
        seed = [request.seed, request.repeat]
        return [
            folds.within(
                assign_slices(folds.cell, folds.learning, request.classes, request.groups, seed),
                spans,
            )
            for folds in self.plan
        ]

    def latest(self) -> "Splits":
        """Only the fold that trains on the longest history."""
        folds = self.plan[-1]
        return replace(
            self, plan=[folds.only(np.array([folds.sizes.argmax()]))], first_units=self.unit
        )

    def again(self, repeat: int) -> "Splits":
        """The same test rows, with all that we shuffled ourselves shuffled anew."""
        request = replace(self.request, repeat=repeat)
        if request.run_splitter is not None or self.is_given or self.looks_forward:
            return replace(self, request=request)
        # The test rows may have left fewer groups than the folds that were asked for.
        count = max(self.n_folds, 2)
        shuffled = split_rows(replace(request, role=self.role, test_size=0, cv=count))
        return replace(shuffled, first_units=self.unit)

    def plainly_shuffled(self) -> "Splits":
        plain = replace(self.request, role=self.role, test_size=0, groups=None, times=None)
        return split_rows(plain)

    def on_rows(self, rows: np.ndarray) -> "Splits":
        request = self.request
        arrays = ("role", "classes", "groups", "times", "validates", "train_dev")
        taken = {name: _at(getattr(request, name), rows) for name in arrays}
        plan = [replace(folds, cell=folds.cell[rows]).filled() for folds in self.plan]
        return replace(self, plan=plan, request=replace(request, **taken), first_units=None)


def _at(values: np.ndarray | None, rows: np.ndarray | slice) -> Any:
    return None if values is None else values[rows]


def split_rows(request: SplitRequest) -> Splits:
    if not isinstance(request.test_size, Real) or not 0 <= request.test_size < 1:
        raise InputError(f"test_size must be a share from 0 to below 1, not {request.test_size!r}.")
    if request.validates is not None:
        splits = _as_given(request, request.validates)
    elif request.run_splitter is not None:
        splits = _by_splitter(request, request.run_splitter)
    elif request.times is not None:
        splits = _forward(request, request.times)
    else:
        splits = _shuffled(request)
    plan = [folds for folds in splits.plan if len(folds.train)]
    if not plan:
        raise InputError("No fold has both training and validation rows. Split them another way.")
    return splits if len(plan) == len(splits.plan) else replace(splits, plan=plan)


def _assign(request: SplitRequest, folds: int) -> np.ndarray:
    """Each row's cell: its fold, or `folds` for a test row and `folds + 1` for an unused one."""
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
        assigned = assign_rows(classes, count, folds, request.test_size, seed)
    else:
        assigned = assign_groups(groups, classes, folds, request.test_size, seed)
    if everything:
        return assigned
    cell = request.role.astype(assigned.dtype) + (folds - 1)
    cell[rows] = assigned
    return cell


def _shuffled(request: SplitRequest) -> Splits:
    count = int(request.cv)
    cell = _assign(request, count)
    if count <= MOST_CELLS // 2:
        valid = np.eye(count, dtype=bool)
        plan = [Folds.of(cell, ~valid, valid).filled()]
    else:
        role = np.maximum(cell - (count - 1), 0)
        plan = list(from_indices(((cell != k, cell == k) for k in range(count)), role))
    kind = "shuffled" if request.classes is None else "shuffled, stratified"
    whole = "" if request.groups is None else " that keep each group together"
    return Splits(plan, request, f"{sum(len(folds.train) for folds in plan)} {kind} folds{whole}")


def _forward(request: SplitRequest, times: np.ndarray) -> Splits:
    """The first half of the history only trains. Each fold validates on a stretch of the rest."""
    count, learning = int(request.cv), request.role == LEARN
    shares = np.linspace(0.5, 1, count + 1) * (1 - request.test_size)
    # Rows of the same moment stay together, so the edges are times, not positions.
    edges = np.quantile(times[learning], shares, method="inverted_cdf")
    moments = np.unique(times[learning][:: len(times) // 10**5 + 1])
    if request.test_size and len(moments) > 2:
        edges = np.minimum(edges, moments[-2])
    if len(earlier := moments[moments < edges[-1]]):
        # A moment that holds many of the rows must not leave none to validate on.
        edges[0] = min(edges[0], earlier[-1])
    cell = np.searchsorted(edges, times).astype(np.int16)
    cell[~learning] = np.int16(count) + request.role[~learning]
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


def _as_given(request: SplitRequest, validates: np.ndarray) -> Splits:
    part = validates if request.train_dev is None else validates + 2 * request.train_dev
    cell = np.where(request.role == LEARN, part, request.role + 2).astype(np.int8)
    train, valid = np.eye(3, dtype=bool)[:2, None]
    folds = Folds.of(cell, train, valid).filled()
    return Splits([folds], request, "the given split", request.times is not None)


def _by_splitter(request: SplitRequest, run: Callable[[np.ndarray], Pairs]) -> Splits:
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
            role = np.maximum(_assign(request, 2) - 1, 0)
        rows = np.flatnonzero(role == LEARN)
        pairs = run(rows)
    plan = list(from_indices(((rows[a], rows[b]) for a, b in pairs), role))
    return Splits(plan, request, f"{len(pairs)} given folds", forward)
