"""Real models of LightGBM, XGBoost, CatBoost and imbalanced-learn."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import justright as jr
from justright.metrics.registry import choose_metric
from justright.models.families.registry import shifts_probabilities
from justright.models.parameters import hyperparameters

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = X[:, 0] + rng.normal(size=200)
STOPPING = {"n_estimators": 500, "learning_rate": 0.3, "early_stopping_rounds": 3}


def scored(model, X=X, y=y, **options):
    return jr.select(X, y, models=[model], **{"n_jobs": 1, "cv": 2, **options})


def rounds(booster):
    return booster.best_iteration if hasattr(booster, "best_iteration") else booster.best_iteration_


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor, CatBoostRegressor])
def test_a_booster_stops_early_quietly_and_leaves_nothing(kind, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    # The booster would stop at once on rows that had not been scaled.
    found = scored(make_pipeline(StandardScaler(), kind(**STOPPING)), 100 + X, 3 * X[:, 0] + y)
    assert 3 < rounds(found.final_model[-1]) < 100
    assert (capfd.readouterr().out, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda booster: GridSearchCV(booster, {"max_depth": [1, 2]}, cv=2),
        lambda booster: VotingRegressor([("booster", booster), ("ridge", Ridge())]),
        lambda booster: TransformedTargetRegressor(booster, transformer=StandardScaler()),
    ],
)
def test_a_booster_stops_early_inside_a_wrapper(wrapped):
    found = scored(wrapped(XGBRegressor(**STOPPING)), sample_weight=np.ones(200))
    assert found.cv_loss.value < y.var()


class Watched(XGBRegressor):
    def fit(self, X, y, sample_weight=None, **stopping):
        self.trained_on_, self.stopped_on_ = X[:, 0], stopping["eval_set"][0][0][:, 0]
        return super().fit(X, y, sample_weight=sample_weight, **stopping)


@pytest.mark.parametrize("in_search", [False, True])
def test_the_stopping_rows_are_whole_groups_of_the_training_rows(in_search):
    groups, model = np.arange(200) // 5, Watched(**STOPPING)
    model = GridSearchCV(model, {"max_depth": [2]}, cv=2) if in_search else model
    split = np.where(groups < 20, "train", np.where(groups < 30, "cv", "test"))
    found = scored(model, np.c_[groups, X], groups=groups, split=split).model
    found = found.best_estimator_ if in_search else found
    trained_on, stopped_on = set(found.trained_on_), set(found.stopped_on_)
    assert stopped_on and not trained_on & stopped_on
    assert max(trained_on | stopped_on) < 30


def test_the_stopping_rows_are_not_resampled():
    # Copies of its training rows would keep the booster going for hundreds of rounds.
    booster = LGBMClassifier(min_child_samples=1, **STOPPING)
    model = make_resampling_pipeline(RandomOverSampler(), booster)
    found = scored(model, y=np.where(np.arange(200) % 10, "no", "yes"), sample_weight=np.ones(200))
    assert rounds(found.final_model[-1]) < 20
    assert any("takes no sample weights" in note for note in found.notes)


@pytest.mark.parametrize("labels", [("no", "yes"), (-1, 1)])
def test_xgboost_takes_any_labels_and_predicts_them(labels):
    numbers, model = (y > 0).astype(int), XGBClassifier(n_estimators=5)
    found = scored(model, y=np.array(labels)[numbers], test_size=0).model
    expected = model.fit(X, numbers)
    assert found.predict(X).tolist() == [labels[at] for at in expected.predict(X)]
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_allclose(found.feature_importances_, expected.feature_importances_)


def test_xgboost_takes_a_fold_that_lacks_a_class():
    numbers = np.where(X[:, 0] > 0, 2, 0)
    numbers[:3] = 1
    found = scored(XGBClassifier(n_estimators=5), y=numbers, cv=KFold(2), test_size=0)
    assert found.scores["cv"]["accuracy"] > 0.9
    assert isinstance(found.model, XGBClassifier)


@pytest.mark.parametrize("booster", ["gbtree", "gblinear"])
def test_xgboost_is_described_with_the_defaults_of_its_booster(booster):
    model = XGBRegressor(booster=booster, n_estimators=1, n_jobs=1)
    found = {each.param: each.value for each in hyperparameters(model)}
    del found["n_estimators"]
    config = json.loads(model.fit(X, y).get_booster().save_config())["learner"]["gradient_booster"]
    used = config.get("tree_train_param") or config["updater"]["linear_train_param"]
    assert {"reg_lambda", "learning_rate"} <= set(found)
    assert found == pytest.approx({name: float(used[name]) for name in found})


@pytest.mark.parametrize(
    "settings",
    [
        {"class_weights": {0: 1, 1: 3}, "cat_features": ["city"], "silent": False},
        {"class_weights": [1, 3], "cat_features": np.array([3]), "logging_level": "Verbose"},
        {"monotone_constraints": {"a": 1}, "cat_features": ["city"], "custom_metric": ["AUC"]},
        {"monotone_constraints": [1, 0, 0, 0], "cat_features": [3], "ignored_features": [1]},
    ],
)
def test_catboost_takes_lists_and_dicts(settings, capfd):
    frame = pd.DataFrame(X, columns=list("abc")).assign(city=["x", "y"] * 100)
    numbers, settings = (y > 0).astype(int), {"iterations": 5, "thread_count": 1, **settings}
    model = make_pipeline(CatBoostClassifier(**settings))
    found = scored(model, frame, numbers, test_size=0).model
    assert capfd.readouterr().out == ""
    expected = CatBoostClassifier(allow_writing_files=False, **settings).fit(frame, numbers)
    np.testing.assert_allclose(found.predict_proba(frame), expected.predict_proba(frame))
    assert "allow_writing_files" not in model[-1].get_params()


def test_catboost_has_parameters_that_it_does_not_list():
    model = make_pipeline(StandardScaler(), CatBoostRegressor(max_depth=3, eta=0.1))
    found = {each.param: each.value for each in hyperparameters(model)}
    assert found == {"max_depth": 3, "iterations": 1000, "l2_leaf_reg": 3}
    assert [each.param for each in hyperparameters(CatBoostRegressor())] == ["depth", "iterations"]


@pytest.mark.filterwarnings("ignore:Found")
@pytest.mark.parametrize(
    ("kind", "param", "given"),
    [
        (LGBMRegressor, "min_child_samples", {"min_data_in_leaf": 9}),
        (LGBMRegressor, "min_child_samples", {"min_samples_leaf": 9, "min_data": 9}),
        (LGBMRegressor, "n_estimators", {"num_boost_round": 9, "num_trees": 9}),
        (LGBMRegressor, "n_estimators", {"num_boost_round": 9}),
        (LGBMRegressor, "l2_regularization", {"reg_lambda": 9}),
        (XGBRegressor, "reg_lambda", {"lambda": 9}),
        (CatBoostRegressor, "depth", {"max_depth": 5}),
    ],
)
def test_a_curve_follows_the_alias_that_overrides_its_parameter(kind, param, given):
    quiet = {"verbose": False, "allow_writing_files": False} if kind is CatBoostRegressor else {}
    plain = {"n_estimators": 4, **quiet}
    model = make_pipeline(kind(**plain, **given))
    curve = jr.validation_curve(X, y, model=model, param=param, values=[2], cv=KFold(2), n_jobs=1)
    alone = kind(**plain | {param.replace("l2_regularization", "reg_lambda"): 2})
    expected = np.mean((cross_val_predict(alone, X, y, cv=KFold(2)) - y) ** 2)
    assert curve.cv_losses[0] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor, CatBoostRegressor])
def test_a_mistyped_parameter_is_refused(kind):
    with pytest.raises(jr.InputError, match=r"no parameter 'max_dept'.*max_depth"):
        jr.validation_curve(X, y, model=kind(max_depth=3), param="max_dept", values=[2, 8])


BALANCED = LogisticRegression(class_weight="balanced")


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (make_pipeline(StandardScaler(), BALANCED), "class_weight"),
        (VotingClassifier([("one", BALANCED)], voting="soft"), "class_weight"),
        (GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}), "class_weight"),
        (CalibratedClassifierCV(BALANCED), None),
        (FixedThresholdClassifier(LogisticRegression()), "FixedThresholdClassifier"),
        (make_resampling_pipeline(SMOTE(), LogisticRegression()), "SMOTE"),
        (make_resampling_pipeline(StandardScaler(), LogisticRegression()), None),
        (BalancedRandomForestClassifier(), "BalancedRandomForestClassifier"),
        (LGBMClassifier(unbalance=True), "is_unbalance"),
        (LGBMClassifier(is_unbalance=False), None),
        (XGBClassifier(scale_pos_weight=9), "scale_pos_weight"),
        (XGBClassifier(scale_pos_weight=1), None),
        (CatBoostClassifier(auto_class_weights="Balanced"), "auto_class_weights"),
        ("forest", None),
    ],
)
def test_a_deliberate_shift_of_probabilities_is_named(model, setting):
    assert shifts_probabilities(model) == setting


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (make_pipeline(StandardScaler(), PoissonRegressor()), "poisson"),
        (HistGradientBoostingRegressor(loss="gamma"), "gamma"),
        (LGBMRegressor(objective="l1"), "mae"),
        (LGBMRegressor(application="mape"), "mape"),
        (XGBRegressor(objective="count:poisson"), "poisson"),
        (CatBoostRegressor(loss_function="Quantile:alpha=0.5"), "mae"),
        (TransformedTargetRegressor(PoissonRegressor(), func=np.sqrt), "mse"),
        (LGBMRegressor(objective="quantile", alpha=0.9), "pinball"),
        (XGBRegressor(objective="reg:tweedie"), "tweedie"),
        (Ridge(), "mse"),
        ("linear", "mse"),
    ],
)
def test_an_objective_implies_a_metric(model, metric):
    y = np.arange(1.0, 9)
    assert choose_metric(None, y, None, [model], is_weighted=False).name == metric


def test_a_pickled_diagnosis_of_catboost_with_a_list_gives_its_best_model():
    model = CatBoostRegressor(iterations=3, depth=1, monotone_constraints=[1, 0, 0])
    d = jr.diagnose(X, y, model=model, cv=2, n_jobs=1)
    assert pickle.loads(pickle.dumps(d)).best_model.score(X, y) >= d.model.score(X, y)
