"""The functions and commands that `every_path` leaves out, beside the code for the same result.

python -m benchmarks.other_paths [WORD ...]   runs the paths whose names hold a WORD.
`read_table` alone takes a few seconds, as nothing is fitted for it.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from benchmarks.every_path import FOLDS, LAMBDAS
from benchmarks.timing import ratio_cell
from justright.models.reference import reference_models

# Rows, columns of numbers and columns of text.
SHAPES = {"small": (300, 4, 1), "tall": (200_000, 6, 2), "wide": (300, 1000, 1)}
CLEAN_FILE_ROWS = 500_000
SELECT_SCRIPT = f"""
import sys, joblib, pandas as pd
from sklearn.model_selection import GridSearchCV
X = pd.read_csv(sys.argv[1]); y = X.pop("y")
search = GridSearchCV(joblib.load(sys.argv[2]), dict(ridge__alpha={LAMBDAS}), n_jobs=-1)
print(search.fit(X, y).best_params_)
"""
PREDICT_SCRIPT = """
import sys, joblib, pandas as pd
X = pd.read_csv(sys.argv[1])
X.assign(prediction=joblib.load(sys.argv[2]).predict(X)).to_csv(sys.argv[3], index=False)
"""


class Case:
    """A table in memory and in a file, with a saved model of each side."""

    def __init__(self, folder, rows, numbers, texts):
        rng = np.random.default_rng(2)
        self.X = pd.DataFrame(rng.normal(size=(rows, numbers)).round(4)).add_prefix("n")
        self.y = np.sin(self.X.n0) + self.X.n1 + rng.normal(size=rows) / 2
        for column in range(texts):
            self.X[f"t{column}"] = rng.choice([f"level {level}" for level in range(8)], rows)
        self.csv, self.json, self.pickle, self.out = (
            Path(folder) / name for name in ("table.csv", "model.json", "model.pkl", "out.csv")
        )
        self.X.assign(y=self.y).to_csv(self.csv, index=False)

    def fit(self):
        self.matrix = jr.PrepareColumns().fit_transform(self.X)
        self.ours = make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor()).fit(self.X, self.y)
        self.theirs = make_pipeline(their_columns(), StandardScaler(), Ridge()).fit(self.X, self.y)
        jr.save(self.ours, self.json)
        joblib.dump(self.theirs, self.pickle)


def their_columns():
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    return make_column_transformer((encoder, text), remainder=SimpleImputer(strategy="median"))


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def read_table(case):
    return partial(jr.read_table, case.csv), partial(pd.read_csv, case.csv)


def prepare_columns(case):
    return (partial(step.fit_transform, case.X) for step in (jr.PrepareColumns(), their_columns()))


def save_and_load(case):
    yield lambda: (jr.save(case.ours, case.json), jr.load(case.json))
    yield lambda: (joblib.dump(case.theirs, case.pickle), joblib.load(case.pickle))


def cost(case):
    X, y, w = case.matrix, case.y.to_numpy(), np.ones(case.matrix.shape[1])
    yield partial(jr.cost, X, y, w, 0.5, 1.0)
    yield lambda: (mean_squared_error(y, X @ w + 0.5) + w @ w / len(y)) / 2


def select_models(case):
    models = [Ridge(), DecisionTreeRegressor(max_depth=3, max_features="sqrt")]
    yield partial(jr.select, case.matrix, case.y, models=models, cv=FOLDS, test_size=0)

    def theirs():
        options = {"cv": FOLDS, "n_jobs": -1, "return_train_score": True}
        found = [cross_validate(m, case.matrix, case.y, **options)["test_score"] for m in models]
        return models[np.mean(found, axis=1).argmax()].fit(case.matrix, case.y)

    yield theirs


def decompose(case):
    """Theirs makes only the fits: the model on each half of the rows, and the references."""
    X, y = case.matrix, case.y.to_numpy()
    yield partial(jr.decompose, X, y, model=jr.PolynomialRegressor(), cv=FOLDS)

    def theirs():
        predict = partial(cross_val_predict, cv=FOLDS, n_jobs=-1)
        for rows in (slice(None), slice(0, None, 2), slice(1, None, 2)):
            predict(make_pipeline(StandardScaler(), Ridge()), X[rows], y[rows])
        for reference in reference_models("regression", *X[:20_000].shape, 0, False, 0):
            predict(reference.estimator, X[:20_000], y[:20_000])

    yield theirs


def select_command(case):
    grid = ("--degree", 1, "--lambda", ",".join(map(str, LAMBDAS)))
    yield python("-m", "justright", "select", case.csv, "--target", "y", *grid)
    yield python("-c", SELECT_SCRIPT, case.csv, case.pickle)


def predict_command(case):
    yield python("-m", "justright", "predict", case.json, case.csv, "--output", case.out)
    yield python("-c", PREDICT_SCRIPT, case.csv, case.pickle, case.out)


PATHS = (
    read_table,
    prepare_columns,
    save_and_load,
    cost,
    select_models,
    decompose,
    select_command,
    predict_command,
)


def main(words):
    print("| Times quicker |", " | ".join(SHAPES), "|\n" + "| --- " * (len(SHAPES) + 1) + "|")
    with tempfile.TemporaryDirectory() as root:
        cases = [Case(tempfile.mkdtemp(dir=root), *shape) for shape in SHAPES.values()]
        paths = [path for path in PATHS if not words or any(w in path.__name__ for w in words)]
        for case in cases if paths != [read_table] else ():
            case.fit()
        for path in paths:
            cells = (ratio_cell(path(case)) for case in cases)
            print(f"| `{path.__name__}` |", " | ".join(cells), "|", flush=True)
        if read_table in paths:
            case = Case(root, CLEAN_FILE_ROWS, *SHAPES["tall"][1:])
            print(f"\n`read_table` on {CLEAN_FILE_ROWS:,} rows:", ratio_cell(read_table(case)))


if __name__ == "__main__":
    main(sys.argv[1:])
