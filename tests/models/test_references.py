import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from justright.errors import InputError
from justright.models.reference import (
    BoostedTreesClassifier,
    BoostedTreesRegressor,
    KernelClassifier,
    KernelRegressor,
    ShrunkForestClassifier,
    ShrunkForestRegressor,
    StepwiseClassifier,
    StepwiseRegressor,
    rank_columns,
    reference_models,
)

REGRESSORS = [
    StepwiseRegressor(),
    KernelRegressor(),
    ShrunkForestRegressor(),
    BoostedTreesRegressor(),
]
CLASSIFIERS = [
    StepwiseClassifier(),
    KernelClassifier(),
    ShrunkForestClassifier(),
    BoostedTreesClassifier(),
]
each_regressor = pytest.mark.parametrize("model", REGRESSORS, ids=repr)
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def draw_classes(rng, chances):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def excess_log_loss(chances, predicted):
    """The expected log loss above the lowest possible, as a share of that."""
    return (chances * np.log(predicted)).sum() / (chances * np.log(chances)).sum() - 1


@parametrize_with_checks(
    [
        StepwiseRegressor(max_terms=6),
        StepwiseClassifier(max_terms=6),
        KernelRegressor(n_centers=60),
        KernelClassifier(n_centers=60),
        ShrunkForestRegressor(n_trees=8),
        ShrunkForestClassifier(n_trees=8),
        BoostedTreesRegressor(max_rounds=15),
        BoostedTreesClassifier(max_rounds=15),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a repeated row is not new evidence"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("n_columns", "mean"),
    [
        pytest.param(50, lambda x: 3 * x[0] - 2 * x[1] + x[2], id="idle columns"),
        pytest.param(25, lambda x: x[4] * x[19], id="lone interaction"),
        pytest.param(25, lambda x: 2 * x[0] + x[1] + 0.5 * x[4] * x[19], id="mild interaction"),
        pytest.param(5, lambda x: x[0] + x[1] ** 2, id="square"),
        pytest.param(5, lambda x: 2 * np.sin(2.6 * x[0] + 1), id="wave"),
        pytest.param(8, lambda x: 3.0 * (x[0] > 0.37) - 2 * (x[1] > -0.81), id="steps"),
    ],
)
def test_stepwise_comes_close_to_the_noise(rng, n_columns, mean):
    X = rng.normal(size=(3000, n_columns))
    truth = mean(X.T)
    model = StepwiseRegressor().fit(X[:1000], truth[:1000] + rng.normal(size=1000))
    assert np.mean((model.predict(X[1000:]) - truth[1000:]) ** 2) < 0.05


@pytest.mark.parametrize(
    "logits",
    [
        pytest.param(lambda x: [0 * x[0], 2 * np.sign(x[0] * x[1])], id="xor"),
        pytest.param(lambda x: [0 * x[0], 3 - 2 * x[0] ** 2 - 2 * x[1] ** 2], id="circle"),
        pytest.param(lambda x: [0 * x[0], 1.5 * x[0] - 4.45], id="rare class"),
        pytest.param(lambda x: [2 * x[0], x[1] ** 2 - 1, 1.5 * x[2] * x[3]], id="three classes"),
    ],
)
def test_stepwise_comes_close_to_the_true_probabilities(rng, logits):
    X = rng.normal(size=(4000, 10))
    chances = softmax(np.transpose(logits(X.T)), axis=1)
    model = StepwiseClassifier().fit(X[:2000], draw_classes(rng, chances[:2000]))
    assert excess_log_loss(chances[2000:], model.predict_proba(X[2000:])) < 0.04


def test_stepwise_names_its_terms_by_the_callers_columns(rng):
    X = rng.normal(size=(600, 12))
    X[:, 0] = 1  # dropped before the search, which must not shift the rest
    model = StepwiseRegressor().fit(X, 2 * X[:, 3] + X[:, 5] * X[:, 9] + rng.normal(size=600))
    assert "x3" in model.terms_
    assert ["x5", "x9"] in [sorted(re.findall(r"x\d+", term)) for term in model.terms_]
    assert np.flatnonzero(model.support_).tolist() == [3, 5, 9]


def test_stepwise_formulas_are_in_the_columns_own_units(rng):
    X = pd.DataFrame({"year": rng.integers(1990, 2020, 800), "°C": rng.normal(-10, 4, 800)})
    y = 5 * (X["year"] > 2004) + np.maximum(X["°C"] + 8, 0) + 0.1 * rng.normal(size=800)
    terms = StepwiseRegressor().fit(X, y).terms_
    assert {"[year > 2004.5]", "[year ≤ 2004.5]", "sign(year − 2004.5)"} & set(terms)
    knots = re.findall(r"(?:max|min)\(°C \+ ([\d.]+), 0\)", " ".join(terms))
    assert float(knots[0]) == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_boosted_trees_predict_as_lightgbm_does(rng, monkeypatch, n_classes):
    found, cv = [], lightgbm.cv
    monkeypatch.setattr(lightgbm, "cv", lambda *a, **k: found.append(cv(*a, **k)) or found[-1])
    X = rng.normal(size=(300, 4))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X[:, 0] * X[:, 1] + X[:, 2]
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // len(y)  # even, so scores start level
        ours = BoostedTreesClassifier().fit(X, y).predict_proba(X)
    else:
        ours = (BoostedTreesRegressor().fit(X, y).predict(X) - y.mean()) / y.std()
    scores = [
        each.predict(X.astype("f4"), raw_score=True, num_iteration=each.best_iteration)
        for each in (result["cvbooster"] for result in found)
    ]
    theirs = np.mean(scores, axis=(0, 1))
    if n_classes:
        theirs = softmax(np.c_[0 * theirs, theirs] if n_classes == 2 else theirs, axis=1)
    np.testing.assert_allclose(ours, theirs, atol=0.002)  # ours are smoothed by half a row


def test_boosting_on_few_rows_finds_steps_in_skewed_columns(rng):
    X = rng.lognormal(0, 1.5, (3000, 6))
    truth = np.digitize(X[:, 0], [0.3, 0.6, 1.2]) * (1 + (X[:, 1] > 0.5))
    model = BoostedTreesRegressor().fit(X[2000:], truth[2000:] + 0.1 * rng.normal(size=1000))
    assert np.mean((model.predict(X[:2000]) - truth[:2000]) ** 2) < 0.08


def test_boosting_finds_finer_detail_in_more_rows(rng):
    X = rng.random((42_000, 3))
    truth = rng.normal(size=(16, 16))[tuple((16 * X[:, :2].T).astype(int))]
    model = BoostedTreesRegressor().fit(X[2000:], truth[2000:] + 0.5 * rng.normal(size=40_000))
    assert np.mean((model.predict(X[:2000]) - truth[:2000]) ** 2) < 0.1


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (StepwiseRegressor(), 0.15),
        (KernelRegressor(), 0.15),
        (KernelRegressor(n_centers=600), 0.15),
        (BoostedTreesRegressor(), 0.7),
        (ShrunkForestRegressor(), 3.5),
    ],
    ids=repr,
)
def test_friedman(rng, model, limit):
    X, truth = make_friedman1(2200, random_state=0)  # its variance is 24, and the noise's is 1
    fitted = clone(model).fit(X[:1200], truth[:1200] + rng.normal(size=1200))
    assert np.mean((fitted.predict(X[1200:]) - truth[1200:]) ** 2) < limit


@each_regressor
def test_pure_noise_gives_nearly_a_constant(rng, model):
    spreads = [
        clone(model).fit(X[:300], rng.normal(size=300)).predict(X[300:]).var()
        for X in rng.normal(size=(4, 600, 10))
    ]
    assert np.mean(spreads) < 0.015


@each_classifier
def test_probabilities_are_calibrated(rng, model):
    X = rng.normal(size=(12_000, 4))
    y = rng.random(12_000) < expit(1.5 * X[:, 0] - X[:, 1] - 1)
    chances = clone(model).fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    correction = LogisticRegression(C=1e6).fit(np.diff(np.log(chances)), y[2000:])
    assert correction.coef_.item() == pytest.approx(1, abs=0.2)
    assert correction.intercept_.item() == pytest.approx(0, abs=0.2)


@each_regressor
@pytest.mark.parametrize("scale", [1e-4, 1e150])
def test_units_and_offsets_do_not_matter(rng, model, scale):
    X, y = make_friedman1(300, n_features=6, noise=1, random_state=1)
    moved = (X + 1000) * np.logspace(-100, 100, 6)
    plain = clone(model).fit(X[:200], y[:200]).predict(X[200:])
    scaled = clone(model).fit(moved[:200], scale * (y[:200] + 50)).predict(moved[200:])
    np.testing.assert_allclose(scaled / scale - 50, plain, atol=0.05)


@each_regressor
def test_far_rows_and_heavy_tails_do_not_explode(rng, model):
    X = rng.standard_cauchy(size=(1400, 4))
    truth = 2 * np.tanh(X[:, 0])
    y = truth[:400] + 0.5 * rng.normal(size=400)
    fitted = clone(model).fit(X[:400], y)
    assert np.mean((fitted.predict(X[400:]) - truth[400:]) ** 2) < 0.25
    assert np.abs(fitted.predict(X * 1e12)).max() < 3 * np.abs(y).max()


@each_regressor
def test_weights_decide_which_rows_count(rng, model):
    X = rng.normal(size=(600, 3))
    trusted = np.arange(600) < 300
    y = np.where(trusted, X[:, 0], -X[:, 0])
    alone = clone(model).fit(X[trusted], y[trusted]).predict(X)
    np.testing.assert_allclose(clone(model).fit(X, y, 7.0 * trusted).predict(X), alone, atol=1e-6)
    leaning = clone(model).fit(X, y, np.where(trusted, 50, 1)).predict(X)
    assert np.corrcoef(leaning, X[:, 0])[0, 1] > 0.7


@pytest.mark.parametrize("weights", [[1, -1, 1], [0, 0, 0], [1, np.nan, 1], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="eight"):
        KernelRegressor().fit(np.eye(3), [1, 2, 3], weights)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="n_trees is 0"):
        ShrunkForestRegressor(n_trees=0).fit(np.eye(3), [1, 2, 3])


@each_classifier
def test_a_class_without_weight_keeps_its_place(rng, model):
    X = rng.normal(size=(150, 2))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    chances = clone(model).fit(X, y, y != 1).predict_proba([[-2, 0], [2, 0]])
    assert chances.argmax(axis=1).tolist() == [0, 2]
    assert 0 < chances[:, 1].max() < 0.001


@each_classifier
def test_separable_text_labels_and_a_class_of_one(rng, model):
    X = rng.normal(size=(120, 3))
    y = np.where(X[:, 0] > 0, "right", "left").astype(object)
    y[0] = "alone"
    fitted = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    chances = fitted.predict_proba(X * 5)
    assert fitted.classes_.tolist() == ["alone", "left", "right"]
    assert ((chances > 0) & (chances < 1)).all()
    assert np.mean(fitted.predict(X) == y) > 0.9


@given(
    seed=st.integers(0, 10_000),
    n_rows=st.integers(2, 30),
    n_columns=st.integers(1, 40),
    levels=st.sampled_from([1, 2, 3, 1000]),
    weighted=st.booleans(),
)
def test_any_small_table_gives_finite_predictions(seed, n_rows, n_columns, levels, weighted):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n_rows, n_columns)).astype(float)
    y = np.where(rng.random(n_rows) < 0.8, X[:, 0] % 3, 3).astype(int)
    weights = rng.random(n_rows) ** 6 if weighted else None
    with np.errstate(all="raise", under="ignore"):
        for model in REGRESSORS:
            assert np.isfinite(clone(model).fit(X, y, weights).predict(X + 0.5)).all()
        for model in CLASSIFIERS:
            chances = clone(model).fit(X, y, weights).predict_proba(X + 0.5)
            assert chances.min() > 0
            np.testing.assert_allclose(chances.sum(axis=1), 1)
        assert sorted(rank_columns(X, y, 4, weights)[0]) == list(range(n_columns))
        ranking, n_useful = rank_columns(X, y, 0, weights)
        assert sorted(ranking) == list(range(n_columns))
        assert n_useful <= n_columns


def test_wide_sparse_input(rng):
    idle = sparse.random_array((900, 20_000), density=0.002, random_state=rng)
    words = rng.random((900, 2)) < 0.3
    X = sparse.hstack([idle, sparse.csr_array(words, dtype=float)], format="csr")
    y = words.any(axis=1)
    for reference in reference_models("classification", 600, X.shape[1], 2, True, 0):
        assert reference.estimator.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95
    assert set(rank_columns(X, y, 2)[0][:2]) == {20_000, 20_001}


@pytest.mark.parametrize("n_rows", [20, 3000, 13_000])
@pytest.mark.parametrize(
    ("task", "n_classes"), [("regression", 0), ("classification", 3), ("classification", 26)]
)
def test_references_suit_the_task_and_follow_the_seed(rng, task, n_classes, n_rows):
    X = rng.normal(size=(80, 3))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    first, second = (reference_models(task, n_rows, 3, n_classes, False, 5) for _ in range(2))
    assert len({reference.name for reference in first}) == (2 if n_classes == 26 else 4)
    method = "predict_proba" if n_classes else "predict"
    for pair in zip(first, second, strict=True):
        np.testing.assert_array_equal(
            *(getattr(one.estimator.fit(X, y), method)(X) for one in pair)
        )
