"""Write a result wherever the flags ask, and show its summary."""

import json
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

from justright import report
from justright.api.result import Result
from justright.cli.flags import OutputFlags
from justright.cli.paths import STANDARD
from justright.cli.process import notify, stdout_to_stderr, writing_stdout
from justright.output import write_text


def write_outputs(result: Result, flags: OutputFlags, stdout_is_taken: bool = False) -> None:
    """The summary comes first, so that it can be read while the page is drawn."""
    if stdout_is_taken:
        with suppress(OSError, SystemExit):  # Rich answers a closed pipe with SystemExit.
            report.show(result, sys.stderr)
    elif flags.json != STANDARD:
        with writing_stdout():
            report.show(result)
    if flags.json is not None:
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
        if flags.json == STANDARD:
            with writing_stdout():
                sys.stdout.write(text)
        else:
            write_text(flags.json, text)
            notify(f"Wrote the result to {flags.json}.")
    if (page := flags.page) is not None:
        write_text(page, report.page_html(result))
        notify(f"Wrote the report to {page}.")
        if flags.open:
            _open(page)


def _open(page: str) -> None:
    with stdout_to_stderr():
        if not webbrowser.open(Path(page).resolve().as_uri()):
            notify(f"Found no browser. Open {page} yourself.")
