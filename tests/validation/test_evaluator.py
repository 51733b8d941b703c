"""Comparisons between results stay paired, and no fit is made twice."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import justright as jr
from justright.api.setup import set_up
from justright.validation.user_model import make_candidate


@pytest.mark.parametrize("groups", [None, np.arange(5000) // 2])
@pytest.mark.parametrize("rows", [300, 5000])
def test_a_model_on_one_fold_ties_with_itself_on_all(curved, rows, groups):
    options = {"n_jobs": 1, "groups": None if groups is None else groups[:rows]}
    evaluator = set_up(*curved(rows), options, [Ridge()], test_size=0.2).evaluator
    whole = evaluator.evaluate(make_candidate(evaluator, Ridge()))
    (part,) = evaluator.evaluate_all([make_candidate(evaluator, Ridge())], "One fold", [0])
    assert part.folds == [0]
    assert part.units.minus(whole.units) == pytest.approx((0, 0), abs=1e-12)


def test_each_shuffle_pools_the_same_rows(curved):
    splits = set_up(*curved(1400), {"n_jobs": 1}, test_size=0.2).evaluator.splits
    np.testing.assert_array_equal(splits.again(1).unit, splits.unit)


@pytest.mark.parametrize("model", [Ridge(2), jr.PolynomialRegressor(lam=2, standardize=False)])
def test_out_of_fold_predictions_are_scikit_learns(curved, model):
    X, y = curved()
    folds = KFold(4, shuffle=True, random_state=0)
    evaluator = set_up(X, y, {"cv": folds}, [model]).evaluator
    predictions = evaluator.evaluate(make_candidate(evaluator, model)).predictions
    np.testing.assert_allclose(predictions.values, cross_val_predict(Ridge(2), X, y, cv=folds))


def test_a_candidate_keeps_the_folds_that_it_has_met(curved):
    fits = []

    class Counted(Ridge):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    evaluator = set_up(*curved(), {"n_jobs": 1}, [Counted()]).evaluator
    candidate = make_candidate(evaluator, Counted())
    evaluator.evaluate_all([candidate], "Two folds", [0, 1])
    assert (len(evaluator.evaluate(candidate).folds), len(fits)) == (5, 5)


@pytest.mark.parametrize(
    "model",
    [RandomForestRegressor(8, random_state=0), LGBMRegressor(n_estimators=8, n_jobs=1, verbose=-1)],
)
def test_trees_grown_in_threads_are_those_of_plain_fits(curved, model):
    X, y = curved(2000)
    folds = KFold(4, shuffle=True, random_state=0)
    evaluator = set_up(X, y, {"cv": folds, "n_jobs": 2}, [model], n_fits=100).evaluator
    candidate = make_candidate(evaluator, model)
    predictions = evaluator.evaluate(candidate).predictions
    assert evaluator.workers.backend == "threading"
    np.testing.assert_allclose(predictions.values, cross_val_predict(model, X, y, cv=folds))
    fitted = evaluator.fit(candidate)
    assert fitted.n_jobs == model.n_jobs
    np.testing.assert_array_equal(fitted.predict(X), clone(model).fit(X, y).predict(X))


@pytest.mark.parametrize(("given", "used"), [(None, 1), (2, 2)])
def test_a_small_tables_booster_gets_one_thread_unless_it_asks_for_more(curved, given, used):
    model = LGBMRegressor(n_estimators=1, n_jobs=given)
    evaluator = set_up(*curved(), {"n_jobs": 2}, [model]).evaluator
    fitted = evaluator.fit(make_candidate(evaluator, model))
    assert (fitted.booster_.params["num_threads"], fitted.n_jobs) == (used, given)
