"""Puts a file's records through the processor that the service uses."""

from collections.abc import Iterable, Iterator
from itertools import repeat

from rulestream.engine.processor import Processor
from rulestream.engine.records import Processed
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.values import to_json
from rulestream.io.items import AvroBlock, Item, Unreadable
from rulestream.io.streams import NOT_UTF8
from rulestream.io.text import is_utf8


def processed(items: Iterable[Item], processor: Processor) -> Iterator[tuple[int, Processed | Unreadable]]:
    """One for each record of one file, with its line (in Avro, its number)."""
    process_json, process_block = processor.process_json, None
    for line, item in items:
        result: Processed | Unreadable
        if isinstance(item, bytes):
            try:
                result = process_json(item)
            except Exception as error:
                result = Unreadable(str(as_bad_record(error)) if is_utf8(item) else NOT_UTF8, item)
        elif isinstance(item, dict):
            try:
                result = processor.process_row(item.copy())
            except Exception as error:
                result = Unreadable(str(as_bad_record(error)), to_json(item).encode())
        elif isinstance(item, AvroBlock):
            process_block = process_block or processor.avro_file(item.schema)
            data = item.data  # goes with the block's first unreadable record only
            for number, each in enumerate(_each_record(process_block(item.data, item.count), item.count), line):
                if isinstance(each, BadRecordError):
                    yield number, Unreadable(str(each), data)
                    data = b""
                else:
                    yield number, each
            continue
        else:
            result = item
        yield line, result


def _each_record(block: Iterator[Processed | BadRecordError], count: int) -> Iterator[Processed | BadRecordError]:
    """If reading itself breaks down, nothing tells where the block's next record starts."""
    try:
        for each in block:
            yield each
            count -= 1
    except Exception as error:
        yield from repeat(as_bad_record(error), count)
