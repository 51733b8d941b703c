"""Parameters that only help together."""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1

import justright as jr


def test_a_booster_is_tuned_in_several_parameters_at_once(check_remedies):
    X, y = make_friedman1(3600, n_features=6, noise=2, random_state=0)
    (X, unseen), (y, truth) = np.split(X, [600]), np.split(y, [600])
    model = LGBMRegressor(n_estimators=40, learning_rate=0.5, min_child_samples=3, verbose=-1)
    d = jr.diagnose(X, y, model=model, keep_model=True, n_jobs=1, cv=3)
    remedies = check_remedies(d, model, X, y)

    def loss(estimator):
        return np.mean((estimator.fit(X, y).predict(unseen) - truth) ** 2)

    alone = min(loss(remedies[kind].estimator) for kind in ("smaller_model", "increase_lambda"))
    assert d.next_step.kind == "tune"
    assert loss(d.next_step.estimator) < 0.95 * alone
