"""Encodings and line endings, of whole files and of streams."""

import codecs
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.errors import SetupError
from rulestream.io.text import as_utf8, line_batches, read_text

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
def test_another_code_page_is_rejected_by_line(tmp_path, text, encoding):
    with pytest.raises(SetupError, match=r"rules\.yaml:2: .*save the file as UTF-8"):
        read(tmp_path, f"a: 1\ncity: {text}\n".encode(encoding))


def test_damaged_utf8_is_not_taken_for_a_windows_encoding(tmp_path):
    with pytest.raises(SetupError, match=r"rules\.yaml:2: "):
        read(tmp_path, "a: Zoë\n".encode() + b"b: caf\xe9\n")


def test_a_binary_file_is_rejected(tmp_path):
    with pytest.raises(SetupError, match="not a text file"):
        read(tmp_path, b"PK\x03\x04\x14\0\0\0\x08\0")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"gone\.yaml: no such file"):
        read_text(tmp_path / "gone.yaml")


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@settings(derandomize=True, deadline=None)
@given(st.text("ab\r\n", max_size=20), st.integers(1, 5))
def test_lines_do_not_depend_on_where_chunks_end(text, size):
    assert list(chain.from_iterable(line_batches(cut(text.encode(), size)))) == text.encode().splitlines()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_character_cut_by_a_chunk_stays_whole(encoding, size):
    text = "name,é注📦\n" * 3
    assert b"".join(as_utf8(cut(text.encode(encoding), size), None, pytest.fail)) == text.encode()


def test_windows_text_far_into_a_file_is_read_and_noted_once():
    notes = []
    assert (
        b"".join(as_utf8([b"plain\n", b"caf\xe9\n", b"th\xe9\n"], None, notes.append)) == "plain\ncafé\nthé\n".encode()
    )
    assert len(notes) == 1


def test_a_bad_byte_after_good_utf8_is_left_for_its_record_to_reject():
    chunks = ["Zoë\n".encode(), b"caf\xe9\n"]
    assert b"".join(as_utf8(chunks, None, pytest.fail)) == b"".join(chunks)


def test_what_cannot_be_decoded_is_never_swapped_for_valid_text():
    data = "a\n".encode("utf-16") + b"\x00\xd8" + "\nb\n".encode("utf-16-le")
    assert b"".join(as_utf8([data], None, pytest.fail)) == b"a\n\xff\nb\n"


def test_a_true_replacement_character_is_kept():
    assert b"".join(as_utf8(["a\ufffd\n".encode("utf-16")], None, pytest.fail)) == "a\ufffd\n".encode()
