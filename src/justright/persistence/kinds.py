"""What a saved model may hold as data: each kind's name in the file, its class and its fields.

The names are the format, so they never change. When a class moves, change its path. When an
attribute is renamed, write `stored_name=attribute`. A new field needs a default in its class that
gives the earlier behaviour. Estimators also store their constructor's parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Kind:
    path: str  # imported on first use, so that a polynomial predicts without scikit-learn
    fields: str = ""
    after_loading: Callable[[Any], None] | None = None

    @property
    def cls(self) -> Any:
        return resolve_name(self.path)

    @property
    def attributes(self) -> dict[str, str]:
        """From the name in the file to the attribute."""
        return {one.partition("=")[0]: one.rpartition("=")[2] for one in self.fields.split()}


def _name_members(vote: Any) -> None:
    from sklearn.utils import Bunch

    if hasattr(vote, "estimators_"):
        fitted = iter(vote.estimators_)
        members = {name: one if one == "drop" else next(fitted) for name, one in vote.estimators}
        vote.named_estimators_ = Bunch(**members)


# Stored for every estimator that has them. `set_output` keeps its choice in the last.
ESTIMATOR_FIELDS = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")
_REFERENCE = "scaling_ constant_ varying_ model_"
_REGRESSOR = f"{_REFERENCE} center_ spread_ bounds_"
_CLASSIFIER = f"{_REFERENCE} classes_ doubt_"

KINDS = {
    # Pipelines and votes
    "pipeline": Kind("sklearn.pipeline.Pipeline"),
    "voting_regressor": Kind("sklearn.ensemble.VotingRegressor", "estimators_", _name_members),
    "voting_classifier": Kind(
        "sklearn.ensemble.VotingClassifier", "estimators_ le_ classes_", _name_members
    ),
    "label_encoder": Kind("sklearn.preprocessing.LabelEncoder", "classes_"),
    # Steps and wrappers
    "prepare_columns": Kind("justright.PrepareColumns", "columns=preparation_"),
    "keep_columns": Kind("justright.KeepColumns", "kept_ columns_in_"),
    "select_columns": Kind("justright.SelectColumns", "ranking_ kept_ dropped_"),
    "continuous_columns": Kind("justright.ContinuousColumns", "columns_"),
    "drop_outputs": Kind("justright.DropOutputs", "transformer_ kept_"),
    "log_target": Kind("justright.LogTargetRegressor", "regressor_ highest_ offset_ factor_"),
    "log_link": Kind("justright.LogLinkRegressor", "regressor_ highest_"),
    "non_negative": Kind("justright.NonNegativeRegressor", "regressor_"),
    "adapter": Kind("justright.Adapter", "estimator_ labels_"),
    "adjusted_classifier": Kind(
        "justright.AdjustedClassifier", "estimator_ classes_ n_rows_ calibration_ offsets_"
    ),
    "calibration": Kind("justright.models.adjustment.Calibration", "slopes intercepts"),
    "calibration_folds": Kind("justright.CalibrationFolds"),
    # Columns and their encoders
    "preparation": Kind(
        "justright.table.preparation.Preparation",
        "n_columns header encoders sparse_kept is_identity notes unused",
    ),
    "inputs": Kind("justright.persistence.inputs.Inputs", "formats categories"),
    "cell_format": Kind(
        "justright.table.parsing.spelling.Format",
        "holds=kind decimal date_order ambiguity missing_words stays_text unit na_is_label",
    ),
    "number": Kind(
        "justright.table.encoding.encoders.NumberEncoder",
        "column median flag=indicator decimal gap_words=missing_words unit codes limits",
    ),
    "date": Kind(
        "justright.table.encoding.encoders.DateEncoder",
        "column median flag=indicator parts date_order gap_words=missing_words zones unit",
    ),
    "category": Kind(
        "justright.table.encoding.encoders.CategoryEncoder",
        "column levels reference usual pool flag=indicator rare unseen_share is_wide",
    ),
    "text": Kind("justright.table.encoding.text.TextEncoder", "column terms idf n_dense"),
    "target_effects": Kind(
        "justright.table.encoding.encoders.TargetEncoder", "encoder effects names"
    ),
    # Polynomials, whose fields are in `polynomials.py`
    "polynomial_regressor": Kind("justright.PolynomialRegressor"),
    "polynomial_classifier": Kind("justright.PolynomialClassifier"),
    # Reference models
    "stepwise_regressor": Kind("justright.StepwiseRegressor", f"{_REGRESSOR} input_names_"),
    "stepwise_classifier": Kind("justright.StepwiseClassifier", f"{_CLASSIFIER} input_names_"),
    "kernel_regressor": Kind("justright.KernelRegressor", _REGRESSOR),
    "kernel_classifier": Kind("justright.KernelClassifier", _CLASSIFIER),
    "shrunk_forest_regressor": Kind("justright.ShrunkForestRegressor", _REGRESSOR),
    "shrunk_forest_classifier": Kind("justright.ShrunkForestClassifier", _CLASSIFIER),
    "boosted_trees_regressor": Kind("justright.BoostedTreesRegressor", _REGRESSOR),
    "boosted_trees_classifier": Kind("justright.BoostedTreesClassifier", _CLASSIFIER),
    # Their parts
    "scaling": Kind("justright.models.reference.inputs.Scaling", "kept centers spreads low high"),
    "squared_loss": Kind("justright.models.losses.SquaredLoss"),
    "logistic_loss": Kind("justright.models.losses.LogisticLoss"),
    "softmax_loss": Kind("justright.models.losses.SoftmaxLoss", "n_outputs"),
    "slope": Kind("justright.models.reference.calibration.Slope", "slope"),
    "softmax": Kind("justright.models.reference.calibration.Softmax", "shares coef"),
    "factor": Kind("justright.models.reference.terms.Factor", "column shape setting"),
    "sum_of_terms": Kind("justright.models.reference.stepwise.SumOfTerms", "terms coef loss"),
    "warp": Kind(
        "justright.models.reference.gaussian_process.Warp", "heavy medians widths centers spreads"
    ),
    "covariance": Kind(
        "justright.models.reference.covariance.Covariance", "relevances smooth rough linear noise"
    ),
    "kernel_fit": Kind(
        "justright.models.reference.gaussian_process.KernelFit",
        "warp covariance centers coef mean calibration",
    ),
    "trees": Kind(
        "justright.models.reference.trees.Trees", "roots split_columns thresholds children values"
    ),
    "forest": Kind("justright.models.reference.forest.Forest", "trees calibration"),
    "boosted_trees": Kind(
        "justright.models.reference.boosting.BoostedTrees", "start trees classifies"
    ),
}


@cache
def kind_of(cls: type) -> str | None:
    """None for any other class, also for a subclass, which may behave differently."""
    alike = (name for name, kind in KINDS.items() if kind.path.endswith(f".{cls.__name__}"))
    return next((name for name in alike if KINDS[name].cls is cls), None)
