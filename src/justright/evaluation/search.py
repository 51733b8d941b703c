"""Which bases, degrees and λ to try, and which candidate to take."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.evaluation.climb import STAGE, climb
from justright.evaluation.default_grid import default_degrees, default_lambdas
from justright.evaluation.sweep import Rung, Scored, Sweep
from justright.evaluation.trial import Trial, mean_and_error
from justright.models.polynomial.solvers.path import FOR_SCORING, FOR_SEARCH
from justright.models.polynomial.terms.basis import BASES
from justright.progress import announce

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

    sweep: Sweep
    grid: Grid
    candidates: list[tuple[Scored, int]]

    @cached_property
    def results(self) -> dict[str, np.ndarray]:
        rows = [
            (s.rung.basis.kind, s.rung.basis.degree, s.rung.lambdas[i], s.train[i], s.cv_losses[i])
            for s, i in self.candidates
        ]
        names = ("basis", "degree", "lam", "train_loss", "cv_loss")
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    @cached_property
    def converged(self) -> np.ndarray:
        return np.array([scored.settled[step] for scored, step in self.candidates])

    def trial(self, position: int) -> Trial:
        return self.sweep.trial(*self.candidates[position])

    def choose(self, rule: str) -> int:
        results = self.results
        losses = results["cv_loss"]
        if self.converged.any():
            losses = np.where(self.converged, losses, np.inf)
        by_simplicity = np.lexsort(
            (results["basis"] == "bounded", -results["lam"], results["degree"])
        )
        units = [scored.losses[0, step] for scored, step in self.candidates]
        weights = self.candidates[0][0].weights[0]
        return choose(rule, losses, by_simplicity, units, weights)


def choose(
    rule: str,
    losses: np.ndarray,
    by_simplicity: np.ndarray,
    unit_losses: Sequence[np.ndarray],
    weights: np.ndarray,
) -> int:
    """The first of `by_simplicity` that `rule` counts as no worse than the lowest loss."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    best = int(losses.argmin())
    # Rounding must not decide between equals, or a change of units could change the choice.
    tie = 1e-7 * abs(losses[best]) + 1e-20 * np.median(losses[np.isfinite(losses)])
    allowance = tie
    if rule == "simplest":
        allowance += mean_and_error(unit_losses[best], weights)[1]
    for position in by_simplicity[losses[by_simplicity] <= losses[best] + allowance]:
        excess = losses[position] - losses[best] - tie
        paired = unit_losses[position] - unit_losses[best]
        if excess <= 0 or excess <= mean_and_error(paired, weights)[1]:
            return int(position)
    return best


def search(sweep: Sweep, grid: Grid) -> Search:
    kinds = grid.bases or list(BASES if grid.standardize else BASES[:1])
    degrees = {kind: grid.degrees or default_degrees(sweep, kind) for kind in kinds}
    if grid.bases is None and len(kinds) > 1:
        # At degree 1, or without continuous columns, the bounded basis is the plain one.
        bends = len(sweep.columns.continuous) > 0
        degrees["bounded"] = [degree for degree in degrees["bounded"] if degree > 1 and bends]
    degrees = {kind: listed for kind, listed in degrees.items() if listed}
    sweep.reach({kind: max(listed) for kind, listed in degrees.items()})

    if grid.lambdas is None and sweep.problem.n_classes:
        found = climb(sweep, degrees, may_stop=grid.degrees is None)
    else:
        found = []
        for done, (kind, listed) in enumerate(degrees.items()):
            announce(STAGE, done, len(degrees))
            found += _whole_grid(sweep, kind, listed, grid.lambdas)

    tried: dict[tuple[str, int], dict[float, tuple[Scored, int]]] = defaultdict(dict)
    for scored in found:
        for step, lam in enumerate(scored.rung.lambdas.tolist()):
            tried[scored.rung.basis.kind, scored.rung.basis.degree][lam] = (scored, step)
    ordered = (tried[kind, degree] for kind, listed in degrees.items() for degree in listed)
    return Search(sweep, grid, [own[lam] for own in ordered for lam in grid.lambdas or sorted(own)])


def _whole_grid(
    sweep: Sweep, kind: str, degrees: list[int], given: list[float] | None
) -> list[Scored]:
    if given is None:
        lambdas, options = default_lambdas(sweep, sweep.basis(kind)), FOR_SEARCH
    else:
        lambdas, options = np.sort(np.array(given, dtype=float))[::-1], FOR_SCORING
    rungs: list[Rung] = []
    start = None
    for degree in sorted(degrees):
        if start is not None:
            # A lower degree's terms come first, so its solution is a start for the next.
            start = np.pad(start, [(0, 0), (0, sweep.basis(kind, degree).size - start.shape[1])])
        found = list(sweep.solve(kind, degree, lambdas, options, start))
        start = found[0].paths[0].coef[:, 0].mean(axis=0) if sweep.problem.n_classes else None
        rungs += found
    return sweep.score(rungs)
