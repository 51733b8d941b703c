"""The numbers behind the plots of a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.metrics.estimate import Z90
from justright.table.sampling import thinned

MOST_DRAWN = 500  # rows
MOST_DRAWN_CLASSES = 6  # as many as colours can tell apart


@dataclass(frozen=True)
class ExampleFit:
    """A stiffer, the best or a looser setting of a model, to be drawn beside the others."""

    role: str  # "underfit", "overfit", or between them "just right" or "best tried"
    description: str
    cv_loss: float
    is_own: bool  # it is the diagnosed model
    # On the grid: (n,) or (n_second, n_first), with a last axis for the classes if any.
    predictions: np.ndarray


@dataclass(frozen=True)
class Fits:
    """Example fits, evaluated on a grid over one or two features."""

    features: list[str]
    grids: list[np.ndarray]  # one for each feature
    examples: list[ExampleFit]  # from the stiffest to the loosest
    rows: int  # how many were fitted; X and y hold a sample of them
    X: np.ndarray
    y: np.ndarray
    classes: list[str] | None


@dataclass(frozen=True)
class Showcase:
    """What the report draws of the fit itself. Test rows are not among it."""

    X: Any  # as the model takes it; at most a few thousand rows
    y: np.ndarray  # numbers, or positions in `classes`
    classes: np.ndarray | None
    predictions: np.ndarray  # out of fold: (n,), or (n, n_classes) probabilities
    has_probabilities: bool = True  # if not, only the largest entry of a row means anything
    fits: Fits | None = None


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


PlotData = Fits | Agreement | Calibration | Recall


def plot_data(showcase: Showcase) -> list[PlotData]:
    """The most telling plots that this model and table allow. `Fits` comes alone."""
    if showcase.fits is not None:
        return [showcase.fits]
    classes = showcase.classes
    if classes is None:
        return [_agreement(showcase)]
    if not showcase.has_probabilities:
        return [_recall(showcase, classes)]
    calibration = _calibration(showcase, classes)
    return [calibration] if len(classes) == 2 else [calibration, _recall(showcase, classes)]


def _agreement(showcase: Showcase) -> Agreement:
    drawn = thinned(np.arange(len(showcase.y)), 2 * MOST_DRAWN)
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
    hardest = np.argsort(shares, kind="stable")[:MOST_DRAWN_CLASSES]
    return Recall([str(name) for name in classes[present[hardest]]], shares[hardest])
