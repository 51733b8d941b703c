import gc
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import justright as jr
from justright.errors import InputError
from justright.table.files import csv, parquet, spool
from justright.table.reading import read_table
from justright.table.rows import as_table, column_values, take_columns, take_rows
from justright.table.stream import is_shuffled
from justright.table.target import read_target

N = 3000


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_SIZES", (20_000, 500))
    monkeypatch.setattr(spool, "PART_ROWS", 400)
    monkeypatch.setattr(parquet, "PART_ROWS", 400)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 128)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": random.normal(size=N),
            "count": pd.array([*range(N - 1), None], "Int64"),
            "label": random.choice(["cat", "two\nlines", "a,b"], N),
            "day": pd.date_range("2001-01-01", periods=N),
        }
    )


def write(frame, folder, form):
    path = folder / f"table.{form}"
    if form == "folder":
        path.mkdir()
        for index, start in enumerate(range(0, N, 250)):
            frame[start : start + 250].to_parquet(path / f"part.{index}.parquet", index=False)
    elif form == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False)
    return path


def joined(parts):
    return pd.concat([part.read() for part in parts], ignore_index=True)


@pytest.mark.parametrize("form", ["csv", "csv.gz", "parquet", "folder"])
def test_parts_are_the_table(frame, tmp_path, form):
    path = write(frame, tmp_path, form)
    stream, whole = read_table(path, stream=True).table, read_table(path).table
    pd.testing.assert_frame_equal(whole, frame.astype({"count": float}), check_dtype=False)
    assert stream.n_rows == N
    assert max(part.n_rows for part in stream.parts) <= 400
    for part in stream.parts[::2] + stream.parts[::-1]:
        expected = whole[part.start : part.start + part.n_rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(part)).read(), expected)
    rows = [2999, 5, 1500, 5]
    chosen = take_rows(take_columns(stream, ["label", "x"]), rows)
    assert chosen.equals(whole.loc[rows, ["label", "x"]].reset_index(drop=True))
    labels = column_values(stream, "label")
    assert labels.nbytes < 2 * N
    target = read_target(labels)
    assert target.classes[target.values].tolist() == frame["label"].tolist()
    np.testing.assert_array_equal(column_values(stream, "count"), whole["count"])


@pytest.mark.parametrize(
    ("usual", "late"), [("12", "oops"), ("12", "1,5"), ("12", "0.5"), ("", "word"), ("", "7")]
)
def test_a_late_surprise_reads_as_in_memory(tmp_path, usual, late):
    cells = [usual] * 12_000
    cells[9_000] = late
    path = tmp_path / "late.csv"
    path.write_text("a;b\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    streamed, whole = read_table(path, stream=True), read_table(path)
    pd.testing.assert_frame_equal(joined(streamed.table.parts), whole.table, check_dtype=False)
    assert streamed.notes == whole.notes
    assert pd.notna(whole.table["b"][9_000]) or late in whole.notes[0]


def test_a_late_broken_line_is_named(tmp_path):
    path = tmp_path / "broken.csv"
    path.write_text("a,b\n" + "1,2\n" * 20_000 + "1,2,3\n")
    with pytest.raises(InputError, match="Line 20,002"):
        read_table(path, stream=True)


def test_temporary_files_go_with_the_stream_and_a_worker_can_do_without(frame, tmp_path):
    stream = take_columns(read_table(write(frame, tmp_path, "csv"), stream=True).table, ["x"])
    gc.collect()
    part, folder = stream.parts[3], stream.scratch.folder
    expected = part.read()
    assert folder.is_dir()
    del stream
    gc.collect()
    assert not folder.exists()
    assert part.read().equals(expected)


def test_folder_names_are_columns(frame, tmp_path):
    frame.assign(year=frame["day"].dt.year).to_parquet(tmp_path / "years", partition_cols=["year"])
    stream = read_table(tmp_path / "years", stream=True).table
    assert column_values(stream, "year").tolist() == frame["day"].dt.year.tolist()
    shutil.rmtree(tmp_path / "years")
    with pytest.raises(InputError, match=r"no \.parquet files"):
        read_table(tmp_path)


def test_dask_frame(frame):
    dd = pytest.importorskip("dask.dataframe")
    stream = take_columns(as_table(dd.from_pandas(frame, npartitions=4)), ["count", "label"])
    assert stream.n_rows == N
    assert stream.parts[1].delayed.compute()["count"][0] == stream.parts[1].start
    assert take_rows(stream, [2000, 3])["label"].tolist() == frame["label"][[2000, 3]].tolist()
    np.testing.assert_array_equal(column_values(stream, "count"), [*range(N - 1), np.nan])


@pytest.mark.parametrize("column", ["year", "label", "flag"])
def test_a_folder_that_polars_partitioned(tmp_path, column):
    pl = pytest.importorskip("polars")
    rows = np.arange(40)
    labels = np.where(rows % 3, "a", "b")
    written = pl.DataFrame(
        {"row": rows, "year": 2020 + rows % 2, "label": labels, "flag": rows < 9}
    )
    written.write_parquet(tmp_path / "parts", partition_by=column)
    found = read_table(tmp_path / "parts").table.sort_values("row")
    assert found.to_dict("list") == written.to_dict(as_series=False)


def test_the_columns_of_a_merged_dask_frame_stay_in_line():
    dd = pytest.importorskip("dask.dataframe")
    left = dd.from_pandas(pd.DataFrame({"key": range(N), "x": range(N)}), npartitions=8)
    right = dd.from_pandas(pd.DataFrame({"key": range(N), "y": range(N)}), npartitions=8)
    merged = left.merge(right, on="key")
    assert is_shuffled(merged) and is_shuffled(merged["y"])
    assert not is_shuffled(left) and not is_shuffled(merged.persist()["y"])
    stream = as_table(merged)
    np.testing.assert_array_equal(column_values(stream, "x"), column_values(stream, "y"))
    for target in (merged["y"], merged[["y"]]):
        with pytest.raises(InputError, match="persist"):
            jr.select(merged[["x"]], target)
