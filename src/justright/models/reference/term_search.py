"""The moves of the stepwise search: add terms, adjust their knots, and drop them.

All three work on a weighted least-squares problem, which for log loss is the quadratic
approximation around the current fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.models.reference.terms import (
    Dictionary,
    Factor,
    Term,
    columns_of,
    evaluate,
    neighbours,
)

_SHORTLIST = 6
_REACHES = (0.4, 0.05)  # how far a knot or frequency may move: first coarsely, then finely
_MAX_SHARE_OF_ONE_ROW = 0.4  # of a term's sum of squares: beyond it, the term marks an outlier


@dataclass(frozen=True)
class Criterion:
    """An extended BIC: the evidence, in units of χ², that terms must bring.

    A column costs 2 log(n_columns) the first time, which the luckiest idle one would reach,
    and half of that each time after. Each factor adds the penalty of its shape.
    """

    per_term: float
    per_column: float

    def of_factors(self, term: Term) -> float:
        return sum(self.per_column + factor.penalty for factor in term)

    def of_term(self, term: Term, used: set[int]) -> float:
        new = columns_of([term]) - used
        return self.per_term + self.of_factors(term) + self.per_column * len(new)

    def of_model(self, terms: Sequence[Term]) -> float:
        shapes = sum(self.per_term + self.of_factors(term) for term in terms)
        return shapes + self.per_column * len(columns_of(terms))


class TermSearch:
    """Minimizes |response − coef @ (roots × design)|² plus the penalty of the terms."""

    def __init__(
        self,
        terms: Sequence[Term],
        columns: np.ndarray,
        response: np.ndarray,
        roots: np.ndarray,
        criterion: Criterion,
        noise_is_known: bool,
    ) -> None:
        self.terms = list(terms)
        self.columns, self.response, self.roots = columns, response, roots
        self.criterion, self.noise_is_known = criterion, noise_is_known
        self.design = self._weighted(terms)
        self._solve()

    def _weighted(self, terms: Sequence[Term]) -> np.ndarray:
        return evaluate(terms, self.columns) * self.roots

    def _solve(self) -> None:
        gram = self.design @ self.design.T
        self.inverse = np.linalg.inv(gram + np.diag(1e-10 * gram.diagonal() + 1e-12))
        self.coef = self.response @ self.design.T @ self.inverse
        self.residuals = self.response - self.coef @ self.design

    def _evidence(self, explained: np.ndarray, unexplained: float) -> np.ndarray:
        """χ² for taking `explained` out of an `unexplained` sum of squares."""
        if self.noise_is_known:
            return explained
        free = len(self.roots) - len(self.terms) - 1
        return -free * np.log(np.maximum(1 - explained / (unexplained + 1e-7), 1e-9))

    def grow(self, parents: Sequence[Term], dictionary: Dictionary, count: int) -> None:
        """Add up to `count` products of a parent and a factor from the dictionary.

        The products are never formed: their inner products with a vector v are
        (parents × v) @ valuesᵀ, one matrix product in single precision.
        """
        factors, values = dictionary.factors, dictionary.values
        weighted = self._weighted(parents).astype(np.float32)

        def inner(vectors: np.ndarray) -> np.ndarray:
            return np.array([(weighted * vector) @ values.T for vector in vectors.astype("f4")])

        basis = np.linalg.cholesky(self.inverse + self.inverse.T).T @ self.design / np.sqrt(2)
        norms = weighted**2 @ dictionary.squares.T
        remaining = norms - (inner(basis) ** 2).sum(axis=0)
        correlations = inner(self.residuals)
        factor_penalties = np.array([self.criterion.of_factors((factor,)) for factor in factors])
        factor_columns = np.array([factor.column for factor in factors])
        repeats = np.array([np.isin(factor_columns, [*columns_of([term])]) for term in parents])
        for _ in range(count):
            used = columns_of(self.terms)
            is_new = np.ones(len(self.columns), dtype=bool)
            is_new[list(used)] = False
            penalties = np.add.outer(
                [self.criterion.of_term(parent, used) for parent in parents],
                factor_penalties + self.criterion.per_column * is_new[factor_columns],
            )
            penalties = np.where(repeats, np.inf, penalties).ravel()
            explained = (correlations**2).sum(axis=0) / (np.abs(remaining) + 1e-4 * norms + 1e-9)
            margins = self._evidence(explained, (self.residuals**2).sum()).ravel() - penalties
            best = np.argsort(-margins)[:_SHORTLIST]
            shortlist = [
                (*parents[at // len(factors)], factors[at % len(factors)]) for at in best.tolist()
            ]
            term = self._best_addition(shortlist, penalties[best])
            if term is None:
                return
            residuals = self.residuals
            self.terms.append(term)
            self.design = np.vstack([self.design, self._weighted([term])])
            self._solve()
            self._adjust_term(-1, dictionary)
            direction = self.inverse[-1] @ self.design / np.sqrt(self.inverse[-1, -1])
            overlaps = inner(direction[None])[0]
            remaining -= overlaps**2
            correlations -= (residuals @ direction)[:, None, None] * overlaps

    def _best_addition(self, shortlist: list[Term], penalties: np.ndarray) -> Term | None:
        """The term that most exceeds its penalty, if any does, now in double precision."""
        directions = self._weighted(shortlist)
        sizes = np.linalg.norm(directions, axis=1, keepdims=True)
        directions -= directions @ self.design.T @ self.inverse @ self.design
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        directions /= np.where(lengths > 1e-3 * sizes, lengths, np.inf)
        explained = ((directions @ self.residuals.T) ** 2).sum(axis=1)
        margins = self._evidence(explained, (self.residuals**2).sum()) - penalties
        best = margins.argmax()
        return shortlist[best] if margins[best] > 0 else None

    def _adjust_term(self, position: int, dictionary: Dictionary) -> None:
        """Exchange each factor for a better one of its column, then move its knot or frequency."""
        for place, factor in enumerate(self.terms[position]):
            term = self.terms[position]
            rest = self._weighted([term[:place] + term[place + 1 :]])[0]
            without = self.residuals + np.outer(self.coef[:, position], self.design[position])
            factors, values = dictionary.of_column(factor.column, without * rest, rest**2)
            self._exchange(position, place, factors, values * rest)
            for reach in _REACHES:
                if (current := self.terms[position][place]).setting is None:
                    break
                factors, values = neighbours(current, self.columns, reach)
                if not self._exchange(position, place, factors, values * rest):
                    break

    def _exchange(
        self, position: int, place: int, factors: Sequence[Factor], trials: np.ndarray
    ) -> bool:
        """Put the best of `factors` in one place of a term, if that is a gain.

        `trials` are the rows of the design that they would give.
        """
        term = self.terms[position]
        # What each trial would explain with this term taken out, by the partitioned inverse.
        crossed = trials @ self.design.T
        regressed = crossed @ self.inverse
        own, pivot = regressed[:, position], self.inverse[position, position]
        norms = np.einsum("ij,ij->i", trials, trials)
        remaining = norms - (regressed * crossed).sum(axis=1) + own**2 / pivot
        correlations = self.residuals @ trials.T + np.outer(self.coef[:, position], own) / pivot
        explained = (correlations**2).sum(axis=0) / (np.abs(remaining) + 1e-7 * norms + 1e-12)
        gains = explained - (self.coef[:, position] ** 2).sum() / pivot
        margins = self._evidence(gains, (self.residuals**2).sum()) + term[place].penalty
        margins -= [factor.penalty for factor in factors]
        best = margins.argmax()
        if margins[best] < 0.1 or (trials[best] ** 2).max() > _MAX_SHARE_OF_ONE_ROW * norms[best]:
            return False
        self.terms[position] = (*term[:place], factors[best], *term[place + 1 :])
        self.design[position] = trials[best]
        self._solve()
        return True

    def prune(self) -> None:
        """Drop terms, the least useful first, until each exceeds its penalty."""
        while len(self.terms) > 1:
            explained = (self.coef**2).sum(axis=0) / self.inverse.diagonal()
            evidence = self._evidence(explained, (self.residuals**2).sum() + explained)
            members = [columns_of([term]) for term in self.terms]
            uses = np.bincount([column for member in members for column in member])
            shared = set(np.flatnonzero(uses > 1).tolist())
            margins = evidence - [self.criterion.of_term(term, shared) for term in self.terms]
            worst = 1 + margins[1:].argmin()  # the intercept stays
            if margins[worst] > 0:
                return
            del self.terms[worst]
            self.design = np.delete(self.design, worst, axis=0)
            self._solve()
