"""The advice, its code and the best model all tell the same story."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from justright.analysis.advice import advise
from justright.remedies.remedy import advised_change, promising_change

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
    if change is None and verdict.is_fault and (promising := promising_change(remedies)):
        assert promising.kind in advise(verdict, remedies)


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


def remedy(kind, gain, helps=True):
    code = None if kind == "more_rows" else "model = ..."
    return jr.Remedy(kind, f"Try {kind}", jr.Estimate(gain, 0, 1), helps, code, None)


@pytest.mark.parametrize(("gain", "named"), [(0.55, True), (0.1, False)])
@pytest.mark.parametrize("ahead", [[], [remedy("other_model", 0.9)]])
def test_standardizing_is_named_where_it_gets_most_of_the_gain(gain, named, ahead):
    remedies = [*ahead, remedy("more_features", 0.68), remedy("scale_features", gain)]
    assert ("scale_features" in advise(jr.Verdict.high_bias, remedies)) == named


@pytest.mark.parametrize(("gain", "named"), [(0.034, True), (0.05, False)])
def test_a_change_that_is_passed_over_is_named_if_it_gains_much_more(gain, named):
    remedies = [remedy("other_model", 0.057), remedy("more_features", gain)]
    advice = advise(jr.Verdict.high_bias, remedies)
    assert (advice.startswith("Try more_features"), "other_model" in advice) == (True, named)


def test_advice_with_no_change_to_make_says_so():
    remedies = [remedy("more_rows", 0.24), remedy("other_model", 0.02, helps=False)]
    assert "No change to the model clearly helps" in advise(jr.Verdict.high_variance, remedies)


def test_advice_to_collect_rows_also_names_a_promising_change():
    remedies = [remedy("more_rows", 0.14), remedy("other_model", 0.12, helps=False)]
    assert "other_model" in advise(jr.Verdict.high_bias, remedies)


def test_a_good_model_is_not_told_to_chase_noise():
    advice = advise(jr.Verdict.just_right, [remedy("other_model", 0.12, helps=False)])
    assert advice.startswith("The model will do as it is.")


def test_separated_classes_need_no_more_rows():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    d = jr.diagnose(rng.normal(size=(200, 2)) + 12 * y[:, None], y, n_jobs=1, cv=3)
    assert (d.verdict, d.advice) == ("just_right", "Keep the model.")


@pytest.mark.parametrize(("slip", "noted"), [(100, True), (0, False)])
def test_a_note_says_when_a_few_rows_hold_most_of_the_loss(curved, slip, noted):
    X, y = curved()
    y[0] += slip
    notes = jr.decompose(X, y, model=Ridge(), baseline=0.25, n_jobs=1).notes
    assert any("worst 1% of rows" in note for note in notes) == noted


@pytest.mark.parametrize(("gain", "kind"), [(0.59, "decrease_lambda"), (0.3, "other_model")])
def test_the_simplest_of_tied_remedies_is_advised(gain, kind):
    remedies = [remedy("other_model", 0.6), remedy("decrease_lambda", gain)]
    assert advised_change(remedies).kind == kind


def test_a_student_whose_lambda_is_too_large_is_told_to_lower_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(-50, 40, 120)
    y = 0.009 * (x + 27) ** 2 + rng.normal(2, 2, 120)
    assert jr.diagnose(x, y, degrees=8, lambdas=100, n_jobs=1).next_step.kind == "decrease_lambda"


def test_no_change_too_small_to_matter_is_listed(curved):
    d = jr.diagnose(*curved(), degrees=1, lambdas=0, n_jobs=1)
    (raised,) = [each for each in d.remedies if each.kind == "increase_lambda"]
    assert raised.estimator.lam > 0.1


def test_keep_model_changes_the_advice_and_not_the_verdict():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (300, 2))
    y = X @ [1, -1] + 0.3 * rng.normal(size=300)
    options = {"model": DecisionTreeRegressor(), "n_jobs": 1, "cv": 3}
    free, kept = jr.diagnose(X, y, **options), jr.diagnose(X, y, keep_model=True, **options)
    assert (free.next_step.kind, free.verdict) == ("other_model", kept.verdict)
    assert "other_model" not in [each.kind for each in kept.remedies + kept.improvement.steps]
    assert "DecisionTreeRegressor" in repr(kept.best_model)


def test_a_promising_change_is_named_beside_more_promising_rows():
    remedies = [remedy("more_rows", 0.14, helps=False), remedy("other_model", 0.12, helps=False)]
    assert "other_model" in advise(jr.Verdict.high_variance, remedies)
