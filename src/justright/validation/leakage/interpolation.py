"""Find rows that were interpolated between others before the split, as SMOTE makes them.

Such a row lies on the straight line between two of its neighbours, which measured rows all but
never do. Its parents then train the model that is validated on it.
"""

import numpy as np

from justright.table.sampling import thinned
from justright.validation.leakage.sample import Leak, Sample

NEIGHBOURS, PROBES, MOST_DIMENSIONS = 24, 300, 12
# Radians by which a line may bend: for rounded cells, and for those that were kept in full.
BENDS = (3e-2, 3e-3, 3e-4, 1e-5)
BY_CHANCE, LEAST_SHARE = 0.02, 0.1  # of the rows of a class
PASSES, BLOCK_ROWS = 3, 256


def find_interpolated_rows(sample: Sample) -> Leak | None:
    n = len(sample.y)
    classes = sample.y if sample.n_classes else np.zeros(n, int)
    members = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    members = [rows for rows in members if len(rows) > NEIGHBOURS]
    names = _fine_columns(sample)
    if not members or len(names) < 2:
        return None
    cells = np.array([sample.numbers[name] for name in names] + [sample.y] * (not sample.n_classes))
    points = cells.T / cells.std(axis=1)
    probes = max(PROBES // len(members), NEIGHBOURS)
    probed = [_least_bends(points[rows], thinned(len(rows), probes)) for rows in members]
    for bend in BENDS if sample.n_classes else BENDS[-1:]:
        shares, looser = (np.array([np.mean(one < b) for one in probed]) for b in (bend, 3 * bend))
        # Rows that line up by chance are many more at a looser limit. Interpolated ones are not.
        oversampled = (shares >= LEAST_SHARE) & (looser < 2 * shares)
        # Oversampling leaves the largest class alone, so that one shows what chance gives.
        if not oversampled.any() or (sample.n_classes and shares.min() > BY_CHANCE):
            continue
        made = [_between_others(points, members[at], bend) for at in np.flatnonzero(oversampled)]
        found = np.concatenate(made)
        if NEIGHBOURS <= len(found) < 0.98 * n:  # or the rows follow a line by nature
            sentence = f"{len(found):,} rows were interpolated between others, as by SMOTE."
            return Leak(sentence, names, found)
    return None


def _fine_columns(sample: Sample) -> list[str]:
    """Those with too many values to line up on a grid."""
    levels = {name: sample.codes[name].max() for name in sample.inputs if name in sample.numbers}
    finest = sorted(levels, key=levels.__getitem__, reverse=True)[:MOST_DIMENSIONS]
    # Among a few rounded columns, or with no class to compare with, rows line up by chance.
    least = min(len(sample.y) / 8, 500)
    if not sample.n_classes or sum(count > least for count in levels.values()) < 3:
        least = len(sample.y) * 0.6
    return [name for name in finest if levels[name] > least]


def _between_others(points: np.ndarray, rows: np.ndarray, bend: float) -> np.ndarray:
    """Made rows crowd out each other's parents as neighbours, so it takes a few passes."""
    left = rows
    for _ in range(PASSES):
        left = left[_least_bends(points[left], np.arange(len(left))) >= bend]
    return np.setdiff1d(rows, left)


def _least_bends(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """For each query, how far the straightest path through it, between two neighbours, bends."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(points)), algorithm="brute").fit(
        points
    )
    bends = []
    for block in np.array_split(queries, len(queries) // BLOCK_ROWS + 1):
        offsets = points[search.kneighbors(points[block], return_distance=False)]
        offsets -= points[block, None]
        # Rows that differ in a column or two line up easily.
        offsets[np.count_nonzero(offsets, axis=2) < min(3, points.shape[1])] = 0
        offsets /= np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-300
        # So do multiples of one row, such as the sales and costs of one product.
        outward = points[block] / (np.linalg.norm(points[block], axis=1, keepdims=True) + 1e-300)
        offsets[np.abs(offsets @ outward[..., None])[..., 0] > 1 - 1e-9] = 0
        cosines = (offsets @ offsets.transpose(0, 2, 1)).min(axis=(1, 2))
        bends.append(np.arccos(np.minimum(-cosines, 1)))
    return np.concatenate(bends)
