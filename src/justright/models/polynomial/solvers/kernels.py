"""A wide table's rows, gathered in memory, and their inner products as each fit scales them.

Coefficients that are a *mixture* of the scaled rows give the scores kernel × mixture.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from justright.models.arrays import Array, add
from justright.models.polynomial.terms.basis import Basis
from justright.models.polynomial.terms.blocks import CPU_BLOCK_TERMS, Labels
from justright.models.polynomial.terms.loop import Loop
from justright.models.polynomial.terms.moments import Moments
from justright.parallel import thread_map

# Fewer sparse products than this are not worth a thread.
THREAD_WORK = 200_000


@dataclass(frozen=True)
class Rows:
    """One fit's training rows of a dense table, and how it centres and scales the terms."""

    terms: np.ndarray  # (n_rows, n_terms), of all the fits
    own: np.ndarray  # positions
    mean: np.ndarray
    inverse: np.ndarray  # of the scales

    def scaled(self, some: slice) -> np.ndarray:
        """(len(own), some terms), centred and scaled."""
        scaled = self.terms[self.own, some]
        scaled -= self.mean[some]
        scaled *= self.inverse[some]
        return scaled

    def kernel(self, threads: int) -> np.ndarray:
        def of_terms(some: slice) -> np.ndarray:
            scaled = self.scaled(some)
            return scaled @ scaled.T

        # A slice's product is as large as the kernel, so many rows get few slices.
        step = max(CPU_BLOCK_TERMS // 2 // len(self.own), len(self.own), 512)
        slices = [slice(start, start + step) for start in range(0, len(self.mean), step)]
        return reduce(add, thread_map(of_terms, slices, threads))

    def coefficients(self, mixtures: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Of the terms as they are, from mixtures (k, len(own)) and the scores at the mean."""
        spread_out = np.zeros((len(mixtures), len(self.terms)))
        spread_out[:, self.own] = mixtures
        mixed = spread_out @ self.terms - np.outer(mixtures.sum(axis=1), self.mean)
        mixed *= self.inverse
        return self.unscaled(mixed, levels)

    def unscaled(self, coef: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Turn coefficients of the scaled terms, in place, into those of the terms as they are."""
        coef *= self.inverse
        coef[:, 0] = levels - coef @ self.mean
        return coef


@dataclass(frozen=True)
class Gathered:
    """The rows that some fits train on."""

    terms: Array  # (n_rows, n_terms)
    labels: Labels
    member: np.ndarray  # (n_fits, n_rows): which rows each fit has
    weight: np.ndarray  # the same, times their weights
    moments: Moments

    @classmethod
    def of(cls, loop: Loop, basis: Basis, train: np.ndarray) -> "Gathered":
        terms, labels = loop.gathered(basis, train.max(axis=0))
        member = train[:, labels.cell]
        weight = member * (1.0 if labels.weight is None else labels.weight)
        return cls(
            terms, labels, member, weight, Moments.of(basis, weight @ terms, weight @ terms**2)
        )

    def of_fits(self, fits: np.ndarray) -> "Gathered":
        moments = self.moments.take(fits)
        return replace(self, member=self.member[fits], weight=self.weight[fits], moments=moments)

    @property
    def used(self) -> np.ndarray:
        """The positions of the rows that any fit has."""
        return np.flatnonzero(self.member.any(axis=0))

    def each(self) -> list[Rows]:
        scaling = zip(self.member, self.moments.mean, self.moments.inverse_scale, strict=True)
        return [Rows(self.terms, np.flatnonzero(used), *rest) for used, *rest in scaling]


class DenseKernels:
    """Of several fits. Mixtures and scores are (n_fits, n_outputs, n_used_rows)."""

    def __init__(self, table: Gathered, threads: int) -> None:
        self._each, self._places = table.each(), table.member[:, table.used]
        formed = thread_map(lambda rows: rows.kernel(threads), self._each, threads)
        if len(self._each) == 1:
            self._kernels = next(formed)[None]
        else:
            self._kernels = np.zeros((*self._places.shape, self._places.shape[1]))
            for padded, own, kernel in zip(self._kernels, self._places, formed, strict=True):
                padded[np.ix_(own, own)] = kernel
        self.diagonal = self._kernels.diagonal(axis1=1, axis2=2)[:, None].copy()

    def times(self, mixtures: np.ndarray) -> np.ndarray:
        return mixtures @ self._kernels

    def coefficients(self, mixtures: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n_fits, n_outputs, n_terms), given the scores (n_fits, n_outputs) at the mean."""
        fits = zip(self._each, self._places, mixtures, levels, strict=True)
        return np.array([rows.coefficients(a[:, own], level) for rows, own, a, level in fits])


class SparseKernels:
    """The same, but applied through the terms: a sparse table's kernel would be dense."""

    def __init__(self, table: Gathered, threads: int) -> None:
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

    def times(self, mixtures: np.ndarray) -> np.ndarray:
        coef = self._by_term(mixtures).reshape(len(self._scaling), -1)
        scores = thread_map(lambda part: (part @ coef).T, self._parts, len(self._parts))
        joined = np.empty((coef.shape[1], mixtures.shape[-1]))
        return np.concatenate(list(scores), axis=1, out=joined).reshape(mixtures.shape)

    def coefficients(self, mixtures: np.ndarray, levels: np.ndarray) -> np.ndarray:
        coef = self._by_term(mixtures)
        coef[0] += levels
        return coef.transpose(1, 2, 0)

    def _by_term(self, mixtures: np.ndarray) -> np.ndarray:
        """(n_terms, n_fits, n_outputs), for mixtures that add up to zero. The mean row scores 0."""
        by_row = np.ascontiguousarray(mixtures.reshape(-1, mixtures.shape[-1]).T)
        parts = self._transposed
        coef = reduce(add, thread_map(lambda part: part[0] @ by_row[part[1]], parts, len(parts)))
        coef = coef.reshape(-1, *mixtures.shape[:2])
        at_mean = np.einsum("tfo,tf->fo", coef, self._scaled_mean)
        coef *= self._scaling[:, :, None]
        coef[0] = -at_mean
        return coef
