"""Tables with a planted shift, slice or wrong labels. Nothing here uses justright."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import simulated as sim
from benchmarks.tables import CLASSIFICATION, R_TABLES, REGRESSION, RealTable, r_table

N_TRAIN, N_VALID, N_ROWS = 1000, 400, 1500
# Thresholds were chosen on the first of these, and figures are reported on the second.
REAL = {
    True: ["Ecdat/Computers", "ISLR/Wage", "Ecdat/HI", "survival/flchain"],
    False: [
        "modeldata/deliveries",
        "Ecdat/BudgetFood",
        "wooldridge/k401ksubs",
        "modeldata/wa_churn",
    ],
}
SIMULATED = {
    "line": sim.numbers(sim.normal(8), sim.line, 1),
    "Friedman": sim.FRIEDMAN,
    "logit": sim.classes(sim.normal(8), lambda x: 1.5 * sim.line(x)),
    "three classes": sim.classes(sim.normal(6), sim.three_ways),
}
# A shift is harmful if training on matching rows cuts the loss by the first, harmless below the
# second. The loss must also have risen by that much.
HARMFUL, HARMLESS = 0.2, 0.05


@dataclass(frozen=True)
class Case:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    task: str
    model: object
    truth: object  # the column, the slice's mask or the wrong rows' mask; None if it is sound


def tables(tuning, seed):
    """Each in a random order and as numbers, with a generator of its own."""
    drawn = [RealTable(name, None, None, None) for name in SIMULATED]
    real = (r_table(*entry) for entry in R_TABLES if entry[0] in REAL[tuning])
    for table in [*drawn, *real]:
        rng = np.random.default_rng([zlib.crc32(table.name.encode()), seed, tuning])
        if table.X is None:
            X, y, truth = SIMULATED[table.name](rng, 8000)
            X, task = pd.DataFrame(X).add_prefix("x"), [REGRESSION, CLASSIFICATION][truth.ndim - 1]
        else:
            X = pd.get_dummies(table.X, drop_first=True).astype(float)
            X, y, task = X.fillna(X.median()), table.y, table.task
        order = rng.permutation(len(y))
        yield RealTable(table.name, X.iloc[order].reset_index(drop=True), y[order], task), rng


def model(kind, task):
    if kind == "boosting":
        kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
        return kinds[task != REGRESSION](max_iter=40, max_depth=3, learning_rate=0.15)
    last = linear_model.Ridge() if task == REGRESSION else linear_model.LogisticRegression()
    return make_pipeline(StandardScaler(), last)


def loss(fitted, X, y, task):
    if task == REGRESSION:
        return metrics.mean_squared_error(y, fitted.predict(X))
    return metrics.log_loss(y, fitted.predict_proba(X), labels=fitted.classes_)


def continuous(table):
    """Those columns, the one with the largest linear effect first."""
    names = [name for name in table.X if table.X[name].nunique() > 10]
    coef = model("linear", table.task).fit(table.X, table.y)[-1].coef_
    size = dict(zip(table.X, np.abs(np.atleast_2d(coef)).sum(axis=0), strict=True))
    return sorted(names, key=lambda name: -size[name])


def noisier(y, task, rng, strength=1.0):
    if task == REGRESSION:
        return y + strength * y.std() * rng.normal(size=len(y))
    return np.where(rng.random(len(y)) < 0.3 * strength, rng.integers(0, y.max() + 1, len(y)), y)


def shifts(table, rng):
    """The first N_TRAIN rows train, and the rest validate. Further rows give the truth."""
    X, y, task = table.X.assign(idle=rng.normal(size=len(table.y))), table.y, table.task
    column, early = continuous(table)[0], np.arange(len(y)) < len(y) // 2
    values = X[column].to_numpy()
    mirrored = np.sort(values)[::-1][values.argsort().argsort()]
    changes = {
        "none": (X, y, early),
        "noisier": (X, noisier(y, task, rng), early),
        "idle column moved": (X.assign(idle=X.idle + 3), y, early),
        "units": (X.assign(**{column: values * rng.choice([0.1, 2.2, 1000])}), y, early),
        "relation": (X.assign(**{column: mirrored}), y, early),
        "moved": (X, y, values <= np.quantile(values, 0.6)),
    }
    for at, (change, (new_X, new_y, is_old)) in enumerate(changes.items()):
        kind = ["linear", "boosting"][(at + rng.integers(2)) % 2]
        old, new = np.flatnonzero(is_old), np.flatnonzero(~is_old)
        train, like, valid, more = old[:N_TRAIN], old[N_TRAIN:], new[:N_VALID], new[N_VALID:]
        fitted = model(kind, task).fit(X.iloc[train], y[train])
        matched = model(kind, task).fit(new_X.iloc[more[:N_TRAIN]], new_y[more[:N_TRAIN]])
        own, best = (loss(m, new_X.iloc[valid], new_y[valid], task) for m in (fitted, matched))
        harm = 1 - max(best, loss(fitted, X.iloc[like], y[like], task)) / own
        is_sound = change in ("none", "noisier", "idle column moved") or harm < HARMLESS
        if is_sound or harm >= HARMFUL:
            rows = pd.concat([X.iloc[train], new_X.iloc[valid]], ignore_index=True)
            target, name = np.r_[y[train], new_y[valid]], f"{table.name}, {kind}, {change}"
            yield Case(name, rows, target, task, model(kind, task), None if is_sound else column)


def region(X, names, rng):
    """A tenth to a quarter of the rows, by conditions on two columns."""
    while True:
        mask = np.ones(len(X), dtype=bool)
        for name in rng.choice(names, 2, replace=False):
            above = X[name].to_numpy() > np.quantile(X[name], rng.uniform(0.3, 0.7))
            mask &= above if rng.random() < 0.5 else ~above
        if 0.1 <= mask.mean() <= 0.25:
            return mask


def slices(table, rng):
    """A linear model, on a target that differs in one region. Another may be merely noisier."""
    X, y, task = table.X[:N_ROWS], table.y[:N_ROWS], table.task
    names = [name for name in X if 0.2 < (X[name] > X[name].median()).mean() < 0.8]
    fitted = model("linear", task).fit(X, y)
    if task == REGRESSION:
        errors = y - fitted.predict(X)
        sound, odd = fitted.predict(X) + rng.permutation(errors), y + 3 * errors.std()
    else:
        chances = fitted.predict_proba(X).cumsum(axis=1)[:, :-1]
        sound, odd = (rng.random((N_ROWS, 1)) > chances).sum(axis=1), (y + 1) % (y.max() + 1)
    for decoy in ("", ", and a noisier region"):
        planted, noisy = region(X, names, rng), region(X, names, rng) & bool(decoy)
        for what, target, truth in (
            ("slice", np.where(planted, odd, y), planted),
            ("none", sound, None),
        ):
            target = np.where(noisy & ~planted, noisier(target, task, rng), target)
            if truth is None and decoy and task != REGRESSION:
                continue  # Noisier labels do change the best probabilities.
            yield Case(
                f"{table.name}, {what}{decoy}", X, target, task, model("linear", task), truth
            )


def gain_from_knowing(case):
    """The fall in loss when the model is told the planted region, and may fit it apart."""
    told = np.column_stack([case.X, case.truth, case.X.mul(case.truth, axis=0)])
    scoring = "neg_mean_squared_error" if case.task == REGRESSION else "neg_log_loss"
    own, *better = (
        cross_val_score(case.model, X, case.y, scoring=scoring).mean()
        for X in (case.X, told, told[:, : case.X.shape[1] + 1])
    )
    return 1 - max(better) / own


def wrong_labels(table, rng):
    X, y = table.X[:N_ROWS], table.y[:N_ROWS]
    for kind in ("linear", "boosting") if table.task == CLASSIFICATION else ():
        wrong = rng.random(N_ROWS) < 0.08
        labels = np.where(wrong, (y + rng.integers(1, y.max() + 1, N_ROWS)) % (y.max() + 1), y)
        yield Case(f"{table.name}, {kind}", X, labels, table.task, model(kind, table.task), wrong)
