"""Width × depth × λ for scikit-learn's multi-layer perceptron."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from justright.models.families.knob import network_size
from justright.models.introspection import layers, search_grids
from justright.remedies.edits import Edit, with_params
from justright.remedies.epochs import epoch_losses
from justright.remedies.halving import needs_two_folds
from justright.remedies.proposal import Context, Proposal
from justright.remedies.remedy import RemedyKind
from justright.table.names import counted
from justright.validation.budget import REMEDIES_END, SIZING_ENDS
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, on_common_folds
from justright.validation.evaluator import Evaluator

Setting = tuple[tuple[int, ...], float]  # hidden layers and alpha
_PARAMS = ("hidden_layer_sizes", "alpha")
_STAGE = "Sizing the network"


@dataclass(frozen=True)
class NetworkStudy:
    """Size × λ for a neural network, and its losses epoch by epoch."""

    sizes: list[tuple[int, ...]]  # hidden layers, from the smallest network to the largest
    lambdas: np.ndarray
    train_losses: np.ndarray  # (n_sizes, n_lambdas); NaN where not tried
    cv_losses: np.ndarray
    size: tuple[int, ...]  # the best on validation rows
    lam: float
    small_loss: float  # validation loss of the smallest network at its best λ
    large_loss: float  # the same for the largest
    epochs: np.ndarray  # the diagnosed network's; empty when its solver has no epochs
    epoch_train_losses: np.ndarray
    epoch_cv_losses: np.ndarray
    best_epoch: int | None
    converged: bool
    summary: str  # a sentence or two on all of the above


def is_network(candidate: Candidate) -> bool:
    """Whether it is a perceptron whose size and λ no search of its own would overwrite."""
    is_searched = any(search_grids(layer.estimator) for layer in layers(candidate.estimator))
    return not is_searched and {*_PARAMS} <= {knob.param for knob in candidate.family.knobs}


def _setting(candidate: Candidate) -> Setting:
    network = layers(candidate.estimator)[-1].estimator
    return tuple(np.atleast_1d(network.hidden_layer_sizes).tolist()), float(network.alpha)


def _edit(candidate: Candidate, setting: Setting) -> Edit:
    prefix = layers(candidate.estimator)[-1].prefix
    pairs = zip(_PARAMS, setting, _setting(candidate), strict=True)
    changes = {prefix + name: new for name, new, old in pairs if new != old}
    return with_params(candidate.estimator, **changes)


@dataclass(frozen=True)
class NetworkGrid:
    candidates: dict[Setting, Candidate]

    @classmethod
    def around(cls, candidate: Candidate) -> "NetworkGrid | None":
        """None unless the model is a network. The grid holds the model's own size and λ."""
        if not is_network(candidate):
            return None
        knobs = {knob.param: knob.values for knob in candidate.family.knobs}
        own = size, lam = _setting(candidate)
        sizes = _with_own(list(knobs["hidden_layer_sizes"]), size, network_size)
        lambdas = _with_own(list(knobs["alpha"]), lam, lambda value: value + 1e-9)
        grid = {
            each: candidate.but(_edit(candidate, each).estimator)
            for each in product(sizes, lambdas)
        }
        return cls(grid | {own: candidate})

    def compare(
        self, evaluator: Evaluator, n_folds: int = 0, deadline: float = np.inf
    ) -> dict[Setting, CVResult]:
        """After fits on the first `n_folds`: those that work, on the folds that all have met."""
        folds = evaluator.splits.fold_numbers[:n_folds]
        found = evaluator.evaluate_all(list(self.candidates.values()), _STAGE, folds, deadline)
        usable = {
            key: each for key, each in zip(self.candidates, found, strict=True) if each.is_usable
        }
        return dict(zip(usable, on_common_folds([*usable.values()]), strict=True)) if usable else {}

    def best(self, evaluator: Evaluator) -> Candidate:
        results = self.compare(evaluator, 2, evaluator.budget.deadline(SIZING_ENDS))
        losses = {setting: result.loss.value for setting, result in results.items()}
        return self.candidates[min(self.candidates, key=lambda key: losses.get(key, np.inf))]

    def proposals(self, context: Context) -> Iterator[Proposal]:
        evaluator, own = context.evaluator, context.candidate
        if needs_two_folds(evaluator):
            self.compare(evaluator, 2, evaluator.budget.deadline(REMEDIES_END))
        size, lam = _setting(own)
        for (new_size, new_lam), changed in self.candidates.items():
            if changed is own:
                continue
            growth = network_size(new_size) - network_size(size)
            if new_size != size:
                kind = RemedyKind.larger_model if growth > 0 else RemedyKind.smaller_model
                description = (
                    f"Use hidden layers of {layer_sizes(new_size)}, with alpha {new_lam:g}"
                )
            elif new_lam > lam:
                kind, description = (
                    RemedyKind.increase_lambda,
                    f"Raise alpha from {lam:g} to {new_lam:g}",
                )
            else:
                kind, description = (
                    RemedyKind.decrease_lambda,
                    f"Lower alpha from {lam:g} to {new_lam:g}",
                )
            proposal = Proposal.of(kind, description, own, _edit(own, (new_size, new_lam)))
            # The evaluator keeps the fits that the grid's own candidate has had.
            yield replace(proposal, candidate=changed, is_mixed=growth * (new_lam - lam) > 0)

    def study(self, evaluator: Evaluator, own: CVResult) -> NetworkStudy | None:
        """None if no network could be fitted on every fold that it had."""
        if not (results := self.compare(evaluator)):
            return None
        sizes = list(dict.fromkeys(size for size, _ in self.candidates))
        lambdas = np.array(list(dict.fromkeys(lam for _, lam in self.candidates)))
        train, cv = np.full((2, len(sizes), len(lambdas)), np.nan)
        for (size, lam), result in results.items():
            at = sizes.index(size), lambdas.tolist().index(lam)
            train[at], cv[at] = result.mean_train_loss, result.loss.value
        folds = counted(len(next(iter(results.values())).folds), "fold")
        known = np.nan_to_num(cv, nan=np.inf)
        row, column = np.unravel_index(known.argmin(), cv.shape)
        small, large = known[0].min(), known[-1].min()
        has_time = evaluator.budget.has_time(REMEDIES_END)
        epoch_train, epoch_cv = (
            epoch_losses(evaluator, own.candidate) if has_time else np.zeros((2, 0))
        )
        best_epoch = int(epoch_cv.argmin()) + 1 if len(epoch_cv) else None
        summary = (
            f"Compared on {folds}, the best network has hidden layers of {layer_sizes(sizes[row])} "
            f"and alpha {lambdas[column]:g}."
        )
        if np.isfinite(small + large):
            summary += (
                f" At its best alpha the small network ({layer_sizes(sizes[0])}) loses "
                f"{small:.4g}, and the large one ({layer_sizes(sizes[-1])}) {large:.4g}."
            )
        if best_epoch is not None and best_epoch > 0.9 * len(epoch_cv):
            summary += f" The validation loss is still falling after {len(epoch_cv)} epochs."
        elif best_epoch is not None:
            summary += f" The best epoch to stop at is {best_epoch}."
        if not own.converged:
            summary += " Within its own max_iter, the network has not converged."
        return NetworkStudy(
            sizes=sizes,
            lambdas=lambdas,
            train_losses=train,
            cv_losses=cv,
            size=sizes[row],
            lam=float(lambdas[column]),
            small_loss=float(small),
            large_loss=float(large),
            epochs=np.arange(1, len(epoch_cv) + 1),
            epoch_train_losses=epoch_train,
            epoch_cv_losses=epoch_cv,
            best_epoch=best_epoch,
            converged=own.converged,
            summary=summary,
        )


def _with_own(values: list[Any], own: Any, size: Any) -> list[Any]:
    """Ascending, with the model's own value in place of a standard one that is close to it."""
    distance = [abs(np.log(size(value) / size(own))) for value in values]
    if min(distance) < np.log(2.5) or (not isinstance(own, tuple) and own < min(values)):
        values.pop(int(np.argmin(distance)))
    return sorted([*values, own], key=size)


def layer_sizes(size: tuple[int, ...]) -> str:
    return " × ".join(map(str, size))
