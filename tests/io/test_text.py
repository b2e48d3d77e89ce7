import codecs

import pytest

from rulestream.errors import SetupError
from rulestream.io.text import read_text

TEXT = "name: Zoë Müller\nnote: „Größe“ – 5 €, l’été, São João, 3 m²\n"


def read(tmp_path, data):
    path = tmp_path / "rules.yaml"
    path.write_bytes(data)
    return read_text(path)


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        codecs.BOM_UTF8 * 2 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode() + b"\x1a",
        TEXT.replace("\n", "\r").encode(),
    ],
    ids=lambda data: data[:8].hex(),
)
def test_every_way_of_saving_gives_the_same_text(tmp_path, data):
    assert read(tmp_path, data) == TEXT


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Москва", "cp1251"), ("Łódź", "cp1250"), ("Wrocław", "cp1250"), ("東京都", "shift_jis"), ("Genève", "cp850")],
)
def test_another_code_page_is_refused_by_line(tmp_path, text, encoding):
    with pytest.raises(SetupError, match=r"rules\.yaml:2: .*save the file as UTF-8"):
        read(tmp_path, f"a: 1\ncity: {text}\n".encode(encoding))


def test_damaged_utf8_is_not_taken_for_a_windows_encoding(tmp_path):
    with pytest.raises(SetupError, match=r"rules\.yaml:2: "):
        read(tmp_path, "a: Zoë\n".encode() + b"b: caf\xe9\n")


def test_a_binary_file_is_refused(tmp_path):
    with pytest.raises(SetupError, match="not a text file"):
        read(tmp_path, b"PK\x03\x04\x14\0\0\0\x08\0")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"gone\.yaml: no such file"):
        read_text(tmp_path / "gone.yaml")
