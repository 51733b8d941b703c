"""Follow the advice on real tables with a rare class, and score the outcome on unseen rows.

python -m benchmarks.imbalanced [--tables FOLDER] [--seed N] [WORD ...]

Words pick cases by the name of their table, model or metric.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import justright as jr
from benchmarks.tables import CLASSIFICATION, RealTable, add_tables_option, chosen_tables

ROWS = 1500  # that are diagnosed; the rest of the table is unseen
RARE = 0.15  # the largest share of a rare class
HARM = 0.02  # a larger relative fall in the score is harm
METRICS = ("roc_auc", "average_precision", "f1")
MODELS = {
    "weighted_logistic": make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)
    ),
    "boosting": LGBMClassifier(n_estimators=60, random_state=0, n_jobs=1, verbose=-1),
    "smote_forest": make_pipeline(
        SMOTE(random_state=0), RandomForestClassifier(30, random_state=0)
    ),
}


def imbalanced(options: argparse.Namespace) -> Iterator[RealTable]:
    for table in chosen_tables(options):
        if table.task == CLASSIFICATION and table.y.max() == 1 and len(table.y) > 2 * ROWS:
            is_rare = table.y == np.bincount(table.y).argmin()
            if is_rare.mean() <= RARE:
                yield RealTable(table.name, table.X, is_rare.astype(int), table.task)


def run_case(table: RealTable, model: str, metric: str, seed: int) -> dict:
    X, unseen, y, truth = train_test_split(
        table.numbers(), table.y, train_size=ROWS, stratify=table.y, random_state=seed
    )
    d = jr.diagnose(X, y, model=MODELS[model], metric=metric, n_jobs=1)

    def score(estimator) -> float:
        return get_scorer(metric)(clone(estimator).fit(X, y), unseen, truth)

    step, before = d.next_step, score(MODELS[model])
    after = before if step is None else score(step.estimator)
    found = {"table": table.name, "model": model, "metric": metric, "verdict": str(d.verdict)}
    found |= {"before": before, "after": after, "harms": after < (1 - HARM) * before}
    if step is not None:
        gain = 1 - (1 - after) / (1 - before)
        found |= {"advice": str(step.kind), "low": step.gain.low, "gain": gain}
        found |= {"high": step.gain.high, "holds": step.gain.low <= gain <= step.gain.high}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0, help="of the rows that are diagnosed")
    add_tables_option(parser)
    options, cases = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for table, model, metric in product(imbalanced(options), MODELS, METRICS):
        if all(word in (table.name, model, metric) for word in options.words):
            cases.append(run_case(table, model, metric, options.seed))
            print(
                *(f"{v:.3f}" if isinstance(v, float) else v for v in cases[-1].values()), flush=True
            )
    found = pd.DataFrame(cases)
    advised = found.reindex(columns=["holds", "low", "gain"]).dropna()
    print(found.groupby("metric")[["before", "after"]].mean().round(3))
    print(f"The advice harms the score in {found.harms.sum()} of {len(found)} cases.")
    print(f"Its interval holds the true gain in {advised.holds.sum()} of {len(advised)},", end=" ")
    print(f"and promises too much in {(advised.gain < advised.low).sum()}.")


if __name__ == "__main__":
    main()
