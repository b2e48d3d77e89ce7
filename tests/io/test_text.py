"""Encodings and line endings, of whole files and of streams."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.errors import SetupError
from rulestream.io.text import as_utf8, read_text, split_lines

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
    ("names", "encoding"),
    [
        ("Třebíč", "cp1250"),
        ("Třebíč Plzeň Přerov", "cp1250"),
        ("Wrocław Białystok Kraków", "cp1250"),
        ("Москва", "cp1251"),
        ("İstanbul Şanlıurfa Muğla", "cp1254"),
        ("さいたま市 東京都 大阪府", "cp932"),
        ("Hélène Zoé François", "cp1252"),
        ("Noël Nîmes Liège", "cp1252"),
        ("España Málaga Muñoz", "cp1252"),
        ("Tromsø Bodø Køge", "cp1252"),
        ("Größe", "cp1252"),
        ("£5", "cp1252"),
    ],
)
def test_a_code_page_is_guessed_from_a_few_words_and_named(tmp_path, caplog, names, encoding):
    text = "code,name\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names.split(), 1))
    assert read(tmp_path, text.encode(encoding)) == text
    assert f"rules.yaml: guessed the encoding {encoding}, which gives" in caplog.text


def test_unicode_needs_no_note(tmp_path, caplog):
    assert read(tmp_path, "1,2\n3,4\n".encode("utf-16-le")) == "1,2\n3,4\n"
    assert not caplog.text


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
    assert list(split_lines(cut(text.encode(), size), 100)) == text.encode().splitlines(keepends=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_character_cut_by_a_chunk_stays_whole(encoding, size):
    text = "name,é注📦\n" * 3
    assert b"".join(as_utf8(cut(text.encode(encoding), size), None, pytest.fail, "")) == text.encode()


def test_a_code_page_far_into_a_file_is_read_and_noted_once():
    notes, text = [], "7,Bern,4\n" * 20_000 + "1,Москва,2\n2,Казань,3\n"
    assert b"".join(as_utf8(cut(text.encode("cp1251"), 1 << 16), None, notes.append, "")) == text.encode()
    assert len(notes) == 1


def test_a_bad_byte_after_good_utf8_is_left_for_its_record_to_reject():
    chunks = ["Zoë\n".encode(), b"caf\xe9\n"]
    assert b"".join(as_utf8(chunks, None, pytest.fail, "")) == b"".join(chunks)


def test_what_cannot_be_decoded_is_never_swapped_for_valid_text():
    data = "a\n".encode("utf-16") + b"\x00\xd8" + "\nb\n".encode("utf-16-le")
    assert b"".join(as_utf8([data], None, pytest.fail, "")) == b"a\n\xff\nb\n"


def test_a_true_replacement_character_is_kept():
    assert b"".join(as_utf8(["a\ufffd\n".encode("utf-16")], None, pytest.fail, "")) == "a\ufffd\n".encode()
