"""A progress bar on standard error that leaves nothing behind."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from justright.progress import listening
from justright.report.formatting import printable


@contextmanager
def progress_bar() -> Iterator[None]:
    # Asked of the stream itself, because FORCE_COLOR makes Rich take a log file for a terminal.
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    bar = Progress(
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,  # it may be a pipe that is waiting for JSON
        disable=console.is_dumb_terminal,
    )
    task = bar.add_task("Starting", total=1)

    def advance(stage: str, done: int, total: int) -> None:
        # Rich stops the clock of a task that is complete, and a later stage may follow.
        share = min(done / max(total, 1), 0.999)
        bar.update(task, description=printable(stage, console.encoding), completed=share)

    with bar, listening(advance):
        yield
