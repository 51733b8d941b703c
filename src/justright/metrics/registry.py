"""The metrics that can be asked for by name, and the choice among them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from justright.errors import InputError
from justright.metrics import losses, regression
from justright.metrics.classification import AveragePrecision, FScore, RocAuc
from justright.metrics.metric import Metric
from justright.metrics.names import is_score
from justright.metrics.scorers import ScorerMetric, is_scorer, scorer_metric
from justright.models.estimator_checks import has_probabilities
from justright.models.families.registry import own_objective, shifts_probabilities

# These are means over all validation rows. Any other is a mean over the folds, as in scikit-learn.
METRICS: dict[str, Metric] = {
    metric.name: replace(metric, averages_folds=False)
    for metric in (
        losses.SquaredError("mse", "regression"),
        losses.SquaredError("half_mse", "regression", solver_scale=0.5),
        losses.AbsoluteError("mae", "regression"),
        losses.LogLoss("log_loss", "classification", "probabilities", solver_scale=1.0),
        losses.BrierScore("brier", "classification", "probabilities"),
        losses.ErrorRate("error_rate", "classification", "labels"),
    )
}


def _of_numbers(y: np.ndarray) -> list[Metric]:
    least = regression.LEAST_SHARE_OF_MEAN * (float(abs(y.mean())) or 1.0)
    return [
        regression.Root("rmse", of=losses.SquaredError("mse")),
        regression.Root("rmsle", of=regression.SquaredLogError("msle")),
        regression.PercentageError("mape"),
        regression.TweedieDeviance("poisson", power=1, least=least),
        regression.TweedieDeviance("gamma", power=2, least=least),
    ]


def _of_classes(positive: int | None) -> list[Metric]:
    """Without a `positive` class, they are means over the classes."""
    of_one = [FScore(name, positive=positive, a=a) for name, a in (("precision", 0), ("recall", 1))]
    return [
        RocAuc("roc_auc", positive=None if positive is None else 1),
        AveragePrecision("average_precision", positive=positive),
        FScore("f1", positive=positive),
        FScore("balanced_accuracy", a=1),
        FScore("f1_macro"),
        losses.ErrorRate("accuracy", reads="labels"),
        *([] if positive is None else of_one),
    ]


def scores_classes(metric: Any) -> bool:
    """Whether the user's option names one of our metrics for classification."""
    of_classes = [*(m for m in METRICS.values() if m.task == "classification"), *_of_classes(1)]
    return any(metric == each.name for each in of_classes)


def positive_class(y: np.ndarray, classes: np.ndarray) -> int | None:
    """Of two classes, the position of the label 1, as in scikit-learn, or else of the rarer."""
    if len(classes) != 2:
        return None
    labels = classes.tolist()
    return labels.index(1) if 1 in labels else int(y.mean() <= 0.5)


def choose_metric(
    metric: Any, y: np.ndarray, classes: np.ndarray | None, models: Sequence[Any], is_weighted: bool
) -> Metric:
    """From the user's option. `y` holds the targets of the rows that are used."""
    task = "regression" if classes is None else "classification"
    own = _of_numbers(y) if classes is None else _of_classes(positive_class(y, classes))
    named = {m.name: m for m in (*(m for m in METRICS.values() if m.task in (task, None)), *own)}
    if metric is None:
        return _default_for_numbers(named, y, models) if classes is None else _for_classes(models)
    if callable(metric) and not is_scorer(metric):
        return _of_function(metric)
    if isinstance(metric, str) and metric in named:
        found = named[metric]
    elif callable(metric) or metric in get_scorer_names():
        found = _of_scorer(metric, y, classes, list(named.values()), is_weighted)
    else:
        raise InputError(
            f"The metric for {task} is one of {', '.join(named)}, or a scikit-learn scorer, "
            f"not {metric!r}."
        )
    if needed := found.refuses(y):
        raise InputError(f"The metric {found.name} needs targets {needed}.")
    if found.reads == "probabilities" and not all(map(has_probabilities, models)):
        raise InputError(
            f"{found.name} needs a model with predict_proba. Use a metric such as roc_auc."
        )
    return found


def _default_for_numbers(named: dict[str, Metric], y: np.ndarray, models: Sequence[Any]) -> Metric:
    """What the models minimize, if they agree on it."""
    objectives = set(map(own_objective, models))
    match objectives.pop() if len(objectives) == 1 else None:
        case ("tweedie", 1 | 2 as power):
            found = named["poisson" if power == 1 else "gamma"]
        case ("tweedie", power) if power > 1:
            found = replace(named["poisson"], name="tweedie", power=power)  # type: ignore[call-arg]
        case ("quantile", 0.5):
            found = named["mae"]
        case ("quantile", quantile):
            found = regression.PinballLoss("pinball", quantile=quantile)
        case ("mape" | "rmsle" as name, _):
            found = named[name]
        case _:
            found = named["mse"]
    return named["mse"] if found.refuses(y) else found


def _for_classes(models: Sequence[Any]) -> Metric:
    if all(map(has_probabilities, models)):
        return METRICS["log_loss"]
    # The error rate would count a deliberate shift as a fault.
    return RocAuc("roc_auc") if any(map(shifts_probabilities, models)) else METRICS["error_rate"]


def _of_function(function: Any) -> Metric:
    name = getattr(function, "__name__", "<lambda>")
    if function.__module__.startswith("sklearn."):
        raise InputError(f"Give the metric as a scorer: sklearn.metrics.make_scorer({name}).")
    is_taken = name == "<lambda>" or name in METRICS or is_score(name)
    name = "custom loss" if is_taken else name
    return losses.CustomLoss(name, averages_folds=False, function=function)


def _of_scorer(
    given: Any, y: np.ndarray, classes: np.ndarray | None, known: list[Metric], is_weighted: bool
) -> Metric:
    scorer, labels = get_scorer(given), None if classes is None else tuple(classes.tolist())
    # scikit-learn's log loss clips an exact 0 differently.
    known = [each for each in known if each.name != "log_loss" and not each.refuses(y)]
    if labels is not None and len(labels) == 2:
        known += _of_classes(0) + _of_classes(1)
    # A search for thresholds would call scikit-learn's Fβ some ten thousand times.
    if labels is not None and 0 < (beta := getattr(scorer, "_kwargs", {}).get("beta", 0)) < np.inf:
        a = beta**2 / (1 + beta**2)
        known += [FScore("fbeta_score", positive=k, a=a) for k in (None, 0, 1)]
    task = "regression" if labels is None else "classification"
    function = getattr(scorer, "_score_func", scorer)
    name = given if isinstance(given, str) else getattr(function, "__name__", "custom")
    found = scorer_metric(
        ScorerMetric(name.replace("<lambda>", "custom"), task, scorer=scorer, classes=labels),
        *(y, is_weighted, known),
    )
    if isinstance(found, ScorerMetric) and is_score(found.name) != (found.best == 1):
        # As scikit-learn names them, so that the name says how the loss follows from the score.
        name = f"{found.name}_score" if found.best == 1 else f"{found.name} shortfall"
        found = replace(found, name=name)
    return replace(found, name=given if given == name else found.name, averages_folds=True)
