import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import justright as jr


def diagnose(X, y, model="linear", **options):
    return jr.diagnose(X, y, model=model, n_jobs=1, test_size=0, **options)


def overlap(first, second):
    return np.sum(first & second) / np.sum(first | second)


def test_a_slice_is_where_most_can_be_gained_not_where_the_loss_is_highest(table):
    X, y = table
    planted = ((X.town == "Rome") & (X.idle > 0.3)).to_numpy()
    noise = 4 * (X.b < -1) * np.random.default_rng(1).normal(size=600)
    found = pickle.loads(pickle.dumps(diagnose(X, y + 4 * planted + noise)))
    first = found.slices[0]
    assert overlap(first.mask(X), planted) > 0.8
    assert first.description.endswith("and town is Rome")
    assert (first.rows, first.needs) == (first.mask(X).sum(), "a richer model")
    squared = (found.predictions.actual - found.predictions.prediction) ** 2
    assert first.loss.value == pytest.approx(squared[first.mask(X)].mean())
    assert (first.mask(pl.from_pandas(X[X.columns[::-1]])) == first.mask(X)).all()
    assert "Where does the model fail?" in found._repr_html_()


def test_a_slice_of_dates_and_missing_values(table):
    X, y = table
    days = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(1).permutation(600), "D")
    X = X.assign(idle=X.idle.where(X.town != "Oslo"), town=days)
    planted = (X.idle.isna() & (days > "2021")).to_numpy()
    first = diagnose(X, y + 5 * planted).slices[0]
    assert overlap(first.mask(X), planted) > 0.8
    assert first.description.startswith("idle is missing and town > 202")


def test_a_sound_model_has_no_slice_and_its_columns_are_weighed(table):
    X, y = table
    found = diagnose(X, y + (X.a > 1) * np.random.default_rng(1).normal(size=600))
    assert (found.slices, found.drift, found.mismatch) == ([], [], None)
    # Shuffling a standard normal column raises the squared error by twice its squared weight.
    assert found.importances == pytest.approx(
        {"a": 8, "b": 2, "idle": 0, "town": 0}, rel=0.2, abs=0.1
    )
    assert list(found.importances)[:2] == ["a", "b"]


@pytest.mark.parametrize("kind", [np.asarray, pl.from_pandas, pa.Table.from_pandas])
def test_predictions_are_out_of_fold_by_position(table, kind):
    X, y = table[0][["a", "b"]][:150], table[1][:150].copy()
    y[3], kept = np.nan, np.delete(np.arange(150), 3)
    found = diagnose(kind(X), y, Ridge(), cv=KFold(3))
    expected = cross_val_predict(Ridge(), X.iloc[kept], y[kept], cv=KFold(3))
    assert found.predictions.index.tolist() == kept.tolist()
    np.testing.assert_allclose(found.predictions.prediction, expected)
    first, second = found.importances.values()
    assert first > 3 * second > 1


def test_wrong_numbers_come_first(table):
    X, y = table
    y = y + 12 * (np.arange(600) == 500) - 7 * (np.arange(600) == 40)
    found = diagnose(X, y)
    assert found.suspect_rows[:2] == [500, 40] and len(found.suspect_rows) < 5
    assert "Row 500 has" in found._repr_html_()


def test_flipped_labels_come_first(table):
    X, _ = table
    flipped = np.random.default_rng(1).random(600) < 0.05
    found = diagnose(X, np.where((X.a > X.b) ^ flipped, "yes", "no"))
    assert flipped[found.suspect_rows].mean() > 0.9
    assert len(found.suspect_rows) > 0.5 * flipped.sum()
    frame = found.predictions
    assert ((frame.probability_yes > 0.5) == (frame.prediction == "yes")).all()
