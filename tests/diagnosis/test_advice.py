"""The advice, its code and the best model all tell the same story."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from justright.diagnosis.advice import advise
from justright.diagnosis.results import advised_change

KINDS = ("more_rows", "other_model", "smaller_model", "more_features")


@settings(max_examples=200)
@given(
    st.sampled_from(jr.Verdict),
    st.lists(st.tuples(st.floats(0.01, 0.9), st.booleans()), min_size=4, max_size=4),
)
def test_the_advice_names_the_change_whose_code_is_shown(verdict, outcomes):
    remedies = []
    for kind, (gain, helps) in zip(KINDS, outcomes, strict=True):
        code = None if kind == "more_rows" else "model = ..."
        remedies.append(jr.Remedy(kind, f"Try {kind}", jr.Estimate(gain, 0, 1), helps, code, None))
    remedies.sort(key=lambda remedy: -remedy.gain.value)
    change = advised_change(remedies)
    assert (change is not None) == any(remedy.helps and remedy.code for remedy in remedies)
    assert change is None or change.kind in advise(verdict, remedies)


def test_the_best_model_starts_with_the_advised_change():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-2, 2, (150, 3)), rng.normal(size=150)
    d = jr.diagnose(X, y, model=DecisionTreeRegressor(), n_jobs=1, cv=3)
    assert d.verdict == "no_signal"
    assert d.next_step.kind == "smaller_model"
    assert d.improvement.steps[0].description == d.next_step.description


def test_a_metric_below_zero_has_no_shares_to_advise_on(curved):
    with pytest.raises(jr.InputError, match="0 for a perfect prediction"):
        jr.diagnose(*curved(), model=Ridge(), metric=lambda y, p: p * (p - 2 * y), n_jobs=1)
