"""The JSON file of a saved model. docs/saved-models.md defines the format.

This imports no scikit-learn, which takes longer to load than most files take to predict.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from justright._version import __version__
from justright.errors import InputError
from justright.persistence.legacy import upgraded

SIGNATURE = "justright model"
FORMAT = 3


def file_text(content: dict[str, Any]) -> str:
    stored = {"type": SIGNATURE, "format": FORMAT, "written_by": f"justright {__version__}"}
    stored |= content
    return _json(stored | {"checksum": _checksum(stored)}) + "\n"


def read_model_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What the file holds, checked and in the latest format."""
    stored = _parse(path)
    with naming_damage(path):
        if stored["format"] in (1, 2) and "checksum" not in stored:
            return upgraded(stored)
        if stored.pop("checksum") != _checksum(stored):
            raise ValueError("its checksum does not match")
    return stored


@contextmanager
def naming_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
        fault = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else str(error)
        fault = fault.rstrip(".")
        raise InputError(f"{path} is damaged: {fault}. Save the model again.") from error


def _json(stored: dict[str, Any]) -> str:
    return json.dumps(stored, allow_nan=False, default=lambda array: array.tolist())


def _checksum(stored: dict[str, Any]) -> str:
    return hashlib.sha256(_json(stored).encode()).hexdigest()


def _parse(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        content = Path(path).read_bytes()
        stored = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        if SIGNATURE.encode() in content[:100]:
            raise InputError(f"{path} is cut short or damaged. Save the model again.") from error
        stored = None
    if not isinstance(stored, dict) or stored.get("type") != SIGNATURE:
        raise InputError(f"{path} is not a justright model. Write one with --save or save().")
    if type(version := stored.get("format")) is int and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, but justright {__version__} reads up to format "
            f"{FORMAT}. Upgrade justright."
        )
    return stored
