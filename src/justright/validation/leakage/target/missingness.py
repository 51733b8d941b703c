"""Find a column that is filled in for one outcome only, such as the invoice of a won offer."""

import numpy as np

from justright.validation.leakage.association import CHANCE, variance_explained
from justright.validation.leakage.sample import Leak, Sample

FEWEST_CASES = 10
# How much more often a column is filled for the outcome than for the others (Youden's J).
# A zero may stand for an empty cell, but honest measurements are often zero too.
FILLED_APART, ZEROS_APART = 0.7, 0.85
# A column that is filled for this share of the outcome is enough, if for next to no other row.
PART_OF_OUTCOME, PURITY = 0.3, 0.97
PART_BESIDE_STAND_INS = 0.5  # the same, where a zero or a word stands for the empty cells
_BLANK_WORDS = {"none", "na", "not applicable", "unknown", "missing", "blank", "-"}


def find_telling_missingness(sample: Sample) -> Leak | None:
    # An amount, such as a claim, may be zero unless something happened.
    outcomes = sample.signals > 0 if sample.n_classes else sample.y[None] != 0
    outcomes = np.vstack([outcomes, ~outcomes]) if len(outcomes) == 1 else outcomes
    cases = outcomes.sum(axis=1)
    outcomes = outcomes[np.minimum(cases, len(sample.y) - cases) >= FEWEST_CASES]
    found = [name for name in sample.inputs if _tells(sample, name, outcomes)]
    if not found:
        return None
    sentence = "{columns} give{s} the target away by being filled in or not."
    # To know which amounts are zero is to know the target only if most are.
    return Leak(sentence, found, is_certain=bool(sample.n_classes or np.median(sample.y) == 0))


def _tells(sample: Sample, name: str, outcomes: np.ndarray) -> bool:
    filled = ~sample.is_missing(name)
    column, by_stand_ins = sample.columns[name], filled.all()
    if by_stand_ins and column.kind == "label":
        words = [str(level).lower() not in _BLANK_WORDS for level in column.levels]
        filled = column.spread(words, False, bool)
    elif by_stand_ins and sample.codes[name].max() >= FEWEST_CASES and sample.n_classes <= 2:
        filled = sample.numbers[name] != 0
    apart, part = (FILLED_APART, PART_OF_OUTCOME)
    if by_stand_ins:
        apart, part = ZEROS_APART, PART_BESIDE_STAND_INS
    if not FEWEST_CASES <= filled.sum() < len(filled):
        return False
    for outcome in outcomes:
        inside, outside = filled[outcome].mean(), filled[~outcome].mean()
        # An outcome of most rows is easily told, so purity counts from the share that it has.
        is_pure = np.mean(~outcome[filled]) <= (1 - PURITY) * np.mean(~outcome)
        is_exclusive = is_pure and inside >= part and outcome.mean() < 2 / 3
        tells = abs(inside - outside) >= apart or is_exclusive
        if tells and variance_explained(outcome[None] * 1.0, filled * 1)[1] < CHANCE:
            return True
    return False
