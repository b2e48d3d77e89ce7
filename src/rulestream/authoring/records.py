"""Records from files and topics, read as one rule set sees them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, TypeAlias

from rulestream.engine.binding import not_an_object
from rulestream.engine.options import Options
from rulestream.engine.reader import Reading, RecordReader
from rulestream.engine.records import NO_MESSAGE, Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.formats import schema
from rulestream.formats.avro.readers import reader
from rulestream.formats.avro.reading import branch_of, wrong_length
from rulestream.formats.avro.schema import AvroSchema
from rulestream.formats.debezium import Form, form_of_schema, row_of
from rulestream.formats.records.items import AvroBlock, Unreadable
from rulestream.formats.records.source import Source
from rulestream.formats.registry import Registry
from rulestream.formats.shapes import RecordShape
from rulestream.formats.unavailable import Placeholder
from rulestream.formats.wanted import EVERYTHING
from rulestream.language.context import Context
from rulestream.language.shapes import Shape
from rulestream.language.times import clock
from rulestream.language.values import Row, Value, copy_of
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
    problem: str | None = None
    """Why it cannot be read."""


def raw_records(sources: Iterable[Source]) -> Iterator[Raw]:
    return (Raw(source.name, content, line=line) for source in sources for line, content in source.items())


class Workbench:
    """One rule set, ready to be tried on records of any format and schema. It writes to nothing outside itself."""

    def __init__(
        self,
        ruleset: RuleSet,
        options: Options | None = None,
        registry: Registry | None = None,
        now: datetime | None = None,
    ) -> None:
        self.ruleset = ruleset
        self._reader = RecordReader(options, registry, ruleset.types)
        self._now = now or clock()
        self._programs: dict[int, tuple[Shape | None, Program]] = {}
        self._options = options or Options()
        self._placeholder = Placeholder(self._options.unavailable_placeholder)
        self._avro_file: _AvroFile | None = None

    def records(self, raws: Iterable[Raw]) -> Iterator[Record]:
        for raw in raws:
            for number, reading in enumerate(self._readings(raw)):
                place = raw.origin if raw.line is None else f"{raw.origin}:{raw.line + number}"
                if isinstance(reading, BadRecordError):
                    yield Record(place, None, Context(), problem=str(reading))
                else:
                    context = replace(self._reader.context(reading, raw.message), now=self._now)
                    yield Record(place, reading.row, context, reading.shape)

    def program(self, shape: Shape | None) -> Program:
        """Raises SetupError if the rule set cannot run on this shape."""
        if id(shape) not in self._programs:
            try:
                program = Program(self.ruleset, shape)
            except SetupError:
                if not isinstance(shape, _FileShape):
                    raise
                program = Program(self.ruleset, replace(shape, is_open=True))
            self._programs[id(shape)] = shape, program
        return self._programs[id(shape)][1]

    def _readings(self, raw: Raw) -> Iterable[Reading | BadRecordError]:
        try:
            match raw.content:
                case Unreadable(reason, _, count):
                    return [BadRecordError(reason)] * count
                case AvroBlock() as block:
                    return self._of_block(block)
                case dict(row):
                    is_flattened = "__deleted" in row or "__op" in row
                    return [self._reading(copy_of(row), Form.FLATTENED if is_flattened else Form.ROW, None)]
                case data:
                    return [self._reader.read(data, raw.message)]
        except BadRecordError as error:
            return [error]

    def _of_block(self, block: AvroBlock) -> Iterator[Reading | BadRecordError]:
        if self._avro_file is None or self._avro_file.source is not block.schema:
            self._avro_file = _AvroFile(block.schema, self.ruleset, self._options)
        file, done = self._avro_file, 0
        try:
            for decoded in file.documents(block):
                yield self._reading(*decoded)
                done += 1
        except BadRecordError as error:
            yield from [error] * (block.count - done)

    def _reading(self, document: Value, form: Form, shape: Shape | None) -> Reading:
        if type(document) is not dict:
            raise not_an_object()
        op, row, before = form.change(document)
        for part in (row, before):
            if type(part) is dict:
                self._placeholder.hide(part)
        return Reading(row, op, before, shape=shape)


class _FileShape(RecordShape):
    """As with `validate`, whose output is JSON, a new field needs no type."""


class _AvroFile:
    def __init__(self, source: Value, ruleset: RuleSet, options: Options) -> None:
        self.source = source
        parsed = AvroSchema(source)
        self._kinds = [self._kind(root, ruleset, options) for root in parsed.alternatives]
        self._read = reader(parsed.root, EVERYTHING, Context(), options.limits.nesting)

    def documents(self, block: AvroBlock) -> Iterator[tuple[Value, Form, Shape | None]]:
        position, kinds = 0, self._kinds
        for _ in range(block.count):
            branch = branch_of(block.data, position, len(kinds))[0] if len(kinds) > 1 else 0
            document, position = self._read(block.data, position, [])
            if position > len(block.data):
                raise wrong_length(block.data, position)
            yield document, *kinds[branch]

    @staticmethod
    def _kind(root: schema.Type, ruleset: RuleSet, options: Options) -> tuple[Form, Shape | None]:
        if not isinstance(root, schema.Record):
            return Form.ROW, None
        form = form_of_schema(root, options.envelope)
        if not (row := row_of(root, form)):
            return form, None
        shape = _FileShape(row)
        shape.declare(ruleset.types)
        return form, shape
