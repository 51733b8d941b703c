"""XGBoost's scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from justright.models.families.knob import L2_PENALTIES, RATES, ROUNDS, Knob, limit
from justright.models.families.library import Family, Form, Library, Objective
from justright.models.families.truncation import Truncation


def _grows_trees(model: Any) -> bool:
    return bool(model.booster != "gblinear")


def _is_linear(model: Any) -> bool:
    return not _grows_trees(model)


_DEPTH = Knob("max_depth", "capacity", (1, 2, 4, 6, 10), limit, default=6, applies=_grows_trees)
_LEAF_WEIGHT = Knob(
    "min_child_weight", "capacity", (30, 10, 3, 1, 0.1), default=1, applies=_grows_trees
)
_L2 = Knob("reg_lambda", "penalty", L2_PENALTIES, default=1, applies=_grows_trees)
_RATE = Knob("learning_rate", "penalty", RATES, default=0.3, applies=_grows_trees)
_BOOSTING_KNOBS = (
    _DEPTH,
    Knob("n_estimators", "capacity", ROUNDS, default=100),
    _LEAF_WEIGHT,
    _L2,
    _RATE,
    # The linear booster multiplies its penalty by the number of rows.
    replace(_L2, values=(1.0, 0.1, 0.01, 0.0), default=0, applies=_is_linear),
    replace(_RATE, values=(0.01, 0.1, 0.5), default=0.5, applies=_is_linear),
)
# Numeric parameters of XGBoost that its estimators pass on without listing them.
_UNLISTED = ("rate_drop", "skip_drop", "top_k", "huber_slope", "tweedie_variance_power")


def _stop_at(fitted: Any, rounds: int) -> None:
    """`predict` ignores the rounds after the best iteration, which counts from 0."""
    fitted.get_booster().best_iteration = int(rounds) - 1


class XGBoost(Library):
    module = "xgboost"
    families = (
        Family(("XGBModel",), _BOOSTING_KNOBS),
        Family(
            ("XGBRFRegressor", "XGBRFClassifier"),
            (_DEPTH, _LEAF_WEIGHT),
            memorizes=True,
            averages=True,
        ),
    )
    synonyms = (
        ("eta", "learning_rate"),
        ("lambda", "reg_lambda"),
        ("alpha", "reg_alpha"),
        ("min_split_loss", "gamma"),
        ("nthread", "n_jobs"),
    )
    class_weights = ("scale_pos_weight",)
    constraints = ("monotone_constraints", "interaction_constraints")
    column_parameters: Mapping[str, Form] = {
        "monotone_constraints": "signs",
        "interaction_constraints": "groups",
        "feature_types": "other",
        "feature_weights": "other",
    }
    needs_class_numbers = True

    def spelled(self, values: list[Any]) -> Any:
        """It takes a list of lists for names, and text for positions."""
        return str(values) if isinstance(values[0], list) else tuple(values)

    def name_in_effect(self, estimator: Any, name: str) -> str | None:
        return name if name in _UNLISTED else super().name_in_effect(estimator, name)

    def releases_gil(self, estimator: Any) -> bool:
        return True

    def truncations(self, estimator: Any) -> Sequence[Truncation]:
        is_forest = type(estimator).__name__.startswith("XGBRF")  # It has a single round.
        drops = any(self.value(estimator, name) for name in ("rate_drop", "one_drop"))
        if is_forest or drops or estimator.booster not in (None, "gbtree") or estimator.callbacks:
            return ()
        return [Truncation("n_estimators", _stop_at)]

    def stops_early(self, estimator: Any) -> bool:
        from xgboost.callback import EarlyStopping

        has_callback = any(isinstance(each, EarlyStopping) for each in estimator.callbacks or ())
        return has_callback or bool(estimator.early_stopping_rounds)

    def stopping_arguments(self, X: Any, y: Any, weight: Any) -> dict[str, Any]:
        weights = None if weight is None else [weight]
        return {"eval_set": [(X, y)], "sample_weight_eval_set": weights, "verbose": False}

    def objective(self, estimator: Any) -> Objective | None:
        match estimator.objective:
            case "count:poisson":
                return Objective("tweedie", 1)
            case "reg:gamma":
                return Objective("tweedie", 2)
            case "reg:tweedie":
                return Objective("tweedie", self.value(estimator, "tweedie_variance_power") or 1.5)
            case "reg:absoluteerror":
                return Objective("quantile", 0.5)
            case "reg:quantileerror":
                return Objective("quantile", self.value(estimator, "quantile_alpha"))
            case "reg:squaredlogerror":
                return Objective("rmsle")
        return None
