import numpy as np
import pandas as pd
import pytest


def test_rows_are_written_with_their_lines_and_as_inert_text(run, homes, tmp_path):
    homes = homes.rename(columns={"street": "=street"}).replace({"north": "=1+1"})
    homes.loc[70, "price"] += 5
    top, bottom = homes[:50].to_csv(index=False), homes[50:].to_csv(index=False, header=False)
    (tmp_path / "homes.csv").write_text(f"Homes sold\n{top}\n\n{bottom}")
    assert run("diagnose homes.csv -t price --test-size 0 --errors rows.csv").status == 0
    rows, lines = pd.read_csv("rows.csv"), (tmp_path / "homes.csv").read_text().splitlines()
    prices = [float(lines[line - 1].split(",")[0]) for line in rows.line]
    assert rows.actual.tolist() == pytest.approx(prices) and len(rows) == 120
    assert rows.index[rows.suspect == 1].tolist() == [70]
    assert set(rows.town) == {"'=1+1", "south"} and rows.columns[-1] == "'=street"


def test_a_column_of_predictions_is_diagnosed(run, homes):
    homes = homes.assign(prediction=4.5, part=np.resize(["train", "train", "cv"], 120))
    homes.to_parquet("homes.parquet")
    command = "diagnose homes.parquet -t price --predictions prediction --split part"
    assert run(command, "--json", "-", "--errors", "rows.parquet").json["verdict"] == "high_bias"
    assert pd.read_parquet("rows.parquet").line.tolist() == list(range(3, 121, 3))
    assert "cannot go with --model, --save" in run(command, "--save", "model.json").err
