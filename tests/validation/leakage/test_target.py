"""Target leakage, as `select` notes it and as `diagnose` judges it."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import justright as jr
from justright.api.leakage import find_leakage
from justright.api.scores import fit_and_test
from justright.api.setup import set_up
from justright.validation.user_model import make_candidate

N = 600
random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.uniform(1, 9, (N, 4)), columns=list("abcd"))
A, B = FRAME["a"], FRAME["b"]
NOISE, OTHER_NOISE, UNIFORM = *random.normal(size=(2, N)), random.random(N)
SHOP = pd.Series(random.integers(150, size=N)).map("s{}".format)
PRICE = (20 + A + 2 * NOISE).rename("price")
WON = (A + 4 * NOISE > 6).rename("won")
REMARK = pd.Series(range(N)).map("called {} again".format)
INVOICE = pd.Series(np.exp(OTHER_NOISE))


def certain_leaks(X, y, **options):
    X = pd.DataFrame(X)
    found = set_up(X, y, options).find_leaks(tuple(map(str, X)))
    return [name for leak in found if leak.is_certain for name in leak.columns]


def shop_mean(y, smoothing=0):
    by_shop = y.groupby(SHOP)
    return (by_shop.transform("sum") + smoothing * y.mean()) / (
        by_shop.transform("size") + smoothing
    )


def mean_of_other_rows(y):
    by_shop = y.groupby(SHOP)
    return ((by_shop.transform("sum") - y) / (by_shop.transform("size") - 1)).fillna(y.mean())


LEAKS = {
    "other units": (PRICE, {"x": (PRICE * 2.54).round(2)}),
    "a logarithm": (PRICE, {"x": np.log(PRICE - PRICE.min() + 0.1)}),
    "a noisy copy": (PRICE, {"x": 0.15 * OTHER_NOISE - PRICE}),
    "bands": (PRICE, {"x": pd.qcut(PRICE, 4).astype(str)}),
    "many bands": (PRICE, {"x": pd.qcut(PRICE, 25).astype(str)}),
    "a difference": (PRICE, {"x": 9 * UNIFORM, "z": PRICE + 9 * UNIFORM}),
    "a ratio": (PRICE, {"x": 1 + UNIFORM, "z": PRICE * (1 + UNIFORM)}),
    "a rounded ratio": (PRICE, {"x": 1 + UNIFORM, "z": (PRICE / (1 + UNIFORM)).round(1)}),
    "a sum with blanks": (PRICE, {"x": INVOICE.where(UNIFORM < 0.8), "z": PRICE + INVOICE}),
    "a copy with blanks": (PRICE, {"x": 1.2 * PRICE.where(UNIFORM < 0.7)}),
    "a copy with zeros": (PRICE, {"x": 1.2 * PRICE.where(UNIFORM < 0.9, 0)}),
    "a copy with codes": (PRICE, {"x": (1.2 * PRICE).where(UNIFORM < 0.9, -999)}),
    "a status": (WON, {"x": np.where(WON ^ (UNIFORM < 0.005), "paid", "closed")}),
    "what was cut into classes": (WON, {"x": A + 4 * NOISE}),
    "filled for a class": (WON, {"x": INVOICE.where(WON)}),
    "mostly filled": (WON, {"x": INVOICE.where(np.where(WON, 0.9, 0.04) > UNIFORM)}),
    "filled for half of a class": (WON, {"x": INVOICE.where(WON & (UNIFORM < 0.5))}),
    "zero for a class": (WON, {"x": INVOICE.where(np.where(WON, 0.97, 0.02) > UNIFORM, 0)}),
    "zero for all but most of a class": (WON, {"x": INVOICE.where(WON & (UNIFORM < 0.7), 0)}),
    "a word for a blank": (WON, {"x": np.where(WON & (UNIFORM < 0.7), "card", "None")}),
    "a remark": (WON, {"x": REMARK + np.where(WON, " and signed", "")}),
    "a median": (PRICE, {"x": PRICE.groupby(SHOP).transform("median")}),
    "a rounded share of the rarer class": (WON, {"x": shop_mean(WON).round(2)}),
    "that share in the other rows": (WON, {"x": mean_of_other_rows(WON), "shop": SHOP}),
    "a mean": (PRICE, {"x": shop_mean(PRICE)}),
    "a scaled mean": (PRICE, {"x": 3 * shop_mean(PRICE) - 7}),
    "a smoothed share": (WON, {"x": shop_mean(WON, 5), "shop": SHOP}),
    "a mean of the other rows": (PRICE, {"x": mean_of_other_rows(PRICE), "shop": SHOP}),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_column_that_was_made_from_the_target_is_a_leak(case):
    y, columns = LEAKS[case]
    assert certain_leaks(FRAME.assign(**columns), y) == [name for name in columns if name != "shop"]


GRID = np.array([(a, b) for a in range(20) for b in np.linspace(-1, 1, 20)])
EFFECT = SHOP.map(dict(zip(SHOP.unique(), OTHER_NOISE, strict=False)))
HONEST = {
    "a noiseless line": (FRAME, 2 * A + 3 * B),
    "a noiseless sum": (FRAME, A + B),
    "one noiseless cause": (FRAME, 3 * A),
    "a noiseless threshold": (FRAME, A > 5),
    "a strong cause among others": (FRAME, 5 * A + B + 0.1 * NOISE),
    "a strong cause that others share": (FRAME.assign(x=A + 0.6 * B), A + 0.25 * NOISE),
    "a strong cause with blanks": (FRAME.assign(a=A.where(UNIFORM < 0.7)), 9 * A + B + NOISE / 9),
    "a list price that is often paid": (
        FRAME.assign(x=20 + EFFECT),
        20 + EFFECT + (UNIFORM < 0.4) * (A - 5 + NOISE),
    ),
    "a word that tells much": (
        FRAME.assign(x=REMARK + np.where(WON ^ (UNIFORM < 0.05), " ok", "")),
        WON,
    ),
    "a word that is the cause": (
        FRAME.assign(x=REMARK + np.where(NOISE > 0, " ok", "")),
        NOISE > 0,
    ),
    "a strong flag": (FRAME.assign(x=WON ^ (UNIFORM < 0.05)), WON),
    "powers of one column": (np.c_[A, A**2, A**3], 2 * A + 0.01 * NOISE),
    "cells that are missing more often for a class": (
        FRAME.assign(x=INVOICE.where(np.where(WON, 0.7, 0.3) > UNIFORM)),
        WON,
    ),
    "the true effect of a shop": (FRAME.assign(x=EFFECT, shop=SHOP), EFFECT + NOISE),
    "a balanced experiment": (GRID, GRID.sum(axis=1) + 0.01 * NOISE[:400]),
    "separate kinds": make_blobs(N, 3, centers=2, random_state=0),
    "classes along curves": make_moons(N, random_state=0),
    "yesterday's price": (
        FRAME.assign(x=np.r_[0, (A + NOISE).cumsum()[:-1]], z=np.arange(N) + 200 * OTHER_NOISE),
        (A + NOISE).cumsum(),
    ),
    "as many columns as rows": (random.normal(size=(30, 100)), NOISE[:30]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", HONEST)
def test_an_honest_column_is_no_leak_however_strong(case):
    assert certain_leaks(*HONEST[case]) == []


def test_a_leak_is_found_among_many_columns():
    wide = pd.DataFrame(random.normal(size=(N, 400))).add_prefix("n").assign(a=A, x=2 * PRICE)
    assert certain_leaks(wide, PRICE) == ["x"]


def test_the_names_of_given_groups_are_no_leak():
    sick = EFFECT > 0
    assert certain_leaks(FRAME.assign(name=SHOP), sick, groups=SHOP.to_numpy()) == []


def test_an_exact_relation_that_may_be_honest_is_only_noted():
    found = jr.diagnose(FRAME, A - B, degrees=1)
    assert found.verdict == "just_right"
    assert any('"a" and "b" give the target away' in note for note in found.notes)


OFFERS = pd.DataFrame({"a": A, "b": B, "invoice": INVOICE.where(WON)})
IMPUTING = make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())
NAMING = make_pipeline(
    make_column_transformer((SimpleImputer(add_indicator=True), ["a", "b", "invoice"])),
    LogisticRegression(),
)


@pytest.mark.parametrize("model", [None, IMPUTING, NAMING], ids=["selected", "own", "naming"])
def test_a_leak_is_the_verdict_and_nothing_leans_on_it(model):
    found = jr.diagnose(OFFERS, WON, model=model, degrees=None if model else 1)
    honest = jr.select(OFFERS[["a", "b"]], WON, degrees=1).scores["cv"]["auc"]
    assert (found.verdict, found.leaks) == ("leakage", ["invoice"])
    assert found.scores["cv"]["auc"] == pytest.approx(honest, abs=0.01)
    assert '"invoice"' in found.summary
    assert f"AUC {found.scores['cv']['auc']:.2f}, and not AUC 1.00" in found.summary
    best = found.best_model.predict_proba
    np.testing.assert_array_equal(best(OFFERS), best(OFFERS.assign(invoice=np.nan)))
    assert "LEAKAGE" in str(found)


def one_hot(kind, *others, **options):
    encoder = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), kind)
    return make_pipeline(make_column_transformer(encoder, *others, **options), LinearRegression())


def first(columns, **options):
    return make_column_transformer(("passthrough", columns), **options)


def booster(*steps, **options):
    return make_pipeline(*steps, HistGradientBoostingRegressor(max_iter=10, **options))


@pytest.mark.parametrize(
    ("model", "honest"),
    [
        (one_hot([2], remainder="passthrough"), one_hot([1], remainder="passthrough")),
        (
            one_hot([False, False, True, False], ("passthrough", slice(0, 2))),
            one_hot([1], ("passthrough", [0])),
        ),
        (
            booster(categorical_features=[2]),
            booster(categorical_features=[1]),
        ),
        (
            booster(SimpleImputer(), categorical_features=[2], monotonic_cst=[0, 1, 0, -1]),
            booster(SimpleImputer(), categorical_features=[1], monotonic_cst=[1, 0, -1]),
        ),
        (
            booster(first([2], remainder="passthrough"), interaction_cst=[[0, 2], [1, 3]]),
            booster(first([1], remainder="passthrough"), interaction_cst=[[0, 1], [2]]),
        ),
        (
            booster(FunctionTransformer(np.abs), categorical_features=[2]),
            booster(FunctionTransformer(np.abs), categorical_features=[1]),
        ),
    ],
    ids=["remainder", "mask and slice", "parameter", "imputed", "reordered", "nameless step"],
)
def test_positions_mean_the_same_columns_once_a_leak_is_gone(model, honest):
    kind = np.floor(3 * UNIFORM)
    y = (A + 4 * (kind == 1) + NOISE).to_numpy()
    X = np.column_stack([3 * y + 0.01 * OTHER_NOISE, A, kind, B])
    setup = set_up(X, y, {"n_jobs": 1, "cv": 2}, [model])
    result = setup.evaluator.evaluate(make_candidate(setup.evaluator, model))
    leakage = find_leakage(setup, fit_and_test(setup.evaluator, result), is_own_model=True)
    evaluator = leakage.removed_from(setup).evaluator
    without = make_candidate(evaluator, leakage.hidden_from(model, setup.evaluator, evaluator))
    expected = honest.fit(X[:, 1:], y).predict(X[:, 1:])
    np.testing.assert_allclose(without.model.fit(X, y).predict(X), expected)


def test_no_remedy_adds_file_names_that_hold_the_class():
    files = [f"{won}_{row}.jpg" for row, won in enumerate(WON)]
    setup = set_up(FRAME.assign(file=files), WON, {"n_jobs": 1, "cv": 2}, ["linear"])
    result = setup.evaluator.evaluate(make_candidate(setup.evaluator, "linear"))
    leakage = find_leakage(setup, fit_and_test(setup.evaluator, result), is_own_model=True)
    assert (leakage.columns, leakage.is_verdict) == (["file"], False)


def test_a_trusted_column_is_read():
    found = jr.diagnose(OFFERS, WON, degrees=1, trust=["invoice"])
    assert found.verdict != "leakage"
    assert found.scores["cv"]["auc"] == 1
    with pytest.raises(jr.InputError, match="invoyce"):
        jr.diagnose(OFFERS, WON, trust=["invoyce"])


def test_a_model_that_insists_on_the_leak_is_not_believed():
    model = make_pipeline(FunctionTransformer(lambda X: X[["a", "x"]]), LinearRegression())
    found = jr.diagnose(FRAME.assign(x=PRICE + 0.05 * OTHER_NOISE), PRICE, model=model)
    assert found.verdict == "leakage"
    assert "cannot be fitted without it" in found.summary


def test_rows_that_were_oversampled_first_are_left_out():
    X, y = SMOTE(random_state=0).fit_resample(FRAME, UNIFORM < 0.1)
    found = jr.diagnose(X, y, degrees=2)
    assert found.verdict == "leakage"
    assert found.rows == pytest.approx(N, abs=5)
    assert found.scores["cv"]["auc"] < 0.62
    assert certain_leaks(X, y, detect_copies=False) == []


def test_the_number_of_a_row_is_not_read_where_classes_came_in_turn():
    X, y = FRAME.assign(entry=np.arange(N)), np.arange(N) // 100 % 2
    found = jr.diagnose(X, y, degrees=3)
    assert (found.verdict, found.leaks) == ("no_signal", ["entry"])


def test_with_own_folds_a_selection_notes_a_copy_and_a_diagnosis_makes_every_check():
    rng = np.random.default_rng(0)
    X, folds = pd.DataFrame({"a": rng.normal(size=300)}), KFold(2, shuffle=True, random_state=0)
    y = X.a.to_numpy() + rng.normal(size=300)
    assert any('"z"' in note for note in jr.select(X.assign(z=2 * y), y, cv=folds).notes)
    mean = pd.Series(y).groupby(np.arange(300) % 100).transform("mean")
    assert jr.diagnose(X.assign(z=mean), y, cv=folds, degrees=1, n_jobs=1).leaks == ["z"]
