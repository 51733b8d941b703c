"""Check that a user's model can be used, and find out what it is for."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags

from justright.errors import InputError
from justright.models.adapter import has_tags, unfitted
from justright.models.families.registry import library_of
from justright.models.introspection import layers


def check_model(model: Any) -> None:
    if isinstance(model, str):
        return
    if isinstance(model, type):
        raise InputError(f"The model must be an instance: write {model.__name__}().")
    for layer in layers(model):
        if refusal := library_of(layer.estimator).refusal(layer.estimator):
            raise InputError(refusal)
    name = type(model).__name__
    # A stack hides `predict` until it is fitted, but its class has it.
    methods = ("fit", "predict", "get_params")
    if not all(hasattr(model, method) or hasattr(type(model), method) for method in methods):
        raise InputError(
            "The model must be a scikit-learn estimator, with fit, predict and get_params; "
            f"a {name} is not."
        )
    try:
        unfitted(model)
    except RuntimeError as error:
        raise InputError(f"The model must survive sklearn.clone: {error}.") from error


def agreed_task(task: str | None, models: Sequence[Any]) -> str | None:
    """The task that the option and the models agree on. None leaves it to the target."""
    for model in models:
        own = None if isinstance(model, str) else _task_of(model)
        if own and task and own != task:
            raise InputError(f"The task is {task}, but {type(model).__name__} is for {own}.")
        task = task or own
    return task


def _task_of(model: Any) -> str | None:
    kind = get_tags(model).estimator_type if has_tags(model) else None
    if kind in ("classifier", "regressor"):
        return "classification" if kind == "classifier" else "regression"
    # A mixin sets no tag if it comes after BaseEstimator, or without it.
    last = layers(model)[-1].estimator
    if isinstance(last, ClassifierMixin) or has_probabilities(model):
        return "classification"
    return "regression" if isinstance(last, RegressorMixin) else None


def has_probabilities(model: Any) -> bool:
    if isinstance(model, str) or hasattr(model, "predict_proba"):
        return True
    # A stack's default final estimator has them, but is made only when the stack is fitted.
    last = layers(model)[-1].estimator
    return isinstance(last, ClassifierMixin) and getattr(last, "final_estimator", "") is None
