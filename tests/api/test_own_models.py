"""Users' own estimators: what reaches them, and what is advised."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import justright as jr
from justright.model_names import MODEL_NAMES
from justright.models.families import registry

QUICKLY = {"n_jobs": 1, "cv": 3}


class Shrunk(RegressorMixin, BaseEstimator):
    """Least squares, with its slopes multiplied by `share`. A share of one half fails."""

    def __init__(self, share=0.1):
        self.share = share

    def fit(self, X, y):
        if self.share == 0.5:
            raise RuntimeError("half will not do")
        self.slopes_, self.mean_ = self.share * Ridge().fit(X, y).coef_, y.mean()
        return self

    def predict(self, X):
        return self.mean_ + X @ self.slopes_


class WithoutTags:
    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self

    def fit(self, X, y):
        self.ridge_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


def test_advice_for_a_boosted_pipeline_on_groups_holds_on_new_rows(shops, check_remedies):
    (X, y), (X_new, y_new) = shops(400), shops(4000, seed=1)
    reader = by_column((StandardScaler(), ["a", "b", "idle"]), (OneHotEncoder(), ["city"]))
    model = make_pipeline(reader, LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1))
    before = pickle.dumps(model)
    d = jr.diagnose(X, y, model=model, groups="shop", **QUICKLY)

    def loss(estimator):
        return np.mean((clone(estimator).fit(X, y).predict(X_new) - y_new) ** 2)

    remedies = check_remedies(d, model, X, y)
    assert pickle.dumps(model) == before
    assert remedies["more_features"].columns == ("c",)
    assert remedies["more_features"].helps
    for remedy in d.remedies:
        if remedy.helps and remedy.estimator is not None:
            real = 1 - loss(remedy.estimator) / loss(model)
            assert real == pytest.approx(remedy.gain.value, abs=0.12)
    assert np.mean((d.best_model.predict(X_new) - y_new) ** 2) < 0.3 * loss(model)


def test_a_column_selector_never_reads_the_target(shops):
    X, y = shops()
    reader = by_column((StandardScaler(), make_column_selector(dtype_include="number")))
    parts = jr.decompose(X.assign(y=y), "y", model=make_pipeline(reader, Ridge()), **QUICKLY)
    assert parts.loss.value > 1


def test_a_model_that_names_the_target_is_refused(shops):
    X, y = shops()
    model = make_pipeline(by_column(("passthrough", ["a", "y"])), Ridge())
    with pytest.raises(jr.InputError, match='reads "y"'):
        jr.diagnose(X.assign(y=y), "y", model=model)


def test_positions_do_not_move_when_a_column_holds_the_groups(shops):
    X, y = shops()
    X = X[["shop", "c", "idle"]]
    first, second = (
        jr.learning_curve(X, y, model=make_pipeline(reader, Ridge()), groups="shop", **QUICKLY)
        for reader in (by_column(("passthrough", [1])), by_column(("passthrough", ["c"])))
    )
    np.testing.assert_allclose(first.cv_losses, second.cv_losses)


def test_categories_and_gaps_reach_a_bare_booster(shops, check_remedies):
    X, y = shops()
    X = X.drop(columns="shop").astype({"city": "category"})
    X.loc[::9, "a"] = np.nan
    model = HistGradientBoostingRegressor(max_iter=5)
    d = jr.diagnose(X, y, model=model, **QUICKLY)
    assert d.verdict == "high_bias"
    assert check_remedies(d, model, X, y)["larger_model"].helps
    assert d.model.is_categorical_.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_frames_reach_the_model_untouched(shops, check_remedies, convert):
    X, y = shops(120)
    X, seen = convert(X[["a", "b", "c"]]), set()

    def record(table):
        seen.add((type(table), table.shape[1]))
        return np.asarray(table)

    model = make_pipeline(FunctionTransformer(record), Ridge())
    d = jr.diagnose(X, y, model=model, **QUICKLY)
    assert seen == {(type(X), 3)}
    assert check_remedies(d, model, X, y)["more_features"].helps


def test_text_and_the_steps_to_its_best_model(check_remedies):
    rng = np.random.default_rng(0)
    texts = pd.Series([" ".join(f"w{k}" for k in rng.choice(12, 5)) for _ in range(150)])
    y = texts.str.contains("w3")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=0.1))
    d = jr.diagnose(texts, y, model=model, **QUICKLY)
    assert d.verdict == "high_bias"
    assert check_remedies(d, model, texts, y)["decrease_lambda"].gain.value > 0.9
    assert not any("cannot read" in note for note in d.notes)
    assert d.best_model.predict(pd.Series(["w1 w3 w5", "w1 w2 w5"])).tolist() == [True, False]


def test_sparse_input(check_remedies):
    X = sparse.random(200, 15, 0.3, format="csr", random_state=0)
    y = X[:, :3] @ np.ones(3) + 0.1 * np.random.default_rng(0).normal(size=200)
    d = jr.diagnose(X, y, model=Ridge(100), **QUICKLY)
    assert d.verdict == "high_bias"
    assert check_remedies(d, Ridge(100), X, y)["decrease_lambda"].gain.value > 0.8


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), [{"ridge__alpha": [1e4]}], cv=2),
        make_pipeline(
            StandardScaler(),
            RandomizedSearchCV(
                ElasticNet(),
                {"alpha": stats.loguniform(5, 10), "l1_ratio": stats.uniform(0.2, 0.5)},
                n_iter=1,
                cv=2,
            ),
        ),
    ],
)
def test_a_search_is_told_to_look_beyond_its_range(curved, check_remedies, model):
    X, y = curved()
    remedy = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)
    assert remedy["decrease_lambda"].helps
    assert "beyond the range that is searched" in remedy["decrease_lambda"].description


def test_groups_reach_a_search_inside_a_pipeline(shops):
    X, y = shops()
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=GroupKFold(2))
    searched, plain = (
        jr.learning_curve(X[["a", "c", "shop"]], y, model=model, groups="shop", **QUICKLY)
        for model in (
            make_pipeline(StandardScaler(), search),
            make_pipeline(StandardScaler(), Ridge()),
        )
    )
    assert searched.cv_losses[-1] == pytest.approx(plain.cv_losses[-1])


def test_penalties_are_in_units_of_the_transformed_target(curved, check_remedies):
    X, y = curved()
    y = 1e6 * y
    model = TransformedTargetRegressor(Lasso(2.0), transformer=StandardScaler())
    d = jr.diagnose(X, y, model=model, **QUICKLY)
    assert check_remedies(d, model, X, y)["decrease_lambda"].helps


def test_a_kernel_is_tuned_in_the_units_of_the_data(curved):
    X, y = curved()
    X, y = 1e3 * X, 1e5 * y
    remedies = {r.kind: r for r in jr.diagnose(X, y, model=SVR(), **QUICKLY).remedies}
    scale = 1 / (3 * X.var())
    assert remedies["smaller_model"].estimator.gamma < scale
    assert remedies["larger_model"].estimator.gamma > scale
    assert remedies["decrease_lambda"].gain.value > 0.7


def test_a_classifier_without_probabilities(curved, check_remedies):
    X, y = curved()
    labels, model = np.where(y > 1.5, "high", "low"), SVC(C=0.01)
    d = jr.diagnose(X, labels, model=model, **QUICKLY)
    assert (d.metric, d.verdict) == ("error_rate", "high_bias")
    assert check_remedies(d, model, X, labels)["decrease_lambda"].helps


def test_the_alias_that_lightgbm_obeys_is_the_one_turned(curved):
    model = LGBMRegressor(num_iterations=3, verbose=-1)
    d = jr.diagnose(*curved(), model=model, **QUICKLY)
    larger = next(remedy for remedy in d.remedies if remedy.kind == "larger_model")
    assert larger.helps
    assert larger.description.startswith("Raise num_iterations from 3")


def test_xgboost_with_a_class_of_one_row(curved, check_remedies):
    X, y = curved()
    labels, model = 1 + (y > 1.5), XGBClassifier(n_estimators=4, n_jobs=1)
    labels[0] = 0
    d = jr.diagnose(X, labels, model=model, **QUICKLY)
    assert d.scores["cv"]["accuracy"] > 0.7
    assert any('class "0" (1 row)' in note for note in d.notes)
    assert all("None" not in r.description for r in check_remedies(d, model, X, labels).values())


def test_an_unpenalized_logistic_regression_is_offered_a_penalty():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 35))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=150) > 0
    unpenalized = (
        {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"penalty": None}
    )
    d = jr.diagnose(X, y, model=LogisticRegression(**unpenalized), **QUICKLY)
    assert d.verdict == "high_variance"
    assert next(remedy for remedy in d.remedies if remedy.kind == "increase_lambda").helps


def test_an_estimator_without_tags_gets_the_remedies_that_need_no_parameters(
    curved, check_remedies
):
    X, y = curved()
    d = jr.diagnose(X, y, model=WithoutTags(), **QUICKLY)
    assert (d.verdict, d.description) == ("high_bias", "WithoutTags")
    assert check_remedies(d, WithoutTags(), X, y)["polynomial_features"].helps


def test_a_registered_family_is_turned_and_a_failure_is_skipped(curved, monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    knob = jr.Knob("share", "penalty", (0.0, 0.5, 1.0))
    jr.register_family(jr.Family(["Shrunk"], [knob], quick=True))
    d = jr.diagnose(*curved(), model=Shrunk(), **QUICKLY)
    looser = next(remedy for remedy in d.remedies if remedy.kind == "decrease_lambda")
    assert (looser.description, looser.helps) == ("Raise share from 0.1 to 1", True)
    assert [note for note in d.notes if "0.1 to 0.5: RuntimeError: half will not do" in note]


def test_unused_columns_are_measured_and_the_steps_can_be_pasted(shops, check_remedies):
    X, y = shops()
    X, model = X[["a", "c", "idle", "city"]], KNeighborsRegressor(1)
    y = y - shops()[0].b.to_numpy() ** 2
    d = jr.diagnose(X, y, model=model, features=["a", "idle"], **QUICKLY)
    assert "c" in check_remedies(d, model, X, y)["more_features"].columns
    pasted = {"model": model}
    for step in d.improvement.steps:
        exec(step.code, pasted)
    assert len(d.improvement.steps) > 1
    # The best model has seen every row, test rows included.
    np.testing.assert_allclose(pasted["model"].fit(X, y).predict(X), d.best_model.predict(X))


def test_weights_reach_the_members_of_a_vote(curved):
    X, y = curved()
    weight = np.where(y > 2, 20.0, 1.0)
    voted, plain = (
        jr.learning_curve(X, y, model=model, sample_weight=weight, **QUICKLY)
        for model in (VotingRegressor([("ridge", Ridge())]), Ridge())
    )
    np.testing.assert_allclose(voted.cv_losses, plain.cv_losses)


def test_a_step_never_sees_a_test_row_in_fit(curved):
    X, y = curved(120)
    split, fitted_on = np.array(["train", "train", "cv", "test"] * 30), set()

    class Recorder(StandardScaler):
        def fit(self, X, y=None):
            fitted_on.update(np.ravel(X))
            return super().fit(X)

    model = make_pipeline(Recorder(), FunctionTransformer(), DecisionTreeRegressor())
    jr.diagnose(X, y, model=model, split=split, n_jobs=1)
    assert fitted_on == set(X[split == "train"].ravel())


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_named_model_takes_a_mixed_frame(shops, name):
    X, y = shops(90)
    X, labels = X[["a", "c", "city"]], np.where(y > 1.5, "high", "low")
    curve = jr.learning_curve(X, labels, model=name, sizes=[1.0], metric="error_rate", **QUICKLY)
    assert curve.cv_losses[-1] < 0.4


def test_a_selected_model_can_be_diagnosed(shops, check_remedies):
    X, y = shops()
    X = X.drop(columns="shop")
    selection = jr.select(X, y, **QUICKLY)
    d = jr.diagnose(X, y, model=selection.model, **QUICKLY)
    assert d.cv_loss.value == pytest.approx(selection.cv_loss.value)
    assert d.description == selection.description
    check_remedies(d, selection.model, X, y)


@pytest.mark.parametrize("model", [KNeighborsClassifier(), SVC()], ids=["neighbours", "svm"])
def test_raw_columns_of_uneven_scales_are_standardized(model, check_remedies):
    X, y = load_wine(return_X_y=True, as_frame=True)
    scaling = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)[
        "scale_features"
    ]
    assert scaling.helps
    assert scaling.gain.value > 0.5


@pytest.mark.parametrize(
    ("model", "units", "offered"),
    [
        (Ridge(), 100, True),
        (Ridge(), 2, False),
        (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), 100, True),
        (make_pipeline(StandardScaler(), Ridge()), 100, False),
        (DecisionTreeRegressor(), 100, False),
    ],
)
def test_standardizing_is_tried_only_where_it_could_matter(curved, model, units, offered):
    X, y = curved(80)
    d = jr.diagnose(X * [1, 1, units], y, model=model, **QUICKLY)
    assert ("scale_features" in [remedy.kind for remedy in d.remedies]) == offered
