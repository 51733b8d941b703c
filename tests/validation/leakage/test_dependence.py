"""Subjects and undated order, as seen in the folds that a model is given."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import justright as jr
from justright.api.setup import set_up

N = 600
random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.normal(size=(N, 3)), columns=list("abc"))
NOISE, ROW = random.normal(size=N), np.arange(N)
SUBJECT = random.permutation(ROW // 10)
LEVEL, COIN = random.normal(size=60)[SUBJECT], random.integers(2, size=60)[SUBJECT]
NAME = np.char.add("k", SUBJECT.astype(str))
WALKS = random.normal(size=(3, N)).cumsum(axis=1)
SENSORS = FRAME.assign(s1=WALKS[1], s2=WALKS[2])


def split_of(X, y, **options):
    return set_up(X, y, options).evaluator.data


@pytest.mark.parametrize(
    ("column", "y", "options"),
    [
        ({"patient_id": SUBJECT}, LEVEL + NOISE, {}),
        ({"Subject #": SUBJECT}, LEVEL + NOISE, {"ignore": ["Subject #"]}),
        ({"member_id": SUBJECT}, LEVEL + NOISE, {}),
        ({"code": NAME}, COIN, {}),
        ({"code": SUBJECT}, LEVEL + 0.1 * NOISE, {}),
        ({"code": NAME}, COIN, {"features": ["a"]}),
        ({"user": SUBJECT, "session_id": SUBJECT * 2 + ROW % 2}, COIN, {}),
    ],
)
def test_subjects_become_groups(column, y, options):
    groups = split_of(FRAME.assign(**column), y, **options).groups
    assert len(set(zip(groups, SUBJECT, strict=True))) == len(set(groups)) == 60


@pytest.mark.parametrize(
    ("column", "y", "options"),
    [
        ({"code": NAME}, LEVEL + NOISE, {}),
        ({"shop_id": SUBJECT}, LEVEL + 0.2 * NOISE, {}),
        ({"device": NAME}, LEVEL + NOISE, {}),
        ({"customer_id": SUBJECT}, NOISE, {}),
        ({"age": SUBJECT}, np.sin(SUBJECT / 5) + 0.01 * NOISE, {}),
        ({"patient_id": SUBJECT}, COIN, {"trust": ["patient_id"]}),
        ({"patient_id": SUBJECT}, COIN, {"detect_copies": False}),
    ],
)
def test_a_category_or_a_measurement_names_no_subjects(column, y, options):
    assert split_of(FRAME.assign(**column), y, **options).groups is None


def test_a_coin_for_each_person_is_no_signal_and_new_people_can_be_predicted():
    X = FRAME + random.normal(size=(60, 3))[SUBJECT]
    found = jr.diagnose(X.assign(person=NAME), COIN, degrees=1, metric="error_rate")
    assert found.verdict == "no_signal"
    assert any("plain shuffle would have scored accuracy 100" in note for note in found.notes)
    assert len(found.best_model.predict(X.assign(person="new"))) == N


SHUFFLE = random.permutation(N)
RUN = ROW // 12
SERIES = {
    "elapsed time": (FRAME.assign(elapsed_s=random.random(N).cumsum()), ROW / 300 + NOISE),
    "a counter": (FRAME.assign(n=ROW), WALKS[0]),
    "wandering sensors": (SENSORS, WALKS[0]),
    "a short memory": (SENSORS, lfilter([1], [1, -0.9], NOISE)),
    "states": (SENSORS, np.sin(WALKS[0] / 2) > 0),
    "runs of like rows": (FRAME + 1.2 * random.normal(size=(50, 3))[RUN], NOISE[RUN] > 0),
}


@pytest.mark.parametrize("case", SERIES)
def test_an_order_without_a_date_is_kept(case):
    assert np.all(np.diff(split_of(*SERIES[case]).times) > 0)


@pytest.mark.parametrize("step", [1, 60])
def test_a_counter_restores_the_order_of_shuffled_rows(step):
    times = split_of(SENSORS.assign(n=step * ROW).iloc[SHUFFLE], WALKS[0][SHUFFLE]).times
    np.testing.assert_array_equal(times, step * SHUFFLE)


def test_an_index_names_subjects_or_gives_the_time():
    assert split_of(FRAME.set_index(pd.Index(SUBJECT, name="patient")), COIN).groups.max() == 59
    dated = FRAME.set_index(pd.date_range("2020", periods=N))
    assert np.all(np.diff(split_of(dated, ROW / 300 + NOISE).times) > 0)
    assert split_of(dated, NOISE).times is None


def sorted_by(key, X, y):
    order = np.argsort(key, kind="stable")
    return X.iloc[order].assign(row_id=ROW), np.asarray(y)[order]


Y = FRAME["a"] + 0.3 * NOISE
SORTED = {
    "by the target": sorted_by(Y, FRAME, Y),
    "by the class": sorted_by(Y > 0, FRAME, Y > 0),
    "by a cause": sorted_by(FRAME["a"], FRAME.assign(d=np.sin(3 * FRAME["a"]) + NOISE / 9), Y),
    "by a shop": sorted_by(
        SUBJECT, FRAME.assign(shop=NAME, d=NOISE[SUBJECT] + Y / 3), 2 * LEVEL + Y
    ),
    "a curve": (pd.DataFrame({"time": ROW / 50}), np.sin(ROW / 50) + 0.05 * NOISE),
    "a curve beside idle columns": (FRAME.assign(x=ROW / 50), np.sin(ROW / 50) + 0.02 * NOISE),
    "by a time that does not matter": (FRAME.assign(time=ROW), Y),
}


@pytest.mark.parametrize("case", SORTED)
def test_a_table_that_is_merely_sorted_is_no_series(case):
    assert split_of(*SORTED[case]).times is None
