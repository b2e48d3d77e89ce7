"""Kafka Connect's JSON: an object of a `schema` and a `payload`."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rulestream.codecs.json import exact
from rulestream.codecs.logical import CONNECT_DECIMAL, VARIABLE_DECIMAL, connect_conversion
from rulestream.codecs.types import (
    ArrayType,
    BytesType,
    FloatType,
    IntegerType,
    MadeNullable,
    MapType,
    PairType,
    RecordType,
    SchemaField,
    SchemaType,
    SimpleType,
    optional,
    with_conversion,
)
from rulestream.errors import BadRecordError
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Value

T = TypeVar("T")

_KEPT_SCHEMAS = 256
_FLOATS = {"float": 32, "float32": 32, "double": 64, "float64": 64}
_INTEGERS = {"int8": 8, "int16": 16, "int32": 32, "int64": 64}
_TYPE_NAMES = ("struct", "array", "map", "string", "boolean", "bytes", *_FLOATS, *_INTEGERS)
_OF_ONE_USE = ("field", "optional", "default")
_TIMES = {
    ("date", "days"): ("int32", "org.apache.kafka.connect.data.Date"),
    ("time", "ms"): ("int32", "org.apache.kafka.connect.data.Time"),
    ("time", "us"): ("int64", "io.debezium.time.MicroTime"),
    ("time", "ns"): ("int64", "io.debezium.time.NanoTime"),
    ("timestamp", "ms"): ("int64", "org.apache.kafka.connect.data.Timestamp"),
    ("timestamp", "us"): ("int64", "io.debezium.time.MicroTimestamp"),
    ("timestamp", "ns"): ("int64", "io.debezium.time.NanoTimestamp"),
}


class ConnectSchema:
    def __init__(self, source: Value) -> None:
        self._source = source
        self._structs: dict[bytes, RecordType] = {}
        try:
            self.root = self._parse(source).branches[0]
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            raise BadRecordError("its `schema` is not one that Kafka Connect would write") from None

    def field(self, source: Any) -> SchemaField:
        return SchemaField(self._parse(source), source)

    def new_field(self, name: str, declared: DeclaredType | None, parent: RecordType) -> SchemaField:
        source = _source_of(declared) if declared else {"type": "struct", "fields": []}
        return self.field({**source, "optional": True, "field": name})

    def serialize(self) -> bytes:
        return exact.encode(_serialize(self.root, self._source))

    def _parse(self, source: Any) -> SchemaType:
        conversion = connect_conversion(source.get("name"), source.get("parameters") or {})
        parsed = with_conversion(self._physical_type(source), conversion)
        return optional(parsed) if source.get("optional") else parsed

    def _physical_type(self, source: Any) -> SchemaType:
        match source["type"]:
            case "struct":
                return self._struct(source)
            case "array":
                return ArrayType(items=self._parse(source["items"]))
            case "map" if source["keys"]["type"] == "string":
                return MapType(values=self._parse(source["values"]))
            case "map":
                return ArrayType(items=PairType(parts=(self._parse(source["keys"]), self._parse(source["values"]))))
            case "string":
                return SimpleType(Kind.TEXT)
            case "boolean":
                return SimpleType(Kind.BOOLEAN)
            case "bytes":
                return BytesType()
            case name:
                return FloatType(bits=_FLOATS[name]) if name in _FLOATS else IntegerType(bits=_INTEGERS[name])

    def _struct(self, source: Any) -> RecordType:
        """Structs of one name and definition are one type, as `before` and `after` are."""
        fields = {member["field"]: self.field(member) for member in source["fields"]}
        record = RecordType(name=str(source.get("name") or ""), fields=fields)
        if not record.name:
            return record
        definition = exact.encode({key: value for key, value in source.items() if key not in _OF_ONE_USE})
        return self._structs.setdefault(definition, record)


class KnownSchemas(Generic[T]):
    """Splits documents into what was prepared for their schema and their payload.

    Every record repeats its schema, so one that opens with the same bytes as an earlier one needs no parsing there.
    """

    def __init__(self, prepare: Callable[[Value], T], nesting: int) -> None:
        self._prepare, self._nesting = prepare, nesting
        self.prepared: dict[bytes, T] = {}
        self.openings: list[tuple[bytes, T]] = []

    def recognize(self, data: bytes) -> tuple[T, bytes, Value, bool] | None:
        """With the payload's bytes come its value and whether it is safe to encode again. None for a new opening."""
        for index, (opening, prepared) in enumerate(self.openings):
            if data.startswith(opening):
                if index:
                    self.openings.insert(0, self.openings.pop(index))
                data = data.rstrip(b" \t\r\n")
                payload = data[len(opening) : -1].strip(b" \t\r\n")
                try:
                    return (prepared, payload, *exact.parse(payload, self._nesting - 1)) if data[-1:] == b"}" else None
                except BadRecordError:
                    return None  # parsing the whole document will say what is wrong, and where
        return None

    def learn(self, data: bytes, schema: Value) -> tuple[T, bytes]:
        """For a document that has been parsed and has passed `is_connect`."""
        parts = exact.members(data)
        text, payload = bytes(parts["schema"]), bytes(parts["payload"])
        prepared = self.prepare(text, schema)
        if next(iter(parts)) == "schema":
            self.openings.insert(0, (data[: data.rindex(payload, 0, data.rindex(b"}"))], prepared))
            del self.openings[_KEPT_SCHEMAS:]
        return prepared, payload

    def prepare(self, text: bytes, schema: Value) -> T:
        if text not in self.prepared:
            if len(self.prepared) >= _KEPT_SCHEMAS:
                del self.prepared[next(iter(self.prepared))]
            self.prepared[text] = self._prepare(schema)
        return self.prepared[text]


def is_connect(document: Value) -> bool:
    """A null schema counts: Kafka Connect writes that for data that has none."""
    if type(document) is not dict or document.keys() != {"schema", "payload"}:
        return False
    schema = document["schema"]
    return schema is None or (type(schema) is dict and schema.get("type") in _TYPE_NAMES)


def _source_of(declared: DeclaredType) -> dict[str, Any]:
    if declared.name in ("date", "time", "timestamp"):
        physical, name = _TIMES[declared.name, declared.unit or ("days" if declared.name == "date" else "us")]
        return {"type": physical, "name": name, "version": 1}
    if declared.name != "decimal":
        return {"type": {"int": "int32", "long": "int64"}.get(declared.name, declared.name)}
    if declared.encoding == "string":
        return {"type": "string"}
    if declared.scale is None:
        parts = [
            {"type": "int32", "optional": False, "field": "scale"},
            {"type": "bytes", "optional": False, "field": "value"},
        ]
        return {"type": "struct", "fields": parts, "name": VARIABLE_DECIMAL, "version": 1}
    precision = {"connect.decimal.precision": str(declared.precision)} if declared.precision else {}
    return {
        "type": "bytes",
        "name": CONNECT_DECIMAL,
        "version": 1,
        "parameters": {"scale": str(declared.scale), **precision},
    }


def _serialize(parsed: SchemaType, source: Any) -> Any:
    if isinstance(parsed, MadeNullable):
        # Kafka Connect would read a null as the default.
        source = {key: value for key, value in source.items() if key != "default"} | {"optional": True}
    match parsed.branches[0]:
        case RecordType() as record:
            return {**source, "fields": [_serialize(member.type, member.source) for member in record.written_fields()]}
        case ArrayType(items=PairType(parts=(keys, values))):
            return {**source, "keys": _serialize(keys, source["keys"]), "values": _serialize(values, source["values"])}
        case ArrayType(items=items):
            return {**source, "items": _serialize(items, source["items"])}
        case MapType(values=values):
            return {**source, "values": _serialize(values, source["values"])}
    return source
