"""Find rows that are almost equal, such as repeated measurements of one subject.

They show as a gap in the distances: a row has a few close neighbours, and then none. A sample
of rows, the queries, is examined for such a gap. If there is one, all rows that are closer to
each other than the gap are linked into groups.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from justright.validation.leakage.association import FINE_LEVELS
from justright.validation.leakage.dependence.exact_duplicates import (
    LARGEST_GROUP,
    LEAST_GROUPS,
    row_hashes,
)

# Where a few queries show a hint of a gap, many are asked, so that their luck does not decide.
FEW_QUERIES, MANY_QUERIES, HINT = 200, 1600, 1.0
# More queries than this add no evidence: they would show up the model's own small errors.
MOST_INDEPENDENT = 500
PROBE_ROWS = 20_000  # a longer table is searched in full only if this many rows show duplicates
REFERENCE_GAPS = 16  # the further neighbours that show what a usual gap is
STANDARD_ERRORS = 4.3  # the evidence that a gap shared by many queries needs
WIDE_GAPS = ((4, 0.3), (6, 0.12), (9, 0.06), (14, 0.03))  # −log p, in this share of the rows
BLOCK_ROWS = 2048

TREES, LEAF_ROWS = 8, 256  # of the random projection trees that link a long table
LINKS = 8  # a row's nearest neighbours are enough to hold its group together


def near_duplicates(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A group code per row, if enough have near-duplicates. `columns` is (n_columns, n_rows)."""
    n = columns.shape[1]
    if n > 1.5 * PROBE_ROWS and near_duplicates(_middle_rows(columns), rng) is None:
        return None
    # Groups that are few and large are clusters of the population, and not repeats.
    most = int(min(1.5 * np.sqrt(n), n / 12, 100))
    if most < 2:
        return None
    points, resolution = _scaled_points(columns)
    if points.shape[1] < 2:
        return None
    lowest = points.min(axis=0)
    # An order that depends neither on that of the rows nor on units.
    order = np.argsort(points @ rng.standard_normal(points.shape[1], dtype=np.float32))
    points = points[order]
    for count in (FEW_QUERIES, MANY_QUERIES):
        queries = np.linspace(0, n - 1, min(n, count)).astype(int)
        distances = _nearest_distances(points, queries, most + REFERENCE_GAPS)
        # A row that is zero in most columns has its neighbours in the space of the others.
        dimensions = np.sum(points[queries] > lowest, axis=1).clip(1)
        scores = _gap_scores(distances, dimensions, resolution, most)
        if n <= count or _evidence(scores, n).max() < HINT:
            break

    counts = _count_before_gap(distances, scores, n)
    if counts is None:
        return None
    # One radius serves all rows: the one that parts most of them from their next neighbours.
    rows = np.flatnonzero(counts)
    inner, outer = distances[rows, counts[rows] - 1], distances[rows, counts[rows]]
    middles = (inner + outer) / 2
    parted = ((inner[:, None] < middles) & (middles < outer[:, None])).sum(axis=0)
    radius = np.median(middles[parted >= 0.95 * parted.max()])
    if n > BLOCK_ROWS and np.median(counts[rows]) == 1:
        # Scattered pairs in a long table must not sweep up its crowded parts.
        radius = min(radius, np.quantile(distances[:, 0], min(2.5 * np.mean(counts > 0), 1)))
    largest = min(4 * np.quantile(counts[rows] + 1, 0.9), LARGEST_GROUP * n)
    return _link(points, float(radius), float(largest), rng)[np.argsort(order)]


def _middle_rows(columns: np.ndarray) -> np.ndarray:
    """The rows in the middle of the most varied column. A random sample would part duplicates."""
    varied = np.count_nonzero(np.diff(np.sort(columns[:, :BLOCK_ROWS])), axis=1).argmax()
    start = (columns.shape[1] - PROBE_ROWS) // 2
    return columns.take(np.argsort(columns[varied])[start : start + PROBE_ROWS], axis=1)


def _scaled_points(columns: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows as float32 points, and the squared distance that rounding alone can open as a gap.

    Each column is spread evenly over (−½, ½) through a few quantiles of its distinct values.
    That tames tails and lumps, and unlike ranks it leaves close values close.
    """
    n = columns.shape[1]
    ordered = np.sort(columns)
    first = np.ones(ordered.shape, dtype=bool)
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    levels = first.sum(axis=1)
    used = _distance_columns(columns, levels, (ordered == ordered[:, :1]).mean(axis=1))

    points = np.empty((used.sum(), n), dtype=np.float32)
    for point, j in zip(points, np.flatnonzero(used), strict=True):
        values = ordered[j, first[j]]
        knots = np.arange(17) * (levels[j] - 1) // 16
        point[:] = np.interp(columns[j], values[knots], (knots + 0.5) / levels[j] - 0.5)
    rounded = levels[used & (levels < n / 2)]
    if len(rounded):
        return points.T, 3 / rounded.min() ** 2
    if len(points) >= 16:
        # Among many columns, rows near the centre are everyone's neighbours. A sphere has none.
        points /= np.linalg.norm(points, axis=0) + 1e-9
    return points.T, 1e-7 * len(points)


def _distance_columns(columns: np.ndarray, levels: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Which columns to measure distances in, given their numbers of distinct values.

    As a rule only measurements, since rows that share a few categories are no duplicates. `lowest`
    is the share of the rows in which each column has its least value.
    """
    fine = levels >= FINE_LEVELS
    # Sharing dozens of categories is evidence, though.
    if (lowest * (1 - lowest))[~fine].sum() >= 3 or np.sum((levels > 2) & ~fine) >= 10:
        return levels > 1
    # Measurements that recur exactly are the settings of an experiment, and tell nothing.
    n = columns.shape[1]
    if (
        fine.any()
        and levels.max() < 0.7 * n
        and len(np.unique(row_hashes(columns[fine].T))) < 0.7 * n
    ):
        return np.zeros_like(fine)
    return fine


def _distance_factors(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the first times columns of the second are squared distances: |a|² − 2ab + |b|²."""
    norms = np.einsum("ij,ij->i", points, points)
    ones = np.ones_like(norms)
    return np.column_stack([-2 * points, norms, ones]), np.vstack([points.T, ones, norms])


def _nearest_distances(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """(n_queries, k): squared distances from some of the points to their nearest others.

    Blocks are merged by their minimum, which is far quicker than selection. It loses a few
    neighbours in a hundred at random, and that leaves the law of the gaps as it is.
    """
    left, right = _distance_factors(points)
    nearest = left[queries] @ right[:, :BLOCK_ROWS]
    for start in range(BLOCK_ROWS, len(points), BLOCK_ROWS):
        block = left[queries] @ right[:, start : start + BLOCK_ROWS]
        merged = nearest[:, : block.shape[1]]
        np.minimum(merged, block, out=merged)
    nearest.partition(k)
    return np.maximum(np.sort(nearest[:, : k + 1])[:, 1:], 0).astype(float)


def _gaps(distances: np.ndarray, resolution: float) -> np.ndarray:
    """k·log(dₖ₊₁/dₖ) for k = 1, 2 …

    For independent rows and squared distances these are exponential with mean 2 / dimension,
    whatever the density.
    """
    return np.diff(np.log(distances + resolution)) * np.arange(1, distances.shape[1])


def _gap_scores(
    distances: np.ndarray, dimensions: np.ndarray, resolution: float, most: int
) -> np.ndarray:
    """(n_queries, most − 1): −log p of each query's gap after 1, 2 … neighbours."""
    k = np.arange(1, most)
    gaps = _gaps(distances, resolution)
    sums = np.insert(gaps.cumsum(axis=1), 0, 0, axis=1)
    # The dimension may change with the scale, as on a spiral, so a gap must stand out from those
    # before it as well as from those after it.
    first, last = np.maximum(k - 9, 0), np.maximum(k - 2, 0)
    before = (sums[:, last] - sums[:, first]) / np.maximum(last - first, 3)
    soon_after = (sums[:, k + 3] - sums[:, k]) / 4
    after = (sums[:, k + REFERENCE_GAPS] - sums[:, k]) / REFERENCE_GAPS
    usual = np.maximum.reduce([before, soon_after, after]).clip(1.5 / dimensions[:, None])
    scores = REFERENCE_GAPS * np.log1p(gaps[:, k - 1] / usual / REFERENCE_GAPS)
    scores[np.diff(distances[:, :most]) < resolution] = 0
    return scores


def _evidence(scores: np.ndarray, n: int) -> np.ndarray:
    """In standard errors, that the queries share a gap after 1, 2 … neighbours."""
    independent = np.minimum(
        n / (2 + np.arange(scores.shape[1])), min(len(scores), MOST_INDEPENDENT)
    )
    return (np.minimum(scores, 6).mean(axis=0) - 1) * np.sqrt(independent)


def _count_before_gap(distances: np.ndarray, scores: np.ndarray, n: int) -> np.ndarray | None:
    """How many near-duplicates each query has, if its distances jump after them."""
    k = 1 + np.arange(scores.shape[1])
    # Some rows have a very wide gap, each after any number of neighbours.
    wide = distances[:, k] > 1.15 * distances[:, k - 1]
    strengths = np.where(wide, scores - np.log(k), 0)
    counts, strength = k[strengths.argmax(axis=1)], strengths.max(axis=1)
    for least, share in WIDE_GAPS:
        clear = strength > least
        if clear.mean() >= share and n * np.mean(clear / (counts + 1)) >= LEAST_GROUPS:
            return counts * clear

    # Or many have a modest one after the same number.
    evidence = _evidence(scores, n)
    if evidence.max() < STANDARD_ERRORS:
        return None
    # Uneven repeats leave gaps among themselves too. The last strong one is where they end.
    last = np.flatnonzero(evidence >= 0.7 * evidence.max())[-1]
    agreed = scores[:, last]
    # Chance alone takes a share e⁻² of the rows above 2. Leave out that many of the weakest.
    kept = max(np.mean(agreed > 2) - np.exp(-2), 0.05)
    return k[last] * (agreed >= np.quantile(agreed, 1 - kept))


def _link(
    points: np.ndarray, radius: float, largest: float, rng: np.random.Generator
) -> np.ndarray:
    """Join points within a squared distance. Where chains grow too large, cut their long links."""
    n = len(points)
    found = []
    everything = np.arange(n)
    forest = (leaf for _ in range(TREES) for leaf in _leaves(points, everything, rng))
    for rows in forest if n > TREES * LEAF_ROWS else [everything]:
        distances = np.matmul(*_distance_factors(points[rows]))
        close = distances <= radius
        if np.count_nonzero(close) > LINKS * len(rows):
            close &= distances <= np.partition(distances, LINKS)[:, LINKS, None]
        a, b = np.divmod(np.flatnonzero(close), len(rows))
        a, b = a[a != b], b[a != b]
        found.append((rows[a], rows[b], distances[a, b]))
    starts, ends, lengths = map(np.concatenate, zip(*found, strict=True))

    groups = np.arange(n)
    while len(starts):
        graph = sparse.coo_array((np.ones(len(starts), dtype=bool), (starts, ends)), shape=(n, n))
        parts = connected_components(graph, directed=False)[1]
        sizes = np.bincount(parts)[parts]
        settled = (sizes > 1) & (sizes <= largest)
        groups[settled] = groups.max() + 1 + parts[settled]
        kept = ~settled[starts]
        if kept.any():
            kept &= lengths < np.quantile(lengths[kept], 0.9)
        starts, ends, lengths = starts[kept], ends[kept], lengths[kept]
    return groups


def _leaves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree: close points usually share one."""
    if len(rows) <= LEAF_ROWS:
        yield rows
        return
    along = points[rows] @ rng.standard_normal(points.shape[1], dtype=np.float32)
    for half in np.split(rows[np.argpartition(along, len(rows) // 2)], [len(rows) // 2]):
        yield from _leaves(points, half, rng)
