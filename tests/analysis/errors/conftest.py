import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """600 rows, where y is linear in "a" and "b" with noise of 1. The other columns are idle."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "idle"])
    X["town"] = rng.choice(["Lima", "Oslo", "Rome"], 600)
    return X, (2 * X.a - X.b + rng.normal(size=600)).to_numpy()
