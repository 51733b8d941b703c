"""A result is settled when the call returns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import justright as jr


def straight(rows=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, X @ [1, -2, 1] + 0.5 * rng.normal(size=rows)


def last_model(result):
    return result.best_model if isinstance(result, jr.Diagnosis) else result.final_model


ANALYSES = {
    "diagnose": lambda X, y, model, **more: jr.diagnose(X, y, model=model, n_jobs=1, **more),
    "select": lambda X, y, model, **more: jr.select(X, y, models=[model], n_jobs=1, **more),
    "polynomial": lambda X, y, model, **more: jr.select(X, y, n_jobs=1, **more),
}


@pytest.mark.parametrize("table", [np.array, pd.DataFrame])
@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_later_changes_to_the_arguments_do_not_reach_the_last_model(analysis, table):
    rows, target = straight()
    X, y, weights, model = table(rows.copy()), target.copy(), np.ones(len(target)), Ridge()
    result = analysis(X, y, model, sample_weight=weights)
    X[:], y[:], weights[5:] = 1, 0, 0
    model.set_params(alpha=1e6)
    assert np.mean((last_model(result).predict(table(rows)) - target) ** 2) < 0.3


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_a_pickled_result_still_gives_its_last_model(curved, analysis):
    X, y = curved()
    copy = pickle.loads(pickle.dumps(analysis(X, y, Ridge())))
    np.testing.assert_array_equal(
        last_model(copy).predict(X), last_model(analysis(X, y, Ridge())).predict(X)
    )


def test_showing_a_result_fits_nothing(curved, monkeypatch):
    X, y = curved()
    d = jr.diagnose(X[:, 1:2], y, model=DecisionTreeRegressor(max_depth=3), n_jobs=1)
    fits = []
    monkeypatch.setattr(DecisionTreeRegressor, "fit", lambda *given, **_: fits.append(given))
    assert "Underfit" in d._repr_html_()
    assert str(d) and d.to_dict()
    assert fits == []


def test_only_the_model_that_takes_no_weights_is_said_to():
    models = [Ridge(), KNeighborsRegressor()]
    found = jr.select(*straight(), models=models, sample_weight=np.linspace(1, 2, 200))
    (note,) = [note for note in found.notes if "weights" in note]
    assert note.startswith("KNeighborsRegressor takes no")


@pytest.mark.parametrize("model", [Ridge(3000), DecisionTreeRegressor()], ids=["stiff", "loose"])
def test_a_time_budget_does_not_change_the_variance(model):
    options = {"model": model, "baseline": 0.25, "n_jobs": 1}
    free, hurried = (jr.diagnose(*straight(), time_budget=s, **options) for s in (None, 1e-6))
    assert hurried.verdict == free.verdict
    assert hurried.decomposition.variance == free.decomposition.variance
    np.testing.assert_array_equal(hurried.curve.cv_losses, free.curve.cv_losses)


def test_one_failing_fold_does_not_cost_the_remedies(curved):
    X, y = curved(300)
    X = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        area=["islet", *["town", "coast"] * 149, "town"]
    )
    encode = make_column_transformer((OneHotEncoder(), ["area"]), remainder="passthrough")
    d = jr.diagnose(X, y, model=make_pipeline(encode, Ridge()), test_size=0, n_jobs=1)
    assert any("failed in some folds" in note for note in d.notes)
    assert "polynomial_features" in [remedy.kind for remedy in d.remedies if remedy.helps]
    assert len(d.curve.sizes) > 3
