"""CatBoost's estimators. Their `get_params` lists only what was set, and gives copies."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from justright.models.families.knob import ROUNDS, Knob
from justright.models.families.library import Family, Form, Library, Objective, Run

# The ways to ask for silence, of which CatBoost allows one at a time.
_QUIET = {"verbose": False, "silent": True, "logging_level": "Silent"}


def _has_fixed_rate(model: Any) -> bool:
    """CatBoost stops choosing its own rate once a penalty is set, so both would change at once."""
    return bool({"learning_rate", "eta", "l2_leaf_reg", "reg_lambda"} & set(model.get_params()))


_KNOBS = (
    Knob("depth", "capacity", (1, 2, 4, 6, 8), default=6),
    Knob("iterations", "capacity", ROUNDS, default=1000),
    Knob("l2_leaf_reg", "penalty", (300, 30, 3, 0.3), default=3, applies=_has_fixed_rate),
)


class CatBoost(Library):
    """It has no `truncations`: the iterations decide its default rate, and other defaults."""

    module = "catboost"
    families = (Family(("CatBoost",), _KNOBS),)
    synonyms = (
        ("depth", "max_depth"),
        ("iterations", "n_estimators", "num_boost_round", "num_trees"),
        ("l2_leaf_reg", "reg_lambda"),
        ("learning_rate", "eta"),
        ("border_count", "max_bin"),
        ("rsm", "colsample_bylevel"),
        ("max_leaves", "num_leaves"),
        ("min_data_in_leaf", "min_child_samples"),
        ("od_wait", "early_stopping_rounds"),
        ("objective", "loss_function"),
    )
    class_weights = ("class_weights", "auto_class_weights", "scale_pos_weight")
    constraints = ("monotone_constraints", "ignored_features")
    column_parameters: Mapping[str, Form] = {
        "monotone_constraints": "signs",
        "cat_features": "columns",
        "text_features": "other",
        "ignored_features": "other",
        "feature_weights": "other",
        "per_float_feature_quantization": "other",
    }

    def settings(self, estimator: Any, run: Run) -> dict[str, Any]:
        quiet = next((name for name in _QUIET if name in estimator.get_params()), "verbose")
        changes = {quiet: _QUIET[quiet], "allow_writing_files": False}
        return changes | {"thread_count": 1} if run.one_thread else changes

    def clonable(self, estimator: Any) -> Any:
        """`clone` refuses parameters that come back as copies, unless the estimator clones itself.

        CatBoost pickles only its parameters and trees, so nothing of ours stays in a saved model.
        """
        copy = type(estimator)().set_params(**estimator.get_params())
        copy.__sklearn_clone__ = partial(self.clonable, copy)
        return copy

    def stops_early(self, estimator: Any) -> bool:
        settings = ("od_wait", "od_type", "od_pval", "use_best_model")
        return any(self.value(estimator, name) for name in settings)

    def stopping_arguments(self, X: Any, y: Any, weight: Any) -> dict[str, Any]:
        return {"eval_set": (X, y)}

    def objective(self, estimator: Any) -> Objective | None:
        # As in "Quantile:alpha=0.9;delta=1e-6".
        name, _, rest = str(self.value(estimator, "loss_function")).partition(":")
        options = dict(option.split("=") for option in rest.split(";") if "=" in option)
        match name:
            case "Poisson":
                return Objective("tweedie", 1)
            case "Tweedie":
                return Objective("tweedie", float(options.get("variance_power", 1.5)))
            case "MAE" | "Quantile":
                return Objective("quantile", float(options.get("alpha", 0.5)))
            case "MAPE":
                return Objective("mape")
        return None
