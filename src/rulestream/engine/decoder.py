"""A value in any format, as true values throughout."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from rulestream.codecs.avro.binary import read_long, wrong_length
from rulestream.codecs.avro.blocks import BlockReader
from rulestream.codecs.avro.readers import reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.debezium import RecordForm, form_of, form_of_schema, row_of
from rulestream.codecs.framing import VALUE_HEADER
from rulestream.codecs.json.connect import ConnectSchema
from rulestream.codecs.json.values import converter, declared_record
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.projection import EVERYTHING
from rulestream.codecs.registry import Registry, StoredSchema
from rulestream.codecs.types import RecordShape, RecordType, SchemaType
from rulestream.engine.intake import Intake, OnConnect, OnFramed, UnsupportedFormatError
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.paths import Path
from rulestream.expr.types import DeclaredType, Shape
from rulestream.expr.values import Value

Decoded: TypeAlias = tuple[RecordForm, Value, Shape | None]
"""The shape is that of the rows, and the same object for every record of one schema."""
BlockDecoder: TypeAlias = Callable[[bytes, int], Iterator[Decoded | BadRecordError]]


class Decoder(Intake[Decoded]):
    def __init__(
        self,
        options: RecordOptions,
        registry: Registry | None,
        types: Mapping[Path, DeclaredType] | None = None,
        header: str = VALUE_HEADER,
    ) -> None:
        super().__init__(options, registry, self._without_schema, header)
        self._envelope, self._types = options.envelope, types or {}
        self._convert = converter(declared_record(self._types), EVERYTHING, Context())

    def avro_file(self, source: Value) -> BlockDecoder:
        """For a container file's schema, as parsed JSON."""
        schema = AvroSchema(source)
        branches = [self._prepare(branch) for branch in schema.alternatives]
        blocks = BlockReader(schema, Context(), self._nesting)

        def decode(block: bytes, count: int) -> Iterator[Decoded | BadRecordError]:
            for found in blocks.records(block, count):
                if isinstance(found, BadRecordError):
                    yield found
                else:
                    form, shape = branches[found[0]]
                    yield form, found[1], shape

        return decode

    def _without_schema(self, data: bytes, document: Value, *_: object) -> Decoded:
        form = form_of(document, self._envelope) if type(document) is dict else RecordForm.ROW
        if self._convert is None:
            return form, document, None
        if form is RecordForm.ENVELOPE:
            return form, document | {name: self._convert(document.get(name)) for name in ("before", "after")}, None
        return form, self._convert(document), None

    def _connect_route(self, schema: Value) -> OnConnect[Decoded]:
        if schema is None:
            return lambda _data, payload, document, *_: self._without_schema(payload, document)
        root = ConnectSchema(schema).root
        form, shape = self._prepare(root)
        convert = converter(root, EVERYTHING, Context())
        return lambda _data, _payload, document, *_: (form, convert(document) if convert else document, shape)

    def _avro_route(self, schema: StoredSchema) -> OnFramed[Decoded]:
        parsed = AvroSchema.stored(schema)
        branches = [self._prepare(branch) for branch in parsed.alternatives]
        read = reader(parsed.root, EVERYTHING, Context(), self._nesting)

        def decode(data: bytes, start: int, *_: object) -> Decoded:
            value, end = read(data, start, [])
            if end != len(data):
                raise wrong_length(data, end)
            form, shape = branches[read_long(data, start)[0] if len(branches) > 1 else 0]
            return form, value, shape

        return decode

    def _protobuf_route(self, schema: StoredSchema) -> OnFramed[Decoded]:
        def reject(*_: object) -> Decoded:
            raise UnsupportedFormatError(
                "the record's schema is Protobuf, which is not supported yet; use Avro or JSON"
            )

        return reject

    def _prepare(self, root: SchemaType) -> tuple[RecordForm, Shape | None]:
        if not isinstance(root, RecordType):
            return RecordForm.ROW, None
        form = form_of_schema(root, self._envelope)
        if (row := row_of(root, form)) is None:
            return form, None
        shape = RecordShape(row)
        shape.declare(self._types)
        return form, shape
