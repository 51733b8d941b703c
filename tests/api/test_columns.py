"""Analyses of tables whose columns or target need reading."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import justright as jr


def shops(n_rows, n_shops, label="s{}".format):
    """The noise has a variance of 0.25, and the shops' effects one of 1."""
    random = np.random.default_rng(0)
    shop, x = random.integers(n_shops, size=n_rows), random.normal(size=n_rows)
    y = x + random.normal(size=n_shops)[shop] + random.normal(0, 0.5, n_rows)
    return pd.DataFrame({"x": x, "shop": [label(at) for at in shop]}), pd.Series(y)


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (jr.PolynomialRegressor(), [jr.PolynomialRegressor()]),
        ("linear", [StandardScaler(), Ridge()]),
    ],
)
def test_each_fold_is_encoded_by_its_own_training_rows(model, steps):
    X, y = shops(4000, 320)
    folds = KFold(3, shuffle=True, random_state=0)
    pipeline = make_pipeline(jr.PrepareColumns(handle_unknown="ignore"), *steps)
    expected = np.mean((cross_val_predict(pipeline, X, y, cv=folds) - y) ** 2)
    found = jr.select(X, y, models=[model], cv=folds, test_size=0, n_jobs=1)
    assert found.cv_loss.value == pytest.approx(expected, rel=1e-3)
    assert expected < 0.33


def test_new_groups_may_bring_new_labels_in_validation_and_after_it():
    X, y = shops(300, 30)
    for models in (None, [make_pipeline(jr.PrepareColumns(), Ridge())]):
        found = jr.select(X, y, models=models, groups=X["shop"].to_numpy(), n_jobs=1)
        assert not [note for note in found.notes if "unseen" in note or "failed" in note]
    new = X.assign(shop="new")
    jr.select(X, y, groups=X["shop"].to_numpy(), n_jobs=1).final_model.predict(new)
    with pytest.raises(jr.InputError, match="unseen in training"):
        jr.select(X, y, n_jobs=1).final_model.predict(new)


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight", "time", "split"])
def test_values_whose_index_is_in_another_order_are_refused(name):
    X, y = shops(50, 5)
    with pytest.raises(jr.InputError, match=f"index of {name}"):
        jr.select(X, **{"y": y} | {name: y.sort_values()})


def test_a_code_in_any_one_row_of_an_array_does_no_harm():
    X, y = shops(40, 1)
    for row in range(10):
        coded = X[["x"]].to_numpy(copy=True)
        coded[row] = -3.4e38
        found = jr.select(coded, y, degrees=1, n_jobs=1)
        assert max(found.cv_loss.value, found.test_loss.value) < 1
        assert np.abs(found.final_model.predict(coded)).max() < 5


def test_an_absurd_target_changes_nothing_but_the_notes():
    X, y = shops(200, 3)
    mistaken = jr.select(X, y.mask(y.index == 3, 1e6), n_jobs=1)
    assert mistaken.cv_loss == jr.select(X.drop(3), y.drop(3), n_jobs=1).cv_loss
    assert "1000000 in row 4 (position 3)" in mistaken.notes[0]
    table = X.assign(y=y.mask(y.index == 3, 1e6))
    assert jr.select(table, "y", trust=["y"], degrees=1, n_jobs=1).rows == 200


def more_features(X, y, model):
    """The remedy, and the loss on unseen rows of the model that its code builds."""
    diagnosis = jr.diagnose(X[:500], y[:500], model=model, n_jobs=1)
    remedy = next(each for each in diagnosis.remedies if each.kind == "more_features")
    assert remedy.helps
    assert diagnosis.verdict != "just_right"
    scope = {"model": model}
    exec(remedy.code, scope)
    return remedy, np.mean((scope["model"].fit(X[:500], y[:500]).predict(X[500:]) - y[500:]) ** 2)


@pytest.mark.parametrize(
    "model",
    [
        "linear",
        Ridge(),
        make_pipeline(jr.PrepareColumns(), Ridge()),
        make_pipeline(make_column_transformer((StandardScaler(), ["x", "shop"])), Ridge()),
    ],
)
def test_whole_numbers_that_are_codes_are_tried_as_categories(model):
    remedy, loss = more_features(*shops(1000, 30, lambda at: 10_000 + 37 * at), model)
    assert remedy.description == 'Read "shop" as categories'
    assert loss < 0.33


@pytest.mark.parametrize(
    ("choice", "last"),
    [({"features": ["x"]}, Ridge()), ({"ignore": ["shop"]}, jr.PolynomialRegressor())],
)
def test_columns_that_the_model_leaves_out_are_offered_back(choice, last):
    model = make_pipeline(jr.PrepareColumns(**choice), last)
    remedy, loss = more_features(*shops(1000, 8), model)
    assert remedy.columns == ("shop",)
    assert loss < 0.33


def test_an_identifier_is_offered_back_only_if_its_parts_carry_signal():
    X, y = shops(1000, 8, "abcdefgh".__getitem__)
    X = X.assign(shop=X["shop"] + X.index.map("-{}".format))
    noise = np.random.default_rng(1).permutation(X["shop"])
    remedy, loss = more_features(X.assign(file=noise), y, None)
    assert remedy.columns == ("shop",)
    assert loss < 0.33


def test_a_users_model_is_told_of_codes_for_missing():
    X, y = shops(1000, 1)
    remedy, loss = more_features(X["x"].mask(X.index % 50 == 0, -999).to_frame(), y, Ridge())
    assert remedy.description == 'Read -999 in "x" as missing'
    assert loss < 0.33


def test_a_stream_is_told_to_use_a_model_that_reads_every_level():
    X, y = shops(3000, 600)
    stream = dask.dataframe.from_pandas(X.assign(y=y), npartitions=2)
    diagnosis = jr.diagnose(stream, "y", degrees=1, n_jobs=1)
    assert [each.kind for each in diagnosis.remedies if each.helps][:1] == ["other_model"]
    assert 'A streamed polynomial reads "shop" in part' in " ".join(diagnosis.notes)


def test_the_error_of_the_levels_effects_counts_as_variance():
    X, y = shops(2500, 400)
    parts = jr.decompose(X, y, model="linear", baseline=0.25, n_jobs=1)
    # Each effect is a mean of about six rows, so it is off by 0.25 / 6.
    assert parts.variance.value == pytest.approx(0.25 / 6, rel=0.5)
