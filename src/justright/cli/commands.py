"""The commands and their help. Each checks its flags before it imports its work, which is slow."""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from justright._version import __version__
from justright.cli.arguments import Arguments
from justright.cli.flags import (
    ColumnFlags,
    GateFlags,
    ModelFlags,
    OutputFlags,
    ReadingFlags,
    Text,
    Texts,
    ValidationFlags,
    flag,
    parse_list,
    switch,
    with_groups,
)
from justright.cli.gates import Gates
from justright.cli.paths import STANDARD, check_paths
from justright.cli.process import GATE_FAILED, gc_paused, handling_errors
from justright.errors import InputError
from justright.verdicts import Verdict

# Rich would lay the help out in boxes, and double the time that it takes to appear.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        # Left at None, these make Typer import Pydantic before it shows a command's help.
        "default_map": {"help": False, "install_completion": False, "show_completion": False},
    },
)

File = Annotated[
    str, Argument(metavar="FILE", help="Text, Parquet or a workbook; - is standard input.")
]
Scheduler = Annotated[Text, flag("ADDRESS", "Work on this Dask cluster.")]
Output = Annotated[
    Text,
    flag(
        "PATH", "CSV or .parquet for the predictions. Standard output by default.", "--output", "-o"
    ),
]


class Example(StrEnum):
    underfit = "underfit"
    overfit = "overfit"
    classification = "classification"
    network = "network"


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"justright {__version__}")
        raise typer.Exit


@app.callback()
def justright(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Does your model underfit or overfit, and what should you do next?

    \b
    Examples:
      justright demo
      justright diagnose houses.csv --target price --html report.html
      justright select houses.csv --target price --save model.json
      justright predict model.json new.csv --output prices.csv

    Exit status: 0 done, 1 a --fail-... flag matched, 2 bad input, 3 a fault in justright.
    """


@app.command()
def demo(
    example: Annotated[Example, Argument(help="Which case to show.")] = Example.underfit,
    html: Annotated[str, Option(metavar="PATH", help="The report.")] = "justright-demo.html",
    open: Annotated[bool, switch("--open", "Show the report in a browser.")] = False,
) -> None:
    """Diagnose a built-in example.

    \b
    Examples:
      justright demo
      justright demo classification --open
    """
    with handling_errors():
        with gc_paused():
            from justright.cli.demos import run_demo

        run_demo(example, OutputFlags(html=html, open=open))


@app.command()
@with_groups
def diagnose(
    file: File,
    columns: ColumnFlags,
    models: ModelFlags,
    *,
    predictions: Annotated[
        Texts, flag("COLUMN,...", "A model's predictions or class probabilities. Needs --split.")
    ] = None,
    baseline: Annotated[
        float | None, flag("LOSS", "The lowest loss within reach, if you know it.", min=0)
    ] = None,
    time_budget: Annotated[
        float | None, flag("SECONDS", "Try less, to end by then.", min=0)
    ] = None,
    keep_model: Annotated[
        bool, typer.Option("--keep-model", help="Advise changes to this model only.")
    ] = False,
    outputs: OutputFlags,
    predict: Annotated[Text, flag("FILE", "Follow the advice, then predict these rows.")] = None,
    output: Output = None,
    errors: Annotated[
        Text, flag("PATH", "Write the validation rows with their lines and predictions.")
    ] = None,
    fail_on: Annotated[
        Texts,
        flag(
            "VERDICT",
            f"Exit with 1 on any of these: {', '.join(Verdict)}.",
            autocompletion=lambda: list(map(str, Verdict)),
        ),
    ] = None,
    limits: GateFlags,
    validation: ValidationFlags,
    scheduler: Scheduler = None,
    reading: ReadingFlags,
) -> None:
    """Give a verdict on a model, and measure each remedy.

    Without --model, a polynomial is selected and diagnosed.

    \b
    Examples:
      justright diagnose houses.csv --target price --html report.html
      justright diagnose houses.csv --target price --degree 8 --lambda 0
      justright diagnose churn.parquet --target left --model forest --groups customer
      justright diagnose houses.csv --target price --model train:pipeline --fail-on high_variance
      justright diagnose houses.csv --target price --save model.json --fail-above rmse=30000
    """
    with handling_errors():
        if predict is None and output is not None:
            raise InputError("--output goes with --predict. For the result, use --json or --html.")
        output = STANDARD if predict is not None and output is None else output
        gates = Gates.parse(limits, fail_on)
        arguments = Arguments(
            *(file, columns, models, validation, reading, outputs, scheduler),
            predict=predict,
            output=output,
            errors=errors,
            predictions=predictions,
        )
        if len(arguments.models) > 1:
            raise InputError("diagnose takes one --model. To compare several, use select.")
        with gc_paused():
            from justright.cli.analysis import run_diagnose

        options = {"baseline": baseline, "time_budget": time_budget, "keep_model": keep_model}
        passed = gates.check(run_diagnose(arguments, **options))
    raise typer.Exit(0 if passed else GATE_FAILED)


@app.command()
@with_groups
def select(
    file: File,
    columns: ColumnFlags,
    models: ModelFlags,
    outputs: OutputFlags,
    limits: GateFlags,
    validation: ValidationFlags,
    *,
    scheduler: Scheduler = None,
    reading: ReadingFlags,
) -> None:
    """Choose a degree and penalty, or one of several models.

    \b
    Examples:
      justright select houses.csv --target price --save model.json
      justright select dam.txt --target last --degree 1,2,3 --lambda classic --json -
      justright select houses.csv --target price --model linear --model forest
    """
    with handling_errors():
        gates = Gates.parse(limits)
        arguments = Arguments(file, columns, models, validation, reading, outputs, scheduler)
        with gc_paused():
            from justright.cli.analysis import run_select

        passed = gates.check(run_select(arguments))
    raise typer.Exit(0 if passed else GATE_FAILED)


@app.command()
@with_groups
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file written by --save.")],
    file: File,
    *,
    output: Output = None,
    allow: Annotated[
        Texts, flag("MODULE.NAME", "Let the model use these classes and functions of yours.")
    ] = None,
    reading: ReadingFlags,
) -> None:
    """Predict the rows of a file with a saved model.

    Columns are matched by name, and rows keep their order.

    \b
    Examples:
      justright predict model.json new.csv
      justright predict model.json new.parquet --output predictions.parquet
    """
    with handling_errors():
        output = STANDARD if output is None else output
        check_paths([model, file], {"--output": output})
        with gc_paused():
            from justright.cli.predictions import run_predict

        run_predict(model, file, output, reading, parse_list("--allow", allow, str, "names"))
