import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import justright as jr


def exactly(source):
    return pd.read_csv(source, converters={"prediction": float})


@pytest.fixture
def saved(run, homes):
    assert run("select homes.csv -t price --groups street --save m.json").status == 0
    return jr.load("m.json")


def test_columns_are_matched_by_name_and_numbers_round_trip(run, homes, saved):
    rows = homes[["town", "area"]].iloc[::-1]
    rows.assign(extra="x").rename(columns=str.upper).to_csv("new.csv", index=False)
    found = exactly(io.StringIO(run("predict m.json new.csv").out))
    assert list(found) == ["prediction"]
    np.testing.assert_array_equal(found["prediction"], saved.predict(rows))
    assert np.std(found["prediction"] - homes["price"].to_numpy()[::-1]) < 0.2


def test_columns_that_only_steer_the_validation_are_not_needed(run, homes):
    parts = np.resize(["train", "train", "cv", "test"], 120)
    homes.assign(part=parts, day=np.arange(120) * 1.5).to_csv("more.csv", index=False)
    homes[["area", "town"]].to_csv("new.csv", index=False)
    for flags in (
        "--split part --sample-weight day --ignore street",
        "--time day --ignore day,part,street",
    ):
        assert run(f"select more.csv -t price --degree 2 {flags} --save m.json").status == 0
        found = exactly(io.StringIO(run("predict m.json new.csv").out))
        assert np.std(found["prediction"] - homes["price"]) < 0.2


def test_unseen_labels_are_reported_and_stop_the_run_if_they_are_most(run, homes, saved):
    homes.replace({"north": "N", "south": "S"}).to_csv("new.csv", index=False)
    refused = run("predict m.json new.csv")
    assert (refused.status, refused.out) == (2, "")
    assert '"town" has labels unseen in training in 120 cells' in refused.err
    homes.assign(town=["west", *homes["town"][1:]]).to_csv("new.csv", index=False)
    reported = run("predict m.json new.csv")
    assert reported.status == 0
    assert '1 cell: "west"' in reported.err


def test_a_missing_column_is_named(run, homes, saved):
    homes[["town", "street"]].to_csv("new.csv", index=False)
    outcome = run("predict m.json new.csv -o p.csv")
    assert (outcome.status, Path("p.csv").exists()) == (2, False)
    assert '"area"' in outcome.err


def test_a_model_without_a_preparation_takes_truths_but_no_gaps(run, homes):
    X = pd.DataFrame({"area": homes["area"], "south": homes["town"] == "south"})
    model = jr.PolynomialRegressor(2).fit(X, homes["price"])
    jr.save(model, "m.json")
    X[["south", "area"]].to_parquet("new.parquet")
    found = exactly(io.StringIO(run("predict m.json new.parquet").out))
    np.testing.assert_allclose(found["prediction"], model.predict(X))
    Path("gaps.csv").write_text("area,south\n1,0\n2,\n")
    outcome = run("predict m.json gaps.csv")
    assert outcome.status == 2
    assert '"south" has missing values' in outcome.err


def test_an_empty_row_keeps_its_place(run, saved):
    Path("new.csv").write_text("area,town\n2,north\n,\n0,south\n")
    found = exactly(io.StringIO(run("predict m.json new.csv").out))["prediction"]
    assert len(found) == 3
    assert [found[0], found[2]] == pytest.approx([12, 2], abs=0.3)


@pytest.mark.parametrize(("output", "read"), [("p.csv", exactly), ("p.parquet", pd.read_parquet)])
def test_a_stream_is_predicted_part_by_part(run, homes, saved, output, read, monkeypatch):
    monkeypatch.setattr("justright.cli.predictions.BATCH_ROWS", 25)
    Path("parts").mkdir()
    for number in range(3):
        homes[40 * number : 40 * number + 40].to_parquet(f"parts/{number}.parquet", index=False)
    assert run(f"predict m.json parts --stream -o {output}").status == 0
    np.testing.assert_allclose(read(output)["prediction"], saved.predict(homes), atol=1e-12)
    assert run("predict m.json parts -o parts/0.parquet").status == 2


def test_a_file_without_a_header_may_hold_the_target_or_not(run, homes):
    homes[["price", "area", "street"]].to_csv("with.csv", header=False, index=False)
    homes[["area", "street"]].to_csv("without.csv", header=False, index=False)
    run("select with.csv -t first --features 2 --save m.json")
    for name in ("with.csv", "without.csv"):
        found = exactly(io.StringIO(run(f"predict m.json {name}").out))
        assert np.std(found["prediction"] - 3 * homes["area"] ** 2) < 0.4


def test_no_spreadsheet_splits_a_name_in_the_header(run):
    table = pd.DataFrame({"x": np.arange(20.0), "y": np.repeat(["a;=1+1", "b"], 10)})
    jr.save(jr.PolynomialClassifier().fit(table[["x"]], table["y"]), "m.json")
    table[["x"]].to_csv("new.csv", index=False)
    header = run("predict m.json new.csv").out.splitlines()[0]
    assert header == 'prediction,"probability_a;=1+1",probability_b'


def test_labels_stay_text_in_a_spreadsheet(run):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-4", 'a,"b"']
    table = pd.DataFrame({"x": np.repeat(np.arange(5.0), 10), "y": np.repeat(labels, 10)})
    jr.save(jr.PolynomialClassifier(lam=1e-3).fit(table[["x"]], table["y"]), "m.json")
    table[::10].to_csv("new.csv", index=False)
    header, *rows = csv.reader(io.StringIO(run("predict m.json new.csv").out))
    assert [row[0] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-4", 'a,"b"']
    for label, row in zip(labels, rows, strict=True):
        assert float(row[header.index(f"probability_{label}")]) > 0.9
    run("predict m.json new.csv -o p.parquet")
    assert pd.read_parquet("p.parquet")["prediction"].tolist() == labels


def test_a_model_of_an_array_takes_columns_by_position(run):
    X = np.random.default_rng(0).normal(size=(20, 2))
    jr.save(jr.PolynomialRegressor(lam=0).fit(X, X @ [-1, 10]), "m.json")
    Path("new.csv").write_text("a,b\n3,0\n1,2\n")
    assert list(map(float, run("predict m.json new.csv").out.split()[1:])) == pytest.approx(
        [-3, 19]
    )
    Path("new.csv").write_text("a,b\n3,\n1,2\n")
    assert run("predict m.json new.csv").status == 2


def test_files_as_their_owners_saved_them_go_from_training_to_prediction(run, public_data):
    for entry in json.loads((public_data / "wild" / "manifest.json").read_text()):
        file = [
            str(public_data / "wild" / entry["file"]),
            "--encoding",
            entry.get("encoding", "utf-8"),
        ]
        found = run("select --degree 1 --save m.json --json -", *file, "-t", entry["target"]).json
        assert 0.9 * entry["rows"] < found["rows"] <= entry["rows"], entry["file"]
        predicted = pd.read_csv(io.StringIO(run("predict m.json", *file).out))
        assert predicted["prediction"].notna().sum() >= entry["rows"], entry["file"]


@pytest.mark.parametrize(
    "codes", [["$5", "$10", "$20"], ["01/02/2020", "13/02/2020", "20/02/2020"], ["1,5", "2", "2,5"]]
)
def test_categories_that_spell_numbers_or_dates_are_recognized_later(run, codes):
    table = pd.DataFrame({"code": codes * 20, "y": np.resize([0.5, 9.5, 3.5], 60)})
    table.to_csv("t.csv", index=False)
    assert run("select t.csv -t y --categorical code --save m.json").status == 0
    found = exactly(io.StringIO(run("predict m.json t.csv").out))
    np.testing.assert_allclose(found["prediction"], table["y"], atol=0.2)


def test_a_price_or_nothing_predicts_from_the_file_that_it_was_learned_on(run):
    noise = np.random.default_rng(0).normal(size=60)
    table = pd.DataFrame({"fee": ["$5", None] * 30, "x": noise, "y": [8, 0] * 30 + noise})
    table.to_csv("t.csv", index=False)
    assert run("select t.csv -t y --save m.json").status == 0
    found = exactly(io.StringIO(run("predict m.json t.csv").out))
    np.testing.assert_allclose(found["prediction"], table["y"], atol=0.2)


def test_no_output_replaces_a_part_of_the_input(run, homes, saved):
    Path("parts").mkdir()
    homes.to_parquet("parts/0.pq", index=False)
    assert "write over the input" in run("predict m.json parts -o parts/0.pq").err


OWN_PIPELINE = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

columns = make_column_transformer((OneHotEncoder(), ["code"]), ("passthrough", ["size"]))
model = make_pipeline(columns, Ridge(1e-6))
"""


@pytest.mark.parametrize("model", ["linear", "own_pipeline:model"])
def test_any_model_reads_a_file_as_it_read_the_training_file(run, model):
    rows = [f"{n},5;{['007', 'x'][n % 2]};{n // 3};{n + 100 * (n % 2)},5" for n in range(90)]
    Path("t.csv").write_text("\n".join(["size;code;street;y", *rows]))
    Path("own_pipeline.py").write_text(OWN_PIPELINE)
    assert run(f"select t.csv -t y --groups street --model {model} --save m.json").status == 0
    # By itself, this file would be read as the code 7 and a size of over a thousand.
    Path("new.csv").write_text('CODE,size\n007,"40,125"\n')
    found = exactly(io.StringIO(run("predict m.json new.csv").out))
    assert found["prediction"].tolist() == pytest.approx([40.125], abs=1.5)


def test_a_model_saved_in_python_shows_its_columns_or_is_given_them(run):
    X = pd.DataFrame({"floor area": np.arange(60.0), "code": ["007", "7", "70"] * 20})
    X["lift"] = np.arange(60) % 4 == 0
    y = X["floor area"] + np.resize([0, 100, 300], 60) + 50 * X["lift"]
    X.iloc[:2, ::-1].to_csv("new.csv", index=False)
    columns = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    typed = X.astype({"code": "category"})
    for model, table, given in [
        (make_pipeline(columns, Ridge()), X, None),
        (LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1), typed, typed),
    ]:
        jr.save(model.fit(table, y), "m.json", given)
        found = exactly(io.StringIO(run("predict m.json new.csv").out))
        np.testing.assert_allclose(found["prediction"], model.predict(table[:2]))
