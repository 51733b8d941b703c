"""Real results, each worked out once, on tables whose names try to be markup."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

import justright as jr


@pytest.fixture(scope="session")
def wave():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 150)
    return pd.DataFrame({"面积": x}), pd.Series(
        np.sin(2 * x) + rng.normal(0, 0.2, 150), name="가격"
    )


@pytest.fixture(scope="session")
def regression(wave):
    return jr.diagnose(*wave, n_jobs=1)


@pytest.fixture(scope="session")
def underfit(wave):
    return jr.diagnose(*wave, model=Ridge(), n_jobs=1)


@pytest.fixture(scope="session")
def marked_up():
    X, y = make_moons(160, noise=0.3, random_state=0)
    X = pd.DataFrame(X, columns=["<b>bold</b> #0072b2", r"$\frac{$"])
    y = pd.Series(np.array(["_first", "<script>alert(1)</script>"])[y], name="[/red]\x1b[31m")
    return jr.diagnose(X, y, degrees=[1, 2, 3], n_jobs=1)


@pytest.fixture(scope="session")
def many_classes():
    rng = np.random.default_rng(0)
    y = np.arange(140) % 7
    X = rng.normal(size=(7, 3))[y] + rng.normal(0, 0.6, (140, 3))
    names = np.array([f"a class with a long name, number {k}" for k in range(7)])
    return jr.diagnose(X, names[y], model=GaussianNB(), n_jobs=1)


@pytest.fixture(scope="session")
def noise():
    rng = np.random.default_rng(0)
    return jr.diagnose(rng.normal(size=(120, 4)), 1e5 * rng.normal(size=120), n_jobs=1)


@pytest.fixture(scope="session")
def network(wave):
    model = MLPRegressor(hidden_layer_sizes=(8,), learning_rate_init=0.05, max_iter=20)
    return jr.diagnose(*wave, model=model, n_jobs=1)


@pytest.fixture(scope="session")
def selection(wave):
    X, y = wave
    return jr.select(X, 1e-5 * y, degrees=range(1, 13), lambdas="classic", n_jobs=1)


@pytest.fixture(scope="session")
def one_candidate(wave):
    return jr.select(*wave, degrees=[3], lambdas=[0], basis="plain", test_size=0, n_jobs=1)


@pytest.fixture(scope="session")
def compared(wave):
    return jr.select(*wave, models=[Ridge(), DecisionTreeRegressor(random_state=0)], n_jobs=1)


@pytest.fixture(scope="session")
def learning(wave):
    return jr.learning_curve(*wave, model=Ridge(), n_jobs=1)


@pytest.fixture(scope="session")
def depths(wave):
    tree = DecisionTreeRegressor(random_state=0)
    return jr.validation_curve(
        *wave, model=tree, param="max_depth", values=[1, 2, 4, 8, None], n_jobs=1
    )


@pytest.fixture(scope="session")
def decomposition(underfit):
    return underfit.decomposition


@pytest.fixture(
    params=[
        *("regression", "underfit", "marked_up", "many_classes", "noise", "network"),
        *("selection", "one_candidate", "compared", "learning", "depths", "decomposition"),
    ]
)
def result(request):
    return request.getfixturevalue(request.param)
