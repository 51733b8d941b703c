"""LightGBM's scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from functools import cache
from inspect import signature
from typing import Any

from justright.models.families.knob import (
    BOOSTED_LEAF_ROWS,
    L2_PENALTIES,
    LEAVES,
    RATES,
    ROUNDS,
    Knob,
    limit,
    limits_depth,
)
from justright.models.families.library import Family, Form, Library, Objective, Run
from justright.models.families.truncation import Truncation

_KNOBS = (
    Knob("num_leaves", "capacity", LEAVES),
    Knob("n_estimators", "capacity", ROUNDS),
    Knob("max_depth", "capacity", (4, -1), limit, applies=limits_depth),
    Knob("min_child_samples", "capacity", BOOSTED_LEAF_ROWS),
    Knob("reg_lambda", "penalty", L2_PENALTIES),
    Knob("learning_rate", "penalty", RATES),
)


@cache
def _names_by_precedence() -> dict[str, list[str]]:
    """For each of LightGBM's names, all that mean the same: the main one, then the shortest."""
    # This is private, but LightGBM has no public list of its parameters.
    from lightgbm.basic import _ConfigAliases

    found: dict[str, list[str]] = {}
    for main, names in _ConfigAliases._get_all_param_aliases().items():
        # The estimators let any other name override their own n_estimators.
        ranked = sorted(names, key=lambda n: (n != main, n == "n_estimators", len(n), n))
        found |= dict.fromkeys(names, ranked)
    return found


def _stop_at(fitted: Any, rounds: int) -> None:
    """`predict` ignores the rounds after the best iteration."""
    fitted.booster_.best_iteration = rounds


class LightGBM(Library):
    module = "lightgbm"
    families = (Family(("LGBMModel",), _KNOBS),)
    class_weights = ("class_weight", "scale_pos_weight", "is_unbalance")
    constraints = ("monotone_constraints", "interaction_constraints")
    column_parameters: Mapping[str, Form] = {
        "monotone_constraints": "signs",
        "interaction_constraints": "groups",
        "categorical_feature": "columns",
        "feature_contri": "other",
        "max_bin_by_feature": "other",
        "forcedsplits_filename": "other",
    }

    def name_in_effect(self, estimator: Any, name: str) -> str | None:
        """The estimators take any name at all, and ignore those that LightGBM does not know."""
        if names := _names_by_precedence().get(name):
            given = estimator.get_params(deep=False)
            return next((each for each in names if given.get(each) is not None), name)
        takes = any(name in signature(kind).parameters for kind in type(estimator).mro())
        return name if takes else None

    def settings(self, estimator: Any, run: Run) -> dict[str, Any]:
        quiet = {self.name_in_effect(estimator, "verbose") or "verbose": -1}
        return super().settings(estimator, run) | quiet

    def releases_gil(self, estimator: Any) -> bool:
        return True

    def truncations(self, estimator: Any) -> Sequence[Truncation]:
        # DART's later rounds rescale the earlier trees.
        if str(self.value(estimator, "boosting")).lower() == "dart":
            return ()
        return [Truncation(self.name_in_effect(estimator, "n_estimators") or "", _stop_at)]

    def stops_early(self, estimator: Any) -> bool:
        return (self.value(estimator, "early_stopping_round") or 0) > 0

    def stopping_arguments(self, X: Any, y: Any, weight: Any) -> dict[str, Any]:
        # Not the newer eval_X and eval_y, whose labels LightGBM 4.7 does not encode.
        return {"eval_set": [(X, y)], "eval_sample_weight": None if weight is None else [weight]}

    def objective(self, estimator: Any) -> Objective | None:
        match self.value(estimator, "objective"):
            case "poisson":
                return Objective("tweedie", 1)
            case "gamma":
                return Objective("tweedie", 2)
            case "tweedie":
                return Objective("tweedie", self.value(estimator, "tweedie_variance_power") or 1.5)
            case "regression_l1" | "l1" | "mae" | "mean_absolute_error":
                return Objective("quantile", 0.5)
            case "quantile":
                return Objective("quantile", self.value(estimator, "alpha") or 0.9)
            case "mape" | "mean_absolute_percentage_error":
                return Objective("mape")
        return None
