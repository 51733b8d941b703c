"""The weighted average of the reference models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor

from justright.metrics.estimate import Z90
from justright.models.reference import blend_weights
from justright.validation.cv_result import CVResult, Predictions
from justright.validation.scorer import Scorer

# A member with less weight than this is not worth its place in the average.
LEAST_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Member:
    """A reference model, evaluated on the sample."""

    name: str
    result: CVResult


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: list[Member]  # the best polynomial first
    weights: np.ndarray
    result: CVResult  # each row is predicted with weights that were learned on other rows

    @classmethod
    def of(cls, members: list[Member], scorer: Scorer) -> "Ensemble":
        results = [member.result for member in members]
        rows = scorer.rows_predicted(*(each.predictions for each in results))
        values = np.array([scorer.values(each.predictions, rows) for each in results])
        weights, averaged = _weights(scorer, rows, values), np.empty_like(values[0])
        # Three parts, each of whole units.
        part = np.unique(scorer.splits.unit[rows], return_inverse=True)[1] % 3
        for held in (part == number for number in range(part.max() + 1)):
            own = _weights(scorer, rows[~held], values[:, ~held]) if part.max() else weights
            averaged[held] = np.tensordot(own, values[:, held], 1)
        result = replace(
            results[-1],
            candidate=results[-1].candidate.but(_average(_by_weight(weights, members), scorer)),
            units=scorer.score(rows, averaged),
            folds=results[-1].folds[-1:],
            train_losses=np.array([weights @ [each.mean_train_loss for each in results]]),
            predictions=Predictions(scorer.data.row_ids(rows), averaged),
        )
        return cls(members, weights, result)

    @property
    def chosen(self) -> list[tuple[float, Member]]:
        """The members that have a weight, heaviest first."""
        return _by_weight(self.weights, self.members)

    @property
    def results(self) -> list[CVResult]:
        """Of the average, and of each member. They need not cover every fold."""
        return [self.result, *(member.result for member in self.members)]

    @property
    def name(self) -> str:
        if len(self.chosen) == 1:
            return self.chosen[0][1].name
        names = [m.name if m is not self.members[0] else "a polynomial" for _, m in self.chosen]
        return f"an average of {', '.join(names[:-1])} and {names[-1]}"


def _weights(scorer: Scorer, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    data = scorer.data
    weights = blend_weights(list(values), data.y[rows], data.weights(rows), data.n_classes)
    if getattr(scorer.metric, "solver_scale", None) is None:
        weights = _by_metric(scorer, rows, values, weights)
    weights = np.where(weights >= min(LEAST_WEIGHT, weights.max()), weights, 0.0)
    return weights / weights.sum()


def _by_metric(
    scorer: Scorer, rows: np.ndarray, values: np.ndarray, likeliest: np.ndarray
) -> np.ndarray:
    """Move towards one member if the metric clearly gains. Likelihood is the less noisy guide."""
    alone = np.eye(len(values))
    options = [likeliest, *(likeliest + alone) / 2, *alone]
    best = min(options, key=lambda each: scorer.value(rows, np.tensordot(each, values, 1)))
    before, after = (scorer.score(rows, np.tensordot(w, values, 1)) for w in (likeliest, best))
    gain, error = before.minus(after)
    return best if gain > Z90 * error else likeliest


def _by_weight(weights: np.ndarray, members: Sequence[Member]) -> list[tuple[float, Member]]:
    pairs = zip(weights.round(2).tolist(), members, strict=True)
    return sorted((pair for pair in pairs if pair[0]), key=lambda pair: -pair[0])


def _average(
    chosen: list[tuple[float, Member]], scorer: Scorer
) -> VotingClassifier | VotingRegressor:
    weights = [weight for weight, _ in chosen]
    named = [(f"model{at}", m.result.candidate.estimator) for at, (_, m) in enumerate(chosen, 1)]
    if scorer.data.n_classes:
        return VotingClassifier(named, voting="soft", weights=weights)
    return VotingRegressor(named, weights=weights)
