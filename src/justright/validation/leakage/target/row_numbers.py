"""Find a running number that tells the target only because the rows were sorted by that."""

import numpy as np

from justright.validation.leakage.association import FEWEST_RUNS, count_runs, is_counter, is_sorted
from justright.validation.leakage.sample import Leak, Sample

SORTED_RUNS = 0.35  # of the runs of one class that a random order would give


def find_sorted_counter(sample: Sample) -> Leak | None:
    found = [
        name
        for name, values in sample.numbers.items()
        if name in sample.inputs and is_counter(values) and _sorts_target(sample, values)
    ]
    if not 0 < len(found) < len(sample.inputs):
        return None
    sentence = "{columns} number{s} the rows in the order of the target."
    return Leak(sentence, found, is_row_number=True)


def _sorts_target(sample: Sample, counter: np.ndarray) -> bool:
    y = sample.y[np.argsort(counter)]
    if not sample.n_classes:
        # Sorted random values rise in uneven steps, unlike a formula of the counter.
        return is_sorted(y) and np.abs(np.diff(y, 2)).sum() > 0.5 * np.ptp(y)
    by_chance = len(y) * (1 - np.square(np.bincount(y) / len(y)).sum())
    return by_chance >= FEWEST_RUNS and count_runs(y) < SORTED_RUNS * by_chance
