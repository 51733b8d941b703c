"""Check the input and output paths before the work begins."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from justright.errors import InputError
from justright.output import stream_at
from justright.table.files.input_file import PARQUET_SUFFIXES

STANDARD = "-"  # the path that stands for standard input or output
_UNSUPPORTED_SUFFIXES = (".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zip", ".tsv", ".json")


def check_paths(inputs: Iterable[str | None], outputs: Mapping[str, str | None]) -> None:
    """`outputs` maps each flag to its path. None stands for a flag that was not given."""
    sources = [path for path in inputs if path is not None]
    if sources.count(STANDARD) > 1:
        raise InputError("Only one file can come from standard input. Give a path for the other.")
    for source in sources:
        if source != STANDARD and not os.access(source, os.F_OK):
            raise InputError(f"Cannot read {source}: No such file or directory.")
    taken: dict[object, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        try:
            destination = _destination(flag, path, sources)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        if destination is not None and taken.setdefault(destination, flag) != flag:
            where = "standard output" if path == STANDARD else path
            first = taken[destination]
            raise InputError(f"{first} and {flag} both write to {where}. Give each a path.")


def _destination(flag: str, path: str, sources: list[str]) -> object:
    """What identifies a writable destination, or None for one that may be shared."""
    if path == STANDARD:
        if flag not in ("--json", "--output"):
            raise InputError(f"{flag} cannot write to standard output. Give it a path.")
        return STANDARD
    target = Path(os.path.realpath(path))
    if not target.is_char_device() and any(_is_part_of(target, source) for source in sources):
        raise InputError(f"{flag} would write over the input {path}. Give another path.")
    if (stream := stream_at(path)) is not None:
        if isinstance(stream, int):
            os.fstat(stream)  # If it is closed, a file that we open later would get its number.
        return None
    if target.is_dir() or path.endswith(("/", os.sep)):
        raise InputError(f"{flag} needs the name of a file, but {path or '.'} is a folder.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not all(os.access(one, os.W_OK) for one in (target.parent, target) if one.exists()):
        raise InputError(f"Cannot write {path}: permission denied.")
    if flag in ("--output", "--errors") and Path(path).suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"Predictions are written as .csv or .parquet, not {Path(path).suffix}.")
    return target


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES


def _is_part_of(target: Path, source: str) -> bool:
    if source == STANDARD:
        return target.exists() and os.path.samestat(target.stat(), os.fstat(0))
    given = Path(source)
    if given.is_dir():
        # A new Parquet file in the folder would be read as rows of the table next time.
        if target.is_relative_to(given.resolve()) and _is_parquet(target):
            return True
        parts = (one for one in given.rglob("*") if _is_parquet(one) and one.is_file())
        return target.exists() and any(map(target.samefile, parts))
    return target.exists() and target.samefile(given)
