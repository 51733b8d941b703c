"""Make the fits that candidates still lack, in as few jobs as can be."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from justright.models.fewer_trees import is_one_forest
from justright.models.nesting import Nest, nests
from justright.progress import announce
from justright.validation.refits.job import Job, Outcome
from justright.validation.refits.refits import Key, Refits
from justright.validation.refits.shared_steps import PreparedFold
from justright.workers import Workers


@dataclass(frozen=True, eq=False)
class _Fit:
    """One fit, and the candidates that it answers for."""

    key: Key
    members: list[Refits]
    nest: Nest

    def job(self, n_scored: int, deadline: float, threads: int = 1) -> Job:
        first = self.members[0]
        return Job(
            [each.estimator for each in self.members],
            self.nest,
            first.fold(self.key, n_scored),
            deadline,
            first.fewer_trees.get(self.key[1]),
            threads if is_one_forest(first.estimator) else 1,
        )

    def record(self, outcomes: list[Outcome], prepared: PreparedFold | None) -> None:
        for each, outcome in zip(self.members, outcomes, strict=False):
            each.outcomes[self.key] = outcome
        if outcomes and (shared := self.members[0].shared):
            shared.folds.setdefault(self.key, prepared)


def _lacking(refits: Sequence[Refits], folds: Collection[int] | None) -> list[_Fit]:
    alike: dict[tuple[Key, Hashable], list[Refits]] = defaultdict(list)
    for each in dict.fromkeys(refits):
        for key in each.fits:
            if key not in each.outcomes and (folds is None or key[0] in folds):
                same_rows = id(each.plan), id(each.data.X), each.shared
                alike[key, (same_rows, each.fewer_trees.get(key[1]))].append(each)

    @cache
    def nested(group: tuple[Refits, ...]) -> list[Nest]:
        # As the user gave them, which shows whether a seed is theirs.
        return nests([_as_given(each) for each in group])

    fits = [
        _Fit(key, [group[at] for at in nest.positions], nest)
        for (key, _), group in alike.items()
        for nest in nested(tuple(group))
    ]
    # Fold by fold, so that all have been compared on something when time runs out. The largest
    # fit comes first, so that the workers end together.
    return sorted(fits, key=lambda fit: (fit.key[0], -fit.key[1], refits.index(fit.members[0])))


def _as_given(refits: Refits) -> object:
    candidate = refits.candidate
    return candidate.estimator if candidate.takes_matrix else candidate.model


def _in_turns(fits: list[_Fit]) -> list[list[_Fit]]:
    """One fit prepares each fold, before the others that begin with the same steps."""
    begun, now, later = set(), [], []
    for fit in fits:
        shared = fit.members[0].shared
        if (shared, fit.key) in begun:
            later.append(fit)
            continue
        now.append(fit)
        if shared is not None and fit.key not in shared.folds:
            begun.add((shared, fit.key))
    return [turn for turn in (now, later) if turn]


def run_refits(
    workers: Workers,
    refits: Sequence[Refits],
    stage: str,
    folds: Collection[int] | None,
    deadline: float,
    n_scored: int,
) -> None:
    """On these folds, or on all. No fit begins after the `deadline`."""
    lacking, done = _lacking(refits, folds), 0
    announce(stage, 0, len(lacking))
    for fits in _in_turns(lacking):
        threads = workers.threads_for(len(fits))
        jobs = [
            fit.job(n_scored, deadline, count) for fit, count in zip(fits, threads, strict=True)
        ]
        for found, fit in zip(workers.run(jobs), fits, strict=True):
            fit.record(*found)
            announce(stage, done := done + 1, len(lacking))


@contextmanager
def refits_meanwhile(
    workers: Workers,
    refits: Sequence[Refits],
    stage: str,
    folds: Collection[int],
    deadline: float,
    n_scored: int,
) -> Iterator[None]:
    """The same, by workers that the block leaves idle. It must not ask for these fits itself."""
    fits = _lacking(refits, folds)
    with workers.started([fit.job(n_scored, deadline) for fit in fits]) as outcomes:
        yield
        for done, (found, fit) in enumerate(zip(outcomes, fits, strict=True), 1):
            fit.record(*found)
            announce(stage, done, len(fits))
