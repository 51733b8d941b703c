"""Sensible models by name, for `model="forest"` and the like."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from justright.errors import InputError
from justright.model_names import MODEL_NAMES
from justright.thread_warnings import caught_warnings

# Below this share of the rows, a class may have a single row in a fit that stops early.
_RARE_SHARE = 1e-3


class CalibrationFolds(BaseEstimator):
    """Three stratified folds that allow rare classes: a class's only row is always trained on.

    It takes no parameters. CalibratedClassifierCV refuses a rare class if its splitter has
    `n_splits`, so this has none.

    >>> import justright as jr
    >>> y = ["common"] * 6 + ["rare"]
    >>> [6 in train for train, _ in jr.CalibrationFolds().split(range(7), y)]
    [True, True, True]
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 3

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        from sklearn.model_selection import StratifiedKFold

        _, first, counts = np.unique(y, return_index=True, return_counts=True)
        with caught_warnings():
            folds = list(StratifiedKFold(self.get_n_splits()).split(X, y))
        return ((np.union1d(train, first[counts == 1]), valid) for train, valid in folds)


def named_model(name: str, class_counts: np.ndarray | None, n_rows: int, is_sparse: bool) -> Any:
    """An estimator of the prepared matrix, for folds that train on `n_rows` rows or more."""
    from sklearn import compose, ensemble, linear_model, neighbors, neural_network, svm, tree
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.preprocessing import StandardScaler

    if name not in MODEL_NAMES:
        raise InputError(f"There is no model named {name!r}. Choose from {', '.join(MODEL_NAMES)}.")
    classifies = class_counts is not None
    neighbours = int(np.clip(n_rows // 2, 1, 10))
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
    if name == "boosting" and is_sparse:  # Histograms need a dense table.
        regressor = ensemble.GradientBoostingRegressor()
        classifier = ensemble.GradientBoostingClassifier()
    elif name == "boosting" and class_counts is not None:
        is_rare = class_counts.min() < _RARE_SHARE * class_counts.sum()
        # Above 10,000 rows it sets some aside to stop early, and needs two of each class for that.
        classifier.set_params(early_stopping=False if is_rare else "auto")
    model = classifier if classifies else regressor
    if name in ("tree", "forest", "boosting"):
        return model
    if name in ("svm", "neural") and not classifies:
        model = compose.TransformedTargetRegressor(model, transformer=StandardScaler())
    return Pipeline([("scale", StandardScaler(with_mean=not is_sparse)), (name, model)])
