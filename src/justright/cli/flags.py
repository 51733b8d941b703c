"""The flags that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Option

from justright.model_names import MODEL_NAMES


def flag(metavar: str, meaning: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=meaning, show_default=False, **more)


def switch(names: str, meaning: str) -> Any:
    return Option(names, help=meaning, show_default=False)


def choice(meaning: str, *choices: str) -> Any:
    """A flag whose values are shown and completed. The library checks them."""
    return flag("|".join(choices), meaning, autocompletion=lambda: choices)


Text = str | None
Texts = list[str] | None


@dataclass(frozen=True)
class ColumnFlags:
    target: Annotated[
        str, flag("COLUMN", "What to predict: a name, last, or a position.", "--target", "-t")
    ]
    features: Annotated[Texts, flag("A,B", "Use only these columns.")] = None
    ignore: Annotated[Texts, flag("A,B", "Leave these columns out.")] = None
    categorical: Annotated[Texts, flag("A,B", "Take these columns as categories.")] = None
    split: Annotated[Text, flag("COLUMN", "Holds train, cv or test for each row.")] = None
    groups: Annotated[Text, flag("COLUMN", "Rows that share a value stay in one fold.")] = None
    time: Annotated[Text, flag("COLUMN", "Validate on later rows only.")] = None
    sample_weight: Annotated[Text, flag("COLUMN", "How much each row counts.")] = None


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[
        Texts,
        flag(
            "NAME|MODULE:OBJECT",
            f"In place of a polynomial: {', '.join(MODEL_NAMES)}, or your own estimator.",
            autocompletion=lambda: MODEL_NAMES,
        ),
    ] = None
    degree: Annotated[Texts, flag("D,D", "Degrees to try.", "--degree", "--degrees")] = None
    lam: Annotated[Texts, flag("L,L|classic", "Penalties to try.", "--lambda", "--lambdas")] = None
    basis: Annotated[Texts, choice("Both are tried by default.", "plain", "bounded")] = None
    standardize: Annotated[
        bool, switch("--standardize/--no-standardize", "Scale columns and terms. On by default.")
    ] = True
    rule: Annotated[Text, choice("Which candidate is selected.", "lowest", "simplest")] = None


@dataclass(frozen=True)
class ValidationFlags:
    """Passed to the library under the same names, unless None."""

    task: Annotated[
        Text, choice("Follows the target by default.", "regression", "classification")
    ] = None
    metric: Annotated[Text, flag("NAME", "mse, half_mse, mae, log_loss, brier, error_rate.")] = None
    test_size: Annotated[float | None, flag("SHARE", "Held out to test. 0.2 by default.")] = None
    cv: Annotated[int | None, flag("FOLDS", "5 by default.")] = None
    detect_copies: Annotated[
        bool | None,
        switch("--detect-copies/--no-detect-copies", "Keep copies of a row in one fold."),
    ] = None
    detect_series: Annotated[
        bool | None,
        switch("--detect-series/--no-detect-series", "Split a drifting series forward in time."),
    ] = None
    random_state: Annotated[int | None, flag("SEED", "0 by default.")] = None
    n_jobs: Annotated[int | None, flag("CORES", "All of them by default.")] = None
    device: Annotated[Text, choice("Where polynomials are fitted.", "cpu", "cuda")] = None


@dataclass(frozen=True)
class ReadingFlags:
    """`stream`, and the fields of `ReadOptions`."""

    encoding: Annotated[Text, flag("NAME", "UTF-8 by default.")] = None
    sheet: Annotated[Text, flag("NAME", "A workbook's sheet, by name or position.")] = None
    separator: Annotated[Text, flag("CHAR", "One character, tab or space.")] = None
    header: Annotated[
        bool | None, switch("--header/--no-header", "Whether the first row holds names.")
    ] = None
    decimal: Annotated[Text, choice("The decimal mark, where it is unclear.", ".", ",")] = None
    date_order: Annotated[Text, choice("For unclear dates.", "dmy", "mdy", "ymd")] = None
    stream: Annotated[
        bool | None,
        switch("--stream/--no-stream", "Read the file part by part. Large files are by default."),
    ] = None


@dataclass(frozen=True)
class OutputFlags:
    json: Annotated[Text, flag("PATH", "Write the result as JSON; - is standard output.")] = None
    html: Annotated[Text, flag("PATH", "Write the report as one offline page.")] = None
    open: Annotated[bool, switch("--open", "Show that page in a browser.")] = False
    save: Annotated[Text, flag("PATH", "Keep the selected polynomial, fitted on all rows.")] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as a flag, and pass the dataclass on."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def flat(**given: Any) -> None:
        grouped = {
            name: group(**{field: given.pop(field) for field in group.__annotations__})
            for name, group in groups.items()
        }
        command(**given, **grouped)

    flat.__annotations__ = {one.name: one.annotation for one in parameters}
    flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [one.replace(kind=one.KEYWORD_ONLY) for one in parameters]
    )
    return flat
