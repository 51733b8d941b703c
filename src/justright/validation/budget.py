"""How long a diagnosis may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from numbers import Real

from justright.errors import InputError

# A diagnosis costs at most 40 fits of a slow model. This leaves room for the last ones to end.
FITS_ALLOWED = 35
# A fit that takes longer than this is not repeated or tried at every value of a parameter.
QUICK_SECONDS = 0.25
# A fit that takes over this many times its processor time is taken to work in other processes.
MOST_LOAD = 4
# The share of the budget that is spent when each stage must end.
SIZING_ENDS, REFERENCES_END, REMEDIES_END = 0.3, 0.65, 0.93


@dataclass
class Budget:
    seconds: float | None = None
    # A fit of the user's model, once that is known: on an idle machine, and as the clock had it.
    fit_seconds: float = 0.0
    clocked_seconds: float = 0.0
    started: float = field(default_factory=time.time)
    was_short: bool = False

    def __post_init__(self) -> None:
        if self.seconds is not None and not (isinstance(self.seconds, Real) and self.seconds > 0):
            raise InputError(f"time_budget must be a number of seconds, not {self.seconds!r}.")

    @contextmanager
    def timing_a_fit(self, threads: int = 1) -> Iterator[None]:
        """Processor time decides what is tried, since the machine's load hardly changes it.

        Refits will lack the `threads` that this fit was lent.
        """
        started, used = time.perf_counter(), time.process_time()
        yield
        clocked = time.perf_counter() - started
        # A fit in several threads takes less time than they use between them.
        used = max(time.process_time() - used, clocked / MOST_LOAD)
        self.fit_seconds = min(used, clocked * threads)
        self.clocked_seconds = max(clocked, self.fit_seconds)

    @property
    def is_slow(self) -> bool:
        return self.fit_seconds > QUICK_SECONDS

    def deadline(self, share: float) -> float:
        """The time by which this share of the budget is spent."""
        seconds = self.seconds
        if seconds is None:
            seconds = FITS_ALLOWED * max(self.clocked_seconds, 1) if self.is_slow else inf
        return self.started + share * seconds

    def restart(self) -> None:
        """Allow the default time for the same model, from now on."""
        self.seconds, self.started = None, time.time()

    def has_time(self, share: float) -> bool:
        """Whether there is time left in this share. If not, that is remembered for the notes."""
        late = time.time() >= self.deadline(share)
        self.was_short |= late
        return not late

    def notes(self) -> list[str]:
        if not self.was_short:
            return []
        cause = "Time ran short" if self.seconds else "The model is slow to fit"
        return [
            f"{cause}, so some things were tried on fewer folds or not at all. "
            "time_budget (--time-budget) sets the seconds that are allowed."
        ]
