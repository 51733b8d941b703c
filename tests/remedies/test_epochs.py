import numpy as np
import pytest

from justright.remedies.epochs import best_epoch

EPOCHS = np.arange(1, 401)


@pytest.mark.parametrize(
    ("losses", "first", "last"),
    [
        (1 + np.exp(-EPOCHS / 20) - 0.4 * (EPOCHS == 351), 50, 120),
        (1 + np.exp(-EPOCHS / 20) + np.random.default_rng(0).normal(0, 0.05, 400), 40, 120),
        (1 + ((EPOCHS - 100) / 100) ** 2, 80, 105),
        (1 - EPOCHS / 1e4, 380, 400),
        (np.array([3.0]), 1, 1),
    ],
    ids=["one dip", "noise", "turns up", "falls slowly", "one epoch"],
)
def test_the_best_epoch_follows_the_trend(losses, first, last):
    assert first <= best_epoch(losses) <= last
