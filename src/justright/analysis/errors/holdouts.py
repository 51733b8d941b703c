"""The rows that a mismatch is measured between, and the fits that move rows across."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from justright.table.sampling import thinned
from justright.validation.cv_result import Predictions
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.splitting.folds import from_indices
from justright.validation.splitting.splits import LEARN, TEST, UNUSED, Pairs

FEWEST_COMPARED, MOST_COMPARED = 30, 2000  # rows
TRAIN_DEV_FOLDS = 5
# In time order, a fit on this share of the history, and the rows up to the second, show how the
# model does before anything has had long to drift.
EARLY_HISTORY = (0.3, 0.45)


@dataclass(frozen=True, eq=False)
class Holdout:
    """Rows that may differ from those that a fit was trained on."""

    name: str  # "validation", "test" or "latest"
    train: np.ndarray  # masks over all rows
    held: np.ndarray
    predictions: Predictions  # of some of the held rows, in memory


def holdouts(evaluator: Evaluator, base: Incumbent, model: Any) -> Iterator[Holdout]:
    """The user's own validation and test rows, or the latest in time. `model` is the tested fit."""
    splits, folds = evaluator.splits, evaluator.splits.plan[-1]
    is_own = splits.n_folds == 1 and (splits.is_given or not splits.looks_forward)
    tested = evaluator.rows_in_memory(splits.test_cells, MOST_COMPARED)
    is_chosen = splits.looks_forward or evaluator.data.parts is not None
    has_test = is_chosen and len(tested) >= FEWEST_COMPARED
    if is_own or (splits.looks_forward and not has_test):
        train, held = folds.train[-1][folds.cell], folds.valid[-1][folds.cell]
        predictions = within(evaluator, base.result.predictions, held)
        if len(predictions.ids) >= FEWEST_COMPARED:
            yield Holdout("validation" if is_own else "latest", train, held, predictions)
    if has_test:
        train = splits.training_cells[splits.plan[0].cell]
        predictions = Predictions(tested, evaluator.predict(model, tested))
        yield Holdout("test", train, splits.role == TEST, predictions)


def within(evaluator: Evaluator, predictions: Predictions, among: np.ndarray) -> Predictions:
    """Those of the marked rows that are in memory, as far as a comparison needs them."""
    rows = np.intersect1d(predictions.ids[among[predictions.ids]], evaluator.data.memory.rows)
    rows = thinned(rows, MOST_COMPARED)
    return Predictions(rows, predictions.at(rows))


def train_dev(evaluator: Evaluator, base: Incumbent, holdout: Holdout, model: Any) -> Predictions:
    """Of rows like the training rows. They are unseen, unless a frozen model has none such."""
    splits, train = evaluator.splits, holdout.train
    marked = splits.request.train_dev
    if holdout.name == "test" and marked is None and not splits.looks_forward:
        return within(evaluator, base.result.predictions, splits.role == LEARN)
    if marked is not None or base.candidate.is_frozen:
        rows = evaluator.data.memory.rows
        rows = thinned(rows[(train if marked is None else marked)[rows]], MOST_COMPARED)
        return Predictions(rows, evaluator.predict(model, rows))
    if splits.looks_forward:
        pairs = [_forward(evaluator, train, *EARLY_HISTORY)]
    else:
        fold = _fold_by_unit(evaluator, train, TRAIN_DEV_FOLDS)
        needed = ceil(TRAIN_DEV_FOLDS * len(holdout.predictions.ids) / 2 / train.sum())
        pairs = [(train & (fold != k), fold == k) for k in range(min(needed, TRAIN_DEV_FOLDS))]
    return within(evaluator, refit(evaluator, base, holdout, pairs), train)


def halves(evaluator: Evaluator, holdout: Holdout) -> Pairs:
    """The held rows to learn from and to score on: each half in turn, or the earlier and later."""
    if evaluator.splits.looks_forward:
        earlier, later = _forward(evaluator, holdout.held, 0.5, 1)
        if later.any():
            return [(earlier, later)]
    side = _fold_by_unit(evaluator, holdout.held, 2)
    return [(side == 0, side == 1), (side == 1, side == 0)]


def refit(evaluator: Evaluator, base: Incumbent, holdout: Holdout, pairs: Pairs) -> Predictions:
    """The model's predictions, from each pair's training rows. A fit that fails gives none."""
    splits = evaluator.splits
    role = np.where((splits.role == LEARN) | holdout.held, LEARN, UNUSED).astype(np.int8)
    plan = [folds for folds in from_indices(pairs, role) if len(folds.train)]
    if not plan:
        return Predictions.joined([])
    own = evaluator.with_splits(replace(splits, plan=plan, first_units=splits.unit))
    ((result,),) = own.evaluate_subsets(
        [base.candidate], plan, 1, "Measuring the mismatch", n_scored=0, predicted_slots=[0]
    )
    return result.predictions


def _forward(
    evaluator: Evaluator, marked: np.ndarray, first: float, last: float
) -> tuple[np.ndarray, np.ndarray]:
    """The marked rows up to one quantile of their times, and other groups' up to a second."""
    times, groups = evaluator.data.times, evaluator.data.groups
    times = np.arange(len(marked)) if times is None else times
    start, end = np.quantile(times[marked], [first, last])
    earlier, later = marked & (times <= start), marked & (times > start) & (times <= end)
    return earlier, later if groups is None else later & ~np.isin(groups, groups[earlier])


def _fold_by_unit(evaluator: Evaluator, marked: np.ndarray, count: int) -> np.ndarray:
    """A fold for each marked row that keeps its group together, and -1 for the others."""
    units, position = np.unique(evaluator.splits.unit[marked], return_inverse=True)
    fold = np.full(len(marked), -1, dtype=np.int8)
    order = np.random.default_rng(evaluator.splits.seed).permutation(len(units))
    fold[marked] = order[position] % count
    return fold
