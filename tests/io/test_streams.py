from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.io.text import as_utf8, line_batches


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


def test_a_bad_byte_after_good_utf8_is_left_for_its_record_to_refuse():
    chunks = ["Zoë\n".encode(), b"caf\xe9\n"]
    assert b"".join(as_utf8(chunks, None, pytest.fail)) == b"".join(chunks)


def test_what_cannot_be_decoded_is_never_swapped_for_valid_text():
    data = "a\n".encode("utf-16") + b"\x00\xd8" + "\nb\n".encode("utf-16-le")
    assert b"".join(as_utf8([data], None, pytest.fail)) == b"a\n\xff\nb\n"


def test_a_true_replacement_character_is_kept():
    assert b"".join(as_utf8(["a\ufffd\n".encode("utf-16")], None, pytest.fail)) == "a\ufffd\n".encode()
