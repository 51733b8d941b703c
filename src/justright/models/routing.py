"""Get sample weights and groups through pipelines and wrappers to the estimators that use them."""

import inspect
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from justright.models.introspection import Layer, is_sampler, layers

# These take **params, but refuse any unless scikit-learn's metadata routing is on.
_NEED_ROUTING = (
    "FixedThresholdClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "RFECV",
    "SelfTrainingClassifier",
    "TunedThresholdClassifierCV",
)


def _requested(model: Any) -> set[str]:
    """What the model asks for through metadata routing, if the user has turned that on."""
    if not get_config()["enable_metadata_routing"]:
        return set()
    try:
        return set(get_routing_for_object(model).consumes("fit", ["sample_weight", "groups"]))
    except NotImplementedError:  # AdaBoost has no routing.
        return set()


def _takes(estimator: Any, keyword: str) -> bool:
    return keyword in inspect.signature(estimator.fit).parameters


def _passes_on(estimator: Any) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return takes_any and type(estimator).__name__ not in _NEED_ROUTING


def _weight_keywords(model: Any) -> list[str]:
    """Without routing. Empty unless the weights reach the estimator that predicts."""
    if isinstance(model, Pipeline):
        if any(is_sampler(step) for _, step in model.steps):  # Its rows have no weights.
            return []
        last = Layer(model).step(-1)
        return [last.fit_prefix + keyword for keyword in _weight_keywords(last.estimator)]
    if len(found := layers(model)) == 1:
        # Voting and stacking hand the same keyword to each of their members.
        members = [each for _, each in getattr(model, "estimators", ()) if each != "drop"]
        members_take = all(_weight_keywords(each) == ["sample_weight"] for each in members)
        takes = _takes(model, "sample_weight") or (members and _passes_on(model))
        return ["sample_weight"] if takes and members_take else []
    inner = found[1].estimator
    keywords = _weight_keywords(inner)
    if not keywords or not _takes(model, "sample_weight"):
        return keywords if _passes_on(model) else []
    if _takes(inner, "sample_weight") or _takes(model, "row_groups"):
        return ["sample_weight"]
    # Calibration weighs its own fit, and leaves it to the caller to name a pipeline's step.
    can_name = _passes_on(model) and "sample_weight" not in keywords
    return ["sample_weight", *keywords] if can_name else []


def _group_keywords(model: Any) -> list[str]:
    """For each splitter of groups, and for an `Adapter`, which hands them on itself."""
    keywords: list[str] = []
    for layer in layers(model):
        if _takes(layer.estimator, "row_groups"):
            return [*keywords, f"{layer.fit_prefix}row_groups"]
        if "Group" in type(getattr(layer.estimator, "cv", None)).__name__:
            keywords.append(f"{layer.fit_prefix}groups")
        if not _passes_on(layer.estimator):
            break
    return keywords


def weight_argument(model: Any) -> str | None:
    """The keyword by which `fit` takes sample weights, or None if the model would not get them."""
    if "sample_weight" in _requested(model):
        return "sample_weight"
    return next(iter(_weight_keywords(model)), None)


def fit_with_metadata(
    model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> None:
    """By routing where the model asks for that, and otherwise by each step's own keywords."""
    given = {"sample_weight": weight, "groups": groups}
    routed = {name: given[name] for name in _requested(model) if given[name] is not None}
    if routed and (weight is None or "sample_weight" in routed):
        try:
            model.fit(X, y, **routed)
            return
        except UnsetMetadataPassedError:  # A step that a remedy added has stated no request.
            pass
    keywords: dict[str, Any] = {}
    if weight is not None:
        keywords |= dict.fromkeys(_weight_keywords(model), weight)
    if groups is not None:
        keywords |= dict.fromkeys(_group_keywords(model), groups)
    with config_context(enable_metadata_routing=False if keywords else None):
        model.fit(X, y, **keywords)
