"""The metrics that can be asked for by name, and the choice among them."""

from typing import Any

from justright.errors import InputError
from justright.metrics.losses import (
    AbsoluteError,
    BrierScore,
    CustomLoss,
    ErrorRate,
    LogLoss,
    SquaredError,
)
from justright.metrics.metric import Metric

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        SquaredError("mse", "regression"),
        SquaredError("half_mse", "regression", solver_scale=0.5),
        AbsoluteError("mae", "regression"),
        LogLoss("log_loss", "classification", needs_probabilities=True, solver_scale=1.0),
        BrierScore("brier", "classification", needs_probabilities=True),
        ErrorRate("error_rate", "classification"),
    )
}


def choose_metric(metric: Any, task: str, has_probabilities: bool) -> Metric:
    if callable(metric):
        if type(metric).__module__.startswith("sklearn."):
            raise InputError(
                "The metric must be a name, or a function of y and the predictions that gives a "
                "loss for each row. A scikit-learn scorer is neither."
            )
        name = getattr(metric, "__name__", "<lambda>")
        name = "custom loss" if name == "<lambda>" or name in METRICS else name
        return CustomLoss(name, function=metric)
    if metric is None:
        if task == "regression":
            return METRICS["mse"]
        return METRICS["log_loss" if has_probabilities else "error_rate"]
    suitable = [name for name, known in METRICS.items() if known.task == task]
    if metric not in suitable:
        raise InputError(f"The metric for {task} is one of {', '.join(suitable)}, not {metric!r}.")
    if METRICS[metric].needs_probabilities and not has_probabilities:
        raise InputError(
            f"{metric} needs a model with predict_proba and no threshold of its own. "
            "Use the metric error_rate."
        )
    return METRICS[metric]
