"""Width × depth × λ for scikit-learn's multi-layer perceptron."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.edits import Edit, with_params
from justright.diagnosis.epochs import epoch_losses
from justright.diagnosis.results import Contrast, NetworkStudy
from justright.evaluation.refit import run
from justright.evaluation.subject import Refitted, Subject
from justright.evaluation.trial import Trial, on_common_units
from justright.models.families.knob import network_size
from justright.models.families.registry import predicting_family
from justright.models.introspection import layers, search_grids
from justright.table.names import counted

Setting = tuple[tuple[int, ...], float]  # hidden layers and alpha
_PARAMS = ("hidden_layer_sizes", "alpha")


def _setting(network: Any) -> Setting:
    return tuple(np.atleast_1d(network.hidden_layer_sizes).tolist()), float(network.alpha)


def _edit(subject: Refitted, setting: Setting) -> Edit:
    last = layers(subject.estimator)[-1]
    pairs = zip(_PARAMS, setting, _setting(last.estimator), strict=True)
    changes = {last.prefix + name: new for name, new, old in pairs if new != old}
    return with_params(subject.estimator, **changes)


@dataclass(frozen=True)
class NetworkGrid:
    subjects: dict[Setting, Refitted]

    @classmethod
    def around(cls, subject: Subject) -> "NetworkGrid | None":
        """None unless the model is a network. The grid holds the model's own size and λ."""
        *wrappers, last = layers(subject.estimator)
        knobs = {knob.param: knob.values for knob in predicting_family(last.estimator).knobs}
        is_searched = any(search_grids(layer.estimator) for layer in wrappers)
        if not isinstance(subject, Refitted) or is_searched or not {*_PARAMS} <= {*knobs}:
            return None
        own = size, lam = _setting(last.estimator)
        sizes = _with_own(list(knobs["hidden_layer_sizes"]), size, network_size)
        lambdas = _with_own(list(knobs["alpha"]), lam, lambda value: value + 1e-9)
        return cls(
            {
                setting: subject
                if setting == own
                else subject.but(_edit(subject, setting).estimator)
                for setting in product(sizes, lambdas)
            }
        )

    def fit(self, deadline: float) -> None:
        """Every network, on the first two folds."""
        first, *_ = subjects = list(self.subjects.values())
        folds = first.problem.splits.fold_numbers[:2]
        run(first.workers, [each.main for each in subjects], "Sizing the network", folds, deadline)

    def best(self, deadline: float) -> Refitted:
        self.fit(deadline)
        losses = {setting: trial.cv.value for setting, trial in self._compared().items()}
        return self.subjects[min(self.subjects, key=lambda setting: losses.get(setting, np.inf))]

    def attempts(self, subject: Refitted) -> Iterator[Attempt]:
        size, lam = next(key for key, each in self.subjects.items() if each is subject)
        for (new_size, new_lam), changed in self.subjects.items():
            if changed is subject:
                continue
            growth = network_size(new_size) - network_size(size)
            if new_size != size:
                kind = "larger_model" if growth > 0 else "smaller_model"
                description = f"Use hidden layers of {_spoken(new_size)}, with alpha {new_lam:g}"
            elif new_lam > lam:
                kind, description = "increase_lambda", f"Raise alpha from {lam:g} to {new_lam:g}"
            else:
                kind, description = "decrease_lambda", f"Lower alpha from {lam:g} to {new_lam:g}"
            attempt = Attempt.of(kind, description, subject, _edit(subject, (new_size, new_lam)))
            # The grid's own subject keeps the fits that it has made.
            yield replace(attempt, subject=changed, pulls_both_ways=growth * (new_lam - lam) > 0)

    def _compared(self) -> dict[Setting, Trial]:
        """The networks that could be fitted, on the folds that all of them have had."""
        trials = {setting: subject.main.trial() for setting, subject in self.subjects.items()}
        tried = {setting: trial for setting, trial in trials.items() if trial.usable}
        if not tried:
            return {}
        return dict(zip(tried, on_common_units(list(tried.values())), strict=True))

    def contrasts(self) -> list[Contrast]:
        """The smallest and stiffest network, the best, and the largest and loosest."""
        trials = self._compared()
        if not trials:
            return []
        order = sorted(trials, key=lambda setting: (network_size(setting[0]), -setting[1]))
        best = min(order, key=lambda setting: trials[setting].cv.value)
        shown = {"underfit": order[0], "best tried": best, "overfit": order[-1]}
        return [
            Contrast.of(role, f"{_spoken(s[0])} units, alpha {s[1]:g}", self.subjects[s], trials[s])
            for role, s in shown.items()
        ]

    def study(self, subject: Refitted, converged: bool, has_time: bool) -> NetworkStudy | None:
        """None if no network could be fitted on every fold that it had."""
        if not (trials := self._compared()):
            return None
        sizes = list(dict.fromkeys(size for size, _ in self.subjects))
        lambdas = np.array(list(dict.fromkeys(lam for _, lam in self.subjects)))
        train, cv = np.full((2, len(sizes), len(lambdas)), np.nan)
        for (size, lam), trial in trials.items():
            at = sizes.index(size), lambdas.tolist().index(lam)
            train[at], cv[at] = trial.train_losses.mean(), trial.cv.value
        folds = counted(len(next(iter(trials.values())).train_losses), "fold")
        known = np.nan_to_num(cv, nan=np.inf)
        row, column = np.unravel_index(known.argmin(), cv.shape)
        small, large = known[0].min(), known[-1].min()
        epoch_train, epoch_cv = epoch_losses(subject) if has_time else np.zeros((2, 0))
        best_epoch = int(epoch_cv.argmin()) + 1 if len(epoch_cv) else None
        summary = (
            f"Compared on {folds}, the best network has hidden layers of {_spoken(sizes[row])} "
            f"and alpha {lambdas[column]:g}."
        )
        if np.isfinite(small + large):
            summary += (
                f" At its best alpha the small network ({_spoken(sizes[0])}) loses {small:.4g}, "
                f"and the large one ({_spoken(sizes[-1])}) {large:.4g}."
            )
        if best_epoch is not None and best_epoch > 0.9 * len(epoch_cv):
            summary += f" The validation loss is still falling after {len(epoch_cv)} epochs."
        elif best_epoch is not None:
            summary += f" The best epoch to stop at is {best_epoch}."
        if not converged:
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
            converged=converged,
            summary=summary,
        )


def _with_own(values: list[Any], own: Any, size: Any) -> list[Any]:
    """Ascending, with the model's own value in place of a standard one that is close to it."""
    distance = [abs(np.log(size(value) / size(own))) for value in values]
    if min(distance) < np.log(2.5) or (not isinstance(own, tuple) and own < min(values)):
        values.pop(int(np.argmin(distance)))
    return sorted([*values, own], key=size)


def _spoken(size: tuple[int, ...]) -> str:
    return " × ".join(map(str, size))
