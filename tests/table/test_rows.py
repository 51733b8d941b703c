import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from justright.errors import InputError
from justright.table.keys import date_columns, read_groups, read_times
from justright.table.names import find_column
from justright.table.rows import (
    as_table,
    column_names,
    column_values,
    n_rows,
    take_columns,
    take_rows,
)

VALUES = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    "table",
    [
        VALUES,
        sparse.csr_array(VALUES),
        pd.DataFrame(VALUES, index=[9, 9, 1, 0]),
        pd.DataFrame(VALUES, columns=["a", "a", "b"]),
        pl.DataFrame(VALUES),
        pa.table(list(VALUES.T.copy()), ["a", "a", "b"]),
    ],
)
def test_rows_and_columns_keep_their_kind(table):
    assert as_table(table) is table
    names = column_names(table)
    taken = take_columns(take_rows(table, [3, 0]), [names[2], names[1]])
    assert type(taken) is type(table)
    assert n_rows(taken) == 2
    assert [column_values(taken, n).tolist() for n in column_names(taken)] == [[11, 2], [10, 1]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("table.csv", "not a path"),
        ([[1, 2], [3]], "differ in length"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ({"a": [1]}, "dict"),
        (np.zeros((0, 3)), "empty"),
        (np.zeros((1, 20_001)), "20,001 columns"),
        (np.broadcast_to(0.0, (200_000_001, 1)), "200,000,001 rows"),
    ],
)
def test_what_is_no_table_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)


def test_find_column():
    names = ["Price ", "2", "last", "age"]
    wanted = ["price", "2", "last", "first", "4"]
    assert [find_column(names, one) for one in wanted] == ["Price ", "2", "last", "Price ", "age"]
    with pytest.raises(InputError, match='Did you mean "Price "'):
        find_column(names, "prise")
    with pytest.raises(InputError, match="from 1 to 4"):
        find_column(names, "0")


@pytest.mark.parametrize(
    "times",
    [
        [2.5, -1, 30],
        ["2.5", "-1", "30"],
        ["02/01/2020", "13/12/2019", "01/02/2020"],
        [20200102, 20191213, 20200201],
        pd.to_datetime(["2020-01-02", "2019-12-13", "2020-02-01"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_times_order_the_rows(times):
    assert read_times(times).argsort().tolist() == [1, 0, 2]


def test_times_refuse_gaps_and_words():
    with pytest.raises(InputError, match="row 2"):
        read_times([1, None, 3])
    with pytest.raises(InputError, match="soon"):
        read_times(["soon", "later"])


def test_groups_keep_long_codes_apart():
    a, b, gap, again = read_groups(pd.array([2**60, 2**60 + 1, None, 2**60], "Int64"))
    assert a == again
    assert sorted([a, b, gap]) == [0, 1, 2]


def test_date_columns():
    frame = pd.DataFrame(
        {
            "text": ["1970-01-02", None],
            "compact": [19700102, 19700103],
            "price": [19700102, 19709999],
            "pay": ["$30,000.50", "$45,000.25"],
        }
    )
    found = date_columns(frame)
    assert list(found) == ["text", "compact"]
    np.testing.assert_array_equal(list(found.values()), [[86_400, np.nan], [86_400, 172_800]])
