"""Which bases, degrees and λ to try, and which candidate to take."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.metrics.units import UnitLosses, mean_and_error
from justright.models.polynomial.estimators import PolynomialClassifier, PolynomialRegressor
from justright.models.polynomial.solvers.path import FOR_SCORING, FOR_SEARCH
from justright.models.polynomial.terms.basis import BASES
from justright.progress import announce
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.paths.cross_validation import PathCV, ScoredSegment, Segment
from justright.validation.paths.default_grid import default_degrees, default_lambdas
from justright.validation.paths.early_stopping import STAGE, search_early_stopped

RULES = ("lowest", "simplest")
CLASSIC_LAMBDAS = (0.0, *(0.01 * 2**step for step in range(11)))


@dataclass(frozen=True)
class Grid:
    """What the user fixed. None leaves it to the table."""

    degrees: list[int] | None = None
    lambdas: list[float] | None = None
    bases: list[str] | None = None
    standardize: bool = True

    @classmethod
    def of(cls, degrees: Any, lambdas: Any, basis: Any, standardize: bool) -> "Grid":
        if isinstance(lambdas, str) and lambdas == "classic":
            lambdas = CLASSIC_LAMBDAS
        return cls(
            _listed(
                degrees, "degrees", "1 or more", lambda d: isinstance(d, Integral) and int(d) >= 1
            ),
            _listed(
                lambdas,
                "lambdas",
                'numbers of zero or more, or "classic"',
                lambda lam: isinstance(lam, Real) and 0 <= float(lam) < np.inf,
            ),
            _listed(basis, "basis", '"plain" or "bounded"', lambda kind: kind in BASES),
            standardize,
        )

    @classmethod
    def at(cls, estimator: Any) -> "Grid":
        """Just this polynomial."""
        estimator.check_parameters()
        return cls([estimator.degree], [estimator.lam], [estimator.basis], estimator.standardize)

    @property
    def guard(self) -> bool:
        """A basis that the user names is fitted to the letter. Our own choice is made safe."""
        return self.bases is None and self.standardize


def _listed(values: Any, name: str, wanted: str, valid: Any) -> Any:
    if values is None:
        return None
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(dict.fromkeys(values)) if several else [values]
    if not listed or not all(map(valid, listed)):
        raise InputError(f"{name} must be {wanted}, not {values!r}.")
    return listed


@dataclass(frozen=True, eq=False)
class Search:
    """Every candidate that was tried, in the order of the results."""

    cv: PathCV
    grid: Grid
    tried: list[tuple[ScoredSegment, int]]  # each with the position of its λ in the segment

    @cached_property
    def results(self) -> dict[str, np.ndarray]:
        rows = [
            (
                s.segment.basis.kind,
                s.segment.basis.degree,
                s.segment.lambdas[i],
                s.train[i],
                s.cv_losses[i],
            )
            for s, i in self.tried
        ]
        names = ("basis", "degree", "lam", "train_loss", "cv_loss")
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    @cached_property
    def converged(self) -> np.ndarray:
        return np.array([scored.all_converged[step] for scored, step in self.tried])

    def candidate(self, position: int) -> Candidate:
        scored, step = self.tried[position]
        basis = scored.segment.basis
        estimator = (PolynomialClassifier if self.cv.data.n_classes else PolynomialRegressor)(
            degree=basis.degree,
            lam=float(scored.segment.lambdas[step]),
            basis=basis.kind,
            standardize=self.grid.standardize,
            guard=self.grid.guard,
        )
        return self.cv.table.candidate(estimator)

    def result(self, position: int) -> CVResult:
        """Without predictions."""
        return self.cv.result(self.candidate(position), *self.tried[position])

    def position_of(self, estimator: Any) -> int | None:
        results = self.results
        same = (results["degree"] == estimator.degree) & (results["lam"] == estimator.lam)
        same &= results["basis"] == estimator.basis
        is_found = same.any() and estimator.standardize == self.grid.standardize
        return int(same.argmax()) if is_found else None

    def coefficients(self, position: int) -> np.ndarray:
        """The mean over the folds: a start for a fit on other rows."""
        scored, step = self.tried[position]
        return scored.segment.paths[0].coef[:, step].mean(axis=0)

    def choose(self, rule: str, top_degree: float = np.inf) -> int:
        results = self.results
        losses = np.where(results["degree"] <= top_degree, results["cv_loss"], np.inf)
        if self.converged.any():
            losses = np.where(self.converged, losses, np.inf)
        by_simplicity = np.lexsort(
            (results["basis"] == "bounded", -results["lam"], results["degree"])
        )
        return choose(rule, losses, by_simplicity, lambda at: self.result(at).units)


def choose(
    rule: str, losses: np.ndarray, by_simplicity: np.ndarray, units: Callable[[int], UnitLosses]
) -> int:
    """The first of `by_simplicity` that `rule` counts as no worse than the lowest loss."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    best = int(losses.argmin())
    # Rounding must not decide between equals, or a change of units could change the choice.
    tie = 1e-7 * abs(losses[best]) + 1e-20 * np.median(losses[np.isfinite(losses)])
    allowance = tie
    if rule == "simplest":
        allowance += mean_and_error(units(best).losses, units(best).weights)[1]
    for position in by_simplicity[losses[by_simplicity] <= losses[best] + allowance]:
        excess = losses[position] - losses[best] - tie
        if excess <= 0 or excess <= units(position).minus(units(best))[1]:
            return int(position)
    return best


def run_search(cv: PathCV, grid: Grid) -> Search:
    kinds = grid.bases or list(BASES if grid.standardize else BASES[:1])
    degrees = {kind: grid.degrees or default_degrees(cv, kind) for kind in kinds}
    if grid.bases is None and len(kinds) > 1:
        # At degree 1, or without continuous columns, the bounded basis is the plain one.
        has_curves = len(cv.columns.continuous) > 0
        degrees["bounded"] = [degree for degree in degrees["bounded"] if degree > 1 and has_curves]
    degrees = {kind: listed for kind, listed in degrees.items() if listed}
    cv.set_top_degrees({kind: max(listed) for kind, listed in degrees.items()})

    if grid.lambdas is None and cv.data.n_classes:
        found = search_early_stopped(cv, degrees, may_stop=grid.degrees is None)
    else:
        found = []
        for done, (kind, listed) in enumerate(degrees.items()):
            announce(STAGE, done, len(degrees))
            found += _whole_grid(cv, kind, listed, grid.lambdas)

    by_lambda: dict[tuple[str, int], dict[float, tuple[ScoredSegment, int]]] = defaultdict(dict)
    for scored in found:
        for step, lam in enumerate(scored.segment.lambdas.tolist()):
            by_lambda[scored.segment.basis.kind, scored.segment.basis.degree][lam] = (scored, step)
    ordered = (by_lambda[kind, degree] for kind, listed in degrees.items() for degree in listed)
    return Search(cv, grid, [own[lam] for own in ordered for lam in grid.lambdas or sorted(own)])


def _whole_grid(
    cv: PathCV, kind: str, degrees: list[int], given: list[float] | None
) -> list[ScoredSegment]:
    if given is None:
        lambdas, options = default_lambdas(cv, cv.basis(kind)), FOR_SEARCH
    else:
        lambdas, options = np.sort(np.array(given, dtype=float))[::-1], FOR_SCORING
    segments: list[Segment] = []
    start = None
    for degree in sorted(degrees):
        if start is not None:
            # A lower degree's terms come first, so its solution is a start for the next.
            start = np.pad(start, [(0, 0), (0, cv.basis(kind, degree).size - start.shape[1])])
        found = list(cv.solve(kind, degree, lambdas, options, start))
        start = found[0].paths[0].coef[:, 0].mean(axis=0) if cv.data.n_classes else None
        segments += found
    return cv.score(segments)
