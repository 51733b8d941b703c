import pytest

from justright.table.files.options import ReadOptions
from justright.table.reading import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, like=None, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), like=like)

    return read
