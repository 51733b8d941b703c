"""The units that losses are shown in: an RMSE of 23,300 reads better than an MSE of 5.43e8."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from justright.metrics.estimate import Estimate

# From this validation MSE on, a constant's or a poor candidate's soon needs an exponent.
LARGE_MSE = 1e4


@dataclass(frozen=True)
class LossUnits:
    metric: str = ""  # of what is shown
    is_root: bool = False

    @classmethod
    def of(cls, metric: str, cv_loss: float | Estimate) -> "LossUnits":
        is_root = metric == "mse" and float(cv_loss) >= LARGE_MSE
        return cls("rmse" if is_root else metric, is_root)

    def __call__(self, loss: Any) -> Any:
        """A number, an array or an `Estimate`, in these units."""
        if not self.is_root or loss is None:
            return loss
        if isinstance(loss, Estimate):
            return Estimate(*self(astuple(loss)).tolist())
        return np.sqrt(np.maximum(loss, 0))

    def write(self, loss: float | Estimate) -> str:
        """For a sentence."""
        return f"{self(loss):,.0f} (RMSE)" if self.is_root else f"{loss:.4g}"
