import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import justright as jr
from justright.validation.leakage.dependence.time_order import drifts

N = 500
DAYS = np.arange(N, dtype=float)


def noise(n=N, seed=0):
    return np.random.default_rng(seed).normal(size=n)


DRIFTING = {
    "random walk": noise().cumsum(),
    "trend": DAYS / N * 2 + noise(),
    "season": np.sin(DAYS / 8) + noise(),
    "regime": (DAYS > 350) + noise(),
    "growth": np.exp(DAYS / 20 + 3 * noise()),
}
ORDERS = {
    "ascending": DAYS,
    "descending": -DAYS,
    "ties": DAYS // 10,
    "nearly sorted": DAYS + 3 * noise(seed=1),
    "gaps": np.where(DAYS % 7 == 0, np.nan, DAYS),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("target", DRIFTING)
def test_a_drifting_target_in_time_order_is_a_series(target, order):
    assert drifts(ORDERS[order], DRIFTING[target], 0)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_drifting_class_share_is_a_series(n_classes):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(N) < DAYS / N, 0, rng.integers(1, n_classes, N))
    assert drifts(DAYS, y, n_classes)


@pytest.mark.parametrize("n", [60, 200_000])
def test_short_and_long_walks_are_series(n):
    assert drifts(np.arange(n, dtype=float), noise(n).cumsum(), 0)


@pytest.mark.parametrize("n", [N, 50_000])
def test_a_shuffled_walk_is_a_series(n):
    order = np.random.default_rng(1).permutation(n)
    assert drifts(order.astype(float), noise(n).cumsum()[order], 0)


@pytest.mark.parametrize("periods", [5, 50])
def test_a_panel_is_a_series_if_its_entities_drift(periods):
    times = np.tile(np.arange(periods, dtype=float), 1000 // periods)
    steps = noise(1000).reshape(-1, periods)
    levels = 3 * noise(len(steps), seed=1)[:, None]
    assert drifts(times, (levels + steps.cumsum(axis=1)).ravel(), 0)
    assert drifts(times, (levels + steps).ravel() + 3 * times / periods, 0)
    assert not drifts(times, (levels + steps).ravel(), 0)


@pytest.mark.parametrize("n", [80, 2000])
@pytest.mark.parametrize("scatter", [0, 2, 10])
def test_a_date_of_birth_that_predicts_the_target_is_no_series(n, scatter):
    born = np.random.default_rng(1).uniform(0, 60, n)
    assert not drifts(born, np.floor(60 - born + scatter * noise(n)), 0)


def test_a_slight_trend_in_a_long_table_is_not_worth_forward_folds():
    n = 100_000
    assert not drifts(np.arange(n, dtype=float), np.linspace(0, 0.3, n) + noise(n), 0)


def test_sorting_by_the_target_within_each_date_is_no_drift():
    assert not drifts(DAYS // 50, np.sort(noise().reshape(-1, 50)).ravel(), 0)


def test_independent_rows_are_almost_never_a_series():
    rng = np.random.default_rng(0)
    fired = []
    for n in [25, 100, 400] * 25:
        days = np.arange(n, dtype=float)
        for times in (days, days // 10, days % 12, rng.random(n)):
            fired.append(drifts(times, rng.normal(size=n), 0))
            fired.append(drifts(times, rng.standard_cauchy(n) * (rng.random(n) < 0.1), 0))
            fired.append(drifts(times, (rng.random(n) < 0.03).astype(int), 2))
            fired.append(drifts(times, rng.integers(8, size=n), 8))
    assert np.mean(fired) < 0.005


@pytest.mark.filterwarnings("error")
@given(st.lists(st.sampled_from([0.0, 1.0, 2.0, 1e18, np.nan]), max_size=80), st.booleans())
def test_a_constant_target_never_drifts(times, ordered):
    times = np.sort(times) if ordered else np.array(times)
    assert not drifts(times, np.ones(len(times)), 0)
    assert not drifts(times, np.zeros(len(times), dtype=int), 2)


def test_hourly_text_is_read_by_the_order_that_late_rows_settle():
    times = pd.date_range("2020-02-01", periods=14 * 24, freq="h")
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"t": times, "a": rng.normal(size=len(times))}), rng.normal(size=len(times))
    text = X.assign(t=times.strftime("%d/%m/%Y %H:%M"))
    found, expected = (jr.select(table, y, time="t", degrees=1) for table in (text, X))
    assert found.cv_loss == expected.cv_loss
    assert text.attrs == {}
