"""imbalanced-learn's samplers and ensembles. Its forests inherit scikit-learn's knobs."""

from collections.abc import Mapping
from typing import Any

from justright.models.families.library import Form, Library


class ImbalancedLearn(Library):
    module = "imblearn"
    column_parameters: Mapping[str, Form] = {"categorical_features": "columns"}

    def probability_shift(self, estimator: Any) -> str | None:
        resamples = hasattr(estimator, "fit_resample") or hasattr(estimator, "sampling_strategy")
        return type(estimator).__name__ if resamples else None
