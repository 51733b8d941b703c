"""Each public function on six shapes of table, beside the scikit-learn code for the same result.

python -m benchmarks.every_path [WORD ...]   runs the shapes and paths whose names hold a WORD.
"""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import justright as jr
from benchmarks.selection_speed import table
from benchmarks.timing import ratio_cell

LAMBDAS = [1.0, 3.0, 10.0, 30.0, 100.0, 300.0]
SHARES = np.array([1, 2, 4, 8, 12, 16]) / 16
FOLDS = model_selection.KFold(5, shuffle=True, random_state=0)


@dataclass(frozen=True)
class Shape:
    name: str
    X: Any
    y: np.ndarray
    degree: int

    @property
    def classifies(self):
        return self.y.dtype.kind == "i"

    @property
    def scoring(self):
        scoring = "neg_log_loss" if self.classifies else "neg_mean_squared_error"
        return {"scoring": scoring, "cv": FOLDS, "n_jobs": -1}

    def ours(self):
        model = (jr.PolynomialClassifier if self.classifies else jr.PolynomialRegressor)(
            self.degree, 10
        )
        has_text = isinstance(self.X, pd.DataFrame)
        return make_pipeline(jr.PrepareColumns(), model) if has_text else model

    def theirs(self):
        steps = [StandardScaler(with_mean=not sparse.issparse(self.X))]
        if isinstance(self.X, pd.DataFrame):
            text = make_column_selector(dtype_exclude="number")
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            steps.insert(0, make_column_transformer((encoder, text), remainder="passthrough"))
        if self.degree > 1:
            steps += [PolynomialFeatures(self.degree, include_bias=False), StandardScaler()]
        # These tolerances give about four correct digits; ours give ten or more.
        model = Ridge(10, tol=1e-6)
        if self.classifies:
            model = LogisticRegression(C=0.1, tol=1e-6, max_iter=2000)
        return Pipeline([*make_pipeline(*steps).steps, ("model", model)])

    def their_penalties(self):
        if self.classifies:
            return "model__C", [1 / lam for lam in LAMBDAS]
        return "model__alpha", LAMBDAS


def shapes():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 2000))
    wide = X, X[:, :20].sum(axis=1)
    X = sparse.random(8000, 20_000, density=0.002, random_state=0, format="csr")
    scattered = X, X @ rng.normal(size=20_000)
    frame = pd.DataFrame({f"n{j}": rng.normal(size=20_000) for j in range(4)})
    signal = frame.n0.to_numpy()
    for levels in (4, 12, 60):
        codes = rng.integers(0, levels, len(frame))
        frame[f"c{levels}"] = [f"level {code}" for code in codes]
        signal = signal + rng.normal(size=levels)[codes]
    for name, (X, mean), degree in [
        ("small", table(300, 5, False), 2),
        ("tall", table(100_000, 8, False), 2),
        ("wide", wide, 1),
        ("sparse", scattered, 1),
        ("categorical", (frame, signal), 1),
    ]:
        y = mean + mean.std() * rng.normal(size=len(mean)) / 2
        yield Shape(f"{name} ridge", X, y, degree)
        yield Shape(f"{name} logistic", X, (y > np.median(y)).astype(int), degree)
    X = rng.normal(size=(6000, 12))
    scores = X @ rng.normal(size=(12, 20)) + rng.gumbel(size=(6000, 20))
    yield Shape("20 classes", X, scores.argmax(axis=1), 1)


def fit(shape):
    return (partial(model.fit, shape.X, shape.y) for model in (shape.ours(), shape.theirs()))


def predict(shape):
    method = "predict_proba" if shape.classifies else "predict"
    return (partial(getattr(work(), method), shape.X) for work in fit(shape))


def select(shape):
    task = "classification" if shape.classifies else "regression"
    grid = {"degrees": shape.degree, "lambdas": LAMBDAS, "basis": "plain"}
    yield partial(jr.select, shape.X, shape.y, **grid, task=task, cv=FOLDS, test_size=0)
    search = model_selection.GridSearchCV(
        shape.theirs(), dict([shape.their_penalties()]), **shape.scoring
    )
    yield partial(search.fit, shape.X, shape.y)


def curves(shape, ours, theirs):
    yield partial(jr.learning_curve, shape.X, shape.y, model=ours, cv=FOLDS)
    options = {"train_sizes": SHARES, "shuffle": True, **shape.scoring}
    yield partial(model_selection.learning_curve, theirs, shape.X, shape.y, **options)


def learning_curve(shape):
    return curves(shape, shape.ours(), shape.theirs())


def validation_curve(shape):
    ours = {"model": shape.ours(), "param": "lam", "values": LAMBDAS, "cv": FOLDS}
    yield partial(jr.validation_curve, shape.X, shape.y, **ours)
    theirs = dict(zip(("param_name", "param_range"), shape.their_penalties(), strict=True))
    work = model_selection.validation_curve
    yield partial(work, shape.theirs(), shape.X, shape.y, **theirs, **shape.scoring)


def refitted_curve(shape):
    """The same tree on both sides, so this times only the machinery around the fits."""
    tree = DecisionTreeClassifier if shape.classifies else DecisionTreeRegressor
    model = shape.theirs().set_params(model=tree(max_depth=3, max_features="sqrt"))
    return curves(shape, model, model)


PATHS = (fit, predict, select, learning_curve, validation_curve, refitted_curve)


def main(words):
    paths = [path for path in PATHS if path.__name__ in words] or PATHS
    words = [word for word in words if word not in (path.__name__ for path in paths)]
    print("| Times quicker |", " | ".join(f"`{path.__name__}`" for path in paths), "|")
    print("| --- " * (len(paths) + 1) + "|")
    for shape in shapes():
        if not words or any(word in shape.name for word in words):
            cells = (ratio_cell(path(shape)) for path in paths)
            print(f"| {shape.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
