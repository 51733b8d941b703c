"""A random table, written in each supported form by other libraries, reads back the same."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from justright.errors import InputError
from justright.table.preparation import Preparation
from justright.table.reading import read_table

LABELS = ["None", "New York", "Zürich", 'say "hi"', "a, b", "x;y", "東京", "two\nlines"]


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n = draw(st.integers(12, 40))
    days = np.r_[24, random.integers(0, 900, n - 1)]  # the first is the 25th of a month
    columns = {
        "amount": (random.normal(size=n) * 10.0 ** draw(st.integers(0, 6))).round(2),
        "count": random.integers(100, 900, n) * random.choice([1, 100], n),
        "place": random.choice(random.choice(LABELS, 3, replace=False), n),
        "day": np.datetime64("2019-01-01") + days,
    }
    columns["count"][0] = 123
    columns["amount"][random.integers(0, n, draw(st.integers(0, 3)))] = np.nan
    return pd.DataFrame({name: columns[name] for name in draw(st.permutations(list(columns)))})


def assert_same(found, table):
    assert len(found) == len(table)
    for (name, expected), (_, column) in zip(table.items(), found.items(), strict=True):
        if name == "amount":
            np.testing.assert_array_equal(column.to_numpy(), expected.to_numpy())
        else:
            assert column.tolist() == expected.tolist()


@settings(max_examples=150)
@given(
    table=tables(),
    separator=st.sampled_from(",;\t| "),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    number=st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} €"]),
    comma=st.booleans(),
    gap=st.sampled_from(["?", "NA", "#N/A", ""]),
    date=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
    extras=st.sets(st.sampled_from(["title", "index", "padding", "margins", "gzip", "bom"])),
    header=st.booleans(),
)
def test_text(tmp_path_factory, table, separator, ending, number, comma, gap, date, extras, header):
    marks = str.maketrans(".,", ",.") if comma else {}
    spelled = table.assign(
        amount=[gap if np.isnan(x) else number.format(x).translate(marks) for x in table["amount"]],
        count=[f"{x:,}".translate(marks) if "," in number else str(x) for x in table["count"]],
        day=table["day"].dt.strftime(date),
    )
    rows = [list(table)] * header + spelled.to_numpy().tolist()
    if "padding" in extras:
        rows = [[f" {cell}  " for cell in row] for row in rows]
    if "index" in extras and header:
        rows = [[str(index - 1) if index else "", *row] for index, row in enumerate(rows)]
    if "margins" in extras:
        rows = [["", *row, ""] for row in rows]
        rows[5:5] = [[""] * len(rows[0]), []]
    if "title" in extras:
        rows[:0] = [["Quarterly figures"], []]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if separator == " " or ending == "\r" else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    data = text.getvalue().encode("utf-8-sig" if "bom" in extras else "utf-8")
    path = tmp_path_factory.getbasetemp() / "table.txt"
    path.write_bytes(gzip.compress(data) if "gzip" in extras else data)
    found = read_table(path).table
    assert list(found) == (list(table) if header else ["col0", "col1", "col2", "col3"])
    assert_same(found, table)


@pytest.mark.parametrize("form", ["parquet", "xlsx", "aligned"])
@settings(max_examples=15)
@given(table=tables())
def test_other_forms(tmp_path_factory, form, table):
    path = tmp_path_factory.getbasetemp() / f"table.{form}"
    if form == "parquet":
        table.set_axis(table.index[::-1].tolist()).to_parquet(path)
    elif form == "xlsx":
        table.to_excel(path, startrow=2, startcol=1)
    else:
        table["place"] = table["place"].str.replace(r'[\n",;]|東京', "q", regex=True)
        path.write_text(table.to_string(index=False, col_space=12), encoding="utf-8")
    found = read_table(path).table
    assert list(found) == list(table)
    assert_same(found, table)


@settings(max_examples=300)
@given(st.text(',;\t "\n\n10.-a#/', max_size=40))
def test_any_text_gives_finite_numbers_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_text(text)
    try:
        frame = read_table(path).table
        matrix = Preparation.learn(frame).transform(frame)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert np.isfinite(matrix).all()
