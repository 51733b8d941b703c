import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import justright as jr
from justright.persistence.serialization import decode, encode
from justright.table.keys import read_times
from justright.table.preparation import Preparation
from justright.table.reading import read_table

# The clocks of Berlin go back an hour on 25 October.
UTC = pd.Series(pd.date_range("2020-10-10", "2020-11-05", freq="30min", tz="UTC"))
TOKYO, BERLIN = UTC.dt.tz_convert("Asia/Tokyo"), UTC.dt.tz_convert("Europe/Berlin")
FORMS = {
    "pandas": lambda times: pd.DataFrame({"at": times}),
    "polars": lambda times: pl.DataFrame({"at": times}),
    "arrow": lambda times: pa.table({"at": times}),
    "arrow in pandas": lambda times: pa.table({"at": times}).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda times: pd.DataFrame({"at": times.astype(object)}),
    "text": lambda times: pd.DataFrame({"at": times.astype(str)}),
}
any_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
frame = FORMS["pandas"]


def features(preparation, table):
    return pd.DataFrame(preparation.transform(table), columns=preparation.names)


def reloaded(preparation):
    return decode(json.loads(json.dumps(encode(preparation, []))), [])


def assert_follows(found, times):
    hours = times.dt.hour + times.dt.minute / 60
    np.testing.assert_array_equal(found["at is a weekend"], times.dt.day_of_week >= 5)
    np.testing.assert_allclose(found["at time of day (sin)"], np.sin(hours * np.pi / 12), atol=1e-9)


@any_form
@pytest.mark.parametrize("times", [TOKYO, BERLIN], ids=["Tokyo", "Berlin"])
def test_the_calendar_is_local_and_time_runs_forward(form, times):
    found = features(reloaded(Preparation.learn(form(times))), form(times))
    assert_follows(found, times)
    np.testing.assert_allclose(np.diff(found["at"]), 1 / (48 * 365.2425))
    assert (np.diff(read_times(form(times))) == 1800).all()


@any_form
def test_the_same_instants_in_another_zone_give_the_same_features(form):
    elsewhere = form(UTC.dt.tz_convert("America/New_York"))
    for training in (form(TOKYO), frame(BERLIN)):
        preparation = Preparation.learn(training)
        found, expected = preparation.transform(elsewhere), preparation.transform(training)
        np.testing.assert_array_equal(found, expected)


@any_form
def test_times_without_a_zone_are_local_and_a_gap_is_the_median(form):
    preparation = Preparation.learn(form(TOKYO))
    expected = preparation.transform(form(TOKYO))
    np.testing.assert_array_equal(preparation.transform(form(TOKYO.dt.tz_localize(None))), expected)
    gappy = preparation.transform(form(TOKYO.mask(TOKYO.index == 0)))
    np.testing.assert_array_equal(gappy[0], expected[len(TOKYO) // 2])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Marquesas"])
def test_a_file_for_training_keeps_its_clock(tmp_path, zone, stream):
    times = UTC.dt.tz_convert(zone)
    frame(times).assign(other=1).to_csv(tmp_path / "old.csv", index=False)
    table = read_table(tmp_path / "old.csv", stream=stream).table
    preparation = Preparation.learn(table)
    assert_follows(features(preparation, table), times)
    later = read_table(tmp_path / "old.csv", like=preparation.formats).table
    assert_follows(features(preparation, later), times)


def test_cells_without_a_zone_among_zoned_ones_are_local_in_a_file_too(tmp_path):
    spelled = TOKYO.astype(str)
    spelled[::4] = spelled[::4].str.removesuffix("+09:00")
    frame(spelled).assign(other=1).to_csv(tmp_path / "mixed.csv", index=False)
    table = read_table(tmp_path / "mixed.csv").table
    assert_follows(features(Preparation.learn(table), table), TOKYO)


def test_a_file_for_prediction_keeps_its_zones(tmp_path):
    preparation = Preparation.learn(frame(BERLIN))
    frame(TOKYO).assign(other=1).to_csv(tmp_path / "new.csv", index=False)
    later = read_table(tmp_path / "new.csv", like=preparation.formats).table
    assert_follows(features(preparation, later), BERLIN)


def test_a_saved_model_keeps_its_zones(tmp_path):
    model = make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor())
    jr.save(model.fit(frame(TOKYO), TOKYO.dt.hour), tmp_path / "m.json")
    loaded = jr.load(tmp_path / "m.json")
    np.testing.assert_array_equal(loaded.predict(frame(BERLIN)), model.predict(frame(BERLIN)))


def test_the_last_day_of_9999_is_far_ahead_in_any_zone():
    never = pd.DataFrame({"at": ["9999-12-31 23:59:59+00:00"]})
    assert features(Preparation.learn(frame(BERLIN)), never)["at"][0] == pytest.approx(7979, abs=1)
