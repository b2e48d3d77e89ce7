import pytest

from rulestream.io.options import ReadOptions
from rulestream.io.source import Source


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Saves text or bytes under a name, and gives the file's items."""

    def read(name, data, **options):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return list(Source(path, ReadOptions(**options), notes.append).items())

    return read
