"""The verdicts, in a module light enough for the command line's help."""

from enum import StrEnum


class Verdict(StrEnum):
    high_bias = "high_bias"
    high_variance = "high_variance"
    high_bias_and_variance = "high_bias_and_variance"
    data_mismatch = "data_mismatch"
    just_right = "just_right"
    no_signal = "no_signal"
    inconclusive = "inconclusive"
    leakage = "leakage"

    @property
    def is_fault(self) -> bool:
        """Whether bias or variance is high."""
        return self in (Verdict.high_bias, Verdict.high_variance, Verdict.high_bias_and_variance)
