"""Find what is known of an estimator. A new library takes a file here and a line in LIBRARIES."""

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier

from justright.models.families.catboost import CatBoost
from justright.models.families.imblearn import ImbalancedLearn
from justright.models.families.library import Family, Library, Objective
from justright.models.families.lightgbm import LightGBM
from justright.models.families.sklearn import THRESHOLDED, ScikitLearn
from justright.models.families.torch import Skorch, Torch
from justright.models.families.xgboost import XGBoost
from justright.models.introspection import estimators_in, layers, search_grids
from justright.models.polynomial.estimators import PolynomialModel

LIBRARIES = (
    ScikitLearn(),
    LightGBM(),
    XGBoost(),
    CatBoost(),
    ImbalancedLearn(),
    Skorch(),
    Torch(),
)
FAMILIES = [family for library in LIBRARIES for family in library.families]
_UNKNOWN = Family((), ())


def register_family(family: Family) -> None:
    """Teach justright the parameters of a `family`, which wins over earlier ones of its classes.

    >>> import justright as jr
    >>> components = jr.Knob("n_components", "capacity", (1, 2, 4, 8))
    >>> jr.register_family(jr.Family(["PLSRegression"], [components], quick=True))
    """
    FAMILIES.insert(0, family)


def library_of(estimator: Any) -> Library:
    """That of its class or, for a user's subclass, of the nearest base class."""
    packages = [kind.__module__.partition(".")[0] for kind in type(estimator).__mro__]
    known = [library for library in LIBRARIES if library.module in packages]
    # Any library may inherit scikit-learn's mixins, in any order.
    return max(known, key=lambda each: not isinstance(each, ScikitLearn), default=Library())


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


def _is_adjusted(model: Any, setting: str) -> bool:
    """Whether it is our `AdjustedClassifier`, which imports this module, with that setting."""
    return type(model).__name__ == "AdjustedClassifier" and bool(np.any(getattr(model, setting)))


def has_threshold(model: Any) -> bool:
    """Whether it may predict a class other than the likeliest."""
    found = (layer.estimator for layer in layers(model))
    return any(isinstance(each, THRESHOLDED) or _is_adjusted(each, "shares") for each in found)


def releases_gil(model: Any) -> bool:
    last = layers(model)[-1].estimator
    return library_of(last).releases_gil(last)


def shifts_probabilities(model: Any) -> str | None:
    """The setting or the step by which a classifier favours some class on purpose, if any."""
    if _is_adjusted(model, "shares"):
        return "AdjustedClassifier"
    if isinstance(model, CalibratedClassifierCV) or _is_adjusted(model, "calibrate"):
        return None  # It undoes any shift inside it.
    if isinstance(model, StackingClassifier):
        return shifts_probabilities(model.final_estimator)
    if not hasattr(model, "get_params"):
        return None
    library = library_of(layers(model)[-1].estimator)
    searched = [key.rpartition("__")[2] for grid in search_grids(model) for key in grid]
    found = [
        library_of(model).probability_shift(model),
        *(name for name in searched if name in library.class_weights),
        *map(shifts_probabilities, estimators_in(model.get_params(deep=False))),
    ]
    return next(filter(None, found), None)


def own_objective(model: Any) -> Objective | None:
    """What a regression model minimizes, unless that is the squared error."""
    found = [layer.estimator for layer in layers(model)]
    if isinstance(model, str) or any(isinstance(e, TransformedTargetRegressor) for e in found):
        return None
    return library_of(found[-1]).objective(found[-1])
