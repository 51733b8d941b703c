"""The variance of a model that cannot be refitted, and adjustments to its predictions."""

from dataclasses import replace

import numpy as np

from justright.analysis.decomposition import LossParts
from justright.analysis.variance import gap_share
from justright.metrics.estimate import Estimate
from justright.validation.incumbent import Incumbent


def split_by_gap(parts: LossParts, base: Incumbent) -> LossParts:
    """Variance as for least squares, where bias and noise are the two losses' geometric mean."""
    loss, reducible = parts.loss, parts.bias.value + parts.variance.value
    variance, error = min(loss.value * gap_share(base.result), reducible), loss.error / np.sqrt(2)
    # Luck in either set of rows moves the gap, so the smaller part yields one standard error.
    variance = float(np.clip(variance + np.sign(variance - reducible / 2) * error, 0, reducible))
    return replace(
        parts,
        bias=Estimate.around(reducible - variance, parts.bias.error, 0),
        variance=Estimate.around(variance, min(error, parts.bias.error), 0),
    )
