"""Deliberate shifts, thresholds and calibration, checked on fresh rows."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy.special import expit
from sklearn import metrics as skm
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import justright as jr

BALANCED = LogisticRegression(class_weight="balanced")


def draw(n, seed=0, curved=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    log_odds = X[:, 0] + (1.5 * X[:, 1] ** 2 - 4.8 if curved else 0.7 * X[:, 1] - 3)
    return X, (rng.random(n) < expit(log_odds)).astype(int)


def diagnosed(model, curved=False, **options):
    return jr.diagnose(*draw(1600, curved=curved), model=model, n_jobs=1, **options)


def flagged(model, X):
    return np.mean(model.predict(X) == 1)


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (BALANCED, "class_weight"),
        (make_pipeline(SMOTE(random_state=0), LogisticRegression()), "SMOTE"),
    ],
)
def test_a_deliberate_shift_is_no_bias(model, setting):
    d, (X, y) = diagnosed(model), draw(20_000, seed=1)
    assert (d.verdict, d.next_step.kind) == ("just_right", "calibrate")
    assert setting in d.advice and any("without that shift" in note for note in d.notes)
    own = clone(model).fit(*draw(1600))
    before, after = (skm.log_loss(y, each.predict_proba(X)) for each in (own, d.best_model))
    assert d.next_step.gain.low < 1 - after / before < d.next_step.gain.high
    assert flagged(d.best_model, X) == pytest.approx(flagged(own, X), rel=0.15)


@pytest.mark.parametrize(
    "model",
    [
        BALANCED,
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
    ],
)
def test_a_better_model_flags_as_many_rows(model):
    d, (X, y) = diagnosed(model, curved=True), draw(20_000, seed=1, curved=True)
    own = clone(model).fit(*draw(1600, curved=True))
    assert d.verdict == "high_bias"
    assert flagged(d.best_model, X) == pytest.approx(flagged(own, X), rel=0.2, abs=0.025)
    assert skm.recall_score(y, d.best_model.predict(X)) > skm.recall_score(y, own.predict(X)) + 0.15
    scope = {"model": model}
    exec(d.next_step.code, scope)
    pasted = scope["model"].fit(*draw(1600, curved=True))
    assert flagged(pasted, X) == pytest.approx(flagged(own, X), rel=0.2, abs=0.025)


def test_a_good_ranker_is_told_to_move_its_threshold():
    d, (X, y) = diagnosed(LogisticRegression(), metric="f1"), draw(20_000, seed=1)
    assert (d.verdict, d.next_step.kind) == ("just_right", "threshold")
    chances, score = expit(X[:, 0] + 0.7 * X[:, 1] - 3), skm.f1_score
    best = max(score(y, chances > threshold) for threshold in (0.05, 0.08, 0.12, 0.16, 0.2))
    assert score(y, d.best_model.predict(X)) > best - 0.02


def test_recall_is_not_won_by_flagging_every_row():
    d = jr.diagnose(*draw(500), model=BALANCED, metric="recall", n_jobs=1)
    assert flagged(d.best_model, draw(2000, seed=1)[0]) < 0.4


def test_overconfident_probabilities_are_calibrated():
    X, y = draw(1500)
    # Naive Bayes counts each repeat of a column as further evidence.
    d = jr.diagnose(X.repeat(4, axis=1), y, model=GaussianNB(), keep_model=True, n_jobs=1)
    remedy = next(each for each in d.remedies if each.kind == "calibrate")
    fresh, truth = draw(20_000, seed=1)
    before, after = (
        skm.log_loss(truth, each.fit(X.repeat(4, axis=1), y).predict_proba(fresh.repeat(4, axis=1)))
        for each in (GaussianNB(), remedy.estimator)
    )
    assert remedy.helps and remedy.gain.low < 1 - after / before < remedy.gain.high


def test_models_are_compared_without_their_shifts():
    models = {"tree": DecisionTreeClassifier(max_depth=1), "weighted": BALANCED}
    assert jr.select(*draw(1500), models=models, n_jobs=1).description == "weighted"
    assert jr.select(*draw(200), models=[LinearSVC(class_weight="balanced")]).metric == "roc_auc"


def test_the_confusion_matrix_is_that_of_the_models_own_predictions():
    (X, y), model = draw(600), FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    found = jr.select(X, y, models=[model], cv=KFold(3), test_size=0, n_jobs=1)
    guesses = cross_val_predict(model, X, y, cv=KFold(3))
    assert found.to_dict()["confusion"]["counts"] == skm.confusion_matrix(y, guesses).tolist()
    assert found.scores["cv"]["precision"] == pytest.approx(skm.precision_score(y, guesses))
    assert found.scores["cv"]["recall"] == pytest.approx(skm.recall_score(y, guesses))
    assert all("precision" in text for text in (str(found), found._repr_html_()))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(30, random_state=0),
        XGBClassifier(n_estimators=20, early_stopping_rounds=3),
    ],
)
def test_shares_hold_on_new_rows_for_a_model_that_memorizes(model):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    y = np.array(["a", "b", "c"])[np.digitize(X[:, 0] + X[:, 2], [0.5, 1.8])]
    adjusted = jr.AdjustedClassifier(model, shares=[0.4, 0.3, 0.3]).fit(X[:800, :2], y[:800])
    counts = np.unique(adjusted.predict(X[800:, :2]), return_counts=True)[1]
    assert counts / counts.sum() == pytest.approx([0.4, 0.3, 0.3], abs=0.08)
    assert np.isfinite(jr.select(X[:200], y[:200], models=[adjusted], cv=2, n_jobs=1).cv_loss.value)


def test_shares_must_match_the_classes():
    with pytest.raises(jr.InputError, match="2 numbers that add up to 1"):
        jr.AdjustedClassifier(GaussianNB(), shares=[0.1]).fit(*draw(100))
