from pathlib import Path

import pytest

from justright.cli.commands import Example
from justright.cli.demos import DEMOS

VERDICTS = {
    "underfit": "high_bias",
    "overfit": "high_variance",
    "classification": "just_right",
    "network": "high_bias",
}


@pytest.mark.parametrize("name", Example)
def test_each_example_shows_its_verdict(name):
    diagnosis = DEMOS[name].diagnosis()
    assert diagnosis.verdict == VERDICTS[name]
    assert (diagnosis.network is not None) == (name == "network")


def test_the_demo_writes_a_report_and_says_so(run):
    outcome = run("demo")
    assert (outcome.status, "HIGH BIAS" in outcome.out) == (0, True)
    assert "justright-demo.html" in outcome.err
    assert "<svg" in Path("justright-demo.html").read_text()
