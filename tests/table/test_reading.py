import bz2
import csv
import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from justright.errors import InputError
from justright.table.files.options import ReadOptions
from justright.table.preparation import Preparation
from justright.table.reading import read_table
from justright.table.target import read_target

NAN = float("nan")


def assert_holds(frame, expected):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_dtype=False, rtol=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n3,4\n5,6\n",
        "a,b\r1.5,2\r3,4\r5,6",
        "\ufeffa;b\r\n1,5;2\r\n3;4\r\n5;6\r\n",
        "sep=;\na;b\n1,5;2\n3;4\n5;6\n",
        "a b\n1,5 2\n3 4\n5 6\n",
        "# a b\n1.5 2\n3 4\n5 6\n",
        "# made today\n# a,b\n1.5,2\n3,4\n5,6\n",
        "Sales report, 2020\n\na,b\n1.5,2\n3,4\n5,6\n",
        "My first table of two columns\n a    b\n1.5   2\n  3   4\n  5   6\n",
        "a,b\n(kg),(m)\n1.5,2\n3,4\n5,6\n",
        "a,b\n1.5,2,\n3,4,\n5,6,\n",
        ",,\n,a,b\n,1.5,2\n,,\n,3,4\n\n,5,6\n",
        ",a,b\n0,1.5,2\n1,3,4\n2,5,6\n",
        "Unnamed: 0,a,b\n7,1.5,2\n1,3,4\n2,5,6\n",
        '"a" "b"\n"x" 1.5 2\n"y" 3 4\n"z" 5 6\n',
        'a , b\n "1.5" , 2\n3 , "4"\n5,6\n',
        "a,b\n1.5,2\na,b\n3,4\n5,6\nTotal,12\n",
        "a,b\n1.5,2\n3,4\n5,6\nSource: ourselves\n",
    ],
)
def test_layouts_give_the_clean_table(read, text):
    assert_holds(read(text).table, {"a": [1.5, 3, 5], "b": [2, 4, 6]})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "$3", "(US$ 2.00)", "US$ -"], [1234.5, 3, -2, 0]),
        (["1.234,5 €", "-0,25", "7"], [1234.5, -0.25, 7]),
        (["1\u202f234,5", "1 000", "−3"], [1234.5, 1000, -3]),
        (["1'234.5", "12,34,567", "5-"], [1234.5, 1234567, -5]),
        (["1,395", "869", "2,001"], [1395, 869, 2001]),
        (["12%", "3.5 %", "１２"], [12, 3.5, 12]),
        (["1e3", "?", "#N/A", "-", "-inf", "2.5"], [1000, NAN, NAN, NAN, -np.inf, 2.5]),
    ],
)
def test_number_spellings(read, cells, expected):
    text = "a\tb\n" + "".join(f"{cell}\tx\n" for cell in cells)
    np.testing.assert_array_equal(read(text).table["a"], expected)


@pytest.mark.parametrize(
    "cell",
    [
        "2020-01-31 15:04",
        "2020-01-31T15:04:00+00:00",
        "2020/1/31 15:04:00.000",
        "31.01.2020 15:04",
        "1/31/20 3:04 PM",
        "Fri, 31 Jan 2020 15:04:00 GMT",
        "January 31st, 2020 3:04pm",
        "31-Jan-20 15:04",
    ],
)
def test_date_spellings(read, cell):
    dates = read(f"when\tb\n{cell}\t1\n\t2\n").table["when"]
    assert dates[0] == pd.Timestamp(2020, 1, 31, 15, 4)
    assert pd.isna(dates[1])


def test_aligned_cells_may_be_blank_or_hold_spaces(read):
    text = "city       size  n\nNew York    1.5  1\nOslo             2\nSan Jose   13.0  3\n"
    expected = {"city": ["New York", "Oslo", "San Jose"], "size": [1.5, NAN, 13], "n": [1, 2, 3]}
    assert_holds(read(text).table, expected)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,red\n3,5,blue\n4,9,red\n", ["col0", "col1", "col2"], 3),
        ("?,2,red\n3,5,blue\n4,9,red\n", ["col0", "col1", "col2"], 3),
        ("a,x\nb,x\na,y\nb,y\n", ["col0", "col1"], 4),
        ("shape,hue\nb,x\na,y\nb,y\n", ["shape", "hue"], 3),
        ("land,2014,2015\nA,5,3\nB,7,1\n", ["land", "2014", "2015"], 2),
        ("0,1,2\n0.5,3,1\n0.7,1,8\n", ["0", "1", "2"], 2),
        ("y,400,402\n0.5,3,1\n0.7,1,8\n", ["y", "400", "402"], 2),
        ("a,b,c\nca. 5,2,3\n1,2,4\n7,5,3\n9,1,1\n", ["a", "b", "c"], 4),
        ("a,a,b\n1,2,3\n4,5,7\n", ["a", "a.1", "b"], 2),
    ],
)
def test_header_is_told_from_data(read, text, names, rows):
    frame = read(text).table
    assert (list(frame), len(frame)) == (names, rows)


def test_header_flags_overrule(read):
    assert list(read("5,7\n1,2\n3,9\n", header=True).table) == ["5", "7"]
    assert len(read("0,1,2\n5,3,1\n7,1,8\n", header=False).table) == 3


@pytest.mark.parametrize(
    ("cells", "flag", "option", "first"),
    [
        (['"1,395"', '"2,100"'], "--decimal", {"decimal": ","}, 1.395),
        (['"1,395"', '"2,100"'], "--decimal", {"decimal": "."}, 1395),
        (["01/02/14", "03/02/14"], "--date-order", {"date_order": "dmy"}, pd.Timestamp(2014, 2, 1)),
        (
            ["01/02/14", "03/02/14"],
            "--date-order",
            {"date_order": "ymd"},
            pd.Timestamp(2001, 2, 14),
        ),
    ],
)
def test_ambiguity_stops_only_where_the_column_is_used(read, cells, flag, option, first):
    text = "a,b\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))
    frame = read(text).table
    with pytest.raises(InputError, match=flag):
        Preparation.learn(frame)
    with pytest.raises(InputError, match=flag):
        read_target(frame["a"])
    assert Preparation.learn(frame, ignore=["a"]).names == ["b"]
    assert read(text, **option).table["a"][0] == first


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b\n1,395;1\n2,100;2\n", 1.395),
        ("a;b\n1.395;1,5\n2.100;2\n", 1395),
        ('a,b\n"1,395",1.5\n"2,100",2\n', 1395),
        ('a,b\n"1,395","1,5"\n"2,100",2\n', 1.395),
        ("a,b\n01/02/14,1\n13/02/14,2\n", pd.Timestamp(2014, 2, 1)),
        ("a,b\n01/02/14,1/13/14\n03/02/14,1/14/14\n", pd.Timestamp(2014, 1, 2)),
    ],
)
def test_the_file_settles_what_it_can(read, text, first):
    loaded = read(text)
    assert loaded.table["a"][0] == first
    assert any('"a"' in note for note in loaded.notes)


def test_none_is_a_category_and_stray_words_are_named(read):
    rows = "".join(f"{['None', 'Low'][n % 2]},{'oops' if n == 9 else n / 2}\n" for n in range(30))
    loaded = read("band,size\n" + rows)
    assert set(loaded.table["band"]) == {"None", "Low"}
    assert loaded.table["size"].isna().sum() == 1
    assert "oops" in " ".join(loaded.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Line 3 opens a quote"),
        ("a b c\n1 2 3\n10 20 30\n400 5\n7 8 9\n", "Line 4 has 2 cells"),
        ("a,b\n1.5,2,3\n4.5,5,6\n", "2 names"),
        ("a,b\né,1\n".encode("cp1252"), "--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
        ('[{"a": 1}]', "JSON"),
        (gzip.compress(b"a,b\n1,2\n" * 50, mtime=0)[:-9], "Cannot read"),
        (b"PAR1\x15 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
    ],
)
def test_broken_files_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_missing_file_and_bad_options(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    for option in ("encoding", "separator", "decimal", "date_order"):
        with pytest.raises(InputError, match=option.replace("_", "-")):
            ReadOptions(**{option: "nonsense"})


def test_short_row_is_named(read):
    loaded = read("a,b,c\n1,2,3\n4,5,6\n7,8\n")
    assert np.isnan(loaded.table["c"][2])
    assert "line 4" in loaded.notes[0]


def test_standard_input(monkeypatch):
    data = gzip.compress("a,b\né,2\nf,3\n".encode("utf-16"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_holds(read_table("-", ReadOptions("utf-16")).table, {"a": ["é", "f"], "b": [2, 3]})


def test_sheets_and_full_precision(read):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    values = [1.234567890123e-12, *(np.arange(1, 12) / 7).tolist()]
    for row in [["a", "zip"], *([value, "01234"] for value in values)]:
        sheet.append(row)
    book.save(saved := io.BytesIO())
    frame = read(saved.getvalue()).table
    np.testing.assert_allclose(frame["a"], values, rtol=1e-15)
    assert set(frame["zip"]) == {"01234"}
    assert read(saved.getvalue(), sheet="data").table.equals(frame)
    with pytest.raises(InputError, match=r"--sheet.*Data"):
        read(saved.getvalue(), sheet="Other")


@pytest.mark.parametrize(
    "top",
    [
        "town,price\n,EUR\n",
        "town,price\n(name),(kEUR)\n",
        "town,price\n-,€/m²\n",
        "Station,Oslo\ntown,price\n",
    ],
)
def test_one_numeric_column_may_have_a_unit(read, top):
    assert_holds(read(top + "a,2\nb,4\na,7\n").table, {"town": [*"aba"], "price": [2, 4, 7]})


@pytest.mark.parametrize(
    "row", ["-,-", "cm,kg", "m/s,°C", "How tall are you now?,What do you weigh?"]
)
def test_units_and_descriptions_are_not_taken_for_the_header(read, row):
    assert_holds(read(f"a,b\n{row}\n1,2\n3,4\n5,7\n").table, {"a": [1, 3, 5], "b": [2, 4, 7]})


@pytest.mark.parametrize("row", ["c,unknown", "c,ca. 5", "a,sold"])
def test_a_stray_word_does_not_make_the_first_row_the_header(read, row):
    frame = read(f"town,price\n{row}\na,2\nb,4\na,7\nb,9\n").table
    np.testing.assert_array_equal(frame["price"], [NAN, 2, 4, 7, 9])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("price,Email,Phone\n5,Email,\n6,Email,Phone\n7,,Phone\n", 3),
        ("0,1,2\n" + "5,3,1\n" * 30 + "0,1,7\n0,1,2\n", 32),
        ("a,b,c\n1,2,3\n\ufeffA,b,c\n4,5,6\n7,8,9\n", 3),
    ],
)
def test_only_a_whole_header_counts_as_repeated(read, text, rows):
    assert len(read(text).table) == rows


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$212,000", "$98,500"], [212_000, 98_500]),
        (["£1,395", "£2,100"], [1395, 2100]),
        (["212.000 €", "1.200 €"], [212_000, 1200]),
        (["$12.125", "$14.375"], [12.125, 14.375]),
    ],
)
def test_money_has_thousands_rather_than_three_decimals(read, cells, expected):
    assert read("a;b\n" + "".join(f"{cell};x\n" for cell in cells)).table["a"].tolist() == expected
    frame = pd.DataFrame({"a": cells})
    assert Preparation.learn(frame).transform(frame)[:, 0].tolist() == expected


def test_small_prices_stay_ambiguous():
    with pytest.raises(InputError, match="--decimal"):
        Preparation.learn(pd.DataFrame({"petrol": ["1,659 €", "1,709 €"]}))


def test_dates_that_read_alike_in_both_orders_settle_no_other_column(read):
    frame = read("a,b\n01/01/2019,03/04/2020\n01/01/2020,05/06/2020\n").table
    assert frame["a"][0] == pd.Timestamp(2019, 1, 1)
    with pytest.raises(InputError, match=r'"b".*--date-order'):
        Preparation.learn(frame)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_firsts_of_months_show_their_order_though_some_are_missing(read, spelling):
    months = pd.to_datetime(["2018-02-01", "2018-03-01", "2019-11-01", "2020-06-01"])
    text = "a,b\n" + "".join(f"{cell},1\n" for cell in months.strftime(spelling))
    assert read(text).table["a"].tolist() == months.tolist()


def test_a_label_that_begins_like_a_month_is_no_date(read):
    frame = read("a,b\nMarket 10,March-10\nMarket 11,April-11\n").table
    assert frame.iloc[0].tolist() == ["Market 10", pd.Timestamp(2010, 3, 1)]


def test_the_form_is_told_from_the_content(read):
    assert list(read("PAR1,PAR2\n1,2\n3,5\n").table) == ["PAR1", "PAR2"]
    assert list(read(bz2.compress(b"a,b\n1,2\n3,5\n", compresslevel=1)).table) == ["a", "b"]


@pytest.mark.parametrize("cell", ['"' + ("w" * 3000 + "\n") * 7 + '"', "w" * 140_000], ids=len)
def test_long_cells(read, cell):
    assert len(read("a,b\n" + "".join(f"{row},{cell}\n" for row in range(12))).table) == 12


def test_a_number_in_a_workbook_is_never_ambiguous(read):
    book = openpyxl.Workbook()
    for row in [["number", "text"], [1.395, "1.395"], [-2.125, "2.125"], [300, "300"]]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    expected = {"number": [1.395, -2.125, 300], "text": [1395, 2125, 300]}
    assert_holds(read(saved.getvalue(), decimal=",").table, expected)


@pytest.mark.parametrize("stream", [False, True])
def test_flags_settle_text_in_parquet(tmp_path, stream):
    frame = pd.DataFrame({"day": ["01/02/2020", "03/04/2020"], "size": ["1,395", "2,100"]})
    frame.to_parquet(path := tmp_path / "table.parquet")
    table = read_table(path, ReadOptions(decimal=",", date_order="mdy"), stream=stream).table
    assert table.iloc[0].tolist() == [pd.Timestamp(2020, 1, 2), 1.395]


def test_parquet_keeps_an_index_only_if_it_holds_dates(read):
    days = pd.date_range("2020-01-01", periods=3).tolist()
    assert list(read(pd.DataFrame({"a": 1}, index=[5, 3, 9]).to_parquet()).table) == ["a"]
    assert read(pd.DataFrame({"a": 1}, index=days).to_parquet()).table.iloc[:, 1].tolist() == days


def test_the_limit_on_cells_in_the_csv_module_is_left_as_it_was(read):
    cell = "word " * 40_000 + "\nend"
    assert read(f'a,b\n1,"{cell}"\n2,x\n').table["b"].tolist() == [cell, "x"]
    with pytest.raises(InputError, match="opens a quote"):
        read('a,b\n1,"x\n2,y\n3,z\n')
    assert csv.field_size_limit() == 128 * 1024


def test_lines_of_a_sheet_count_its_empty_first_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [[], [], ["name", "amount"], *[[f"n{i}", i] for i in range(20)], ["Total", 190]]
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "low.xlsx")
    loaded = read_table(tmp_path / "low.xlsx")
    assert loaded.table["amount"].tolist() == list(range(20))
    assert loaded.notes == [f"Skipped titles, totals or repeated headers on line {len(rows)}."]
