"""What the user can tell the reader."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from justright.errors import InputError
from justright.table.parsing.spelling import DATE_ORDERS, Format

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_SEPARATOR_NAMES |= {"comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """What `read_table` should not work out from the file. None leaves a choice to it.

    Parameters
    ----------
    encoding
        Of a text file, such as "cp1252". The default is UTF-8.
    sheet
        Of a workbook, by name or by position from 1.
    separator
        One character, "tab" or "space".
    header
        Whether the first row holds names.
    decimal
        "." or ",", for columns whose cells do not prove their decimal mark.
    date_order
        "dmy", "mdy" or "ymd", for columns whose cells do not prove their order.

    Examples
    --------
    >>> import pathlib, tempfile, justright as jr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "visits.csv")
    ...     _ = path.write_text("day,guests\\n01/02/2024,31\\n05/03/2024,48\\n")
    ...     visits = jr.read_table(path, jr.ReadOptions(date_order="dmy")).table
    >>> visits["day"].dt.month.tolist()
    [2, 3]
    """

    encoding: str | None = None
    sheet: str | int | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", not "{self.decimal}".')
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f'--date-order must be dmy, mdy or ymd, not "{self.date_order}".')
        if (mark := self.delimiter) is not None and (len(mark) != 1 or mark in '"\r\n'):
            raise InputError(f'--separator must be one character, "tab" or "space", not {mark!r}.')
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(
                f'--encoding "{self.encoding}" is not a known encoding, such as cp1252 or utf-16.'
            ) from error

    @property
    def delimiter(self) -> str | None:
        if self.separator is None:
            return None
        return _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)


@dataclass(frozen=True)
class Request:
    """The arguments of `read_table` that every reader needs."""

    options: ReadOptions
    like: Mapping[str, Format] | None = None  # the training columns, when reading for prediction
    categorical: Sequence[str] = ()
    target: str | None = None
