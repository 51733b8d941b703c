"""Permutation importance: how much the loss on unseen rows rises when a column is shuffled."""

from dataclasses import replace
from typing import Any

import numpy as np

from justright.analysis.errors.features import MOST_ANALYSED_COLUMNS, Features
from justright.table.rows import column_names, take_cells
from justright.table.sampling import thinned
from justright.table.transformer import offered_columns
from justright.thread_warnings import caught_warnings
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.refits.fit_data import FitData

# Each column is shuffled on up to this many rows, and on fewer where the columns are many.
MOST_SHUFFLED_ROWS, FEWEST_SHUFFLED_ROWS, SHUFFLED_IN_ALL = 1000, 150, 10_000
CELLS_AT_ONCE = 2_000_000


def measure_importances(
    evaluator: Evaluator, base: Incumbent, model: Any, features: Features
) -> dict[str, float]:
    """In the metric's units, largest first. `model` is the tested fit."""
    sample, candidate = evaluator.sample, base.candidate
    if candidate.is_frozen or sample.data.is_sparse or not evaluator.budget.has_time(1.0):
        return {}
    names = offered_columns(sample.data.X, candidate.columns)
    if len(names) > MOST_ANALYSED_COLUMNS:
        names = list(features.columns)
    n_rows = SHUFFLED_IN_ALL // (len(names) + 1)
    n_rows = int(np.clip(n_rows, FEWEST_SHUFFLED_ROWS, MOST_SHUFFLED_ROWS))
    # Only a given split's fit has been kept, so each other fold costs one.
    splits, rises, weights = sample.splits, [], []
    fits = [(folds, at) for folds in splits.plan for at in range(len(folds.train))]
    n_fits = min(len(splits.last_folds(n_rows)), 1 if evaluator.budget.is_slow else 3)
    try:
        for folds, at in fits[-n_fits:]:
            if not splits.is_given:
                model = sample.fit_rows(candidate, folds.rows(folds.train[at]))
            rows = thinned(folds.rows(folds.valid[at]), n_rows // n_fits)
            rises.append(_rises(sample, model, names, rows))
            weights.append(len(rows))
    except Exception:  # The model is the user's, and may refuse a row that mixes two others.
        return {}
    found = zip(names, np.average(rises, axis=0, weights=weights).tolist(), strict=True)
    return dict(sorted(found, key=lambda item: -item[1]))


def _rises(sample: Evaluator, model: Any, names: list[str], rows: np.ndarray) -> np.ndarray:
    """Many shuffled copies are predicted in one call, which costs more than its rows."""
    data, known = FitData.of(sample.scorer), column_names(sample.data.X)
    shuffled = np.random.default_rng(sample.splits.seed).permutation(rows)
    positions = np.array([-1, *map(known.index, names)])  # the first copy stays as it is
    n_calls = min(1 + len(positions) * len(rows) * len(known) // CELLS_AT_ONCE, len(positions))
    losses = []
    for batch in np.array_split(positions, n_calls):
        instead = {
            position: np.where(batch[:, None] == position, shuffled, rows).ravel()
            for position in batch[batch >= 0].tolist()
        }
        table = take_cells(data.X, np.tile(rows, len(batch)), instead)
        with caught_warnings():
            everything = np.arange(len(batch) * len(rows))
            found = replace(data, X=table).predict(model, everything, sample.splits.n_learning)
        losses += [data.loss(rows, each) for each in np.split(found, len(batch))]
    return np.array(losses[1:]) - losses[0]
