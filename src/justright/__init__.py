"""Does a model underfit or overfit, and what should be done next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from justright._version import __version__ as __version__

if TYPE_CHECKING:
    from justright.errors import InputError as InputError

# Loaded on first use: importing scikit-learn takes longer than `justright --help` may.
_HOMES = {
    "InputError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'justright' has no attribute {name!r}")
    return getattr(import_module(f"justright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
