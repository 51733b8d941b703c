"""How many planted leaks the checks catch, and what they find in sound tables.

python -m benchmarks.leaks [--tables FOLDER] [--seed N]

Each kind of leak is planted, at several strengths, in a shuffled sample of every real table and
in simulated ones. No model is fitted.
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.neighbors import NearestNeighbors

from benchmarks.simulated import FAMILIES
from benchmarks.tables import RealTable, add_tables_option, chosen_tables
from justright.api.setup import set_up

ROWS = 1500
LEAKAGE, GROUPS, TIME = "leakage", "groups", "time"


def findings(X, y, task):
    """What the checks conclude, by kind, with the sentence on it."""
    setup = set_up(X, y, {"task": task})
    evaluator, found = setup.evaluator, {}
    if dependence := setup.dependence:
        found[TIME if dependence.groups is None else GROUPS] = dependence.reason
    inputs = evaluator.prepared(evaluator.data.columns).preparation.inputs
    for leak in setup.find_leaks(tuple(inputs)):
        found[LEAKAGE if leak.is_certain else "note"] = leak.cause
    return found


def noisy_copy(X, y, rng, noise):
    return X.assign(later=3 * y + 1 + 3 * noise * y.std() * rng.normal(size=len(y))), y


def bands(X, y, rng, count):
    return X.assign(later=pd.qcut(y, count, duplicates="drop").astype(str)), y


def remainder(X, y, rng, spread):
    part = spread * y.std() * rng.random(len(y))
    return X.assign(part=part, rest=y - part), y


def relabelled(X, y, rng, slips):
    status = np.where(rng.random(len(y)) < slips, rng.permutation(y), y)
    return X.assign(later=[f"s{code}" for code in status]), y


def filled_for_one_class(X, y, rng, rates):
    second = np.argsort(-np.bincount(y))[1]
    filled = rng.random(len(y)) < np.where(y == second, *rates)
    return X.assign(later=np.where(filled, rng.lognormal(size=len(y)), np.nan)), y


def target_mean(X, y, rng, how):
    rows_each, smoothing, leaves_one_out = how
    shop = rng.integers(len(y) // rows_each, size=len(y))
    values = y if y.dtype.kind == "f" else 1.0 * (y == np.bincount(y).argmax())
    sums = np.bincount(shop, values)[shop] - leaves_one_out * values + smoothing * values.mean()
    means = sums / np.maximum(np.bincount(shop)[shop] - leaves_one_out + smoothing, 1)
    return X.assign(shop=[f"s{code}" for code in shop], encoded=means), y


def oversampled(X, y, rng, how):
    """SMOTE: new rows of one class, each between a row and one of its five nearest neighbours."""
    multiple, decimals = how
    X = X.select_dtypes("number").fillna(0).astype(float)
    label = np.argsort(-np.bincount(y))[1]
    own = X[y == label].to_numpy()
    first = rng.integers(len(own), size=int(multiple * len(own)))
    second = NearestNeighbors().fit(own).kneighbors()[1][first, rng.integers(5, size=len(first))]
    made = own[first] + rng.random((len(first), 1)) * (own[second] - own[first])
    X = pd.DataFrame(np.vstack([X, made]), columns=X.columns).round(decimals)
    return X, np.append(y, [label] * len(made))


def subjects(X, y, rng, how):
    """Each of some rows becomes a subject, whose columns and target vary between its visits."""
    name, visits, variation = how
    subject = rng.permutation(np.arange(len(y)) // visits)
    visit = X.iloc[np.where(rng.random(len(y)) < 0.2, subject, np.arange(len(y)))]
    if y.dtype.kind == "f":
        y = y[subject] + variation * y.std() * rng.normal(size=len(y))
    else:
        y = np.where(rng.random(len(y)) < variation**2, y, y[subject])
    return visit.reset_index(drop=True).assign(**{name: 100 + subject}), y


def series(X, y, rng, how):
    """The target and two sensors wander, each on its own."""
    clock, memory = how
    level, a, b = lfilter([1], [1, -memory], rng.normal(size=(3, len(y))))
    X = X.assign(sensor_a=a, sensor_b=b, **({clock: np.arange(len(y))} if clock else {}))
    return X, np.sort(y)[level.argsort().argsort()]


def numbered_by_target(X, y, rng, shuffled):
    order = np.argsort(y, kind="stable")
    X = X.assign(entry=np.argsort(order) + 1)
    return (X, y) if shuffled else (X.iloc[order], y[order])


# What must be found, for which task, how it is planted, and at which strengths.
PLANTS = [
    (LEAKAGE, "regression", noisy_copy, [0, 0.01, 0.05, 0.1]),
    (LEAKAGE, "regression", bands, [2, 5, 20]),
    (LEAKAGE, "regression", remainder, [0.5, 3]),
    (LEAKAGE, "classification", relabelled, [0, 0.005, 0.02]),
    (
        LEAKAGE,
        "classification",
        filled_for_one_class,
        [(1, 0), (0.95, 0.03), (0.85, 0.05), (0.5, 0)],
    ),
    (LEAKAGE, None, target_mean, [(2, 0, 0), (30, 0, 0), (5, 10, 0), (10, 0, 1)]),
    (LEAKAGE, "classification", oversampled, [(0.5, 15), (3, 15), (2, 3)]),
    (LEAKAGE, None, numbered_by_target, [False, True]),
    (
        GROUPS,
        None,
        subjects,
        [("patient_id", 5, 0.7), ("speaker", 20, 0.5), ("code", 4, 0), ("code", 10, 0.15)],
    ),
    (TIME, None, series, [("step", 1), ("reading", 0.99), (None, 1), (None, 0.95)]),
]


def simulated(rng, families):
    for family in families:
        X, y, _ = family.draw(rng, family.rows)
        yield RealTable(family.name, pd.DataFrame(X).add_prefix("c"), y, family.task)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    real = list(chosen_tables(options))

    print("Found in sound tables:")
    for table in [*real, *simulated(rng, FAMILIES)]:
        for kind, cause in findings(table.X, table.y, table.task).items():
            print(f"  {table.name}: {kind}: {cause[:70]}")

    planted, missed = Counter(), {}
    hosts = [family for family in FAMILIES if family.rows >= 400][::8]
    for table in [*real, *simulated(rng, hosts)]:
        # Without its own duplicates, which would pass for the planted groups.
        rows = rng.permutation(np.flatnonzero(~table.X.duplicated()))[:ROWS]
        X, y = table.X.iloc[rows].reset_index(drop=True).copy(), table.y[rows]
        for kind, task, plant, strengths in PLANTS:
            for strength in strengths if task in (None, table.task) else []:
                case = f"{plant.__name__} {strength}"
                planted[case] += 1
                if kind not in findings(*plant(X, y, rng, strength), table.task):
                    missed.setdefault(case, []).append(table.name)
    print("Planted leaks that were caught:")
    for case, count in sorted(planted.items()):
        names = missed.get(case, [])
        print(f"  {case:40} {count - len(names):3} of {count:3}  {', '.join(names)[:100]}")
    caught = planted.total() - sum(map(len, missed.values()))
    print(f"In all, {caught} of {planted.total()} ({caught / planted.total():.1%}).")


if __name__ == "__main__":
    main()
