"""Verdicts and parts of the loss, where the truth is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import justright as jr

QUICKLY = {"n_jobs": 1, "cv": 3}


def by_kind(diagnosis):
    return {remedy.kind: remedy for remedy in diagnosis.remedies}


@pytest.mark.parametrize(("degree", "verdict"), [(1, "high_bias"), (8, "high_variance")])
def test_the_dam(public_data, degree, verdict):
    dam = pd.read_csv(public_data / "course" / "ex5.csv")
    model = jr.PolynomialRegressor(degree, lam=0)
    d = jr.diagnose(dam, "flow", model=model, split="split", metric="half_mse", n_jobs=1)
    assert d.verdict == verdict
    # A higher degree gets a λ of its own only where it is the degree that helps.
    assert (by_kind(d)["polynomial_features"].estimator[-1].lam == 0) == (degree == 8)
    assert "training rows: 24" in by_kind(d)["more_rows"].description


@pytest.mark.parametrize(("lam", "verdict"), [(0, "high_variance"), (100, "high_bias")])
def test_the_microchips(public_data, lam, verdict):
    chips = pd.read_csv(public_data / "course" / "ex2data2.csv")
    model = jr.PolynomialClassifier(6, lam=lam, standardize=False)
    assert (
        jr.diagnose(chips.iloc[:, :2], chips.iloc[:, 2], model=model, n_jobs=1).verdict == verdict
    )


def test_a_forest_on_concrete_is_not_told_to_regularize(public_data):
    table = pd.read_csv(public_data / "tables" / "concrete.csv.gz")
    d = jr.diagnose(
        table.iloc[:, :-1], table.iloc[:, -1], model=RandomForestRegressor(15), **QUICKLY
    )
    assert d.verdict != "just_right"
    assert not by_kind(d)["smaller_model"].helps


def test_degree_12_on_40_rows_overfits():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (40, 1))
    y = np.sin(3 * x[:, 0]) + 0.3 * rng.normal(size=40)
    d = jr.diagnose(x, y, model=jr.PolynomialRegressor(12, lam=0), n_jobs=1)
    assert d.verdict == "high_variance"
    assert by_kind(d)["increase_lambda"].helps


def test_a_lower_degree_does_not_take_the_credit_for_a_smaller_lambda(curved):
    d = jr.diagnose(*curved(), model=jr.PolynomialRegressor(5, lam=3000), n_jobs=1)
    assert d.verdict == "high_bias"
    assert (
        by_kind(d)["decrease_lambda"].gain.value
        > 0.7
        > 0.2
        > by_kind(d)["smaller_model"].gain.value
    )


@pytest.mark.parametrize("model", [None, RandomForestRegressor(5)])
def test_repeated_rows_with_random_targets_have_no_signal(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 4)).repeat(4, axis=0), rng.normal(size=80).repeat(4)
    assert jr.diagnose(X, y, model=model, **QUICKLY).verdict == "no_signal"


def test_noisy_repeats_of_subjects_score_as_chance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6)).repeat(8, axis=0) + 0.05 * rng.normal(size=(480, 6))
    d = jr.diagnose(X, rng.integers(0, 2, 60).repeat(8), model=KNeighborsClassifier(3), **QUICKLY)
    assert d.verdict == "no_signal"
    assert d.scores["cv"]["accuracy"] < 0.7


def test_a_noise_free_target(curved):
    X, _ = curved()
    d = jr.diagnose(X, X @ [1.0, 2.0, 3.0], model=LinearRegression(), **QUICKLY)
    assert (d.verdict, d.advice) == ("just_right", "Keep the model.")
    assert d.improvement.steps == []


@pytest.mark.parametrize(
    ("baseline", "verdict"), [(0.0, "high_bias"), (0.25, "just_right"), (5.0, "just_right")]
)
def test_a_baseline_is_the_floor(curved, baseline, verdict):
    d = jr.diagnose(*curved(600), model=jr.PolynomialRegressor(2), baseline=baseline, **QUICKLY)
    assert (d.verdict, d.floor.value) == (verdict, baseline)
    assert ("your baseline" in d.summary) == (baseline == 5)


@pytest.mark.parametrize(
    ("metric", "noise"),
    [("half_mse", 0.125), ("mae", 0.5 * np.sqrt(2 / np.pi)), (lambda y, p: 3 * (y - p) ** 2, 0.75)],
)
def test_the_floor_is_in_the_units_of_the_metric(curved, metric, noise):
    d = jr.diagnose(*curved(500), model=jr.PolynomialRegressor(1), metric=metric, **QUICKLY)
    assert d.verdict == "high_bias"
    assert d.floor.value == pytest.approx(noise, rel=0.2)


def test_squared_error_splits_into_its_true_parts(curved):
    parts = jr.decompose(*curved(600), model=LinearRegression(), **QUICKLY)
    # A line misses all of x², whose variance on (-2, 2) is 16/5 - 16/9.
    assert parts.bias.value == pytest.approx(64 / 45, rel=0.15)
    assert parts.noise.value == pytest.approx(0.25, rel=0.2)
    assert sum(part.value for part in parts.parts.values()) == pytest.approx(parts.loss.value)


@pytest.mark.parametrize("metric", ["brier", "log_loss"])
def test_a_correct_classifier_has_no_bias(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = rng.uniform(size=600) < expit(X @ [1.0, -1.0, 0.5])
    shares = jr.decompose(X, y, model=LogisticRegression(), metric=metric, **QUICKLY).shares
    assert shares["noise"] > 0.95
    assert sum(shares.values()) == pytest.approx(1)


def test_a_network_that_has_not_converged_is_not_called_biased(curved):
    network = MLPRegressor(hidden_layer_sizes=(16,), max_iter=8, learning_rate_init=0.01)
    d = jr.diagnose(*curved(), model=make_pipeline(StandardScaler(), network), **QUICKLY)
    assert d.verdict == "inconclusive"
    assert "has not converged" in d.summary
    assert by_kind(d)["train_longer"].helps
    assert d.network.best_epoch > 8


def test_a_network_that_is_too_small_is_told_to_grow(curved):
    network = MLPRegressor(hidden_layer_sizes=1, solver="lbfgs", max_iter=40)
    d = jr.diagnose(*curved(), model=network, **QUICKLY)
    assert d.verdict == "high_bias"
    assert by_kind(d)["larger_model"].helps
    assert d.network.large_loss < 0.5 * d.network.small_loss
    assert len(d.network.epochs) == 0


def test_a_calibrated_model_that_has_not_converged_is_noted(curved):
    X, y = curved()
    model = CalibratedClassifierCV(LogisticRegression(max_iter=1), cv=2)
    parts = jr.decompose(X, y > 1.5, model=model, **QUICKLY)
    assert any("before it converged" in note for note in parts.notes)


def test_a_network_by_name_is_the_best_of_its_grid(curved):
    d = jr.diagnose(*curved(120), model="neural", cv=2, n_jobs=1)
    network = d.model[-1].regressor_
    assert (network.hidden_layer_sizes, network.alpha) == (d.network.size, d.network.lam)
    assert d.cv_loss.value == pytest.approx(np.nanmin(d.network.cv_losses))
    assert d.cv_loss.value < 0.5 * d.constant_loss.value


def test_weights_decide_which_rows_the_verdict_is_about(curved):
    X, y = curved(400)
    # Where |x1| is small, its square adds next to nothing.
    weight = np.where(abs(X[:, 1]) < 0.6, 1.0, 1e-4)
    d = jr.diagnose(X, y, model=LinearRegression(), sample_weight=weight, **QUICKLY)
    # The noise alone is 0.25, and without weights the loss would be 1.67.
    assert d.cv_loss.low < 0.3
    assert "bias" not in d.verdict


SPLIT = np.array(["train", "train", "train", "cv", "test"] * 40)


def diagnose_a_tree(X, y, n_jobs=1):
    return jr.diagnose(X, y, model=DecisionTreeRegressor(), split=SPLIT, n_jobs=n_jobs)


@pytest.fixture(scope="module")
def tree(curved):
    return diagnose_a_tree(*curved())


def differences(first, second):
    first, second = first.to_dict(), second.to_dict()
    return {key for key in first if first[key] != second[key]}


def test_two_workers_give_the_same(curved, tree):
    assert differences(tree, diagnose_a_tree(*curved(), n_jobs=2)) == {"settings"}


def test_the_units_of_y_do_not_matter(curved, tree):
    X, y = curved()
    # A power of two leaves a tree's ties as they were.
    scaled = diagnose_a_tree(X, y * 2.0**13)
    assert scaled.summary == tree.summary
    for mine, theirs in zip(scaled.remedies, tree.remedies, strict=True):
        assert mine.gain.value == pytest.approx(theirs.gain.value, abs=0.005)


def test_test_labels_choose_nothing_but_may_contradict_validation(curved, tree):
    X, y = curved()
    changed = diagnose_a_tree(X, np.where(SPLIT == "test", -y, y))
    assert not differences(tree, changed) & {"train_loss", "cv_loss", "curve", "parameter_curves"}
    assert changed.next_step.code == tree.next_step.code
    assert "test rows" in changed.summary


def test_a_diagnosis_can_be_pickled(tree):
    assert differences(tree, pickle.loads(pickle.dumps(tree))) == set()


def test_without_time_there_is_still_a_verdict_and_a_note(curved):
    d = jr.diagnose(*curved(), model=LinearRegression(), time_budget=1e-6, **QUICKLY)
    assert d.verdict == "high_bias"
    assert any("time_budget" in note for note in d.notes)
    X, _ = curved()
    assert jr.diagnose(X, np.sin(40 * X[:, 0]), time_budget=1e-6).verdict == "inconclusive"


@pytest.mark.parametrize("seed", range(10))
def test_outlying_rows_do_not_give_a_line_more_variance_than_its_gap(seed):
    # For least squares the gap between the losses is about twice the variance.
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(2000, 3))
    y = np.log(X).sum(axis=1) + 0.3 * rng.normal(size=2000)
    options = {"model": LinearRegression(), "n_jobs": 1}
    curve, parts = jr.learning_curve(X, y, **options), jr.decompose(X, y, baseline=0.09, **options)
    assert parts.variance.value <= curve.cv_losses[-1] - curve.train_losses[-1]
