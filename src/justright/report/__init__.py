"""Terminal, charts and HTML. Draws results and computes nothing.

Rich, Matplotlib and Jinja2 are slow to import, so each is loaded by the first call that needs it.
"""

import sys
from contextlib import AbstractContextManager
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from justright.api.result import Result


def one_line(result: "Result") -> str:
    """The short `repr`."""
    from justright.report.formatting import printable
    from justright.report.summary import summarize

    line = f"<{type(result).__name__}: {summarize(result).one_line}>"
    return printable(line, getattr(sys.stdout, "encoding", None))


def as_text(result: "Result") -> str:
    """The summary as plain text of 80 columns, in characters that `print` can write."""
    from justright.report import terminal

    return terminal.as_text(result)


def show(result: "Result", file: IO[str] | None = None) -> None:
    """Print the summary to `file` or standard output, in colour if that is a terminal."""
    from justright.report import terminal

    terminal.show(result, file)


def progress_bar() -> AbstractContextManager[None]:
    """Show the work inside the block on standard error, if that is a terminal."""
    from justright.report import progress

    return progress.progress_bar()


def plot(result: "Result", ax: "Axes | None" = None) -> "Axes":
    """Draw the result's main chart on `ax`, or on a new pyplot figure, and return the axes."""
    from justright.report import plotting

    return plotting.plot(result, ax)


def notebook_html(result: "Result") -> str:
    """The report as a fragment that takes the notebook's colours and restyles nothing else."""
    from justright.report import html

    return html.fragment(result)


def page_html(result: "Result") -> str:
    """The report as one page that needs no network, and reads the same without its script."""
    from justright.report import html

    return html.page(result)
