"""Arguments in, report out."""

from justright.cli.commands import app
from justright.cli.process import flushing_streams


def main() -> None:
    with flushing_streams():
        app(prog_name="justright")
