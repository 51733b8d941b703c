"""A file that can be opened again and again, and whose first bytes tell its form."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_COMPRESSION_RATIO = 4


@dataclass(frozen=True)
class InputFile:
    content: Path | bytes  # what came through a pipe is held as bytes

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "InputFile":
        if os.fspath(path) == "-":
            return cls(sys.stdin.buffer.read())
        file = Path(path).absolute()
        return cls(file if file.is_file() or file.is_dir() else file.read_bytes())

    def is_parquet(self) -> bool:
        # Text may begin with a column named PAR1, but no control character follows it.
        return self._is_folder() or self._starts_with(rb"PAR1[\x00-\x08\x0e-\x1f]")

    def is_workbook(self) -> bool:
        return not self._is_folder() and self._starts_with(b"PK\x03\x04|\xd0\xcf\x11\xe0")

    def open_text(self) -> IO[bytes]:
        if (decompressor := self._decompressor()) is None:
            return self.open()
        return decompressor.open(self.content if isinstance(self.content, Path) else self.open())

    def text_bytes(self) -> int:
        """How long the text is, or probably is once it has been unpacked."""
        size = len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size
        return size * (_COMPRESSION_RATIO if self._decompressor() else 1)

    def plain_path(self) -> Path | None:
        """Where the text lies as it is, if it came neither compressed nor through a pipe."""
        return self.content if isinstance(self.content, Path) and not self._decompressor() else None

    def _is_folder(self) -> bool:
        return isinstance(self.content, Path) and self.content.is_dir()

    def open(self) -> IO[bytes]:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    def _starts_with(self, pattern: bytes) -> bool:
        with self.open() as file:
            return bool(re.match(pattern, file.read(8)))

    def _decompressor(self) -> Any:
        return next((one for key, one in _DECOMPRESSORS.items() if self._starts_with(key)), None)
