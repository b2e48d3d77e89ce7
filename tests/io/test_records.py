import gzip

import pytest

from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.io.records import read_records

LINES = b"".join(b'{"n":%d}\n' % number for number in range(20_000))


def test_gzip_files_joined_together_are_read_to_the_end(read):
    items = read("in.jsonl.gz", gzip.compress(LINES) + gzip.compress(b'{"n":"last"}\n') + b"\0\0")
    assert [document for _, document in items] == [*LINES.splitlines(), b'{"n":"last"}']


@pytest.mark.parametrize("name", ["in.jsonl.gz", "in.csv.gz"])
@pytest.mark.parametrize("size", [12, 20_000, -4])
def test_a_gzip_file_cut_short_is_reported(read, name, size):
    assert "cut short" in read(name, gzip.compress(LINES)[:size])[-1][1].reason


def test_a_wrong_gzip_checksum_is_reported(read):
    assert "damaged" in read("in.jsonl.gz", gzip.compress(LINES)[:-8] + bytes(8))[-1][1].reason


def test_an_empty_file_of_json_has_no_records(read):
    assert read("in.jsonl", "") == read("in.json", " [ ]\n") == []


def test_the_format_can_be_named(read):
    assert read("in.json", "code\nNO\n", input_format="csv") == [(2, {"code": "NO"})]


def test_a_spreadsheet_is_named_as_one(read):
    with pytest.raises(SetupError, match="save it as CSV"):
        read("in.csv", b"PK\x03\x04\x14\0")


@pytest.mark.parametrize(("name", "message"), [("gone.csv", "no such file"), (".", "this is a folder")])
def test_what_is_no_file_is_rejected_before_reading(tmp_path, name, message):
    with pytest.raises(SetupError, match=message):
        read_records(tmp_path / name, ReadOptions(), pytest.fail)
