"""A model's predictions of the rows that it did not see, as users get them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from justright.table.column import label_text
from justright.validation.cv_result import Predictions
from justright.validation.dataset import Dataset


@dataclass(frozen=True, eq=False)
class OutOfFold:
    predictions: Predictions
    actual: np.ndarray  # of the predicted rows
    classes: np.ndarray | None
    has_probabilities: bool

    @classmethod
    def of(cls, data: Dataset, predictions: Predictions, has_probabilities: bool) -> "OutOfFold":
        return cls(predictions, data.labels(predictions.ids), data.classes, has_probabilities)

    def frame(self) -> Any:
        import pandas as pd

        values, classes = self.predictions.values, self.classes
        columns = {"actual": self.actual, "prediction": values}
        if classes is not None:
            columns["prediction"] = classes[values.argmax(axis=1)]
            names = (f"probability_{label_text(label)}" for label in classes.tolist())
            columns |= dict(zip(names, values.T, strict=True)) if self.has_probabilities else {}
        return pd.DataFrame(columns, index=pd.Index(self.predictions.ids, name="row"))
