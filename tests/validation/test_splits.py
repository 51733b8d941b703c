import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from justright.validation.splitting.fold_assignment import assign_groups, assign_rows

SEEN = []


class Witness(TransformerMixin, BaseEstimator):
    """Records the row numbers, kept in column 0, that it is fitted on and then asked about."""

    def fit(self, X, y=None):
        self.rows_ = set(X[:, 0].astype(int).tolist())
        SEEN.append((self.rows_, set()))
        return self

    def transform(self, X):
        SEEN.append((self.rows_, set(X[:, 0].astype(int).tolist()) - self.rows_))
        return X[:, 1:]


def witnessed(analysis, rows=240, **options):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(rows), rng.normal(size=(rows, 2))])
    SEEN.clear()
    model = make_pipeline(Witness(), Ridge())
    found = analysis(X, X[:, 1] + rng.normal(size=rows), model=model, n_jobs=1, **options)
    return found, [(sorted(train), sorted(asked)) for train, asked in SEEN]


def test_no_fit_sees_a_validation_or_a_test_row():
    split = np.resize(["train", "train", "cv", "test"], 240)
    _, seen = witnessed(jr.diagnose, split=split)
    assert len(seen) > 20
    assert {part for train, _ in seen for part in split[train]} == {"train"}


def test_test_rows_are_asked_about_once_and_never_fitted():
    _, seen = witnessed(jr.diagnose)
    test = set(range(240)) - {row for train, _ in seen for row in train}
    assert len(test) == 48
    assert [set(asked) for _, asked in seen if test & set(asked)] == [test]


@pytest.mark.parametrize("cv", [5, GroupKFold(4)])
@pytest.mark.parametrize("analysis", [jr.diagnose, jr.learning_curve])
def test_groups_hold_in_every_split(analysis, cv):
    groups = np.random.default_rng(0).integers(0, 40, 240)
    _, seen = witnessed(analysis, groups=groups, cv=cv)
    assert sum(bool(asked) for _, asked in seen) >= 24
    assert not any(set(groups[train]) & set(groups[asked]) for train, asked in seen)


@pytest.mark.parametrize("analysis", [jr.diagnose, jr.learning_curve])
def test_time_holds_in_every_split(analysis):
    time = np.random.default_rng(0).permutation(240) // 3
    found, seen = witnessed(analysis, time=time)
    assert all(time[train].max() < time[asked].min() for train, asked in seen if asked)
    history = 240 if analysis is jr.learning_curve else 192
    assert getattr(found, "curve", found).sizes[-1] >= 0.88 * history


def test_a_forward_splitter_is_tested_on_the_last_rows():
    _, seen = witnessed(jr.diagnose, cv=TimeSeriesSplit(3))
    assert all(train[-1] < asked[0] for train, asked in seen if asked)
    assert max(train[-1] for train, _ in seen) == 191


def test_groups_and_time_hold_together():
    time = np.arange(240)
    groups = (time + np.random.default_rng(0).integers(0, 6, 240)) // 6
    _, seen = witnessed(jr.diagnose, groups=groups, time=time)
    for train, asked in seen:
        assert not asked or (train[-1] < asked[0] and not set(groups[train]) & set(groups[asked]))
    with pytest.raises(jr.InputError, match="both groups and time"):
        witnessed(jr.diagnose, groups=time % 10, time=time)


@given(st.integers(0, 2**32 - 1), st.integers(2, 10), st.integers(40, 400))
def test_folds_are_stratified_and_follow_from_the_rows_before(seed, folds, cut):
    classes = np.random.default_rng(seed).choice(3, 500, p=[0.6, 0.3, 0.1])
    hands = assign_rows(classes, 500, folds, 0.2, [seed])
    for label in range(3):
        *learning, test = np.bincount(hands[classes == label], minlength=folds + 1)
        assert max(learning) - min(learning) <= 1
        assert abs(test - 0.2 * np.sum(classes == label)) <= 1
    if np.bincount(classes[:cut], minlength=3).min() >= 3:
        np.testing.assert_array_equal(
            assign_rows(classes[:cut], cut, folds, 0.2, [seed]), hands[:cut]
        )


def test_noisy_repeats_of_a_subject_score_as_chance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 10)).repeat(8, axis=0) + rng.normal(size=(480, 10)) / 20
    y = rng.integers(0, 2, 60).repeat(8)
    options = {"models": [KNeighborsClassifier(1)], "metric": "error_rate"}
    honest = jr.select(X, y, **options)
    assert 0.3 < honest.cv_loss.value < 0.7
    assert any("plain shuffle would have scored accuracy 100" in note for note in honest.notes)
    assert jr.select(X, y, detect_copies=False, **options).cv_loss.value == 0


def test_a_dated_random_walk_is_split_forward():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=500)})
    frame["other"], y = rng.normal(size=(2, 500)).cumsum(axis=1)
    model = make_pipeline(jr.PrepareColumns(features=["day"]), DecisionTreeRegressor())
    honest, shuffled = (
        jr.select(frame, y, models=[model], detect_series=on) for on in (True, False)
    )
    assert honest.cv_loss.value > 8 * shuffled.cv_loss.value
    assert any('drifts along "day"' in note and "plain shuffle" in note for note in honest.notes)
    assert not any("shuffle" in note for note in jr.select(frame, rng.normal(size=500)).notes)


@pytest.mark.parametrize(
    ("name", "target"),
    [("concrete", "strength"), ("airfoil", "TARGET"), ("diamonds", "price"), ("mcycle", "accel")],
)
def test_tables_that_are_merely_sorted_stay_shuffled(public_data, name, target):
    frame = pd.read_csv(public_data / "tables" / f"{name}.csv.gz")
    found = jr.select(frame, target, degrees=1, lambdas=1)
    assert not any("shuffle" in note for note in found.notes)


def noise(rows=200):
    values = np.random.default_rng(0).normal(size=(rows, 4))
    return values[:, 1:], values[:, 0]


def test_groups_of_equally_common_classes_are_stratified():
    groups, classes = np.arange(300) // 2, np.arange(300) // 100
    hands = assign_groups(groups, classes, 5, 0, [0])
    assert (pd.crosstab(hands, classes) == 20).all(axis=None)
    np.testing.assert_array_equal(assign_groups(groups, 2 - classes, 5, 0, [0]), hands)


@pytest.mark.parametrize("parts", [["train", "test"], ["train", "cv", "test"]])
@pytest.mark.parametrize(("name", "message"), [("groups", "two parts"), ("time", "time order")])
def test_a_split_that_contradicts_groups_or_time_is_refused(parts, name, message):
    with pytest.raises(jr.InputError, match=message):
        jr.select(*noise(), split=np.resize(parts, 200), **{name: np.arange(200) // 4})


def test_a_splitter_gets_the_groups_by_their_own_names():
    X, y = noise()
    groups = np.random.default_rng(0).permutation(40).astype(str).repeat(5)
    found = jr.select(X, y, models=[Ridge()], cv=GroupKFold(4), groups=groups, test_size=0)
    expected = cross_val_predict(Ridge(), X, y, cv=GroupKFold(4), groups=groups)
    assert found.cv_loss.value == pytest.approx(np.mean((y - expected) ** 2))
    assert found.notes == []


def test_folds_that_part_the_given_groups_are_noted():
    found = jr.select(*noise(), cv=list(KFold(4).split(range(200))), groups=np.arange(200) % 20)
    assert any("groups that they also train on" in note for note in found.notes)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (KFold, "write KFold"),
        (object(), "2 or more folds"),
        (PredefinedSplit(np.arange(100) % 3), "cv has 100"),
        ([1, 2], "pairs of row positions"),
    ],
)
def test_unusable_folds_are_named(cv, message):
    with pytest.raises(jr.InputError, match=message):
        jr.select(*noise(), cv=cv)


@pytest.mark.parametrize("rows_by_year", [(60, 140), (60, 60, 80)])
def test_a_series_of_few_years_is_split_and_has_intervals(rows_by_year):
    X, y = noise()
    year = np.repeat(2020 + np.arange(len(rows_by_year)), rows_by_year)
    found = jr.select(pd.DataFrame({"x": X[:, 0], "year": year}), y + year)
    assert any("drifts" in note for note in found.notes)
    assert found.cv_loss.error > 0
    if len(rows_by_year) > 2:
        assert found.test_loss.error > 0
    else:
        assert any("hold any out to test" in note for note in found.notes)


def test_a_target_of_years_is_not_its_own_time():
    X, _ = noise()
    frame = pd.DataFrame({"x": X[:, 0], "year": 1950 + np.arange(200) // 3})
    assert jr.select(frame, "year").cv_loss == jr.select(frame[["x"]], frame.year).cv_loss


def test_rows_without_a_target_are_nobodys_copies():
    X, y = noise()
    found = jr.select(np.vstack([X, X]), np.append(y, y * np.nan))
    assert found.cv_loss.value == pytest.approx(jr.select(X, y).cv_loss.value)


@pytest.mark.parametrize("columns", [["text", "y"], ["text", "flag", "y"]])
def test_repeated_text_stays_in_one_fold(columns):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"word{k}" for k in rng.integers(0, 5000, 8)) for _ in range(300)]
    frame = pd.DataFrame({"text": texts, "flag": rng.integers(0, 2, 300), "y": noise(300)[1]})
    model = make_pipeline(make_column_transformer((CountVectorizer(), "text")), Ridge())
    found = jr.select(pd.concat([frame, frame])[columns], "y", models=[model])
    assert found.cv_loss.value > 0.8 * frame.y.var()


def test_as_many_groups_as_folds_can_be_diagnosed():
    groups = np.arange(240) % 5
    found, seen = witnessed(jr.diagnose, groups=groups)
    assert found.test_loss.error > 0
    assert not any(set(groups[train]) & set(groups[asked]) for train, asked in seen)


def test_many_folds_can_look_forward():
    _, seen = witnessed(jr.learning_curve, time=np.arange(400), rows=400, cv=150)
    assert max(train[-1] for train, _ in seen) >= 397
