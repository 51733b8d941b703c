import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from justright.analysis.extrapolation import Forecaster, prior_fall
from justright.errors import InputError

SIZES = np.array([25, 50, 100, 200, 300, 400])


def fitted(losses, train_losses, sizes=SIZES, memorizes=False, units=500):
    """From unit losses that scatter like squared errors, and have exactly these means."""
    rng = np.random.default_rng(0)
    scatter = (rng.normal(size=units) + 0.1 * rng.normal(size=(len(sizes), units))) ** 2
    scatter /= scatter.mean(axis=1, keepdims=True)
    unit_losses = np.array(losses, dtype=float)[:, None] * scatter
    weights = np.full(units, 1 / units)
    return Forecaster.fit(
        np.array(sizes), unit_losses, weights, np.array(train_losses, float), memorizes=memorizes
    )


def least_squares_loss(rows, columns):
    """The expected loss with Gaussian columns and unit noise, from the inverse Wishart's mean."""
    return 1 + columns / (rows - columns - 1)


def least_squares_curve(columns, seed, rows=500):
    """Real fits on five folds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = X.mean(axis=1) * math.sqrt(columns) + rng.normal(size=rows)
    unit_losses, train_losses = np.zeros((len(SIZES), rows)), np.zeros(len(SIZES))
    for fold in range(5):
        held = np.arange(rows) % 5 == fold
        order = rng.permutation(np.flatnonzero(~held))
        for i, size in enumerate(SIZES):
            used = order[:size]
            errors = (X @ np.linalg.lstsq(X[used], y[used])[0] - y) ** 2
            unit_losses[i, held] = errors[held]
            train_losses[i] += errors[used].mean() / 5
    weights = np.full(rows, 1 / rows)
    return Forecaster.fit(SIZES, unit_losses, weights, train_losses, memorizes=False)


@pytest.fixture(scope="module")
def twenty_columns():
    return fitted(least_squares_loss(SIZES, 20), 1 - 20 / SIZES)


@pytest.mark.parametrize("columns", [5, 25, 50, 100, 150])
def test_the_forecast_for_least_squares_matches_theory_through_the_peak(columns):
    truth = 1 - least_squares_loss(2000, columns) / least_squares_loss(500, columns)
    for seed in range(3):
        fall = least_squares_curve(columns, seed).fall(500, 2000)
        assert fall.low < truth < fall.high
        assert fall.value == pytest.approx(truth, abs=0.01 + 0.2 * truth)


@pytest.mark.parametrize("slope", [0.05, 0.2, 0.4])
def test_a_forests_power_law_is_carried_on(slope):
    losses = SIZES**-slope
    fall = fitted(losses, losses / 7, memorizes=True).fall(500, 2000)
    assert fall.value == pytest.approx(1 - 4**-slope, abs=0.06)


def test_a_flat_curve_without_a_gap_gains_nothing():
    forecaster = fitted(np.ones(6), np.ones(6))
    assert forecaster.fall(500, 2000).value < 0.005
    answer = forecaster.rows_needed(0.7)
    assert not answer.reachable
    assert answer.rows is None
    assert answer.probability < 0.01
    assert answer.limit.low < 1 < answer.limit.high
    assert "Not reachable with rows alone" in str(answer)
    assert "extrapolation" in str(answer)


def test_more_rows_gain_more_and_fewer_rows_lose(twenty_columns):
    falls = [twenty_columns.fall(500, rows).value for rows in (100, 250, 500, 1000, 10**9)]
    assert np.all(np.diff(falls) > 0)
    same = twenty_columns.fall(500, 500)
    assert (same.low, same.value, same.high) == (0, 0, 0)


@pytest.mark.parametrize("rows", [100, 400, 1500])
def test_rows_needed_inverts_loss_at(twenty_columns, rows):
    answer = twenty_columns.rows_needed(twenty_columns.loss_at(rows).value)
    assert answer.rows.value == pytest.approx(rows, rel=0.02)
    assert f"About {answer.rows.value:,.0f} rows" in str(answer)
    assert "extrapolation" in str(answer)


def test_a_goal_near_the_limit_may_never_be_reached(twenty_columns):
    answer = twenty_columns.rows_needed(1.02)
    assert answer.reachable
    assert answer.rows.high == math.inf
    assert "inf" not in str(answer)


def test_zero_loss_stays_zero():
    forecaster = fitted([0.1, 0.01, 0, 0, 0, 0], np.zeros(6))
    assert forecaster.fall(500, 2000).high == 0
    assert forecaster.loss_at(2000).high == 0
    assert forecaster.rows_needed(0).rows.value == 400


@pytest.mark.parametrize("wild", [1e30, math.inf, math.nan, 0])
def test_a_wild_loss_at_a_small_size_hardly_matters(twenty_columns, wild):
    losses = least_squares_loss(SIZES, 20)
    losses[0] = wild
    fall = fitted(losses, 1 - 20 / SIZES).fall(500, 2000)
    assert fall.value == pytest.approx(twenty_columns.fall(500, 2000).value, abs=0.005)


@pytest.mark.parametrize("rows", [0, -1, math.inf, math.nan])
def test_impossible_numbers_of_rows_are_refused(twenty_columns, rows):
    with pytest.raises(InputError, match="positive, finite"):
        twenty_columns.fall(500, rows)


def test_a_goal_that_is_no_number_is_refused(twenty_columns):
    with pytest.raises(InputError, match="finite number"):
        twenty_columns.rows_needed(math.nan)


LOSSES = st.floats(1e-6, 1e6) | st.just(0.0)


@pytest.mark.filterwarnings("error")
@given(
    points=st.dictionaries(st.integers(1, 5000), st.tuples(LOSSES, LOSSES), min_size=1),
    memorizes=st.booleans(),
    units=st.sampled_from([1, 3, 200]),
    scale=st.sampled_from([2.0**-300, 2.0**300]),
)
def test_any_curve_gives_an_ordered_interval_in_any_units(points, memorizes, units, scale):
    sizes = sorted(points)
    losses, train_losses = np.array([points[size] for size in sizes]).T
    falls = [
        fitted(losses * unit, train_losses * unit, sizes, memorizes, units).fall(6000, 24_000)
        for unit in (1, scale)
    ]
    assert -math.inf < falls[0].low <= falls[0].value <= falls[0].high < 1
    assert falls[1].value == pytest.approx(falls[0].value, abs=1e-6)


@pytest.mark.parametrize("columns", [3, 40, 120, 160])
def test_prior_fall_matches_the_theory_of_least_squares(columns):
    now, then = (least_squares_loss(rows, columns) for rows in (200, 312))
    fall = prior_fall(1 - columns / 200, now, 1.56, memorizes=False)
    assert fall == pytest.approx(1 - then / now, rel=0.02)


def test_prior_fall_does_not_read_a_memorized_gap_as_least_squares():
    forest = prior_fall(0.14, 1, 1.56, memorizes=True)
    assert 0.03 < forest < 0.1
    assert prior_fall(0, 1, 1.56, memorizes=False) == forest
    assert prior_fall(1.1, 1, 1.56, memorizes=True) == 0
    assert prior_fall(0, 0, 1.56, memorizes=True) == 0
