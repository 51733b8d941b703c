import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import justright as jr


def round_trip(model, folder):
    jr.save(model, folder / "model.json")
    json.loads((folder / "model.json").read_text(), parse_constant=pytest.fail)
    return jr.load(folder / "model.json")


@given(
    degree=st.integers(1, 3),
    basis=st.sampled_from(["plain", "bounded"]),
    standardize=st.booleans(),
    guard=st.booleans(),
    n_classes=st.sampled_from([0, 2, 3]),
    n_new=st.sampled_from([1, 7, 300]),
)
def test_a_loaded_model_is_the_same_to_the_last_bit(
    tmp_path_factory, degree, basis, standardize, guard, n_classes, n_new
):
    rng = np.random.default_rng(degree)
    X = np.column_stack([rng.normal(3, 2, (80, 3)), rng.integers(0, 2, (80, 2))])
    kind = jr.PolynomialClassifier if n_classes else jr.PolynomialRegressor
    y = rng.integers(n_classes, size=80) if n_classes else rng.normal(size=80)
    model = kind(degree, 0.5, basis, standardize, guard=guard).fit(X, y)
    loaded = round_trip(model, tmp_path_factory.mktemp("saved"))
    assert type(loaded) is kind
    assert loaded.get_params() == model.get_params()
    assert loaded.term_names_ == model.term_names_
    np.testing.assert_array_equal(loaded.coef_, model.coef_)
    np.testing.assert_array_equal(loaded.intercept_, model.intercept_)
    far = rng.normal(0, 20, (n_new, 5))
    method = "decision_function" if n_classes else "predict"
    np.testing.assert_array_equal(getattr(loaded, method)(far), getattr(model, method)(far))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 7], np.int8),
        np.array([0.0, 1.0]),
        np.array(["1", "예"]),
        np.array(["007", "7"], object),
        np.array(["2020-01-31", "2021-01-31"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_classes_keep_their_type(tmp_path, labels):
    X = pd.DataFrame({"size": np.arange(20.0)})
    loaded = round_trip(jr.PolynomialClassifier().fit(X, labels.repeat(10)), tmp_path)
    np.testing.assert_array_equal(loaded.predict(X[::19]), labels, strict=True)
    assert loaded.term_names_ == ["size"]


def test_sparse_input_and_the_cost_history_are_kept(tmp_path):
    X = sparse.random_array((60, 300), density=0.05, random_state=0).tocsr()
    y = X @ np.arange(300.0)
    model = make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor()).fit(X, y)
    np.testing.assert_array_equal(round_trip(model, tmp_path).predict(X), model.predict(X))
    model = jr.PolynomialRegressor(solver="gradient_descent").fit(X.toarray()[:, :2], y)
    np.testing.assert_array_equal(round_trip(model, tmp_path).cost_history_, model.cost_history_)


@pytest.mark.parametrize("target", ["amount", "grade"])
def test_a_selection_saves_the_fit_on_all_rows(tmp_path, target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=90), "town": rng.choice(["a", "b", "c"], 90), "k": 1})
    y = X["x"] ** 2 + rng.normal(0, 0.3, 90)
    result = jr.select(X, y if target == "amount" else np.digitize(y, [0.3, 1]), ignore=["k"])
    final = result.final_model
    loaded = round_trip(result, tmp_path)
    method = "predict" if target == "amount" else "predict_proba"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(final, method)(X))
    assert loaded[-1].term_names_ == final[-1].term_names_
    assert repr(clone(loaded)) == repr(clone(final))


def test_a_diagnosis_saves_the_advised_model(tmp_path):
    X = np.random.default_rng(0).uniform(-2, 2, (150, 1))
    diagnosis = jr.diagnose(X, X[:, 0] ** 2, degrees=1)
    assert round_trip(diagnosis, tmp_path).predict([[1.5]]) == pytest.approx(2.25, abs=0.05)
    assert round_trip(diagnosis.selection, tmp_path).degree == 1


def test_a_diagnosis_of_predictions_has_no_model_to_save(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    diagnosis = jr.diagnose(x[:, None], x + noise, predictions=x, split=["train", "cv"] * 50)
    with pytest.raises(jr.InputError, match="predictions were given"):
        jr.save(diagnosis, tmp_path / "model.json")


def test_what_cannot_be_loaded_is_not_saved(tmp_path):
    nameless = make_pipeline(FunctionTransformer(lambda X: X), Ridge()).fit([[0], [1]], [0, 1])
    for model, message in [
        (jr.PolynomialRegressor(), "not been fitted"),
        (Ridge(), "not been fitted"),
        ("model.json", "not str"),
        (nameless, "cannot be saved.*lambda"),
    ]:
        with pytest.raises(jr.InputError, match=message):
            jr.save(model, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


KILLED_MIDWAY = """
import resource, signal
from justright.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_killed_save_leaves_the_old_file_whole(tmp_path):
    old = b"an earlier model"
    (tmp_path / "model.json").write_bytes(old)
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},{n**1.5}\n" for n in range(40)))
    words = ["select", "t.csv", "--target", "y", "--save", "model.json"]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", KILLED_MIDWAY, *words],
        cwd=tmp_path,
        env=env,
        capture_output=True,
    )
    assert done.returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in tmp_path.glob(".*.tmp")] == [500]
    assert (tmp_path / "model.json").read_bytes() == old
