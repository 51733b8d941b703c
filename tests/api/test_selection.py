import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import justright as jr


def table(rows=200, columns=3, classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] + X[:, 0] * X[:, -1]
    if not classes:
        return X, signal + rng.normal(size=rows) / 2
    scores = np.outer(signal, np.linspace(-1, 1, classes)) + rng.gumbel(size=(rows, classes))
    return X, scores.argmax(axis=1)


def parts(rows):
    return np.resize(["train", "train", "train", "cv", "test"], rows)


def brute_force(X, y, folds, degree, lam, row_loss, weight=None, origin=slice(None)):
    """Both losses by refits, with the polynomial centred once on the `origin` rows."""
    weight = np.ones(len(y)) if weight is None else weight
    z = StandardScaler().fit(X[origin], sample_weight=weight[origin]).transform(X)
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(z)
    train_losses, losses, weights = [], [], []
    for train, valid in folds:
        scaled = StandardScaler().fit(terms[train], sample_weight=weight[train]).transform(terms)
        if y.dtype.kind == "f":
            model = Ridge(lam, solver="svd").fit(scaled[train], y[train], weight[train])
            found = row_loss(y, model.predict(scaled))
        else:
            model = LogisticRegression(C=1 / lam, solver="newton-cg", tol=1e-11, max_iter=500)
            found = row_loss(
                y, model.fit(scaled[train], y[train], weight[train]).predict_proba(scaled)
            )
        train_losses.append(np.average(found[train], weights=weight[train]))
        losses += [*found[valid]]
        weights += [*weight[valid]]
    return np.mean(train_losses), np.average(losses, weights=weights)


def squared(y, found):
    return (y - found) ** 2


def surprise(y, found):
    return -np.log(found[np.arange(len(y)), y])


@pytest.mark.parametrize(
    ("classes", "metric", "row_loss", "columns"),
    [
        (0, "mse", squared, 3),
        (0, "mse", squared, 30),
        (0, "mae", lambda y, found: abs(y - found), 3),
        (0, lambda y, found: (y - found) ** 4, lambda y, found: (y - found) ** 4, 3),
        (2, "log_loss", surprise, 3),
        (2, "log_loss", surprise, 30),
        (3, "log_loss", surprise, 3),
        (2, "brier", lambda y, found: (y - found[:, 1]) ** 2, 3),
        (3, "brier", lambda y, found: ((np.eye(3)[y] - found) ** 2).sum(axis=1), 3),
        (3, "error_rate", lambda y, found: found.argmax(axis=1) != y, 3),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_fast_cross_validation_equals_refits(classes, metric, row_loss, columns, weighted):
    X, y = table(203, columns, classes)
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    folds = KFold(4, shuffle=True, random_state=0)
    options = {"metric": metric, "sample_weight": weight, "cv": folds, "test_size": 0}
    found = jr.select(X, y, degrees=[1, 2], lambdas=[0.5, 30, 4], basis="plain", **options).results
    assert found["lam"].tolist() == [0.5, 30, 4] * 2
    expected = [
        brute_force(X, y, folds.split(X), degree, lam, row_loss, weight)
        for degree, lam in zip(found["degree"], found["lam"], strict=True)
    ]
    both = np.column_stack([found["train_loss"], found["cv_loss"]])
    np.testing.assert_allclose(both, expected, rtol=2e-5 if classes else 1e-9, atol=1e-7 * classes)


@pytest.mark.parametrize(
    "splitter",
    [
        LeaveOneOut(),
        RepeatedKFold(n_splits=3, n_repeats=4, random_state=0),
        ShuffleSplit(9, test_size=0.3, train_size=0.5, random_state=0),
        TimeSeriesSplit(3),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_any_splitter_is_used_as_it_is(splitter):
    X, y = table(60)
    folds = list(splitter.split(X))
    origin = folds[0][0] if isinstance(splitter, TimeSeriesSplit) else slice(None)
    expected = brute_force(X, y, folds, 2, 1.0, squared, origin=origin)[1]
    for cv in (splitter, folds):
        found = jr.select(X, y, degrees=2, lambdas=1, basis="plain", cv=cv, test_size=0)
        assert found.cv_loss.value == pytest.approx(expected, rel=1e-9)


def test_a_tall_table_in_many_blocks_equals_refits():
    X, y = table(30_011, 4)
    found = jr.select(X, y, degrees=3, lambdas=50, basis="plain", cv=KFold(3), test_size=0)
    expected = brute_force(X, y, KFold(3).split(X), 3, 50, squared)
    assert [found.train_loss.value, found.cv_loss.value] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("with_cv", [True, False])
def test_the_tested_fit_and_its_test_loss(with_cv):
    X, y = table()
    split = parts(len(y)) if with_cv else np.where(parts(len(y)) == "test", "test", "train")
    found = jr.select(X, y, degrees=2, lambdas=3, basis="plain", split=split)
    terms = PolynomialFeatures(2, include_bias=False)
    model = make_pipeline(StandardScaler(), terms, StandardScaler(), Ridge(3))
    expected = model.fit(X[split == "train"], y[split == "train"]).predict(X)
    test = split == "test"
    np.testing.assert_allclose(found.model.predict(X), expected, atol=1e-10)
    assert found.test_loss.value == pytest.approx(np.mean((y - expected)[test] ** 2))
    assert found.scores["test"]["r2"] == pytest.approx(r2_score(y[test], expected[test]))
    np.testing.assert_allclose(found.final_model.predict(X), model.fit(X, y).predict(X), atol=1e-10)


def test_the_shown_scores_of_a_classifier():
    X, y = table(400, classes=2)
    split, labels = parts(len(y)), np.array(["no", "yes"])[y]
    found = jr.select(X, labels, split=split)
    test, chances = split == "test", found.model.predict_proba(X)[:, 1]
    assert found.test_loss.value == pytest.approx(log_loss(y[test], chances[test]))
    assert found.scores["test"]["auc"] == pytest.approx(roc_auc_score(y[test], chances[test]))
    assert found.scores["test"]["accuracy"] == pytest.approx(
        found.model.score(X[test], labels[test])
    )


@settings(max_examples=10)
@given(
    st.integers(0, 999),
    st.sampled_from([0, 2]),
    st.lists(st.sampled_from([1e-6, 0.3, -1.0, 1e5]), min_size=3, max_size=3),
    st.lists(st.sampled_from([0.0, -7.0, 1e4]), min_size=3, max_size=3),
    st.sampled_from(["lowest", "simplest"]),
)
def test_units_and_offsets_change_no_choice(seed, classes, scales, offsets, rule):
    X, y = table(120, 2, classes, seed)
    other_y = y if classes else (y + offsets[2]) * scales[2]
    before = jr.select(X, y, rule=rule)
    after = jr.select((X + offsets[:2]) * scales[:2], other_y, rule=rule)
    assert (after.basis, after.degree, after.lam) == (before.basis, before.degree, before.lam)
    scale = 1 if classes else scales[2] ** 2
    assert after.cv_loss.value == pytest.approx(scale * before.cv_loss.value, rel=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0, 3]))
def test_test_rows_affect_nothing_but_the_test_loss(seed, classes):
    X, y = table(150, 2, classes, seed)
    test = parts(len(y)) == "test"
    split = np.where(test, "test", "train")
    before = jr.select(X, y, split=split)
    changed = np.where(test, (y + 1) % 3 if classes else y + 1e6, y)
    after = jr.select(np.where(test[:, None], 9 * X, X), changed, split=split)
    for name, values in before.results.items():
        np.testing.assert_array_equal(after.results[name], values)
    np.testing.assert_array_equal(after.model.coef_, before.model.coef_)
    assert after.test_loss.value != before.test_loss.value


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0, 2]))
def test_the_simplest_never_has_a_smaller_lambda_at_the_same_degree(seed, classes):
    X, y = table(100, 2, classes, seed)
    lowest, simplest = (jr.select(X, y, rule=rule) for rule in ("lowest", "simplest"))
    assert lowest.cv_loss.value == pytest.approx(lowest.results["cv_loss"].min(), rel=1e-6)
    assert (simplest.degree, -simplest.lam) <= (lowest.degree, -lowest.lam)


def test_the_default_grid_reaches_a_constant_and_no_penalty():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2120, 100)), rng.normal(size=2120)
    noise = jr.select(X[:120], y[:120])
    assert noise.lam > 300
    assert abs(noise.model.score(X[120:], y[120:])) < 0.05
    exact = jr.select(X[:200, :2], X[:200, 0] * X[:200, 1])
    assert (exact.degree, exact.basis, exact.lam) == (2, "plain", 0)
    assert exact.cv_loss.value < 1e-20


def test_the_default_choice_does_not_explode_on_a_far_row():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 2))
    y = X[:, 0] ** 4 + X[:, 0] * X[:, 1] ** 2 + rng.normal(size=300) / 100
    found = jr.select(X, y)
    assert found.degree >= 4
    assert abs(found.model.predict([[50.0, 50.0]])[0]) < 100


def test_a_rare_class_gets_probabilities_that_follow_the_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    truth = 1 / (1 + np.exp(4.45 - 1.5 * X[:, 0]))
    found = jr.select(X, rng.random(3000) < truth)
    assert np.corrcoef(found.model.predict_proba(X)[:, 1], truth)[0, 1] > 0.9


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("classes", [1, 2])
def test_a_tiny_class_is_named(count, classes):
    X, y = table(100, 2, 2)
    labels = np.array(["a", "b"], dtype=object)[y % classes]
    labels[:count] = "rare"
    found = jr.select(X, labels)
    assert found.cv_loss.high < 2
    assert "rare" in found.model.classes_
    assert any('"rare"' in note for note in found.notes)


def test_rows_that_are_encoded_by_their_own_targets_get_no_training_score():
    rng = np.random.default_rng(0)
    reviews = [" ".join(f"w{n}" for n in rng.integers(400, size=8)) for _ in range(200)]
    found = jr.select(pd.DataFrame({"review": reviews}), rng.random(200) < 0.5, degrees=1)
    assert np.isnan(found.scores["train"]["accuracy"])
    assert found.scores["cv"]["accuracy"] == pytest.approx(0.5, abs=0.12)


@pytest.mark.filterwarnings("ignore:The fit has not converged")
def test_no_candidate_is_said_to_be_preferred_where_none_converged():
    x = np.linspace(-1, 1, 60)
    notes = " ".join(jr.select(x, x > 0, degrees=1, basis="plain", lambdas=0).notes)
    assert ("can be separated" in notes, "preferred" in notes) == (True, False)


def test_a_frame_with_text_gaps_and_absent_targets():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(list("abc"), 300)})
    y = frame.x * frame.kind.map({"a": 1, "b": -1, "c": 0}) + rng.normal(size=300) / 10
    frame.loc[:4, "x"], y[-10:] = np.nan, np.nan
    found = jr.select(frame, y)
    assert found.rows == 290
    new = pd.DataFrame({"kind": ["b", "a"], "x": [1.0, 1.0], "extra": 0})
    np.testing.assert_allclose(found.model.predict(new), [-1, 1], atol=0.2)
    assert "kind=a" in found.model[-1].named_coef_


@pytest.mark.parametrize("classes", [0, 2])
def test_a_wide_sparse_table(classes):
    X = sparse.random(400, 1200, density=0.01, random_state=0, format="lil")
    X[:, 0] = np.random.default_rng(0).normal(size=(400, 1))
    y = X[:, 0].toarray().ravel()
    y = (y > 0).astype(int) if classes else y
    options = {"degrees": 1, "lambdas": [3, 300], "cv": KFold(3), "test_size": 0}
    found, expected = (jr.select(each, y, **options) for each in (X, X.toarray()))
    np.testing.assert_allclose(found.results["cv_loss"], expected.results["cv_loss"], rtol=1e-4)


def test_any_models_are_compared_and_one_that_fails_is_skipped():
    X, y = table()
    models = {"line": Ridge(), "broken": Ridge(-1), "near": KNeighborsRegressor()}
    found = jr.select(X, y, models=models)
    assert found.description == "near"
    assert np.isnan(found.results["cv_loss"][1])
    assert any("Skipped broken" in note for note in found.notes)
    assert not hasattr(models["near"], "n_features_in_")


def test_a_selection_survives_json_and_pickle():
    X, y = table()
    found = jr.select(X, y)
    listed = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (listed["rows"], listed["task"], listed["metric"]) == (200, "regression", "mse")
    assert listed["cv_loss"]["low"] < found.cv_loss.value < listed["cv_loss"]["high"]
    copy = pickle.loads(pickle.dumps(found))
    np.testing.assert_array_equal(copy.model.predict(X), found.model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degrees": [0]}, "degrees must be 1 or more"),
        ({"lambdas": [-1]}, "lambdas must be"),
        ({"basis": "spline"}, '"plain" or "bounded"'),
        ({"rule": "best"}, '"lowest" or "simplest"'),
        ({"metric": "log_loss"}, "metric for regression"),
        ({"metric": lambda y, found: 1.0}, "one loss for each"),
        ({"metric": lambda y, found: np.where(y > 0, np.nan, 1)}, "gave NaN"),
        ({"sample_weight": [1] + [0] * 199}, "only one value"),
        ({"cv": 1}, "2 or more folds"),
        ({"cv": 500}, "Cannot make 500 folds"),
        ({"test_size": 1}, "test_size must be"),
        ({"split": ["train"] * 199 + ["dev"]}, '"dev"'),
        ({"groups": [1, 2]}, "200 rows, but groups has 2"),
        ({"sample_weight": [-1] * 200}, "zero or more"),
        ({"degrees": 60}, "limit of"),
        ({"device": "tpu"}, '"cpu" or "cuda"'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(jr.InputError, match=message):
        jr.select(*table(), **options)


@pytest.mark.parametrize(
    ("metric", "task"),
    [(None, "regression"), ("accuracy", "classification"), ("log_loss", "classification")],
)
def test_a_metric_of_classes_makes_ratings_classes(metric, task, curved):
    X, y = curved(400)
    ratings = np.digitize(y, np.quantile(y, [0.1, 0.3, 0.7, 0.9])) + 1
    assert jr.select(X, ratings, degrees=1, metric=metric).task == task


@pytest.mark.parametrize("classes", [0, 2])
def test_the_tested_fit_sees_the_validation_rows_of_a_single_fold(classes):
    X, y = table(classes=classes)
    once = ShuffleSplit(1, test_size=0.5, random_state=0)
    found = jr.select(X, y, degrees=2, lambdas=3, basis="plain", cv=once, test_size=0)
    model = LogisticRegression(C=1 / 3, tol=1e-10) if classes else Ridge(3)
    terms = PolynomialFeatures(2, include_bias=False)
    make_pipeline(StandardScaler(), terms, StandardScaler(), model).fit(X, y)
    np.testing.assert_allclose(found.model.coef_, model.coef_, atol=1e-5)
