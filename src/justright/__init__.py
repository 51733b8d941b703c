"""Does a model underfit or overfit, and what should be done next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from justright._version import __version__ as __version__

if TYPE_CHECKING:
    from justright.api.curves import learning_curve as learning_curve
    from justright.api.curves import validation_curve as validation_curve
    from justright.api.decompose import decompose as decompose
    from justright.api.diagnose import diagnose as diagnose
    from justright.api.diagnosis import Decomposition as Decomposition
    from justright.api.diagnosis import Diagnosis as Diagnosis
    from justright.api.results import LearningCurve as LearningCurve
    from justright.api.results import Selection as Selection
    from justright.api.results import ValidationCurve as ValidationCurve
    from justright.api.select import select as select
    from justright.errors import InputError as InputError
    from justright.metrics.estimate import Estimate as Estimate
    from justright.models.adapter import Adapter as Adapter
    from justright.models.adapter import unfitted as unfitted
    from justright.models.adjustment import AdjustedClassifier as AdjustedClassifier
    from justright.models.column_selection import ContinuousColumns as ContinuousColumns
    from justright.models.column_selection import SelectColumns as SelectColumns
    from justright.models.families.knob import Knob as Knob
    from justright.models.families.library import Family as Family
    from justright.models.families.registry import register_family as register_family
    from justright.models.polynomial.estimators import PolynomialClassifier as PolynomialClassifier
    from justright.models.polynomial.estimators import PolynomialRegressor as PolynomialRegressor
    from justright.models.polynomial.gradient_descent import cost as cost
    from justright.models.polynomial.gradient_descent import gradient as gradient
    from justright.models.presets import CalibrationFolds as CalibrationFolds
    from justright.models.reference import BoostedTreesClassifier as BoostedTreesClassifier
    from justright.models.reference import BoostedTreesRegressor as BoostedTreesRegressor
    from justright.models.reference import KernelClassifier as KernelClassifier
    from justright.models.reference import KernelRegressor as KernelRegressor
    from justright.models.reference import ShrunkForestClassifier as ShrunkForestClassifier
    from justright.models.reference import ShrunkForestRegressor as ShrunkForestRegressor
    from justright.models.reference import StepwiseClassifier as StepwiseClassifier
    from justright.models.reference import StepwiseRegressor as StepwiseRegressor
    from justright.models.target_transforms import LogLinkRegressor as LogLinkRegressor
    from justright.models.target_transforms import LogTargetRegressor as LogTargetRegressor
    from justright.models.target_transforms import NonNegativeRegressor as NonNegativeRegressor
    from justright.persistence.saving import load as load
    from justright.persistence.saving import save as save
    from justright.remedies.remedy import Remedy as Remedy
    from justright.table.files.options import ReadOptions as ReadOptions
    from justright.table.reading import read_table as read_table
    from justright.table.transformer import DropOutputs as DropOutputs
    from justright.table.transformer import KeepColumns as KeepColumns
    from justright.table.transformer import PrepareColumns as PrepareColumns
    from justright.verdicts import Verdict as Verdict

# Loaded on first use: importing scikit-learn takes longer than `justright --help` may.
_HOMES = {
    "decompose": "api.decompose",
    "diagnose": "api.diagnose",
    "BoostedTreesClassifier": "models.reference",
    "BoostedTreesRegressor": "models.reference",
    "KernelClassifier": "models.reference",
    "KernelRegressor": "models.reference",
    "ShrunkForestClassifier": "models.reference",
    "ShrunkForestRegressor": "models.reference",
    "StepwiseClassifier": "models.reference",
    "StepwiseRegressor": "models.reference",
    "Decomposition": "api.diagnosis",
    "Diagnosis": "api.diagnosis",
    "Remedy": "remedies.remedy",
    "ContinuousColumns": "models.column_selection",
    "SelectColumns": "models.column_selection",
    "InputError": "errors",
    "Adapter": "models.adapter",
    "AdjustedClassifier": "models.adjustment",
    "unfitted": "models.adapter",
    "learning_curve": "api.curves",
    "validation_curve": "api.curves",
    "Estimate": "metrics.estimate",
    "Family": "models.families.library",
    "Knob": "models.families.knob",
    "register_family": "models.families.registry",
    "CalibrationFolds": "models.presets",
    "LearningCurve": "api.results",
    "Selection": "api.results",
    "ValidationCurve": "api.results",
    "select": "api.select",
    "cost": "models.polynomial.gradient_descent",
    "gradient": "models.polynomial.gradient_descent",
    "PolynomialClassifier": "models.polynomial.estimators",
    "PolynomialRegressor": "models.polynomial.estimators",
    "load": "persistence.saving",
    "save": "persistence.saving",
    "ReadOptions": "table.files.options",
    "read_table": "table.reading",
    "LogLinkRegressor": "models.target_transforms",
    "LogTargetRegressor": "models.target_transforms",
    "NonNegativeRegressor": "models.target_transforms",
    "DropOutputs": "table.transformer",
    "KeepColumns": "table.transformer",
    "PrepareColumns": "table.transformer",
    "Verdict": "verdicts",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'justright' has no attribute {name!r}")
    return getattr(import_module(f"justright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
