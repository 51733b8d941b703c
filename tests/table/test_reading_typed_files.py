"""Workbooks, Parquet and ARFF: files that say more than their cells do."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import justright as jr
from justright.table.files import parquet
from justright.table.preparation import Preparation
from justright.table.rows import as_table, take_rows


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_merged_cells_fill_their_rows_but_a_merged_title_is_no_header(read):
    rows = [["N", 1, 5], [None, 2, 6], ["S", 3, 7], [None, 4, 8], [None, 5, 9]]
    book = workbook(data=[["Sales"], ["region", "shop", "sum"], *rows])
    for cells in ("A1:C1", "A3:A4", "A5:A6"):
        book["data"].merge_cells(cells)
    assert read(saved(book)).table["region"].fillna("").tolist() == ["N", "N", "S", "S", ""]


def test_cells_of_every_type(tmp_path):
    rows = [
        [2.1e16, dt.time(22, 30), dt.timedelta(hours=26), dt.date(2020, 1, 2), 1.5],
        [3e9, dt.time(0, 15), dt.timedelta(minutes=90), 43831, "#SPILL!"],
    ]
    book = workbook(data=[["gdp", "start", "length", "due", "ratio"], *rows])
    book["data"]["E3"].data_type = "e"
    book.save(tmp_path / "misnamed.xls")
    table = jr.read_table(tmp_path / "misnamed.xls").table
    numbers = table[["gdp", "start", "length", "ratio"]].to_numpy()
    np.testing.assert_array_equal(numbers, [[2.1e16, 22.5, 26, 1.5], [3e9, 0.25, 1.5, np.nan]])
    assert table["due"].dt.day.tolist() == [2, 1]


def test_the_sheet_that_holds_the_target_or_the_trained_columns(tmp_path):
    workbook(
        glossary=[["column", "meaning"], *[["price", f"sense {n}"] for n in range(40)]],
        summary=[["year", "price"], *[[2000 + n, n / 3] for n in range(15)]],
        sales=[["area", "rooms", "price"], *[[50 + n, n % 4, 3 * n] for n in range(200)]],
    ).save(path := tmp_path / "book.xlsx")
    loaded = jr.read_table(path, target="Price")
    assert list(loaded.table) == ["area", "rooms", "price"]
    assert jr.read_table(path, like=loaded.formats).table.equals(loaded.table)
    with pytest.raises(jr.InputError, match=r'no column "cost".*--sheet.*"sales"'):
        jr.read_table(path, target="cost")


def as_parquet(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


def test_parquet_decimals_are_exact(read):
    columns = {
        "rate": pa.array(map(Decimal, ["0.3", "0.7"]), pa.decimal128(4, 1)),
        "count": pa.array(map(Decimal, [4, 5]), pa.decimal128(38, 0)),
        "id": pa.array(map(Decimal, [10**18, 10**18 + 1]), pa.decimal128(38, 0)),
    }
    expected = {"rate": [0.3, 0.7], "count": [4, 5], "id": [str(10**18), str(10**18 + 1)]}
    assert read(as_parquet(columns)).table.to_dict("list") == expected


def test_spark_timestamps_reach_the_year_9999(read):
    times = [dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1)]
    data = as_parquet({"until": times}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(data).table["until"].tolist() == times


def test_a_named_range_index_is_a_column_in_every_part(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 8)
    years = pd.RangeIndex(2020, 1960, -2, name="year")
    pd.DataFrame({"x": years / 2}, years).to_parquet(tmp_path / "t.parquet", row_group_size=20)
    table = jr.read_table(tmp_path / "t.parquet").table
    assert table["year"].tolist() == (2 * table["x"]).tolist() == list(years)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_arrow_string_views_are_text(read, kind):
    table = pa.table(pl.DataFrame({"g": pl.Series(list("uvw") * 4, dtype=kind), "x": range(12)}))
    for rows in (take_rows(as_table(table), np.arange(9)), read(as_parquet(as_table(table))).table):
        assert Preparation.learn(rows, ignore=["x"]).names == ["g=u", "g=v", "g=w"]


ARFF = r"""% It's a comment, with commas
@RELATION 'the weather'
@attribute 'wind speed' REAL
@attribute sky {clear, 'cloudy, dry', 'it\'s wet'}
@attribute class{1,2,3}
@data
1.5,clear,1
% another's comment
?, 'cloudy, dry',2
3,'it\'s wet',3
"""


def test_arff_declares_names_and_categories(read):
    loaded = read(ARFF.replace("@data", "% long\n" * 9000 + "@data"))
    assert loaded.table.fillna(0).to_dict("list") == {
        "wind speed": [1.5, 0, 3],
        "sky": ["clear", "cloudy, dry", "it's wet"],
        "class": ["1", "2", "3"],
    }
    assert loaded.notes == []
    with pytest.raises(jr.InputError, match="sparse"):
        read(ARFF + "{0 1.5, 2 3}\n")
