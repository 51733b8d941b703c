"""The flags that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any, Literal, TypeVar

from typer import Option

from justright.errors import InputError
from justright.model_names import MODEL_NAMES
from justright.table.files.options import ReadOptions

BASES = ("plain", "bounded")
Item = TypeVar("Item")


def flag(metavar: str, meaning: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=meaning, show_default=False, **more)


def switch(names: str, meaning: str) -> Any:
    return Option(names, help=meaning, show_default=False)


def parse_list(
    name: str, texts: list[str] | None, convert: Callable[[str], Item], wanted: str
) -> list[Item]:
    """A flag that may be repeated, or hold commas. `wanted` tells the user what `convert` takes."""
    found = []
    for word in ",".join(texts).split(",") if texts else ():
        try:
            found.append(convert(word.strip()))
        except ValueError as error:
            raise InputError(f'{name} takes {wanted}, not "{word}".') from error
    return found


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
    trust: Annotated[Texts, flag("A,B", "These columns are no leak.")] = None
    split: Annotated[Text, flag("COLUMN", "Holds train, train_dev, cv or test for each row.")] = (
        None
    )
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
    basis: Annotated[
        Texts, flag("plain|bounded", "Both by default.", autocompletion=lambda: BASES)
    ] = None
    standardize: Annotated[
        bool, switch("--standardize/--no-standardize", "Scale columns and terms. On by default.")
    ] = True
    rule: Annotated[
        Literal["lowest", "simplest"] | None, Option(help="Which candidate is selected.")
    ] = None


@dataclass(frozen=True)
class ValidationFlags:
    """Passed to the library under the same names, unless None."""

    task: Annotated[
        Literal["regression", "classification"] | None,
        Option(help="Follows the target by default."),
    ] = None
    metric: Annotated[Text, flag("NAME", "rmse, roc_auc, f1, or any scorer's name.")] = None
    test_size: Annotated[
        float | None, flag("SHARE", "Held out to test. 0.2 by default.", min=0, max=1)
    ] = None
    cv: Annotated[int | None, flag("FOLDS", "5 by default.", min=2)] = None
    detect_copies: Annotated[
        bool | None,
        switch("--detect-copies/--no-detect-copies", "Keep duplicates and subjects in one fold."),
    ] = None
    detect_series: Annotated[
        bool | None,
        switch("--detect-series/--no-detect-series", "Split a drifting series forward in time."),
    ] = None
    random_state: Annotated[int | None, flag("SEED", "0 by default.", min=0)] = None
    n_jobs: Annotated[int | None, flag("CORES", "All of them by default.")] = None
    device: Annotated[
        Literal["cpu", "cuda"] | None, Option(help="Where polynomials are fitted.")
    ] = None


@dataclass(frozen=True)
class ReadingFlags:
    """`stream`, and the fields of `ReadOptions`."""

    encoding: Annotated[Text, flag("NAME", "UTF-8 by default.")] = None
    sheet: Annotated[Text, flag("NAME", "A workbook's sheet, by name or position.")] = None
    separator: Annotated[Text, flag("CHAR", "One character, tab or space.")] = None
    header: Annotated[
        bool | None, switch("--header/--no-header", "Whether the first row holds names.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, where it is unclear.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="For unclear dates.")
    ] = None
    stream: Annotated[
        bool | None,
        switch("--stream/--no-stream", "Read the file part by part. Large files are by default."),
    ] = None

    def checked_options(self) -> ReadOptions:
        return ReadOptions(**{name: one for name, one in vars(self).items() if name != "stream"})


@dataclass(frozen=True)
class OutputFlags:
    json: Annotated[Text, flag("PATH", "Write the result as JSON; - is standard output.")] = None
    html: Annotated[Text, flag("PATH", "Write the report as one offline page.")] = None
    open: Annotated[bool, switch("--open", "Show that page in a browser.")] = False
    save: Annotated[Text, flag("PATH", "Keep the best model, fitted on all rows.")] = None

    @property
    def page(self) -> str | None:
        return "justright-report.html" if self.open and self.html is None else self.html

    @property
    def paths(self) -> dict[str, str | None]:
        return {"--json": self.json, "--html": self.page, "--save": self.save}


@dataclass(frozen=True)
class GateFlags:
    fail_below: Annotated[
        Texts, flag("SCORE=LIMIT", "Exit with 1 if a validation score is lower, as in auc=0.8.")
    ] = None
    fail_above: Annotated[
        Texts, flag("SCORE=LIMIT", "Exit with 1 if it is higher, as in rmse=3 or loss=9.")
    ] = None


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
