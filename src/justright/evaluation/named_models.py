"""Sensible models by name, for `model="forest"` and the like."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from justright.errors import InputError
from justright.evaluation.problem import Problem
from justright.linear.threads import no_warnings
from justright.model_names import MODEL_NAMES

# Below this share of the rows, a class may have a single row in a fit that stops early.
_RARE_SHARE = 1e-3


class CalibrationFolds(BaseEstimator):
    """Three stratified folds that allow rare classes: a class's only row is always trained on.

    CalibratedClassifierCV refuses a rare class if its splitter has `n_splits`, so this has none.
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 3

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        from sklearn.model_selection import StratifiedKFold

        _, first, counts = np.unique(y, return_index=True, return_counts=True)
        with no_warnings():
            folds = list(StratifiedKFold(self.get_n_splits()).split(X, y))
        return ((np.union1d(train, first[counts == 1]), valid) for train, valid in folds)


def named_model(name: str, problem: Problem) -> Any:
    """An estimator of the prepared matrix."""
    from sklearn import compose, ensemble, linear_model, neighbors, neural_network, svm, tree
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.preprocessing import StandardScaler

    if name not in MODEL_NAMES:
        raise InputError(f"There is no model named {name!r}. Choose from {', '.join(MODEL_NAMES)}.")
    classifies = problem.classes is not None
    neighbours = int(np.clip(problem.splits.plan[0].sizes.min() // 2, 1, 10))
    network = {"hidden_layer_sizes": (32,), "alpha": 0.1, "learning_rate_init": 0.01}
    regressor, classifier = {
        "linear": (linear_model.Ridge(), linear_model.LogisticRegression(max_iter=1000)),
        "svm": (
            svm.SVR(),
            CalibratedClassifierCV(svm.SVC(), cv=CalibrationFolds(), ensemble=False),
        ),
        "neighbours": (
            neighbors.KNeighborsRegressor(neighbours),
            neighbors.KNeighborsClassifier(neighbours),
        ),
        "tree": (
            tree.DecisionTreeRegressor(min_samples_leaf=10),
            tree.DecisionTreeClassifier(min_samples_leaf=10),
        ),
        "forest": (ensemble.RandomForestRegressor(), ensemble.RandomForestClassifier()),
        "boosting": (
            ensemble.HistGradientBoostingRegressor(),
            ensemble.HistGradientBoostingClassifier(),
        ),
        "neural": (neural_network.MLPRegressor(**network), neural_network.MLPClassifier(**network)),
    }[name]
    if name == "boosting" and problem.is_sparse:  # Histograms need a dense table.
        regressor = ensemble.GradientBoostingRegressor()
        classifier = ensemble.GradientBoostingClassifier()
    elif name == "boosting" and classifies:
        # Above 10,000 rows it sets some aside to stop early, and needs two of each class for that.
        counts = np.bincount(problem.y[problem.used_rows()])
        if counts.min() < _RARE_SHARE * counts.sum():
            classifier.set_params(early_stopping=False)
    model = classifier if classifies else regressor
    if name in ("tree", "forest", "boosting"):
        return model
    if name in ("svm", "neural") and not classifies:
        model = compose.TransformedTargetRegressor(model, transformer=StandardScaler())
    return Pipeline([("scale", StandardScaler(with_mean=not problem.is_sparse)), (name, model)])
