"""Find copies and near-copies of rows, so that folds can keep them together.

No label is read. Exact copies are compared with the number that near misses predict for a table
of few distinct values. Near-copies show as a gap: a row has a few close neighbours, then none.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Matrix: TypeAlias = np.ndarray | sparse.csr_array | sparse.csr_matrix

LEAST_SHARE = 0.01  # fewer copies than this cannot move a score
LEAST_GROUPS = 5
LARGEST_GROUP = 0.1  # of the rows: half a fold

TIMES_CHANCE = 8  # how far exact copies must outnumber those expected
WINDOWS = 6

FINE_LEVELS = 20  # a column with this many values is a measurement, and not a category
QUERIES = 200  # rows whose neighbours decide whether the table is searched in full
PROBE_ROWS = 20_000
REFERENCE_GAPS = 16
STANDARD_ERRORS = 4.3
GLARING_GAPS = ((4, 0.3), (6, 0.12), (9, 0.06), (14, 0.03))  # −log p, in this share of the rows
BLOCK_ROWS = 2048

TREES, LEAF_ROWS = 8, 256
LINKS = 8  # a row's nearest neighbours are enough to hold its group together


def find_copies(matrix: Matrix, seed: int = 0) -> np.ndarray | None:
    """A group code per row, or None if the table has no more copies than chance gives."""
    n = matrix.shape[0]
    _, codes, counts = np.unique(row_hashes(matrix), return_inverse=True, return_counts=True)
    if len(counts) < LEAST_GROUPS:
        return None
    representatives = np.empty(len(counts), dtype=int)
    representatives[codes] = np.arange(n)
    distinct = matrix[representatives]
    columns = _fullest_columns(distinct)

    groups = _near_copies(columns, np.random.default_rng(seed))
    if groups is not None:
        codes = groups[codes]
    elif not _repeats_beyond_chance(distinct, columns, counts):
        return None

    # A row that fills much of the table is a common value, such as all zeros, and not a copy.
    common = np.bincount(codes)[codes] > max(LARGEST_GROUP * n, 4)
    codes[common] = codes.max() + 1 + np.arange(common.sum())
    labels, codes = np.unique(codes, return_inverse=True)
    return codes if len(labels) < n else None


def row_hashes(matrix: Matrix) -> np.ndarray:
    """A uint64 per row that depends on that row alone, whether it is stored dense or sparse."""
    return _hashes(matrix, first_column=0)


def _hashes(matrix: Matrix, first_column: int) -> np.ndarray:
    """The sum of each row's cell hashes, so those of windows of columns add up to the row's."""
    n, p = matrix.shape
    salts = _scramble(np.arange(1, p + 1, dtype=np.uint64) + np.uint64(first_column), 1) | 1

    def cells(values: np.ndarray, salts: np.ndarray) -> np.ndarray:
        # Adding 0.0 makes a copy, and turns −0.0 into 0.0.
        return _scramble(np.add(values, 0.0, dtype=np.float64).view(np.uint64), salts)

    if not isinstance(matrix, np.ndarray):
        sums = cells(matrix.data, salts[matrix.indices]).cumsum()
        return np.diff(np.insert(sums, 0, 0)[matrix.indptr])
    blocks = np.array_split(matrix, n * p // 2**15 + 1)  # each stays in cache
    return np.concatenate([np.einsum("ij->i", cells(block, salts)) for block in blocks])


def _scramble(bits: np.ndarray, salts: np.ndarray | int) -> np.ndarray:
    """In place. Zero stays zero, so that a sparse row can leave it out."""
    for odd in (salts * np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)):
        bits ^= bits >> 32
        bits *= odd
    bits ^= bits >> 29
    return bits


def _fullest_columns(matrix: Matrix) -> np.ndarray:
    """(n_kept, n), dense: all columns of a small table, and fewer of a long one."""
    n, p = matrix.shape
    keep = min(max(16, 500_000 // n), 512)
    if p > keep:
        if isinstance(matrix, np.ndarray):
            sample = matrix[:4096]
            ends = (sample.min(axis=0), sample.max(axis=0))
            at_an_end = np.max([(sample == end).sum(axis=0) for end in ends], axis=0)
        else:
            at_an_end = n - np.bincount(matrix.indices, minlength=p)
        matrix = matrix[:, np.sort(np.argsort(at_an_end, kind="stable")[:keep])]
    return np.ascontiguousarray(matrix.T) if isinstance(matrix, np.ndarray) else matrix.T.toarray()


def _repeats_beyond_chance(distinct: Matrix, columns: np.ndarray, counts: np.ndarray) -> bool:
    repeated = np.count_nonzero(counts > 1)
    if repeated < LEAST_GROUPS or len(counts) > (1 - LEAST_SHARE) * counts.sum():
        return False
    # A whole table that was repeated shows in the counts, however few its values are.
    if len(counts) >= FINE_LEVELS and np.gcd.reduce(counts) > 1 and np.ptp(counts) > 0:
        return True
    chance = max(_chance_from_near_misses(distinct), _chance_from_rounding(columns))
    return bool(repeated > TIMES_CHANCE * chance)


def _chance_from_near_misses(distinct: Matrix) -> float:
    """How many rows chance would repeat, judged by the pairs of distinct rows that nearly agree.

    Among pairs that agree outside two windows of columns, agreeing in one is taken to be
    independent of agreeing in the other. Three cells of that 2 × 2 table then give the fourth.
    """
    edges = _window_edges(distinct)
    if len(edges) == 2:
        # One categorical column repeats by nature.
        return np.inf if distinct.shape[1] > 1 else 0.0
    windows = [_hashes(distinct[:, start:stop], start) for start, stop in pairwise(edges)]
    whole = np.sum(windows, axis=0)
    alone = [_equal_pairs(whole - window) for window in windows]
    # However the windows depend on each other, a long and varied one seldom agrees by chance.
    pairs = len(whole) * (len(whole) - 1) / 2
    at_most = [100 * _equal_pairs(w) / pairs * near for w, near in zip(windows, alone, strict=True)]
    chance = 0.0
    for a, b in combinations(np.flatnonzero(alone), 2):
        both = _equal_pairs(whole - windows[a] - windows[b]) - alone[a] - alone[b]
        expected = alone[a] * alone[b] / max(both, min(alone[a], alone[b]))
        chance = max(chance, min(expected, at_most[a], at_most[b]))
    return chance


def _window_edges(matrix: Matrix) -> list[int]:
    """Cut the columns into a few windows, never inside the one-hot block of a category."""
    raised = matrix > matrix.min(axis=0) if isinstance(matrix, np.ndarray) else matrix != 0
    left, right = raised[:, :-1], raised[:, 1:]
    together = left & right if isinstance(matrix, np.ndarray) else left.multiply(right)
    cuts = np.concatenate([[0], np.flatnonzero(together.sum(axis=0)) + 1, [matrix.shape[1]]])
    if raised.sum() > 2 * len(cuts) * matrix.shape[0]:  # not one-hot blocks, but sparse counts
        cuts = np.arange(matrix.shape[1] + 1)
    return np.unique(cuts[np.arange(WINDOWS + 1) * (len(cuts) - 1) // WINDOWS]).tolist()


def _equal_pairs(keys: np.ndarray) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _chance_from_rounding(columns: np.ndarray) -> float:
    """Ties are half as common as rows that are one step apart in the most varied column."""
    gaps = np.diff(np.sort(columns))
    j = np.count_nonzero(gaps, axis=1).argmax()
    step = gaps[j].min(where=gaps[j] > 0, initial=np.inf)
    if gaps[j].all():  # the other columns may all be functions of this one
        apart = gaps[j]
    else:
        rest = row_hashes(np.delete(columns, j, axis=0).T)
        order = np.lexsort((columns[j], rest))
        apart = np.diff(columns[j, order])[np.diff(rest[order]) == 0]
    return (np.count_nonzero(apart < 1.001 * step) - 1) / 2


def _near_copies(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A group code for each of the distinct rows, if enough of them have near-copies."""
    n = columns.shape[1]
    if n > 1.5 * PROBE_ROWS and _near_copies(_slab(columns), rng) is None:
        return None
    # Groups that are few and large are clusters of the population, and not repeats.
    most = int(min(1.5 * np.sqrt(n), n / 12, 100))
    if most < 2:
        return None
    points, resolution = _comparable_points(columns)
    if points.shape[1] < 2:
        return None
    lowest = points.min(axis=0)
    # An order that depends neither on that of the rows nor on units.
    order = np.argsort(points @ rng.standard_normal(points.shape[1], dtype=np.float32))
    points = points[order]
    queries = np.linspace(0, n - 1, min(n, QUERIES)).astype(int)
    distances = _nearest_distances(points, queries, most + REFERENCE_GAPS)
    # A row that is zero in most columns has its neighbours in the space of the others.
    dimensions = np.sum(points[queries] > lowest, axis=1).clip(1)

    copies = _copies_before_gap(distances, dimensions, resolution, most, n)
    if copies is None:
        copies = _copies_before_thinning(distances, resolution, most, n)
    if copies is None:
        return None
    # One radius serves all rows: the one that parts most of them from their next neighbours.
    rows = np.flatnonzero(copies)
    inner, outer = distances[rows, copies[rows] - 1], distances[rows, copies[rows]]
    middles = (inner + outer) / 2
    parted = ((inner[:, None] < middles) & (middles < outer[:, None])).sum(axis=0)
    radius = np.median(middles[parted >= 0.95 * parted.max()])
    if n > BLOCK_ROWS and np.median(copies[rows]) == 1:
        # Scattered pairs in a long table must not sweep up its crowded parts.
        radius = min(radius, np.quantile(distances[:, 0], min(2.5 * np.mean(copies > 0), 1)))
    largest = min(4 * np.quantile(copies[rows] + 1, 0.9), LARGEST_GROUP * n)
    return _link(points, float(radius), float(largest), rng)[np.argsort(order)]


def _slab(columns: np.ndarray) -> np.ndarray:
    """The rows in the middle of the most varied column. A random sample would part the copies."""
    varied = np.count_nonzero(np.diff(np.sort(columns[:, :BLOCK_ROWS])), axis=1).argmax()
    start = (columns.shape[1] - PROBE_ROWS) // 2
    return columns.take(np.argsort(columns[varied])[start : start + PROBE_ROWS], axis=1)


def _comparable_points(columns: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows as float32 points, and the squared distance that rounding alone can open as a gap.

    Each column is spread evenly over (−½, ½) through a few quantiles of its distinct values.
    That tames tails and lumps, and unlike ranks it leaves close values close.
    """
    n = columns.shape[1]
    ordered = np.sort(columns)
    first = np.ones(ordered.shape, dtype=bool)
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    levels = first.sum(axis=1)
    used = _telling_columns(columns, levels, (ordered == ordered[:, :1]).mean(axis=1))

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


def _telling_columns(columns: np.ndarray, levels: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Measurements, as a rule: rows that share a few categories are no copies."""
    fine = levels >= FINE_LEVELS
    # Sharing dozens of them is evidence, though. `lowest` is the share of a column's least value.
    if (lowest * (1 - lowest))[~fine].sum() >= 3 or np.sum((levels > 2) & ~fine) >= 10:
        return levels > 1
    # And where the measurements recur exactly, the rows are the cells of a design.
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


def _copies_before_gap(
    distances: np.ndarray, dimensions: np.ndarray, resolution: float, most: int, n: int
) -> np.ndarray | None:
    """How many near-copies each query has, if its distances jump after them."""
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
    surprise = REFERENCE_GAPS * np.log1p(gaps[:, k - 1] / usual / REFERENCE_GAPS)  # −log p
    surprise[np.diff(distances[:, :most]) < resolution] = 0

    # Some rows have a glaring gap, each after any number of neighbours.
    wide = distances[:, k] > 1.15 * distances[:, k - 1]
    strengths = np.where(wide, surprise - np.log(k), 0)
    copies, strength = k[strengths.argmax(axis=1)], strengths.max(axis=1)
    for least, share in GLARING_GAPS:
        glaring = strength > least
        if glaring.mean() >= share and n * np.mean(glaring / (copies + 1)) >= LEAST_GROUPS:
            return copies * glaring

    # Or many have a modest one after the same number.
    independent = np.minimum(n / (k + 1), len(distances))
    evidence = (np.minimum(surprise, 6).mean(axis=0) - 1) * np.sqrt(independent)
    if evidence.max() < STANDARD_ERRORS:
        return None
    agreed = surprise[:, evidence.argmax()]
    # Chance alone takes a share e⁻² of the rows above 2. Leave out that many of the weakest.
    kept = max(np.mean(agreed > 2) - np.exp(-2), 0.05)
    return k[evidence.argmax()] * (agreed >= np.quantile(agreed, 1 - kept))


def _copies_before_thinning(
    distances: np.ndarray, resolution: float, most: int, n: int
) -> np.ndarray | None:
    """Very noisy repeats leave no one gap, but a hump in the mean gap where the copies run out."""
    # Rounding makes humps of its own.
    if most < 6 or resolution > 0.05 * np.median(distances[:, 0]):
        return None
    gaps = _gaps(distances, resolution)
    profile = np.minimum(gaps / (gaps.mean(axis=1, keepdims=True) + 1e-9), 8).mean(axis=0)

    def height(k: int) -> float:
        before, after = profile[: max(2, k // 4)], profile[min(2 * k, len(profile) - 12) :][:24]
        return profile[k // 2 : k].mean() / (max(before.mean(), after.mean()) + 1e-9)

    copies = max(range(4, min(most, 32)), key=height)
    evidence = (height(copies) - 1) * np.sqrt(min(n / 2, len(distances)))
    return np.full(len(distances), copies) if evidence >= STANDARD_ERRORS else None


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
