import io

import cramjam
import fastavro
import pytest

from rulestream.errors import SetupError
from rulestream.io.items import Unreadable

SCHEMA = {"type": "record", "name": "Order", "fields": [{"name": "note", "type": "string"}]}
RECORDS = [{"note": f"order {number}"} for number in range(30)]
SYNC = b"0123456789abcdef"


def container(codec="null", records=RECORDS):
    file = io.BytesIO()
    fastavro.writer(file, SCHEMA, records, codec, sync_interval=80, sync_marker=SYNC)
    return file.getvalue()


def records_in(items):
    blocks = [(io.BytesIO(block.data), block) for _, block in items if not isinstance(block, Unreadable)]
    return [fastavro.schemaless_reader(data, block.schema) for data, block in blocks for _ in range(block.count)]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_each_codec_is_read_whatever_the_files_name(read, codec):
    assert records_in(read("part-0", container(codec))) == RECORDS


def test_zstandard_is_read(read):
    file = io.BytesIO()
    file.write(container(records=[]).replace(b"\x08null", b"\x12zstandard"))
    fastavro.schemaless_writer(file, "long", 1)
    fastavro.schemaless_writer(file, "bytes", bytes(cramjam.zstd.compress(b"\x04hi")))
    assert records_in(read("in.avro", file.getvalue() + SYNC)) == [{"note": "hi"}]


@pytest.mark.parametrize("codec", ["deflate", "snappy", "bzip2", "xz"])
def test_a_damaged_block_is_counted_and_the_rest_are_read(read, codec):
    pieces = container(codec).split(SYNC)
    pieces[2] = pieces[2][:3] + b"\xff" * (len(pieces[2]) - 3)
    items = read("in.avro", SYNC.join(pieces))
    number, damage = items[1]
    assert (number, damage.count, damage.data) == (11, 9, pieces[2])
    assert records_in(items) == RECORDS[:10] + RECORDS[19:]


def test_a_file_cut_short_is_reported(read):
    assert "cut short" in read("in.avro", container()[:-20])[-1][1].reason


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (container().replace(b"\x08null", b"\x06lzo"), "codec 'lzo' is not supported"),
        (container()[:40], "header is damaged or cut short"),
        (b"\0\0\0\0\x01\x04hi", "not an Avro container file"),
    ],
    ids=["codec", "header", "wire format"],
)
def test_a_file_that_cannot_be_read_at_all_is_rejected(read, data, message):
    with pytest.raises(SetupError, match=message):
        read("in.avro", data)
