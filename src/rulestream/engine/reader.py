"""Reads whole records in any format, with their result if they have one, without running rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rulestream.codecs.base import Binder, UnsupportedFormatError
from rulestream.codecs.debezium import RecordForm, deleted_row
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.codecs.result_schemas import PARTS, flat_names
from rulestream.engine.message_parts import MessageParts, origin_of, timestamp_of
from rulestream.expr.context import Context
from rulestream.expr.paths import Path
from rulestream.expr.types import DeclaredType, Shape
from rulestream.expr.values import Row, Value
from rulestream.results.result import Result


@dataclass(frozen=True, slots=True)
class ParsedRecord:
    row: Row | None
    """Without its result. None for a tombstone, a delete, a heartbeat and the like."""
    op: str | None = None
    """As in `Labels`."""
    before: Value = None
    """The row before an update (UNAVAILABLE if it came without), or as much as a delete says of its row."""
    result: Result | None = None
    shape: Shape | None = None
    """What the record's schema says of the row, if it has one: the same object for every record of that schema."""
    document: Value = field(default=None, compare=False, repr=False)
    """The whole value, with any change envelope."""
    form: RecordForm = field(default=RecordForm.ROW, compare=False, repr=False)


class RecordReader:
    """Blocks only on the registry. Its methods raise BadRecordError, OutageError or SetupError."""

    def __init__(
        self,
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        types: Mapping[Path, DeclaredType] | None = None,
    ) -> None:
        """`types` are those that a rule set declares."""
        self._options = options = options or RecordOptions()
        binder = Binder(options, registry, types)
        self._decode, self._placeholder = Deserializer(binder).decode, binder.placeholder
        self._parts = MessageParts(options, registry)
        self._flat_names = flat_names(options.result_field)

    def read(self, message: Message) -> ParsedRecord:
        try:
            record = None if (value := message.value()) is None else self._decode(value, message)
        except UnsupportedFormatError:
            # What a pipeline passed through or dead-lettered lies among records that can be read.
            if not any(name.startswith("rulestream.") for name, _ in message.headers() or ()):
                raise
            record = None
        if record is None or record.document is None:
            return ParsedRecord(None)
        binding, document = record.binding, record.document
        op, row, before = binding.split(document)
        if op == "delete":
            before = deleted_row(document, binding.form)
        if type(before) is dict:
            self._take_result(before)
        result = None if row is None else self._take_result(row)
        return ParsedRecord(row, op, before, result, binding.shape, document, binding.form)

    def value(self, message: Message) -> Value:
        """The whole value, which need not be an object."""
        return self._decode(message.value(), message).document

    def key(self, message: Message) -> Value:
        """As `_key` shows it."""
        return self._parts.key(message)

    def context(self, record: ParsedRecord, message: Message) -> Context:
        """For evaluating an expression on the row."""
        key, headers, timestamp = self._parts.key(message), self._parts.headers(message), timestamp_of(message)
        origin = origin_of(message, record.document, record.form)
        return Context(key, headers, message.topic(), timestamp, record.op, record.before, origin, has_unreadable=True)

    def _take_result(self, row: Row) -> Result | None:
        """Also marks the row's unavailable values."""
        fields = None
        nested = row.get(self._options.result_field, "")
        if nested is None or (type(nested) is dict and all(part in nested for part in PARTS)):
            fields = row.pop(self._options.result_field)
        if all(name in row for name in self._flat_names):
            flat = dict(zip(PARTS, map(row.pop, self._flat_names), strict=True))
            fields = fields if flat["status"] is None else flat
        if self._options.envelope != "none":
            self._placeholder.hide(row)
        return Result.from_fields(fields) if fields else None
