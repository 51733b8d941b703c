"""Andrew Ng's exercises and NIST's certified regressions."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import PolynomialFeatures

import justright as jr


@pytest.fixture
def exercise(public_data):
    def load(name):
        known = json.loads((public_data / "course" / "expected.json").read_text())[name]
        frame = pd.read_csv(public_data / "course" / known["file"])
        return frame.drop(columns=known["target"]), frame[known["target"]].to_numpy(), known

    return load


def assert_published(found, entry):
    """Equal to the last printed digit."""
    published = np.atleast_1d(entry["published"])
    decimals = max(len(str(value).partition(".")[2]) for value in published.tolist())
    np.testing.assert_allclose(found, published, rtol=1e-10, atol=0.5001 * 10.0**-decimals)


def flat_gradient(*arguments, **options):
    dw, db = jr.gradient(*arguments, **options)
    return [db, *dw]


def dam_powers(frame):
    powers = frame[["water_level"]].to_numpy() ** np.arange(1, 9)
    train = powers[frame.split == "train"]
    return (powers - train.mean(axis=0)) / train.std(axis=0, ddof=1)


def test_dam_cost_and_gradient(exercise):
    frame, y, known = exercise("ex5")
    at_ones = (frame.water_level[frame.split == "train"], y[frame.split == "train"], [1], 1, 1)
    assert_published(jr.cost(*at_ones), known["cost_theta_ones_lambda1_raw_x"])
    assert_published(flat_gradient(*at_ones), known["gradient_theta_ones_lambda1_raw_x"])


def test_dam_selection(exercise):
    frame, y, known = exercise("ex5")
    curve = known["computed_not_published"]["validation_curve"]
    found = jr.select(
        dam_powers(frame),
        y,
        degrees=[1],
        lambdas=[point["lambda"] for point in curve],
        standardize=False,
        split=frame.split,
        metric="half_mse",
    )
    assert found.lam == known["degree8_best_lambda"]["published"]
    assert_published(found.test_loss.value, known["degree8_test_error_lambda3"])
    np.testing.assert_allclose(found.results["cv_loss"], [p["cv"] for p in curve], rtol=1e-6)
    np.testing.assert_allclose(found.results["train_loss"], [p["train"] for p in curve], rtol=1e-6)


def test_dam_learning_curve(exercise):
    frame, y, known = exercise("ex5")
    points = known["computed_not_published"]["learning_curve_degree8_lambda1"]
    curve = jr.learning_curve(
        dam_powers(frame),
        y,
        model=jr.PolynomialRegressor(lam=1, standardize=False),
        sizes=range(1, 13),
        shuffle=False,
        split=frame.split,
        metric="half_mse",
    )
    np.testing.assert_allclose(curve.cv_losses, [p["cv"] for p in points], rtol=1e-7)
    np.testing.assert_allclose(curve.train_losses, [p["train"] for p in points], atol=1e-7)


def test_microchip_costs_and_gradients(exercise):
    X, y, known = exercise("ex2data2")
    terms = PolynomialFeatures(6, include_bias=False).fit_transform(X)
    for value, lam, name in ((0, 1, "zeros"), (1, 10, "ones_lambda10")):
        point = (terms, y, np.full(27, value), value, lam, "logistic")
        assert_published(jr.cost(*point), known[f"cost_{name}"])
        assert_published(flat_gradient(*point)[:5], known[f"gradient_{name}_first5"])


@pytest.mark.parametrize("solver", ["auto", "gradient_descent"])
def test_microchip_fit(exercise, solver):
    X, y, known = exercise("ex2data2")
    model = jr.PolynomialClassifier(6, lam=1, standardize=False, solver=solver).fit(X, y)
    assert_published(100 * model.score(X, y), known["train_accuracy_pct_lambda1"])
    theta = known["computed_not_published"]["theta_lambda1"]
    np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], theta, atol=1e-5)


def test_microchip_without_penalty(exercise):
    X, y, known = exercise("ex2data2")
    model = jr.PolynomialClassifier(6, lam=0, standardize=False).fit(X, y)
    optimum = known["computed_not_published"]["converged_by_lambda"]["0"]
    assert model.converged_
    assert np.abs(model.coef_).max() == pytest.approx(optimum["max_abs_theta"], rel=1e-5)


def test_admissions(exercise):
    frame, y, known = exercise("ex2data1")
    X = frame.to_numpy()
    for w, b, name in (([0, 0], 0, "zeros"), ([0.2, 0.2], -24, "at_-24_0.2_0.2")):
        assert_published(jr.cost(X, y, w, b, loss="logistic"), known[f"cost_{name}"])
        assert_published(flat_gradient(X, y, w, b, loss="logistic"), known[f"gradient_{name}"])
    model = jr.PolynomialClassifier(lam=0, standardize=False).fit(X, y)
    w, b = model.coef_[0], model.intercept_[0]
    assert_published([b, *w], known["theta"])
    assert_published(jr.cost(X, y, w, b, loss="logistic"), known["cost_optimum"])
    assert_published(model.predict_proba([[45, 85]])[0, 1], known["probability_45_85"])
    assert_published(100 * model.score(X, y), known["train_accuracy_pct"])


def test_house_prices(exercise):
    frame, y, known = exercise("ex1data2")
    model = jr.PolynomialRegressor(lam=0, standardize=False).fit(frame.to_numpy(), y)
    assert_published([model.intercept_, *model.coef_], known["theta"])
    assert_published(model.predict([[1650, 3]]), known["price_1650sqft_3br"])


@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "Longley", "Filip", *(f"Wampler{k}" for k in range(1, 6))]
)
def test_nist_residual_sum_of_squares_to_ten_digits(public_data, name):
    known = json.loads((public_data / "nist" / "certified.json").read_text())[name]
    frame = pd.read_csv(public_data / "nist" / known["file"])
    X, y = frame.drop(columns="y"), frame.y
    residual = y - jr.PolynomialRegressor(known["degree"], lam=0).fit(X, y).predict(X)
    certified = known["residual_sum_of_squares"]
    assert abs(residual @ residual - certified) <= 1e-10 * (certified or 1)
