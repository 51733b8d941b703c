"""`validation_curve` beside scikit-learn's, where one fit of ours serves many values.

python -m benchmarks.shared_fits

Both sides use every core and the same five folds, and scikit-learn's workers are already started.
"""

from functools import partial

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, validation_curve
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from benchmarks.tables import R_TABLES, r_table
from benchmarks.timing import best_time

FOLDS = KFold(5, shuffle=True, random_state=0)
ROUNDS = [25, 50, 100, 150, 200, 300]
STEPS = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    remainder=SplineTransformer(),
)
CASES = {
    "LightGBM": (LGBMRegressor(n_jobs=1, verbose=-1), "n_estimators", ROUNDS),
    "Histogram boosting": (HistGradientBoostingRegressor(), "max_iter", ROUNDS),
    "Forest": (RandomForestRegressor(random_state=0), "n_estimators", [5, 10, 20, 30, 40, 50]),
    "Tree": (DecisionTreeRegressor(), "max_depth", [2, 4, 6, 8, 12, 16]),
    "Neighbours": (
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        "kneighborsregressor__n_neighbors",
        [1, 3, 5, 10, 20, 40],
    ),
    "Splines and ridge": (make_pipeline(STEPS, Ridge()), "ridge__alpha", 10.0 ** np.arange(-2, 4)),
}


def ours(model, X, y, param, values):
    return jr.validation_curve(X, y, model=model, param=param, values=values, cv=FOLDS).cv_losses


def theirs(model, X, y, param, values):
    options = {"cv": FOLDS, "scoring": "neg_mean_squared_error", "n_jobs": -1}
    _, scores = validation_curve(model, X, y, param_name=param, param_range=values, **options)
    return -scores.mean(axis=1)


def main():
    sources = ("Ecdat/Computers", "modeldata/deliveries")
    tables = [r_table(*entry) for entry in R_TABLES if entry[0] in sources]
    print("Times quicker, and how far the losses differ")
    print("| Model | Parameter |", " | ".join(f"{t.name}, {len(t.y):,} rows" for t in tables), "|")
    print("| --- " * (2 + len(tables)) + "|")
    for name, (model, param, values) in CASES.items():
        cells = []
        for table in tables:
            X = table.X if name == "Splines and ridge" else table.numbers()
            (our_time, found), (their_time, expected) = (
                best_time(partial(side, model, X, table.y, param, values))
                for side in (ours, theirs)
            )
            cells.append(f"{their_time / our_time:.1f} ({np.abs(found / expected - 1).max():.2%})")
        print(f"| {name} | `{param.rpartition('__')[2]}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
