"""Write a fitted model as JSON, and make an estimator of it again."""

import os
import warnings
from collections.abc import Collection
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from justright.errors import InputError
from justright.models.adapter import has_tags
from justright.output import write_text
from justright.persistence.inputs import Inputs
from justright.persistence.model_file import file_text, naming_damage, read_model_file
from justright.persistence.serialization import decode, encode
from justright.table.parsing.formats import attached_formats
from justright.table.rows import is_frame
from justright.table.transformer import PrepareColumns


def save(model: Any, path: str | os.PathLike[str], X: Any = None) -> None:
    """Write a fitted model of any kind as one JSON file, which appears whole or not at all.

    Parameters
    ----------
    model : a fitted estimator; a `Diagnosis`, for its `best_model`; or a `Selection`, for its
        `final_model`.
    path : where to write.
    X : a frame of training rows. Only its columns' names and types are kept, which tell
        `justright predict` how to read a file for a pipeline of your own.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from justright import PolynomialRegressor, load, save
    >>> model = PolynomialRegressor(lam=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, path := pathlib.Path(folder, "model.json"))
    ...     load(path).predict([[10]]).round()
    array([21.])
    """
    if hasattr(type(model), "best_model"):
        if model.curve is None:  # It was never refitted.
            raise InputError("Only the model's predictions were given, so there is none to save.")
        model, X = model.best_model, model.showcase.X if X is None else X
    elif hasattr(type(model), "final_model"):
        model = model.final_model
    inputs = Inputs.of_table(X, attached_formats(X)) if is_frame(X) else None
    write_text(path, model_text(model, inputs))


def model_text(model: Any, inputs: Inputs | None) -> str:
    if not hasattr(model, "fit"):
        raise InputError(f"save takes a fitted estimator or a result, not {type(model).__name__}.")
    try:
        if has_tags(model):
            check_is_fitted(model)
        return file_text(_content(model, inputs))
    except NotFittedError as error:
        raise InputError("The model has not been fitted. Call fit before saving it.") from error
    except MemoryError:
        raise
    except Exception as error:  # Another library's object can raise anything when it is copied.
        raise InputError(f"The model cannot be saved: {str(error).rstrip('.')}.") from error


def _content(model: Any, inputs: Inputs | None) -> dict[str, Any]:
    objects: list[Any] = []
    content: dict[str, Any] = dict.fromkeys(("inputs", "steps", "prepare", "model", "external"))
    if type(model) is Pipeline and len(model) == 2 and type(model[0]) is PrepareColumns:
        content["steps"] = list(model.named_steps)
        content["prepare"], content["model"] = encode([model[0], model[1]], objects)
    else:
        content["inputs"] = encode(inputs or Inputs.of_model(model), objects)
        content["model"] = encode(model, objects)
    if objects:
        from justright.persistence.external import pack  # skops imports all of scikit-learn.

        content["external"] = pack(objects)
    return content


def load(path: str | os.PathLike[str], allow: Collection[str] = ()) -> Any:
    """The estimator that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : a file of this or any earlier release.
    allow : the full names of further classes and functions that the file may use, such as your
        own. Those of justright, scikit-learn, LightGBM, XGBoost, CatBoost and imbalanced-learn
        are known. For any other, the `InputError` lists the names to give.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn.linear_model import Ridge
    >>> from justright import load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Ridge(3).fit([[0], [1]], [1, 3]), path := pathlib.Path(folder, "model.json"))
    ...     load(path)
    Ridge(alpha=3)
    """
    return restore(read_model_file(path), path, allow)[0]


def restore(
    stored: dict[str, Any], path: str | os.PathLike[str], allow: Collection[str]
) -> tuple[Any, Inputs]:
    objects = [] if stored["external"] is None else _external(stored["external"], path, allow)
    with naming_damage(path):
        model = decode(stored["model"], objects)
        if stored["prepare"] is not None:
            steps = (decode(stored["prepare"], objects), model)
            model = Pipeline(list(zip(stored["steps"], steps, strict=True)))
        return model, decode(stored["inputs"], objects) or Inputs.of_model(model)


def _external(
    stored: dict[str, Any], path: str | os.PathLike[str], allow: Collection[str]
) -> list[Any]:
    from justright.persistence.external import unpack, version_of

    versions = stored["libraries"]
    saved_with = ", ".join(f"{name} {version}" for name, version in versions.items())
    try:
        objects = unpack(stored, [allow] if isinstance(allow, str) else allow)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A library can raise anything on another version's state.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot load {path}, saved with {saved_with}: {reason}.") from error
    if other := [f"{n} {version_of(n)}" for n in versions if version_of(n) != versions[n]]:
        warnings.warn(
            f"{path} was saved with {saved_with}, and may predict differently with "
            f"{', '.join(other)}.",
            stacklevel=4,
        )
    return objects
