"""A Kafka record's key, headers and time as rules see them."""

from contextlib import suppress
from datetime import datetime

from rulestream.engine.decoder import Decoder
from rulestream.engine.options import Options
from rulestream.engine.records import Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.formats.framing import KEY_HEADER, frame_of
from rulestream.formats.meanings.times import Counted
from rulestream.formats.registry import Registry
from rulestream.language.values import Kind, Value

_MILLISECONDS = Counted(Kind.TIMESTAMP, "ms")
_KEPT_FRAMES = 1000


class MessageParts:
    def __init__(self, options: Options, registry: Registry | None) -> None:
        as_it_comes = Options(envelope="none", limits=options.limits)
        self._keys = Decoder(as_it_comes, registry, header=KEY_HEADER)
        self._headers = Decoder(as_it_comes, None)
        self._registry = registry
        self._not_schemas: set[tuple[str | None, bytes]] = set()

    def key(self, message: Message) -> Value:
        """Decoded if it has a schema, or is a JSON object or string; otherwise text, or else bytes.

        A bare 42 stays text, so that keys of one topic are of one kind. Raises OutageError.
        """
        data = message.key()
        if data is None:
            return None
        frame, topic = b"", message.topic()
        with suppress(BadRecordError, SetupError):
            frame = frame_of(data, message.headers(), KEY_HEADER)[0]
            if (frame and (topic, frame) not in self._not_schemas) or data.startswith((b"{", b'"')):
                return self._keys.process(data, message)[1]
        # A binary number starts as a schema id does. The registry should not be asked about it with every record.
        if frame and not self._keys.knows(topic, frame) and self._registry and len(self._not_schemas) < _KEPT_FRAMES:
            self._not_schemas.add((topic, frame))
        return _text_or_bytes(data)

    def headers(self, message: Message) -> dict[str, Value] | None:
        """Text, or bytes where it is none. Of a repeated header, the last counts."""
        pairs = message.headers()
        return {name: self._header(data) for name, data in pairs} if pairs else None

    def _header(self, data: bytes | None) -> Value:
        if data is None:
            return None
        if data.startswith(b'{"schema":'):
            with suppress(BadRecordError):
                return self._headers.process(data)[1]
        return _text_or_bytes(data)


def timestamp_of(message: Message) -> datetime | None:
    kind, milliseconds = message.timestamp()
    moment = _MILLISECONDS.decode(milliseconds) if kind and milliseconds >= 0 else None
    return moment if isinstance(moment, datetime) else None


def _text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data if 0 in data else data.decode()
    except UnicodeDecodeError:
        return data
