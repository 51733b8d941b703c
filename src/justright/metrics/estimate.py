"""A measured number with its interval."""

from dataclasses import dataclass

Z90 = 1.6448536269514722


@dataclass(frozen=True)
class Estimate:
    """A value and the ends of its 90% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, error: float, least: float = -float("inf")) -> "Estimate":
        """From a standard error, for a quantity that cannot be below `least`."""
        ends = (value, value - Z90 * error, value + Z90 * error)
        return cls(*(max(float(end), least) for end in ends))

    @property
    def error(self) -> float:
        """The standard error that the interval implies."""
        return (self.high - self.low) / (2 * Z90)

    def times(self, factor: float) -> "Estimate":
        """For a factor of zero or more."""
        return Estimate(*(float(factor * end) for end in (self.value, self.low, self.high)))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"
