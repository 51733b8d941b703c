from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from justright.validation.leakage.dependence.duplicates import find_duplicates
from justright.validation.leakage.dependence.exact_duplicates import row_hashes


def repeats(columns, noise, counts=(8,) * 60):
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = rng.normal(size=(len(counts), columns))[subjects]
    return X + noise * rng.normal(size=X.shape), subjects


def share_kept_together(subjects, groups):
    """Of the rows that have a repeat, those whose subject lies in one group."""
    by_subject = pd.Series(groups).groupby(subjects)
    return (by_subject.transform("nunique") == 1)[by_subject.transform("size") > 1].mean()


def one_hot(codes):
    return np.eye(codes.max() + 1)[codes]


@pytest.mark.parametrize(
    ("columns", "noise"), [(2, 0.01), (3, 0.05), (5, 0.1), (10, 0.3), (50, 0.7), (500, 1.5)]
)
def test_noisy_repeats_with_random_labels_score_as_chance(columns, noise):
    X, subjects = repeats(columns, noise)
    y, model = subjects % 2, KNeighborsClassifier(1)
    assert cross_val_score(model, X, y).mean() > 0.95
    groups = find_duplicates(X)
    assert cross_val_score(model, X, y, groups=groups, cv=GroupKFold()).mean() < 0.65
    assert np.bincount(groups).max() <= len(X) / 10


@pytest.mark.parametrize(
    ("columns", "noise", "counts"),
    [
        pytest.param(10, 0.1, np.arange(80) % 12 + 1, id="unequal"),
        pytest.param(20, 0.1, [4] * 25 + [1] * 400, id="part of the rows"),
        pytest.param(10, 0.1, [25] * 20, id="few subjects"),
        pytest.param(10, 0.05, [2] * 200, id="pairs"),
        pytest.param(10, 0.05, [5] * 7000, id="long table"),
        pytest.param(1, 0, [4] * 100, id="one column four times"),
        pytest.param(8, 0, [4] * 100, id="four times"),
        pytest.param(4, 0, [1] * 475 + [*range(10, 35)], id="oversampled"),
    ],
)
def test_repeats_stay_together_and_subjects_apart(columns, noise, counts):
    X, subjects = repeats(columns, noise, counts)
    groups = find_duplicates(X)
    assert share_kept_together(subjects, groups) > 0.97
    assert adjusted_rand_score(subjects, groups) > 0.9


def test_faint_repeats_are_grouped_alike_under_every_seed():
    rng, subjects = np.random.default_rng(1), np.arange(3000) // 3
    X = rng.normal(size=(1000, 5))[subjects]
    X += 0.15 * rng.normal(size=X.shape) * rng.lognormal(sigma=0.5, size=(3000, 1))
    found = [find_duplicates(X, seed) for seed in range(8)]
    assert all(groups is not None for groups in found)
    shares = [np.mean(groups[::3] == groups[1::3]) for groups in found]
    assert min(shares) > 0.5
    assert np.ptp(shares) < 0.1


def test_repeats_are_found_among_flipped_bits():
    X, subjects = repeats(100, 0.15)
    assert share_kept_together(subjects, find_duplicates((X > 0).astype(float))) == 1


def test_a_visit_number_and_an_idle_column_do_not_hide_repeats():
    X, subjects = repeats(30, 0.1)
    rng = np.random.default_rng(1)
    X = np.column_stack([X, rng.integers(8, size=len(X)), rng.normal(size=(len(X), 2))])
    assert share_kept_together(subjects, find_duplicates(X)) == 1


def test_a_table_of_few_values_is_caught_when_it_was_repeated_whole():
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(300, 2)) * 2)
    assert find_duplicates(X) is None
    assert share_kept_together(np.arange(1200) // 4, find_duplicates(np.repeat(X, 4, axis=0))) == 1


def test_a_row_that_fills_the_table_is_not_one_group():
    X, _ = repeats(5, 0, [4] * 100)
    groups = find_duplicates(np.vstack([X, np.zeros((300, 5))]))
    assert np.bincount(groups).max() == 4


def independent_tables(n):
    rng = np.random.default_rng(n)
    z, t = rng.normal(size=(n, 10)), 6 * rng.random(n)
    common = rng.normal(size=(n, 1))
    categories = np.digitize(common + 0.5 * z, [-1, 0, 1])
    yield "gaussian", z
    yield "wide", rng.normal(size=(n, 200))
    yield "uniform", rng.random((n, 2))
    yield "heavy tails", rng.standard_cauchy((n, 3))
    yield "correlated", common + 0.03 * z
    yield "rounded", np.round(z[:, :3], 1)
    yield "correlated and rounded", np.round(common + 0.1 * z[:, :2], 1)
    yield "curve", np.column_stack([t, np.sin(t), t**2])
    yield "manifold", np.tanh(z[:, :2] @ rng.normal(size=(2, 30)))
    yield "blobs", 10 * rng.normal(size=(4, 10))[rng.integers(4, size=n)] + z
    yield "two lumps in each column", 10 * (rng.random((n, 6)) < 0.5) + z[:, :6]
    yield "dependent categories", np.hstack([one_hot(column) for column in categories.T[:6]])
    yield "one category", one_hot(rng.integers(n // 8, size=n))
    yield "many levels", np.column_stack([one_hot(rng.integers(60, size=n)), z[:, :2]])
    yield "zero-inflated", np.exp(z) * (rng.random(z.shape) < 0.2)
    yield "one column with ties", np.round(t, 1)[:, None]
    yield "its powers", np.round(t, 1)[:, None] ** [1, 2, 3]
    yield "factorial", np.array([*product(range(25), range(n // 25))], dtype=float)
    yield "replicated factorial", np.array([*product(range(4), repeat=3)] * 3, dtype=float)
    yield "counts", sparse.csr_array(rng.poisson(3 * np.exp(common) / np.arange(1, 301)) * 1.0)


@pytest.mark.parametrize("n", [50, 500, 2500])
def test_independent_rows_are_left_alone(n):
    assert [name for name, X in independent_tables(n) if find_duplicates(X) is not None] == []


@pytest.mark.parametrize(
    ("name", "copied"),
    [("wine_white", True), ("protein", True)]
    + [(name, False) for name in ("titanic", "mcycle", "yacht", "airfoil", "cps1988_wage")],
)
def test_real_tables(public_data, name, copied):
    frame = pd.read_csv(public_data / "tables" / f"{name}.csv.gz")
    targets = ["quality", "RMSD", "survived", "accel", "resistance", "TARGET", "wage"]
    X = pd.get_dummies(frame.drop(columns=targets, errors="ignore")).fillna(0).to_numpy(float)
    groups = find_duplicates(X)
    assert (groups is not None) == copied
    if copied:
        assert share_kept_together(np.unique(X, axis=0, return_inverse=True)[1], groups) == 1


@given(st.integers(0, 100))
def test_units_offsets_and_row_order_do_not_matter(seed):
    X, _ = repeats(6, 0.15)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(X))
    moved = (X[order] + rng.uniform(-1e4, 1e4, 6)) * 10 ** rng.uniform(-8, 8, 6)
    assert adjusted_rand_score(find_duplicates(X)[order], find_duplicates(moved)) == 1


def test_sparse_rows_are_grouped_as_dense_ones():
    X, subjects = repeats(2000, 0, [3] * 100)
    X[X < 2] = 0
    for table in (X, sparse.csr_array(X), sparse.csr_matrix(X)):
        assert adjusted_rand_score(subjects, find_duplicates(table)) == 1


def test_repeated_documents_are_found_in_a_vast_vocabulary():
    rng = np.random.default_rng(0)
    words = np.sort(rng.choice(10**6, (100, 20), replace=False))
    X = sparse.csr_array((np.ones(2000), words.ravel(), np.arange(101) * 20), shape=(100, 10**6))
    documents = np.arange(400) % 100
    assert adjusted_rand_score(documents, find_duplicates(X[documents])) == 1


CELLS = st.sampled_from([0.0, -0.0, 1.0, -1.0, -0.25, 2.0, 3.0, 1e300])
TABLES = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=60), elements=CELLS)


@given(TABLES)
def test_hashes_are_equal_just_where_rows_are_in_any_storage(X):
    hashes = row_hashes(X)
    assert np.array_equal(hashes[:, None] == hashes, (X[:, None] == X).all(axis=2))
    assert np.array_equal(row_hashes(sparse.csr_array(X)), hashes)
    assert np.array_equal(row_hashes(np.asfortranarray(X[1:])), hashes[1:])


def test_hashes_tell_apart_all_rows_of_small_numbers():
    X = np.array([*product(np.arange(-8, 9) / 4, repeat=4)])
    assert len(np.unique(row_hashes(X))) == len(X)


@pytest.mark.filterwarnings("error")
@given(TABLES, st.integers(1, 4))
def test_any_table_gives_a_code_per_row_or_nothing(X, times):
    X = np.repeat(X, times, axis=0)
    groups = find_duplicates(X)
    assert groups is None or (groups.shape == (len(X),) and groups.max() + 1 < len(X))
