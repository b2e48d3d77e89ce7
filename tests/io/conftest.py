import pytest

from rulestream.io.items import ReadOptions
from rulestream.io.records import read_records


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Saves text or bytes under a name, and returns the file's items."""

    def read(name, data, **options):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return list(read_records(path, ReadOptions(**options), notes.append).items())

    return read
