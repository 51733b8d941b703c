"""One fit answers for many candidates, and gives what scikit-learn gets by fitting each of them."""

import gc
import weakref
from functools import wraps

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, model_selection
from sklearn.base import is_classifier
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.metrics import brier_score_loss, make_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import justright as jr
from justright.api import setup
from justright.validation.refits import refits
from justright.workers import Workers

FOLDS = model_selection.KFold(3)
ROUNDS = [3, 20, 1, 8]
QUIET = {"random_state": 0, "verbose": -1}


@pytest.fixture
def count_fits(monkeypatch):
    def count(kind):
        calls, fit = [], kind.fit

        @wraps(fit)
        def counted(self, *arguments, **keywords):
            calls.append(1)
            return fit(self, *arguments, **keywords)

        monkeypatch.setattr(kind, "fit", counted)
        return calls

    return count


def assert_as_refitted(found, model, X, y, param, values):
    brier = make_scorer(brier_score_loss, greater_is_better=False, response_method="predict_proba")
    scoring = brier if is_classifier(model) else "neg_mean_squared_error"
    train, valid = model_selection.validation_curve(
        model, X, y, param_name=param, param_range=values, cv=FOLDS, scoring=scoring
    )
    np.testing.assert_allclose(found.cv_losses, -valid.mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(found.train_losses, -train.mean(axis=1), rtol=1e-5, atol=1e-12)


def curve(model, X, y, param, values, **options):
    metric = "brier" if is_classifier(model) else "mse"
    return jr.validation_curve(
        X, y, model=model, param=param, values=values, cv=FOLDS, metric=metric, **options
    )


@pytest.mark.parametrize(
    ("model", "param", "values", "n_fits"),
    [
        (LGBMRegressor(subsample=0.7, subsample_freq=1, **QUIET), "n_estimators", ROUNDS, 3),
        (LGBMClassifier(**QUIET), "n_estimators", ROUNDS, 3),
        (XGBRegressor(subsample=0.7, random_state=0), "n_estimators", ROUNDS, 3),
        (XGBClassifier(), "n_estimators", ROUNDS, 3),
        (ensemble.GradientBoostingClassifier(random_state=0), "n_estimators", ROUNDS, 3),
        (ensemble.HistGradientBoostingRegressor(), "max_iter", ROUNDS, 3),
        (
            ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.3, random_state=0),
            "n_estimators",
            ROUNDS,
            3,
        ),
        (ensemble.RandomForestRegressor(random_state=0), "n_estimators", ROUNDS, 3),
        (ensemble.ExtraTreesClassifier(random_state=0), "n_estimators", ROUNDS, 3),
        (ensemble.RandomForestRegressor(5, random_state=0), "ccp_alpha", [0.1, 0.0, 0.01], 3),
        (DecisionTreeRegressor(random_state=0), "ccp_alpha", [0.003, 0.1, 0.02, 9.0], 3),
        (DecisionTreeClassifier(random_state=0), "ccp_alpha", [0.0, 0.0123, 0.0311], 3),
        # In leaves this large no two splits tie, so every seed gives the same tree.
        (DecisionTreeRegressor(min_samples_leaf=15), "max_depth", [2, None, 1, 3], 3),
        (KNeighborsRegressor(weights="distance"), "n_neighbors", ROUNDS, 3),
        (KNeighborsClassifier(), "n_neighbors", ROUNDS, 3),
        (KNeighborsClassifier(p=1, algorithm="brute"), "n_neighbors", ROUNDS, 3),
        # In these, a smaller value gives another model than the larger one cut short.
        (LGBMRegressor(boosting_type="dart", **QUIET), "n_estimators", ROUNDS, 12),
        (LGBMRegressor(boosting_type="DART", skip_drop=0, **QUIET), "n_estimators", ROUNDS, 12),
        (XGBRegressor(booster="dart", rate_drop=0.5, random_state=0), "n_estimators", ROUNDS, 12),
        (XGBRFRegressor(random_state=0), "n_estimators", ROUNDS, 12),
        (CatBoostRegressor(verbose=0, allow_writing_files=False), "iterations", [2, 9], 6),
        (DecisionTreeRegressor(random_state=0), "max_depth", [2, 8], 6),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else str(value),
)
def test_a_curve_takes_one_fit_a_fold_where_it_can(
    model, param, values, n_fits, curved, count_fits
):
    X, y = curved(300)
    y = (y > 1).astype(int) if is_classifier(model) else y
    fits = count_fits(type(model))
    found = curve(model, X, y, param, values)
    assert len(fits) == n_fits
    assert_as_refitted(found, model, X, y, param, values)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_neighbours_at_equal_distances_are_those_of_a_search_for_so_few(form, curved):
    X, y = curved(300)
    X, model = form(X.round()), KNeighborsRegressor()
    assert_as_refitted(
        curve(model, X, y, "n_neighbors", ROUNDS), model, X, y, "n_neighbors", ROUNDS
    )


def test_a_fit_is_shared_inside_a_pipeline_and_a_target_transformer(curved, count_fits):
    (X, y), fits = curved(300), count_fits(KNeighborsRegressor)
    inner = make_pipeline(StandardScaler(), KNeighborsRegressor())
    model = TransformedTargetRegressor(inner, func=np.arcsinh, inverse_func=np.sinh)
    param = "regressor__kneighborsregressor__n_neighbors"
    found = curve(model, X, y, param, ROUNDS)
    assert len(fits) == 3
    assert_as_refitted(found, model, X, y, param, ROUNDS)


def test_a_subclass_is_fitted_at_each_value(curved):
    class Shrunk(KNeighborsRegressor):
        def fit(self, X, y):
            return super().fit(X, y / self.n_neighbors)

    X, y = curved(300)
    found = curve(Shrunk(), X, y, "n_neighbors", ROUNDS)
    assert_as_refitted(found, Shrunk(), X, y, "n_neighbors", ROUNDS)


def test_a_value_that_fails_spoils_no_other(curved):
    (X, y), model = curved(300), KNeighborsRegressor()
    found = curve(model, X, y, "n_neighbors", [5000, 0, 2.5, 3, 7])
    assert np.isnan(found.cv_losses[:3]).all()
    np.testing.assert_allclose(
        found.cv_losses[3:], curve(model, X, y, "n_neighbors", [3, 7]).cv_losses
    )


def shop_pipeline(last):
    columns = make_column_transformer(
        (OneHotEncoder(), ["city"]),
        (TargetEncoder(cv=model_selection.KFold(3)), ["shop"]),
        (StandardScaler(), make_column_selector(dtype_include=float)),
    )
    return make_pipeline(columns, FunctionTransformer(lambda X: X + 1), last)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_pipelines_steps_are_fitted_once_a_fold(n_jobs, shops, count_fits):
    (X, y), fits, alphas = shops(), count_fits(OneHotEncoder), [0.1, 10, 1000]
    # Without its own copy, this estimator would centre the fold for all that follow.
    model = shop_pipeline(Ridge(copy_X=False))
    found = curve(model, X, y, "alpha", alphas, n_jobs=n_jobs)
    assert len(fits) == 3
    assert_as_refitted(found, model, X, y, "ridge__alpha", alphas)


def test_folds_too_large_to_keep_are_prepared_each_time(shops, count_fits, monkeypatch):
    monkeypatch.setattr(refits, "MOST_KEPT_BYTES", 1000)
    (X, y), fits, model = shops(), count_fits(OneHotEncoder), shop_pipeline(Ridge())
    found = curve(model, X, y, "alpha", [0.1, 10])
    assert len(fits) == 6
    assert_as_refitted(found, model, X, y, "ridge__alpha", [0.1, 10])


def test_steps_that_differ_are_not_shared(shops):
    (X, y), model = shops(), shop_pipeline(Ridge(100))
    param, values = "functiontransformer__func", [lambda X: X, lambda X: X * 9]
    assert_as_refitted(curve(model, X, y, param, values), model, X, y, param, values)


def test_a_booster_in_a_step_is_adapted_as_in_a_whole_pipeline(curved):
    X, y = curved(300)
    model = make_pipeline(SelectFromModel(XGBClassifier(n_estimators=5)), XGBClassifier())
    param, is_high = "xgbclassifier__max_depth", (y > 1).astype(int)
    found = curve(model, X, np.array(["no", "yes"])[is_high], param, [1, 2])
    assert_as_refitted(found, model, X, is_high, param, [1, 2])
    stopping = SelectFromModel(XGBRegressor(n_estimators=9, early_stopping_rounds=2))
    found = curve(make_pipeline(stopping, Ridge()), X, y, "ridge__alpha", [1, 10])
    assert np.isfinite(found.cv_losses).all()


def test_a_wrapped_forest_is_fitted_on_the_fold_that_leaves_a_core_idle(curved):
    X, y = curved(300)
    model = RFE(ensemble.RandomForestRegressor(3, random_state=0))
    found = curve(model, X, y, "n_features_to_select", [2], n_jobs=2)
    assert_as_refitted(found, model, X, y, "n_features_to_select", [2])


@pytest.mark.parametrize(
    ("kind", "param"),
    [(KNeighborsRegressor, "n_neighbors"), (ensemble.GradientBoostingRegressor, "n_estimators")],
)
def test_a_truncated_fit_is_freed_at_once(kind, param, curved, monkeypatch):
    fitted, fit = weakref.WeakSet(), kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, X, y: fitted.add(self) or fit(self, X, y))
    gc.disable()
    try:
        assert np.isfinite(curve(kind(), *curved(300), param, ROUNDS, n_jobs=1).cv_losses).all()
        assert not fitted
    finally:
        gc.enable()


def test_prepared_folds_and_truncations_reach_worker_processes(shops, monkeypatch):
    monkeypatch.setattr(setup, "_workers", lambda *_: Workers(2, "loky"))
    (X, y), model = shops(), shop_pipeline(KNeighborsRegressor())
    for name, values in (("n_neighbors", ROUNDS), ("p", [1, 2])):
        param = f"kneighborsregressor__{name}"
        assert_as_refitted(curve(model, X, y, param, values), model, X, y, param, values)
