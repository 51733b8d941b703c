import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from justright.errors import InputError
from justright.table.parsing.formats import with_formats
from justright.table.preparation import Preparation
from justright.table.transformer import KeepColumns, PrepareColumns

N = 60


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    age = random.normal(40, 9, N)
    age[:7], age[7] = np.nan, np.inf
    return pd.DataFrame(
        {
            "PassengerId": random.permutation(N),
            "age": age,
            "sex": ["male", "female", "male"] * 20,
            "port": ["C", "Q"] * 29 + ["S", "T"],
            "member": np.arange(N) % 4 == 0,
            "joined": pd.date_range("2015-01-01", periods=N, freq="MS", tz="UTC"),
            "name": [f"person {n}" for n in range(N)],
            "remark": [f"what was said on visit {n}" for n in range(N)],
            "ship": "same",
        }
    )


def prepared(frame, later=None, **choices):
    preparation = Preparation.learn(frame, **choices)
    matrix = preparation.transform(frame if later is None else later)
    return pd.DataFrame(matrix, columns=preparation.names)


def test_each_kind_of_column(frame):
    found = prepared(frame)
    age = frame["age"].replace(np.inf, np.nan)
    expected = {
        "age": age.fillna(age.median()),
        "age is missing": age.isna(),
        "sex=male": frame["sex"] == "male",
        "port=C": frame["port"] == "C",
        "port=Q": frame["port"] == "Q",
        "port=(other)": frame["port"].isin(["S", "T"]),
        "member=True": frame["member"],
    }
    pd.testing.assert_frame_equal(found.iloc[:, :7], pd.DataFrame(expected).astype(float))
    assert list(found)[7:] == ["joined", "joined time of year (sin)", "joined time of year (cos)"]
    np.testing.assert_allclose(np.diff(found["joined"]), 1 / 12, atol=0.01)
    np.testing.assert_allclose(found.iloc[::12, -1], 1, atol=1e-3)
    notes = Preparation.learn(frame).notes
    assert 'Left out as identifiers: "PassengerId", "name", "remark".' in notes
    assert 'Left out as constant or empty: "ship".' in notes


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str).map(lambda cell: f" {cell} "),
        lambda frame: frame.astype({"sex": "category"}),
        lambda frame: pl.from_pandas(frame).cast({"sex": pl.Categorical, "joined": pl.Date}),
        lambda frame: frame.assign(joined=frame["joined"].dt.tz_localize(None)),
        lambda frame: frame.assign(joined=frame["joined"].dt.strftime("%Y%m%d").astype(int)),
        lambda frame: frame.assign(age=frame["age"].map(Decimal)),
    ],
)
def test_the_library_and_the_types_do_not_matter(frame, convert):
    expected = prepared(frame)
    pd.testing.assert_frame_equal(prepared(convert(frame)), expected)
    pd.testing.assert_frame_equal(prepared(frame, convert(frame)), expected)


def test_clean_arrays_pass_untouched():
    X = np.c_[np.arange(20.0), np.ones(20)]
    for table in (X, sparse.csr_matrix(X)):
        preparation = Preparation.learn(table)
        assert preparation.is_identity
        assert preparation.transform(table) is table
    assert Preparation.learn(X).transform([[np.nan, 2]]).tolist() == [[9.5, 2]]
    with pytest.raises(InputError, match="3 features"):
        Preparation.learn(X).transform(np.ones((2, 3)))


def test_arrays_need_no_data_frame_library():
    program = (
        "import sys, numpy as np\n"
        "from justright.table.preparation import Preparation\n"
        "from justright.table.target import read_target\n"
        "X = np.array([[1, 2], [np.nan, 3], [2, 5]])\n"
        "Preparation.learn(X).transform(X), read_target(['a', 'b']), read_target(X[:, 0])\n"
        "sys.exit('pandas' in sys.modules or 'pyarrow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@given(scale=st.sampled_from([1e-9, 0.001, 1, 2.54, 1e9]), offset=st.sampled_from([0, -5, 1e4]))
def test_units_change_no_decision_and_unique_features_stay(scale, offset):
    counter = np.arange(1, 31)
    frame = pd.DataFrame(
        {"id": counter, "year": 1990 + counter, "x": counter, "price": counter**2, "f": counter % 2}
    )
    assert Preparation.learn((frame + offset) * scale).names == ["year", "x", "price", "f"]
    assert Preparation.learn(frame[["id"]] * scale).names == ["id"]


def test_choices_overrule(frame):
    assert list(prepared(frame, features=["passengerid", "age"], ignore="age")) == ["PassengerId"]
    X = np.c_[np.arange(9) % 3, np.arange(9)]
    assert list(prepared(X, categorical=[0])) == ["x0=0", "x0=1", "x0=2", "x1"]
    with pytest.raises(InputError, match=r"No column is left.*ship"):
        Preparation.learn(frame[["ship"]])


def test_many_levels_and_many_columns_stay_in_bounds():
    random = np.random.default_rng(1)
    codes = pd.DataFrame(random.integers(0, 3000, (9000, 8))).map("shop {}".format)
    preparation = Preparation.learn(codes)
    assert len(preparation.inputs) == 8
    assert 1400 < len(preparation.names) <= 1510
    assert (preparation.transform(codes[:50]).sum(axis=1) == 8).all()
    assert len(Preparation.learn(np.where(np.eye(1000) == 1, np.nan, 1)).notes) == 1


def test_a_second_table_with_other_types():
    frame = pd.DataFrame({"code": ["007", "1", "x"] * 4, "size": np.arange(12.0)})
    later = pd.DataFrame({"extra": 0, " SIZE": [None, None, None], "code": [7.0, 1.0, 99]})
    assert prepared(frame, later).to_numpy().tolist() == [
        [1, 0, 0, 5.5],
        [0, 1, 0, 5.5],
        [0, 0, 0, 5.5],
    ]
    with pytest.raises(InputError, match=r'lacks 1 column.*"size"'):
        prepared(frame, later[["code"]])
    with pytest.raises(InputError, match="large"):
        prepared(frame, pd.DataFrame({"code": ["x"], "size": ["large"]}))
    with pytest.warns(UserWarning, match="large"):
        prepared(frame, frame.assign(size=["large", *range(11)]))


def test_steps_work_in_a_pipeline(frame):
    y = 3.0 * (frame["sex"] == "male")
    pipeline = make_pipeline(
        KeepColumns(drop=["age"]), PrepareColumns(ignore=["port"]), Ridge(1e-9)
    )
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(frame, y)))
    np.testing.assert_allclose(fitted.predict(frame[frame.columns[::-1]]), y, atol=1e-6)
    assert fitted[:-1].get_feature_names_out()[:2].tolist() == ["sex=male", "member=True"]
    assert KeepColumns([2, 0]).fit_transform(np.eye(3))[0].tolist() == [0, 1]
    wrapped = PrepareColumns.fitted(Preparation.learn(frame))
    np.testing.assert_array_equal(wrapped.transform(frame), prepared(frame))


def test_a_second_table_may_show_its_own_conventions():
    frame = pd.DataFrame({"day": pd.date_range("2020-02-13", periods=2), "size": [1.5, 2.25]})
    later = pd.DataFrame({"day": ["13/02/2020", "14/02/2020"], "size": ["1,5", "2,25"]})
    pd.testing.assert_frame_equal(prepared(frame, later), prepared(frame))


def test_some_rows_are_read_as_the_whole_table_is():
    days = pd.date_range("2020-02-01", periods=20)
    frame = pd.DataFrame(
        {
            "day": days.strftime("%d/%m/%Y"),
            "size": [f"{n},250" for n in range(1, 20)] + ["3,5"],
            "rooms": ["1", "2"] * 8 + ["3+"] * 4,
        }
    )
    typed = frame.assign(day=days, size=[*np.arange(1.25, 20), 3.5]).astype({"rooms": "category"})
    fold = [0, 1, 4, 7]
    with pytest.raises(InputError, match="--date-order"):
        Preparation.learn(frame.take(fold))
    found = prepared(with_formats(frame).take(fold), frame)
    pd.testing.assert_frame_equal(found, prepared(typed.take(fold), typed))
    assert not frame.attrs


def test_polars_objects_are_read_by_their_values():
    frame = pl.DataFrame({"town": pl.Series(["north", "south"] * 3, dtype=pl.Object)})
    assert prepared(frame)["town=south"].tolist() == [0, 1] * 3


@pytest.fixture
def smokers():
    X = pd.DataFrame({"smoker": ["yes", "no", "no"] * 40, "town": [*"ABC" * 39, *"XYZ"]})
    return make_pipeline(PrepareColumns(), Ridge(1e-9)).fit(X, 1.0 * (X["smoker"] == "yes"))


def test_prediction_refuses_labels_that_are_mostly_unseen(smokers):
    later = pd.DataFrame({"smoker": ["Y", "N", "N", "no"], "town": "A"})
    with pytest.raises(InputError, match=r'"smoker".*3 cells: "Y" and "N".*knows "yes" and "no"'):
        smokers.predict(later)
    smokers[0].set_params(handle_unknown="ignore")
    np.testing.assert_allclose(smokers.predict(later), 0, atol=1e-5)


def test_a_full_stop_after_a_word_makes_no_new_label():
    labels = pd.DataFrame({"colour": ["blue", "red", "1a", "1a."] * 3 + ["Blue."] * 2})
    preparation = Preparation.learn(labels)
    assert preparation.names == ["colour=1a", "colour=1a.", "colour=blue", "colour=red"]
    found = preparation.transform(pd.DataFrame({"colour": ["Blue.", "red."]}))
    assert found.tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]]


def test_prediction_refuses_one_of_two_labels_respelled(smokers):
    with pytest.raises(InputError, match='10 cells: "Y"'):
        smokers.predict(pd.DataFrame({"smoker": ["Y", "no", "no"] * 10, "town": "A"}))


@pytest.mark.parametrize("towns", [["new"], ["A", "B", "new"]])
def test_prediction_reports_a_few_unseen_labels(smokers, towns):
    with pytest.warns(UserWarning, match='"town".*1 cell: "new"'):
        smokers.predict(pd.DataFrame({"smoker": "no", "town": towns}))


@pytest.mark.filterwarnings("error")
def test_rare_missing_and_respelled_labels_are_not_unseen(smokers):
    smokers.predict(pd.DataFrame({"smoker": ["YES", None, "NA", None], "town": [*"XYZZ"]}))
