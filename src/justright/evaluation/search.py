"""Which bases, degrees and λ to try, and which candidate to take."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.evaluation.sweep import Rung, Scored, Sweep
from justright.evaluation.trial import Trial, mean_and_error
from justright.linear.basis import BASES, Basis
from justright.linear.path import FOR_SCORING, FOR_SEARCH
from justright.progress import announce

RULES = ("lowest", "simplest")
CLASSIC_LAMBDAS = (0.0, *(0.01 * 2**step for step in range(11)))
# The default degrees keep rows × terms² within this, where the rows are not too many for that.
RIDGE_WORK, LOGISTIC_WORK = 6e9, 1.2e9
ALWAYS_AFFORDABLE_TERMS, MOST_DEFAULT_TERMS = 170, 800
CLEAR_GAIN = 0.01
STAGE = "Trying degrees and λ"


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


def default_degrees(sweep: Sweep, kind: str) -> list[int]:
    """As high as the rows can support and a few seconds can pay for."""
    problem, columns = sweep.problem, sweep.columns
    if columns.stays_sparse:
        return [1]
    rows, outputs = problem.learning_rows, sweep.loss.n_outputs
    work = LOGISTIC_WORK / outputs if problem.n_classes else RIDGE_WORK
    affordable = max(np.sqrt(work / rows), ALWAYS_AFFORDABLE_TERMS)
    most = min(affordable, MOST_DEFAULT_TERMS / np.sqrt(outputs))
    highest = {0: 2, 1: 10, 2: 8}.get(len(columns.continuous), 6)
    degrees = [1]
    for degree in range(2, min(highest, max(rows // 3, 2)) + 1):
        size = Basis(columns, kind, degree).size
        # λ can tame a quadratic of more terms than rows, but higher degrees are then only noise.
        if size > min(most, rows * (3 if degree == 2 else 1)):
            break
        if size > Basis(columns, kind, degree - 1).size:
            degrees.append(degree)
    return degrees


def default_lambdas(sweep: Sweep, basis: Basis) -> np.ndarray:
    """Round numbers, descending from a model that is all but constant to no penalty."""
    problem = sweep.problem
    total = problem.learning_rows
    if problem.weight is not None:
        total *= problem.weight.mean()
    variances = np.ones(1) if basis.spread is None else basis.spread[1 : basis.size] ** 2
    top, bottom = total * variances.max() * 1e3, total * variances.min() * 1e-8
    if problem.n_classes:
        top /= 30
    # The more rows there are, the dearer each λ, and the less the exact one matters.
    work = problem.rows * (problem.n_classes * 30 or 1)
    steps = (1, 2, 5) if work <= 1e5 else (1, 3) if work <= 3e7 else (1,)
    powers = range(int(np.floor(np.log10(bottom))), int(np.ceil(np.log10(top))) + 1)
    grid = np.array([float(f"{step}e{power}") for power in powers for step in steps])
    return np.append(grid[(grid >= bottom) & (grid <= top)][::-1], 0.0)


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
        found = _walk_bases(sweep, degrees, may_stop=grid.degrees is None)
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
        lambdas, effort = default_lambdas(sweep, sweep.basis(kind)), FOR_SEARCH
    else:
        lambdas, effort = np.sort(np.array(given, dtype=float))[::-1], FOR_SCORING
    rungs: list[Rung] = []
    start = None
    for degree in sorted(degrees):
        if start is not None:
            # A lower degree's terms come first, so its solution is a start for the next.
            start = np.pad(start, [(0, 0), (0, sweep.basis(kind, degree).size - start.shape[1])])
        found = list(sweep.solve(kind, degree, lambdas, effort, start))
        start = found[0].paths[0].coef[:, 0].mean(axis=0) if sweep.problem.n_classes else None
        rungs += found
    return sweep.score(rungs)


@dataclass
class _Climb:
    """How one basis has fared, degree by degree."""

    best: float = np.inf
    lam: float = np.inf  # the best at the last degree
    gain: float = 0.0  # of the last degree, as a share of the best loss before it
    idle: int = 0  # degrees in a row that gained nothing

    def after(self, path: list[Scored]) -> "_Climb":
        lowest, lam = min((s.cv_losses.min(), s.rung.lambdas[s.cv_losses.argmin()]) for s in path)
        gain = 1 - lowest / max(self.best, 1e-300)
        return _Climb(min(self.best, lowest), lam, gain, 0 if gain > 0.001 else self.idle + 1)

    def is_over(self, degree: int, rival: float) -> bool:
        """After two idle degrees, or once it trails the best loss and is not catching up.

        Never before degree 3, since an odd shape gains nothing from degree 2.
        """
        behind = 1 - rival / max(self.best, 1e-300)
        is_lost = degree >= 3 and behind > CLEAR_GAIN and self.gain < max(CLEAR_GAIN, behind / 3)
        return self.idle >= 2 or is_lost


def _walk_bases(sweep: Sweep, degrees: dict[str, list[int]], may_stop: bool) -> list[Scored]:
    """Logistic fits are dear, so the default search gives up a basis that has stopped gaining."""
    found: list[Scored] = []
    climbs = dict.fromkeys(degrees, _Climb())
    every = sorted({degree for listed in degrees.values() for degree in listed})
    for done, degree in enumerate(every):
        announce(STAGE, done, len(every))
        for kind in [kind for kind in climbs if degree in degrees[kind]]:
            path = _walk_lambdas(sweep, kind, degree, 100 * climbs[kind].lam)
            climbs[kind] = climbs[kind].after(path)
            found += path
        if degree == 1:
            # Every basis has the same straight line.
            climbs = dict.fromkeys(climbs, min(climbs.values(), key=lambda climb: climb.best))
        if may_stop:
            best = min(float(scored.cv_losses.min()) for scored in found)
            climbs = {kind: c for kind, c in climbs.items() if not c.is_over(degree, best)}
    return found


def _walk_lambdas(sweep: Sweep, kind: str, degree: int, top: float) -> list[Scored]:
    """From a constant model or from `top` down, until the loss turns or λ ceases to matter."""
    lambdas = default_lambdas(sweep, sweep.basis(kind, degree))
    found: list[Scored] = []
    walked = lambdas[lambdas <= max(top, 0.01 * lambdas[0])][:-1]
    for rung in sweep.solve(kind, degree, walked, FOR_SEARCH):
        found += sweep.score([rung])
        cv = np.concatenate([scored.cv_losses for scored in found])
        train = np.concatenate([scored.train for scored in found])
        turned = cv[-1] > (1.01 if cv.argmin() < len(cv) - 2 else 1.03) * cv.min()
        if turned or not found[-1].settled.all():
            break
        is_small = len(train) > 2 and rung.lambdas[-1] < 1e-5 * lambdas[0]
        if is_small and abs(train[-3] - train[-1]) < 2e-4 * train[-1]:
            if cv.argmin() == len(cv) - 1:
                start = rung.paths[0].coef[:, -1].mean(axis=0)
                found += sweep.score(
                    list(sweep.solve(kind, degree, lambdas[-1:], FOR_SEARCH, start))
                )
            break
    return found
