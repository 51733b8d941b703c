"""The variance that is reported, beside that of refits on fresh draws."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import justright as jr

ROWS, COLUMNS = 400, 20


def draw(rng):
    """Two classes of fixed sizes, as stratified folds keep them."""
    y = np.arange(ROWS) % 2
    return rng.normal(size=(ROWS, COLUMNS)) + 0.4 * (y[:, None] - 0.5), y


@pytest.mark.parametrize("lam", [400, 4000])
@pytest.mark.parametrize("is_built_in", [True, False])
def test_variance_under_a_heavy_penalty_is_that_of_fresh_draws(lam, is_built_in):
    rng, oracle = np.random.default_rng(0), LogisticRegression(C=1 / lam)
    unseen, _ = draw(rng)
    scores = np.array([oracle.fit(*draw(rng)).decision_function(unseen) for _ in range(60)])
    truth = np.logaddexp(0, scores).mean() - np.logaddexp(0, scores.mean(axis=0)).mean()
    model = jr.PolynomialClassifier(1, lam=lam, standardize=False) if is_built_in else oracle
    parts = [jr.decompose(*draw(rng), model=model, baseline=0.4, n_jobs=1) for _ in range(3)]
    assert np.mean([each.variance.value for each in parts]) == pytest.approx(truth, rel=0.3)
