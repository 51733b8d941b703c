"""The terms of a polynomial: which there are, what they are called, and their values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy import sparse

from justright.errors import InputError
from justright.limits import MAX_DEGREE, MAX_TERMS, refuse_above
from justright.models.arrays import Array, dense, into, namespace

BASES = ("plain", "bounded")
# Past this many terms, further degrees of the bounded basis add powers of single columns only.
BOUNDED_PRODUCTS = 500
# A sparse matrix wider than this stays sparse, and so takes degree 1 only.
WIDEST_DENSIFIED = 200


@dataclass(frozen=True, eq=False)
class Columns:
    """Where the polynomial is centred, and which columns take part in its products.

    A binary column, one of two values, equals its own square, so it gets no powers. The most
    balanced ones are crossed, at degree 2, with the continuous columns and with each other.
    """

    origin: np.ndarray  # (p,)
    scale: np.ndarray  # (p,)
    continuous: np.ndarray  # positions
    crossed: np.ndarray  # positions of the binary columns that multiply the continuous columns
    pairs: np.ndarray  # (n_pairs, 2) positions of binary columns that multiply each other
    stays_sparse: bool = False

    @classmethod
    def as_given(cls, width: int) -> "Columns":
        none = np.zeros(0, dtype=np.int64)
        return cls(np.zeros(width), np.ones(width), none, none, none.reshape(0, 2))


@dataclass(frozen=True, eq=False)
class Basis:
    """The constant, the columns z = (x − origin) / scale, and their products up to a degree.

    The plain basis multiplies z. The bounded one keeps z and, from degree 2, adds the polynomial
    of tanh(z/2). Terms are ordered by degree, so a lower degree is a leading part.
    """

    columns: Columns
    kind: str = "plain"
    degree: int = 1
    # Raw powers can be huge and nearly constant. Without standardizing, the solvers see
    # (term − shift) / spread instead, and the penalty is converted to match.
    shift: np.ndarray | None = None
    spread: np.ndarray | None = None
    # The last degree with all its products. A saved model fixes it; None follows BOUNDED_PRODUCTS.
    product_degree: int | None = None

    def at_degree(self, degree: int) -> "Basis":
        """The same object each time, so that the loop can recognize terms that it has kept."""
        if degree == self.degree:
            return self
        if degree not in self._lower:
            self._lower[degree] = replace(self, degree=degree)
        return self._lower[degree]

    @cached_property
    def _lower(self) -> dict[int, "Basis"]:
        return {}

    def checked(self) -> "Basis":
        """This basis, unless it is past a limit."""
        width = len(self.columns.origin)
        if self.columns.stays_sparse:
            if self.degree > 1:
                raise InputError(
                    f"A sparse matrix of {width:,} columns takes degree 1 only, not {self.degree}."
                )
            return self
        what = f"terms (degree {self.degree} on {width:,} columns)"
        refuse_above(MAX_TERMS, self.size - 1, what, "Use a lower degree or fewer columns.")
        refuse_above(MAX_DEGREE, self.degree, "degrees", "Use a lower degree.")
        return self

    def has_products(self, degree: int) -> bool:
        if self.product_degree is not None:
            return degree <= self.product_degree
        count = len(self.columns.continuous)
        return self.kind == "plain" or comb(count + degree, degree) <= BOUNDED_PRODUCTS

    @cached_property
    def size(self) -> int:
        """The number of terms, the constant included."""
        columns, count = self.columns, len(self.columns.continuous)
        size = 1 + len(columns.origin)
        if self.degree > 1:
            size += len(columns.crossed) * count + len(columns.pairs)
            size += count * (self.kind == "bounded")
        for degree in range(2, min(self.degree, 2 * MAX_DEGREE) + 1):
            size += comb(count + degree - 1, degree) if self.has_products(degree) else count
        return size

    def expand(self, x: Array) -> Array:
        """Columns (p, m) to terms (size, m). Each term is a row, so each product is contiguous."""
        columns = self.columns
        if columns.stays_sparse:
            return self._expand_sparse(sparse.csr_array(x.T))
        x = dense(x)
        xp = namespace(x)
        shape = (self.size, x.shape[1])
        is_by_row = xp is np and x.flags.f_contiguous and x.shape[0] > x.shape[1]
        terms = np.empty(shape, order="F") if is_by_row else xp.empty(shape, dtype=xp.float64)
        terms[0, :] = 1.0
        z = terms[1 : 1 + x.shape[0], :]
        into(z, "subtract", x, xp.asarray(columns.origin[:, None]))
        into(z, "multiply", z, xp.asarray(1 / columns.scale[:, None]))
        if self.degree > 1:
            self._multiply(z, terms)
        if self.shift is not None and self.spread is not None:
            terms -= xp.asarray(self.shift[: self.size, None])
            terms /= xp.asarray(self.spread[: self.size, None])
        return terms

    @cached_property
    def sparse_offset(self) -> np.ndarray:
        """What is taken from each column of a table that stays sparse: zero, for nearly all."""
        return self.columns.origin + (0.0 if self.shift is None else self.shift[1:])

    def _expand_sparse(self, rows: Array) -> Array:
        count = rows.shape[0]
        if self.sparse_offset.any():
            offsets = sparse.csr_array(self.sparse_offset[None])
            rows = rows - offsets[np.zeros(count, dtype=int)]
        starts = rows.indptr[:-1]
        data, terms = np.insert(rows.data, starts, 1), np.insert(rows.indices + 1, starts, 0)
        pointers = rows.indptr + np.arange(count + 1, dtype=rows.indptr.dtype)
        return sparse.csc_array((data, terms, pointers), shape=(self.size, count))

    def _multiply(self, z: Array, terms: Array) -> None:
        xp, columns = namespace(z), self.columns
        count, filled = len(columns.continuous), 1 + z.shape[0]

        def rows(positions: np.ndarray) -> Array:
            return xp.take(z, xp.asarray(positions), axis=0)

        def append(left: Array, right: Array) -> Array:
            nonlocal filled
            if left.shape[0] == 0:
                return left
            out = terms[filled : filled + left.shape[0], :]
            into(out, "multiply", left, right)
            filled += left.shape[0]
            return out

        factors = z if count == z.shape[0] else rows(columns.continuous)
        if self.kind == "bounded":
            # tanh(z/2), through the exponential: saved models predict by this very formula.
            factors = append(0.5 - 1 / (1 + xp.exp(xp.clip(factors, None, 700.0))), 2.0)
        for binary in columns.crossed.tolist():
            append(factors, z[binary, :])
        if len(columns.pairs):
            append(rows(columns.pairs[:, 0]), rows(columns.pairs[:, 1]))
        # starts[j]: where the products of the last degree that use no column before j begin.
        last, starts = factors, list(range(count))
        for degree in range(2, self.degree + 1 if count else 0):
            if self.has_products(degree):
                top = filled
                for j in range(count):
                    source, starts[j] = last[starts[j] :, :], filled - top
                    append(source, factors[j, :])
                last = terms[top:filled, :]
            else:
                last = append(xp.take(last, xp.asarray(starts), axis=0), factors)
                starts = list(range(count))

    def names(self, inputs: Sequence[str], only: Iterable[int] | None = None) -> list[str]:
        """The name of each term after the constant, or of those at the given positions."""
        factors = list(self.factors(inputs))
        return [
            " × ".join(name if power == 1 else f"{name}^{power}" for name, power in counted.items())
            for counted in map(Counter, factors if only is None else (factors[at] for at in only))
        ]

    def factors(self, inputs: Sequence[str]) -> Iterator[Sequence[str]]:
        """What each term after the constant multiplies. Saved models rely on this order."""
        yield from ([name] for name in inputs)
        if self.degree == 1:
            return
        factors = [inputs[j] for j in self.columns.continuous]
        if self.kind == "bounded":
            factors = [f"tanh({name})" for name in factors]
            yield from ([factor] for factor in factors)
        yield from (
            [inputs[binary], factor] for binary in self.columns.crossed for factor in factors
        )
        yield from ([inputs[first], inputs[second]] for first, second in self.columns.pairs)
        for degree in range(2, self.degree + 1):
            if self.has_products(degree):
                yield from combinations_with_replacement(factors, degree)
            else:
                yield from ([factor] * degree for factor in factors)
