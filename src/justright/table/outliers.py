"""A few values too far out to belong to their column, however heavy its tail is."""

import numpy as np

from justright.table.sampling import thinned

_MOST_OUTLIERS = 20  # and at most 1% of the rows, or 3
_TAIL_ROWS = 30
_LEAST_RATIO = 5  # of an outlier's distance from the median to that of the next value
_LEAST_SPACING = 9  # of an exponential with mean 1: 4 in 10,000 exceed it, given 30 rows


def find_outliers(values: np.ndarray) -> np.ndarray:
    """The positions of the absurd ones among finite values.

    Take the distances from the median on one side, d₁ ≥ d₂ ≥ …. In a power-law tail, the spacings
    k log(dₖ / dₖ₊₁) are exponential with one mean (Rényi; that mean is Hill's estimator), and in
    a lighter tail they shrink towards its end. A spacing far above those after it cuts off k rows.
    """
    most = int(np.clip(len(values) // 100, 3, _MOST_OUTLIERS))
    sample = np.sort(values[thinned(len(values))])
    middle, depth = len(sample) // 2, min(most + _TAIL_ROWS, len(sample) // 4)
    found = []
    for in_tail in (values >= sample[-1 - depth], values <= sample[depth]):
        rows = np.flatnonzero(in_tail)
        distances = np.abs(values[rows] - float(sample[middle]))
        order = np.argsort(-distances)[: min(depth + 1, np.count_nonzero(distances))]
        found.append(rows[order[: _count_cut_off(distances[order], most)]])
    return np.sort(np.concatenate(found))


def _count_cut_off(distances: np.ndarray, most: int) -> int:
    gaps = -np.diff(np.log(distances))
    spacings = gaps * np.arange(1, len(distances))
    for count in range(min(most, len(gaps) - _TAIL_ROWS // 3), 0, -1):
        usual = spacings[count:].mean()
        if gaps[count - 1] > np.log(_LEAST_RATIO) and spacings[count - 1] > _LEAST_SPACING * usual:
            return count
    return 0
