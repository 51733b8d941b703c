"""Advice keeps what the user chose: constraints, lists of categories, samplers."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import justright as jr

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(240, 4)), columns=["idle", "price", "size", "age"])
y = X.price + 2 * np.sin(3 * X.price) + X["size"] + X.age + 0.3 * rng.normal(size=240)
QUICKLY = {"cv": 2, "n_jobs": 1}
CAT = {
    "iterations": 10,
    "depth": 2,
    "verbose": False,
    "thread_count": 1,
    "allow_writing_files": False,
}


def pasted(remedy, model):
    exec(remedy.code, names := {"model": model})
    return names["model"]


def changes(diagnosis):
    assert not [note for note in diagnosis.notes if "failed" in note]
    return {remedy.kind: remedy for remedy in diagnosis.remedies if remedy.code}


def rises_with_price(fitted):
    line = X.iloc[[0] * 60].assign(price=np.linspace(-2, 2, 60))
    return np.diff(fitted.predict(line)).min() >= -1e-9


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(n_estimators=10, n_jobs=1, monotone_constraints="(0,1,0)"),
        LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1, mc=[0, 1, 0]),
        CatBoostRegressor(monotone_constraints={"price": 1}, **CAT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_remedy_keeps_a_monotone_constraint(model):
    d = jr.diagnose(X, y, model=model, features=["idle", "price", "size"], **QUICKLY)
    found = changes(d)
    assert {"fewer_features", "more_features", "polynomial_features"} <= set(found)
    assert "other_model" not in found
    for remedy in found.values():
        fitted = pasted(remedy, model).fit(X, y)
        assert rises_with_price(fitted), remedy.description
        np.testing.assert_allclose(fitted.predict(X), remedy.estimator.fit(X, y).predict(X))


def test_the_best_model_keeps_its_coefficients_positive():
    d = jr.diagnose(X, y, model=LinearRegression(positive=True), **QUICKLY)
    assert set(changes(d)) <= {"fewer_features"}
    assert rises_with_price(d.best_model)
    assert [note for note in d.notes if '"positive"' in note]


def test_categories_and_interactions_follow_their_columns():
    table = X.assign(shop=np.arange(240) % 6)
    target = X["size"] + X.price + table.shop % 2
    settings = {"categorical_features": [4], "interaction_cst": [[0, 2], [1, 4]], "max_iter": 10}
    d = jr.diagnose(table, target, model=HistGradientBoostingRegressor(**settings), **QUICKLY)
    dropping = changes(d)["fewer_features"]
    kept, booster = [name for name in table if name not in dropping.columns], dropping.estimator[-1]
    assert [kept[at] for at in booster.categorical_features] == ["shop"]
    named = [[kept[at] for at in group] for group in booster.interaction_cst]
    assert named == [["size"], ["price", "shop"]]
    assert "polynomial_features" not in changes(d)


def test_another_model_takes_the_same_columns_as_categories():
    table = X.assign(shop=rng.integers(0, 8, 240))
    model = CatBoostRegressor(cat_features=["shop"], **CAT)
    other = changes(jr.diagnose(table, y, model=model, **QUICKLY))["other_model"]
    assert other.estimator[0].categorical == ["shop"]


@pytest.mark.parametrize("first", [StandardScaler(), SimpleImputer()])
def test_a_resampling_pipeline_gets_new_steps(first):
    labels = X.price**2 + X["size"] ** 2 + np.random.default_rng(1).normal(size=240) > 4
    model = make_resampling_pipeline(first, SMOTE(random_state=0), LogisticRegression())
    found = changes(jr.diagnose(X, labels, model=model, **QUICKLY))
    assert found["polynomial_features"].helps
    for kind in ("polynomial_features", "fewer_features", "more_features"):
        built, given = pasted(found[kind], model), found[kind].estimator
        expected = given.fit(X, labels).predict_proba(X)
        np.testing.assert_allclose(built.fit(X, labels).predict_proba(X), expected)


def test_a_network_behind_a_sampler_is_followed_epoch_by_epoch():
    model = make_resampling_pipeline(SMOTE(), StandardScaler(), MLPClassifier((4,), max_iter=3))
    d = jr.diagnose(X, X.price > 0.8, model=model, **QUICKLY)
    assert len(d.network.epochs) > 40


def test_a_step_before_a_booster_leaves_it_able_to_stop_early():
    model = XGBRegressor(n_estimators=30, max_depth=2, early_stopping_rounds=2)
    remedy = changes(jr.diagnose(X, y, model=model, **QUICKLY))["fewer_features"]
    assert pasted(remedy, model).fit(X, y).score(X, y) > 0.5
