"""The few array operations that the array API standard leaves out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_cupy_array
from scipy import sparse

from justright.errors import InputError

Array = Any  # of NumPy, CuPy or any other library that follows the standard


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def device_namespace(device: str) -> Any:
    """The array library that computes on `device`."""
    if device == "cpu":
        return np
    if device != "cuda":
        raise InputError(f'device must be "cpu" or "cuda", not {device!r}.')
    try:
        import cupy

        return array_namespace(cupy.zeros(1))
    except ImportError as error:
        raise InputError(
            'device="cuda" needs an NVIDIA GPU and CuPy, which the "gpu" extra installs.'
        ) from error
    except RuntimeError as error:
        raise InputError(f'device="cuda" found no GPU that it can use: {error}.') from error


def device_bytes(xp: Any) -> float:
    """The memory of the device that `xp` computes on."""
    probe = xp.zeros(1)
    return probe.device.mem_info[1] if is_cupy_array(probe) else np.inf


def to_host(array: Array) -> np.ndarray:
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    return array.get() if is_cupy_array(array) else np.from_dlpack(array).copy()


def map_arrays(function: Callable[[Array], Array], value: Any) -> Any:
    """Apply `function` to each array in nested tuples, lists and dicts."""
    if isinstance(value, tuple | list):
        return type(value)(map_arrays(function, item) for item in value)
    if isinstance(value, dict):
        return {key: map_arrays(function, item) for key, item in value.items()}
    return function(value) if hasattr(value, "__dlpack__") else value


def add(total: Any, more: Any) -> Any:
    """Add two results of a block function, in place where possible. Lists are joined."""
    if total is None or more is None:
        return more if total is None else total
    if isinstance(total, tuple):
        return tuple(add(mine, theirs) for mine, theirs in zip(total, more, strict=True))
    if isinstance(total, dict):
        for key, item in more.items():
            total[key] = add(total.get(key), item)
        return total
    total += more
    return total


def sum_by(index: Array, values: Array, size: int) -> Array:
    """Add row i of `values` (m, k) to row index[i] of a (size, k) table of zeros."""
    xp = namespace(values)
    if is_cupy_array(values):
        table = xp.zeros((size, values.shape[1]))
        xp.add.at(table, index, values)
        return table
    m = index.shape[0]
    if values.shape[1] == 1:
        return xp.asarray(np.bincount(to_host(index), to_host(values)[:, 0], size)[:, None])
    spread = sparse.csc_array((np.ones(m), to_host(index), np.arange(m + 1)), shape=(size, m))
    return xp.asarray(spread @ to_host(values))


def into(out: Array, operation: str, left: Array, right: Array) -> None:
    """out[...] = operation(left, right), without a temporary where the library can do so."""
    if isinstance(out, np.ndarray) or is_cupy_array(out):
        getattr(np, operation)(left, right, out=out)
    else:
        out[...] = getattr(namespace(out), operation)(left, right)


def cast(array: Array, dtype: Any) -> Array:
    if array.dtype == dtype:
        return array
    return array.astype(dtype) if sparse.issparse(array) else namespace(array).astype(array, dtype)


def dense(array: Array) -> Array:
    return array.toarray() if sparse.issparse(array) else array
