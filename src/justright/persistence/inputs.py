"""The columns that a model was fitted on, so that a later file is read as they were."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from justright.persistence import networks
from justright.table.names import locate_columns, numbered_names
from justright.table.parsing.spelling import KINDS, Format
from justright.table.rows import column_names

# Where wrappers keep the fitted estimators to which they pass the table.
_WRAPPED = ("best_estimator_", "estimator_", "estimators_", "regressor_", "transformer_")
_NAMES = ("feature_names_in_", "feature_names_", "columns_in_")


@dataclass(frozen=True)
class Inputs:
    formats: dict[str, Format | None]  # None for booleans, and where nothing shows it
    categories: dict[str, list[Any]] = field(default_factory=dict)  # of pandas' categorical columns

    @classmethod
    def of_table(cls, X: Any, spelled: Mapping[str, Format]) -> "Inputs":
        """`spelled` is how the file behind the frame wrote its cells, as far as that is known."""
        frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        inputs = cls({})
        for name, dtype in zip(column_names(X), frame.dtypes, strict=True):
            if isinstance(dtype, pd.CategoricalDtype):
                inputs.categories[name], dtype = dtype.categories.tolist(), dtype.categories.dtype
            plain = Format(KINDS.get(dtype.kind, "text"))
            known = spelled.get(name, plain)
            known = known if known.kind == plain.kind or known.stays_text else plain
            inputs.formats[name] = None if dtype.kind == "b" else known
        return inputs

    @classmethod
    def of_model(cls, model: Any) -> "Inputs":
        """As far as its first steps show them."""
        formats: dict[str, Format | None] = {}
        for part in _readers(model):
            names = next((list(getattr(part, one)) for one in _NAMES if hasattr(part, one)), [])
            names = names or (part.kept_ if _chooses_columns(part) else [])
            if not formats and names[:1] not in (["0"], ["Column_0"]):  # a booster's for an array
                formats = dict.fromkeys(names)
            if hasattr(part, "preparation_"):
                formats |= part.preparation_.formats
            for name, levels in zip(names, getattr(part, "categories_", ()), strict=False):
                if name in formats and isinstance(levels[0], str):
                    formats[name] = Format()
        return cls(
            formats or dict.fromkeys(numbered_names("x", getattr(model, "n_features_in_", 0)))
        )

    def like(self, model: Any = None) -> dict[str, Format]:
        """For `read_table`. A column that the model does not read may hold anything."""
        needed = {name: self.formats.get(name) for name in _needed(model, list(self.formats))}
        return {name: needed.get(name) or Format() for name in self.formats}

    def arranged(self, frame: pd.DataFrame, model: Any) -> Any:
        """The rows of a file, with the names, order and types that the model was fitted on."""
        trained = list(self.formats) or column_names(frame)
        wanted = set(_needed(model, trained))
        needed = [name for name in trained if name in wanted]
        frame = frame.iloc[:, locate_columns(column_names(frame), trained, needed)]
        frame = frame.set_axis(needed, axis=1)
        for name in needed:
            if self.formats.get(name) is None and frame[name].dtype.kind == "O":
                frame[name] = _typed(frame[name])
            if (levels := self.categories.get(name)) is not None:
                # In the training order, since a booster may read their codes.
                levels = list(dict.fromkeys([*levels, *frame[name].dropna().unique()]))
                frame[name] = frame[name].astype("category").cat.set_categories(levels)
        if _network_reads_array(model, frame):
            return frame.to_numpy("float32", copy=True)
        was_array = trained == numbered_names("x", len(needed))
        return frame.to_numpy() if was_array and not hasattr(model, "feature_names_in_") else frame


def _network_reads_array(model: Any, frame: pd.DataFrame) -> bool:
    """A network takes single precision, and would take a frame's columns for keywords."""
    from justright.models.introspection import parts  # This imports scikit-learn.

    has_names = any(hasattr(part, one) for part in _readers(model) for one in _NAMES)
    if has_names or any(dtype.kind not in "biuf" for dtype in frame.dtypes):
        return False
    return any(networks.kind_of(type(part)) == "network" for part in parts(model))


def _typed(texts: pd.Series) -> pd.Series:
    """Numbers or booleans, if every cell is one."""
    booleans = texts.astype(str).str.lower().map({"true": True, "false": False})
    readings = (pd.to_numeric(texts, errors="coerce"), booleans, texts)
    return next(one for one in readings if one.count() == texts.count())


def _chooses_columns(step: Any) -> bool:
    return type(step).__name__ in ("KeepColumns", "SelectColumns")


def _wrapped(model: Any) -> list[Any]:
    inside: Any = next((getattr(model, name) for name in _WRAPPED if hasattr(model, name)), [])
    return inside if isinstance(inside, list) else [inside]


def _readers(model: Any) -> Iterator[Any]:
    """The model, and each part of it that gets the columns as the table has them."""
    yield model
    parts = _wrapped(model) + [one for _, one, _ in getattr(model, "transformers_", ())]
    for _, step in getattr(model, "steps", ()):
        parts.append(step)
        if not _chooses_columns(step) and type(step).__name__ != "SimpleImputer":
            break
    for part in parts:
        yield from _readers(part)


def _needed(model: Any, trained: list[str]) -> list[str]:
    """Some steps find their columns by name. Other estimators want them all, also unused ones."""
    if steps := getattr(model, "steps", None):
        return _needed(steps[0][1], trained)
    if hasattr(model, "preparation_"):
        return model.preparation_.inputs
    if _chooses_columns(model):
        return model.kept_
    if hasattr(model, "transformers_"):
        chosen = [np.ravel(columns) for _, one, columns in model.transformers_ if one != "drop"]
        read = [name for columns in chosen for name in columns]
        return read if all(isinstance(name, str) for name in read) else trained
    return [name for part in _wrapped(model) for name in _needed(part, trained)] or trained
