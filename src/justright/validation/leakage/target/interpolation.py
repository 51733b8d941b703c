"""Find rows that were interpolated between others before the split, as SMOTE makes them.

Such a row lies on the straight line between two of its neighbours, which measured rows all but
never do. Its parents then train the model that is validated on it.
"""

from dataclasses import dataclass

import numpy as np

from justright.table.sampling import thinned
from justright.validation.leakage.association import FINE_LEVELS
from justright.validation.leakage.sample import Leak, Sample

NEIGHBOURS, PROBES, MOST_DIMENSIONS = 24, 300, 12
# Radians by which a line may bend: for rounded cells, and for those that were kept in full.
BENDS = (3e-2, 3e-3, 3e-4, 1e-5)
BY_CHANCE, LEAST_SHARE = 0.02, 0.1  # of the rows of a class
PASSES, BLOCK_ROWS = 3, 256


@dataclass(frozen=True)
class _Points:
    whole: np.ndarray  # (n, p), in the table's own units, in which SMOTE chose the neighbours
    fine: np.ndarray  # (n, d), scaled: the columns in which lines are sought
    is_new: np.ndarray  # (n,): the row has values that few others have, so it is on no grid

    def least_bends(self, rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """For each query, how far the straightest path through it, between two rows, bends."""
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows)), algorithm="brute")
        search.fit(self.whole[rows])
        bends = []
        for block in np.array_split(queries, len(queries) // BLOCK_ROWS + 1):
            near = rows[search.kneighbors(self.whole[block], return_distance=False)]
            steps = _unit(self.fine[near] - self.fine[block, None])
            # Rows that differ in a column or two line up easily. So do multiples of one row, such
            # as the sales and costs of one product.
            is_multiple = np.abs(steps @ _unit(self.fine[block])[..., None])[..., 0] > 1 - 1e-9
            steps[is_multiple | (np.count_nonzero(steps, axis=2) < min(3, steps.shape[2]))] = 0
            cosines = (steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2))
            bends.append(np.arccos(np.minimum(-cosines, 1)))
        return np.where(self.is_new[queries], np.concatenate(bends), np.pi)

    def between_others(self, rows: np.ndarray, bend: float) -> np.ndarray:
        """Made rows crowd out each other's parents as neighbours, so it takes a few passes."""
        left = rows
        for _ in range(PASSES):
            left = left[self.least_bends(left, left) >= bend]
        return np.setdiff1d(rows, left)


def find_interpolated_rows(sample: Sample) -> Leak | None:
    n = len(sample.y)
    classes = sample.y if sample.n_classes else np.zeros(n, int)
    members = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    members = [rows for rows in members if len(rows) > NEIGHBOURS]
    numbers = {name: sample.numbers[name] for name in sample.inputs if name in sample.numbers}
    names = _fine_columns(sample, numbers)
    if not members or len(names) < 2:
        return None
    whole = np.transpose(list(numbers.values()))
    fine = np.transpose([numbers[name] for name in names] + [sample.y] * (not sample.n_classes))
    rare = [np.bincount(sample.codes[name])[sample.codes[name]] <= 3 for name in names]
    points = _Points(whole - whole.mean(axis=0), fine / fine.std(axis=0), np.sum(rare, axis=0) >= 2)

    probes = max(PROBES // len(members), NEIGHBOURS)
    probed = [points.least_bends(rows, thinned(rows, probes)) for rows in members]
    for bend in BENDS if sample.n_classes and len(names) > 2 else BENDS[-1:]:
        shares, looser = (np.array([np.mean(one < b) for one in probed]) for b in (bend, 3 * bend))
        # Rows that line up by chance are many more at a looser limit. Interpolated ones are not.
        oversampled = np.flatnonzero((shares >= LEAST_SHARE) & (looser < 2 * shares))
        # Oversampling leaves the largest class alone, so that one shows what chance gives.
        if not len(oversampled) or (sample.n_classes and shares.min() > BY_CHANCE):
            continue
        found = np.concatenate([points.between_others(members[at], bend) for at in oversampled])
        if NEIGHBOURS <= len(found) < 0.98 * n:  # or the rows follow a line by nature
            sentence = f"{len(found):,} rows were interpolated between others, as by SMOTE."
            return Leak(sentence, names, found)
    return None


def _fine_columns(sample: Sample, numbers: dict[str, np.ndarray]) -> list[str]:
    """Those of most values. Whole numbers were rounded after any interpolation, which bends it."""
    levels = {name: sample.codes[name].max() for name in numbers if (numbers[name] % 1).any()}
    finest = sorted(levels, key=levels.__getitem__, reverse=True)[:MOST_DIMENSIONS]
    return [name for name in finest if levels[name] >= max(FINE_LEVELS, levels[finest[0]] / 8)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)
