"""A model in a few words."""

from typing import Any

from sklearn.pipeline import Pipeline

from justright.linear.estimators import PolynomialModel
from justright.table.transformer import KeepColumns, PrepareColumns

LONGEST = 70


def describe(model: Any) -> str:
    if isinstance(model, PolynomialModel):
        shape = f"degree {model.degree} polynomial" if model.degree > 1 else "linear model"
        bounded = " (bounded basis)" if model.basis == "bounded" and model.degree > 1 else ""
        return f"{shape}{bounded}, λ = {model.lam:g}"
    if isinstance(model, Pipeline):
        *before, last = (step for _, step in model.steps)
        shaping = [
            _brief(step)
            for step in before
            if not isinstance(step, PrepareColumns | KeepColumns | str | None)
            and "Scaler" not in type(step).__name__
        ]
        return " + ".join([*shaping[-2:], describe(last)])
    if hasattr(model, "regressor") and hasattr(model, "inverse_func"):
        return describe(model.regressor)
    return _brief(model)


def _brief(estimator: Any) -> str:
    shown = " ".join(repr(estimator).split())
    return shown.removesuffix("()") if len(shown) <= LONGEST else type(estimator).__name__
