"""The summary for a terminal, a pipe or `print`: the answer first, on one screen."""

import io
import sys
from collections.abc import Iterator
from itertools import chain
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from justright.api.diagnosis import Diagnosis
from justright.api.result import Result
from justright.api.results import LearningCurve
from justright.report.formatting import printable
from justright.report.summary import INTERVAL, RemedyLine, Summary, Table, summarize
from justright.report.text_plot import text_plot

WIDTH, HEIGHT = 80, 23  # a small screen, less a line for the prompt
_GAP = 2
_NARROWEST_PLOT, _PLOT_HEIGHT = 24, 5
# The terminal's own palette, which its owner has made readable on their background.
_TONES = {"under": "blue", "over": "yellow", "both": "magenta", "good": "green", "plain": ""}
_EFFECTS = {"helps": ("✓", "bold green"), "harms": ("✗", "red"), "unclear": (" ", "")}
_FOLDED = {"helps": "  Also helps:", "unclear": "  No clear gain:", "harms": "✗ Clear harm:"}


def show(result: Result, file: IO[str] | None) -> None:
    console = Console(file=file, force_jupyter=False)
    width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    for line in _Screen(width, console.encoding).lines(result):
        console.print(line, soft_wrap=True)


def as_text(result: Result) -> str:
    screen = _Screen(WIDTH, getattr(sys.stdout, "encoding", None))
    return "\n".join(line.plain for line in screen.lines(result))


class _Screen:
    """Lays a result out. Rich is given only `Text`, so that nothing is read as markup."""

    def __init__(self, width: int, encoding: str | None) -> None:
        self.width = width
        self.encoding = encoding
        self.console = Console(file=io.StringIO(), width=width, height=25, legacy_windows=False)

    def lines(self, result: Result) -> list[Text]:
        """If that makes it fit the screen, the least useful remedies are only named."""
        content = summarize(result)
        above = self.rendered(*self.findings(result, content))
        below = self.rendered(*self.footnotes(result, content))
        remedies, loss = content.remedies, "MSE" if content.is_root else "loss"
        # Whether more rows would help is always worth a line.
        idle = [each for each in remedies if each.effect != "helps" and each.kind != "more_rows"]
        idle = [each for each in idle if not content.code or each.code != content.code]
        if isinstance(result, Diagnosis) and result.decomposition.mismatch is not None:
            # Many a change helps a little by chance there, and more of the same rows hardly do.
            idle = [each for each in remedies[1:] if each.kind != "matching_rows"]
        endings = [below]
        if content.weakest is not None:
            weakest = self.hanging([("Most to gain:", content.weakest)], "bold")
            endings.insert(0, self.rendered(weakest)[1:] + below)
        layouts = (
            [*above, *self.rendered(*self.remedies(remedies, idle[start:], loss)), *ending][1:]
            for ending in endings
            for start in range(len(idle), -1, -1)
        )
        whole = next(layouts)
        return next((each for each in chain([whole], layouts) if len(each) <= HEIGHT), whole)

    def rendered(self, *blocks: RenderableType) -> list[Text]:
        """Each block after an empty line."""
        lines = []
        for block in blocks:
            lines.append(Text())
            for segments in self.console.render_lines(block, pad=False):
                lines.append(Text.assemble(*((part.text, part.style or "") for part in segments)))
                lines[-1].rstrip()
        return lines

    def findings(self, result: Result, content: Summary) -> Iterator[RenderableType]:
        yield self.heading(content)
        for table in filter(None, (content.losses, content.details)):
            if isinstance(result, Diagnosis):
                shares = result.decomposition.shares
                parts = " · ".join(f"{name} {share:z.0%}" for name, share in shares.items())
                yield from self.beside_curve(table, parts, result.curve, result.floor.value)
            elif isinstance(result, LearningCurve):
                yield from self.beside_curve(table, "", result, None)
            else:
                yield self.table(table)
        if content.confusion and content.is_imbalanced:
            yield self.table(content.confusion)

    def footnotes(self, result: Result, content: Summary) -> Iterator[RenderableType]:
        if content.improvement:
            yield self.hanging([("Best model:", content.improvement)], "bold")
        if result.notes:
            yield self.hanging([("•", note) for note in result.notes], "dim")

    def text(self, words: str, style: str = "") -> Text:
        return Text(printable(words, self.encoding), style, overflow="fold")

    def heading(self, content: Summary) -> Group:
        title = self.text(content.title.upper(), f"bold {_TONES[content.tone]}")
        context = self.text(" · ".join(content.context), "dim")
        lines: list[RenderableType] = [Text.assemble(title, "  ", context)]
        if title.cell_len + 2 + context.cell_len > self.width:
            lines = [title, context]
        lines.append(self.text(content.text))
        if content.advice:
            lines.append(self.hanging([("Next:", content.advice)], "bold"))
        return Group(*lines)

    def hanging(self, items: list[tuple[str, str]], style: str) -> Grid:
        grid = Grid.grid(Column(no_wrap=True), Column(), padding=(0, 1))
        for label, words in items:
            grid.add_row(self.text(label, style), self.text(words))
        return grid

    def table(self, table: Table) -> Grid:
        numbers = [Column(justify="right") for _ in table.header[1:]]
        grid = Grid.grid(Column(), *numbers, padding=(0, _GAP))
        grid.add_row(*(self.text(name, "dim") for name in table.header))
        for position, row in enumerate(table.rows):
            cells = (
                self.text(cell, "not bold dim" if name == INTERVAL else "")
                for name, cell in zip(table.header, row, strict=True)
            )
            grid.add_row(*cells, style="bold" if position == table.marked else "")
        return grid

    def beside_curve(
        self, table: Table, footer: str, curve: LearningCurve | None, floor: float | None
    ) -> Iterator[RenderableType]:
        """The table with the learning curve on its right, or below it on a narrow screen."""
        below = [self.text(footer)] if footer else []
        if curve is None:
            yield Group(self.table(table), *below)
            return
        # Long numbers give up their intervals before the curve is pushed down the screen.
        for shown in (table, table.without(INTERVAL)):
            left = Group(self.table(shown), *below)
            taken = self.console.measure(left).maximum + _GAP
            if self.width - taken >= _NARROWEST_PLOT:
                grid = Grid.grid(Column(width=taken), Column())
                grid.add_row(left, self.text_plot(curve, floor, self.width - taken))
                yield grid
                return
        yield left
        yield self.text_plot(curve, floor, max(self.width, _NARROWEST_PLOT))

    def text_plot(self, curve: LearningCurve, floor: float | None, width: int) -> Group:
        lines = text_plot(curve, floor, width, _PLOT_HEIGHT)
        return Group(*(Text.assemble(*(self.text(*cell) for cell in line)) for line in lines))

    def remedies(
        self, remedies: list[RemedyLine], folded: list[RemedyLine], loss: str
    ) -> list[Group]:
        """A row for each, except that the `folded` ones are only named."""
        if not remedies:
            return []
        numbers = [Column(justify="right", no_wrap=True) for _ in range(2)]
        grid = Grid.grid(Column(width=1), Column(ratio=1), *numbers, padding=(0, 1), expand=True)
        header = ("", f"remedy (gain is the fall in {loss})", "gain", " " + INTERVAL)
        grid.add_row(*(self.text(name, "dim") for name in header))
        for remedy in (each for each in remedies if each not in folded):
            mark, style = _EFFECTS[remedy.effect]
            grid.add_row(
                self.text(mark, style),
                self.text(remedy.description),
                self.text(remedy.gain, style),
                self.text(" " + remedy.interval, "dim"),
            )
        lines = [
            (label, ", ".join(kind.replace("_", " ").replace("lambda", "λ") for kind in kinds))
            for effect, label in _FOLDED.items()
            if (kinds := [each.kind for each in folded if each.effect == effect])
        ]
        return [Group(grid, self.hanging(lines, "dim"))]
