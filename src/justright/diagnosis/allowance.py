"""How much of the references' loss is their own variance, which a floor must not count."""

import numpy as np

from justright.diagnosis.budget import Budget
from justright.diagnosis.panel import Panel
from justright.diagnosis.rivals import PANEL_ENDS
from justright.diagnosis.spread import HALVES, folds_for_spread, most_fall, spread
from justright.evaluation.refit import begin
from justright.evaluation.subject import Refitted, Subject
from justright.evaluation.trial import Trial
from justright.models.polynomial.solvers.path import FOR_CURVES

STAGE = "Measuring the floor"


class Allowance:
    """From fits on two halves of the rows, which running worker processes start on at once."""

    def __init__(self, panel: Panel, budget: Budget) -> None:
        self.panel, self.sample = panel, panel.problem.sample
        some = folds_for_spread(self.sample)[-2:]
        plan = [f.only(np.isin(f.fold, some)) for f in self.sample.splits.within(HALVES)]
        self._plan = [folds for folds in plan if len(folds.fold)]
        self._subjects = [member.subject.on(self.sample) for _, member in panel.chosen]
        self._refits = {
            subject: subject.entrant(self._plan, most_scored=0)
            for subject in self._subjects
            if isinstance(subject, Refitted)
        }
        entrants = list(self._refits.values())
        self._finish = begin(panel.workers, entrants, STAGE, some, budget.deadline(PANEL_ENDS))

    def _on_halves(self, subject: Subject) -> list[Trial]:
        if isinstance(subject, Refitted):
            return self._refits[subject].trials(2)
        return subject.trials(self._plan, 2, FOR_CURVES)

    def measure(self) -> float:
        self._finish()
        halves = list(map(self._on_halves, self._subjects))
        if not all(trial.usable for pair in halves for trial in pair):
            return 0.0
        weights = np.array([weight for weight, _ in self.panel.chosen])
        first, second = (
            np.tensordot(weights / weights.sum(), [pair[side].predictions for pair in halves], 1)
            for side in (0, 1)
        )
        whole = self.panel.trial
        on_half = [self.sample.scored(each, whole) for each in (first, second)]
        # Variance falls as 1 / rows at best, and then by no more than the loss itself does.
        return min(spread(self.sample, [(first, second)])[0] / 2, most_fall(on_half, whole))
