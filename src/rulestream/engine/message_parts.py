"""A Kafka record's key, headers, time and origin as rules see them."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from rulestream.codecs.base import Binder, Decoded
from rulestream.codecs.debezium import RecordForm, source_of
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.framing import KEY_HEADER, NUMBER_SIZES, frame_of
from rulestream.codecs.logical.times import UnitCount
from rulestream.codecs.messages import Message, PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import Kind, Row, Value

_MILLISECONDS = UnitCount(Kind.TIMESTAMP, "ms")
_KEPT_FRAMES = 100


class MessageParts:
    def __init__(self, options: RecordOptions, registry: Registry | None, key_binder: type[Binder] = Binder) -> None:
        as_it_comes = RecordOptions(envelope="none", limits=options.limits)
        self._keys = Deserializer(key_binder(as_it_comes, registry, schema_header=KEY_HEADER))
        self._headers = Deserializer(Binder(as_it_comes, None))
        self._registry = registry
        self._not_schemas: defaultdict[str | None, set[bytes]] = defaultdict(set)

    def key(self, message: Message) -> Value:
        """Decoded if it has a schema, or is a JSON object or string; otherwise text, or else bytes.

        A bare 42 stays text, so that keys of one topic are of one kind. Raises OutageError.
        """
        if decoded := self.decoded_key(message):
            return decoded.document
        return None if (data := message.key()) is None else text_or_bytes(data)

    def decoded_key(self, message: Message) -> Decoded | None:
        data = message.key()
        if data is None:
            return None
        frame, topic = b"", message.topic()
        with suppress(BadRecordError, SetupError):
            frame = frame_of(data, message.headers(), KEY_HEADER)[0]
            if (frame and self._may_be_schema(topic, frame, len(data))) or data.startswith((b"{", b'"')):
                return self._keys.decode(data, message)
        # A binary number starts as a schema id does. The registry should not be asked about it with every record.
        if frame and self._registry and not self._keys.knows(topic, frame):
            not_schemas = self._not_schemas[topic]
            if len(not_schemas) < _KEPT_FRAMES:
                not_schemas.add(frame)
        return None

    def headers(self, message: Message) -> dict[str, Value] | None:
        """Text, or bytes where it is none. Of a repeated header, the last counts."""
        pairs = message.headers()
        return {name: self.header(data) for name, data in pairs} if pairs else None

    def header(self, data: bytes | None) -> Value:
        if data is None:
            return None
        if data.startswith(b'{"schema":'):
            with suppress(BadRecordError):
                return self._headers.decode(data, PlainMessage()).document
        return text_or_bytes(data)

    def _may_be_schema(self, topic: str | None, frame: bytes, size: int) -> bool:
        if self._keys.knows(topic, frame):
            return True
        not_schemas = self._not_schemas[topic]
        return frame not in not_schemas and (len(not_schemas) < _KEPT_FRAMES or size not in NUMBER_SIZES)


def timestamp_of(message: Message) -> datetime | None:
    kind, milliseconds = message.timestamp()
    moment = _MILLISECONDS.decode(milliseconds) if kind and milliseconds >= 0 else None
    return moment if isinstance(moment, datetime) else None


def origin_of(message: Message, document: Value, form: RecordForm) -> Row:
    origin: Row = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
    source = source_of(document if type(document) is dict else {}, form)
    if form is RecordForm.ENVELOPE or any(source):
        origin.update(zip(("database", "schema", "table"), source, strict=True))
    return origin


def text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data if 0 in data else data.decode()
    except UnicodeDecodeError:
        return data
