"""Free text, and categories of very many levels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from justright.table.preparation import Preparation

WORDS = np.array([a + b + c for a in "bdfgklmnpr" for b in "aeiou" for c in "bdfgklmnprst"])


def stores(n_rows, n_stores, seed=0):
    """The noise has a variance of 0.25, and the stores' effects one of 1."""
    random = np.random.default_rng(seed)
    store, x = random.integers(n_stores, size=n_rows), random.normal(size=n_rows)
    y = 3 * x + random.normal(size=n_stores)[store] + random.normal(0, 0.5, n_rows)
    return pd.DataFrame({"x": x, "store": [f"s{at}" for at in store]}), y


def reviews(n_rows, n_classes=2):
    random = np.random.default_rng(0)
    words = random.integers(len(WORDS), size=(n_rows, 8))
    y = random.normal(size=(len(WORDS), n_classes))[words].sum(axis=1).argmax(axis=1)
    return pd.DataFrame({"review": [" ".join(row) for row in WORDS[words]]}), y


def test_thousands_of_levels_keep_their_signal_in_one_column():
    X, y = stores(30_000, 3000)
    model = make_pipeline(jr.PrepareColumns(), Ridge()).fit(X[:24_000], y[:24_000])
    with pytest.warns(UserWarning, match="unseen in training"):
        assert np.mean((model.predict(X[24_000:]) - y[24_000:]) ** 2) < 0.32
    assert model[0].get_feature_names_out().tolist() == ["x", "store (effect)"]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_text_does_as_well_as_a_pipeline_made_for_it(n_classes):
    X, y = reviews(1500, n_classes)
    ours = make_pipeline(jr.PrepareColumns(), LogisticRegression())
    theirs = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=10))
    expected = cross_val_score(theirs, X["review"], y, cv=3).mean()
    assert cross_val_score(ours, X, y, cv=3).mean() > expected - 0.03 > 1 / n_classes + 0.1


def test_no_row_is_encoded_by_its_own_target():
    X = stores(2000, 700)[0][["store"]].join(reviews(2000)[0])
    y = np.random.default_rng(1).normal(size=2000)
    matrix = jr.PrepareColumns().fit_transform(X, y)
    assert DecisionTreeRegressor(max_depth=2).fit(matrix, y).score(matrix, y) < 0.03


def test_without_a_target_text_is_the_tf_idf_of_its_commonest_terms():
    X = reviews(300)[0]
    preparation = Preparation.learn(X)
    oracle = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(X["review"])
    terms = [oracle.vocabulary_[name.split('"')[1]] for name in preparation.names]
    later = pd.DataFrame({"review": [*X["review"].str.upper() + "!", "", None, "zzz"]})
    expected = oracle.transform(later["review"].fillna(""))[:, terms].toarray()
    np.testing.assert_allclose(preparation.transform(later), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("join", "is_text"),
    [
        (lambda words, row: ";".join(words), True),
        (lambda words, row: "".join(chr(0x4E00 + ord(c)) for c in "".join(words)), True),
        (lambda words, row: f"customer {row}", False),
        (lambda words, row: f"{words[0]}_{row}.jpg", False),
    ],
)
def test_lists_and_chinese_are_text_and_names_of_rows_are_not(join, is_text):
    cells = [join(text.split(), row) for row, text in enumerate(reviews(1000)[0]["review"])]
    preparation = Preparation.learn(pd.DataFrame({"x": np.arange(1000), "cell": cells}))
    assert ("cell" in preparation.inputs) == is_text


def test_lists_that_repeat_are_read_by_their_items():
    has = np.random.default_rng(0).random((600, 7)) < 0.5
    items = np.array(["wifi", "pool", "gym", "pets", "park", "bar", "spa"])
    lists = Preparation.learn(pd.DataFrame({"tags": ["|".join(items[row]) for row in has]}))
    assert 'tags has "pool"' in lists.names
    fields = [f"{items[row % 7]}, {row % 9}" for row in range(600)]
    assert "kind=pool, 3" in Preparation.learn(pd.DataFrame({"kind": fields})).names


def test_effects_and_codes_are_saved_as_plain_data(tmp_path):
    X, y = stores(2000, 400)
    X = X.join(reviews(2000)[0]).assign(x=X["x"].mask(X.index < 9, -999))
    model = make_pipeline(jr.PrepareColumns(), jr.PolynomialRegressor()).fit(X, y)
    jr.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(jr.load(tmp_path / "model.json").predict(X), model.predict(X))


def test_columns_are_selected_by_all_their_levels():
    X, y = stores(6000, 1500)
    assert jr.SelectColumns().fit(X.join(reviews(6000)[0]), y).kept_ == ["x", "store"]
