"""A model of each kind, ours and other libraries', predicts the same in a new process."""

import json
import pickle
import re
import subprocess
import sys
import typing
from inspect import signature

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import stats
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from xgboost import XGBClassifier

import justright as jr
from justright.cli import app
from justright.model_names import MODEL_NAMES
from justright.models.presets import named_model
from justright.persistence.kinds import KINDS, kind_of
from justright.table.encoding.encoders import Encoder

rng = np.random.default_rng(0)
N = 120
X = pd.DataFrame(
    {
        "size": rng.uniform(-2, 2, N),
        "age": np.where(rng.random(N) < 0.1, np.nan, rng.exponential(size=N) ** 3),
        "town": rng.choice(["north", "south", "east"], N),
        "remark": [f"{n % 11} rooms on {n % 13} floors" for n in range(N)],
        "sold": pd.date_range("2020-01-01", periods=N, freq="173h", tz="Asia/Tokyo"),
    }
)
AMOUNT = X["size"] ** 2 + (X["town"] == "north") + abs(rng.normal(0, 0.1, N))
GRADE = np.array(["low", "middle", "high"])[np.digitize(AMOUNT, [1, 2])]
PUBLIC = {name: getattr(jr, name) for name in jr.__all__}
PREDICTORS = [name for name in PUBLIC if name.endswith(("Regressor", "Classifier"))]


def prepared(*steps):
    return make_pipeline(jr.PrepareColumns(), *steps)


def made(kind):
    """A wrapper gets a polynomial to wrap."""
    if kind is jr.AdjustedClassifier:
        return kind(jr.PolynomialClassifier(), calibrate=True, shares=[0.2, 0.3, 0.5])
    return kind(jr.PolynomialRegressor()) if "regressor" in signature(kind).parameters else kind()


def ours():
    line, curve = prepared(jr.PolynomialRegressor()), prepared(jr.StepwiseRegressor())
    grades = [("a", prepared(jr.PolynomialClassifier())), ("b", prepared(jr.KernelClassifier()))]
    return {name: prepared(made(PUBLIC[name])) for name in PREDICTORS} | {
        "dropped": make_pipeline(
            jr.DropOutputs(jr.PrepareColumns(), ["age"]), jr.PolynomialRegressor(guard=True)
        ),
        "steps": make_pipeline(
            jr.KeepColumns(drop=X.columns[-1:]),
            jr.SelectColumns(2),
            jr.PrepareColumns().set_output(transform="pandas"),
            jr.ContinuousColumns(),
            jr.Adapter(jr.PolynomialRegressor(2)),
        ),
        "two classes": prepared(jr.StepwiseClassifier()),
        "vote": VotingRegressor([("a", line), ("gone", "drop"), ("b", curve)], weights=[1, 1, 3]),
        "class vote": VotingClassifier(grades, voting="soft"),
    }


def theirs():
    counts = np.full(3, N // 3)
    named = {f"{name} amount": named_model(name, None, N, False) for name in MODEL_NAMES}
    named |= {f"{name} grade": named_model(name, counts, N, False) for name in MODEL_NAMES}
    for name in ("forest amount", "forest grade"):
        named[name].set_params(n_estimators=3)
    for name in ("boosting amount", "boosting grade"):
        named[name].set_params(max_iter=3)
    splines = make_pipeline(jr.ContinuousColumns(), SplineTransformer())
    encoded = make_column_transformer((OneHotEncoder(), X.columns[2:3]), ("passthrough", ["size"]))
    # Ours inside theirs inside ours inside theirs.
    grid = {"adapter__estimator__alpha": [1]}
    search = GridSearchCV(prepared(jr.Adapter(Ridge())), grid, scoring="r2", cv=2)
    members = [("a", jr.KernelRegressor()), ("b", KNeighborsRegressor())]
    return {name: prepared(model) for name, model in named.items()} | {
        "splines": prepared(make_union(splines, "passthrough"), Ridge()),
        "columns": make_pipeline(encoded, Ridge()),
        "categories": make_pipeline(
            jr.KeepColumns(drop=["sold", "remark"]),
            HistGradientBoostingRegressor(max_iter=5, categorical_features=["town"]),
        ),
        "nested": TransformedTargetRegressor(search, func=np.arcsinh, inverse_func=np.sinh),
        "stack": prepared(StackingRegressor(members, cv=2)),
        "calibrated": CalibratedClassifierCV(prepared(jr.PolynomialClassifier()), cv=2),
        "lightgbm": prepared(lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)),
        "xgboost": prepared(jr.Adapter(XGBClassifier(n_estimators=5))),
        "catboost": prepared(CatBoostClassifier(5, verbose=0, allow_writing_files=False)),
        "smote": make_sampling_pipeline(jr.PrepareColumns(), SMOTE(), LogisticRegression()),
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, models = tmp_path_factory.mktemp("saved"), ours() | theirs()
    for name, model in models.items():
        y = AMOUNT > 2 if name == "two classes" else GRADE if is_classifier(model) else AMOUNT
        jr.save(model.fit(X, y), folder / f"{name}.json")
    return folder, models


NEW_PROCESS = """
import pathlib, pickle, sys
import justright

X, found = pickle.load(sys.stdin.buffer), {}
for path in pathlib.Path().glob("*.json"):
    model = justright.load(path)
    found[path.stem] = model.predict(X), getattr(model, "predict_proba", model.predict)(X)
pathlib.Path("found").write_bytes(pickle.dumps(found))
"""
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_each_model_predicts_the_same_in_a_new_process(saved):
    folder, models = saved
    rows = X.assign(size=X["size"] * 1.1)
    command = [sys.executable, "-c", NEW_PROCESS]
    subprocess.run(command, input=pickle.dumps(rows), cwd=folder, check=True)
    found = pickle.loads((folder / "found").read_bytes())
    for name, model in models.items():
        scores = getattr(model, "predict_proba", model.predict)(rows)
        np.testing.assert_array_equal(found[name][0], model.predict(rows), name, strict=True)
        np.testing.assert_array_equal(found[name][1], scores, name)


def test_the_command_line_predicts_the_same_with_each_of_ours(saved, tmp_path):
    folder, models = saved
    X.iloc[:, ::-1].to_csv(rows := tmp_path / "rows.csv", index=False)
    for name in [*ours(), "nested", "columns"]:
        words = ["predict", folder / f"{name}.json", rows, "-o", tmp_path / "found.parquet"]
        assert app(list(map(str, words)), standalone_mode=False) is None
        found = pd.read_parquet(tmp_path / "found.parquet")["prediction"].tolist()
        assert found == pytest.approx(models[name].predict(X).tolist()), name


def test_every_public_estimator_and_encoder_has_a_kind_that_is_tried(saved):
    estimators = [one for one in PUBLIC.values() if hasattr(one, "get_params")]
    assert [one for one in (*estimators, *typing.get_args(Encoder)) if not kind_of(one)] == []
    texts = "".join(path.read_text() for path in saved[0].glob("*.json"))
    assert set(KINDS) - set(re.findall(r'"kind": "(\w+)"', texts)) == set()


def test_ours_are_never_stored_by_class_path(saved):
    from skops.io import get_untrusted_types

    from justright.persistence.serialization import from_text

    for name in saved[1]:
        text = (saved[0] / f"{name}.json").read_text()
        assert "justright." not in text
        if external := json.loads(text)["external"]:
            assert "justright" not in str(get_untrusted_types(data=from_text(external["skops"])))


def test_a_loaded_vote_names_its_members_and_a_step_keeps_its_output(saved):
    vote = jr.load(saved[0] / "vote.json")
    assert list(vote.named_estimators_.values()) == [
        vote.estimators_[0],
        "drop",
        vote.estimators_[1],
    ]
    assert isinstance(jr.load(saved[0] / "steps.json")[:3].transform(X), pd.DataFrame)


WATCHED = """
from sklearn.linear_model import Ridge

class Watched(Ridge):
    pass
"""


def test_an_unknown_type_is_not_even_imported_until_it_is_allowed(tmp_path, monkeypatch):
    (tmp_path / "watched.py").write_text(WATCHED)
    monkeypatch.syspath_prepend(tmp_path)
    model = prepared(__import__("watched").Watched()).fit(X, AMOUNT)
    jr.save(model, tmp_path / "model.json")
    monkeypatch.delitem(sys.modules, "watched")
    with pytest.raises(jr.InputError, match=r"allow=\['watched.Watched'\]"):
        jr.load(tmp_path / "model.json")
    assert "watched" not in sys.modules
    loaded = jr.load(tmp_path / "model.json", allow=["watched.Watched"])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_known_library_does_not_vouch_for_all_that_it_holds(tmp_path):
    search = RandomizedSearchCV(Ridge(), {"alpha": stats.uniform()}, n_iter=1, cv=2)
    search.fit(X[["size"]], AMOUNT).reader = lightgbm.Dataset
    jr.save(search, tmp_path / "model.json")
    with pytest.raises(jr.InputError, match=r"lightgbm\.basic\.Dataset.*scipy\.stats"):
        jr.load(tmp_path / "model.json")


def test_another_version_of_a_library_gets_a_warning(saved, monkeypatch):
    version = lightgbm.__version__
    monkeypatch.setattr(lightgbm, "__version__", "99.0")
    with pytest.warns(UserWarning, match=f"saved with lightgbm {version}.* with lightgbm 99.0"):
        jr.load(saved[0] / "lightgbm.json")
