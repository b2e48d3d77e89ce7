"""Puts a file's records through the processor that the service uses."""

from collections.abc import Iterable, Iterator

from rulestream.engine.processor import Processor
from rulestream.engine.records import Processed
from rulestream.errors import BadRecordError
from rulestream.files.streams import NOT_UTF8
from rulestream.files.text import is_utf8
from rulestream.formats.records.items import AvroBlock, Item, Unreadable
from rulestream.language.values import to_json


def processed(items: Iterable[Item], processor: Processor) -> Iterator[tuple[int, Processed | Unreadable]]:
    """One for each record of one file, with its line (in Avro, its number)."""
    process_json, process_block = processor.process_json, None
    for line, item in items:
        result: Processed | Unreadable
        if isinstance(item, bytes):
            try:
                result = process_json(item)
            except BadRecordError as error:
                result = Unreadable(str(error) if is_utf8(item) else NOT_UTF8, item)
        elif isinstance(item, dict):
            try:
                result = processor.process_row(item.copy())
            except BadRecordError as error:
                result = Unreadable(str(error), to_json(item).encode())
        elif isinstance(item, AvroBlock):
            process_block = process_block or processor.avro_file(item.schema)
            data = item.data  # goes with the block's first unreadable record only
            for number, each in enumerate(process_block(item.data, item.count), line):
                if isinstance(each, BadRecordError):
                    yield number, Unreadable(str(each), data)
                    data = b""
                else:
                    yield number, each
            continue
        else:
            result = item
        yield line, result
