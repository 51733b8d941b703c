"""An underfit, the best and an overfit setting of the model, on a table of one or two features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from justright.analysis.plot_data import MOST_DRAWN, MOST_DRAWN_CLASSES, ExampleFit, Fits, Showcase
from justright.analysis.validation_curves import ParameterResults
from justright.models.estimator_checks import has_probabilities
from justright.models.families.knob import network_size
from justright.models.fitting import predict
from justright.remedies.hyperparameters import format_value
from justright.remedies.networks import NetworkGrid
from justright.table.rows import column_names, column_values, table_like, take_rows
from justright.table.sampling import thinned
from justright.table.transformer import offered_columns
from justright.thread_warnings import caught_warnings
from justright.validation.cv_result import CVResult
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent
from justright.validation.paths.search import Grid, Search

SHOWN_ROWS, FITTED_ROWS = 3000, 1000
GRID_POINTS = {1: 240, 2: 64}  # along each feature, by the number of features
# A fit is shown as underfit or overfit only if it loses this multiple of what the best one does.
CLEARLY_WORSE = 1.02
Setting = tuple[str, CVResult]  # in words, and how it did


def fit_showcase(
    evaluator: Evaluator,
    base: Incumbent,
    curves: Sequence[ParameterResults],
    network: NetworkGrid | None,
) -> Showcase:
    scorer, predictions = base.scorer, base.result.predictions
    rows = thinned(scorer.rows_predicted(predictions), SHOWN_ROWS)
    features = offered_columns(scorer.data.X, base.candidate.columns)
    fits = None
    if len(features) in GRID_POINTS and scorer.data.n_classes <= MOST_DRAWN_CLASSES:
        settings = _settings(evaluator, base, curves, network)
        fits = _fit_on_grid(evaluator.sample, settings, features, rows) if settings else None
    return Showcase(
        X=take_rows(scorer.data.X, rows),
        y=scorer.data.y[rows],
        classes=scorer.data.classes,
        predictions=scorer.values(predictions, rows),
        has_probabilities=has_probabilities(base.candidate.estimator),
        fits=fits,
    )


def _settings(
    evaluator: Evaluator,
    base: Incumbent,
    curves: Sequence[ParameterResults],
    network: NetworkGrid | None,
) -> dict[str, Setting]:
    """By their roles."""
    if base.candidate.is_polynomial:
        return _by_role(
            _polynomials(evaluator.search(base.candidate.columns, Grid())), "just right"
        )
    if evaluator.budget.is_slow:
        return {}
    if network is not None:
        results = network.compare(evaluator)
        order = sorted(results, key=lambda setting: (network_size(setting[0]), -setting[1]))
        return _by_role([(network.describe(setting), results[setting]) for setting in order])
    return max((_by_role(_along(curve)) for curve in curves), key=len, default={})


def _along(curve: ParameterResults) -> list[Setting]:
    name = curve.param.rpartition("__")[2]
    pairs = zip(curve.values, curve.results, strict=True)
    return [(f"{name} = {format_value(value)}", result) for value, result in pairs]


def _polynomials(search: Search) -> list[Setting]:
    """One that is too stiff, the best, and one that is too loose."""
    results, best = search.results, search.choose("lowest")
    degree, train, cv = results["degree"], results["train_loss"], results["cv_loss"]
    lowest = np.flatnonzero(degree == degree.min())
    if degree[best] > degree.min():
        stiff = lowest[cv[lowest].argmin()]
    else:
        # A line is already right, so only too large a λ can underfit.
        stiff = lowest[np.abs(train[lowest] - (train[best] + train.max()) / 2).argmin()]
    # Of those that fit the training rows more closely, one that does about twice as badly.
    closer = np.flatnonzero(train <= train[best])
    loose = closer[np.abs(np.log((cv[closer] + 1e-300) / (2 * cv[best] + 1e-300))).argmin()]
    found = map(search.result, (stiff, best, loose))
    return [(result.candidate.description, result) for result in found]


def _by_role(settings: list[Setting], best_role: str = "best tried") -> dict[str, Setting]:
    """Of settings from stiff to loose, the best and those ends that earn their label, if any do."""
    if not settings:
        return {}
    stiff, best, loose = (
        settings[0],
        min(settings, key=lambda each: each[1].loss.value),
        settings[-1],
    )
    worse, train = CLEARLY_WORSE * best[1].loss.value, best[1].mean_train_loss
    roles = {"underfit": stiff, best_role: best, "overfit": loose}
    if stiff[1].loss.value <= worse or stiff[1].mean_train_loss <= train:
        del roles["underfit"]
    if loose[1].loss.value <= worse or loose[1].mean_train_loss > train:
        del roles["overfit"]
    return roles if len(roles) > 1 else {}


def _fit_on_grid(
    sample: Evaluator, settings: dict[str, Setting], features: list[str], rows: np.ndarray
) -> Fits | None:
    data = sample.data
    columns = [np.asarray(column_values(data.X, name)) for name in features]
    if not all(column.dtype.kind in "iuf" for column in columns):
        return None
    points = np.column_stack(columns).astype(float)
    rows = thinned(rows[np.isfinite(points[rows]).all(axis=1)], FITTED_ROWS)
    if any(len(np.unique(column)) < 3 for column in points[rows].T):
        return None

    grids = [_grid(column, GRID_POINTS[len(features)]) for column in points[rows].T]
    mesh = np.stack(np.meshgrid(*grids), axis=-1)
    examples = []
    for role, (description, result) in settings.items():
        try:
            queries = _shaped_like(data.X, features, mesh.reshape(-1, len(features)))
            with caught_warnings():
                fitted = sample.fit_rows(result.candidate, rows)
                values = predict(fitted, queries, data.classes, len(rows))
        except Exception:  # The model is the user's, and may refuse values between its own.
            return None
        shaped = values.reshape(*mesh.shape[:-1], *values.shape[1:])
        examples.append(ExampleFit(role, description, result.loss.value, shaped))
    drawn = thinned(rows, MOST_DRAWN)
    classes = None if data.classes is None else [str(name) for name in data.classes]
    return Fits(features, grids, examples, len(rows), points[drawn], data.y[drawn], classes)


def _grid(column: np.ndarray, count: int) -> np.ndarray:
    margin = 0.04 * np.ptp(column)
    return np.linspace(column.min() - margin, column.max() + margin, count)


def _shaped_like(X: Any, features: list[str], points: np.ndarray) -> Any:
    """The points as the same kind of table as X, with zeros in the columns that are not read."""
    names = column_names(X)
    cells = np.zeros((len(points), len(names)))
    cells[:, [names.index(name) for name in features]] = points
    return table_like(X, cells)
