import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """Public data whose licences keep it out of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def curved():
    """Draws y = x0 + x1² + noise of variance 0.25, beside an idle column."""

    def draw(rows=200, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (rows, 3))
        return X, X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=rows)

    return draw


@pytest.fixture(scope="session")
def shops():
    """Draws a frame with a category, an idle column and groups of four rows."""

    def draw(rows=240, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.uniform(-2, 2, (rows, 4)), columns=["a", "b", "c", "idle"])
        X = X.assign(city=rng.choice(["x", "y", "z"], rows), shop=np.arange(rows) // 4)
        y = X.a + X.b**2 + 1.5 * X.c + (X.city == "x") + 0.5 * rng.normal(size=rows)
        return X, y.to_numpy()

    return draw


def _predictions(model, X, y):
    model = clone(model)
    seeds = {name: 0 for name in model.get_params() if name.endswith("random_state")}
    with warnings.catch_warnings(action="ignore"):
        return model.set_params(**seeds).fit(X, y).predict(X)


@pytest.fixture(scope="session")
def check_remedies():
    """Each estimator is unfitted, takes X, and is what pasting its code gives. Returns by kind."""

    def check(diagnosis, model, X, y):
        assert not [note for note in diagnosis.notes if "failed" in note]
        gains = [remedy.gain.value for remedy in diagnosis.remedies]
        assert gains == sorted(gains, reverse=True)
        for remedy in diagnosis.remedies:
            if remedy.kind == "more_rows":
                assert remedy.estimator is None
                continue
            with pytest.raises(NotFittedError):
                check_is_fitted(remedy.estimator)
            pasted = {"model": model}
            exec(remedy.code, pasted)
            np.testing.assert_array_equal(
                _predictions(pasted["model"], X, y), _predictions(remedy.estimator, X, y)
            )
        return {remedy.kind: remedy for remedy in diagnosis.remedies}

    return check
