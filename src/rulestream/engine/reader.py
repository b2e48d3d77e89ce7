"""Reading records in any format, with their result if they have one: for every role but `run` itself."""

import json
import pathlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.debezium import Placeholder, RecordForm, form_of_row, form_of_schema, row_of
from rulestream.codecs.json.connect import ConnectSchema, is_connect
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.codecs.result_schemas import PARTS, flat_names
from rulestream.codecs.types import RecordShape, RecordType, SchemaType
from rulestream.engine.binding import not_an_object
from rulestream.engine.decoder import BlockDecoder, Decoder
from rulestream.engine.intake import UnsupportedFormatError
from rulestream.engine.message_parts import MessageParts, timestamp_of
from rulestream.engine.records import NO_MESSAGE, Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.context import Context
from rulestream.expr.paths import Path
from rulestream.expr.types import DeclaredType, Shape
from rulestream.expr.values import Row, Value
from rulestream.io.items import AvroBlock
from rulestream.io.text import read_text


@dataclass(frozen=True, slots=True)
class ParsedRecord:
    row: Row | None
    """What rules would run on, without its result. None for a tombstone, a delete, a heartbeat and the like."""
    op: str | None = None
    """As in `Labels`."""
    before: Value = None
    """The row before an update (UNAVAILABLE if it came without), or as much as a delete says of its row."""
    result: dict[str, Any] | None = None
    """As the nested layout has it in JSON, whatever the layout and format."""
    shape: Shape | None = None
    """What the record's schema says of the row, if it has one: the same object for every record of that schema."""


class RecordReader:
    """Blocks only on the registry. Raises BadRecordError, OutageError or SetupError, as a processor does."""

    def __init__(
        self,
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        types: Mapping[Path, DeclaredType] | None = None,
    ) -> None:
        """`types` is a rule set's, for records without a schema."""
        self._options = options = options or RecordOptions()
        self._decoder = Decoder(options, registry, types)
        self._parts = MessageParts(options, registry)
        self._placeholder = Placeholder(options.unavailable_placeholder)
        self._flat_names = flat_names(options.result_field)
        self._avro_file: tuple[Value, BlockDecoder] | None = None

    def read(self, value: bytes | None, message: Message = NO_MESSAGE) -> ParsedRecord:
        try:
            return ParsedRecord(None) if value is None else self._reading(*self._decoder.process(value, message))
        except UnsupportedFormatError:
            # What a pipeline passed through or dead-lettered lies among records that can be read.
            if any(name.startswith("rulestream.") for name, _ in message.headers() or ()):
                return ParsedRecord(None)
            raise

    def read_row(self, row: Row) -> ParsedRecord:
        """For a row of true values, such as a line of a table. Changes it in place."""
        return self._reading(form_of_row(row, self._options.envelope), row, None)

    def read_block(self, block: AvroBlock) -> Iterator[ParsedRecord | BadRecordError]:
        """One for each record in a block of a container file."""
        if self._avro_file is None or self._avro_file[0] is not block.schema:
            self._avro_file = block.schema, self._decoder.avro_file(block.schema)
        for decoded in self._avro_file[1](block.data, block.count):
            try:
                yield decoded if isinstance(decoded, BadRecordError) else self._reading(*decoded)
            except BadRecordError as error:
                yield error

    def value(self, value: bytes, message: Message = NO_MESSAGE) -> Value:
        """The whole value, which need not be an object."""
        return self._decoder.process(value, message)[1]

    def key(self, message: Message) -> Value:
        """As `_key` shows it."""
        return self._parts.key(message)

    def context(self, reading: ParsedRecord, message: Message = NO_MESSAGE) -> Context:
        """For working out an expression on the row."""
        key, headers = self._parts.key(message), self._parts.headers(message)
        return Context(
            key, headers, message.topic(), timestamp_of(message), reading.op, reading.before, has_unreadable=True
        )

    def _reading(self, form: RecordForm, document: Value, shape: Shape | None) -> ParsedRecord:
        if document is None:
            return ParsedRecord(None)
        if type(document) is not dict:
            raise not_an_object()
        op, row, before = form.change(document)
        if op == "delete":
            before = document.get("before") if form is RecordForm.ENVELOPE else document
        if type(before) is dict:
            self._take_result(before)
        return ParsedRecord(row, op, before, None if row is None else self._take_result(row), shape)

    def _take_result(self, row: Row) -> dict[str, Any] | None:
        """Also marks the row's unavailable values."""
        result = None
        nested = row.get(self._options.result_field, "")
        if nested is None or (type(nested) is dict and all(part in nested for part in PARTS)):
            result = row.pop(self._options.result_field)
        if all(name in row for name in self._flat_names):
            flat = dict(zip(PARTS, map(row.pop, self._flat_names), strict=True))
            result = result if flat["status"] is None else flat
        if self._options.envelope != "none":
            self._placeholder.hide(row)
        return result and result | {"results": _entries(result["results"])}


def shape_of_file(path: pathlib.Path) -> Shape:
    """The rows' shape in an Avro schema, a Kafka Connect schema, or a record that has one. Raises SetupError."""
    try:
        source = json.loads(read_text(path))
        source = source["schema"] if is_connect(source) else source
        is_struct = isinstance(source, dict) and source.get("type") == "struct"
        root = (ConnectSchema if is_struct else AvroSchema)(source).root
    except (ValueError, BadRecordError, SetupError) as error:
        raise SetupError(f"{path}: cannot be read as an Avro or Kafka Connect schema: {error}") from None
    return _shape_of(root, str(path))


def shape_of_subject(registry: Registry, subject: str) -> Shape:
    """The rows' shape in a subject's latest schema. Raises SetupError or OutageError."""
    schema = registry.latest(subject)
    if schema.type != "AVRO":
        raise SetupError(f"{subject}: only Avro schemas are supported yet, and this one is {schema.type}")
    return _shape_of(AvroSchema.stored(schema).root, subject)


def _shape_of(root: SchemaType, origin: str) -> Shape:
    row = row_of(root, form_of_schema(root, "auto")) if isinstance(root, RecordType) else None
    if row is None:
        raise SetupError(f"{origin}: the schema describes no rows; it must be a record, a struct or a change envelope")
    return RecordShape(row)


def _entries(results: Value) -> list[dict[str, Any]]:
    try:
        entries = msgspec.json.decode(results) if type(results) is str else results
        return [{name: value for name, value in entry.items() if value is not None} for entry in entries]
    except (msgspec.DecodeError, TypeError, AttributeError, RecursionError):
        raise BadRecordError("its result has no list of entries") from None
