"""Output files that appear whole or not at all, and streams that are only added to."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from justright.errors import InputError

_DESCRIPTOR = re.compile(r"(/dev|/proc/(?P<process>\d+)(/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as in Linux


def stream_at(path: str | os.PathLike[str]) -> int | Path | None:
    """The descriptor that a path such as /dev/stdout names, or the path of any other stream.

    None stands for a file. Links are followed one at a time, since the last one of a descriptor
    leads on to the file that it has open.
    """
    place = Path(path)
    for _ in range(_MOST_LINKS):
        place = Path(os.path.realpath(place.parent), place.name)
        if named := _DESCRIPTOR.fullmatch(str(place)):
            return int(named["number"]) if named["process"] in (None, str(os.getpid())) else place
        if not place.is_symlink():
            break
        place = place.parent / place.readlink()
    return place if place.is_char_device() or place.is_fifo() else None


@contextmanager
def open_output(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file replaces `path` if the block ends without an error. A stream's reader may leave."""
    try:
        if (stream := stream_at(path)) is None:
            with _replacing(Path(os.path.realpath(path))) as file:
                yield file
        else:
            with (
                suppress(BrokenPipeError),
                open(stream, "ab", closefd=isinstance(stream, Path)) as file,
            ):
                yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with open_output(path) as file:
        file.write(text.encode())
