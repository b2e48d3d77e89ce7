import textwrap

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    return write_file
