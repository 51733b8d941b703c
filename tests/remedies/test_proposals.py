"""The changes that are proposed for unusual models and tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer as by_column
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import justright as jr
from justright.api.setup import set_up
from justright.models.column_selection import continuous_columns
from justright.models.parameters import hyperparameters
from justright.remedies.epochs import epoch_losses
from justright.remedies.networks import network_of
from justright.validation.user_model import make_candidate

QUICKLY = {"n_jobs": 1, "cv": 3}


class Average(RegressorMixin, BaseEstimator):
    def __init__(self, estimators):
        self.estimators = estimators

    def fit(self, X, y):
        self.fitted_ = [clone(each).fit(X, y) for each in self.estimators]
        return self

    def predict(self, X):
        return np.mean([each.predict(X) for each in self.fitted_], axis=0)


@pytest.mark.parametrize("model", [Average([Ridge(), Lasso()]), Ridge(np.array([1.0]))])
def test_unnamed_members_and_array_parameters_do_not_stop_a_diagnosis(
    curved, check_remedies, model
):
    X, y = curved()
    remedies = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)
    assert remedies["polynomial_features"].helps


@pytest.mark.parametrize(
    ("search", "turned"),
    [
        (GridSearchCV(LogisticRegression(), {"C": [1.0]}), ["C"]),
        (GridSearchCV(SVR(), {"kernel": ["linear"]}), ["C"]),
        (GridSearchCV(SVR(kernel="linear"), {"kernel": ["linear", "rbf"]}), ["C", "gamma"]),
    ],
)
def test_a_search_decides_which_parameters_have_an_effect(search, turned):
    assert [dial.param for dial in hyperparameters(search)] == turned


def test_a_parameter_that_two_members_have_is_named_in_full(curved):
    model = VotingRegressor([("stiff", Ridge(1e4)), ("lasso", Lasso(0.01))])
    remedies = {r.kind: r for r in jr.diagnose(*curved(), model=model, **QUICKLY).remedies}
    assert remedies["decrease_lambda"].description.startswith("Lower stiff__alpha from 10000")


def test_a_count_of_columns_takes_its_place_among_the_shares(curved):
    d = jr.diagnose(*curved(90), model=RandomForestRegressor(3, max_features=1), **QUICKLY)
    (curve,) = [each for each in d.parameter_curves if each.param == "max_features"]
    assert curve.values == sorted(curve.values)


def test_columns_with_numbers_for_labels_can_be_added(shops, check_remedies):
    X, y = shops()
    X = pd.DataFrame(X[["a", "c"]].to_numpy())
    model = make_pipeline(by_column((StandardScaler(), [0])), Ridge())
    added = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)["more_features"]
    assert (added.columns, added.helps) == (("1",), True)


def test_a_dropped_column_keeps_its_whole_name(curved, check_remedies):
    X, y = curved()
    X, y = pd.DataFrame(X, columns=["a__x", "b__x", "idle__x"]), y.round().astype(int)
    model = make_pipeline(by_column((StandardScaler(), list(X))), Ridge())
    fewer = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)["fewer_features"]
    assert fewer.columns == ("idle__x",)


@pytest.mark.parametrize("model", ["bare", "encoded", "named"])
def test_the_columns_that_are_named_are_dropped_on_any_rows(shops, check_remedies, model):
    X, y = shops()
    X = X[["city", "idle", "a", "c"] if model != "bare" else ["idle", "a", "c"]]
    encode = by_column((OneHotEncoder(handle_unknown="ignore"), ["city"]), remainder="passthrough")
    model = {"bare": Ridge(), "encoded": make_pipeline(encode, Ridge()), "named": "linear"}[model]
    fewer = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)["fewer_features"]
    assert "idle" in fewer.columns
    assert "a" not in fewer.columns
    # Here only the idle column matters, and one category fewer moves every position.
    X = X.replace("z", "y")
    fitted = clone(fewer.estimator).fit(X, X.idle)
    np.testing.assert_array_equal(fitted.predict(X.assign(idle=0.0)), fitted.predict(X))
    assert not np.allclose(fitted.predict(X.assign(a=0.0)), fitted.predict(X))


def encoded(**options):
    encoder = OneHotEncoder(handle_unknown="ignore", **options)
    return make_pipeline(by_column((encoder, ["town"]), remainder="passthrough"), Ridge())


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(encoded(), id="sparse"),
        pytest.param(encoded(sparse_output=False).set_output(transform="pandas"), id="frame"),
        pytest.param(make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor()), id="built in"),
    ],
)
def test_a_few_continuous_columns_are_curved_among_many_flags(curved, check_remedies, model):
    X, y = curved(900)
    towns = [f"town {code}" for code in np.random.default_rng(0).integers(70, size=len(y))]
    X = pd.DataFrame({"town": towns, "a": X[:, 0], "b": X[:, 1]})
    remedies = check_remedies(jr.diagnose(X, y, model=model, **QUICKLY), model, X, y)
    assert "splines of each continuous column" in remedies["more_features"].description
    for kind in ("more_features", "polynomial_features"):
        assert remedies[kind].helps
        # With fewer towns, the continuous columns lie elsewhere.
        some = (X.town < "town 3").to_numpy()
        assert clone(remedies[kind].estimator).fit(X[some], y[some]).score(X[some], y[some]) > 0.8


@given(arrays(float, (6, 4), elements=st.sampled_from([0.0, 1.0, 2.5])))
def test_a_column_is_continuous_if_it_has_over_two_values(X):
    expected = [j for j, column in enumerate(X.T) if len(set(column)) > 2]
    for table in (X, pd.DataFrame(X), sparse.csr_array(X), sparse.csc_matrix(X)):
        assert continuous_columns(table).tolist() == expected


def losses_by_epoch(X, y, network, **options):
    evaluator = set_up(X, y, QUICKLY | options, [network]).evaluator
    candidate = make_candidate(evaluator, network)
    return epoch_losses(evaluator, candidate, network_of(candidate))


def test_the_epochs_end_where_a_network_diverges(curved):
    X, y = curved()
    settings = {"solver": "sgd", "activation": "identity", "learning_rate_init": 0.2}
    losses = losses_by_epoch(3 * X, 10 * y, MLPRegressor(max_iter=2, **settings))
    assert 0 < losses.shape[1] < 20
    assert np.isfinite(losses).all()


def test_every_epoch_heeds_the_weights():
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.tile([0.0, 4.0], 60)
    network = MLPRegressor(hidden_layer_sizes=(2,), learning_rate_init=0.1, max_iter=10)
    losses = losses_by_epoch(X, y, network, sample_weight=np.tile([1e-3, 1.0], 60))
    # Without the weights it would settle on 2, and lose 4.
    assert losses[1, -1] < 0.5
