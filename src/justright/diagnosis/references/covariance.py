"""A Gaussian-process covariance with a relevance for each column, and how it is learned."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

_BATCH = 160
_STEPS = 30
_RATE = 0.3
_MIN_NOISE = 1e-4
_PRIOR = 0.1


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
    while True:
        shifted = np.array(matrix.T, order="F")
        shifted[np.diag_indices(len(matrix))] += ridge
        factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
        if not failed:
            return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        ridge = 10 * ridge


def learn_covariance(
    columns: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    relevances: np.ndarray,
    rng: np.random.Generator,
) -> Covariance:
    """Climb the marginal likelihood of random batches of rows by Adam, from these relevances."""
    start = np.log(np.r_[relevances, 0.7, 0.15, 0.3, 0.2])
    logs = start.copy()
    momentum, energy = np.zeros_like(logs), np.zeros_like(logs)
    batch = min(_BATCH, len(weights))
    for step in range(1, _STEPS + 1):
        rows = rng.permutation(len(weights))[:batch]
        slope = _slope(
            Covariance.from_logs(logs), columns[:, rows], targets[:, rows], weights[rows]
        )
        slope -= _PRIOR * batch / len(weights) * (logs - start)
        momentum += 0.4 * (slope - momentum)
        energy += max(0.15, 1 / step) * (slope**2 - energy)
        rate = _RATE * min(1, 2.5 * (1 - step / (_STEPS + 1)))
        logs += rate * momentum / (np.sqrt(energy) + 0.1)
    return Covariance.from_logs(logs)


def _slope(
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
    surprise = alphas.T @ alphas / len(targets) - inverse

    points = points.astype(np.float32)
    by_distance = surprise * (smooth + rough / (distances + 1e-3))
    np.fill_diagonal(by_distance, 0)
    by_product = by_distance + covariance.linear * surprise
    relevances = ((points @ by_product) * points).sum(axis=1) - points**2 @ by_distance.sum(axis=0)
    sizes = [np.vdot(surprise, part) / 2 for part in (smooth, rough, linear)]
    return np.r_[relevances, sizes, surprise.diagonal() @ noises / 2]
