"""A sparse sum of lines, curves, steps and their products, in the manner of MARS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from justright.models.losses import Loss, loss_for
from justright.models.reference.base import (
    SelfTuningClassifier,
    SelfTuningModel,
    SelfTuningRegressor,
)
from justright.models.reference.inputs import class_shares, is_numeric
from justright.models.reference.newton import fit_linear
from justright.models.reference.screening import screen_columns
from justright.models.reference.term_search import Criterion, TermSearch
from justright.models.reference.terms import (
    Dictionary,
    Factor,
    Term,
    columns_of,
    evaluate,
)

_MAX_LINES = 100
_MAX_CURVED_COLUMNS = 10
_MAX_PARENTS = 20
_MAX_ROUNDS = 7
_MAX_COEFFICIENTS = 120
_NEGLIGIBLE = 0.003  # a gain in deviance per row that is not worth another round
_LOGIT_PENALTY = 0.1  # on a standardized term: keeps separable classes finite


@dataclass(frozen=True)
class SumOfTerms:
    terms: list[Term]  # the intercept first
    coef: np.ndarray  # (n_scores, n_terms)
    loss: Loss

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return self.coef @ evaluate(self.terms, columns)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return np.atleast_2d(self.loss.predict(self.scores(columns).T).T)


class _Stepwise(SelfTuningModel):
    input_names_: list[str] | None = None  # of the columns, where a step before it made them

    def __init__(self, max_terms: int = 40) -> None:
        self.max_terms = max_terms

    def _learn(self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> SumOfTerms:
        return _Selection(columns, targets, weights, self.n_features_in_).run(self.max_terms)

    def formulas(self, names: Sequence[str]) -> list[str]:
        """The chosen terms, each up to a factor, given a name for each column of X."""
        scaling = self.scaling_

        def written(factor: Factor, alone: bool) -> str:
            name = str(names[scaling.kept[factor.column]])
            if alone and factor.shape == "line":
                return name
            center, spread = scaling.centers[factor.column], scaling.spreads[factor.column]
            return factor.formula(name, center.item(), spread.item())

        return [" × ".join(written(each, len(term) == 1) for each in term) for term in self._terms]

    @property
    def _terms(self) -> list[Term]:
        return self.model_.terms[1:] if isinstance(self.model_, SumOfTerms) else []

    @property
    def terms_(self) -> list[str]:
        numbered = [f"x{at}" for at in range(self.n_features_in_)]
        return self.formulas(self.input_names_ or getattr(self, "feature_names_in_", numbered))

    @property
    def support_(self) -> np.ndarray:
        used = self.scaling_.kept[list(columns_of(self._terms))]
        return np.isin(np.arange(self.n_features_in_), used)


class StepwiseRegressor(_Stepwise, SelfTuningRegressor):
    """Least squares on a few terms, chosen by an extended BIC.

    A term is a product of up to three lines, powers, ramps, steps or waves, each of one column.
    After fitting, `terms_` lists them as formulas and `support_` marks the columns that they use.

    Args:
        max_terms: The most terms, beside the intercept.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": range(40, 140), "floor": list(range(10)) * 10})
    >>> StepwiseRegressor().fit(X, 3 * X.area + 20 * (X.floor > 2)).terms_
    ['area', 'sign(floor − 2.5)']
    """


class StepwiseClassifier(_Stepwise, SelfTuningClassifier):
    """Logistic or multinomial regression on a few terms, chosen by an extended BIC.

    After fitting, `terms_` lists them as formulas and `support_` marks the columns that they use.

    Args:
        max_terms: The most terms, beside the intercept.

    >>> from sklearn.datasets import load_iris
    >>> StepwiseClassifier().fit(*load_iris(return_X_y=True)).predict([[5, 3.5, 1.4, 0.2]])
    array([0])
    """


class _Selection:
    """Rounds of adding, adjusting and dropping terms, each followed by an exact fit."""

    def __init__(
        self, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_searched: int
    ) -> None:
        self.columns, self.targets, self.weights = columns, targets, weights
        self.loss = loss_for(0 if is_numeric(targets) else len(targets))
        self.y = targets[0] if is_numeric(targets) else targets.argmax(axis=0)
        per_column = np.log(max(n_searched, 8))  # even a few columns offer many terms
        free_scores = max(len(targets) - 1, 1)
        self.criterion = Criterion(per_term=2 * (free_scores - 1), per_column=per_column)
        found = screen_columns(columns, targets, weights, n_searched)
        self.useful = found.ranking[: min(found.n_useful, _MAX_LINES)].tolist()
        self.leading = list(dict.fromkeys([*found.nonlinear, *found.ranking.tolist()]))
        lines = list(dict.fromkeys(self.leading[:_MAX_LINES] + self.useful))
        self.dictionary = Dictionary(columns, lines, _MAX_CURVED_COLUMNS)

    def run(self, max_terms: int) -> SumOfTerms:
        if is_numeric(self.targets):
            means = np.average(self.targets, axis=1, weights=self.weights)
        else:
            means = class_shares(self.targets, self.weights)
        constant = self.loss.best_constant(means)[:, None]
        room = min(max_terms, len(self.weights) // 4, _MAX_COEFFICIENTS // len(constant))
        fits = [self._fit([()], constant)]
        # Far from the fit, the quadratic approximation of log loss mistakes lines for curves.
        lines: list[Term] = [(Factor(column),) for column in self.useful[: room // 2]]
        fits.append(self._fit([(), *lines], np.pad(constant, [(0, 0), (0, len(lines))])))
        model, value = fits[-1]
        for _ in range(_MAX_ROUNDS):
            search, units = self._search_around(model)
            per_round = 8 if is_numeric(self.targets) else max(3, len(model.terms) // 2)
            count = min(per_round, room + 1 - len(model.terms))
            search.grow(self._parents(model.terms), self.dictionary, count)
            search.prune()
            fits.append(self._fit(search.terms, search.coef / units))
            gain = value - fits[-1][1]
            model, value = fits[-1]
            if gain < 2 + _NEGLIGIBLE * len(self.weights) or count <= 0:
                break
        return self._shrunk(min(fits, key=lambda fit: fit[1])[0])

    def _parents(self, terms: list[Term]) -> list[Term]:
        """What a new factor may multiply: parts of the model, and the leading columns."""
        lines: list[Term] = [(Factor(column),) for column in self.leading[:_MAX_CURVED_COLUMNS]]
        parts = [part for term in terms for part in (term, *zip(term)) if len(part) < 3]
        return list(dict.fromkeys([(), *lines[:6], *parts, *lines]))[:_MAX_PARENTS]

    def _search_around(self, model: SumOfTerms) -> tuple[TermSearch, np.ndarray]:
        """The least-squares problem of a Newton step, and the units of its coefficients.

        With several classes, each curvature is taken as the row's total times the class's share.
        """
        scores = model.scores(self.columns)
        residuals = -self.loss.with_gradient(scores[None].copy(), self.y, None)[1][0]
        curvatures = self.loss.curvature(scores)
        curvatures = curvatures + 0.005 * curvatures.mean() + 1e-9
        totals = curvatures.sum(axis=0)
        units = np.sqrt(curvatures @ self.weights / (totals @ self.weights))[:, None]
        if len(scores) > 1:
            units /= np.sqrt(1 - 1 / len(scores))  # the scores have one degree of freedom too many
        roots = np.sqrt(self.weights * totals)
        response = roots * (scores * units + residuals / (totals * units))
        known = not is_numeric(self.targets)
        return TermSearch(model.terms, self.columns, response, roots, self.criterion, known), units

    def _penalties(self, design: np.ndarray) -> np.ndarray:
        strength = 1e-8 if is_numeric(self.targets) else _LOGIT_PENALTY
        return strength * design.var(axis=1) + 1e-8

    def _fit(self, terms: list[Term], start: np.ndarray) -> tuple[SumOfTerms, float]:
        """The model with these terms, and its deviance plus their penalty."""
        design = evaluate(terms, self.columns)
        coef, value = fit_linear(
            self.loss, design, self.y, self.weights, self._penalties(design), start
        )
        deviance = 2 * value
        if is_numeric(self.targets):
            deviance = len(self.weights) * np.log(value / self.weights.sum() + 1e-9)
        return SumOfTerms(terms, coef, self.loss), deviance + self.criterion.of_model(terms)

    def _shrunk(self, model: SumOfTerms) -> SumOfTerms:
        """Refit with each coefficient's own size as its prior, which shrinks the doubtful ones."""
        design = evaluate(model.terms, self.columns)
        noise = 1.0
        if is_numeric(self.targets):
            noise = np.average((self.targets - model.coef @ design)[0] ** 2, weights=self.weights)
        penalties = noise / ((model.coef**2).mean(axis=0) + 1e-12) + 1e-8
        penalties[0] = 1e-8
        coef, _ = fit_linear(self.loss, design, self.y, self.weights, penalties, model.coef)
        return SumOfTerms(model.terms, coef, self.loss)
