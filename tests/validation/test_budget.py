"""What counts as a slow model, on clocks that the tests set."""

from types import SimpleNamespace

import pytest

from justright.validation import budget as module
from justright.validation.budget import FITS_ALLOWED, Budget


@pytest.mark.parametrize(
    ("clocked", "used", "is_slow"),
    [
        pytest.param(0.2, 0.2, False, id="quick"),
        pytest.param(0.7, 0.2, False, id="quick on a busy machine"),
        pytest.param(0.2, 1.5, False, id="quick in eight threads"),
        pytest.param(0.3, 0.3, True, id="slow"),
        pytest.param(3.0, 0.3, True, id="slow on a busy machine"),
        pytest.param(3.0, 0.01, True, id="slow in other processes"),
    ],
)
def test_load_does_not_make_a_model_slow(monkeypatch, clocked, used, is_slow):
    budget = Budget(started=0.0)
    clocks = {"perf_counter": iter([0, clocked]), "process_time": iter([0, used])}
    monkeypatch.setattr(
        module, "time", SimpleNamespace(**{k: v.__next__ for k, v in clocks.items()})
    )
    with budget.timing_a_fit():
        pass
    assert budget.is_slow == is_slow
    assert budget.deadline(1) == (FITS_ALLOWED * max(clocked, 1) if is_slow else float("inf"))
