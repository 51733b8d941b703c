""" "Just right" must be earned."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import justright as jr
from justright.api.setup import set_up
from justright.validation.splitting.splits import TEST

random = np.random.default_rng(0)
X, NOISE = random.normal(size=(500, 2)), random.normal(size=500)
IS_TEST = set_up(X, NOISE, {}, test_size=0.2).evaluator.splits.role == TEST


def test_the_rounding_errors_of_a_constant_model_are_no_signal():
    rng = np.random.default_rng(133)
    assert jr.diagnose(rng.normal(size=(300, 4)), rng.normal(size=300)).verdict == "no_signal"


@pytest.mark.parametrize(("shift", "verdict"), [(0, "just_right"), (2, "inconclusive")])
def test_test_rows_that_contradict_validation_stand_in_the_summary(shift, verdict):
    found = jr.diagnose(X, X[:, 0] + NOISE + shift * IS_TEST, degrees=1)
    assert found.verdict == verdict
    assert ("test rows contradict" in found.summary) == bool(shift)


@pytest.mark.parametrize("bend", [1, 0])
def test_advice_that_the_test_rows_do_not_bear_out_stands_in_the_summary(bend):
    y = X[:, 0] + np.where(IS_TEST, bend, 1) * (X[:, 1] ** 2 - 1) + NOISE
    found = jr.diagnose(X, y, degrees=1)
    assert found.verdict == "high_bias"
    assert ("do not bear out the advice" in found.summary) == (bend == 0)


@pytest.mark.parametrize("effect", [0, 1])
def test_a_column_that_was_left_out_is_offered_back_if_its_parts_hold_signal(effect):
    files = [f"{'abcde'[row % 5]}x_{'pqr'[row % 3]}y_{row * 7919:x}.png" for row in range(500)]
    frame = pd.DataFrame({"x": X[:, 0], "file": files})
    found = jr.diagnose(frame, X[:, 0] + NOISE + effect * (np.arange(500) % 3 == 0), degrees=1)
    assert found.verdict == ("high_bias" if effect else "just_right")
    assert ('"file"' in found.advice) == bool(effect)


def test_no_remedy_adds_a_leak_that_the_model_did_not_read():
    y = X[:, 0] + NOISE
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), Ridge())
    found = jr.diagnose(pd.DataFrame({"x": X[:, 0], "later": 2 * y}), y, model=model)
    assert (found.verdict, found.leaks) == ("just_right", ["later"])
    assert max(remedy.gain.value for remedy in found.remedies) < 0.1
