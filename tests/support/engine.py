"""The engine and the reader, called for one value at a time."""

from dataclasses import replace

from rulestream.codecs.messages import FileRecord, PlainMessage
from rulestream.engine.engine import Engine
from rulestream.io.items import AvroBlock

NO_MESSAGE = PlainMessage()


class OneAtATime:
    """Each call returns a record's output, outcome and labels, or raises its error."""

    def __init__(self, *arguments, **options):
        self.engine = Engine(*arguments, **options)

    def process(self, value, message=NO_MESSAGE, output=""):
        return self._one(replace(message, value_bytes=value), output)

    def process_row(self, row):
        return self._one(FileRecord(row))

    def process_block(self, schema, data, count):
        block = AvroBlock(schema, data, count)
        return list(self.engine.process(FileRecord(block, index=index) for index in range(count)))

    def take_over(self, previous):
        self.engine.deserializer.take_over(previous.engine.deserializer)

    def _one(self, message, topic=None):
        [processed] = self.engine.process([message], topic)
        if processed.error:
            raise processed.error
        return processed.value, processed.outcome, processed.labels


def read(reader, value, message=NO_MESSAGE):
    return reader.read(replace(message, value_bytes=value))


def traced(ruleset, document, origin="here"):
    [processed] = Engine(ruleset, trace=True).process([FileRecord(document, origin)])
    return processed
