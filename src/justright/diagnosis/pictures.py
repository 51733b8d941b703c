"""The numbers behind the pictures of a fit, worked out from a diagnosis's showcase."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from justright.diagnosis.results import Contrast, Showcase
from justright.metrics.estimate import Z90
from justright.parallel import no_warnings
from justright.table.rows import column_names, column_values, table_like, take_rows

_MOST_FITTED = 1000  # rows
_MOST_DRAWN = 500
_MOST_CLASSES = 6  # as many as colours can tell apart
_GRID_POINTS = {1: 240, 2: 64}  # along each feature, by the number of features


@dataclass(frozen=True)
class Fits:
    """Contrasting fits, evaluated on a grid over one or two features."""

    features: list[str]
    grids: list[np.ndarray]  # one for each feature
    contrasts: list[Contrast]
    # For each contrast: (n,) or (n_second, n_first), with a last axis for the classes if any.
    predictions: list[np.ndarray]
    rows: int  # how many were fitted; X and y hold a sample of them
    X: np.ndarray
    y: np.ndarray
    classes: list[str] | None


@dataclass(frozen=True)
class Agreement:
    """Out-of-fold predictions beside the true values."""

    actual: np.ndarray
    predicted: np.ndarray
    median_miss: float
    large_miss: float  # the 90th percentile


@dataclass(frozen=True)
class Calibration:
    """Predicted probability against observed share, in bins of about equal size."""

    event: str | None  # the second of two classes; None for "the predicted class is right"
    predicted: np.ndarray
    observed: np.ndarray
    band: np.ndarray  # (2, n_bins): the ends of the 90% intervals of `observed`
    mean_predicted: float
    mean_observed: float

    @property
    def agreeing(self) -> int:
        """How many bins have their predicted probability inside the interval."""
        return int(np.sum((self.band[0] <= self.predicted) & (self.predicted <= self.band[1])))


@dataclass(frozen=True)
class Recall:
    """The share of each class that is predicted correctly, for the hardest classes first."""

    classes: list[str]
    shares: np.ndarray


Picture = Fits | Agreement | Calibration | Recall


def pictures(showcase: Showcase) -> list[Picture]:
    """The most telling pictures that this model and table allow. `Fits` comes alone."""
    if fits := _fits(showcase):
        return [fits]
    classes = showcase.classes
    if classes is None:
        return [_agreement(showcase)]
    if not showcase.has_probabilities:
        return [_recall(showcase, classes)]
    calibration = _calibration(showcase, classes)
    return [calibration] if len(classes) == 2 else [calibration, _recall(showcase, classes)]


def _fits(showcase: Showcase) -> Fits | None:
    classes = None if showcase.classes is None else [str(name) for name in showcase.classes]
    features = showcase.features
    if not showcase.contrasts or len(features) > 2 or len(classes or []) > _MOST_CLASSES:
        return None
    columns = [np.asarray(column_values(showcase.X, name)) for name in features]
    if not all(column.dtype.kind in "iuf" for column in columns):
        return None
    points = np.column_stack(columns).astype(float)
    complete = np.flatnonzero(np.isfinite(points).all(axis=1))
    if any(len(np.unique(column)) < 3 for column in points[complete].T):
        return None

    fitted = _sample(complete, _MOST_FITTED)
    grids = [_grid(column, _GRID_POINTS[len(features)]) for column in points[fitted].T]
    mesh = np.stack(np.meshgrid(*grids), axis=-1)
    X, y = take_rows(showcase.X, fitted), showcase.y[fitted]
    try:
        queries = _shaped_like(X, features, mesh.reshape(-1, len(features)))
        predictions = [_predict(c.estimator, X, y, queries, showcase) for c in showcase.contrasts]
    except Exception:
        # The model is the user's, and may refuse values between those it has seen.
        return None
    shaped = [values.reshape(*mesh.shape[:-1], *values.shape[1:]) for values in predictions]
    drawn = _sample(fitted, _MOST_DRAWN)
    return Fits(
        features=features,
        grids=grids,
        contrasts=showcase.contrasts,
        predictions=shaped,
        rows=len(fitted),
        X=points[drawn],
        y=showcase.y[drawn],
        classes=classes,
    )


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _grid(column: np.ndarray, count: int) -> np.ndarray:
    margin = 0.04 * np.ptp(column)
    return np.linspace(column.min() - margin, column.max() + margin, count)


def _shaped_like(X: Any, features: list[str], points: np.ndarray) -> Any:
    """The points as the same kind of table as X, with zeros in the columns that are not read."""
    names = column_names(X)
    cells = np.zeros((len(points), len(names)))
    cells[:, [names.index(name) for name in features]] = points
    return table_like(X, cells)


def _predict(estimator: Any, X: Any, y: np.ndarray, queries: Any, showcase: Showcase) -> np.ndarray:
    """Values, or a column of probabilities for each of the showcase's classes."""
    # Badly set models are the point here, so their complaints are no news.
    with no_warnings():
        if showcase.classes is None:
            return np.ravel(clone(estimator).fit(X, y).predict(queries))
        model = clone(estimator).fit(X, showcase.classes[y])
        if showcase.has_probabilities:
            return model.predict_proba(queries) @ np.equal.outer(model.classes_, showcase.classes)
        return np.equal.outer(model.predict(queries), showcase.classes).astype(float)


def _agreement(showcase: Showcase) -> Agreement:
    drawn = _sample(np.arange(len(showcase.y)), 2 * _MOST_DRAWN)
    actual, predicted = showcase.y[drawn], showcase.predictions[drawn]
    return Agreement(actual, predicted, *np.nanquantile(np.abs(predicted - actual), [0.5, 0.9]))


def _calibration(showcase: Showcase, classes: np.ndarray) -> Calibration:
    probabilities = showcase.predictions
    if len(classes) == 2:
        event, claimed, happened = str(classes[1]), probabilities[:, 1], showcase.y == 1
    else:
        event, claimed = None, probabilities.max(axis=1)
        happened = probabilities.argmax(axis=1) == showcase.y

    # Tied probabilities share their mean rank, and so their bin.
    count = int(np.clip(len(claimed) // 25, 2, 10))
    ordered = np.sort(claimed)
    ranks = (np.searchsorted(ordered, claimed) + np.searchsorted(ordered, claimed, "right")) / 2
    groups = count * ranks // len(claimed)
    _, bins, n = np.unique(groups, return_inverse=True, return_counts=True)
    predicted, observed = np.bincount(bins, claimed) / n, np.bincount(bins, happened) / n

    # Wilson's interval, which keeps its width at shares of 0 and 1.
    centre = (n * observed + Z90**2 / 2) / (n + Z90**2)
    reach = Z90 * np.sqrt(n * observed * (1 - observed) + Z90**2 / 4) / (n + Z90**2)
    return Calibration(
        event=event,
        predicted=predicted,
        observed=observed,
        band=np.array([centre - reach, centre + reach]).round(12),
        mean_predicted=float(claimed.mean()),
        mean_observed=float(happened.mean()),
    )


def _recall(showcase: Showcase, classes: np.ndarray) -> Recall:
    present, positions, counts = np.unique(showcase.y, return_inverse=True, return_counts=True)
    shares = np.bincount(positions, showcase.predictions.argmax(axis=1) == showcase.y) / counts
    hardest = np.argsort(shares, kind="stable")[:_MOST_CLASSES]
    return Recall([str(name) for name in classes[present[hardest]]], shares[hardest])
