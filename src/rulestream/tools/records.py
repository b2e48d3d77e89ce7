"""Records from files and topics, read as one rule set sees them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, TypeAlias

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.codecs.types import RecordShape
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.engine.records import NO_MESSAGE, Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.context import Context
from rulestream.expr.times import clock
from rulestream.expr.types import Shape
from rulestream.expr.values import Row, copy_of
from rulestream.io.items import AvroBlock, Unreadable
from rulestream.io.records import RecordFile
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet

Content: TypeAlias = bytes | Row | AvroBlock | Unreadable | None


class Raw(NamedTuple):
    """What a file or a topic holds at one place. Only an Avro block is more than one record."""

    origin: str
    """A file's name, or `topic/partition/offset`."""
    content: Content
    message: Message = NO_MESSAGE
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    row: Row | None
    """None where no rules run: a delete, a tombstone, a heartbeat, or what cannot be read."""
    context: Context
    shape: Shape | None = None
    is_from_avro_file: bool = False
    problem: str | None = None
    """Why it cannot be read."""


def raw_records(sources: Iterable[RecordFile]) -> Iterator[Raw]:
    return (Raw(source.name, content, line=line) for source in sources for line, content in source.items())


class Workbench:
    """One rule set, ready to be tried on records of any format and schema. It writes to nothing outside itself."""

    def __init__(
        self,
        ruleset: RuleSet,
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        now: datetime | None = None,
    ) -> None:
        self.ruleset = ruleset
        self._reader = RecordReader(options, registry, ruleset.types)
        self._now = now or clock()
        self._programs: dict[int, tuple[Shape | None, Program]] = {}

    def records(self, raws: Iterable[Raw]) -> Iterator[Record]:
        for raw in raws:
            for number, reading in enumerate(self._readings(raw)):
                place = raw.origin if raw.line is None else f"{raw.origin}:{raw.line + number}"
                if isinstance(reading, BadRecordError):
                    yield Record(place, None, Context(), problem=str(reading))
                else:
                    context = replace(self._reader.context(reading, raw.message), now=self._now)
                    yield Record(place, reading.row, context, reading.shape, isinstance(raw.content, AvroBlock))

    def program(self, record: Record | None = None) -> Program:
        """For that record's schema. Raises SetupError if the rule set cannot run on it."""
        shape = record.shape if record else None
        if id(shape) not in self._programs:
            try:
                program = Program(self.ruleset, shape)
            except SetupError:
                # As with `validate`, what comes from an Avro file goes out as JSON, so a new field needs no type.
                if not (record and record.is_from_avro_file and isinstance(shape, RecordShape)):
                    raise
                program = Program(self.ruleset, replace(shape, is_open=True))
            self._programs[id(shape)] = shape, program
        return self._programs[id(shape)][1]

    def _readings(self, raw: Raw) -> Iterable[ParsedRecord | BadRecordError]:
        try:
            match raw.content:
                case Unreadable(reason, _, count):
                    return [BadRecordError(reason)] * count
                case AvroBlock() as block:
                    return self._reader.read_block(block)
                case dict(row):
                    return [self._reader.read_row(copy_of(row))]
                case data:
                    return [self._reader.read(data, raw.message)]
        except BadRecordError as error:
            return [error]
