"""Which rows each fit trains on and validates on.

A *cell* is a set of rows that every fit treats alike, so a fit is a pair of masks over the cells.
Plain 5-fold validation has five fits and seven cells: the folds, the test rows and the unused
rows. A learning curve cuts each fold into smaller cells and fits it once for each size, or *slot*.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.models.polynomial.terms.blocks import cell_counts
from justright.validation.splitting.fold_assignment import SLICES, positions_by_code

# A pass keeps a Gram matrix for each cell, so a splitter with many folds takes several passes.
MOST_CELLS = 32
Span = tuple[int, int]  # slices from the first up to, not including, the second
WHOLE: Span = (0, SLICES)


@dataclass(frozen=True, eq=False)
class Folds:
    """Fits that can share one pass. The last two cells are the test rows and the unused rows."""

    cell: np.ndarray  # (n_rows,): each row's cell
    train: np.ndarray  # (n_fits, n_cells): the cells that each fit trains on
    valid: np.ndarray  # (n_fits, n_cells): and those that it validates on
    fold: np.ndarray  # (n_fits,): each fit's fold
    slot: np.ndarray  # (n_fits,): each fit's size in a learning curve, from 0; otherwise 0

    @classmethod
    def of(cls, cell: np.ndarray, train: np.ndarray, valid: np.ndarray, first: int = 0) -> "Folds":
        """From masks that lack the last two cells. The folds are numbered from `first`."""
        masks = np.zeros((2, len(train), train.shape[1] + 2), dtype=bool)
        masks[:, :, :-2] = train, valid
        fits = np.arange(len(train))
        return cls(cell, masks[0], masks[1], first + fits, np.zeros_like(fits))

    @property
    def n_cells(self) -> int:
        return self.train.shape[1]

    @property
    def learning(self) -> np.ndarray:
        return np.arange(self.n_cells) < self.n_cells - 2

    @property
    def testing(self) -> np.ndarray:
        return np.arange(self.n_cells) == self.n_cells - 2

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows in each cell."""
        return cell_counts(self.cell, self.n_cells)

    @property
    def sizes(self) -> np.ndarray:
        """The rows that each fit trains on."""
        return self.train @ self.counts

    def rows(self, cells: np.ndarray) -> np.ndarray:
        return np.flatnonzero(cells[self.cell])

    def only(self, fits: np.ndarray) -> "Folds":
        if fits.dtype == bool and fits.all():
            return self
        return Folds(
            self.cell, self.train[fits], self.valid[fits], self.fold[fits], self.slot[fits]
        )

    def filled(self) -> "Folds":
        """Without the fits that have nothing to train on or nothing to validate on."""
        return self.only((self.sizes > 0) & (self.valid @ self.counts > 0))

    def apart(self) -> list["Folds"]:
        """One fit at a time, each with as few cells as can be."""
        return [self.only(np.array([fit])).merged() for fit in range(len(self.train))]

    def merged(self) -> "Folds":
        """With cells that every fit treats alike made one."""
        count = self.n_cells - 2
        roles = self.train[:, :count] + 2 * self.valid[:, :count].astype(np.int8)
        numbers: dict[bytes, int] = {}
        number = [numbers.setdefault(role.tobytes(), len(numbers)) for role in roles.T]
        kept = [*(number.index(k) for k in range(len(numbers))), count, count + 1]
        renumber = np.array([*number, len(numbers), len(numbers) + 1], dtype=np.int16)
        cell = renumber[self.cell]
        return replace(self, cell=cell, train=self.train[:, kept], valid=self.valid[:, kept])

    def refined(self, band: np.ndarray, inside: np.ndarray) -> "Folds":
        """Each fit once for each slot, trained on some of its rows and validated as before.

        `band` numbers the rows' subsets, and `inside[fit, slot]` marks those to train on.
        """
        n_fits, n_slots, n_bands = inside.shape
        count = self.n_cells - 2
        cell: Any = self.cell.astype(np.int16 if self.n_cells * n_bands < 2**15 else np.int32)
        cell = np.where(cell < count, cell * n_bands + band, cell + count * (n_bands - 1))
        train = self.train[:, None, :count, None] & inside[:, :, None, :]
        valid = np.broadcast_to(self.valid[:, None, :count, None], train.shape)
        flat = (n_fits * n_slots, count * n_bands)
        return replace(
            Folds.of(cell, train.reshape(flat), valid.reshape(flat)),
            fold=self.fold.repeat(n_slots),
            slot=np.tile(np.arange(n_slots), n_fits),
        )

    def within(self, slices: np.ndarray, spans: Sequence[Span]) -> "Folds":
        """One slot for each span of slices."""
        cuts = np.unique([0, SLICES, *np.ravel(spans)])
        band = (np.searchsorted(cuts, np.arange(SLICES), side="right") - 1).astype(np.int8)
        inside = np.array([(cuts[:-1] >= low) & (cuts[1:] <= high) for low, high in spans])
        return self.refined(band[slices], np.tile(inside, (len(self.train), 1, 1))).filled()

    def leading(self, order: np.ndarray, sizes: np.ndarray) -> "Folds":
        """One slot for each size: a fit's first rows in `order`, or all that it has."""
        cell = self.cell[order]
        places = (np.flatnonzero(train[cell]) for train in self.train)
        ends = np.array([place[np.minimum(sizes, len(place)) - 1] + 1 for place in places])
        cuts = np.unique(ends)
        band = np.empty(len(order), dtype=np.int16)
        band[order] = np.arange(len(cuts) + 1).repeat(np.diff([0, *cuts, len(order)]))
        inside = np.append(cuts, len(order) + 1) <= ends[:, :, None]
        folds = self.refined(band, inside)
        # An empty cell can join any other, and most of them are empty.
        occupied = folds.counts > 0
        return replace(folds, train=folds.train & occupied, valid=folds.valid & occupied).merged()

    def _even_places(self, classes: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Sorted by these, every leading part of the rows draws evenly on each cell and class."""
        place = np.empty(len(self.cell))
        for rows in positions_by_code(self.cell, self.n_cells):
            rows = rng.permutation(rows)
            if classes is not None and len(rows):
                share = np.empty(len(rows))
                for own in positions_by_code(classes[rows], int(classes.max()) + 1):
                    share[own] = np.arange(len(own)) / max(len(own), 1)
                rows = rows[np.argsort(share, kind="stable")]
            place[rows] = np.arange(len(rows)) / max(len(rows), 1)
        return place

    def shuffled_order(
        self, classes: np.ndarray | None, groups: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """The rows in a random order: group by group, if there are groups."""
        if groups is None:
            place = self._even_places(classes, rng)
        else:
            place = rng.permutation(groups.max() + 1)[groups] + rng.random(len(groups))
        order = np.argsort(place, kind="stable")
        if classes is None:
            return order
        # Whichever cells a fit trains on, each class must come before any comes twice.
        first = np.zeros(len(order), dtype=bool)
        for train in self.train:
            own = np.flatnonzero(train[self.cell[order]])
            first[own[np.unique(classes[order[own]], return_index=True)[1]]] = True
        return np.concatenate([order[first], order[~first]])


def from_indices(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]], role: np.ndarray
) -> Iterator[Folds]:
    """Folds from (training rows, validation rows). `role` is 0, or 1 for test and 2 for unused."""
    cell, first = np.zeros(len(role), dtype=np.int16), 0
    history = np.zeros((0, 1), dtype=np.int8)  # (n_fits, n_cells): 1 trains, 2 validates

    def finished() -> Folds:
        numbered = np.where(role == 0, cell, history.shape[1] - 1 + role).astype(np.int8)
        return Folds.of(numbered, history & 1 > 0, history & 2 > 0, first).filled()

    for train, valid in pairs:
        if history.shape[1] > MOST_CELLS // 2:
            yield finished()
            cell, first = np.zeros_like(cell), first + len(history)
            history = np.zeros((0, 1), dtype=np.int8)
        # Cut each cell by what this fit does with its rows, and number the pieces that have any.
        code = np.zeros(len(role), dtype=np.int16)
        code[train] = 1
        code[valid] += 2
        code += 4 * cell
        seen = np.bincount(code, weights=role == 0) > 0
        cell = (np.cumsum(seen) - 1).clip(0).astype(np.int16)[code]
        kinds = np.flatnonzero(seen)
        history = np.vstack([history[:, kinds // 4], kinds % 4]).astype(np.int8)
    yield finished()


def only_folds(plan: list[Folds], numbers: Sequence[int]) -> list[Folds]:
    """The part of a plan that fits these folds."""
    kept = (folds.only(np.isin(folds.fold, numbers)) for folds in plan)
    return [folds for folds in kept if len(folds.fold)]
