import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from justright import InputError, PolynomialClassifier, PolynomialRegressor, cost, gradient

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def classic(degree, model, standardize=True):
    terms = PolynomialFeatures(degree, include_bias=False)
    if not standardize:
        return make_pipeline(terms, model)
    return make_pipeline(StandardScaler(), terms, StandardScaler(), model)


def exact_logistic(lam):
    return LogisticRegression(C=1 / lam, solver="newton-cg", tol=1e-12, max_iter=2000)


def table(rows, columns, classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] * X[:, -1] + X[:, 0]
    if not classes:
        return 3 * X + 5, signal + rng.normal(size=rows)
    scores = np.outer(signal, np.linspace(-1, 1, classes)) + rng.gumbel(size=(rows, classes))
    return 3 * X + 5, scores.argmax(axis=1)


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(
    [
        PolynomialRegressor(),
        PolynomialClassifier(),
        PolynomialRegressor(2, basis="bounded", guard=True),
        PolynomialClassifier(2),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("rows", "columns", "degree", "lam"),
    [(200, 3, 3, 0.01), (9000, 4, 3, 10), (40, 30, 2, 1), (15, 1, 5, 0.1), (30, 60, 1, 3)],
)
def test_ridge_equals_the_pipeline(rows, columns, degree, lam, standardize):
    X, y = table(rows + 50, columns)
    ours = PolynomialRegressor(degree, lam, standardize=standardize).fit(X[50:], y[50:])
    theirs = classic(degree, Ridge(lam, solver="svd"), standardize).fit(X[50:], y[50:])
    np.testing.assert_allclose(ours.predict(X[:50]), theirs.predict(X[:50]), atol=1e-8, rtol=1e-8)
    np.testing.assert_allclose(ours.coef_, theirs[-1].coef_, atol=1e-7)
    assert ours.intercept_ == pytest.approx(theirs[-1].intercept_)


@pytest.mark.parametrize(
    ("rows", "columns", "degree", "lam", "classes"),
    [
        (300, 3, 3, 0.01, 2),
        (6000, 4, 2, 1, 2),
        (300, 3, 2, 0.1, 4),
        (60, 30, 2, 1, 2),
        (60, 30, 2, 1, 3),
        (900, 9, 2, 1, 9),
    ],
)
def test_logistic_equals_the_pipeline(rows, columns, degree, lam, classes):
    X, y = table(rows + 50, columns, classes)
    ours = PolynomialClassifier(degree, lam).fit(X[50:], y[50:])
    theirs = classic(degree, exact_logistic(lam)).fit(X[50:], y[50:])
    np.testing.assert_allclose(ours.predict_proba(X[:50]), theirs.predict_proba(X[:50]), atol=1e-6)
    np.testing.assert_allclose(ours.coef_, theirs[-1].coef_, atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X[:50]), theirs.predict(X[:50]))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("columns", [20, 400, 1500])
def test_sparse_input_equals_the_dense_pipeline(columns, classes):
    X = sparse.random(500, columns, density=0.05, random_state=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=columns)
    if classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
    ours = (PolynomialClassifier if classes else PolynomialRegressor)(lam=30).fit(X[50:], y[50:])
    theirs = classic(1, exact_logistic(30) if classes else Ridge(30))
    theirs.fit(X[50:].toarray(), y[50:])
    method, tolerance = ("predict_proba", 1e-5) if classes else ("predict", 1e-8)
    expected = getattr(theirs, method)(X[:50].toarray())
    np.testing.assert_allclose(getattr(ours, method)(X[:50]), expected, atol=tolerance)


@given(st.integers(0, 999), st.sampled_from(["plain", "bounded"]), st.sampled_from([0, 2, 3]))
def test_a_weight_counts_as_repeats(seed, basis, classes):
    X, y = table(60, 3, classes, seed)
    weight = np.random.default_rng(seed).integers(0, 4, len(y))
    model = PolynomialClassifier if classes else PolynomialRegressor
    weighted = model(2, basis=basis).fit(X, y, sample_weight=weight)
    repeated = model(2, basis=basis).fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(100, 5), (20, 50), (20, 400)])
def test_no_penalty_gives_the_shortest_solution(rows, columns):
    X, y = table(rows, columns)
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(rows, 0.1)])
    expected = np.linalg.pinv(StandardScaler().fit_transform(X[:, :-1]), rcond=1e-10) @ y
    found = PolynomialRegressor(lam=0).fit(X, y).coef_
    np.testing.assert_allclose(found, [*expected, 0], atol=1e-8)


def test_logistic_without_penalty_takes_collinear_columns():
    X, y = table(300, 3, 2)
    doubled = np.column_stack([X, X[:, 0] + X[:, 1]])
    expected = exact_logistic(1e-12).fit(X, y).predict_proba(X)
    found = PolynomialClassifier(lam=0).fit(doubled, y).predict_proba(doubled)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_are_said_not_to_converge(classes):
    X = np.arange(30.0)[:, None]
    y = np.arange(30) * classes // 30
    with pytest.warns(ConvergenceWarning, match="separated"):
        model = PolynomialClassifier(lam=0).fit(X, y)
    assert not model.converged_
    assert model.score(X, y) == 1
    assert PolynomialClassifier(lam=1e-6).fit(X, y).converged_


@pytest.mark.parametrize("basis", ["plain", "bounded"])
def test_large_offsets_change_nothing(basis):
    rng = np.random.default_rng(0)
    small = np.column_stack([rng.normal(size=200), rng.integers(0, 2, 200), np.arange(200) % 30])
    y = small[:, 0] + small[:, 1] + np.sin(small[:, 2] / 5) + rng.normal(size=200) / 10
    large = small + np.array([1e7, 0, 1990])
    fits = [PolynomialRegressor(6, 0.01, basis).fit(X, y).predict(X) for X in (small, large)]
    np.testing.assert_allclose(*fits, atol=1e-6)


def test_named_coefficients_spell_out_the_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    X["on"], X["up"] = rng.integers(0, 2, (2, 300))
    y = 1 + 2 * X.a**2 * X.b - 3 * X.on * X.b + 4 * X.on * X.up + 5 * X.b
    model = PolynomialRegressor(3, lam=0, standardize=False).fit(X, y)
    large = {name: value for name, value in model.named_coef_.items() if abs(value) > 1e-8}
    assert large == pytest.approx({"a^2 × b": 2, "on × b": -3, "on × up": 4, "b": 5})
    assert model.intercept_ == pytest.approx(1)


@pytest.mark.parametrize("columns", [2, 40])
def test_bounded_basis_is_the_columns_and_a_polynomial_of_tanh(columns):
    X, y = table(300, columns)
    z = StandardScaler().fit_transform(X)
    t = np.tanh(z / 2)
    products = PolynomialFeatures(3, include_bias=False).fit_transform(t) if columns == 2 else None
    terms = np.hstack([z, t, t**2, t**3] if products is None else [z, products])
    expected = make_pipeline(StandardScaler(), Ridge(1.0)).fit(terms, y).predict(terms)
    model = PolynomialRegressor(3, basis="bounded").fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-8)
    assert len(set(model.term_names_)) == terms.shape[1]


def test_the_guard_acts_only_far_from_the_data():
    x = np.random.default_rng(0).normal(size=(200, 1))
    y = x[:, 0] ** 4
    free, guarded = (PolynomialRegressor(4, 0, guard=on).fit(x, y) for on in (False, True))
    np.testing.assert_allclose(guarded.predict(x), free.predict(x), atol=1e-10)
    assert free.predict([[100.0]])[0] == pytest.approx(1e8)
    assert abs(guarded.predict([[100.0]])[0]) < 10 * y.max()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_gradient_descent_reaches_the_same_fit(classes):
    X, y = table(100, 2, classes)
    model = PolynomialClassifier if classes else PolynomialRegressor
    slow = model(2, solver="gradient_descent").fit(X, y)
    np.testing.assert_allclose(slow.coef_, model(2).fit(X, y).coef_, atol=1e-4)
    assert np.diff(slow.cost_history_).max() < 1e-14


def test_gradient_descent_takes_the_textbook_steps():
    X, y = table(50, 2)
    w, b = np.zeros(2), 0.0
    for _ in range(5):
        residual = X @ w + b - y
        w, b = w - 0.01 * (X.T @ residual + 2 * w) / 50, b - 0.01 * residual.mean()
    model = PolynomialRegressor(1, 2, "plain", False, "gradient_descent", learning_rate=0.01)
    with pytest.warns(ConvergenceWarning, match="5 steps"):
        model.set_params(max_iter=5).fit(X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*w, b])
    assert model.cost_history_[-1] == pytest.approx(cost(X, y, w, b, lam=2))


@pytest.mark.parametrize(("model", "rate"), [(PolynomialRegressor, 3), (PolynomialClassifier, 90)])
def test_a_diverging_learning_rate_is_an_error(model, rate):
    with pytest.raises(InputError, match=f"diverges: with learning_rate={rate}"):
        model(solver="gradient_descent", learning_rate=rate).fit(*table(100, 2, 2))


@given(st.integers(0, 999), st.sampled_from(["squared", "logistic"]))
def test_gradient_matches_finite_differences(seed, loss):
    X, y = table(20, 3, 2, seed)
    point = np.random.default_rng(seed).normal(size=4) / 5

    def at(p):
        return cost(X, y, p[1:], p[0], 2.0, loss)

    expected = [(at(point + step) - at(point - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    dw, db = gradient(X, y, point[1:], point[0], 2.0, loss)
    np.testing.assert_allclose([db, *dw], expected, atol=1e-6)


def test_extreme_scores_give_finite_costs_and_probabilities():
    assert cost([[1.0]], [0], [5000.0], 0, loss="logistic") == 5000
    model = PolynomialClassifier().fit(*table(100, 2, 3))
    far = np.array([[1e6, -1e6]])
    np.testing.assert_allclose(
        model.predict_proba(far), softmax(model.decision_function(far), 1), atol=1e-99
    )


def test_too_many_terms_are_refused_with_the_numbers():
    with pytest.raises(InputError, match=r"degree 30 on 50 columns.*limit of 20,000"):
        PolynomialRegressor(30).fit(*table(60, 50))
