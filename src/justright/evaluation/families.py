"""Which parameters set a model's capacity and its penalty, and in which direction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from justright.linear.estimators import PolynomialModel


@dataclass(frozen=True)
class Knob:
    """A parameter worth turning.

    `values` run from the stiffest model to the most flexible, and need not hold the current one.
    `rank` places a value that is not a plain number on the same scale as those that are.
    """

    param: str
    role: Literal["penalty", "capacity"]
    values: Sequence[Any]
    rank: Callable[[Any], float] = float
    in_units_of_y: bool = False  # the values are multiples of the target's standard deviation
    applies: Callable[[Any], bool] | None = None  # to an estimator with these settings


@dataclass(frozen=True)
class Family:
    """What is known of some estimator classes and their subclasses, matched by name."""

    classes: Sequence[str]
    knobs: Sequence[Knob]
    memorizes: bool = False  # a low training loss says nothing about it
    averages: bool = False  # it is built to average noisy fits: a forest
    quick: bool = False  # its fits are cheap enough to try every value on every fold
    linear: bool = False  # it can use polynomial and spline terms of the columns


def _powers(first: int, last: int, steps: Sequence[int] = (1, 3)) -> list[float]:
    """Round numbers from 10^first to 10^last, which may be the smaller."""
    low, high = sorted((first, last))
    values = [float(f"{s}e{power}") for power in range(low, high) for s in steps] + [10.0**high]
    return values if first < last else values[::-1]


def _none_is(rank: float) -> Callable[[Any], float]:
    return lambda value: rank if value is None else float(value)


def _unlimited(value: Any) -> float:
    """None means no limit, and so do 0 and -1 in the boosting libraries."""
    return np.inf if value is None or value <= 0 else float(value)


def _rows_in_leaf(value: Any) -> float:
    return float(value) if value >= 1 else 1000.0 * value


def _share_of_columns(value: Any) -> float:
    if isinstance(value, str) or (isinstance(value, int) and value >= 1):
        return 0.3
    return 1.0 if value is None else float(value)


def network_size(layers: Any) -> float:
    """About the number of weights, for ten inputs."""
    widths = [10, *np.atleast_1d(layers), 1]
    return float(np.dot(widths[:-1], widths[1:]))


def _is_penalized(model: Any) -> bool:
    return getattr(model, "penalty", "l2") is not None


_TREE_DEPTH = Knob("max_depth", "capacity", (1, 2, 3, 4, 6, 8, 12, None), _unlimited)
_TREE_LEAVES = Knob(
    "max_leaf_nodes",
    "capacity",
    (2, 4, 8, 16, 32, 128, None),
    _unlimited,
    applies=lambda tree: tree.max_leaf_nodes is not None,
)
_LEAF_ROWS = Knob("min_samples_leaf", "capacity", (100, 50, 20, 10, 5, 2, 1), _rows_in_leaf)
_PRUNING = Knob("ccp_alpha", "penalty", (np.inf, 0.0), applies=lambda tree: tree.ccp_alpha > 0)
_ROUNDS = (10, 30, 100, 300, 1000)
_LEAVES = (2, 4, 8, 16, 31, 63, 127)
_RATES = (0.01, 0.03, 0.1, 0.3)
_L2 = (1000.0, 100.0, 10.0, 1.0, 0.0)
_C = Knob("C", "penalty", _powers(-4, 4), applies=_is_penalized)
_KERNEL_C = Knob("C", "penalty", _powers(-2, 3, (1,)))
_GAMMA = Knob(
    "gamma",
    "capacity",
    _powers(-3, 1),
    lambda gamma: 0.1 if gamma is None or isinstance(gamma, str) else gamma,
    applies=lambda model: model.kernel not in ("linear", "precomputed"),
)
_DEGREE = Knob("degree", "capacity", (1, 2, 3, 4, 5, 6, 8), lambda degree: float(np.max(degree)))

FAMILIES: list[Family] = [
    Family(
        ("PolynomialRegressor", "PolynomialClassifier"),
        (Knob("lam", "penalty", _powers(5, -4)), _DEGREE),
        quick=True,
    ),
    Family(("PolynomialFeatures",), (_DEGREE,), quick=True),
    Family(("SplineTransformer",), (Knob("n_knots", "capacity", (3, 5, 8, 12, 20)),), quick=True),
    Family(
        ("Ridge", "RidgeClassifier", "HuberRegressor", "TweedieRegressor", "PoissonRegressor"),
        (Knob("alpha", "penalty", _powers(5, -4)),),
        quick=True,
        linear=True,
    ),
    Family(
        ("Lasso", "ElasticNet", "LassoLars"),
        (Knob("alpha", "penalty", _powers(0, -4), in_units_of_y=True),),
        quick=True,
        linear=True,
    ),
    Family(
        ("SGDRegressor", "SGDClassifier", "GammaRegressor"),
        (Knob("alpha", "penalty", _powers(1, -6, (1,))),),
        linear=True,
    ),
    Family(
        (
            "LinearRegression",
            "RidgeCV",
            "RidgeClassifierCV",
            "BayesianRidge",
            "LinearDiscriminantAnalysis",
        ),
        (),
        quick=True,
        linear=True,
    ),
    Family(("LassoCV", "ElasticNetCV", "LogisticRegressionCV"), (), linear=True),
    Family(("LogisticRegression", "LinearSVC", "LinearSVR"), (_C,), quick=True, linear=True),
    Family(("SVC", "SVR"), (_KERNEL_C, _GAMMA)),
    Family(("NuSVC", "NuSVR"), (Knob("nu", "penalty", (0.7, 0.5, 0.3, 0.1)), _GAMMA)),
    Family(("KernelRidge",), (Knob("alpha", "penalty", _powers(2, -4, (1,))), _GAMMA)),
    Family(
        ("KNeighborsRegressor", "KNeighborsClassifier"),
        (Knob("n_neighbors", "capacity", (200, 100, 50, 30, 15, 8, 5, 3, 1)),),
        memorizes=True,
        quick=True,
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
            Knob("max_features", "capacity", (0.1, 0.3, 0.6, 1.0), _share_of_columns),
            Knob(
                "max_depth", "capacity", (8, None), _unlimited, applies=lambda f: bool(f.max_depth)
            ),
            _TREE_LEAVES,
            _PRUNING,
        ),
        memorizes=True,
        averages=True,
    ),
    Family(
        ("GradientBoostingRegressor", "GradientBoostingClassifier"),
        (
            Knob("max_depth", "capacity", (1, 2, 3, 5, 8), _unlimited),
            Knob("n_estimators", "capacity", _ROUNDS),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier"),
        (
            Knob("max_leaf_nodes", "capacity", _LEAVES, _unlimited),
            Knob("max_iter", "capacity", _ROUNDS),
            Knob(
                "max_depth", "capacity", (4, None), _unlimited, applies=lambda m: bool(m.max_depth)
            ),
            Knob("l2_regularization", "penalty", _L2),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("LGBMModel",),
        (
            Knob("num_leaves", "capacity", _LEAVES),
            Knob("n_estimators", "capacity", _ROUNDS),
            Knob("max_depth", "capacity", (4, -1), _unlimited, applies=lambda m: m.max_depth > 0),
            Knob("reg_lambda", "penalty", _L2),
            Knob("learning_rate", "penalty", _RATES),
        ),
    ),
    Family(
        ("XGBModel",),
        (
            Knob(
                "max_depth",
                "capacity",
                (1, 2, 4, 6, 10),
                lambda d: 6 if d is None else _unlimited(d),
            ),
            Knob("n_estimators", "capacity", _ROUNDS, _none_is(100)),
            Knob("reg_lambda", "penalty", _L2, _none_is(1)),
            Knob("learning_rate", "penalty", _RATES, _none_is(0.3)),
        ),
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
    ),
]


def register_family(family: Family) -> None:
    """Teach justright an estimator's parameters. This entry wins over earlier ones."""
    FAMILIES.insert(0, family)


def family_of(estimator: Any) -> Family | None:
    for kind in type(estimator).__mro__:
        for family in FAMILIES:
            if kind.__name__ in family.classes:
                return family
    return None


@dataclass(frozen=True)
class Component:
    """An estimator of a known family, somewhere inside a model."""

    prefix: str  # what `set_params` needs before its parameters' names
    estimator: Any
    family: Family
    searched: frozenset[str]  # the parameters that a search around it already sets


def components(
    model: Any, prefix: str = "", searched: frozenset[str] = frozenset()
) -> Iterator[Component]:
    """The known estimators in a model, the one that predicts last."""
    if family := family_of(model):
        own = frozenset(name.removeprefix(prefix) for name in searched if name.startswith(prefix))
        yield Component(prefix, model, family, own)
    elif isinstance(model, Pipeline):
        for name, step in model.steps:
            yield from components(step, f"{prefix}{name}__", searched)
    elif isinstance(getattr(model, "transformers", None), list):
        for name, step, _ in model.transformers:
            yield from components(step, f"{prefix}{name}__", searched)
    else:
        for name in ("estimator", "regressor", "classifier"):
            if hasattr(inner := getattr(model, name, None), "get_params"):
                path = f"{prefix}{name}__"
                tuned = frozenset(path + param for grid in search_grids(model) for param in grid)
                yield from components(inner, path, searched | tuned)


def search_grids(model: Any) -> list[dict[str, Any]]:
    grids = getattr(model, "param_grid", None) or getattr(model, "param_distributions", None) or []
    return [grids] if isinstance(grids, dict) else list(grids)


def predictor(model: Any) -> Component | None:
    """The estimator that makes the predictions, if its family is known."""
    found = list(components(model))
    return found[-1] if found and hasattr(found[-1].estimator, "predict") else None


def is_parametric(model: Any) -> bool:
    """Whether its gap shrinks with the rows as that of least squares does."""
    last = predictor(model)
    return last is not None and (last.family.linear or isinstance(last.estimator, PolynomialModel))


def memorizes(model: Any) -> bool:
    last = predictor(model)
    return last is not None and last.family.memorizes
