"""Width × depth × λ for scikit-learn's multi-layer perceptron, and its losses epoch by epoch."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from justright.diagnosis.attempts import Attempt
from justright.diagnosis.edits import with_params
from justright.diagnosis.results import Contrast, NetworkStudy
from justright.evaluation.families import Component, network_size, predictor
from justright.evaluation.fitting import fresh, innermost
from justright.evaluation.refit import Data, run
from justright.evaluation.subject import Refitted, Subject
from justright.evaluation.trial import Trial, on_common_units
from justright.linear.estimators import thinned
from justright.linear.threads import single_threaded_blas
from justright.progress import announce
from justright.table.names import counted

Setting = tuple[tuple[int, ...], float]
MOST_EPOCHS, EPOCH_ROWS = 500, 1000


def _setting(network: Any) -> Setting:
    return tuple(np.atleast_1d(network.hidden_layer_sizes).tolist()), float(network.alpha)


@dataclass(frozen=True)
class NetworkGrid:
    prefix: str
    subjects: dict[Setting, Refitted]

    @classmethod
    def around(cls, subject: Subject) -> "NetworkGrid | None":
        """None unless the model is a network. The grid holds the model's own size and λ."""
        last: Component | None = predictor(subject.estimator)
        if not isinstance(subject, Refitted) or last is None or last.searched:
            return None
        knobs = {knob.param: knob.values for knob in last.family.knobs}
        if "hidden_layer_sizes" not in knobs:
            return None
        size, lam = _setting(last.estimator)
        sizes = _with_own(list(knobs["hidden_layer_sizes"]), size, network_size)
        lambdas = _with_own(list(knobs["alpha"]), lam, lambda value: value + 1e-9)
        grid = cls(last.prefix, {})
        for setting in ((each, alpha) for each in sizes for alpha in lambdas):
            changed = subject.but(grid.edit(subject, setting).estimator)
            grid.subjects[setting] = subject if setting == (size, lam) else changed
        return grid

    def edit(self, subject: Refitted, setting: Setting) -> Any:
        own = _setting(subject.estimator.get_params().get(self.prefix[:-2], subject.estimator))
        names = (f"{self.prefix}hidden_layer_sizes", f"{self.prefix}alpha")
        changes = {
            name: new for name, new, old in zip(names, setting, own, strict=True) if new != old
        }
        return with_params(subject.estimator, **changes)

    def best(self, deadline: float) -> Refitted:
        """The network with the lowest loss on the first two folds."""
        subjects = list(self.subjects.values())
        folds = subjects[0].problem.splits.fold_numbers[:2]
        run(subjects[0].workers, [s.main for s in subjects], "Sizing the network", folds, deadline)
        trials = self._compared()
        return (
            self.subjects[min(trials, key=lambda s: trials[s].cv.value)] if trials else subjects[0]
        )

    def attempts(self, subject: Refitted) -> Iterator[Attempt]:
        size, lam = next(key for key, each in self.subjects.items() if each is subject)
        for (new_size, new_lam), changed in self.subjects.items():
            if changed is subject:
                continue
            if new_size == size:
                kind, verb = (
                    ("increase_lambda", "Raise") if new_lam > lam else ("decrease_lambda", "Lower")
                )
                description = f"{verb} alpha from {lam:g} to {new_lam:g}"
            else:
                larger = network_size(new_size) > network_size(size)
                kind = "larger_model" if larger else "smaller_model"
                description = f"Use hidden layers of {_spoken(new_size)}, with alpha {new_lam:g}"
            attempt = Attempt.of(
                kind, description, subject, self.edit(subject, (new_size, new_lam))
            )
            attempt.subject = changed
            yield attempt

    def _compared(self) -> dict[Setting, Trial]:
        """The networks that could be fitted, on the folds that all of them have had."""
        trials = {setting: subject.main.trial() for setting, subject in self.subjects.items()}
        tried = {setting: trial for setting, trial in trials.items() if trial.usable}
        return dict(zip(tried, on_common_units(list(tried.values())), strict=True))

    def contrasts(self) -> list[Contrast]:
        """The smallest and stiffest network, the best, and the largest and loosest."""
        trials = self._compared()
        order = sorted(trials, key=lambda setting: (network_size(setting[0]), -setting[1]))
        best = min(order, key=lambda setting: trials[setting].cv.value)
        shown = {"underfit": order[0], "just right": best, "overfit": order[-1]}
        return [
            Contrast.of(role, f"{_spoken(s[0])} units, alpha {s[1]:g}", self.subjects[s], trials[s])
            for role, s in shown.items()
        ]

    def study(self, subject: Refitted, converged: bool, has_time: bool) -> NetworkStudy:
        sizes = list(dict.fromkeys(size for size, _ in self.subjects))
        lambdas = np.array(list(dict.fromkeys(lam for _, lam in self.subjects)))
        train, cv = np.full((2, len(sizes), len(lambdas)), np.nan)
        for (size, lam), trial in (trials := self._compared()).items():
            at = sizes.index(size), lambdas.tolist().index(lam)
            train[at], cv[at] = trial.train_losses.mean(), trial.cv.value
        folds = counted(len(next(iter(trials.values())).train_losses), "fold")
        known = np.nan_to_num(cv, nan=np.inf)
        row, column = np.unravel_index(known.argmin(), cv.shape)
        small, large = known[0].min(), known[-1].min()
        epoch_train, epoch_cv = _epochs(subject, self.prefix) if has_time else np.zeros((2, 0))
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


def _as_the_network_sees(fitted: Any, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    if isinstance(fitted, Pipeline):
        return _as_the_network_sees(
            fitted[-1], fitted[:-1].transform(X) if len(fitted) > 1 else X, y
        )
    if hasattr(fitted, "regressor_"):
        target = fitted.transformer_.transform(y[:, None]).ravel()
        return _as_the_network_sees(fitted.regressor_, X, target)
    return X, y


def _epochs(subject: Refitted, prefix: str) -> np.ndarray:
    """Training and validation loss (2, n_epochs) on one fold, for twice the epochs allowed."""
    entrant, problem = subject.main, subject.problem
    settings, (folds, at) = entrant.estimator.get_params(), entrant.fits[-1]
    prefix = next(name for name in settings if name.endswith(f"{prefix}solver"))[: -len("solver")]
    if settings[f"{prefix}solver"] == "lbfgs":
        return np.zeros((2, 0))
    # With a number for a seed, every `partial_fit` would shuffle the rows in the same way.
    changes = {
        "max_iter": 1,
        "early_stopping": False,
        "random_state": np.random.RandomState(problem.seed),
    }
    model = fresh(entrant.estimator, problem.seed)
    model.set_params(**{prefix + name: value for name, value in changes.items()})
    data, train = Data.of(problem, subject.on_matrix), folds.rows(folds.train[at])
    scored = [thinned(rows, EPOCH_ROWS) for rows in (train, folds.rows(folds.valid[at]))]
    count, losses = min(max(2 * settings[f"{prefix}max_iter"], 100), MOST_EPOCHS), []
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        network = innermost(data.fit(model, train))
        if not hasattr(network, "partial_fit"):
            return np.zeros((2, 0))
        seen = _as_the_network_sees(model, data.rows(train), data.labels(train))
        for epoch in range(count):
            announce("Following the epochs", epoch, count)
            found = np.split(
                data.predict(model, np.concatenate(scored), len(train)), [len(scored[0])]
            )
            losses.append([data.mean_loss(*side) for side in zip(scored, found, strict=True)])
            if epoch > 2 * np.argmin([validation for _, validation in losses]) + 40:
                break
            network.partial_fit(*seen)
    return np.array(losses).T
