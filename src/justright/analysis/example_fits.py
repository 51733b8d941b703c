"""An underfit, the best and an overfit setting of the model, on a table of one or two features."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from justright.analysis.plot_data import MOST_DRAWN, MOST_DRAWN_CLASSES, ExampleFit, Fits, Showcase
from justright.analysis.validation_curves import ParameterResults
from justright.metrics.estimate import Estimate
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
from justright.validation.paths.search import Grid
from justright.verdicts import Verdict

SHOWN_ROWS, FITTED_ROWS = 3000, 1000
GRID_POINTS = {1: 240, 2: 64}  # along each feature, by the number of features
# A fit is shown as underfit or overfit only if it loses this multiple of what the best one does.
CLEARLY_WORSE = 1.02
# Overfitting shows to the eye from about this multiple. If no default degree reaches it, a small
# table is also fitted with this degree, by the number of prepared columns, and no penalty.
VISIBLY_WORSE, LOOSE_DEGREES = 1.5, {1: 25, 2: 10}
LEAST_LOGISTIC_LAMBDA = 1e-6  # with none, a fit that separates the classes would not converge


class Setting(NamedTuple):
    description: str
    result: CVResult
    is_own: bool = False  # it is the diagnosed model

    @property
    def loss(self) -> float:
        return self.result.loss.value


def fit_showcase(
    evaluator: Evaluator,
    base: Incumbent,
    curves: Sequence[ParameterResults],
    network: NetworkGrid | None,
    verdict: Verdict,
    floor: Estimate,
) -> Showcase:
    scorer, predictions = base.scorer, base.result.predictions
    rows = thinned(scorer.rows_predicted(predictions), SHOWN_ROWS)
    features = offered_columns(scorer.data.X, base.candidate.columns)
    fits = None
    if len(features) in GRID_POINTS and scorer.data.n_classes <= MOST_DRAWN_CLASSES:
        if base.candidate.is_polynomial:
            roles = _by_role(_polynomials(evaluator, base.result), verdict, floor)
        else:
            found = (_by_role(each, verdict) for each in _tried(evaluator, curves, network))
            roles = max(found, key=len, default={})
        fits = _fit_on_grid(evaluator.sample, roles, features, rows) if roles else None
    return Showcase(
        X=take_rows(scorer.data.X, rows),
        y=scorer.data.y[rows],
        classes=scorer.data.classes,
        predictions=scorer.values(predictions, rows),
        has_probabilities=has_probabilities(base.candidate.estimator),
        fits=fits,
    )


def _tried(
    evaluator: Evaluator, curves: Sequence[ParameterResults], network: NetworkGrid | None
) -> Iterator[list[Setting]]:
    """Each run of settings that the remedies tried, from stiff to loose."""
    if evaluator.budget.is_slow:
        return
    if network is not None and (results := network.compare(evaluator)):
        order = sorted(results, key=lambda setting: (network_size(setting[0]), -setting[1]))
        yield [
            Setting(network.describe(key), results[key], network.candidates[key] is network.own)
            for key in order
        ]
    for curve in curves:
        name = curve.param.rpartition("__")[2]
        yield [
            Setting(f"{name} = {format_value(value)}", curve.results[at], at == curve.now)
            for at, value in enumerate(curve.values)
        ]


def _polynomials(evaluator: Evaluator, own: CVResult) -> list[Setting]:
    """One that is too stiff, the model itself, the best, and one that is too loose."""
    columns = own.candidate.columns
    search = evaluator.search(columns, Grid())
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
    found = [search.result(stiff), own, search.result(best), search.result(loose)]
    loose_degree = LOOSE_DEGREES.get(len(search.cv.table.preparation.names))
    is_small = evaluator.splits.n_learning <= FITTED_ROWS and not evaluator.data.is_sparse
    if loose_degree and is_small and cv[loose] < VISIBLY_WORSE * cv[best]:
        lam = LEAST_LOGISTIC_LAMBDA if evaluator.data.n_classes else 0.0
        looser = Grid([loose_degree], [lam], ["bounded"])
        found[-1] = evaluator.search(columns, looser).result(0)
    names = [result.candidate.description for result in found]
    return [
        Setting(name, result, name == own.candidate.description)
        for name, result in zip(names, found, strict=True)
    ]


def _by_role(
    settings: list[Setting], verdict: Verdict, floor: Estimate | None = None
) -> dict[str, Setting]:
    """Of settings from stiff to loose, the best and those ends that earn their label, if any do.

    The diagnosed model gets no label that contradicts its verdict, and takes the one that agrees.
    """
    best = min(settings, key=lambda each: each.loss)
    train = best.result.mean_train_loss
    worse = [each for each in settings if each.loss > CLEARLY_WORSE * best.loss]
    stiffer = [each for each in worse if each.result.mean_train_loss > train]
    looser = [each for each in worse if each.result.mean_train_loss <= train]

    def example(among: list[Setting], end: Setting, fault: Verdict) -> Setting | None:
        if verdict in (fault, Verdict.high_bias_and_variance):
            end = next((each for each in among if each.is_own), end)
        elif end.is_own:
            return None
        return end if end in among else None

    # Where the model has a fault, another is just right only if it is better and near the floor.
    is_right = floor is not None and (
        verdict is Verdict.just_right
        or (any(each.is_own for each in worse) and best.loss <= floor.high)
    )
    roles = {
        "underfit": example(stiffer, settings[0], Verdict.high_bias),
        "just right" if is_right else "best tried": best,
        "overfit": example(looser, settings[-1], Verdict.high_variance),
    }
    shown = {role: setting for role, setting in roles.items() if setting is not None}
    return shown if len(shown) > 1 else {}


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
    for role, (description, result, is_own) in settings.items():
        try:
            queries = _shaped_like(data.X, features, mesh.reshape(-1, len(features)))
            with caught_warnings():
                fitted = sample.fit_rows(result.candidate, rows)
                values = predict(fitted, queries, data.classes, len(rows))
        except Exception:  # The model is the user's, and may refuse values between its own.
            return None
        shaped = values.reshape(*mesh.shape[:-1], *values.shape[1:])
        examples.append(ExampleFit(role, description, result.loss.value, is_own, shaped))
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
