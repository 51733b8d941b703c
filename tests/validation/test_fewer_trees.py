"""A forest's loss, from a third of its trees."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_score

from justright.api.setup import set_up
from justright.validation.refits import job
from justright.validation.user_model import make_candidate

FOLDS = KFold(2)


def evaluated(model, X, y, **options):
    evaluator = set_up(X, y, {"cv": FOLDS, **options}, [model]).evaluator
    candidate = make_candidate(evaluator, model)
    return evaluator, evaluator.evaluate_all([candidate], "", fewer_trees=True)[0]


def refitted(model, X, y, scoring="neg_mean_squared_error"):
    return -cross_val_score(model, X, y, cv=FOLDS, scoring=scoring).mean()


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    return X, X[:, 0] + rng.normal(size=2000)


def test_it_is_far_nearer_to_the_whole_forests_loss_than_the_few_trees_are(noisy):
    def forest(n_trees):
        # Trees of a few rows each disagree widely, so their number matters.
        return RandomForestRegressor(n_trees, max_samples=20, random_state=0)

    _, result = evaluated(forest(96), *noisy)
    whole, few = (refitted(forest(n_trees), *noisy) for n_trees in (96, 32))
    assert result.loss.value != pytest.approx(whole, rel=1e-9)
    assert abs(result.loss.value - whole) < abs(few - whole) / 2


def test_the_whole_forest_is_grown_where_too_much_would_be_extrapolated(noisy, monkeypatch):
    monkeypatch.setattr(job, "MOST_EXTRAPOLATED", 1e-6)
    model = RandomForestRegressor(64, max_samples=20, random_state=0)
    assert evaluated(model, *noisy)[1].loss.value == pytest.approx(refitted(model, *noisy))


def test_an_exact_result_is_never_taken_from_a_rough_one(noisy):
    model = RandomForestRegressor(64, max_samples=20, random_state=0)
    evaluator, rough = evaluated(model, *noisy)
    assert evaluator.evaluate(rough.candidate).loss.value == pytest.approx(refitted(model, *noisy))


def test_labels_are_scored_on_the_whole_forest(noisy):
    X, y = noisy[0], noisy[1] > 0
    model = RandomForestClassifier(64, max_samples=20, random_state=0)
    _, result = evaluated(model, X, y, metric="accuracy")
    assert result.loss.value == pytest.approx(1 + refitted(model, X, y, "accuracy"))
