"""Width × depth × λ for a neural network, and how long to train it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from justright.metrics.loss_units import LossUnits
from justright.models.families.knob import network_size
from justright.models.families.library import Network, Size
from justright.models.families.registry import library_of
from justright.models.introspection import layers, search_grids
from justright.remedies.edits import Edit, with_params
from justright.remedies.epochs import best_epoch, epoch_losses
from justright.remedies.halving import needs_two_folds
from justright.remedies.proposal import Proposal
from justright.remedies.remedy import RemedyKind
from justright.table.names import counted
from justright.validation.budget import REMEDIES_END, SIZING_ENDS
from justright.validation.candidate import Candidate
from justright.validation.cv_result import CVResult, on_common_folds
from justright.validation.evaluator import Evaluator

Setting = tuple[Size, float]  # hidden layers and λ
# A loss is still falling if its best epoch is among the last tenth.
STILL_FALLING = 0.9
# A network that is still learning is also tried at this multiple of its learning rate.
FASTER = 10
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
    summary: str  # a sentence or two on the sizes and λ

    @property
    def is_still_falling(self) -> bool:
        """Whether the validation loss is, at the last epoch."""
        return self.best_epoch is not None and self.best_epoch > STILL_FALLING * len(self.epochs)


def network_of(candidate: Candidate) -> Network | None:
    """None unless it is a network whose size and λ no search of its own would overwrite."""
    found = [layer.estimator for layer in layers(candidate.estimator)]
    return None if any(map(search_grids, found)) else library_of(found[-1]).network(found[-1])


def grid_parameters(candidate: Candidate) -> list[str]:
    """Those that a `NetworkGrid` varies, by their names in `set_params`."""
    network, prefix = network_of(candidate), layers(candidate.estimator)[-1].prefix
    names = [network.penalty.param, *network.resized(network.sizes[0])] if network else []
    return [prefix + name for name in names]


@dataclass(frozen=True)
class NetworkGrid:
    own: Candidate
    network: Network
    candidates: dict[Setting, Candidate] = field(default_factory=dict)
    _epoch_losses: list[np.ndarray] = field(default_factory=list)  # once they have been followed

    @classmethod
    def around(cls, candidate: Candidate) -> "NetworkGrid | None":
        """None unless the model is a network. The grid holds the model's own size and λ."""
        if (network := network_of(candidate)) is None:
            return None
        grid = cls(candidate, network)
        own = size, lam = grid._setting
        sizes = _with_own(list(network.sizes), size, network_size)
        lambdas = _with_own(list(network.penalty.values), lam, lambda value: value + 1e-9)
        for each in product(sizes, lambdas):
            changed = candidate if each == own else candidate.but(grid._moved_to(each).estimator)
            grid.candidates[each] = changed
        return grid

    @property
    def penalty(self) -> str:
        return self.network.penalty.param.rpartition("__")[2]

    @property
    def _setting(self) -> Setting:
        return self.network.size, float(self._value(self.network.penalty.param) or 0)

    def _value(self, param: str) -> Any:
        last = layers(self.own.estimator)[-1].estimator
        return library_of(last).value(last, param)

    def _edit(self, changes: dict[str, Any]) -> Edit:
        prefix = layers(self.own.estimator)[-1].prefix
        return with_params(self.own.estimator, **{prefix + k: v for k, v in changes.items()})

    def _moved_to(self, setting: Setting) -> Edit:
        (size, lam), (own_size, own_lam) = setting, self._setting
        changes = {} if size == own_size else self.network.resized(size)
        return self._edit(changes | ({} if lam == own_lam else {self.network.penalty.param: lam}))

    def describe(self, setting: Setting) -> str:
        size, lam = setting
        units = f"hidden layers of {layer_sizes(size)}, " if size else ""
        return f"{units}{self.penalty} {lam:g}"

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

    def best(self, evaluator: Evaluator) -> "NetworkGrid":
        """The same grid, around its best network."""
        results = self.compare(evaluator, 2, evaluator.budget.deadline(SIZING_ENDS))
        losses = {setting: result.loss.value for setting, result in results.items()}
        best = self.candidates[min(self.candidates, key=lambda key: losses.get(key, np.inf))]
        return replace(self, own=best, network=network_of(best) or self.network)

    def proposals(self, evaluator: Evaluator) -> Iterator[Proposal]:
        size, lam = self._setting
        if not self.network.stops_itself:
            yield from self._other_epochs(evaluator)
        if needs_two_folds(evaluator):
            self.compare(evaluator, 2, evaluator.budget.deadline(REMEDIES_END))
        for (new_size, new_lam), changed in self.candidates.items():
            if changed is self.own:
                continue
            growth = network_size(new_size) - network_size(size)
            if new_size != size:
                kind = RemedyKind.larger_model if growth > 0 else RemedyKind.smaller_model
                hidden = layer_sizes(new_size)
                description = f"Use hidden layers of {hidden}, with {self.penalty} {new_lam:g}"
            else:
                kind = RemedyKind.increase_lambda if new_lam > lam else RemedyKind.decrease_lambda
                verb = "Raise" if new_lam > lam else "Lower"
                description = f"{verb} {self.penalty} from {lam:g} to {new_lam:g}"
            proposal = Proposal.of(kind, description, self.own, self._moved_to((new_size, new_lam)))
            # The evaluator keeps the fits that the grid's own candidate has had.
            yield replace(proposal, candidate=changed)

    def _other_epochs(self, evaluator: Evaluator) -> Iterator[Proposal]:
        """Stop where the validation loss was lowest."""
        _, losses = self._by_epoch(evaluator)
        epochs, rate = self.network.epochs, self.network.rate
        own = self._value(epochs)
        best = best_epoch(losses) if len(losses) else own
        edit = self._edit({epochs: best})
        if best < own:
            description = f"Stop earlier, lowering {epochs} from {own:,} to {best:,}"
            yield Proposal.of(RemedyKind.increase_lambda, description, self.own, edit)
        elif best > own:
            description = f"Train for longer, raising {epochs} from {own:,} to {best:,}"
            yield Proposal.of(RemedyKind.train_longer, description, self.own, edit)
            if best > STILL_FALLING * len(losses):
                faster = float(f"{FASTER * self._value(rate):.2g}")
                edit = self._edit({epochs: best, rate: faster})
                description += f", and {rate} to {faster:g}"
                yield Proposal.of(RemedyKind.train_longer, description, self.own, edit)

    def _by_epoch(self, evaluator: Evaluator) -> np.ndarray:
        if not self._epoch_losses and evaluator.budget.has_time(REMEDIES_END):
            self._epoch_losses.append(epoch_losses(evaluator, self.own, self.network))
        return self._epoch_losses[0] if self._epoch_losses else np.zeros((2, 0))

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
        epoch_train, epoch_cv = self._by_epoch(evaluator)
        stop = best_epoch(epoch_cv) if len(epoch_cv) else None
        hidden = f"hidden layers of {layer_sizes(sizes[row])} and " if len(sizes) > 1 else ""
        summary = (
            f"Compared on {folds}, the best network has {hidden}{self.penalty} {lambdas[column]:g}."
        )
        if len(sizes) > 1 and np.isfinite(small + large):
            write = LossUnits.of(evaluator.metric.name, own.loss).write
            summary += (
                f" At its best {self.penalty} the small network ({layer_sizes(sizes[0])}) loses "
                f"{write(small)}, and the large one ({layer_sizes(sizes[-1])}) {write(large)}."
            )
        if not own.converged:
            summary += f" The diagnosed network has not converged within its {self.network.epochs}."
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
            best_epoch=stop,
            converged=own.converged,
            summary=summary,
        )


def _with_own(values: list[Any], own: Any, size: Callable[[Any], float]) -> list[Any]:
    """Ascending, with the model's own value in place of a standard one that is close to it."""
    distance = [abs(np.log(size(value) / size(own))) for value in values]
    if min(distance) < np.log(2.5) or (not isinstance(own, tuple) and own < min(values)):
        values.pop(int(np.argmin(distance)))
    return sorted([*values, own], key=size)


def layer_sizes(size: Size) -> str:
    return " × ".join(map(str, size)) or "its own"
