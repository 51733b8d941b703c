import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import justright as jr

SPLIT = np.array(["train"] * 400 + ["cv"] * 200)
LATE = SPLIT == "cv"
NOISE = np.random.default_rng(1).normal(size=600)


def diagnose(X, y, model="linear", **options):
    return jr.diagnose(X, y, model=model, n_jobs=1, **{"split": SPLIT, **options})


def test_other_units_are_named_before_a_larger_harmless_move(table):
    X, y = table
    found = diagnose(X.assign(b=X.b * np.where(LATE, 1000, 1), idle=X.idle + 9 * LATE), y)
    assert found.verdict == "data_mismatch"
    assert [(each.column, each.kind) for each in found.drift] == [("b", "units"), ("idle", "moved")]
    assert found.advice.startswith('Give "b" the same units')
    assert found.floor.value == pytest.approx(1, abs=0.4)


def test_a_changed_relation_is_a_fourth_part_of_the_loss(table):
    X, y = table
    found = diagnose(X, y + 2 * X.b * LATE)
    parts = found.decomposition
    assert found.verdict == "data_mismatch"
    assert [(each.column, each.kind) for each in found.drift] == [("b", "relation")]
    assert parts.mismatch.value == pytest.approx(4 * np.mean(X.b[LATE] ** 2), rel=0.25)
    assert sum(part.value for part in parts.parts.values()) == pytest.approx(found.cv_loss.value)
    (remedy,) = (each for each in found.remedies if each.kind == "matching_rows")
    assert remedy.gain.low < 1 - 1 / found.cv_loss.value < remedy.gain.high
    assert found.advice.startswith("Collect 100 rows like the validation rows")
    assert json.loads(json.dumps(found.to_dict()))["drift"][0]["column"] == "b"
    assert len(str(found).splitlines()) < 24
    assert "How do the validation rows differ?" in found._repr_html_()


@pytest.mark.parametrize(
    ("model", "verdict"), [("linear", "just_right"), ("tree", "data_mismatch")]
)
def test_a_move_costs_only_a_model_that_cannot_follow_it(table, model, verdict):
    X, y = table
    found = diagnose(X.assign(a=X.a + 3 * LATE), y + 6 * LATE, model)
    assert found.verdict == verdict
    assert (found.drift[0].column, found.drift[0].kind) == ("a", "moved")


def test_noisier_rows_are_no_mismatch_even_for_a_biased_model(table):
    X, y = table
    found = diagnose(X, y + X.a**2 + 2 * NOISE * LATE)
    assert found.mismatch.loss.low > found.mismatch.train_dev_loss.high
    assert (found.verdict, found.decomposition.mismatch) == ("high_bias", None)
    assert found.floor.value == pytest.approx(5, rel=0.2)
    assert not any(each.helps for each in found.remedies if each.kind == "more_rows")


def test_noisier_labels_are_no_mismatch(table):
    X, y = table
    found = diagnose(X, (y > 0) ^ (LATE & (NOISE > 0.8)))
    assert found.mismatch.loss.low > found.mismatch.train_dev_loss.high
    assert found.decomposition.mismatch is None


def test_a_column_that_goes_missing_is_named(table):
    X, y = table
    found = diagnose(X[["b"]].assign(a=X.a.mask(LATE & (X.index % 4 > 0))), y)
    assert '"a" is missing in 75% of rows, up from 0%' in " ".join([found.summary, *found.notes])


def test_a_reversed_relation_is_not_taken_for_no_signal(table):
    X, y = table
    assert diagnose(X, (y > 0) ^ LATE, metric="roc_auc").verdict == "data_mismatch"


def test_train_dev_rows_are_scored_and_not_trained_on(table):
    X, y = table
    X, split = X[["a", "b"]], np.where(np.arange(600) < 100, "train_dev", SPLIT)
    found = diagnose(X, y + 3 * LATE, Ridge(), split=split)
    errors = Ridge().fit(X[100:400], y[100:400]).predict(X[:100]) - y[:100]
    assert found.mismatch.train_dev_loss.value == pytest.approx(np.mean(errors**2))
    assert (found.verdict, found.rows) == ("data_mismatch", 600)


@pytest.mark.parametrize("model", ["linear", None])
def test_the_users_own_test_rows_are_compared(table, model):
    X, y = table
    found = diagnose(X, y + 2 * X.b * LATE, model, split=np.where(LATE, "test", "train"))
    assert (found.verdict, found.mismatch.rows) == ("data_mismatch", "test")


def test_a_relation_that_drifts_in_time(table):
    X, y = table
    time = np.arange(600)
    found = diagnose(X, y + X.b * time / 120, split=None, time=time)
    assert (found.verdict, found.drift[0].column) == ("data_mismatch", "b")


def test_southern_california_does_not_teach_the_north(public_data):
    table = pd.read_csv(public_data / "tables" / "california_housing.csv.gz")
    table = table.sample(frac=1, random_state=1)
    table = pd.concat([table[table.latitude < 36][:400], table[table.latitude >= 36][:200]])
    found = diagnose(table, np.log(table.pop("median_house_value")))
    assert found.verdict == "data_mismatch"
    assert found.drift[0].column in ("latitude", "longitude")
