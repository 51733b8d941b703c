"""Does a model underfit or overfit, and what should be done next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from justright._version import __version__ as __version__

if TYPE_CHECKING:
    from justright.errors import InputError as InputError
    from justright.evaluation.estimate import Estimate as Estimate
    from justright.linear.descent import cost as cost
    from justright.linear.descent import gradient as gradient
    from justright.linear.estimators import PolynomialClassifier as PolynomialClassifier
    from justright.linear.estimators import PolynomialRegressor as PolynomialRegressor
    from justright.verdicts import Verdict as Verdict

# Loaded on first use: importing scikit-learn takes longer than `justright --help` may.
_HOMES = {
    "InputError": "errors",
    "Estimate": "evaluation.estimate",
    "cost": "linear.descent",
    "gradient": "linear.descent",
    "PolynomialClassifier": "linear.estimators",
    "PolynomialRegressor": "linear.estimators",
    "Verdict": "verdicts",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'justright' has no attribute {name!r}")
    return getattr(import_module(f"justright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
