"""A wide table's rows, gathered in memory, and their inner products as each fit scales them.

For scaled rows Z and dual coefficients a, the coefficients are Zᵀa and the scores are ZZᵀa.
The matrix ZZᵀ is the kernel.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from justright.models.arrays import Array, add
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import Labels
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import Moments
from justright.parallel import thread_map

# Fewer sparse products than this are not worth a thread.
THREAD_WORK = 200_000


@dataclass(frozen=True)
class ScaledRows:
    """One fit's training rows of a dense table, and how it centres and scales the terms."""

    terms: np.ndarray  # (n_rows, n_terms), of all the fits
    own: np.ndarray  # positions
    mean: np.ndarray
    inverse: np.ndarray  # of the scales

    def scaled(self, some: slice = slice(None)) -> np.ndarray:
        """(len(own), some terms), centred and scaled."""
        return (self.terms[self.own, some] - self.mean[some]) * self.inverse[some]

    def kernel(self) -> np.ndarray:
        # A slice of the terms at a time, so that no copy is much larger than the kernel.
        step = max(len(self.own), 512)
        slices = (self.scaled(slice(at, at + step)) for at in range(0, len(self.mean), step))
        return reduce(add, (scaled @ scaled.T for scaled in slices))

    def coefficients(self, dual: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Of the terms as they are, from dual ones (k, len(own)) and the scores at the mean."""
        padded = np.zeros((len(dual), len(self.terms)))
        padded[:, self.own] = dual
        coef = padded @ self.terms - np.outer(dual.sum(axis=1), self.mean)
        coef *= self.inverse
        return self.unscaled(coef, intercepts)

    def unscaled(self, coef: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Turn coefficients of the scaled terms, in place, into those of the terms as they are."""
        coef *= self.inverse
        coef[:, 0] = intercepts - coef @ self.mean
        return coef


@dataclass(frozen=True)
class GatheredRows:
    """The rows that some fits train on."""

    terms: Array  # (n_rows, n_terms)
    labels: Labels
    member: np.ndarray  # (n_fits, n_rows): which rows each fit has
    weight: np.ndarray  # the same, times their weights
    moments: Moments

    @classmethod
    def of(cls, loop: Loop, basis: Basis, train: np.ndarray) -> "GatheredRows":
        terms, labels = loop.gathered(basis, train.max(axis=0))
        member = train[:, labels.cell]
        weight = member * (1.0 if labels.weight is None else labels.weight)
        moments = Moments.of(basis, weight @ terms, weight @ terms**2)
        return cls(terms, labels, member, weight, moments)

    def of_fits(self, fits: np.ndarray) -> "GatheredRows":
        moments = self.moments.take(fits)
        return replace(self, member=self.member[fits], weight=self.weight[fits], moments=moments)

    @property
    def used(self) -> np.ndarray:
        """The positions of the rows that any fit has."""
        return np.flatnonzero(self.member.any(axis=0))

    def by_fit(self) -> list[ScaledRows]:
        scaling = zip(self.member, self.moments.mean, self.moments.inverse_scale, strict=True)
        return [ScaledRows(self.terms, np.flatnonzero(used), *rest) for used, *rest in scaling]


class DenseKernels:
    """Of several fits. Dual coefficients and scores are (n_fits, n_outputs, n_used_rows)."""

    def __init__(self, table: GatheredRows, threads: int) -> None:
        self._by_fit, self._member = table.by_fit(), table.member[:, table.used]
        formed = thread_map(ScaledRows.kernel, self._by_fit, threads)
        if len(self._by_fit) == 1:
            self._kernels = next(formed)[None]
        else:
            self._kernels = np.zeros((*self._member.shape, self._member.shape[1]))
            for padded, own, kernel in zip(self._kernels, self._member, formed, strict=True):
                padded[np.ix_(own, own)] = kernel
        self.diagonal = self._kernels.diagonal(axis1=1, axis2=2)[:, None].copy()

    def times(self, dual: np.ndarray) -> np.ndarray:
        return dual @ self._kernels

    def coefficients(self, dual: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """(n_fits, n_outputs, n_terms), given the scores (n_fits, n_outputs) at the mean."""
        fits = zip(self._by_fit, self._member, dual, intercepts, strict=True)
        return np.array([rows.coefficients(a[:, own], b) for rows, own, a, b in fits])


class SparseKernels:
    """The same, but applied through the terms: a sparse table's kernel would be dense."""

    def __init__(self, table: GatheredRows, threads: int) -> None:
        terms, mean = table.terms[table.used], table.moments.mean.T
        self._scaling = np.ascontiguousarray(table.moments.inverse_scale.T**2)
        self._scaled_mean = mean * self._scaling
        lengths = terms**2 @ self._scaling - 2 * (terms @ self._scaled_mean)
        lengths += np.einsum("tf,tf->f", mean, self._scaled_mean)
        self.diagonal = np.maximum(lengths.T, 0, order="C")[:, None]
        count = min(threads, 1 + terms.nnz * len(table.member) // THREAD_WORK)
        cuts = [slice(*ends) for ends in pairwise(np.arange(count + 1) * len(lengths) // count)]
        self._parts = [terms[rows] for rows in cuts] if count > 1 else [terms]
        self._transposed = [(part.T, rows) for part, rows in zip(self._parts, cuts, strict=True)]

    def times(self, dual: np.ndarray) -> np.ndarray:
        coef = self._by_term(dual).reshape(len(self._scaling), -1)
        scores = thread_map(lambda part: (part @ coef).T, self._parts, len(self._parts))
        joined = np.empty((coef.shape[1], dual.shape[-1]))
        return np.concatenate(list(scores), axis=1, out=joined).reshape(dual.shape)

    def coefficients(self, dual: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        coef = self._by_term(dual)
        coef[0] += intercepts
        return coef.transpose(1, 2, 0)

    def _by_term(self, dual: np.ndarray) -> np.ndarray:
        """(n_terms, n_fits, n_outputs), for `dual` that adds up to zero. The mean row scores 0."""
        by_row = np.ascontiguousarray(dual.reshape(-1, dual.shape[-1]).T)
        parts = self._transposed
        coef = reduce(add, thread_map(lambda part: part[0] @ by_row[part[1]], parts, len(parts)))
        coef = coef.reshape(-1, *dual.shape[:2])
        at_mean = np.einsum("tfo,tf->fo", coef, self._scaled_mean)
        coef *= self._scaling[:, :, None]
        coef[0] = -at_mean
        return coef
