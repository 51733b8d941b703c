"""Proposals get only as many folds as could change what is said of them."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from justright.api.setup import set_up
from justright.remedies.halving import successive_halving
from justright.remedies.proposal import Proposal
from justright.validation.incumbent import Incumbent
from justright.validation.user_model import make_candidate

X, Y = make_friedman1(3000, n_features=5, random_state=0)
FOLDS = KFold(5, shuffle=True, random_state=0)


def tree(depth=5, **settings):
    return DecisionTreeRegressor(max_depth=depth, random_state=0, **settings)


def race(monkeypatch, model, other, fit_seconds=0, **options):
    """The other model's number of folds, and its loss as a multiple of the first one's."""
    monkeypatch.setattr("justright.validation.incumbent.CHEAP_CELLS", 0)
    evaluator = set_up(X, Y, {"n_jobs": 1} | (options or {"cv": FOLDS}), [model]).evaluator
    evaluator.budget.fit_seconds = fit_seconds
    result = evaluator.evaluate(make_candidate(evaluator, model))
    base = Incumbent.of(evaluator, result, evaluator.scorer.constant)
    proposal = Proposal("larger_model", "", result.candidate.but(other))
    found = successive_halving(evaluator, [proposal], base)[proposal]
    return len(found.folds), np.exp(base.compare(found).value)


def plain_ratio(model, other):
    losses = [np.mean((cross_val_predict(m, X, Y, cv=FOLDS) - Y) ** 2) for m in (model, other)]
    return losses[1] / losses[0]


def test_a_proposal_that_is_ahead_meets_every_fold(monkeypatch):
    n_folds, ratio = race(monkeypatch, tree(), tree(6))
    assert (n_folds, ratio) == (5, pytest.approx(plain_ratio(tree(), tree(6))))


def test_one_that_is_a_little_behind_stops_early(monkeypatch):
    other = tree(min_samples_leaf=50)
    assert race(monkeypatch, tree(), other)[0] <= 2
    assert 1 < plain_ratio(tree(), other) < 1.1


@pytest.mark.parametrize(("fit_seconds", "expected"), [(0, 5), (1, 2)])
def test_a_slow_models_settled_gain_stops_early(monkeypatch, fit_seconds, expected):
    n_folds, ratio = race(monkeypatch, tree(1), tree(7), fit_seconds)
    assert (n_folds, ratio) == (expected, pytest.approx(plain_ratio(tree(1), tree(7)), rel=0.1))


def test_a_small_gain_that_is_precise_stops_early(monkeypatch):
    model, other = Ridge(alpha=8), Ridge(alpha=4)
    n_folds, ratio = race(monkeypatch, model, other)
    assert (n_folds, ratio) == (1, pytest.approx(plain_ratio(model, other), abs=0.01))


def test_one_stretch_of_time_settles_nothing(monkeypatch):
    assert race(monkeypatch, tree(1), tree(7), 1, time=np.arange(len(Y)))[0] == 5
