"""Which parameters set a model's capacity and its penalty, and in which direction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from justright.models.families.knob import (
    Knob,
    gamma_in_effect,
    limit,
    network_size,
    rows_in_leaf,
    scaled_gamma,
    share_of_columns,
    spread_of_y,
)
from justright.models.introspection import layers
from justright.models.polynomial.estimators import PolynomialModel


@dataclass(frozen=True)
class Family:
    """What is known of some estimator classes and their subclasses, matched by name."""

    classes: Sequence[str]
    knobs: Sequence[Knob]
    memorizes: bool = False  # a low training loss says nothing about it
    averages: bool = False  # it is built to average noisy fits: a forest
    quick: bool = False  # its fits are cheap enough to try every value on every fold
    linear: bool = False  # it can use polynomial and spline terms of the columns
    needs_scaling: bool = False  # a column's units decide how much that column counts


def _penalized(classes: Sequence[str], knobs: Sequence[Knob], quick: bool = False) -> Family:
    """Linear models with a penalty, which bears hardest on the columns of least spread."""
    return Family(classes, knobs, quick=quick, linear=True, needs_scaling=True)


def _powers(first: int, last: int, steps: Sequence[int] = (1, 3)) -> list[float]:
    """Round numbers from 10^first to 10^last, which may be the smaller."""
    low, high = sorted((first, last))
    values = [float(f"{s}e{power}") for power in range(low, high) for s in steps] + [10.0**high]
    return values if first < last else values[::-1]


def _uses_c(model: Any) -> bool:
    """From scikit-learn 1.10, C is "deprecated" unless it is set, and alpha = 1 / C rules."""
    return not isinstance(getattr(model, "C", ""), str)


def _is_penalized(model: Any) -> bool:
    return getattr(model, "penalty", "l2") is not None


def _grows_trees(model: Any) -> bool:
    return bool(model.booster != "gblinear")


def _is_linear_booster(model: Any) -> bool:
    return not _grows_trees(model)


def _has_fixed_rate(model: Any) -> bool:
    """CatBoost stops choosing its own rate once a penalty is set, so both would change at once."""
    return bool({"learning_rate", "eta", "l2_leaf_reg", "reg_lambda"} & set(model.get_params()))


def _limits_depth(model: Any) -> bool:
    return limit(model.max_depth) < np.inf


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
_ROUNDS = (10, 30, 100, 300, 1000)
_LEAVES = (2, 4, 8, 16, 31, 63, 127)
_BOOSTED_LEAF_ROWS = (100, 50, 20, 10, 5, 2)
_RATES = (0.01, 0.03, 0.1, 0.3)
_L2 = (1000.0, 100.0, 10.0, 1.0, 0.0)
_C = Knob("C", "penalty", _powers(-4, 4), applies=lambda m: _is_penalized(m) and _uses_c(m))
_INVERSE_C = Knob("alpha", "penalty", _powers(4, -4), applies=lambda model: not _uses_c(model))
_KERNEL_C = Knob("C", "penalty", _powers(-2, 3, (1,)))
# A regression's hinge is in units of y, and its penalty in their square.
_REGRESSION_C = Knob("C", "penalty", _powers(-2, 2, (1,)), unit=spread_of_y)
_GAMMA = Knob(
    "gamma",
    "capacity",
    _powers(-2, 2),
    unit=scaled_gamma,
    resolve=gamma_in_effect,
    applies=lambda model: model.kernel not in ("linear", "precomputed", "cosine"),
)
# LightGBM prefers its main name for a parameter, then the shortest. These beat scikit-learn's.
_LGBM_ROUNDS = (
    "num_iterations",
    "n_iter",
    "nrounds",
    "max_iter",
    "num_tree",
    "num_round",
    "num_trees",
    "num_rounds",
    "num_iteration",
    "num_boost_round",
)
_LGBM_LEAF_ROWS = ("min_data_in_leaf", "min_data", "min_samples_leaf")
_XGB_DEPTH = Knob("max_depth", "capacity", (1, 2, 4, 6, 10), limit, default=6, applies=_grows_trees)
_XGB_LEAF_WEIGHT = Knob(
    "min_child_weight", "capacity", (30, 10, 3, 1, 0.1), default=1, applies=_grows_trees
)
_XGB_L2 = Knob("reg_lambda", "penalty", _L2, default=1, aliases=("lambda",), applies=_grows_trees)
_XGB_RATE = Knob(
    "learning_rate", "penalty", _RATES, default=0.3, aliases=("eta",), applies=_grows_trees
)
_CATBOOST_ROUNDS = ("n_estimators", "num_boost_round", "num_trees")
_DEGREE = Knob("degree", "capacity", (1, 2, 3, 4, 5, 6, 8), lambda degree: float(np.max(degree)))

FAMILIES: list[Family] = [
    Family(
        ("PolynomialRegressor", "PolynomialClassifier"),
        (Knob("lam", "penalty", _powers(5, -4)), _DEGREE),
        quick=True,
    ),
    Family(("PolynomialFeatures",), (_DEGREE,), quick=True),
    Family(("SplineTransformer",), (Knob("n_knots", "capacity", (3, 5, 8, 12, 20)),), quick=True),
    _penalized(
        ("Ridge", "RidgeClassifier", "HuberRegressor", "TweedieRegressor", "PoissonRegressor"),
        (Knob("alpha", "penalty", _powers(5, -4)),),
        quick=True,
    ),
    _penalized(
        ("Lasso", "ElasticNet", "LassoLars"),
        (Knob("alpha", "penalty", _powers(0, -4), unit=spread_of_y),),
        quick=True,
    ),
    _penalized(
        ("SGDRegressor", "SGDClassifier", "GammaRegressor", "QuantileRegressor"),
        (Knob("alpha", "penalty", _powers(1, -6, (1,)), applies=_is_penalized),),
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
        (Knob("alpha", "penalty", _powers(2, -4, (1,))), _GAMMA),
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
        (
            "RandomForestRegressor",
            "RandomForestClassifier",
            "ExtraTreesRegressor",
            "ExtraTreesClassifier",
        ),
        (
            _LEAF_ROWS,
            Knob("max_features", "capacity", (0.1, 0.3, 0.6, 1.0), resolve=share_of_columns),
            Knob("max_depth", "capacity", (8, None), limit, applies=_limits_depth),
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
            Knob("n_estimators", "capacity", _ROUNDS),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier"),
        (
            Knob("max_leaf_nodes", "capacity", _LEAVES, limit),
            Knob("max_iter", "capacity", _ROUNDS),
            Knob("max_depth", "capacity", (4, None), limit, applies=_limits_depth),
            Knob("min_samples_leaf", "capacity", _BOOSTED_LEAF_ROWS),
            Knob("l2_regularization", "penalty", _L2),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("LGBMModel",),
        (
            Knob("num_leaves", "capacity", _LEAVES),
            Knob("n_estimators", "capacity", _ROUNDS, aliases=_LGBM_ROUNDS),
            Knob("max_depth", "capacity", (4, -1), limit, applies=_limits_depth),
            Knob("min_child_samples", "capacity", _BOOSTED_LEAF_ROWS, aliases=_LGBM_LEAF_ROWS),
            Knob("reg_lambda", "penalty", _L2, aliases=("lambda_l2", "lambda")),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("XGBModel",),
        (
            _XGB_DEPTH,
            Knob("n_estimators", "capacity", _ROUNDS, default=100),
            _XGB_LEAF_WEIGHT,
            _XGB_L2,
            _XGB_RATE,
            # The linear booster multiplies its penalty by the number of rows.
            replace(_XGB_L2, values=(1.0, 0.1, 0.01, 0.0), default=0, applies=_is_linear_booster),
            replace(_XGB_RATE, values=(0.01, 0.1, 0.5), default=0.5, applies=_is_linear_booster),
        ),
    ),
    Family(
        ("CatBoost",),
        (
            Knob("depth", "capacity", (1, 2, 4, 6, 8), default=6, aliases=("max_depth",)),
            Knob("iterations", "capacity", _ROUNDS, default=1000, aliases=_CATBOOST_ROUNDS),
            Knob(
                "l2_leaf_reg",
                "penalty",
                (300, 30, 3, 0.3),
                default=3,
                aliases=("reg_lambda",),
                applies=_has_fixed_rate,
            ),
        ),
    ),
    Family(
        ("XGBRFRegressor", "XGBRFClassifier"),
        (_XGB_DEPTH, _XGB_LEAF_WEIGHT),
        memorizes=True,
        averages=True,
    ),
    Family(
        ("AdaBoostRegressor", "AdaBoostClassifier"), (Knob("n_estimators", "capacity", _ROUNDS),)
    ),
    Family(
        ("MLPRegressor", "MLPClassifier"),
        (
            Knob("hidden_layer_sizes", "capacity", ((4,), (16,), (64,), (64, 64)), network_size),
            Knob("alpha", "penalty", (10.0, 1.0, 0.1, 0.001)),
        ),
        needs_scaling=True,
    ),
]


_UNKNOWN = Family((), ())


def register_family(family: Family) -> None:
    """Teach justright an estimator's parameters. This entry wins over earlier ones."""
    FAMILIES.insert(0, family)


def family_of(estimator: Any) -> Family | None:
    for kind in type(estimator).__mro__:
        for family in FAMILIES:
            if kind.__name__ in family.classes:
                return family
    return None


def predicting_family(model: Any) -> Family:
    """That of the estimator that makes the predictions; one with no `classes` if it is unknown."""
    return next(filter(None, (family_of(layer.estimator) for layer in layers(model))), _UNKNOWN)


def is_parametric(model: Any) -> bool:
    """Whether more rows close its train-validation gap as quickly as for least squares."""
    last = layers(model)[-1].estimator
    return predicting_family(model).linear or isinstance(last, PolynomialModel)


def memorizes(model: Any) -> bool:
    return predicting_family(model).memorizes
