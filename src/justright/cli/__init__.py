"""Arguments in, report out."""

from justright.cli.commands import app


def main() -> None:
    app(prog_name="justright")
