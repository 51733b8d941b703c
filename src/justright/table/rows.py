"""Rows and columns of any kind of table, without converting it or importing its library."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from justright.errors import InputError
from justright.limits import MAX_COLUMNS, MAX_ROWS, MAX_SPARSE_COLUMNS, refuse_above
from justright.table.column import COMPLEX_REFUSAL, Column, is_a, to_column, without_views
from justright.table.names import distinct_names, find_columns, numbered_names
from justright.table.stream import Stream, stream_dask

_SHORT_ROWS, _MANY_COLUMNS = 10_000, 15


def is_sparse(X: Any) -> bool:
    return is_a(X, "scipy.sparse", "spmatrix", "sparray")


def is_numeric_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "biuf"


def _is_pandas(X: Any) -> bool:
    return is_a(X, "pandas", "DataFrame")


def _is_arrow(X: Any) -> bool:
    return is_a(X, "pyarrow", "Table", "RecordBatch")


def is_frame(X: Any) -> bool:
    """Whether X is a pandas, Polars or Arrow table in memory."""
    return _is_pandas(X) or is_a(X, "polars", "DataFrame") or _is_arrow(X)


def as_table(X: Any) -> Any:
    """X as a 2-D array, a CSR matrix, a Stream or the frame that it is."""
    table = _two_dimensional(X)
    rows, columns = table.shape
    if not rows or not columns:
        raise InputError(f"The table is empty: it has {rows:,} rows and {columns:,} columns.")
    refuse_above(MAX_ROWS, rows, "rows", "Use a sample of them.")
    limit = MAX_SPARSE_COLUMNS if is_sparse(table) else MAX_COLUMNS
    refuse_above(limit, columns, "columns", "Choose some of them.")
    return table


def with_index_as_columns(X: Any) -> Any:
    """A pandas frame, followed by the levels of its index that have a name or hold dates."""
    if not _is_pandas(X) or X.columns.nlevels > 1:
        return X
    levels = (X.index.get_level_values(at) for at in range(X.index.nlevels))
    named = {str(one.name or "index"): one for one in levels if one.name or one.dtype.kind == "M"}
    added = {name: one for name, one in named.items() if name not in column_names(X)}
    return X.assign(**added) if added else X


def as_indexable(X: Any) -> Any:
    """For `take_rows`. Arrays keep their shape, and texts stay flat, as a vectorizer needs them."""
    keeps_shape = not is_frame(X) and (isinstance(X, np.ndarray) or np.ndim(X) == 1)
    return _as_array(X) if keeps_shape else as_table(X)


def _two_dimensional(X: Any) -> Any:
    if _is_arrow(X) and any("_view" in str(kind) for kind in X.schema.types):
        schema = X.schema
        for position, field in enumerate(schema):
            schema = schema.set(position, field.with_type(without_views(field.type)))
        return X.cast(schema)
    if isinstance(X, Stream) or is_frame(X):
        return X
    if isinstance(X, str | bytes | os.PathLike):
        raise InputError("X must be a table, not a path. Read the file, or use the command line.")
    if is_sparse(X):
        return (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        return X.to_frame()
    if is_a(X, "polars", "LazyFrame"):
        return X.collect()
    if is_a(X, "dask.dataframe", "DataFrame", "Series"):
        frame = X.to_frame() if X.ndim == 1 else X
        return stream_dask(frame, distinct_names(frame.columns))
    array = _as_array(X)
    if array.dtype.names:
        import pandas as pd

        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        found = f"has {array.ndim} dimensions" if array.ndim else f"is a {type(X).__name__}"
        raise InputError(f"X must be an array or a data frame of rows and columns, but {found}.")
    if array.dtype.kind == "c":
        raise InputError(COMPLEX_REFUSAL)
    return array[:, None] if array.ndim == 1 else array


def _as_array(X: Any) -> np.ndarray:
    if is_a(X, "numpy.ma", "MaskedArray") and X.dtype.kind in "biuf":
        return X.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(
            "The rows of X differ in length. Write NaN for a missing value."
        ) from error
    # NumPy would spell the numbers of a mixed list as text.
    return np.array(X, object) if array.dtype.kind == "U" and isinstance(X, list | tuple) else array


def n_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def column_names(X: Any) -> list[str]:
    if _is_arrow(X):
        return distinct_names(X.schema.names)
    if isinstance(X, Stream) or is_frame(X):
        return distinct_names(list(X.columns))
    return numbered_names("x", X.shape[1])


def take_rows(X: Any, indices: Any) -> Any:
    """The rows at `indices` (positions, a mask or a slice), in the same kind of table."""
    if isinstance(indices, slice):
        if isinstance(X, np.ndarray):
            return X[indices]
        indices = np.arange(*indices.indices(n_rows(X)))
    rows = np.asarray(indices)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
    if isinstance(X, Stream) or _is_pandas(X) or _is_arrow(X):
        return X.take(rows)
    return _with_attributes_of(X, X[rows])


def take_cells(X: Any, rows: np.ndarray, instead: Mapping[int, np.ndarray]) -> Any:
    """As `take_rows` of a dense table, but the columns at some positions take other rows."""
    table = take_rows(X, rows)
    for position, others in instead.items():
        if _is_pandas(X):
            table.isetitem(position, X.iloc[others, position].array)
        elif _is_arrow(X):
            table = table.set_column(position, X.field(position), X.column(position).take(others))
        elif is_frame(X):
            table.replace_column(position, X[others, position])
        else:
            table[:, position] = X[others, position]
    return table


def take_columns(X: Any, names: Sequence[str]) -> Any:
    known = column_names(X)
    chosen = find_columns(known, names)
    if isinstance(X, Stream):
        return X.select(chosen)
    position_of = {name: position for position, name in enumerate(known)}
    positions = [position_of[name] for name in chosen]
    if _is_pandas(X):
        return X.iloc[:, positions]
    return X.select(positions) if _is_arrow(X) else _with_attributes_of(X, X[:, positions])


def attribute(X: Any, key: str) -> str | None:
    if _is_arrow(X):
        return (X.schema.metadata or {}).get(key.encode(), b"").decode() or None
    return getattr(X, "attrs", {}).get(key)


def with_attributes(X: Any, attributes: Mapping[str, str]) -> Any:
    """A twin of a frame, whose attributes survive `take_rows`, `take_columns` and pickling."""
    if _is_arrow(X):
        encoded = {key.encode(): text for key, text in attributes.items()}
        return X.replace_schema_metadata((X.schema.metadata or {}) | encoded)
    if _is_pandas(X):
        twin = X.copy(deep=False)
    else:
        # Polars pickles only its columns. A subclass is no way out: XGBoost goes by class name.
        twin = X.clone()
        twin.__reduce_ex__ = lambda protocol: (with_attributes, (X, attributes))
    twin.attrs = {**getattr(X, "attrs", {}), **attributes}
    return twin


def _with_attributes_of(X: Any, part: Any) -> Any:
    """Unlike pandas and Arrow, Polars does not hand them on by itself."""
    return with_attributes(part, X.attrs) if hasattr(X, "attrs") else part


def text_candidates(X: Any) -> list[int]:
    """The positions of a frame's columns, less those that pandas knows to hold no text."""
    if _is_pandas(X):
        return [position for position, dtype in enumerate(X.dtypes) if dtype.kind in "OU"]
    return list(range(X.shape[1]))


def table_like(X: Any, cells: np.ndarray) -> Any:
    """The cells as a frame of X's library and with its labels, if X is a frame."""
    if _is_pandas(X):
        return type(X)(cells, columns=X.columns)
    if _is_arrow(X):
        return type(X).from_arrays(list(cells.T), names=X.schema.names)
    return type(X)(cells, schema=X.columns, orient="row") if is_frame(X) else cells


def _cells(X: Any, position: int) -> Any:
    if isinstance(X, Stream):
        return X.column(X.columns[position])
    if _is_pandas(X):
        return X.iloc[:, position]
    if _is_arrow(X):
        return X.column(position)
    return X[:, [position]].toarray().ravel() if is_sparse(X) else X[:, position]


def column_at(X: Any, position: int) -> Column:
    return to_column(_cells(X, position))


def columns_at(X: Any, positions: Sequence[int]) -> Iterator[Column]:
    plain: dict[int, np.ndarray] = {}
    if _is_pandas(X) and len(X) < _SHORT_ROWS and len(positions) > _MANY_COLUMNS:
        # pandas takes longer to hand out a short column than we take to read it.
        dtypes = X.dtypes.tolist()
        for dtype in {each for each in dtypes if isinstance(each, np.dtype) and each.kind in "iuf"}:
            alike = [position for position in positions if dtypes[position] == dtype]
            plain.update(zip(alike, X.iloc[:, alike].to_numpy().T, strict=True))
    return (to_column(plain[at] if at in plain else _cells(X, at)) for at in positions)


def column_values(X: Any, name: str) -> np.ndarray:
    """One column as an array. Labels of a Stream come as a pandas Categorical, to save memory."""
    names = column_names(X)
    cells = _cells(X, names.index(find_columns(names, [name])[0]))
    if isinstance(cells, np.ndarray) or isinstance(X, Stream):
        return cells
    return to_column(cells).to_array()
