"""Small files that expand to more than memory holds."""

import bz2
import gzip
import io
import json
import lzma
import zlib

import cramjam
import fastavro
import pytest

from rulestream.codecs.avro.binary import write_bytes, write_long
from rulestream.io.items import Unreadable
from tests.rules.support import ruleset_text
from tests.support.memory import capped_rulestream

MIB = 2**20
SCHEMA = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}


@pytest.fixture
def validate(tmp_path):
    def validate(name, data):
        (tmp_path / "rules.yaml").write_text(ruleset_text("- {name: r, test: id > 0}"))
        (tmp_path / name).write_bytes(data)
        done = capped_rulestream("validate", "rules.yaml", name, cwd=tmp_path, megabytes=700, seconds=60)
        return [json.loads(line)["id"] for line in done.stdout.splitlines()], done.stderr

    return validate


def gzipped(start, unit, mebibytes, end=b""):
    return gzip.compress(start) + gzip.compress(unit * (MIB // len(unit))) * mebibytes + gzip.compress(end)


@pytest.mark.parametrize(
    ("name", "start", "unit", "words"),
    [
        ("a.jsonl.gz", b'{"id": 1}\n{"id": "', b"a", "the line is longer than 64 MiB"),
        ("a.json.gz", b'[{"id": 1},\n{"id": "', b"\\n", "has no end within 64 MiB"),
        ("a.json.gz", b'[{"id": 1},\n{"id": ', b"{", "has no end within 4,000,000 brackets"),
        ("a.csv.gz", b"id,name\n1,a\n2,", b"a", "the row is longer than 16 MiB"),
        ("a.csv.gz", b"id,name\n1,a\n2,", b",", "the row is longer than 16 MiB"),
    ],
    ids=["line", "document", "brackets", "cell", "cells"],
)
def test_a_record_of_gigabytes_is_rejected(validate, name, start, unit, words):
    ids, told = validate(name, gzipped(start, unit, 3000))
    assert ids == [1]
    assert words in told
    assert "nothing more was read" in told


def test_the_records_after_a_line_that_is_too_long_are_read(read):
    first, long, last = read("a.jsonl.gz", gzipped(b'{"id": 1}\n', b"a", 70, b'\n{"id": 3}'))
    assert (first, last) == ((1, b'{"id": 1}'), (3, b'{"id": 3}'))
    assert long == (2, Unreadable("the line is longer than 64 MiB"))


def test_a_row_of_too_many_cells_is_unreadable(read):
    items = read("a.csv", "id,name\n1,a\n" + "," * 200_000 + "x\n2,b\n")
    assert [getattr(item, "reason", None) for _, item in items] == [None, "the row has over 100,000 cells", None]


def test_quotes_that_never_close_do_not_make_each_line_read_the_rest(validate):
    ids, _ = validate("a.csv", b"id,name\n" + b"1,a\n" * 200 + b'a","\n' * 30_000)
    assert len(ids) == 200


def deflated_zeros(mebibytes):
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes + packer.flush()


BLOCKS = {
    "deflate": lambda: deflated_zeros(3000),
    "bzip2": lambda: bz2.compress(bytes(MIB)) * 3000,
    "xz": lambda: lzma.compress(bytes(MIB)) * 3000,
    "zstandard": lambda: bytes(cramjam.zstd.compress(bytes(MIB))) * 3000,
    "snappy": lambda: b"\xff\xff\xff\xff\x0b" + bytes(20),  # states 3 GiB
}


def container(codec, count, block):
    """The block, and then a good one."""
    sync, file = b"s" * 16, io.BytesIO()
    fastavro.writer(file, SCHEMA, [{"id": 7}], codec="deflate" if codec == "zstandard" else codec, sync_marker=sync)
    header, good, _ = file.getvalue().split(sync)
    if codec == "zstandard":  # fastavro needs another library to write it
        header = header.replace(write_bytes(b"deflate"), write_bytes(b"zstandard"))
        good = write_long(1) + write_bytes(bytes(cramjam.zstd.compress(write_long(7))))
    return sync.join([header, write_long(count) + write_bytes(block), good, b""])


@pytest.mark.parametrize("codec", BLOCKS)
def test_an_avro_block_of_gigabytes_costs_only_itself(validate, codec):
    ids, told = validate("a.avro", container(codec, 1, BLOCKS[codec]()))
    assert ids == [7]
    assert "expands to over 64 MiB" in told


def test_an_avro_block_cannot_claim_endless_records(validate):
    ids, told = validate("a.avro", container("null", 500_000_000, b"\xff"))
    assert (ids, told.count("unreadable:")) == ([7], 1)
