"""Weka's ARFF: declarations of the columns, and then rows much like those of a CSV file."""

import re

from justright.errors import InputError

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S+)")
_QUOTED_CELL = re.compile(rf"(?<![^\s,])(?:{_QUOTED})")
DATA_LINE = re.compile(r"(?im)^[ \t]*@data\b.*\n")


def is_arff(head: str) -> bool:
    return bool(re.match(r"(?i)(?:\s*%.*\n)*+\s*@relation\s", head))


def attributes(header: str) -> tuple[list[str], list[str]]:
    """The names of all columns, and of the nominal ones."""
    declared = [(_unquoted(name), kind) for name, kind in _ATTRIBUTE.findall(header)]
    if not declared:
        raise InputError("The ARFF file has no @attribute lines above a @data line.")
    return [name for name, _ in declared], [name for name, kind in declared if kind[0] == "{"]


def as_csv(rows: str) -> str:
    """The same lines, with the comments emptied and with CSV's quotes."""
    rows = re.sub(r"(?m)^[ \t]*%.*", "", rows)
    if re.search(r"(?m)^[ \t]*\{", rows):
        raise InputError("The ARFF file has sparse rows, in braces. Save it with dense rows.")
    return _QUOTED_CELL.sub(lambda cell: '"' + _unquoted(cell[0]).replace('"', '""') + '"', rows)


def _unquoted(text: str) -> str:
    return re.sub(r"\\(\W)", r"\1", text[1:-1]) if text[0] in "'\"" else text
