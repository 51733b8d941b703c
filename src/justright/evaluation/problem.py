"""A table with its target, splits and metric: what every analysis works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.evaluation.folds import Folds
from justright.evaluation.splits import UNUSED, Splits
from justright.evaluation.trial import Trial, per_weight, predicted
from justright.metrics.losses import Metric
from justright.models.arrays import Array
from justright.models.polynomial.solvers.objective import UNSEEN_CLASS_ROWS
from justright.models.polynomial.terms.blocks import Labels
from justright.models.polynomial.terms.loop import Loop, Piece, Runner
from justright.table.preparation import Preparation
from justright.table.rows import is_frame, is_sparse, take_rows
from justright.table.sampling import SAMPLE_ROWS, thinned
from justright.table.stream import Stream
from justright.table.transformer import column_choices, offered_columns


@dataclass(frozen=True, eq=False)
class Pool:
    """The used rows that are held in memory: all of them, or a sample from all along the table."""

    rows: np.ndarray  # their positions in the whole table, ascending
    table: Any

    def take(self, rows: np.ndarray) -> Any:
        """These rows of the table, which must be in the pool."""
        if len(rows) == len(self.rows):
            return self.table
        return take_rows(self.table, np.searchsorted(self.rows, rows))


@dataclass(frozen=True, eq=False)
class Problem:
    """`X`, `y`, `weight` and the splits all have an entry for every row, used or not.

    Each of the "pool" and the "sample" is a subset of the rows of a large table. The pool is what
    may be read at any time, even of a stream. The sample is a smaller part of it, for slow work.
    """

    X: Any  # as the user gave it
    pool: Pool
    columns: dict[str, Any]  # features, ignore and categorical, where they were given
    y: np.ndarray  # numbers or class positions, for every row; anything where it is unused
    classes: np.ndarray | None
    target: str
    weight: np.ndarray | None
    metric: Metric
    splits: Splits
    runner: Runner
    threads: int
    notes: list[str]
    is_flat: bool = False  # X was one-dimensional text, and a model is to get it so
    # What was found that a plain shuffle would leak, as a sentence; None if nothing was.
    leak: str | None = None
    known: tuple[Preparation, Array] | None = None  # the preparation and its matrix, if at hand

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def seed(self) -> int:
        return self.splits.request.seed

    @cached_property
    def rows(self) -> int:
        """How many rows are used, test rows included."""
        return int(self.splits.plan[0].counts[:-1].sum())

    @cached_property
    def learning_rows(self) -> int:
        return int(self.splits.plan[0].counts[:-2].sum())

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.X, Stream)

    def pooled_rows(self, cells: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
        """Up to `most` rows of the pool that lie in these cells of `splits.plan[0]`."""
        rows = self.pool.rows
        return thinned(rows[cells[self.splits.plan[0].cell[rows]]], most)

    def learn_preparation(self, cells: np.ndarray) -> Preparation:
        rows = self.pooled_rows(cells, len(self.pool.rows))
        return Preparation.learn(self.pool.take(rows), **self.columns)

    @cached_property
    def preparation(self) -> Preparation:
        return self.known[0] if self.known else self.learn_preparation(self.splits.origin_cells)

    @cached_property
    def matrix(self) -> Array:
        """Every row, prepared. Not to be asked of a stream."""
        return self.known[1] if self.known else self.preparation.transform(self.X)

    def prepared(self, rows: np.ndarray) -> Array:
        """Some rows of the pool, prepared."""
        if self.is_streamed:
            return self.preparation.transform(self.pool.take(rows))
        return self.matrix if len(rows) == len(self.y) else self.matrix[rows]

    def relearned(self, cells: np.ndarray) -> "Problem":
        """The same problem with its columns prepared from these cells of `splits.plan[0]`."""
        if self.preparation.is_identity and not self.is_streamed:
            return self.changed()
        return self.prepared_by(self.learn_preparation(cells))

    def prepared_by(self, preparation: Preparation) -> "Problem":
        matrix = None if self.is_streamed else preparation.transform(self.X)
        return replace(self, known=(preparation, matrix))

    def with_columns(self, columns: dict[str, Any]) -> "Problem":
        """With other column choices. What was ignored stays so: the target may be among it."""
        ignored = dict.fromkeys([*self.columns.get("ignore", ()), *columns.get("ignore", ())])
        return replace(self, columns=column_choices(columns | {"ignore": ignored}), known=None)

    def changed(self, **changes: Any) -> "Problem":
        """A copy that keeps the prepared columns, if they have been worked out."""
        if "preparation" not in vars(self):
            return replace(self, **changes)
        known = (self.preparation, None if self.is_streamed else self.matrix)
        return replace(self, known=known, **changes)

    def loop(self, folds: Folds, row_work: float = np.inf) -> Loop:
        """The solvers' way to pass over the prepared rows, with sums kept by these cells."""
        labels = Labels(self.y, folds.cell, self.weight, self.splits.unit)
        if not self.is_streamed:
            return Loop.over(self.matrix, labels, folds.n_cells, self.runner, row_work)
        pieces = [
            Piece(slice(part.start, part.start + part.n_rows), part, self.preparation.transform)
            for part in self.X.parts
            if part.n_rows
        ]
        return Loop(pieces, len(self.preparation.names), labels, folds.n_cells, self.runner)

    @cached_property
    def sample_rows(self) -> np.ndarray:
        """The rows that reference models, pictures and the decomposition are held to."""
        if self.learning_rows <= SAMPLE_ROWS and not self.is_streamed:
            return np.arange(len(self.y))
        return self.pooled_rows(self.splits.plan[0].learning)

    @cached_property
    def sample(self) -> "Problem":
        """The problem on `sample_rows`, with the same folds: itself, unless it is large."""
        rows = self.sample_rows
        if len(rows) == len(self.y) and not self.is_streamed:
            return self
        return self.on_rows(rows)

    def on_rows(self, rows: np.ndarray) -> "Problem":
        """On some rows of the pool, with the same folds and the same preparation."""
        table = self.pool.take(rows)
        known = (self.preparation, self.prepared(rows)) if self.can_prepare else None
        return replace(
            self,
            X=table,
            pool=Pool(np.arange(len(rows)), table),
            y=self.y[rows],
            weight=None if self.weight is None else self.weight[rows],
            splits=self.splits.on_rows(rows),
            known=known,
        )

    @cached_property
    def can_prepare(self) -> bool:
        """False for a table, such as free text, that only the user's own model can read."""
        try:
            return len(self.preparation.names) > 0
        except InputError:
            return False

    @property
    def offered(self) -> list[str]:
        return offered_columns(self.pool.table, self.columns)

    @property
    def needs_preparing(self) -> bool:
        return is_frame(self.X) or self.is_streamed or not self.preparation.is_identity

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.X)

    def model_input(self, table: Any) -> Any:
        """Rows of X in the shape that the user gave them."""
        return np.asarray(table)[:, 0] if self.is_flat else table

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def blank_predictions(self, n_rows: int) -> np.ndarray:
        return np.full((n_rows, self.n_classes) if self.n_classes else n_rows, np.nan)

    def by_unit(self, rows: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted sum of these rows' losses in each unit, and the weight in each."""
        unit, weight, count = self.splits.unit[rows], self.weights(rows), self.splits.n_units
        sums = np.bincount(unit, losses if weight is None else losses * weight, count)
        return sums, np.bincount(unit, weight, count).astype(float)

    def scored(self, predictions: np.ndarray, like: Trial) -> Trial:
        """A trial with these predictions for this problem's rows, NaN where there are none."""
        rows = predicted(predictions)
        sums, weights = self.by_unit(rows, self.metric.per_row(self.y[rows], predictions[rows]))
        losses = per_weight(sums, weights)
        return replace(like, losses=losses, weights=weights, predict=lambda: predictions)

    def on_sample(self, trial: Trial) -> Trial:
        """The same fits, scored on the sample's rows only."""
        return trial if self.sample is self else self.sample.scored(trial.predictions, trial)

    def constant(self, rows: np.ndarray) -> np.ndarray:
        """The best prediction that ignores X, from these rows."""
        y, weight = self.y[rows], self.weights(rows)
        if self.classes is not None:
            counts = np.bincount(y, weight, self.n_classes).astype(float)
            counts[counts == 0] = UNSEEN_CLASS_ROWS * counts.sum() / len(y)
            return counts / counts.sum()
        if self.metric.name == "mae":
            return np.quantile(y, 0.5, weights=weight, method="inverted_cdf")
        return np.average(y, weights=weight)

    def used_rows(self) -> np.ndarray:
        return np.flatnonzero(self.splits.role != UNUSED)
