"""The engine and the reader, called for one value at a time."""

from dataclasses import replace
from types import SimpleNamespace

from rulestream.codecs.messages import FileRecord, PlainMessage
from rulestream.engine.engine import Engine
from rulestream.expr.times import clock
from rulestream.io.items import AvroBlock

NO_MESSAGE = PlainMessage()


def shown_every_row(look_at):
    return SimpleNamespace(look_at=look_at, awaited=lambda: [()])


def essence(processed):
    """What the two engines have to agree on."""
    outcome = processed.outcome
    entries = outcome and list(map(repr, outcome.entries))
    return processed.value, processed.labels, entries, processed.is_dropped, str(processed.error)


def in_both_engines(engine, messages, topic=None):
    """Returns what the Python engine makes of the records, after checking that the native one makes the same."""
    given_now, engine.now = engine.now, engine.now or clock()
    try:
        in_python = list(engine.process(iter(messages), topic))
        natively = list(engine.process(messages, topic)) if engine.native and not engine.trackers else in_python
    finally:
        engine.now = given_now
    for native, python in zip(natively, in_python, strict=True):
        for ours, theirs in zip(essence(native), essence(python), strict=True):
            assert ours == theirs, _difference(repr(ours), repr(theirs), python.message)
    return in_python


def _difference(native, python, message):
    first = next((at for at, pair in enumerate(zip(native, python, strict=False)) if len(set(pair)) > 1), 0)
    start = max(0, first - 100)
    return f"native: {native[start:][:300]}\npython: {python[start:][:300]}\nfor {message}"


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
        [processed] = in_both_engines(self.engine, [message], topic)
        if processed.error:
            raise processed.error
        return processed.value, processed.outcome, processed.labels


def read(reader, value, message=NO_MESSAGE):
    return reader.read(replace(message, value_bytes=value))


def traced(ruleset, document, origin="here"):
    [processed] = Engine(ruleset, trace=True).process([FileRecord(document, origin)])
    return processed
