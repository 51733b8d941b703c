"""Units, ranges, times and day numbers in cells, in files as in frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import justright as jr
from justright.table.preparation import Preparation
from justright.table.target import read_target

NAN = float("nan")
SPELLINGS = [
    (["1248 CC", "998 cc", "1.2 L"], [1248, 998, 1200]),
    (["45,000 kms", "1,20,000 km", "7,500 Kms"], [45_000, 120_000, 7500]),
    (["23.4 kmpl", "17 kmpl", "0"], [23.4, 17, 0]),
    (["1,5 kg", "2 kg", "500 g"], [1.5, 2, 0.5]),
    (["85m2", "102.5 m²", "60 m2"], [85, 102.5, 60]),
    (["1,328 sqft", "2728 sq. ft.", "900 ft2", "0.5 acres"], [1328, 2728, 900, 21_780]),
    (["1,328 kg", "2728 kg", "1270 kg", "2,205 kg", "824 kg"], [1328, 2728, 1270, 2205, 824]),
    (["1,125 t", "1,250 t", "2728 t", "3 t", "2 t"], [1.125, 1.25, 2728, 3, 2]),
    (["-3.5 °C", "+12°C", "0 °C"], [-3.5, 12, 0]),
    (["36 months", "60 months", "2 years"], [36, 60, 24]),
    (["< 1 year", "1 year", "4 years", "10+ years"], [0.5, 1, 4, 10]),
    (["1 year old", "7 years old", "30 years old"], [1, 7, 30]),
    (["735-739", "660 – 664", "800 to 804"], [737, 662, 802]),
    (["Under 18", "18-24", "25-34", "65 and over"], [9, 21, 29.5, 65]),
    (["15-24", "25-39", "40-"], [19.5, 32, 40]),
    (["-10 to -5", "-5 to 0", "0 to 5"], [-7.5, -2.5, 2.5]),
    (["$53K-$91K", "$80-90K", "$1.2M"], [72_000, 85_000, 1_200_000]),
    (["5.5 Lakh", "1 Crore", "95,000"], [550_000, 10**7, 95_000]),
    (["5m", "12m", "1.5m"], [5, 12, 1.5]),
    (["300 K", "273.15 K", "310 K"], [300, 273.15, 310]),
    (["5'11\"", "6'", "5 ft 6 in", "5'3"], [5 + 11 / 12, 6, 5.5, 5.25]),
    (["2h 30m", "19h", "45m"], [2.5, 19, 0.75]),
    (["22:30", "05:45", "0:06"], [22.5, 5.75, 0.1]),
    (["12:30 AM", "12:15 pm", "3:00:36 PM", "9 am"], [0.5, 12.25, 15.01, 9]),
    (["18.00.00", "09.30.00", "23.45.00"], [18, 9.5, 23.75]),
    (["59:30", "1:02:15", "45:06"], [59.5, 62.25, 45.1]),
    (["0 days 03:00:00", "2 days 00:30:00", "1 day, 1:00:00"], [3, 48.5, 25]),
    (["~20 km", "approx. 3 km", "5 km*", "7 ± 2 km"], [20, 3, 5, 7]),
    (["190Nm@ 2000rpm", "250Nm @ 1500-2500rpm", "90 Nm"], [190, 250, 90]),
    (["4.5 (120 reviews)", "3.9 out of 5 stars", "4/5"], [4.5, 3.9, 4]),
    (["$50K-$70K (est.)", "$80K (per employer)", "$45K"], [60_000, 80_000, 45_000]),
    (["(-5, 0]", "(0, 2.5]", "[70-80)"], [-2.5, 1.25, 75]),
    (["01:30 22 Mar", "13:15", "04:00 10 Jun"], [1.5, 13.25, 4]),
]
LABELS = [
    ["1st", "2nd", "3rd", "4th"],
    ["12A", "14C", "3F", "7D"],
    ["555-1234", "212-9876", "801-4410", "330-8052"],
    ["2-1", "0-0", "1-3", "4-0"],
    ["16:9", "4:3", "21:9"],
    ["<=50K", ">50K"],
    ["0", "1", "2", "3+"],
    ["non-stop", "1 stop", "2 stops"],
    ["12 Main St", "4 Oak Ave", "310 Elm Rd"],
    [" ".join(map(str, range(n, n + 60))) + " (" for n in range(3)],
    ["2 BHK", "4 Bedroom", "1 RK"],
    ["1 (Poor)", "2 (Fair)", "3 (Good)"],
    ["(3, 4)", "(1, 7)", "(2, 5)"],
    ["1/2", "3/4", "2/5", "1/3"],
    ["1 - Poor", "2 - Fair", "3 - Good"],
    ["0012-0345", "0020-0400", "0031-0512"],
]


def as_file(cells):
    return pd.DataFrame({"a": cells, "b": np.arange(len(cells)) % 2}).to_csv(index=False)


def first_feature(preparation, table):
    return preparation.transform(table)[:, 0]


@pytest.mark.parametrize(("cells", "expected"), SPELLINGS, ids=[cells[0] for cells, _ in SPELLINGS])
def test_a_cell_has_one_value_in_a_file_in_a_frame_and_alone(read, cells, expected):
    loaded = read(as_file(cells))
    np.testing.assert_allclose(loaded.table["a"], expected)
    assert any('"a"' in note for note in loaded.notes)
    for table in (loaded.table[["a"]], pl.DataFrame({"a": cells})):
        preparation = Preparation.learn(table)
        np.testing.assert_allclose(first_feature(preparation, table), expected)
        later = pd.DataFrame({"a": cells[-1:]})
        assert first_feature(preparation, later) == pytest.approx(expected[-1:])
    later = read(as_file(cells[-1:]), like=loaded.formats).table
    assert later["a"].tolist() == pytest.approx(expected[-1:])


@pytest.mark.parametrize("cells", LABELS, ids=[cells[0] for cells in LABELS])
def test_labels_and_codes_stay_text(read, cells):
    assert read(as_file(cells * 5)).table["a"].tolist() == cells * 5


def test_another_measure_or_a_slip_is_reported_and_not_stripped(read):
    loaded = read(as_file([f"{n} kmpl" for n in range(30)] + ["26 km/kg"]))
    assert np.isnan(loaded.table["a"][30])
    assert "26 km/kg" in loaded.notes[-1]
    for slips in (["12O"], ["20b"], ["20B", "21A"], ["5 ft", "7 lb"]):
        assert read(as_file([*map(str, range(30)), *slips])).table["a"][30:].isna().all()


def test_a_word_for_not_known_is_no_level_of_a_count(read):
    beds = read(as_file(["1", "2", "3", "Unknown"] * 20)).table["a"]
    np.testing.assert_array_equal(beds, [1, 2, 3, NAN] * 20)


def test_a_saved_model_converts_units_and_refuses_other_measures(tmp_path):
    kilos = np.arange(1, 41) / 2
    model = make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor(degree=1))
    model.fit(pd.DataFrame({"mass": [f"{one} kg" for one in kilos]}), 3 * kilos)
    jr.save(model, tmp_path / "model.json")
    loaded = jr.load(tmp_path / "model.json")
    found = loaded.predict(pd.DataFrame({"mass": ["2500 g", "4-6 kg", "7"]}))
    np.testing.assert_allclose(found, model.predict(pd.DataFrame({"mass": [2.5, 5, 7]})))
    with pytest.raises(jr.InputError, match="3 km"):
        loaded.predict(pd.DataFrame({"mass": ["3 km", "4 km"]}))


def test_a_model_of_plain_numbers_takes_no_units(read):
    preparation = Preparation.learn(pd.DataFrame({"a": [1.5, 2.5, 4.0]}))
    with pytest.raises(jr.InputError, match="2 kg"):
        preparation.transform(pd.DataFrame({"a": ["2 kg", "3 kg"]}))
    with pytest.raises(jr.InputError, match="2 kg"):
        read(as_file(["2 kg", "3 kg"]), like=preparation.formats)


def test_a_few_bands_are_numbers_as_a_feature_and_classes_as_the_target(read):
    bands = ["0-10", "11-20", "21-30"] * 20
    table = read(as_file(bands)).table
    assert first_feature(Preparation.learn(table), table)[:3].tolist() == [5, 15.5, 25.5]
    model = jr.select(table, "a", degrees=[1], n_jobs=1).final_model
    assert set(model.predict(table[["b"]])) <= set(bands)


@pytest.mark.parametrize(("name", "kind"), [("created_at", "M"), ("DOB", "M"), ("valued_at", "i")])
def test_names_under_which_day_numbers_are_dates(read, name, kind):
    assert read(f"{name},y\n43831,1\n45000,2\n").table[name].dtype.kind == kind


def test_day_numbers_are_dates_under_such_a_name_or_among_dates(read):
    days = pd.to_datetime(["2020-01-01 00:00", "2020-01-31 12:00", "2023-03-15 00:00"]).tolist()
    text = "OrderDate,sales to date,paid\n43831,43831,43831\n43861.5,43861,31/01/2020 12:00\n"
    table = read(text + "45000,45000,15/03/2023\n").table
    assert table["OrderDate"].tolist() == table["paid"].tolist() == days
    assert table["sales to date"].tolist() == [43831, 43861, 45000]
    serial = pd.DataFrame({"OrderDate": [43831, 43861.5, 45000]})
    for training in (serial, table[["OrderDate"]]):
        preparation = Preparation.learn(training)
        np.testing.assert_array_equal(preparation.transform(serial), preparation.transform(table))


@pytest.mark.parametrize(
    ("labels", "is_label"),
    [
        (["EU", "AS", "NA"], True),
        (["EMEA", "APAC", "NA"], True),
        (["YES", "NO", "NA"], False),
        (["M", "F", "NA"], False),
        (["red", "blue", "NA"], False),
    ],
)
def test_na_is_a_label_in_typed_data_and_among_codes(read, labels, is_label):
    frame = pd.DataFrame({"a": labels * 8, "b": ["1.5", "NA", "2"] * 8})
    loaded = read(frame.to_csv(index=False))
    assert loaded.table["a"].notna().all() == is_label
    preparation = Preparation.learn(loaded.table)
    later = read("a,b\nNA,NA\n", like=preparation.formats).table
    expected = preparation.transform(loaded.table.assign(b=NAN)[2:3])
    np.testing.assert_array_equal(preparation.transform(later), expected)
    np.testing.assert_array_equal(preparation.transform(frame.assign(b=NAN)[2:3]), expected)
    for typed in (frame, read(frame.to_parquet()).table):
        assert {"a=NA", "b is missing"} <= set(Preparation.learn(typed).names)


def test_na_is_a_class_of_a_target_of_labels_but_not_of_numbers():
    assert read_target(["EU", "NA", "AS"] * 5).classes.tolist() == ["AS", "EU", "NA"]
    assert read_target(["1.5", "NA", "2.25", "7"], "regression").values.tolist() == [1.5, 2.25, 7]
