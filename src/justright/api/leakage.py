"""The verdict `leakage`: diagnose the table without its leaks, and say what they were worth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.api.diagnosis import Diagnosis
from justright.api.notes import how_to_remove
from justright.api.scores import Tested
from justright.api.setup import Setup
from justright.errors import InputError
from justright.models.column_removal import without_columns
from justright.models.constraints import names_columns, renumbered
from justright.remedies.step_inputs import StepInputs
from justright.table.names import listing, numbered_names
from justright.table.rows import column_names
from justright.table.transformer import offered_columns
from justright.validation.candidate import changed_columns
from justright.validation.dataset import Dataset, MemoryRows
from justright.validation.evaluator import Evaluator
from justright.validation.leakage.sample import Leak
from justright.validation.splitting.splits import UNUSED, split_rows
from justright.validation.user_model import make_candidate
from justright.verdicts import Verdict

_SCORES = {"auc": "AUC", "r2": "R²", "accuracy": "accuracy"}


@dataclass(frozen=True)
class Leakage:
    data: Dataset
    leaks: list[Leak]  # each certain
    flattered: Tested  # the model that had them
    is_verdict: bool  # or else a note will do

    @property
    def columns(self) -> list[str]:
        names = (name for leak in self.leaks if leak.rows is None for name in leak.columns)
        return list(dict.fromkeys(names))

    def removed_from(self, setup: Setup) -> Setup:
        """The same folds, unless rows must go."""
        data, splits = setup.evaluator.data, setup.evaluator.splits
        data = replace(data, columns=changed_columns(data.columns, ignore=self.columns))
        for made in (leak.rows for leak in self.leaks if leak.rows is not None):
            # Of a long table only the rows in memory were searched, so only those can stay.
            kept, used = np.delete(data.memory.rows, made), np.zeros_like(data.used)
            used[kept] = True
            data = replace(data, used=used, memory=MemoryRows(kept, data.memory.take(kept)))
            role = np.where(used, splits.request.role, np.int8(UNUSED))
            splits = split_rows(replace(splits.request, role=role))
        evaluator = replace(setup.evaluator, data=data, splits=splits)
        return replace(setup, evaluator=evaluator, find_leaks=lambda _: [])

    def hidden_from(self, model: Any, with_leaks: Evaluator, without: Evaluator) -> Any:
        """A copy of the user's model that no longer asks for the leaks."""
        if model is None or isinstance(model, str) or not self.columns:
            return model
        table = self.data.memory.table
        offered = offered_columns(table, self.data.columns)
        hidden = without_columns(model, self.columns, column_names(table), offered)
        if not names_columns(model):
            return hidden
        before, after = _predictor_columns(with_leaks, model), _predictor_columns(without, hidden)
        # A step that names no outputs is taken to keep the columns, if it keeps their count.
        if after == numbered_names("x", len(after)) and len(before) == len(offered):
            before, after = offered, [name for name in offered if name not in self.columns]
        return hidden.set_params(**renumbered(hidden, before, after) or {})

    def reported(self, diagnosis: Diagnosis, is_removed: bool) -> Diagnosis:
        """`diagnosis` is of the table without the leaks, if the model could do without them."""
        causes = " ".join(leak.cause for leak in self.leaks)
        with_leak, without = map(_in_words, (self.flattered.scores["cv"], diagnosis.scores["cv"]))
        it = "them" if len(self.columns) != 1 else "it"
        if is_removed and not self.is_verdict:
            note = f"{causes} Neither the model nor any remedy reads {it}."
            return replace(diagnosis, notes=[*diagnosis.notes, note], leaks=self.columns)

        removals = [how_to_remove(leak) for leak in self.leaks if leak.rows is not None]
        if removals and self.data.n_used > len(self.data.memory.rows):
            causes += f" Only {len(self.data.memory.rows):,} rows were searched, and are used here."
        if self.columns:
            removals.append(
                f"Leave out {listing(self.columns)} with ignore (--ignore), or name {it} in trust "
                "(--trust) if known at prediction time."
            )
        if is_removed:
            summary = (
                f"{causes} Without {it} the model scores {without}, and not {with_leak}. "
                f"All that follows is without {it}."
            )
            summary += "" if diagnosis.verdict is Verdict.just_right else f" {diagnosis.summary}"
            advice = f"{' '.join(removals)} {diagnosis.advice}"
        else:
            summary = (
                f"{causes} The model cannot be fitted without {it}, so neither its {with_leak} nor "
                "anything that follows can be believed."
            )
            advice = " ".join(removals)
        return replace(
            diagnosis, verdict=Verdict.leakage, summary=summary, advice=advice, leaks=self.columns
        )


def find_leakage(setup: Setup, tested: Tested, is_own_model: bool) -> Leakage | None:
    data, candidate = setup.evaluator.data, tested.result.candidate
    read = [leak for leak in setup.leaks(candidate) if leak.is_certain]
    # Our own selection takes a row number for an identifier, and leaves it out as such.
    is_verdict = any(is_own_model or not leak.is_row_number for leak in read)
    others = []  # with the columns that a remedy may add
    if "features" in candidate.columns:
        others = offered_columns(data.memory.table, {"ignore": data.columns.get("ignore")})
    elif not data.is_sparse and setup.evaluator.can_prepare(candidate.columns):
        learned = setup.evaluator.prepared(candidate.columns).learned
        others = learned.unused and learned.inputs + learned.unused
    unread = [leak for leak in setup.find_leaks(tuple(others)) if leak.is_certain] if others else []
    known = {name for leak in read for name in leak.columns}
    leaks = read + [leak for leak in unread if leak.rows is None and not known >= set(leak.columns)]
    return Leakage(data, leaks, tested, is_verdict) if leaks else None


def _predictor_columns(evaluator: Evaluator, model: Any) -> list[str]:
    if inputs := StepInputs.for_predictor(evaluator, make_candidate(evaluator, model)):
        return inputs.names
    raise InputError("The model's steps cannot be fitted.")


def _in_words(scores: dict[str, float]) -> str:
    name = next(name for name in _SCORES if name in scores)
    return f"{_SCORES[name]} {scores[name]:z.2f}"
