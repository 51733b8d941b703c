"""What `select`, `learning_curve` and `validation_curve` return."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.analysis.extrapolation import Forecaster, RowsNeeded
from justright.api.result import Deferred, Result
from justright.metrics.confusion import Confusion
from justright.metrics.estimate import Estimate
from justright.plain_data import plain, unlisted

# For each of "train", "cv", "test" and "constant" that was measured: "rmse" and "r2", or
# "accuracy" and "auc", and the metric's own score. "cv" also has "precision" and "recall".
Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class CoefficientPath:
    """The largest standardized coefficients of the selected degree and basis, along λ."""

    lambdas: np.ndarray  # (n_lambdas,), ascending
    names: list[str]  # (n_shown,)
    coef: np.ndarray  # (n_lambdas, n_shown)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Selection(Result):
    """What `select` chose, how it did, and every candidate that was tried."""

    degree: int | None = None  # degree, lam and basis are None when `models=` were compared
    lam: float | None = None
    basis: str | None = None
    rule: str
    description: str  # "degree 3 polynomial (bounded basis), λ = 0.32"
    code: str | None  # Python that builds it as `model`; None for an estimator of your own
    model: Any = unlisted()  # fitted: the fit that was tested
    train_loss: Estimate
    cv_loss: Estimate
    test_loss: Estimate | None  # None with test_size=0
    constant_loss: Estimate  # the validation loss of always predicting the same
    scores: Scores
    confusion: Confusion | None = None  # of the validation rows
    # Equal-length arrays, one entry per candidate: basis, degree, lam (or model), train_loss and
    # cv_loss. The default search may try fewer λ at one degree than at another.
    results: dict[str, np.ndarray]
    chosen: int  # the position of the selected candidate in `results`
    coefficient_path: CoefficientPath | None = unlisted(default=None)
    _final_model: Deferred[Any] = unlisted()

    @property
    def final_model(self) -> Any:
        """The selected model refitted on all rows, test rows included: the one to keep."""
        return self._final_model()

    def best_by_degree(self) -> list[int]:
        """Positions in `results`, by degree: the selected candidate, or else the lowest loss."""
        if self.degree is None:
            return []
        losses = np.nan_to_num(self.results["cv_loss"], nan=np.inf)
        losses[self.chosen] = -np.inf
        order = np.lexsort((losses, self.results["degree"]))
        return order[np.unique(self.results["degree"][order], return_index=True)[1]].tolist()


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LearningCurve(Result):
    """Both losses against the number of training rows, and their extrapolation."""

    sizes: np.ndarray  # training rows, ascending; the largest is below `rows`
    train_losses: np.ndarray
    cv_losses: np.ndarray
    train_band: np.ndarray  # (2, n_sizes): the ends of the 90% intervals
    cv_band: np.ndarray
    _forecaster: Forecaster = unlisted()

    def forecast(self, factor: float = 2.0) -> Estimate:
        """The expected relative fall in loss with `factor` times the rows: an extrapolation."""
        return self.fall_between(self.rows, self.rows * factor)

    def fall_between(self, rows: float, more_rows: float) -> Estimate:
        """The expected relative fall in loss from one number of training rows to another."""
        return self._forecaster.fall(rows, more_rows)

    def loss_at(self, rows: float) -> Estimate:
        """The expected validation loss of a fit on `rows` rows: an extrapolation."""
        return self._forecaster.loss_at(rows)

    def rows_needed(self, loss: float) -> RowsNeeded:
        """How many rows would bring the validation loss down to `loss`: an extrapolation."""
        return self._forecaster.rows_needed(float(loss))

    def to_dict(self) -> dict[str, Any]:
        falls = {factor: self.forecast(factor) for factor in (2, 4, 10)}
        return {**super().to_dict(), "extrapolated_gain": plain(falls)}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ValidationCurve(Result):
    """Both losses against the values of one parameter."""

    param: str
    values: list[Any]  # as given: numbers, None, text or tuples
    train_losses: np.ndarray  # NaN where a value failed to fit
    cv_losses: np.ndarray
    train_band: np.ndarray  # (2, n_values): the ends of the 90% intervals
    cv_band: np.ndarray
    best: Any  # the value with the lowest validation loss
    now: int | None = None  # in a diagnosis, the position in `values` of the model's own
