"""The scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from justright.errors import InputError
from justright.limits import MAX_CLASSES, refuse_above
from justright.models.arrays import Array
from justright.models.losses import Loss, likeliest_classes, loss_for
from justright.models.polynomial.gradient_descent import descend
from justright.models.polynomial.polynomial import Polynomial, term_centre
from justright.models.polynomial.solvers.dispatch import PolynomialSolver
from justright.models.polynomial.solvers.objective import Objective, PrimalSolver
from justright.models.polynomial.solvers.path import FOR_FINAL_FIT, Fits, Path
from justright.models.polynomial.terms.basis import BASES, Basis
from justright.models.polynomial.terms.blocks import Labels
from justright.models.polynomial.terms.columns import learn_columns, make_basis, rough_columns
from justright.models.polynomial.terms.loop import LocalRunner, Loop
from justright.parallel import single_threaded_blas, thread_count
from justright.table.sampling import checked_weights, thinned

_SHARED_DOC = """
    Parameters
    ----------
    degree : int, default 1
        The highest total power of a term.
    lam : float, default 1.0
        The penalty λ, zero or more. The intercept is not penalized.
    basis : "plain" or "bounded"
        Products of the columns, or the columns z and products of tanh(z/2), which cannot explode.
    standardize : bool, default True
        Scale the columns before they are multiplied, and the terms afterwards.
    solver : "auto" or "gradient_descent"
        "auto" solves to full precision. Batch gradient descent starts from zero.
    learning_rate : float, optional
        For gradient descent. The default always converges.
    max_iter : int, optional
        The most steps: by default 500, or 100,000 for gradient descent.
    tol : float, default 1e-7
        Gradient descent stops when the gradient is this share of its first size.
    guard : bool, default False
        Keep predictions for rows unlike the training rows near the model's own linear trend,
        and at zero or above if the target was never negative.
    n_jobs : int, optional
        The number of threads. All cores by default.

    Attributes
    ----------
    coef_, intercept_ : on the standardized terms, or the raw ones with `standardize=False`.
    term_names_, named_coef_ : the terms' names, and a dict from each to its coefficient.
    converged_, n_iter_ : a fit that has not converged also gives a `ConvergenceWarning`.
    cost_history_ : with gradient descent, the cost at the start and after each step.
"""


class PolynomialModel(BaseEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        degree: int = 1,
        lam: float = 1.0,
        basis: str = "plain",
        standardize: bool = True,
        solver: str = "auto",
        *,
        learning_rate: float | None = None,
        max_iter: int | None = None,
        tol: float = 1e-7,
        guard: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.lam = lam
        self.basis = basis
        self.standardize = standardize
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.guard = guard
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def check_parameters(self) -> None:
        rate, most = self.learning_rate, self.max_iter
        for name, valid, wanted in (
            ("degree", isinstance(self.degree, Integral) and self.degree >= 1, "1, 2, 3 ..."),
            ("lam", isinstance(self.lam, Real) and 0 <= self.lam < np.inf, "zero or more"),
            ("basis", self.basis in BASES, '"plain" or "bounded"'),
            ("solver", self.solver in ("auto", "gradient_descent"), '"auto" or "gradient_descent"'),
            ("learning_rate", rate is None or (isinstance(rate, Real) and rate > 0), "positive"),
            ("max_iter", most is None or (isinstance(most, Integral) and most >= 1), "positive"),
            ("tol", isinstance(self.tol, Real) and self.tol >= 0, "zero or more"),
        ):
            if not valid:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")

    @property
    def _loss(self) -> Loss:
        return loss_for(len(getattr(self, "classes_", ())))

    def _fit(self, X: Array, y: np.ndarray, sample_weight: ArrayLike | None) -> Self:
        self.check_parameters()
        weight = checked_weights(sample_weight, len(y))
        labels = Labels(y, np.zeros(len(y), dtype=np.int8), weight)
        loop = Loop.over(X, labels, 1, LocalRunner(thread_count(self.n_jobs)))
        rows = thinned(len(y) if weight is None else np.flatnonzero(weight))
        sample = X if len(rows) == len(y) else X[rows]
        cells = np.ones(1, dtype=bool)
        if self.degree == 1:
            columns = rough_columns(sample)
        else:
            columns = learn_columns(loop, cells, sample, None if weight is None else weight[rows])
        basis = make_basis(columns, self.basis, self.degree, None if self.standardize else sample)
        self.__dict__.pop("input_names_", None)
        # Only a very large factorization gains from BLAS's own threads.
        is_large = min(basis.size, len(y)) > 1000 and not columns.stays_sparse and self.n_jobs != 1
        with nullcontext() if is_large else single_threaded_blas():
            return self.fit_with(PolynomialSolver(loop, basis, cells, self._loss), cells)

    def fit_with(
        self, solver: PolynomialSolver, cells: np.ndarray, start: np.ndarray | None = None
    ) -> Self:
        """Fit on some cells of a table whose passes `solver` may already have made."""
        basis = solver.basis.at_degree(self.degree)
        if self.solver == "gradient_descent":
            path = self._descend(solver.loop, basis, cells)
        else:
            options = replace(FOR_FINAL_FIT, max_iter=self.max_iter or FOR_FINAL_FIT.max_iter)
            lambdas = np.array([float(self.lam)])
            path = next(solver.paths(Fits(self.degree, cells[None], lambdas, options, start)))
        polynomial = Polynomial.solved(basis, path)
        if self.guard:
            labels = solver.loop.labels
            is_amount = not hasattr(self, "classes_") and labels.y[cells[labels.cell]].min() >= 0
            polynomial = replace(polynomial.guarded(solver.loop, cells), is_amount=bool(is_amount))
        self.polynomial_ = polynomial
        self.n_features_in_ = solver.loop.width
        self.converged_, self.n_iter_ = bool(path.converged.all()), max(path.iterations, 1)
        if not self.converged_:
            warnings.warn(self._why_unconverged(), ConvergenceWarning, stacklevel=4)
        return self

    def _descend(self, loop: Loop, basis: Basis, cells: np.ndarray) -> Path:
        solver = PrimalSolver(loop, basis, cells, self._loss)
        objective = Objective(solver, self.degree, cells[None])
        centre = term_centre(basis, objective.moments)
        path, self.cost_history_ = descend(
            objective, self.lam, centre, self.learning_rate, self.max_iter or 100_000, self.tol
        )
        return path

    def _why_unconverged(self) -> str:
        if self.lam == 0 and self.solver == "auto" and hasattr(self, "classes_"):
            return (
                "The fit has not converged: the classes can be separated, wholly or in part, so "
                "at lam=0 the coefficients grow without end. Use a lam above 0."
            )
        return f"The fit has not converged after {self.n_iter_:,} steps. Raise max_iter or lam."

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        return self.polynomial_.scores(X, thread_count(self.n_jobs))

    @property
    def term_names_(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        inputs: Sequence[str] = getattr(self, "input_names_", numbered)
        return self.polynomial_.basis.names(list(getattr(self, "feature_names_in_", inputs)))

    @property
    def named_coef_(self) -> dict[str, Any]:
        coef = self.polynomial_.shown_coef
        values = coef[0].tolist() if len(coef) == 1 else list(coef.T)
        return dict(zip(self.term_names_, values, strict=True))


class PolynomialRegressor(RegressorMixin, PolynomialModel):
    __doc__ = f"""Ridge regression on a polynomial of the columns, which may be dense or sparse.

    Minimizes (Σ (f(x) − y)² + λ Σ w²) / 2m over m rows, so λ is the `alpha` of `Ridge`. Where
    λ = 0 leaves many solutions, it gives the one with the least Σ w².
    {_SHARED_DOC}
    Examples
    --------
    >>> import justright as jr
    >>> X, y = [[0], [1], [2], [3]], [1, 2, 5, 10]
    >>> model = jr.PolynomialRegressor(degree=2, lam=0).fit(X, y)
    >>> model.term_names_
    ['x0', 'x0^2']
    >>> model.predict([[4]]).round(2)
    array([17.])
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        return self._fit(X, np.asarray(y, dtype=np.float64), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        return self.polynomial_.shown_coef[0]

    @property
    def intercept_(self) -> float:
        return float(self.polynomial_.shown_intercept[0])


class PolynomialClassifier(ClassifierMixin, PolynomialModel):
    __doc__ = f"""Logistic regression, binary or multinomial, on a polynomial of the columns.

    Minimizes (Σ log loss + λ/2 Σ w²) / m over m rows, so λ is 1 / `C` of `LogisticRegression`.
    Columns may be dense or sparse. `classes_` gives the order of `predict_proba`'s columns.
    {_SHARED_DOC}
    Examples
    --------
    >>> import justright as jr
    >>> X, y = [[-3], [-1], [0], [1], [3]], ["far", "near", "near", "near", "far"]
    >>> model = jr.PolynomialClassifier(degree=2).fit(X, y)
    >>> model.predict([[0.5], [4]]).tolist()
    ['near', 'far']
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}: there is nothing to tell apart.")
        refuse_above(MAX_CLASSES, len(classes), "classes", "Is this a regression?")
        self.classes_ = classes
        return self._fit(X, codes, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self._loss.predict(scores)

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self.classes_[likeliest_classes(scores)]

    @property
    def coef_(self) -> np.ndarray:
        return self.polynomial_.shown_coef

    @property
    def intercept_(self) -> np.ndarray:
        return self.polynomial_.shown_intercept
