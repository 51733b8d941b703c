import csv
import json
import math
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import justright as jr

# Written by the first release. Never regenerate them: every later one must read them.
FORMAT_1 = Path(__file__).parent / "saved"
FIXTURES = ["bounded_regression", "raw_binary", "three_classes"]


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


@pytest.mark.parametrize("analysis", [jr.select, jr.diagnose])
@pytest.mark.parametrize("target", ["amount", "grade"])
def test_a_result_saves_the_fit_on_all_rows(tmp_path, analysis, target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=90), "town": rng.choice(["a", "b", "c"], 90), "k": 1})
    y = X["x"] ** 2 + rng.normal(0, 0.3, 90)
    result = analysis(X, y if target == "amount" else np.digitize(y, [0.3, 1]), ignore=["k"])
    final = getattr(result, "selection", result).final_model
    loaded = round_trip(result, tmp_path)
    method = "predict" if target == "amount" else "predict_proba"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(final, method)(X))
    assert loaded[-1].term_names_ == final[-1].term_names_
    assert repr(clone(loaded)) == repr(clone(final))


def test_anything_else_is_refused(tmp_path):
    X, y = np.arange(20.0)[:, None], np.arange(20.0)
    scaled = make_pipeline(StandardScaler(), jr.PolynomialRegressor()).fit(X, y)
    compared = jr.select(X, y, models=[Ridge()])
    for model in (Ridge().fit(X, y), scaled, compared, "model.json"):
        with pytest.raises(jr.InputError, match="Only a PolynomialRegressor"):
            jr.save(model, tmp_path / "model.json")
    with pytest.raises(jr.InputError, match="not been fitted"):
        jr.save(jr.PolynomialRegressor(), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def documented_inputs(encoder, cell):
    """One cell as numbers, following docs/saved-models.md."""
    flag = [cell == ""] * encoder["flag"]
    if encoder["kind"] == "number":
        return [float(cell) if cell else encoder["median"], *flag]
    if encoder["kind"] == "category":
        outputs = [cell == level for level in encoder["levels"]]
        other = not any(outputs) and cell != encoder["reference"] and not any(flag)
        outputs[0] |= other and encoder["usual"]
        return outputs + [other] * encoder["pool"] + flag
    seconds = encoder["median"]
    if cell:
        seconds = datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
    periods = {"year": 365.2425 * 86400, "week": 7 * 86400, "day": 86400}
    outputs = [(seconds - encoder["median"]) / periods["year"]]
    for part in encoder["parts"]:
        if part == "weekend":
            outputs.append(datetime.fromtimestamp(seconds, UTC).weekday() >= 5)
        else:
            outputs += [wave(math.tau * seconds / periods[part]) for wave in (math.sin, math.cos)]
    return outputs + flag


def documented_prediction(stored, row):
    """A number, or the probabilities, following docs/saved-models.md."""
    model, encoders = stored["model"], stored["prepare"]["columns"]["encoders"]
    x = [value for one in encoders for value in documented_inputs(one, row[one["column"]])]
    factors = {}
    for j, value in enumerate(x):
        factors[f"z{j}"] = z = (value - model["origin"][j]) / model["scale"][j]
        factors[f"tanh(z{j})"] = math.tanh(z / 2)
    terms = np.array([math.prod(factors[name] for name in term) for term in model["terms"]])
    if model["term_shift"] is not None:
        terms = (terms - model["term_shift"]) / model["term_spread"]
    scores = model["coefficients"] @ terms
    if guard := model["guard"]:
        line = guard["line"] @ terms[: 1 + len(x)]
        scores = np.clip(scores, line + guard["low"], line + guard["high"])
    if model["task"] == "regression":
        return scores[0]
    scores = np.append(0, scores) if len(scores) == 1 else scores
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@pytest.mark.parametrize("name", FIXTURES)
def test_format_1_means_what_the_docs_say(name, monkeypatch):
    monkeypatch.setattr("justright.models.polynomial.terms.basis.BOUNDED_PRODUCTS", 10_000)
    stored = json.loads((FORMAT_1 / f"{name}.json").read_text())
    with (FORMAT_1 / "rows.csv").open() as file:
        expected = [documented_prediction(stored, row) for row in csv.DictReader(file)]
    model = jr.load(FORMAT_1 / f"{name}.json")
    predict = getattr(model, "predict_proba", model.predict)
    found = predict(pd.read_csv(FORMAT_1 / "rows.csv"))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a justright model"),
        (lambda text: '{"verdict": "just_right"}', "not a justright model"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "Upgrade justright"),
        (lambda text: text.replace('["z0"], ["z1"]', '["z1"], ["z0"]'), '"terms" does not fit'),
        (lambda text: text.replace('"origin": [', '"origin": [NaN, '), '"origin" does not fit'),
        (lambda text: text.replace('"pool": true', '"pool": false'), '"prepare" does not fit'),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change((FORMAT_1 / "three_classes.json").read_text()))
    with pytest.raises(jr.InputError, match=message):
        jr.load(tmp_path / "bad.json")


def test_no_array_can_be_lost_or_shortened_unnoticed(tmp_path):
    stored = json.loads((FORMAT_1 / "three_classes.json").read_text())
    fields = stored["model"]
    lost = [{name: fields[name] for name in fields if name != gone} for gone in fields]
    arrays = [name for name in fields if isinstance(fields[name], list) and fields[name]]
    for damaged in lost + [fields | {name: fields[name][1:]} for name in arrays]:
        (tmp_path / "bad.json").write_text(json.dumps(stored | {"model": damaged}))
        with pytest.raises(jr.InputError, match="damaged"):
            jr.load(tmp_path / "bad.json")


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
    old = (FORMAT_1 / "raw_binary.json").read_bytes()
    (tmp_path / "model.json").write_bytes(old)
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},{n**1.5}\n" for n in range(40)))
    words = ["select", "t.csv", "--target", "y", "--save", "model.json"]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", KILLED_MIDWAY, *words], cwd=tmp_path, env=env
    )
    assert done.returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in tmp_path.glob(".*.tmp")] == [500]
    assert (tmp_path / "model.json").read_bytes() == old
