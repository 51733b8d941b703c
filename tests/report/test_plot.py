import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingRegressor

import justright as jr
from justright.report.charts.scales import frame_losses


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


@pytest.mark.filterwarnings("error")
def test_every_result_draws_on_the_axes_given(result, ax):
    assert result.plot(ax=ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)


def test_without_axes_pyplot_makes_some(learning):
    pyplot.switch_backend("agg")
    ax = learning.plot()
    assert ax is pyplot.gca()
    pyplot.close(ax.figure)


def test_the_learning_curve_is_drawn_as_measured_and_continued(underfit, ax):
    curve = underfit.curve
    underfit.plot(ax)
    assert (
        line(ax, "training").get_xydata().tolist()
        == np.c_[curve.sizes, curve.train_losses].tolist()
    )
    assert line(ax, "floor").get_ydata()[0] == underfit.floor.value
    rows, losses = line(ax, "forecast").get_data()
    assert (rows[0], rows[-1]) == (curve.sizes[-1], 4 * curve.rows)
    assert losses[-1] == curve.loss_at(4 * curve.rows).value


@pytest.mark.parametrize(
    ("rows", "model"), [(150, "tree"), (6000, HistGradientBoostingRegressor(max_iter=5))]
)
def test_the_learning_curve_ends_at_the_losses_of_the_table(rows, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = X[:, 0] ** 2 + rng.standard_t(4, rows)
    d = jr.diagnose(X, y, model=model, baseline=2, time_budget=1e-3, n_jobs=1)
    assert (d.curve.train_losses[-1], d.curve.cv_losses[-1]) == (
        d.train_loss.value,
        d.cv_loss.value,
    )
    assert d.curve.loss_at(d.curve.sizes[-1]).value == pytest.approx(d.cv_loss.value, rel=0.01)


def test_each_degree_is_drawn_at_its_best_lambda(selection, ax):
    results = selection.results
    degrees, losses = line(selection.plot(ax), "validation").get_data()
    assert degrees.tolist() == list(range(1, 13))
    for degree in set(degrees) - {selection.degree}:
        assert losses[int(degree) - 1] == results["cv_loss"][results["degree"] == degree].min()


def test_the_side_with_low_training_loss_is_called_overfitting(depths, ax):
    assert [text.get_text() for text in depths.plot(ax).texts] == [
        "← underfitting",
        "overfitting →",
    ]
    flipped = replace(depths, train_losses=depths.train_losses[::-1])
    ax.clear()
    assert [text.get_text() for text in flipped.plot(ax).texts] == [
        "← overfitting",
        "underfitting →",
    ]


def test_names_are_not_mathtext(depths, ax):
    broken = r"$\frac{$"
    replace(depths, param=broken, values=[broken, *"abcd"], best=broken).plot(ax)
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert ax.texts[0].get_text() == broken


@pytest.mark.parametrize("unit", [1e-9, 1, 1e10])
def test_an_exploding_candidate_does_not_flatten_the_rest(unit, ax):
    train = unit * np.array([5, 2, 0.9, 0.5, 0, np.nan])
    cv = unit * np.array([5.2, 2.2, 1, 1.6, 1e10, np.nan])
    low, high = frame_losses(ax, train, cv)
    assert low <= 0
    assert 5.2 * unit < high < 20 * unit
