"""Text on charts: taken literally, and measured without knowing the reader's fonts."""

import unicodedata
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes

from justright.report.charts.palette import GREY
from justright.report.formatting import printable

SIZE = 11  # points
LINE = 15

_CJK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP"),
    *("PingFang SC", "Hiragino Sans GB", "Apple SD Gothic Neo"),
    *("Microsoft YaHei", "Malgun Gothic"),
)


def literal() -> dict[str, Any]:
    """Text properties under which `$` and `\\` are only characters, and Chinese has glyphs."""
    families = [*rcParams["font.family"], *_installed_cjk_families()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _installed_cjk_families() -> list[str]:
    installed = set(font_manager.fontManager.get_font_names())
    return [family for family in _CJK_FAMILIES if family in installed]


def write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    style = {"color": GREY, "fontsize": SIZE, "va": "center_baseline", **style}
    ax.text(x, y, printable(text), **literal(), **style)


def name_axes(ax: Axes, x: str = "", y: str = "") -> None:
    ax.set_xlabel(shortened(x, width_of(ax) * 0.8), **literal())
    ax.set_ylabel(shortened(y, 160), **literal())


def width_of(ax: Axes) -> float:
    """In points."""
    return ax.bbox.width * 72 / ax.figure.dpi


def measure(text: str, size: float = SIZE) -> float:
    """The width in points, on the generous side for the usual sans-serif fonts."""
    return size * sum(map(_ems, text))


@cache
def _ems(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF" or character in "mwMW%@…←→":
        return 1.0
    if character in " ijltfr.,:;!|'()[]/\\":
        return 0.35
    return 0.74 if character.isupper() else 0.6


def shortened(text: str, room: float) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    text = printable(text)
    if measure(text) <= room:
        return text
    half = (room - measure("…")) / 2
    return f"{text[: _fitting(text, half)]}…{text[-_fitting(text[::-1], half) :]}"


def wrapped(text: str, room: float, most: int = 3) -> list[str]:
    """At most `most` lines, broken at a space or a bracket where there is one."""
    rest, lines = printable(text), list[str]()
    while len(lines) < most - 1 and measure(rest) > room:
        end = _fitting(rest, room)
        end = (rest.rfind(" ", 0, end + 1) + 1) or (rest.rfind("(", 0, end) + 1) or end
        lines.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return [*lines, shortened(rest, room)]


def _fitting(text: str, room: float) -> int:
    """How many characters fit, and never none."""
    for count, character in enumerate(text):
        room -= measure(character)
        if room < 0:
            return max(count, 1)
    return len(text)
