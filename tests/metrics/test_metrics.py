"""Each metric against scikit-learn's, and its intervals against fresh samples."""

import numpy as np
import pytest
from sklearn import metrics as skm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GroupKFold,
    KFold,
    LeaveOneOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import justright as jr
from justright.metrics.registry import choose_metric

rng = np.random.default_rng(0)
X = rng.normal(size=(203, 3))
AMOUNT = np.exp(0.3 * X[:, 0] + 0.2 * rng.normal(size=203)) + 2
RARE = (X[:, 0] + rng.normal(size=203) > 1).astype(int)
TEXT = np.where(RARE, "fraud", "ok")
THREE = np.array(["a", "b", "c"])[np.digitize(X[:, 0] + rng.normal(size=203), [0, 1])]
# Folds of very unequal size, which scikit-learn counts alike.
FOLDS = list(GroupKFold(3).split(X, groups=np.digitize(np.arange(203), [40, 100])))
SCORERS = {
    "rmse": "neg_root_mean_squared_error",
    "rmsle": "neg_root_mean_squared_log_error",
    "mape": "neg_mean_absolute_percentage_error",
    "poisson": "neg_mean_poisson_deviance",
    "gamma": "neg_mean_gamma_deviance",
}


def selected(model, y, metric, **options):
    options = {"cv": FOLDS, "test_size": 0, "n_jobs": 1} | options
    return jr.select(X, y, models=[model], metric=metric, **options)


def expected_loss(model, y, scoring):
    score = cross_val_score(model, X, y, cv=FOLDS, scoring=scoring).mean()
    return -score if score < 0 else 1 - score


@pytest.mark.parametrize("model", [LinearRegression(), jr.PolynomialRegressor(lam=1)])
@pytest.mark.parametrize(
    "metric",
    [
        *SCORERS,
        "r2",
        "neg_mean_squared_error",
        "neg_median_absolute_error",
        skm.make_scorer(skm.mean_pinball_loss, greater_is_better=False, alpha=0.9),
    ],
)
def test_metrics_of_numbers_agree_with_cross_val_score(model, metric):
    expected = expected_loss(model, AMOUNT, SCORERS.get(metric, metric))
    assert selected(model, AMOUNT, metric).cv_loss.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "y", "metric"),
    [
        *(
            (model, RARE, metric)
            for metric in ("roc_auc", "average_precision", "f1", "balanced_accuracy")
            for model in (
                DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0),
                FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
                LinearSVC(),
                jr.PolynomialClassifier(lam=1),
            )
        ),
        (GaussianNB(), RARE + 1, "f1"),  # The label 1 is then the first class, and the commoner.
        (GaussianNB(), RARE, "matthews_corrcoef"),
        (GaussianNB(), RARE, "neg_brier_score"),
        (DecisionTreeClassifier(random_state=0), RARE, "neg_log_loss"),
        (GaussianNB(), TEXT, skm.make_scorer(skm.f1_score, pos_label="ok")),
        (LinearSVC(), TEXT, skm.make_scorer(skm.fbeta_score, beta=2, pos_label="fraud")),
        (GaussianNB(), TEXT, lambda model, X, y: np.mean(model.predict(X) == y) ** 2),
        *((GaussianNB(), THREE, name) for name in ("f1_macro", "f1_weighted", "roc_auc_ovo")),
        *((GaussianNB(), THREE, name) for name in ("roc_auc_ovr", "balanced_accuracy")),
    ],
)
def test_metrics_of_classes_agree_with_cross_val_score(model, y, metric):
    expected = expected_loss(model, y, metric)
    assert selected(model, y, metric).cv_loss.value == pytest.approx(expected, rel=1e-4)


def test_f_beta_is_computed_without_the_scorer():
    def kind(**options):
        scorer = skm.make_scorer(skm.fbeta_score, beta=2, **options)
        return type(choose_metric(scorer, RARE, np.arange(2), [], False)).__name__

    assert (kind(), kind(average="weighted")) == ("FScore", "ScorerMetric")


def test_of_two_text_labels_the_rarer_is_positive():
    expected = expected_loss(GaussianNB(), RARE, "f1")
    assert selected(GaussianNB(), TEXT, "f1").cv_loss.value == pytest.approx(expected)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "f1", "balanced_accuracy"])
def test_influence_is_the_derivative_in_a_rows_weight(name):
    second = 1 / (1 + np.exp(1 - X[:, 0].round(1)))  # with ties
    weight, step = np.linspace(1, 3, 203), 1e-6
    read = second > 0.5 if name in ("f1", "balanced_accuracy") else second

    def loss(weight):
        return 1 - getattr(skm, f"{name}_score")(RARE, read, sample_weight=weight)

    metric = choose_metric(name, RARE, np.array([0, 1]), [], is_weighted=True)
    found = metric.losses(RARE, np.column_stack([1 - second, second]), weight)
    for row in [*np.flatnonzero(RARE)[:3], *np.flatnonzero(RARE == 0)[:3]]:
        slope = (loss(weight + step * (np.arange(203) == row)) - loss(weight)) / step
        assert found[row] == pytest.approx(loss(weight) + weight.sum() * slope, abs=1e-4)


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] > 0.5).astype(int)


def test_the_jackknife_gives_the_spread_of_fresh_samples():
    def draw(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 1))
        return X, (X[:, 0] + rng.normal(size=600) > 0.5).astype(int)

    def hits_squared(model, X, y):
        return np.mean(model.predict(X) == y) ** 2

    fresh = [hits_squared(FirstColumn(), *draw(seed)) for seed in range(1000)]
    found = jr.select(*draw(0), models=[FirstColumn()], metric=hits_squared, test_size=0, n_jobs=1)
    assert found.cv_loss.error == pytest.approx(np.std(fresh), rel=0.25)


@pytest.mark.parametrize(
    "metric",
    [
        "rmsle",
        "poisson",
        skm.make_scorer(skm.mean_tweedie_deviance, greater_is_better=False, power=1.5),
    ],
)
def test_negative_predictions_do_not_end_a_search(metric):
    counts = np.random.default_rng(0).poisson(np.exp(1.5 * X[:, 0])).astype(float)
    assert LinearRegression().fit(X, counts).predict(X).min() < -1
    found = jr.select(X, counts, degrees=[1, 2], lambdas=[0, 10], metric=metric, task="regression")
    assert np.isfinite(found.results["cv_loss"]).all()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (X[:, 0], {"metric": "gamma"}, "needs targets above 0"),
        (X[:, 0], {"metric": "roc_auc"}, "metric for regression"),
        (RARE, {"metric": "rmse"}, "metric for classification"),
        (RARE, {"metric": skm.f1_score}, "make_scorer"),
        (RARE, {"metric": "roc_auc", "cv": LeaveOneOut()}, "only one class"),
        (TEXT, {"metric": skm.make_scorer(skm.f1_score, pos_label="yes")}, "pos_label"),
        (AMOUNT, {"metric": skm.make_scorer(skm.mean_squared_error)}, "greater_is_better"),
    ],
)
def test_a_metric_that_cannot_serve_is_refused(y, options, message):
    with pytest.raises(jr.InputError, match=message):
        jr.select(X, y, **options)


def test_models_are_paired_with_the_best():
    models = {
        "glm": PoissonRegressor(alpha=0.01),
        "forest": RandomForestRegressor(3, random_state=0),
    }
    found = jr.select(X, AMOUNT, models=models, metric="mae", cv=KFold(7), test_size=0, n_jobs=1)
    glm, forest = (
        abs(cross_val_predict(m, X, AMOUNT, cv=KFold(7)) - AMOUNT) for m in models.values()
    )
    results, behind = found.results, forest - glm
    assert results["difference"] == pytest.approx([0, behind.mean()])
    reach = 1.645 * behind.std() / np.sqrt(203)
    assert results["difference_high"][1] - behind.mean() == pytest.approx(reach, rel=0.02)
    assert "behind the best" in str(found)


def test_auc_ignores_calibration_and_is_shown_as_a_score():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 2))
    y = rng.random(600) < 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    d = jr.diagnose(X, y, model=LogisticRegression(C=1e-5), metric="roc_auc", n_jobs=1)
    assert d.verdict == "just_right"
    assert d.scores["cv"]["roc_auc"] == pytest.approx(1 - d.cv_loss.value)

    y = rng.random(600) < 1 / (1 + np.exp(2 - 2 * X[:, 0] ** 2))
    d = jr.diagnose(X, y, model=LogisticRegression(), metric="roc_auc", n_jobs=1)
    score = d.to_dict()["remedies"][0]["score"]
    assert d.verdict == "high_bias" and score["before"] < 0.6 < 0.75 < score["after"]
    assert f"AUC {score['before']:.2f} → 0.8" in d.advice
    assert "1 − AUC" in d._repr_html_()
