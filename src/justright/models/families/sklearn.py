"""scikit-learn's estimators, and the polynomial models, which follow its conventions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import TargetEncoder

from justright.models.families.knob import (
    BOOSTED_LEAF_ROWS,
    L2_PENALTIES,
    LEAVES,
    NETWORK_SIZES,
    RATES,
    ROUNDS,
    Knob,
    gamma_in_effect,
    limit,
    limits_depth,
    network_size,
    powers,
    rows_in_leaf,
    scaled_gamma,
    share_of_columns,
    spread_of_y,
)
from justright.models.families.library import Family, Form, Library, Network, Objective, Run
from justright.models.families.sklearn_truncations import truncations
from justright.models.families.truncation import Truncation

THRESHOLDED = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def _penalized(classes: Sequence[str], knobs: Sequence[Knob], quick: bool = False) -> Family:
    """Linear models with a penalty, which bears hardest on the columns of least spread."""
    return Family(classes, knobs, quick=quick, linear=True, needs_scaling=True)


def _uses_c(model: Any) -> bool:
    """From scikit-learn 1.10, C is "deprecated" unless it is set, and alpha = 1 / C rules."""
    return not isinstance(getattr(model, "C", ""), str)


def _is_penalized(model: Any) -> bool:
    return getattr(model, "penalty", "l2") is not None


_TREE_DEPTH = Knob("max_depth", "capacity", (1, 2, 3, 4, 6, 8, 12, None), limit)
_TREE_LEAVES = Knob(
    "max_leaf_nodes",
    "capacity",
    (2, 4, 8, 16, 32, 128, None),
    limit,
    applies=lambda tree: tree.max_leaf_nodes is not None,
)
_LEAF_ROWS = Knob("min_samples_leaf", "capacity", (100, 50, 20, 10, 5, 2, 1), resolve=rows_in_leaf)
_PRUNING = Knob("ccp_alpha", "penalty", (np.inf, 0.0), applies=lambda tree: tree.ccp_alpha > 0)
_C = Knob("C", "penalty", powers(-4, 4), applies=lambda m: _is_penalized(m) and _uses_c(m))
_INVERSE_C = Knob("alpha", "penalty", powers(4, -4), applies=lambda model: not _uses_c(model))
_KERNEL_C = Knob("C", "penalty", powers(-2, 3, (1,)))
# A regression's hinge is in units of y, and its penalty in their square.
_REGRESSION_C = Knob("C", "penalty", powers(-2, 2, (1,)), unit=spread_of_y)
_GAMMA = Knob(
    "gamma",
    "capacity",
    powers(-2, 2),
    unit=scaled_gamma,
    resolve=gamma_in_effect,
    applies=lambda model: model.kernel not in ("linear", "precomputed", "cosine"),
)
_DEGREE = Knob("degree", "capacity", (1, 2, 3, 4, 5, 6, 8), lambda degree: float(np.max(degree)))

_NETWORK_ALPHA = Knob("alpha", "penalty", (10.0, 1.0, 0.1, 0.001))

_FORESTS = (
    "RandomForestRegressor",
    "RandomForestClassifier",
    "ExtraTreesRegressor",
    "ExtraTreesClassifier",
)

_FAMILIES = [
    Family(
        ("PolynomialRegressor", "PolynomialClassifier"),
        (Knob("lam", "penalty", powers(5, -4)), _DEGREE),
        quick=True,
    ),
    Family(("PolynomialFeatures",), (_DEGREE,), quick=True),
    Family(("SplineTransformer",), (Knob("n_knots", "capacity", (3, 5, 8, 12, 20)),), quick=True),
    _penalized(
        ("Ridge", "RidgeClassifier", "HuberRegressor", "TweedieRegressor", "PoissonRegressor"),
        (Knob("alpha", "penalty", powers(5, -4)),),
        quick=True,
    ),
    _penalized(
        ("Lasso", "ElasticNet", "LassoLars"),
        (Knob("alpha", "penalty", powers(0, -4), unit=spread_of_y),),
        quick=True,
    ),
    _penalized(
        ("SGDRegressor", "SGDClassifier", "GammaRegressor", "QuantileRegressor"),
        (Knob("alpha", "penalty", powers(1, -6, (1,)), applies=_is_penalized),),
    ),
    Family(("LinearRegression", "LinearDiscriminantAnalysis"), (), quick=True, linear=True),
    _penalized(("RidgeCV", "RidgeClassifierCV", "BayesianRidge"), (), quick=True),
    _penalized(("LassoCV", "ElasticNetCV", "LogisticRegressionCV", "ARDRegression"), ()),
    _penalized(("LogisticRegression", "LinearSVC"), (_C, _INVERSE_C), quick=True),
    _penalized(("LinearSVR",), (_REGRESSION_C,), quick=True),
    Family(("SVC",), (_KERNEL_C, _GAMMA), needs_scaling=True),
    Family(("SVR", "NuSVR"), (_REGRESSION_C, _GAMMA), needs_scaling=True),
    Family(("NuSVC",), (Knob("nu", "penalty", (0.7, 0.5, 0.3, 0.1)), _GAMMA), needs_scaling=True),
    Family(
        ("KernelRidge",),
        (Knob("alpha", "penalty", powers(2, -4, (1,))), _GAMMA),
        needs_scaling=True,
    ),
    Family(
        ("KNeighborsRegressor", "KNeighborsClassifier"),
        (Knob("n_neighbors", "capacity", (200, 100, 50, 30, 15, 8, 5, 3, 1)),),
        memorizes=True,
        quick=True,
        needs_scaling=True,
    ),
    Family(
        ("DecisionTreeRegressor", "DecisionTreeClassifier"),
        (_TREE_DEPTH, _LEAF_ROWS, _TREE_LEAVES, _PRUNING),
        memorizes=True,
        quick=True,
    ),
    Family(
        _FORESTS,
        (
            # Averaging already smooths a forest, so its best leaves are smaller than a tree's.
            # Leaves of 2 rows gain too little to be told from noise on a fold or two.
            Knob("min_samples_leaf", "capacity", (50, 20, 10, 5, 1), resolve=rows_in_leaf),
            Knob("max_features", "capacity", (0.1, 0.3, 0.6, 1.0), resolve=share_of_columns),
            Knob("max_depth", "capacity", (8, None), limit, applies=limits_depth),
            _TREE_LEAVES,
            _PRUNING,
        ),
        memorizes=True,
        averages=True,
    ),
    Family(
        ("BaggingRegressor", "BaggingClassifier"),
        (Knob("max_features", "capacity", (0.3, 0.6, 1.0), resolve=share_of_columns),),
        memorizes=True,
        averages=True,
    ),
    Family(
        ("GradientBoostingRegressor", "GradientBoostingClassifier"),
        (
            Knob("max_depth", "capacity", (1, 2, 3, 5, 8), limit),
            Knob("n_estimators", "capacity", ROUNDS),
            Knob("learning_rate", "penalty", RATES),
        ),
    ),
    Family(
        ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier"),
        (
            Knob("max_leaf_nodes", "capacity", LEAVES, limit),
            Knob("max_iter", "capacity", ROUNDS),
            Knob("max_depth", "capacity", (4, None), limit, applies=limits_depth),
            Knob("min_samples_leaf", "capacity", BOOSTED_LEAF_ROWS),
            Knob("l2_regularization", "penalty", L2_PENALTIES),
            Knob("learning_rate", "penalty", RATES),
        ),
    ),
    Family(
        ("AdaBoostRegressor", "AdaBoostClassifier"), (Knob("n_estimators", "capacity", ROUNDS),)
    ),
    Family(
        ("MLPRegressor", "MLPClassifier"),
        (Knob("hidden_layer_sizes", "capacity", NETWORK_SIZES, network_size), _NETWORK_ALPHA),
        needs_scaling=True,
    ),
]


def is_forest(estimator: Any) -> bool:
    kind = type(estimator)
    return kind.__name__ in _FORESTS and kind.__module__.startswith("sklearn.")


class ScikitLearn(Library):
    module = "sklearn"
    families = _FAMILIES
    class_weights = ("class_weight", "priors", "class_prior")
    constraints = ("monotonic_cst", "interaction_cst", "positive", "increasing")
    column_parameters: Mapping[str, Form] = {
        "monotonic_cst": "signs",
        "interaction_cst": "groups",
        "categorical_features": "columns",
        "transformers": "other",
    }

    def settings(self, estimator: Any, run: Run) -> dict[str, Any]:
        changes = super().settings(estimator, run)
        is_own = type(estimator).__module__.startswith("sklearn.")
        if is_own and getattr(estimator, "n_jobs", None) is None:
            changes.pop("n_jobs", None)  # None is one thread here, and some warn of any other.
        if isinstance(estimator, TargetEncoder) and _shuffles_unseeded(estimator):
            stratifies = run.classifies and estimator.target_type != "continuous"
            folds = StratifiedKFold if stratifies else KFold
            changes["cv"] = folds(estimator.cv, shuffle=True, random_state=next(run.seeds))
        return changes

    def releases_gil(self, estimator: Any) -> bool:
        return is_forest(estimator)

    def truncations(self, estimator: Any) -> Sequence[Truncation]:
        return truncations(estimator)

    def refusal(self, estimator: Any) -> str | None:
        if not isinstance(estimator, FrozenEstimator):
            return None
        return (
            "A FrozenEstimator cannot be fitted again on each fold. Give the model that it holds, "
            "or judge its predictions with diagnose(X, y, predictions=…, split=…)."
        )

    def is_sensible(self, param: str, value: Any, n_rows: int) -> bool:
        if param == "n_neighbors":
            return bool(value <= n_rows / 2)
        # Pruning has no scale to choose values on: its infinity only shows which way is stiffer.
        return param != "ccp_alpha" or value != np.inf

    def first_penalties(self, estimator: Any) -> dict[str, Any]:
        if type(estimator) is LinearRegression and not estimator.positive:
            ridge = RidgeCV(tuple(powers(-3, 5, (1,))), fit_intercept=estimator.fit_intercept)
            return {"use RidgeCV in place of LinearRegression": ridge}
        if type(estimator) is LogisticRegression and not _is_penalized(estimator):
            return {
                f"use C={C:g} in place of penalty=None": {"penalty": "l2", "C": C}
                for C in powers(1, -2, (1,))
            }
        return {}

    def network(self, estimator: Any) -> Network | None:
        if not isinstance(estimator, MLPRegressor | MLPClassifier):
            return None
        # With a number for a seed, every `partial_fit` would shuffle the rows in the same way.
        shuffler = np.random.RandomState(0)
        one_epoch = {"max_iter": 1, "early_stopping": False, "random_state": shuffler}
        return Network(
            size=tuple(np.atleast_1d(estimator.hidden_layer_sizes).tolist()),
            sizes=NETWORK_SIZES,
            resized=lambda size: {"hidden_layer_sizes": size},
            penalty=_NETWORK_ALPHA,
            epochs="max_iter",
            rate="learning_rate_init",
            one_epoch=None if estimator.solver == "lbfgs" else one_epoch,
            stops_itself=True,
        )

    def probability_shift(self, estimator: Any) -> str | None:
        if isinstance(estimator, THRESHOLDED):
            return type(estimator).__name__
        return super().probability_shift(estimator)

    def objective(self, estimator: Any) -> Objective | None:
        settings = estimator.get_params(deep=False)
        loss = settings.get("loss") or settings.get("criterion") or type(estimator).__name__
        match loss:
            case "poisson" | "PoissonRegressor":
                return Objective("tweedie", 1)
            case "gamma" | "GammaRegressor":
                return Objective("tweedie", 2)
            case "TweedieRegressor":
                return Objective("tweedie", estimator.power)
            case "absolute_error":
                return Objective("quantile", 0.5)
            case "quantile" | "QuantileRegressor":
                return Objective("quantile", settings.get("quantile") or settings.get("alpha", 0.5))
        return None


def _shuffles_unseeded(encoder: Any) -> bool:
    """From scikit-learn 1.9, a TargetEncoder takes its seed in a splitter."""
    has_no_seed = getattr(encoder, "random_state", "deprecated") == "deprecated"
    return has_no_seed and isinstance(encoder.cv, int) and bool(getattr(encoder, "shuffle", True))
