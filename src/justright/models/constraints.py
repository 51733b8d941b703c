"""What a user has asked of a model's shape and its columns, which every remedy must keep."""

from ast import literal_eval
from collections.abc import Sequence
from typing import Any

import numpy as np

from justright.models.families.library import Form
from justright.models.families.registry import library_of
from justright.models.introspection import layers, parts

_UNREADABLE = (ValueError, SyntaxError, IndexError, TypeError)  # what `_read` may raise


def _is_set(value: Any) -> bool:
    return value is not None and str(value) not in ("False", "auto", "from_dtype", "[]", "()", "{}")


def _set_among(estimator: Any, names: Sequence[str]) -> dict[str, Any]:
    """By the names that they were set under."""
    library, given = library_of(estimator), estimator.get_params(deep=False)
    used = (library.name_in_effect(estimator, name) for name in names)
    return {name: given[name] for name in used if name and _is_set(given.get(name))}


def constraints(model: Any) -> list[str]:
    """The parameters that hold a model to a shape, such as a monotone one."""
    return [
        name for part in parts(model) for name in _set_among(part, library_of(part).constraints)
    ]


def column_parameters(estimator: Any) -> dict[str, tuple[Form, Any]]:
    """The form and the value of each parameter that speaks of particular columns."""
    return {
        used: (form, value)
        for name, form in library_of(estimator).column_parameters.items()
        for used, value in _set_among(estimator, [name]).items()
    }


def names_columns(model: Any) -> bool:
    """Whether the predictor, or a member of it, would be upset if its columns moved."""
    return any(map(column_parameters, parts(layers(model)[-1].estimator)))


def only_monotone(model: Any) -> bool:
    """Whether all that is asked of the model is to rise or fall along some columns."""
    own = column_parameters(layers(model)[-1].estimator)
    return all(form == "signs" for form, _ in own.values()) and constraints(model) == [*own]


def _read(form: Form, value: Any, names: Sequence[str]) -> Any:
    """With names for columns: {name: sign}, [name] or [[name]]. Raises if it cannot be read."""
    if isinstance(value, str):  # As in "(1,0,-1)", "[0,1],[2]" or "name:a,b".
        is_named = value.startswith("name:")
        value = value.removeprefix("name:").split(",") if is_named else literal_eval(value)

    def name_of(column: Any) -> str:
        return names[names.index(column) if isinstance(column, str) else column]

    match form:
        case "signs":
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            return {name_of(column): int(sign) for column, sign in pairs if sign}
        case "columns":
            is_mask = np.asarray(value).dtype == bool
            columns = np.flatnonzero(value) if is_mask else np.ravel(value)
            return list(map(name_of, columns.tolist()))
        case "groups":
            return [[name_of(column) for column in group] for group in value]
    raise ValueError(f"no way to read {value!r}")


def columns_named(model: Any, names: Sequence[str], form: Form) -> list[str]:
    """Of the columns that the predictor gets, those that its parameters of this form speak of."""
    found = column_parameters(layers(model)[-1].estimator).values()
    try:
        return [name for own, value in found if own == form for name in _read(own, value, names)]
    except _UNREADABLE:
        return []


def renumbered(model: Any, before: Sequence[str], after: Sequence[str]) -> dict[str, Any] | None:
    """The parameters that say the same once the predictor gets other columns. None if none do."""
    last = layers(model)[-1]
    if any(column_parameters(part) for part in parts(last.estimator) if part is not last.estimator):
        return None
    position, changes = {name: at for at, name in enumerate(after)}, {}
    library = library_of(last.estimator)
    for param, (form, value) in column_parameters(last.estimator).items():
        try:
            read = _read(form, value, before)
        except _UNREADABLE:
            return None
        new: list[Any]
        if form == "signs":
            new = [read.get(name, 0) for name in after]
        elif form == "columns":
            new = [position[name] for name in read if name in position]
        else:
            groups = ([position[name] for name in group if name in position] for group in read)
            new = list(filter(None, groups))
        changes[last.prefix + param] = library.spelled(new) if new else None
    return changes
