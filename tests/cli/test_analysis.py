import json
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import justright as jr
from justright.table.names import named_columns

SELECT = "select homes.csv --target price"
LINE = "diagnose homes.csv --target price --ignore street --degree 1"


def test_json_on_standard_output_is_the_library_result(run, homes):
    flags = "--degree 1,2 --degrees 3 --lambda 0.5 --lambdas 2,4 --basis plain --cv 3"
    found = run(f"{SELECT} {flags} --test-size 0.3 --random-state 7 --metric mae --json -").json
    expected = jr.select(
        homes.drop(columns="price"),
        homes["price"],
        degrees=[1, 2, 3],
        lambdas=[0.5, 2, 4],
        basis="plain",
        cv=3,
        test_size=0.3,
        random_state=7,
        metric="mae",
    )
    assert (found["rows"], found["target"], found["metric"]) == (120, "price", "mae")
    assert found["results"]["cv_loss"] == pytest.approx(expected.results["cv_loss"], rel=1e-9)


def test_the_classic_grid(run, homes):
    found = run(f"{SELECT} --degree 1 --basis plain --lambda classic --json -").json
    assert sorted(found["results"]["lam"]) == pytest.approx([0, *(0.01 * 2 ** np.arange(11))])


def test_a_streamed_file_gives_the_same_losses(run, homes):
    whole, parts = (run(f"{SELECT} --json - {flag}").json for flag in ("--no-stream", "--stream"))
    assert parts["cv_loss"] == pytest.approx(whole["cv_loss"], rel=1e-8)
    assert parts["target"] == "price"


def test_a_cluster_gives_the_same_losses(run, homes):
    from distributed import LocalCluster

    words = f"{SELECT} --degree 2 --lambda 1 --stream --json -"
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        found = run(words, "--scheduler", cluster.scheduler_address).json
        assert cluster.workers[0].state.executed_count > 0
    assert found["cv_loss"] == pytest.approx(run(words).json["cv_loss"], rel=1e-8)


def test_a_diagnosis_goes_to_every_output_and_can_fail_the_run(run, homes):
    Path("homes.csv").write_text("Sales of the year\n" + Path("homes.csv").read_text())
    words = f"{LINE} --fail-on no_signal --fail-on high-bias --json d.json --save m.json --html"
    outcome = run(words, "my report.html")
    found = json.loads(Path("d.json").read_text())
    assert (outcome.status, found["verdict"]) == (1, "high_bias")
    assert "HIGH BIAS" in outcome.out
    assert "title" in found["notes"][0]
    command = shlex.split(found["settings"]["command"])
    assert command == ["justright", *words.split(), "my report.html"]
    assert "--fail-on high-bias" in Path("my report.html").read_text()
    assert np.std(jr.load("m.json").predict(homes) - homes["price"]) < 0.2


def test_another_verdict_passes_and_the_best_model_predicts(run, homes):
    homes[["town", "area"]].to_csv("new.csv", index=False)
    outcome = run(f"{LINE} --fail-on high_variance --predict new.csv")
    assert outcome.status == 0
    header, *predictions = outcome.out.splitlines()
    assert header == "prediction"
    assert np.std(np.array(predictions, float) - homes["price"]) < 0.2
    assert "Best model: " in outcome.err


def test_several_models_are_compared_and_a_bare_one_gets_prepared_columns(run, homes):
    models = "--model ridge,KNN --model sklearn.tree:DecisionTreeRegressor"
    found = run(f"{SELECT} {models} --json -").json
    assert found["results"]["model"] == ["ridge", "KNN", "sklearn.tree:DecisionTreeRegressor"]
    assert None not in found["results"]["cv_loss"]
    assert "DecisionTreeRegressor was given prepared columns" in found["notes"][0]


@pytest.mark.parametrize(
    ("flags", "status", "line"),
    [
        ("-t price --fail-below r2=0.9 --fail-above rmse=0.5,mse=0.25", 0, ""),
        ("-t price --degree 1 --fail-below r2=0.9", 1, "The validation r2 is"),
        ("-t price --fail-above loss=0.001", 1, "above 0.001."),
        ("-t town --features street --fail-below AUC=0.8", 1, "The validation auc is"),
        ("-t town --metric f1 --fail-below f1=0.8", 0, ""),
        ("-t price --metric neg_max_error --fail-below neg_max_error=-0.01", 1, "below -0.01."),
        ("-t price --fail-below auc=0.8", 2, "rmse"),
    ],
)
def test_a_score_can_fail_the_run(run, homes, flags, status, line):
    outcome = run(f"select homes.csv {flags} --save m.json")
    assert (outcome.status, Path("m.json").exists()) == (status, True)
    assert line in outcome.err.splitlines()[-1]


SOUND_MODELS = """
from catboost import CatBoostRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

stack = StackingRegressor([("line", Ridge()), ("tree", DecisionTreeRegressor())], cv=2)
cat = CatBoostRegressor(iterations=30, depth=4, learning_rate=0.4, cat_features=("town",))
"""


@pytest.mark.parametrize(("model", "prepared"), [("stack", True), ("cat", False)])
def test_stacking_and_a_model_that_names_its_categories_work(run, homes, model, prepared):
    Path("sound_models.py").write_text(SOUND_MODELS)
    found = run(f"{SELECT} --model sound_models:{model} --cv 2 --json - --save m.json").json
    assert found["scores"]["cv"]["r2"] > 0.7
    assert any("prepared columns" in note for note in found["notes"]) == prepared
    assert run("predict m.json homes.csv -o p.csv").status == 0
    assert np.std(pd.read_csv("p.csv")["prediction"] - homes["price"]) < 1


def test_xgboost_takes_text_labels_and_predicts_them(run, homes):
    assert run("select homes.csv -t town --model xgboost:XGBClassifier --save m.json").status == 0
    assert run("predict m.json homes.csv -o p.csv").status == 0
    assert (pd.read_csv("p.csv")["prediction"] == homes["town"]).mean() > 0.9


OWN_MODEL = """
import os
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def terms(frame):
    assert list(frame.columns) == ["area", "town", "street"]
    os.write(1, b"chatter\\n")
    return frame[["area"]].assign(square=frame["area"] ** 2, south=frame["town"] == "south")

def make():
    return make_pipeline(FunctionTransformer(terms), Ridge(1e-3))
"""


def test_a_pipeline_gets_the_frame_untouched_and_cannot_spoil_the_json(run, homes):
    Path("own_model.py").write_text(OWN_MODEL)
    homes[["street", "price", "town", "area"]].to_csv("new.csv", index=False)
    outcome = run(
        "diagnose homes.csv -t price --model own_model:make --json - --predict new.csv -o p.csv",
        "--save=m.json",
    )
    assert outcome.json["cv_loss"]["value"] < 0.02
    assert "chatter" in outcome.err
    assert np.std(pd.read_csv("p.csv")["prediction"] - homes["price"]) < 0.2
    refused = run("predict m.json new.csv")
    assert (refused.status, refused.out) == (2, "")
    assert "--allow own_model.terms" in refused.err
    assert run("predict m.json new.csv --allow own_model.terms").out == Path("p.csv").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select nothing.csv -t price", "Cannot read nothing.csv"),
        ("select homes.csv -t prize", 'Did you mean "price"'),
        (f"{SELECT} --features area,tonw", 'Did you mean "town"'),
        (f"{SELECT} --features price", "No column is left"),
        (f"{SELECT} --groups price", "--groups cannot be the target"),
        (f"{SELECT} --degree two", "--degree takes whole numbers"),
        (f"{SELECT} --lambda -1", "zero or more"),
        (f"{SELECT} --model forrest", "no model named"),
        (f"{SELECT} --model no_such_module:model", "Cannot load the model"),
        (f"{SELECT} --model math:pi", "not a scikit-learn estimator"),
        (f"{SELECT} --model tree --degree 2", "but not both"),
        (f"{SELECT} --fail-below 0.8", "SCORE=LIMIT"),
        (f"{SELECT} --json /dev/fd/999", "Bad file descriptor"),
        (f"{SELECT} --json homes.csv", "write over the input"),
        (f"{SELECT} --html soft.csv", "write over the input"),
        (f"{SELECT} --save hard.csv", "write over the input"),
        (f"{SELECT} --json a.out --html ./a.out", "both write to"),
        (f"{SELECT} --json nowhere/a.json", "there is no folder"),
        (f"{SELECT} --html .", "is a folder"),
        (f"{SELECT} --save -", "cannot write to standard output"),
        (f"{LINE} --fail-on bad", "--fail-on takes high_bias"),
        (f"{LINE} --output p.csv", "goes with --predict"),
        (f"{LINE} --predict homes.csv --json -", "both write to standard output"),
        (f"{LINE} --predict homes.csv -o p.xlsx", ".csv or .parquet"),
        ("diagnose homes.csv -t price --model tree,svm", "takes one --model"),
        ("predict homes.csv homes.csv", "not a justright model"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, homes, words, message):
    Path("soft.csv").symlink_to("homes.csv")
    Path("hard.csv").hardlink_to("homes.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(words)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_ambiguous_target_is_not_taken_for_classes(run):
    Path("t.csv").write_text("x,y\n" + "".join(f'{n},"1,{100 + n % 9}"\n' for n in range(50)))
    outcome = run("select t.csv -t y")
    assert outcome.status == 2
    assert "--decimal" in outcome.err


def test_a_crash_does_not_look_like_a_verdict(run, homes, monkeypatch):
    monkeypatch.setattr("justright.api.select.select", lambda *_, **__: 1 / 0)
    outcome = run(SELECT)
    assert (outcome.status, outcome.err.count("\n")) == (3, 1)
    assert "ZeroDivisionError" in outcome.err


@given(st.permutations(["a", "b", "size, m2", "x,y,z", "Last"]), st.integers(1, 5))
def test_a_list_of_columns_copes_with_commas_in_names(names, count):
    assert named_columns([",".join(names[:count])], sorted(names)) == names[:count]
    assert named_columns([name.upper() for name in names], sorted(names)) == names


@pytest.mark.parametrize(
    ("flags", "page", "has_browser"),
    [([], "justright-report.html", True), (["--html", "my #1.html"], "my #1.html", False)],
)
def test_open_shows_the_finished_page(run, homes, monkeypatch, flags, page, has_browser):
    shown = {}

    def browser(address):
        shown[address] = Path(page).read_text()
        os.write(1, b"browser chatter")
        return has_browser

    monkeypatch.setattr("webbrowser.open", browser)
    outcome = run(f"{SELECT} --degree 1 --json - --open", *flags)
    assert outcome.json["degree"] == 1
    assert "</html>" in shown[Path(page).resolve().as_uri()]
    assert ("Found no browser" in outcome.err) != has_browser


def test_a_leak_fails_the_build_unless_it_is_trusted(run):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    pd.DataFrame({"x": x, "cents": 100 * (x + noise), "y": x + noise}).to_csv("t.csv", index=False)
    words = "diagnose t.csv --target y --degree 1 --fail-on leakage"
    assert run(f"{words} --json d.json --html d.html").status == 1
    assert json.loads(Path("d.json").read_text())["leaks"] == ["cents"]
    assert "gives the target away" in Path("d.html").read_text()
    assert run(f"{words} --trust cents").status == 0
