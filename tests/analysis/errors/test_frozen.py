"""Models that are known only by their predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

import justright as jr

SPLIT = np.array(["train"] * 400 + ["cv"] * 200)


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        (Ridge(), "just_right"),
        (Ridge(900), "high_bias"),
        (DecisionTreeRegressor(), "high_variance"),
    ],
)
def test_the_verdict_follows_from_predictions_alone(table, model, verdict):
    X, y = table
    predictions = model.fit(X[["a", "b"]][:400], y[:400]).predict(X[["a", "b"]])
    found = jr.diagnose(X.assign(guess=predictions), y, predictions="guess", split=SPLIT)
    assert found.verdict == verdict
    assert found.cv_loss.value == pytest.approx(np.mean((predictions - y)[400:] ** 2))
    assert found.floor.value == pytest.approx(1, abs=0.25)
    assert (found.curve, found.importances) == (None, {})
    assert "more_rows" not in [each.kind for each in found.remedies]
    assert "was not refitted" in str(pickle.loads(pickle.dumps(found)))


def test_mismatch_is_found_without_a_refit(table):
    X, y = table
    X = X[["a", "b"]]
    model = DecisionTreeRegressor(min_samples_leaf=5).fit(X[:400], y[:400])
    y = y + 3 * X.b * (SPLIT == "cv")
    found = jr.diagnose(
        X, y, predictions=model.predict(X), split=np.char.replace(SPLIT, "cv", "test")
    )
    assert (found.verdict, found.drift[0].column) == ("data_mismatch", "b")
    assert "Would more rows help?" not in found._repr_html_()


@pytest.mark.parametrize("form", ["matrix", "second", "named", "labels"])
def test_classes_may_be_given_in_any_usual_form(table, form):
    X, y = table[0][["a", "b"]][::2], np.where(table[1][::2] > 0, "yes", "no")
    model = LogisticRegression().fit(X[:200], y[:200])
    shares = model.predict_proba(X)
    named = pd.DataFrame({"p_yes": shares[:, 1], "p_no": shares[:, 0]})
    given = {"matrix": shares, "second": shares[:, 1], "named": named, "labels": model.predict(X)}
    found = jr.diagnose(X, y, predictions=given[form], split=SPLIT[::2])
    wrong = 1 - model.score(X[200:], y[200:])
    expected = wrong if form == "labels" else log_loss(y[200:], shares[200:])
    assert found.cv_loss.value == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "kind"), [("log_loss", "calibrate"), ("f1", "threshold")])
def test_shifted_odds_are_mended_without_a_refit(table, metric, kind):
    X, y = table
    found = jr.diagnose(
        X, y > 0, predictions=expit(1.7 * (2 * X.a - X.b) - 4), split=SPLIT, metric=metric
    )
    (remedy,) = (each for each in found.remedies if each.kind == kind)
    assert remedy.helps and remedy.gain.value > 0.3 and remedy.code is None
    pickle.dumps(found)


HALF = np.full(600, 0.5)


@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        (False, {"predictions": HALF[:200]}, "600 rows, but predictions has 200"),
        (False, {"predictions": np.where(SPLIT == "cv", 1, np.nan)}, "missing .* in 400 rows"),
        (False, {"predictions": np.ones((600, 2))}, "is a number, but predictions has 2 columns"),
        (False, {"predictions": "town"}, "must be numbers"),
        (False, {"predictions": "guess"}, "guess"),
        (False, {"predictions": 3.0}, "for each row"),
        (False, {"predictions": HALF, "split": None}, "give split"),
        (False, {"predictions": HALF, "model": "linear"}, "not both"),
        (False, {"predictions": HALF * 999}, "in the target's units"),
        (True, {"predictions": HALF * 5}, 'holds "2.5", but must hold the classes'),
        (True, {"predictions": np.ones((600, 2))}, "add up to 1"),
        (True, {"predictions": np.ones((600, 3)) / 3}, "3 columns, but the target has 2 classes"),
    ],
)
def test_faulty_predictions_are_refused_with_the_cause(table, classes, options, cause):
    X, y = table
    with pytest.raises(jr.InputError, match=cause):
        jr.diagnose(X, y > 0 if classes else y, **{"split": SPLIT, **options})


def test_the_probability_of_the_other_class_is_refused(table):
    X, y = table
    with pytest.raises(jr.InputError, match='Give the probability of "safe"'):
        jr.diagnose(X, np.where(y > 0, "fraud", "safe"), predictions=expit(X.a), split=SPLIT)
