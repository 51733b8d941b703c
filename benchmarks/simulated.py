"""Simulated problems whose right verdict is known. Nothing here uses justright.

`true_parts.py` checks each label.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Family:
    name: str
    draw: Draw  # X, y and the truth: the mean of y, or (n, n_classes) probabilities
    rows: int
    model: Any  # unfitted; None for justright's own selection
    expected: frozenset[str]  # the right verdicts: one, unless the rows are too few to insist
    held_out: bool  # report on these, and tune on the others

    @property
    def task(self):
        truth = self.draw(np.random.default_rng(0), 2)[2]
        return "regression" if truth.ndim == 1 else "classification"


def normal(n_columns):
    return lambda rng, n: rng.normal(size=(n, n_columns))


def uniform(n_columns, low=-1.0):
    return lambda rng, n: rng.uniform(low, 1.0, size=(n, n_columns))


def correlated(n_columns, correlation):
    """Noisy readings of one hidden quantity."""

    def design(rng, n):
        hidden, own = rng.normal(size=(n, 1)), rng.normal(size=(n, n_columns))
        return np.sqrt(correlation) * hidden + np.sqrt(1 - correlation) * own

    return design


def numbers(design, mean, noise, scale=1.0):
    """y = scale × (mean(x) + Gaussian noise), where x[j] is column j."""

    def draw(rng, n):
        X = design(rng, n)
        truth = mean(X.T)
        return X, scale * (truth + noise * rng.normal(size=n)), scale * truth

    return draw


def classes(design, logits):
    """Classes drawn from one logit, or from a list with one for each class."""

    def draw(rng, n):
        X = design(rng, n)
        scores = np.array(logits(X.T))
        truth = softmax(scores.T if scores.ndim == 2 else np.c_[np.zeros(n), scores], axis=1)
        return X, (rng.random((n, 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1), truth

    return draw


def polynomial(degree, model):
    expand = PolynomialFeatures(degree, include_bias=False)
    return make_pipeline(StandardScaler(), expand, StandardScaler(), model)


def logistic(C=1e4):
    return LogisticRegression(C=C, max_iter=500)


def nothing(x):
    return 0 * x[0]


def line(x):
    return 1.5 * x[0] - x[1] + 0.5 * x[2]


def bowl(x):
    return x[0] + x[1] ** 2 - 0.5 * x[0] * x[1]


def cubic(x):
    return 4 * x[0] ** 3 - 2 * x[0]


def wave(x):
    return np.sin(5 * x[0])


def steps(x):
    return 2.0 * (x[0] > 0.2) - 1.5 * (x[1] > -0.4)


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def circle(x):
    return 2 * (1.4 - x[0] ** 2 - x[1] ** 2)


def xor(x):
    return 2 * np.sign(x[0] * x[1])


def three_ways(x):
    return [1.5 * x[0], 1.5 * x[1], -x[0] - x[1]]


def with_product(strength):
    return lambda x: line(x) + strength * x[3] * x[4]


def with_square(strength):
    return lambda x: line(x) + strength * (x[0] ** 2 - 1)


def hidden_step(x):
    return np.tanh(2 * x.mean(axis=0))


OLS = LinearRegression()
LINE = numbers(normal(5), line, 1)
LOGIT = classes(normal(5), line)
FRIEDMAN = numbers(uniform(10, low=0), friedman, 1)

# Each entry: name, draw, rows, model.
HIGH_BIAS = [
    ("line on a bowl", numbers(normal(3), bowl, 1), 400, OLS),
    ("line on a wave", numbers(uniform(2), wave, 0.4), 300, Ridge()),
    ("mild missing square", numbers(normal(4), with_square(0.31), 1), 1500, OLS),
    ("mild missing product", numbers(normal(6), with_product(0.43), 1), 1500, Ridge()),
    ("one interaction among 25", numbers(normal(25), with_product(1), 1), 1000, OLS),
    ("lone interaction among 25", numbers(normal(25), lambda x: x[6] * x[17], 1), 800, Ridge()),
    ("over-regularized ridge", LINE, 500, Ridge(alpha=1000)),
    ("over-regularized lasso", numbers(normal(10), line, 1), 500, Lasso(alpha=0.6)),
    ("mildly over-regularized ridge", LINE, 1500, Ridge(alpha=440)),
    ("over-regularized logistic", LOGIT, 1000, logistic(C=0.001)),
    ("logistic on a circle", classes(normal(3), circle), 600, logistic()),
    ("logistic on xor", classes(uniform(4), xor), 600, logistic()),
    ("mild logistic square", classes(normal(4), with_square(1.02)), 2500, logistic()),
    ("logistic interaction among 25", classes(normal(25), with_product(2.5)), 2000, logistic()),
    ("quadratic on a cubic", numbers(uniform(1), cubic, 0.5), 300, polynomial(2, OLS)),
    ("tiny y, line on a bowl", numbers(normal(3), bowl, 1, scale=1e-4), 400, OLS),
    ("stump on steps", numbers(uniform(4), steps, 0.7), 600, DecisionTreeRegressor(max_depth=1)),
    ("too many neighbours", numbers(uniform(2), wave, 0.4), 600, KNeighborsRegressor(250)),
    ("stiff support vectors", numbers(normal(3), bowl, 1), 500, SVR(C=0.02)),
    ("boosting stopped early", FRIEDMAN, 600, GradientBoostingRegressor(n_estimators=8)),
    ("shallow forest", FRIEDMAN, 600, RandomForestRegressor(30, max_depth=2, max_features=3)),
    (
        "three curved classes",
        classes(normal(4), lambda x: [1.5 * x[0], 2 * x[1] ** 2 - 2, 2 * x[0] * x[2]]),
        1200,
        logistic(),
    ),
]
HIGH_VARIANCE = [
    ("dozens of idle columns", numbers(normal(60), lambda x: 3 * line(x), 1), 200, OLS),
    ("idle columns under ridge", numbers(normal(40), lambda x: 5 * line(x), 1), 150, Ridge(0.1)),
    ("mild idle columns", numbers(normal(60), line, 1), 400, OLS),
    ("mild idle lasso", numbers(normal(80), line, 1), 500, Lasso(alpha=0.001)),
    ("cubic in five columns", numbers(uniform(5), line, 0.5), 200, polynomial(3, OLS)),
    ("quartic on a bowl", numbers(uniform(4), bowl, 0.4), 300, polynomial(4, Ridge(1e-3))),
    ("tiny y, idle columns", numbers(normal(50), line, 1, scale=1e-4), 160, OLS),
    ("one neighbour", numbers(uniform(2), bowl, 0.5), 500, KNeighborsRegressor(1)),
    ("mild five neighbours", numbers(uniform(2), bowl, 0.5), 1500, KNeighborsRegressor(5)),
    ("unpruned tree", numbers(uniform(4), steps, 1), 500, DecisionTreeRegressor()),
    ("loose support vectors", numbers(uniform(2), wave, 0.5), 300, SVR(C=100, gamma=20)),
    (
        "boosting run too long",
        numbers(uniform(3), steps, 1),
        400,
        GradientBoostingRegressor(learning_rate=0.8, n_estimators=60),
    ),
    ("logistic with idle columns", classes(normal(50), line), 300, logistic()),
    ("logistic cubic", classes(uniform(5), line), 300, polynomial(3, logistic(30))),
    ("three classes, idle columns", classes(normal(40), three_ways), 400, logistic()),
    (
        "boosted classes run too long",
        classes(uniform(3), line),
        500,
        GradientBoostingClassifier(learning_rate=0.6, n_estimators=60),
    ),
    ("forest on one noisy column", numbers(uniform(1), wave, 0.7), 500, RandomForestRegressor(30)),
    (
        "network on few rows",
        numbers(normal(5), line, 1.5),
        200,
        MLPRegressor(hidden_layer_sizes=(40,), solver="lbfgs", alpha=1e-4, max_iter=100),
    ),
]
BOTH = [
    ("idle columns and a square", numbers(normal(50), with_square(0.65), 1), 170, OLS),
    ("idle columns and a product", numbers(normal(60), with_product(0.9), 1), 220, Ridge(0.1)),
    (
        "quadratic in ten columns on a wave",
        numbers(uniform(10), lambda x: x[1] + 0.7 * wave(x), 0.5),
        250,
        polynomial(2, OLS),
    ),
    ("idle logistic and a square", classes(normal(60), with_square(1.8)), 320, logistic()),
    ("neighbours among idle columns", numbers(normal(12), line, 1), 400, KNeighborsRegressor(2)),
    ("small tree on Friedman", FRIEDMAN, 400, DecisionTreeRegressor(max_depth=4)),
]
JUST_RIGHT = [
    ("line on a line", LINE, 500, OLS),
    ("ridge on twelve columns", numbers(normal(12), lambda x: x.sum(axis=0), 2), 1000, Ridge()),
    ("very noisy line", numbers(normal(3), line, 6), 2000, OLS),
    ("very noisy classes", classes(normal(3), lambda x: 0.35 * line(x)), 2000, logistic(1)),
    ("a 3% class", classes(normal(4), lambda x: 0.8 * line(x) - 4.45), 4000, logistic(1)),
    ("a 3% class, one cause", classes(normal(3), lambda x: 1.5 * x[0] - 4.45), 3000, logistic()),
    ("logistic on a logit", LOGIT, 800, logistic(1)),
    ("three linear classes", classes(normal(4), three_ways), 1000, logistic(1)),
    ("quadratic on a bowl", numbers(normal(3), bowl, 1), 800, polynomial(2, Ridge(0.1))),
    ("quadratic on a circle", classes(normal(2), circle), 1000, polynomial(2, logistic(10))),
    ("tiny y, line on a line", numbers(normal(5), line, 1, scale=1e-4), 500, OLS),
    ("lasso among idle columns", numbers(normal(30), line, 1), 1200, Lasso(alpha=0.04)),
    ("tree on steps", numbers(uniform(3), steps, 1), 1500, DecisionTreeRegressor(max_depth=2)),
    ("enough neighbours", numbers(uniform(1), wave, 0.7), 1500, KNeighborsRegressor(70)),
    (
        "enough neighbours for classes",
        classes(uniform(2), lambda x: 2 * x[0]),
        2000,
        KNeighborsClassifier(90),
    ),
    ("support vectors on a wave", numbers(uniform(1), wave, 0.5), 700, SVR(gamma=4, epsilon=0.3)),
    (
        "tree on class steps",
        classes(uniform(3), steps),
        2000,
        DecisionTreeClassifier(max_depth=2, min_samples_leaf=50),
    ),
    (
        "boosted stumps on steps",
        numbers(uniform(3), steps, 1),
        1200,
        GradientBoostingRegressor(max_depth=1, n_estimators=25, learning_rate=0.3),
    ),
    ("selection on a bowl", numbers(normal(3), bowl, 1), 800, None),
    ("selection on a logit", LOGIT, 1000, None),
    ("selection on a cubic", numbers(uniform(1), cubic, 0.5), 400, None),
    (
        "good forest",
        numbers(correlated(40, 0.8), hidden_step, 1.2),
        500,
        ExtraTreesRegressor(150, max_features=2),
    ),
    (
        "good forest of classes",
        classes(correlated(40, 0.7), lambda x: 1.3 * hidden_step(x)),
        600,
        RandomForestClassifier(150, max_features=1),
    ),
    (
        "good extra trees of classes",
        classes(correlated(30, 0.6), lambda x: 1.5 * hidden_step(x)),
        600,
        ExtraTreesClassifier(150, max_features=2),
    ),
]
NO_SIGNAL = [
    ("noise, ridge", numbers(normal(8), nothing, 1), 500, Ridge()),
    ("noise, logistic", classes(normal(6), nothing), 600, logistic(1)),
    ("noise, selection", numbers(normal(5), nothing, 1), 400, None),
    ("noise, forest", numbers(normal(6), nothing, 1), 400, RandomForestRegressor(30)),
    ("noise, uneven classes", classes(normal(5), lambda x: nothing(x) - 1.5), 800, None),
    ("noise, tiny y", numbers(normal(5), nothing, 1, scale=1e-4), 500, KNeighborsRegressor(30)),
]
TWENTY_ROWS = [
    ("20 rows, line", numbers(normal(3), line, 1.5), 20, OLS),
    ("20 rows, logistic", classes(normal(3), line), 20, logistic(1)),
    ("20 rows, selection", numbers(normal(3), line, 1.5), 20, None),
    ("20 rows, neighbours", numbers(uniform(2), bowl, 0.5), 20, KNeighborsRegressor(4)),
]
GLARING_BIAS = [
    (
        "20 rows, line on a parabola",
        numbers(uniform(1), lambda x: x[0] + 3 * x[0] ** 2, 0.1),
        20,
        OLS,
    )
]
GLARING_VARIANCE = [("20 rows, 12 columns", numbers(normal(12), lambda x: 3 * x[0], 1), 20, OLS)]


def _families():
    kinds = [
        ({"high_bias"}, HIGH_BIAS),
        ({"high_variance"}, HIGH_VARIANCE),
        ({"high_bias_and_variance"}, BOTH),
        ({"just_right"}, JUST_RIGHT),
        ({"no_signal"}, NO_SIGNAL),
        ({"inconclusive"}, TWENTY_ROWS),
        ({"inconclusive", "high_bias"}, GLARING_BIAS),
        ({"inconclusive", "high_variance"}, GLARING_VARIANCE),
    ]
    labelled = [(entry, frozenset(expected)) for expected, entries in kinds for entry in entries]
    return [
        Family(name, draw, rows, seeded(model, 0), expected, held_out=position % 2 == 1)
        for position, ((name, draw, rows, model), expected) in enumerate(labelled)
    ]


def seeded(model, seed):
    if model is None:
        return None
    seeds = {name: seed for name in model.get_params() if name.endswith("random_state")}
    return clone(model).set_params(**seeds)


FAMILIES = _families()
