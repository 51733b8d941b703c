"""Successive halving: try many proposals at little cost, by dropping the hopeless ones early."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager

from justright.metrics.comparison import LogRatio
from justright.remedies.proposal import Proposal
from justright.validation.budget import REMEDIES_END
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent

# A change that cannot gain this much on the folds is of no help.
LEAST_SEEN_GAIN = 0.0025
# With fewer rows than this, one fold is too little to compare models on.
FEW_FOR_ONE_FOLD = 1000
SCORED_TRAINING_ROWS = 2000
# One fold speaks for the others if they hold this many independent units between them.
ENOUGH_UNITS = 250
# A gain of this many standard errors on two folds is not measured on more, if the model is slow
# or those folds hold this many rows.
SETTLED_ERRORS, ROWS_FOR_SETTLED = 5, 1500
# Nor is any gain whose standard error is below this share of the loss.
PRECISE = 0.005
_STAGE = "Trying remedies"


def needs_two_folds(evaluator: Evaluator) -> bool:
    return evaluator.splits.n_learning < FEW_FOR_ONE_FOLD and not evaluator.budget.is_slow


def _rounds(evaluator: Evaluator, base: Incumbent) -> list[tuple[int, list[int]]]:
    """How many proposals of a kind go on from each round, and its folds."""
    numbers = base.result.folds
    # Each round covers a fifth of the folds, however many there are.
    step = max(len(numbers) // 5, 1)
    rounds = [(2, numbers[:step]), (1, numbers[: 2 * step]), (0, numbers)]
    if base.is_cheap and not base.candidate.is_polynomial:
        # A parameter's curve needs every fold. A polynomial's comes from its search instead.
        return rounds[2:]
    return rounds[1:] if needs_two_folds(evaluator) else rounds


def _to_fit(proposals: Sequence[Proposal]) -> list[Candidate]:
    return [each.measured_by or each.candidate for each in proposals if each.result is None]


def first_round_meanwhile(
    evaluator: Evaluator, proposals: Sequence[Proposal], base: Incumbent
) -> AbstractContextManager[None]:
    """Begin `successive_halving` on the workers that the block leaves idle."""
    (_, folds), *_ = _rounds(evaluator, base)
    deadline = evaluator.budget.deadline(REMEDIES_END)
    return evaluator.meanwhile(
        _to_fit(proposals), _STAGE, folds, deadline, SCORED_TRAINING_ROWS, fewer_trees=True
    )


def successive_halving(
    evaluator: Evaluator, proposals: Sequence[Proposal], base: Incumbent
) -> dict[Proposal, CVResult]:
    """Each proposal on as many folds as it deserves, of those that the model itself could fit."""
    numbers, budget = base.result.folds, evaluator.budget
    results = {each: each.result for each in proposals if each.result is not None}
    running = [each for each in proposals if each.result is None]
    for kept, folds in _rounds(evaluator, base):
        deadline = budget.deadline(REMEDIES_END)
        found = evaluator.evaluate_all(
            _to_fit(running), _STAGE, folds, deadline, SCORED_TRAINING_ROWS, fewer_trees=True
        )
        latest = dict(zip(running, found, strict=True))
        results |= latest
        if not budget.has_time(REMEDIES_END) or folds == numbers:
            break
        running = _survivors(latest, base, kept)
        if _folds_are_alike(evaluator):
            ratios = {each: ratio for each in running if (ratio := base.compare(latest[each]))}
            has_rows = len(evaluator.splits.last_folds(ROWS_FOR_SETTLED)) <= len(folds)
            running = _still_open(ratios, kept > 1, budget.is_slow or has_rows)
    return {each: results[each] for each in proposals}


def _folds_are_alike(evaluator: Evaluator) -> bool:
    """Whether each is large enough to speak for the others, as no stretch of time can."""
    splits = evaluator.splits
    is_large = splits.n_learning >= FEW_FOR_ONE_FOLD and splits.n_units >= ENOUGH_UNITS
    return is_large and not splits.looks_forward


def _still_open(
    ratios: dict[Proposal, LogRatio], is_first_round: bool, may_settle: bool
) -> list[Proposal]:
    """Those of which the other folds could change what is said (stochastic curtailment).

    One that is a standard error behind after a fifth of the folds, or level after two fifths,
    has at most about 2 chances in 100 of ending clearly ahead, if its error is normal.
    `ratios` come best first, and a kind is settled with its leader.
    """

    def is_settled(ratio: LogRatio) -> bool:
        is_clear = may_settle and not is_first_round and -ratio.value > SETTLED_ERRORS * ratio.error
        return is_clear or ratio.error <= PRECISE

    leaders = {each.kind: ratios[each] for each in reversed(ratios)}
    return [
        each
        for each, ratio in ratios.items()
        if ratio.value < (ratio.error if is_first_round else 0)
        and not is_settled(leaders[each.kind])
    ]


def _survivors(results: dict[Proposal, CVResult], base: Incumbent, kept: int) -> list[Proposal]:
    """Of each kind the best `kept`, unless they are clearly behind the model or their leader."""
    ratios = {each: ratio for each, result in results.items() if (ratio := base.compare(result))}
    by_kind: dict[str, list[float]] = defaultdict(list)
    survivors = []
    for proposal in sorted(ratios, key=lambda each: ratios[each].value):
        ratio, ahead = ratios[proposal], by_kind[proposal.kind]
        ahead.append(ratio.value)
        # The earlier the round, the further behind the model a proposal may be.
        allowed = min(2 * kept * ratio.error - LEAST_SEEN_GAIN, ahead[0] + 2 * ratio.error)
        if len(ahead) <= kept and ratio.value <= allowed:
            survivors.append(proposal)
    return survivors
