"""The variance of a model that cannot be refitted, and adjustments to its predictions."""

from dataclasses import replace

from justright.analysis.decomposition import LossParts
from justright.analysis.variance import gap_share
from justright.metrics.estimate import Estimate
from justright.validation.incumbent import Incumbent


def split_by_gap(parts: LossParts, base: Incumbent) -> LossParts:
    """Variance as for least squares, where bias and noise are the two losses' geometric mean."""
    loss, reducible = parts.loss, parts.bias.value + parts.variance.value
    variance = min(loss.value * gap_share(base.result), reducible)
    return replace(
        parts,
        bias=Estimate.around(reducible - variance, parts.bias.error, 0),
        variance=Estimate.around(variance, min(loss.error / 2, parts.bias.error), 0),
    )
