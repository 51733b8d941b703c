"""The rules of the verdict, case by case. The loss is 1, and a constant's is 4."""

from dataclasses import replace

import pytest

from justright import Estimate, Remedy
from justright.analysis.decomposition import LossParts
from justright.analysis.verdict import Evidence, judge

PLENTY = Evidence(cv_loss=1, constant_loss=Estimate(4, 3.8, 4.2), n_rows=1000, n_units=800)


def case(name, verdict, bias=0.01, variance=0.01, error=0.002, gains=None, mismatch=0, **facts):
    """`gains` are by kind of remedy, and `facts` change the evidence."""
    values = (1, bias, variance, 1 - bias - variance - mismatch)
    parts = LossParts(*(Estimate.around(value, error, least=0) for value in values))
    parts = replace(parts, mismatch=Estimate.around(mismatch, error) if mismatch else None)
    remedies = [
        Remedy(kind, "", Estimate(gain, gain - 0.02, gain + 0.02), gain > 0.02, "", None)
        for kind, gain in (gains or {}).items()
    ]
    return pytest.param(parts, remedies, replace(PLENTY, **facts), verdict, id=name)


RICHER, STIFFER = {"polynomial_features": 0.3}, {"smaller_model": 0.3}
WEAK = {"constant_loss": Estimate(1.02, 0.98, 1.06)}
CASES = [
    case(
        "most of a weak signal is lost",
        "high_variance",
        variance=0.04,
        gains={"smaller_model": 0.03},
        **WEAK,
    ),
    case(
        "most of a weak signal is missed",
        "high_bias",
        bias=0.04,
        gains={"larger_model": 0.03},
        **WEAK,
    ),
    case("a weak signal is lost, with no remedy", "inconclusive", variance=0.04, **WEAK),
    case("a weak signal is learned", "just_right", bias=0.001, variance=0.002, **WEAK),
    case("a column could not be used", "inconclusive", unused_columns=["file"]),
    case("the test rows disagree", "inconclusive", test_contradiction="They do."),
    case(
        "they disagree, of a faulty model", "high_variance", variance=0.2, test_contradiction="So."
    ),
    case("little but noise", "just_right"),
    case("no error, however few the rows", "just_right", is_perfect=True, n_rows=12),
    case("bias that a remedy removes", "high_bias", bias=0.3, gains=RICHER),
    case("bias that nothing removes", "just_right", bias=0.1),
    case("bias above a given floor", "high_bias", bias=0.1, floor_is_given=True),
    case("variance that a remedy removes", "high_variance", variance=0.3, gains=STIFFER),
    case("much variance without a remedy", "high_variance", variance=0.2),
    case("some variance without a remedy", "just_right", variance=0.08),
    case("both parts", "high_bias_and_variance", bias=0.3, variance=0.2, gains=RICHER),
    case("one part dwarfs the other", "high_bias", bias=0.6, variance=0.1, gains=RICHER),
    case("more rows are no change", "just_right", bias=0.1, gains={"more_rows": 0.3}),
    case("some bias beside variance", "high_variance", bias=0.08, variance=0.15, gains=STIFFER),
    case("overconfidence", "high_variance", bias=0.15, variance=0.15, gains=STIFFER),
    case("only a column to drop", "just_right", bias=0.1, gains={"fewer_features": 0.05}),
    case("nothing beats a constant", "no_signal", has_signal=False),
    case("no time to look", "inconclusive", has_signal=False, was_hurried=True),
    case("a given floor shows a signal", "just_right", has_signal=False, floor_is_given=True),
    case("few rows", "inconclusive", bias=0.2, gains={"larger_model": 0.2}, n_rows=30),
    case("mismatch leads", "data_mismatch", bias=0.2, gains=RICHER, mismatch=0.4),
    case("mismatch trails", "high_bias", bias=0.5, gains=RICHER, mismatch=0.2),
    case("mismatch is the only fault", "data_mismatch", bias=0.1, mismatch=0.08),
    case("mismatch in noise", "no_signal", has_signal=False, mismatch=0.4),
    case("matching rows are no change", "just_right", bias=0.1, gains={"matching_rows": 0.3}),
    case("few groups", "inconclusive", n_units=6),
    case("a class of few rows", "inconclusive", n_minority=3),
    case("few rows, and a glaring fault", "high_bias", 0.8, gains={"larger_model": 0.7}, n_rows=30),
    case("bias within its noise", "inconclusive", bias=0.2, error=0.2),
    case("not converged", "inconclusive", bias=0.5, gains={"train_longer": 0.4}),
    case(
        "separated classes",
        "just_right",
        variance=0.6,
        n_minority=400,
        constant_loss=Estimate(100, 99, 101),
    ),
]


@pytest.mark.parametrize(("parts", "remedies", "evidence", "verdict"), CASES)
def test_the_verdict(parts, remedies, evidence, verdict):
    assert judge(parts, remedies, evidence).verdict == verdict


@pytest.mark.parametrize(
    ("variance", "is_close"), [(0.02, False), (0.09, True), (0.1, True), (0.2, False)]
)
def test_a_call_is_close_within_a_standard_error_of_a_threshold(variance, is_close):
    parts, remedies, evidence, _ = case("", "", variance=variance, error=0.01).values
    assert ("close call" in judge(parts, remedies, evidence).summary) == is_close
