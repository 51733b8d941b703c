"""A chart as inline SVG whose text is text and whose colours are CSS variables."""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from justright.report.charts.labels import LINE, SIZE, measure
from justright.report.charts.palette import GREY, RULE, VARIABLES

_TOP, _RIGHT, _BOTTOM = 22, 14, 42  # points around the axes
_ANCHORS = {"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)}
_LINES = {"-": "solid", "--": "dashed", ":": "dotted"}
_GLYPHS = {"o": "●", "s": "■", "^": "▲", "v": "▼", "<": "◀", "D": "◆", "P": "✚"}


@dataclass(frozen=True)
class Key:
    """An entry of the legend, which the page sets as HTML so that it can wrap."""

    label: str
    color: str  # the name of a CSS variable
    shape: str  # "solid", "dashed", "dotted", "marker" or "area"
    glyph: str = ""
    opacity: float = 1


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    body: str  # the markup inside <svg>
    legend: list[Key]


def drawing(draw: Callable[[Axes], None], width: int, height: int, prefix: str) -> Drawing:
    """Draw on axes `height` points high; every id in the result starts with `prefix`."""
    figure = Figure(figsize=(width / 72, 1), dpi=72, frameon=False)
    ax = figure.add_axes((0, 0, 1, 1), frameon=False, axisbelow=True)
    ax.tick_params(which="both", length=0, pad=5, labelsize=SIZE, labelcolor=GREY)
    ax.grid(False)
    ax.grid(axis="y", color=RULE, lw=0.8, ls="-", alpha=1)
    draw(ax)
    total = _arrange(figure, ax, width, height)

    file = io.StringIO()
    renderer = _Renderer(width, total, file)
    figure.draw(renderer)
    renderer.finalize()
    legend = [_key(*entry) for entry in zip(*ax.get_legend_handles_labels(), strict=True)]
    return Drawing(width, total, _inline(file.getvalue(), prefix), legend)


def _arrange(figure: Figure, ax: Axes, width: int, height: int) -> int:
    """Set margins from the labels' lengths, far quicker than a layout engine; return the height."""
    if ax.yaxis_inverted():  # a chart of rows, whose y is in points
        left, right, top, height = 0.0, 0, 0, round(ax.get_ylim()[0])
    else:
        low, high = ax.get_ylim()
        ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
        labels = ax.yaxis.get_major_formatter().format_ticks(ticks)
        left, right, top = LINE + 10 + max(map(measure, labels), default=0), _RIGHT, _TOP
    total = top + height + _BOTTOM
    inner = width - left - right
    figure.set_figheight(total / 72)
    ax.set_position((left / width, _BOTTOM / total, inner / width, height / total))
    ax.xaxis.set_label_coords(ax.xaxis.label.get_position()[0], -(LINE + 10) / height)
    ax.yaxis.set_label_coords((LINE - 2 - left) / inner, 0.5)
    ax.set_title("", y=1)  # a fixed place, or Matplotlib measures everything to find one
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(color=GREY, fontsize=SIZE)
    for text in figure.findobj(Text):
        text.set_usetex(False)
    return total


class _Renderer(RendererSVG):
    """Leaves glyphs to the browser, so that no font on this machine needs to have them."""

    def get_text_width_height_descent(
        self, s: str, prop: Any, ismath: Any
    ) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return measure(s, size), 0.95 * size, 0.2 * size

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        # Anchored as it is aligned, since its true width is known only to the browser.
        size = prop.get_size_in_points()
        anchor, share = _ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        shift, turn = share * measure(s, size), math.radians(angle)
        x, y = x + shift * math.cos(turn), y - shift * math.sin(turn)
        style = f"fill:{to_hex(gc.get_rgb())};font-size:{size:g}px;text-anchor:{anchor}"
        style += ";font-weight:600" if prop.get_weight() == "bold" else ""
        place = f"translate({x:.1f} {y:.1f}) rotate({-angle:g})"
        self.writer.element("text", s, style=style, transform=place)

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Groups would only add bulk and ids."""

    def close_group(self, s: str) -> None:
        pass


def _inline(document: str, prefix: str) -> str:
    """What is inside <svg>, less the style sheet, which would apply to the whole page."""
    body = document[document.index("</style>") : document.rindex("</svg>")].partition("</defs>")[2]
    ids: dict[str, str] = {}

    def rename(found: re.Match[str]) -> str:
        return found[1] + ids.setdefault(found[2], f"{prefix}-{len(ids)}")

    def rewrite(found: re.Match[str]) -> str:
        tag = re.sub(r'( id="|href="#|url\(#)(\w+)', rename, found[1])
        tag = re.sub(r"#[0-9a-f]{6}\b", lambda color: _variable(color[0]), tag)
        return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))

    # Only tags are rewritten: what stands between them may be the user's text.
    return re.sub(r"(<[^>]+>)(?:\n *)?", rewrite, body)


def _variable(color: str) -> str:
    return f"var(--jr-{VARIABLES[color]}, {color})" if color in VARIABLES else color


def _key(artist: Any, label: str) -> Key:
    if not isinstance(artist, Line2D):
        color = VARIABLES[to_hex(artist.get_facecolor())]
        return Key(label, color, "area", opacity=artist.get_alpha())
    shape = _LINES.get(str(artist.get_linestyle()), "marker")
    glyph = _GLYPHS.get(str(artist.get_marker()), "")
    return Key(label, VARIABLES[to_hex(artist.get_color())], shape, glyph)
