"""How numbers, metrics and users' text are written, the same in every kind of report."""

import math
import re
from numbers import Integral, Real

from justright.metrics.estimate import Estimate
from justright.metrics.names import loss_name

MISSING = "–"

_IN_ASCII = str.maketrans(
    {
        **{"λ": "lambda", "α": "alpha", "²": "^2", "³": "^3", "±": "+/-", "→": "->"},
        **{"≤": "<=", "≥": ">=", "≈": "~", "…": "...", "×": "x", "·": "|", "½": "1/2"},
        **{"–": "-", "—": "-", "−": "-", "‘": "'", "’": "'", "“": '"', "”": '"'},
        **{"●": "*", "○": "o", "∙": ".", "•": "*", "✓": "+", "✗": "x", "▸": ">"},
        **{"│": "|", "┤": "+", "└": "+", "─": "-", "┄": "-"},
    }
)
# Control characters start terminal escapes and are illegal in SVG; the bidirectional ones
# reorder the numbers beside them; lone surrogates cannot be written at all.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object, encoding: str | None = None) -> str:
    """One line of inert text, with whatever `encoding` cannot hold spelled out."""
    line = re.sub(r"[\t\r\n]+", " ", str(text))
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)
    if encoding and not encoding.lower().startswith("utf"):
        return line.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    return line


def metric_name(metric: str) -> str:
    return loss_name(metric)


def number(value: float | Estimate) -> str:
    """A measurement, to at least three significant digits: 0.0250, 12,346, 1.23e9."""
    value = float(value)
    if not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    digits, exponent = f"{value:.2e}".split("e")
    if -4 < int(exponent) < 6:
        return f"{value:,.{max(2 - int(exponent), 0)}f}"
    return f"{digits}e{int(exponent)}"


def setting(value: object) -> str:
    """A chosen value, such as λ or a tick, without trailing zeros: 0, 10.24, 1e-6, None."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or 1e3 <= abs(float(value)) < 1e6:
        return f"{float(value):,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{float(value) + 0.0:.4g}")


def percent(share: float | Estimate, *, signed: bool = False) -> str:
    """Whole per cents, with one decimal below ten."""
    points = 100 * float(share)
    if not math.isfinite(points):
        return MISSING
    if abs(points) < 0.05:
        return "0%"
    text = f"{points:.1f}" if abs(points) < 9.95 else f"{points:,.0f}"
    text = number(points) if abs(points) >= 1e6 else text
    return f"+{text}%" if signed and points > 0 else f"{text}%"


def interval(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return MISSING
    return f"{number(estimate.low)} to {number(estimate.high)}"


def gain_interval(gain: Estimate) -> str:
    return f"{percent(gain.low, signed=True)} to {percent(gain.high, signed=True)}"


def capitalized(text: str) -> str:
    """With a capital first letter, unless that is a symbol such as λ."""
    return text[0].upper() + text[1:] if text[:1].isascii() and text else text
