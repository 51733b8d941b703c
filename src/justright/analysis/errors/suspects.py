"""The rows whose targets are likeliest to be wrong."""

from dataclasses import dataclass

import numpy as np

from justright.analysis.errors.correction import comparable
from justright.analysis.references import References
from justright.validation.incumbent import Incumbent

# A number is suspect this many standard deviations from its prediction: 1 in 2,000 normal errors.
SUSPECT_ERRORS = 3.5
# The spread of errors is measured in up to this many bands of the prediction, each this full.
MOST_BANDS, BAND_ROWS = 10, 100
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False)
class Suspects:
    """Worst first."""

    rows: np.ndarray  # positions in the user's table
    actual: np.ndarray
    expected: np.ndarray
    surprise: np.ndarray  # the chance of any other class, or the error in standard deviations


def find_suspects(base: Incumbent, references: References | None) -> Suspects:
    """By the best out-of-fold predictions that each row has."""
    scorer, result = base.scorer, base.on_sample
    data, rows = scorer.data, scorer.rows_predicted(result.predictions)
    values = np.array(comparable(scorer, result.predictions, rows))
    if references is not None:
        # The polynomial has met every fold, and the ensemble perhaps only some.
        for other in (references.ensemble.members[0].result, references.ensemble.result):
            if other.units.minus(result.units)[0] < 0:
                covered = np.isin(rows, scorer.rows_predicted(other.predictions))
                values[covered], result = scorer.values(other.predictions, rows[covered]), other
    if data.classes is None:
        surprise = _standardized_errors(data.y[rows], values, np.sqrt(base.tolerance))
        expected, found = values, np.flatnonzero(surprise > SUSPECT_ERRORS)
    else:
        surprise = 1 - values[np.arange(len(rows)), data.y[rows]]
        expected, found = (
            data.classes[values.argmax(axis=1)],
            _confidently_other(data.y[rows], values),
        )
    found = found[np.argsort(-surprise[found], kind="stable")]
    return Suspects(
        data.row_ids(rows[found]), data.labels(rows[found]), expected[found], surprise[found]
    )


def _confidently_other(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """As in confident learning: another class is likelier, and as likely as on its own rows."""
    given, likeliest = probabilities[np.arange(len(y)), y], probabilities.argmax(axis=1)
    n_classes = probabilities.shape[1]
    usual = np.bincount(y, given, n_classes) / np.bincount(y, minlength=n_classes).clip(1)
    return np.flatnonzero((likeliest != y) & (probabilities.max(axis=1) >= usual[likeliest]))


def _standardized_errors(y: np.ndarray, predictions: np.ndarray, least_spread: float) -> np.ndarray:
    """Errors often grow with the prediction, so each is compared with those of like rows."""
    errors, n_bands = np.abs(y - predictions), int(np.clip(len(y) // BAND_ROWS, 1, MOST_BANDS))
    for band in np.array_split(np.argsort(predictions, kind="stable"), n_bands):
        errors[band] /= max(_MAD_TO_DEVIATION * np.median(errors[band]), least_spread)
    return errors
