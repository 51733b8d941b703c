"""A Gaussian-process covariance with a relevance for each column, and how it is learned."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

_STEPS = 24
_RATE = 0.42
_PRIOR_PRECISION = 0.1  # of every log parameter about its start
_MIN_NOISE = 1e-4
_NEIGHBOUR_COLUMNS = 16
_RETRIES = 8


@dataclass(frozen=True)
class Covariance:
    """smooth × exp(−d²/2) + rough × exp(−d) + linear × u·v, where d = |u − v|.

    u and v are rows with each column multiplied by its relevance. The targets have variance 1.
    """

    relevances: np.ndarray
    smooth: float
    rough: float
    linear: float
    noise: float

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "Covariance":
        smooth, rough, linear, noise = np.exp(logs[-4:]).tolist()
        return cls(np.exp(logs[:-4]), smooth, rough, linear, noise + _MIN_NOISE)

    def points(self, columns: np.ndarray) -> np.ndarray:
        return columns * self.relevances[:, None]

    def parts(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, ...]:
        """The three parts between two sets of points, and the distances."""
        products = left.T @ right
        squares = (left**2).sum(axis=0)[:, None] + (right**2).sum(axis=0)
        squares -= 2 * products
        squares = np.clip(squares, 0, 150, dtype=np.float32)  # beyond, exp gives slow subnormals
        distances = np.sqrt(squares)
        smooth, rough = np.exp(-0.5 * np.minimum(squares, 60)), np.exp(-distances)
        return self.smooth * smooth, self.rough * rough, self.linear * products, distances

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        smooth, rough, linear, _ = self.parts(left, right)
        linear += smooth + rough
        return linear


def inverse_factor(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """L⁻¹, where L Lᵀ = matrix + diag(ridge). The ridge is raised if rounding calls for it."""
    shifted = matrix.copy()
    for _ in range(_RETRIES):
        shifted[np.diag_indices(len(matrix))] += ridge
        with suppress(np.linalg.LinAlgError):
            return _inverse_factor(shifted)
        ridge = 10 * ridge
    return _inverse_factor(shifted)


def _inverse_factor(matrix: np.ndarray) -> np.ndarray:
    return lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]


def learn_covariance(
    columns: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    relevances: np.ndarray,
    precision: float,
    batch_size: int,
    rng: np.random.Generator,
) -> Covariance:
    """Maximize the marginal likelihood of batches of rows by Adam, from these relevances.

    `precision` is that of a prior that keeps the log relevances in their first ratios.
    """
    start = np.log(np.r_[relevances, 0.7, 0.15, 0.3, 0.2])  # smooth, rough, linear and noise
    logs = start.copy()
    momentum, second_moment = np.zeros_like(logs), np.zeros_like(logs)
    for step in range(1, _STEPS + 1):
        covariance = Covariance.from_logs(logs)
        rows = _batch(columns, covariance.relevances, batch_size, rng)
        moved = logs - start
        prior = _PRIOR_PRECISION * moved
        prior[:-4] += precision * (moved[:-4] - moved[:-4].mean())
        gradient = likelihood_gradient(
            covariance, columns[:, rows], targets[:, rows], weights[rows]
        )
        gradient -= prior * len(rows) / len(weights)
        momentum += 0.4 * (gradient - momentum)
        second_moment += max(0.15, 1 / step) * (gradient**2 - second_moment)
        rate = _RATE * min(1, 2.5 * (1 - step / (_STEPS + 1)))
        logs += rate * momentum / (np.sqrt(second_moment) + 0.1)
    return Covariance.from_logs(logs)


def _batch(
    columns: np.ndarray, relevances: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Some random rows, and one row's neighbours: a thin sample alone would hide fine detail."""
    if columns.shape[1] <= size:
        return np.arange(columns.shape[1])
    strongest = np.argsort(-relevances)[:_NEIGHBOUR_COLUMNS]
    rows = rng.permutation(columns.shape[1])
    offsets = columns[strongest] - columns[strongest, rows[0], None]
    distances = relevances[strongest] ** 2 @ offsets**2
    distances[rows[: size // 4]] = -1
    return rows[np.argpartition(distances[rows], size)[:size]]


def likelihood_gradient(
    covariance: Covariance, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The gradient of the log marginal likelihood in the logs of the parameters.

    For any parameter it is Σ S ∘ ∂K / 2, where S = ααᵀ − K⁻¹ and α = K⁻¹y.
    """
    points = covariance.points(columns)
    smooth, rough, linear, distances = covariance.parts(points, points)
    noises = covariance.noise / weights
    factor = inverse_factor(linear + (smooth + rough), noises).astype(np.float32)
    inverse = factor.T @ factor
    alphas = targets.astype(np.float32) @ inverse
    sensitivity = alphas.T @ alphas / len(targets) - inverse

    points = points.astype(np.float32)
    by_distance = sensitivity * (smooth + rough / (distances + 1e-3))
    np.fill_diagonal(by_distance, 0)
    by_product = by_distance + covariance.linear * sensitivity
    relevances = ((points @ by_product) * points).sum(axis=1) - points**2 @ by_distance.sum(axis=0)
    sizes = [np.vdot(sensitivity, part) / 2 for part in (smooth, rough, linear)]
    return np.r_[relevances, sizes, sensitivity.diagonal() @ noises / 2]
