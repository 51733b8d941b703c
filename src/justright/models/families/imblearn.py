"""imbalanced-learn's samplers and ensembles. Its forests inherit scikit-learn's knobs."""

from typing import Any

from justright.models.families.library import Library


class ImbalancedLearn(Library):
    module = "imblearn"

    def probability_shift(self, estimator: Any) -> str | None:
        resamples = hasattr(estimator, "fit_resample") or hasattr(estimator, "sampling_strategy")
        return type(estimator).__name__ if resamples else None
