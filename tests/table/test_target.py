import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import datasets

from justright.errors import InputError
from justright.table.keys import check_same_order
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


def drawn(kind, seed, n=500):
    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(n, 6)), random.normal(size=n)
    if isinstance(kind, int):
        y = random.integers(kind, size=n)
        return X + random.normal(size=(kind, 6))[y], y
    return X, {
        "count": random.poisson(np.exp(0.2 + 0.4 * X[:, 0])),
        "rating": (3.5 + 0.5 * X[:, 0] + noise).round().clip(1, 5),
        "decile": pd.qcut(X[:, 0] + X[:, 1] + noise, 10, labels=False),
        "age": (40 + 5 * X[:, 0] * X[:, 1] + 5 * noise).round(),
        "unrelated count": random.poisson(2, n),
    }[kind]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["count", "rating", "decile", "age", "unrelated count"])
def test_ratings_and_counts_are_quantities(kind, seed):
    X, y = drawn(kind, seed)
    assert read_target(y, X=X).task == "regression"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_classes", [4, 7, 15, 40])
def test_unordered_codes_are_classes_however_many(n_classes, seed):
    X, y = drawn(n_classes, seed)
    codes = np.random.default_rng(seed).choice(90_000, n_classes, replace=False)
    assert read_target(y + 1, X=X).task == read_target(codes[y], X=X).task == "classification"


def test_prices_stay_a_quantity_though_each_seller_has_a_favourite():
    rng = np.random.default_rng(0)
    prices = np.r_[np.arange(500, 2000, 50), 998, 999, 1299]
    which = rng.integers(len(prices), size=1200)
    seller = np.eye(len(prices))[np.where(rng.random(1200) < 0.7, which, rng.permutation(which))]
    area = prices[which] + rng.normal(0, 500, 1200)
    assert read_target(prices[which], X=np.c_[area, seller]).task == "regression"


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_digits])
def test_the_classic_tables_stay_classes(load):
    X, y = load(return_X_y=True)
    assert read_target(y, X=X).task == "classification"


def test_glass_is_classes_in_a_close_guess(public_data):
    X = pd.read_csv(public_data / "tables" / "glass.csv.gz")
    target = read_target(X["type"], X=X, columns={"ignore": ["type"]})
    assert target.task == "classification"
    assert "close guess" in target.notes[0]


@pytest.mark.parametrize("mistakes", [[1e6], [-3e5, 2e5, 2.1e5], [3e300]])
def test_absurd_targets_are_named_and_left_out(mistakes):
    y = np.random.default_rng(0).normal(9000, 2000, 300)
    target = read_target(np.r_[np.nan, y[:6], mistakes, y[6:]])
    np.testing.assert_array_equal(target.values, y)
    assert np.flatnonzero(~target.present).tolist() == [0, *range(7, 7 + len(mistakes))]
    assert "row 8 (position 7)" in target.notes[1]


def test_heavy_tails_and_giants_that_a_column_explains_are_not_absurd():
    random = np.random.default_rng(0)
    for _ in range(30):
        for y in random.lognormal(0, 3, 500), random.pareto(1, 500), random.standard_t(2, 500):
            assert read_target(y).present is None
    staff = np.r_[random.uniform(10, 50, 300), 21_000]
    assert read_target(3.1 * staff, X=staff[:, None]).present is None


def test_an_index_in_another_order_is_refused():
    X = pd.DataFrame({"a": [3, 1, 2]})
    with pytest.raises(InputError, match=r"y.loc\[X.index\]"):
        check_same_order(X.sort_values("a"), X["a"], "y")
    check_same_order(X.set_axis([7, 8, 9]), X["a"], "y")
