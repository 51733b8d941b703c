import json

import numpy as np
import pandas as pd
import pytest

from justright.table.preparation import Preparation
from justright.table.target import read_target

RANDOM = np.random.default_rng(0)
NORMAL, SKEWED = RANDOM.normal(20, 8, 400), RANDOM.lognormal(5, 1, 400)
RATINGS = RANDOM.integers(1, 6, 400)
CODED = [
    (NORMAL, [-200] * 40),
    (NORMAL, [-999.25] * 3),
    (NORMAL, [np.float32(-3.4028235e38)]),
    (NORMAL, [2**31 - 1]),
    (NORMAL, [-9999] * 9 + [9998, 9999] * 9),
    (NORMAL, [123_456] * 9),
    (SKEWED, [-1] * 30),
    (SKEWED, [-200] * 3000),
    (RATINGS, [98, 99] * 9),
    (RATINGS, [-9] * 9),
]
HONEST = [
    np.r_[NORMAL + 1000, np.zeros(50)],
    np.minimum(SKEWED, 999),
    RATINGS - 2,
    np.r_[RATINGS, 99],
    np.r_[RANDOM.integers(0, 100, 400), -1, -1, -1],
    RANDOM.choice([19, 29, 49, 999], 400),
    RANDOM.choice([-80, 4, 20, 25, 37], 400),
    RANDOM.pareto(0.7, 400).round(),
    10 ** RANDOM.uniform(15, 35, 400),
]


@pytest.mark.parametrize("as_table", [lambda x: x[:, None], lambda x: pd.DataFrame({"x": x})])
@pytest.mark.parametrize(("values", "codes"), CODED)
def test_a_code_in_a_column_is_prepared_as_an_empty_cell_is(values, codes, as_table):
    coded, empty = as_table(np.r_[values, codes]), as_table(np.r_[values, [np.nan] * len(codes)])
    preparation = Preparation.learn(coded)
    expected = Preparation.learn(empty).transform(empty)
    np.testing.assert_array_equal(preparation.transform(coded), expected)
    assert "codes for missing" in preparation.notes[0]


@pytest.mark.parametrize(("values", "codes"), CODED[:7] + CODED[8:])
def test_rows_with_a_code_in_the_target_are_left_out(values, codes):
    target = read_target(np.r_[values, codes], "regression")
    np.testing.assert_array_equal(target.values, values)
    assert "row 401 (position 400)" in target.notes[0]


@pytest.mark.parametrize("values", HONEST)
def test_honest_values_stay(values):
    X = values[:, None].astype(float)
    assert Preparation.learn(X).transform(X) is X


def test_a_code_that_training_never_showed_is_missing_but_an_extreme_value_is_not():
    found = Preparation.learn(NORMAL[:, None]).transform(np.array([[-3.4e38], [9999], [5012]]))
    assert found.ravel().tolist() == [np.median(NORMAL), np.median(NORMAL), 5012]


def test_a_target_keeps_lost_stakes_a_class_99_and_all_that_is_trusted():
    assert read_target(np.r_[SKEWED, [-100] * 900]).present is None
    assert read_target(np.r_[RATINGS, [99] * 9], "classification").classes[-1] == 99
    assert read_target(np.r_[NORMAL, -999, 1e7], trusted=True).present is None


def test_the_real_tables_raise_no_alarm(public_data):
    for entry in json.loads((public_data / "tables" / "manifest.json").read_text()):
        X = pd.read_csv(public_data / "tables" / entry["file"], na_values="?")
        X = X.dropna(subset=entry["target"])
        y, task = X.pop(entry["target"]), "regression" if entry["task"] == "regression" else None
        numbers = X.select_dtypes("number").to_numpy(float)
        assert "codes for missing" not in " ".join(Preparation.learn(numbers).notes), entry["name"]
        assert read_target(y.to_numpy(), task).present is None, entry["name"]
