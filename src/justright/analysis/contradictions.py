"""What the test rows say against validation, and against the advice. They still choose nothing."""

import numpy as np

from justright.analysis.gains import ScoredProposal
from justright.errors import InputError
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.validation.evaluator import Evaluator
from justright.validation.incumbent import Incumbent

# Two losses contradict each other if their ratio is this large, and so many standard errors.
CONTRADICTING_RATIO, CONTRADICTING_ERRORS = 1.2, 3.0
NEGLIGIBLE = 1e-3  # of a constant's loss: the ratio of two such losses says nothing
# Advice is borne out by this share of its gain, or by a gain that is only so much smaller.
BORNE_OUT, LEAST_SHORTFALL = 0.25, 0.02


def against_validation(base: Incumbent, on_all_rows: float, test: Estimate | None) -> str:
    """A sentence, or nothing. `on_all_rows` is the loss expected of a fit on all rows."""
    if test is None:
        return ""
    cv, least = base.result.loss, NEGLIGIBLE * abs(base.constant.loss.value) + base.tolerance
    cv_error, test_error = (each.error / (each.value + least) for each in (cv, test))
    # Where no test row is flagged, F1 is 0 with no spread at all.
    expected, test_error = cv.value, max(test_error, cv_error)
    if test.value < cv.value:
        # Test rows that happen to lack the hard cases also show too little spread.
        expected, test_error = max(on_all_rows, test.value), max(test_error, 2 * cv_error)
    apart = abs(np.log((test.value + least) / (expected + least)))
    limit = max(np.log(CONTRADICTING_RATIO), CONTRADICTING_ERRORS * np.hypot(cv_error, test_error))
    if not apart > limit:
        return ""
    write = LossUnits.of(base.scorer.metric.name, cv).write
    return (
        f"The test rows contradict validation: the model loses {write(test)} on them, against "
        f"{write(cv)}. They may differ from the other rows, so rely on neither figure."
    )


def against_advice(
    evaluator: Evaluator, advised: ScoredProposal | None, test: Estimate | None
) -> str:
    """A sentence, if the advised change gains much less on the test rows than in validation."""
    if advised is None or test is None or not evaluator.budget.has_time(1):
        return ""
    candidate, promised = advised.proposal.candidate, advised.gain.value
    try:
        after = evaluator.test(candidate, evaluator.fit(candidate))
    except InputError as error:
        return f"The advised model fails on the test rows. {error}"
    least_gain = min(BORNE_OUT * promised, promised - LEAST_SHORTFALL)
    if after is None or after.value <= (1 - least_gain) * test.value:
        return ""
    write = LossUnits.of(evaluator.metric.name, test).write
    doubt = "bear out little of" if after.value < test.value else "do not bear out"
    return (
        f"The test rows {doubt} the advice: after it the model loses {write(after)} on them, "
        f"against {write(test)} before."
    )
