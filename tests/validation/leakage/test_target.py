import numpy as np
import pandas as pd
import pytest

from justright.table.preparation import Preparation
from justright.validation.leakage.target import giveaway_notes

random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.uniform(1, 9, (500, 4)), columns=list("abcd"))
FRAME["kind"] = random.choice(["p", "q", "r"], 500)
NOISE = random.normal(size=500)
A, B = FRAME["a"], FRAME["b"]


def named(y, frame=FRAME):
    preparation = Preparation.learn(frame)
    n_classes = 2 if y.dtype == bool else 0
    notes = giveaway_notes(preparation.transform(frame), preparation, y.to_numpy(), n_classes)
    return [name for name in frame if f'"{name}"' in "".join(notes)]


@pytest.mark.parametrize(
    ("y", "culprits"),
    [
        ((A * 2.54).round(2), ["a"]),
        (np.log(A), ["a"]),
        (A - B, ["a", "b"]),
        (A / B, ["a", "b"]),
        (A > 5, ["a"]),
        (FRAME["kind"] == "q", ["kind"]),
        (A + 0.05 * NOISE, []),
        (A - B + 0.05 * NOISE, []),
        (A + 0.2 * NOISE > 5, []),
        ((FRAME["kind"] == "q") ^ (NOISE > 2), []),
    ],
)
def test_exact_relations_are_named_and_strong_ones_are_not(y, culprits):
    assert named(y) == culprits


def test_well_separated_kinds_are_honest():
    y = FRAME["kind"] == "q"
    assert named(y, pd.DataFrame({"length": A + 11 * y, "b": B})) == []


def test_as_many_columns_as_rows_fit_nothing_exactly():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 100)))
    assert named(pd.Series(NOISE[:30]), wide) == []
