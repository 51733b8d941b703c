import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from justright.errors import InputError
from justright.table.target import read_target


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a "] * 5, ["a", "b"]),
        (["yes", "no", "yes", "no", "YES"], ["no", "yes"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        ([True, False] * 5, [False, True]),
        ([0.5, -1.5] * 5, [-1.5, 0.5]),
        (np.arange(120) % 12, list(range(12))),
        (np.r_[np.zeros(5000), 1, 2], [0, 1, 2]),
        (["1", "2", "3"] * 9, ["1", "2", "3"]),
        (pd.Categorical(range(20), range(30)), list(range(20))),
        (pl.Series([True, None, False]), [False, True]),
        (pa.chunked_array([["x"], ["y"]]), ["x", "y"]),
        (np.arange(130) % 13, None),
        (np.arange(12), None),
        ([0.5, 1.5, 2.5] * 20, None),
        ([f"${n},000.50" for n in range(1, 30)], None),
        (pd.DataFrame({"price": np.arange(30)}), None),
    ],
)
def test_task_is_inferred(y, classes):
    target = read_target(y, None)
    assert target.task == ("regression" if classes is None else "classification")
    assert classes is None or target.classes.tolist() == classes


def test_task_can_be_given():
    assert read_target([True, False], "regression").values.tolist() == [1, 0]
    target = read_target([30, 10, 20], "classification")
    assert target.classes[target.values].tolist() == [30, 10, 20]


def test_rows_without_a_target_are_counted():
    target = read_target(pd.Series([1.5, np.nan, 2.5, np.inf, 4], name="price"), None)
    assert target.present.tolist() == [True, False, True, False, True]
    assert target.values.tolist() == [1.5, 2.5, 4]
    assert target.notes == ['Left out 2 rows where the target "price" is missing.']


@pytest.mark.parametrize("n", [10, 100])
def test_stray_words_do_not_make_classes(n):
    target = read_target([*np.linspace(0, 1, n), "oops", "later", "oops"], None)
    assert (target.task, len(target.values)) == ("regression", n)
    assert "oops" in target.notes[0]


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([3, 3, None], None, '"3" in every row'),
        ([None, None], None, "missing in every row"),
        (np.zeros((9, 2)), None, "not several"),
        ([f"class {n}" for n in range(201)], None, "201 classes"),
        (np.linspace(0, 1, 300), "classification", "300 classes"),
        (["low", "high"], "regression", "Regression needs numbers"),
        ([*np.linspace(0, 1, 60), *"abcde" * 5], None, "holds numbers, and text"),
        (["2020-01-01", "2020-01-02"], None, "dates"),
        ([1, 2], "ranking", "ranking"),
        (None, None, "one target per row"),
    ],
)
def test_refusals(y, task, message):
    with pytest.raises(InputError, match=message):
        read_target(y, task)
