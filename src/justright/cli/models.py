"""From the text of `--model` to a family's name or an estimator."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import InputTags, get_tags

from justright.cli.arguments import family_named
from justright.errors import InputError
from justright.models.adapter import has_tags
from justright.models.fitting import is_built_in
from justright.table.transformer import PrepareColumns

# Parameters by which CatBoost and scikit-learn's boosting are told which columns hold text.
_TEXT_PARAMETERS = ("cat_features", "text_features", "categorical_features")


def find_model(text: str) -> Any:
    module, colon, attribute = text.rpartition(":")
    return _imported(module, attribute) if colon else family_named(text)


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
    # Asked of the class too, since stacking has no `predict` until it is fitted.
    methods = ("fit", "predict", "get_params")
    if not all(hasattr(model, one) or hasattr(type(model), one) for one in methods):
        raise InputError(
            f"{module}:{attribute} gives a {type(model).__name__}, not a scikit-learn estimator "
            "with fit, predict and get_params."
        )
    return model


def _reads_the_table(model: Any) -> bool:
    """Whether it is or holds a pipeline, or lists the columns that it takes as text."""
    return isinstance(model, Pipeline) or any(
        isinstance(value, Pipeline) or (name.endswith(_TEXT_PARAMETERS) and is_list_like(value))
        for name, value in model.get_params().items()
    )


def prepared_if_needed(model: Any, frame: Any, categorical: list[str], notes: list[str]) -> Any:
    """A bare estimator gets the columns prepared if it needs that."""
    if isinstance(model, str) or is_built_in(model) or _reads_the_table(model):
        return model
    reads = get_tags(model).input_tags if has_tags(model) else InputTags()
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
