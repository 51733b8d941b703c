"""Try many changes at little cost, by dropping the hopeless ones after a fold or two."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.budget import Budget
from justright.diagnosis.gains import comparable, compare
from justright.evaluation.refit import run
from justright.evaluation.subject import Refitted
from justright.evaluation.trial import Trial

# The share of the time budget that is spent when the race must end.
RACE_ENDS = 0.93
# A change that cannot gain this much on the folds is of no help.
LEAST_SEEN_GAIN = 0.0025
# With fewer rows than this, one fold is too little to compare models on.
FEW_FOR_ONE_FOLD = 1000


def race(
    attempts: Sequence[Attempt],
    base_of: Callable[[Attempt], Trial],
    least: float,
    budget: Budget,
    exhaustive: bool,
) -> None:
    """Fit the attempts on as many folds as each deserves."""
    running = [attempt for attempt in attempts if attempt.measured is None]
    if not running:
        return
    problem = running[0].subject.problem
    numbers = problem.splits.fold_numbers
    # Each round covers a fifth of the folds, however many there are.
    step = max(len(numbers) // 5, 1)
    # How many attempts of a kind go on from a round, and its folds.
    rounds = [(2, numbers[:step]), (1, numbers[: 2 * step]), (0, numbers)]
    if exhaustive:
        rounds = rounds[2:]
    elif problem.learning_rows < FEW_FOR_ONE_FOLD and not budget.is_slow:
        rounds = rounds[1:]
    for kept, folds in rounds:
        subjects = [each.subject for each in running if isinstance(each.subject, Refitted)]
        if subjects:
            entrants = [subject.main for subject in subjects]
            run(subjects[0].workers, entrants, "Trying remedies", folds, budget.deadline(RACE_ENDS))
        if folds == numbers or not budget.check(RACE_ENDS):
            break
        running = _survivors(running, base_of, least, kept)
    budget.check(RACE_ENDS)


def _survivors(
    running: list[Attempt], base_of: Callable[[Attempt], Trial], least: float, kept: int
) -> list[Attempt]:
    """Of each kind the best `kept`, unless they are clearly behind the model or their leader."""
    by_kind = defaultdict(list)
    for attempt in running:
        trial, base = attempt.trial, base_of(attempt)
        if comparable(trial, base):
            by_kind[attempt.kind].append((*compare(trial, base, least), attempt))
    survivors = []
    for entries in by_kind.values():
        entries.sort(key=lambda entry: entry[0])
        lead = entries[0][0]
        for ratio, error, attempt in entries[:kept]:
            # The earlier the round, the further behind the model an attempt may be.
            if ratio <= min(2 * kept * error - LEAST_SEEN_GAIN, lead + 2 * error):
                survivors.append((ratio, attempt))
    return [attempt for _, attempt in sorted(survivors, key=lambda entry: entry[0])]
