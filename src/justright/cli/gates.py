"""The conditions under which a finished analysis exits with 1."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from justright.cli.flags import GateFlags, parse_list
from justright.cli.process import notify
from justright.errors import InputError
from justright.verdicts import Verdict


class Limit(NamedTuple):
    side: str  # the one on which a score fails: "below" or "above"
    score: str
    value: float


@dataclass(frozen=True)
class Gates:
    verdicts: set[Verdict]
    limits: list[Limit]

    @classmethod
    def parse(cls, flags: GateFlags, fail_on: list[str] | None = None) -> "Gates":
        verdicts = set(parse_list("--fail-on", fail_on, _verdict, ", ".join(Verdict)))
        if verdicts & {Verdict.high_bias, Verdict.high_variance}:
            verdicts.add(Verdict.high_bias_and_variance)
        limits = [
            Limit(side, *pair)
            for side, texts in (("below", flags.fail_below), ("above", flags.fail_above))
            for pair in parse_list(f"--fail-{side}", texts, _pair, "SCORE=LIMIT, as in auc=0.8")
        ]
        return cls(verdicts, limits)

    def check(self, result: Any) -> bool:
        """Whether the result passes. Each failure gets a line."""
        failures = []
        if self.verdicts and result.verdict in self.verdicts:
            failures.append(f"The verdict is {result.verdict}, which --fail-on matches.")
        loss = result.cv_loss.value
        scores = {"loss": loss, result.metric: loss} | result.scores["cv"]
        if result.metric.startswith("neg_"):  # Its limit is negative, as in scikit-learn.
            scores[result.metric] = -loss
        for side, name, limit in self.limits:
            if name not in scores:
                raise InputError(f'--fail-{side} takes {", ".join(scores)} here, not "{name}".')
            # A score that is not a number fails either test.
            if not (scores[name] >= limit if side == "below" else scores[name] <= limit):
                failures.append(f"The validation {name} is {scores[name]:g}, {side} {limit:g}.")
        for line in failures:
            notify(line)
        return not failures


def _verdict(word: str) -> Verdict:
    return Verdict(word.lower().replace("-", "_"))


def _pair(word: str) -> tuple[str, float]:
    name, limit = word.split("=")
    if not name or math.isnan(float(limit)):
        raise ValueError
    return name.strip().lower().replace("-", "_"), float(limit)
