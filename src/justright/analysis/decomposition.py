"""The loss of a fit on all the rows, split into noise, squared bias and variance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from justright.analysis.floor import Floor
from justright.analysis.gains import ScoredProposal
from justright.analysis.learning_curve import Curve
from justright.analysis.variance import Variance
from justright.metrics.estimate import Estimate
from justright.validation.incumbent import Incumbent

# Times the rows: as far as the charted curve goes, which must not pass the floor.
FORECAST_REACH = 4


@dataclass(frozen=True)
class LossParts:
    loss: Estimate
    bias: Estimate  # squared
    variance: Estimate
    noise: Estimate
    floor_source: str = ""
    mismatch: Estimate | None = None  # if there is a clear one


def split_loss(
    base: Incumbent,
    measured: Variance,
    curve: Curve,
    floor: Floor | None,
    scored: Sequence[ScoredProposal] = (),
) -> LossParts:
    """Variance is as measured, noise is the lowest loss shown to be in reach, and bias the rest.

    `floor` is the references' or the user's. Only the user's can leave less room for variance.
    """
    loss = base.loss * (1 - curve.fall(base.result.n_train, base.n_rows))
    # Bias and noise do not grow with the rows, whatever the curve says.
    rest_on_folds = base.loss * (1 - measured.share_at(base.result.n_train))
    variance = max(loss * measured.share_at(base.n_rows), loss - rest_on_folds)
    limit = np.inf if floor is None else floor.limit
    if floor is None or not floor.is_given:
        floors = _other_floors(loss, variance, curve, base.n_rows, scored)
        floor = min([*floors, floor] if floor else floors, key=lambda each: each.value)
    noise = loss if base.is_perfect else float(np.clip(floor.value, min(0.0, loss), loss))
    variance = min(variance, loss - noise)
    bias = 0.0 if np.isclose(noise + variance, loss, 1e-12, 0) else loss - noise - variance
    variance_error = variance * measured.relative_error
    # Luck in the validation rows scales both parts, so bias bears only its share of that.
    share = max(bias / (loss - noise), 0.5) if bias else 1.0
    relative_error = base.result.loss.error / (abs(base.loss) or 1.0)
    around = Estimate.around(noise, 0 if floor.is_given else noise * relative_error, min(noise, 0))
    return LossParts(
        loss=Estimate.around(loss, loss * relative_error, min(loss, 0)),
        bias=Estimate.around(bias, float(np.hypot(share * floor.error, variance_error)), 0),
        variance=Estimate.around(variance, variance_error, 0),
        noise=replace(around, low=min(around.low, limit)),
        floor_source=floor.source,
    )


def _other_floors(
    loss: float, variance: float, curve: Curve, n_rows: float, scored: Sequence[ScoredProposal]
) -> Iterator[Floor]:
    """No gain on the page may exceed bias and variance together."""
    yield Floor(loss - variance, 0.0, "the model itself, without its variance")
    gain = curve.forecaster.fall(n_rows, FORECAST_REACH * n_rows)
    yield Floor(loss * (1 - gain.value), loss * gain.error, "the model itself, on more rows")
    for each in scored:
        source = each.proposal.name or f"the remedy {each.proposal.kind.replace('_', ' ')}"
        yield Floor(loss * (1 - each.gain.value), loss * each.gain.error, source)
