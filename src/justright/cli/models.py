"""From the text of `--model` to a family's name or an estimator."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import InputTags, get_tags

from justright.errors import InputError
from justright.model_names import MODEL_NAMES
from justright.models.fitting import is_built_in
from justright.table.transformer import PrepareColumns

_ALIASES = {
    "linear": ("ridge", "logistic"),
    "svm": ("svr", "svc"),
    "neighbours": ("neighbors", "knn"),
    "tree": ("decision_tree",),
    "forest": ("random_forest", "rf"),
    "boosting": ("gradient_boosting", "gbm"),
    "neural": ("mlp", "network", "nn"),
}


def find_model(text: str) -> Any:
    module, colon, attribute = text.rpartition(":")
    if colon:
        return _imported(module, attribute)
    name = text.lower().replace("-", "_")
    for family in MODEL_NAMES:
        if name == family or name in _ALIASES.get(family, ()):
            return family
    raise InputError(
        f'There is no model named "{text}". Choose from {", ".join(MODEL_NAMES)}, or give '
        "MODULE:OBJECT, as in sklearn.svm:SVR."
    )


def source_file(text: str) -> str | None:
    """The file that a model was imported from, which no output may replace."""
    module = sys.modules.get(_module_name(text.rpartition(":")[0]))
    return getattr(module, "__file__", None)


def _module_name(module: str) -> str:
    return Path(module).stem if module.endswith(".py") else module


def _imported(module: str, attribute: str) -> Any:
    folder = Path(module).parent if module.endswith(".py") else Path()
    sys.path.insert(0, str(folder.absolute()))
    try:
        found: Any = importlib.import_module(_module_name(module))
        found = reduce(getattr, attribute.split("."), found)
        makes_one = isinstance(found, type) or (callable(found) and not hasattr(found, "fit"))
        model = found() if makes_one else found
    except (Exception, SystemExit) as error:  # The user's code can raise anything.
        reason = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise InputError(f"Cannot load the model {module}:{attribute} ({reason}).") from error
    if not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
        raise InputError(
            f"{module}:{attribute} gives a {type(model).__name__}, not a scikit-learn estimator "
            "with fit, predict and get_params."
        )
    return model


def prepared_if_needed(model: Any, frame: Any, categorical: list[str], notes: list[str]) -> Any:
    """A bare estimator gets the columns prepared if it needs that. A pipeline knows best."""
    if isinstance(model, str) or is_built_in(model):
        return model
    if any(isinstance(part, Pipeline) for part in (model, *model.get_params().values())):
        return model
    reads = get_tags(model).input_tags if hasattr(model, "__sklearn_tags__") else InputTags()
    numbers = frame.select_dtypes(["number", "bool"], exclude="timedelta")
    values = numbers.to_numpy(float, na_value=np.nan)
    if categorical or (numbers.shape != frame.shape and not reads.string):
        obstacle = "text, categories or dates"
    elif np.isinf(values).any() or (np.isnan(values).any() and not reads.allow_nan):
        obstacle = "missing or infinite cells"
    else:
        return model
    notes.append(
        f"The table has {obstacle}, so {type(model).__name__} was given prepared columns: "
        "make_pipeline(justright.PrepareColumns(), model)."
    )
    return make_pipeline(PrepareColumns(categorical=categorical or ()), model)
