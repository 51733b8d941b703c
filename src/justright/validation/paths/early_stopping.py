"""The default search for classes. Logistic fits are costly, so it stops where gains do."""

from dataclasses import dataclass

import numpy as np

from justright.models.polynomial.solvers.path import FOR_SEARCH
from justright.progress import announce
from justright.validation.paths.cross_validation import PathCV, ScoredSegment
from justright.validation.paths.default_grid import default_lambdas

# Shares of the validation loss: a degree that gains less than the first has gained nothing.
LEAST_GAIN, CLEAR_GAIN = 0.001, 0.01
STAGE = "Trying degrees and λ"


@dataclass
class _Progress:
    """How one basis has fared, degree by degree."""

    best: float = np.inf
    lam: float = np.inf  # the best at the last degree
    gain: float = 0.0  # of the last degree, as a share of the best loss before it
    stalled: int = 0  # degrees in a row that gained nothing

    def after(self, path: list[ScoredSegment]) -> "_Progress":
        lowest, lam = min(
            (s.cv_losses.min(), s.segment.lambdas[s.cv_losses.argmin()]) for s in path
        )
        gain = 1 - lowest / max(self.best, 1e-300)
        return _Progress(
            min(self.best, lowest), lam, gain, 0 if gain > LEAST_GAIN else self.stalled + 1
        )

    def is_over(self, degree: int, best_of_all: float) -> bool:
        """After two stalled degrees, or once it trails the best loss and is not catching up.

        Never before degree 3, since an odd shape gains nothing from degree 2.
        """
        behind = 1 - best_of_all / max(self.best, 1e-300)
        is_lost = degree >= 3 and behind > CLEAR_GAIN and self.gain < max(CLEAR_GAIN, behind / 3)
        return self.stalled >= 2 or is_lost


def search_early_stopped(
    cv: PathCV, degrees: dict[str, list[int]], may_stop: bool
) -> list[ScoredSegment]:
    """Each basis, degree by degree. If it `may_stop`, one that has stopped gaining is given up."""
    found: list[ScoredSegment] = []
    progress = dict.fromkeys(degrees, _Progress())
    every = sorted({degree for listed in degrees.values() for degree in listed})
    for done, degree in enumerate(every):
        announce(STAGE, done, len(every))
        for kind in [kind for kind in progress if degree in degrees[kind]]:
            # More terms may want a larger λ than the last degree did, but seldom 100 times larger.
            path = _descend_lambdas(cv, kind, degree, 100 * progress[kind].lam)
            progress[kind] = progress[kind].after(path)
            found += path
        if degree == 1:
            # Every basis has the same straight line.
            progress = dict.fromkeys(progress, min(progress.values(), key=lambda each: each.best))
        if may_stop:
            best = min(float(scored.cv_losses.min()) for scored in found)
            progress = {kind: c for kind, c in progress.items() if not c.is_over(degree, best)}
    return found


def _descend_lambdas(cv: PathCV, kind: str, degree: int, top: float) -> list[ScoredSegment]:
    """From a constant model or from `top` down, until the loss turns or λ ceases to matter."""
    lambdas = default_lambdas(cv, cv.basis(kind, degree))
    found: list[ScoredSegment] = []
    positive = lambdas[lambdas <= max(top, 0.01 * lambdas[0])][:-1]
    for segment in cv.solve(kind, degree, positive, FOR_SEARCH):
        found += cv.score([segment])
        valid = np.concatenate([scored.cv_losses for scored in found])
        train = np.concatenate([scored.train for scored in found])
        # A rare class can stall the solver at any λ. That ends the search only where λ is weak.
        has_stalled = not found[-1].all_converged.all() and segment.lambdas[-1] < 1e-3 * lambdas[0]
        if _has_turned(valid) or has_stalled:
            break
        is_small = len(train) > 2 and segment.lambdas[-1] < 1e-5 * lambdas[0]
        if is_small and abs(train[-3] - train[-1]) < 2e-4 * train[-1]:
            # λ no longer changes the fit. If the smallest was the best, λ = 0 is worth a try.
            if valid.argmin() == len(valid) - 1:
                start = segment.paths[0].coef[:, -1].mean(axis=0)
                unpenalized = cv.solve(kind, degree, np.zeros(1), FOR_SEARCH, start)
                found += cv.score(list(unpenalized))
            break
    return found


def _has_turned(losses: np.ndarray) -> bool:
    """Whether the last loss is clearly above the lowest. One step past it must show more."""
    is_well_past = losses.argmin() < len(losses) - 2
    return bool(losses[-1] > (1.01 if is_well_past else 1.03) * losses.min())
