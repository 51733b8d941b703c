"""Does a model underfit or overfit, and what should be done next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from justright._version import __version__ as __version__

if TYPE_CHECKING:
    from justright.diagnosis.decomposition import decompose as decompose
    from justright.diagnosis.diagnose import diagnose as diagnose
    from justright.diagnosis.references import BoostedTreesClassifier as BoostedTreesClassifier
    from justright.diagnosis.references import BoostedTreesRegressor as BoostedTreesRegressor
    from justright.diagnosis.references import KernelClassifier as KernelClassifier
    from justright.diagnosis.references import KernelRegressor as KernelRegressor
    from justright.diagnosis.references import ShrunkForestClassifier as ShrunkForestClassifier
    from justright.diagnosis.references import ShrunkForestRegressor as ShrunkForestRegressor
    from justright.diagnosis.references import StepwiseClassifier as StepwiseClassifier
    from justright.diagnosis.references import StepwiseRegressor as StepwiseRegressor
    from justright.diagnosis.results import Decomposition as Decomposition
    from justright.diagnosis.results import Diagnosis as Diagnosis
    from justright.diagnosis.results import Remedy as Remedy
    from justright.diagnosis.selector import ContinuousColumns as ContinuousColumns
    from justright.diagnosis.selector import SelectColumns as SelectColumns
    from justright.errors import InputError as InputError
    from justright.evaluation.adapter import Adapter as Adapter
    from justright.evaluation.curves import learning_curve as learning_curve
    from justright.evaluation.curves import validation_curve as validation_curve
    from justright.evaluation.estimate import Estimate as Estimate
    from justright.evaluation.families import Family as Family
    from justright.evaluation.families import register_family as register_family
    from justright.evaluation.knob import Knob as Knob
    from justright.evaluation.named_models import CalibrationFolds as CalibrationFolds
    from justright.evaluation.results import LearningCurve as LearningCurve
    from justright.evaluation.results import Selection as Selection
    from justright.evaluation.results import ValidationCurve as ValidationCurve
    from justright.evaluation.selection import select as select
    from justright.linear.descent import cost as cost
    from justright.linear.descent import gradient as gradient
    from justright.linear.estimators import PolynomialClassifier as PolynomialClassifier
    from justright.linear.estimators import PolynomialRegressor as PolynomialRegressor
    from justright.linear.saving import load as load
    from justright.linear.saving import save as save
    from justright.table.reading import ReadOptions as ReadOptions
    from justright.table.reading import read_table as read_table
    from justright.table.transformer import KeepColumns as KeepColumns
    from justright.table.transformer import PrepareColumns as PrepareColumns
    from justright.verdicts import Verdict as Verdict

# Loaded on first use: importing scikit-learn takes longer than `justright --help` may.
_HOMES = {
    "decompose": "diagnosis.decomposition",
    "diagnose": "diagnosis.diagnose",
    "BoostedTreesClassifier": "diagnosis.references",
    "BoostedTreesRegressor": "diagnosis.references",
    "KernelClassifier": "diagnosis.references",
    "KernelRegressor": "diagnosis.references",
    "ShrunkForestClassifier": "diagnosis.references",
    "ShrunkForestRegressor": "diagnosis.references",
    "StepwiseClassifier": "diagnosis.references",
    "StepwiseRegressor": "diagnosis.references",
    "Decomposition": "diagnosis.results",
    "Diagnosis": "diagnosis.results",
    "Remedy": "diagnosis.results",
    "ContinuousColumns": "diagnosis.selector",
    "SelectColumns": "diagnosis.selector",
    "InputError": "errors",
    "Adapter": "evaluation.adapter",
    "learning_curve": "evaluation.curves",
    "validation_curve": "evaluation.curves",
    "Estimate": "evaluation.estimate",
    "Family": "evaluation.families",
    "Knob": "evaluation.knob",
    "register_family": "evaluation.families",
    "CalibrationFolds": "evaluation.named_models",
    "LearningCurve": "evaluation.results",
    "Selection": "evaluation.results",
    "ValidationCurve": "evaluation.results",
    "select": "evaluation.selection",
    "cost": "linear.descent",
    "gradient": "linear.descent",
    "PolynomialClassifier": "linear.estimators",
    "PolynomialRegressor": "linear.estimators",
    "load": "linear.saving",
    "save": "linear.saving",
    "ReadOptions": "table.reading",
    "read_table": "table.reading",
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
